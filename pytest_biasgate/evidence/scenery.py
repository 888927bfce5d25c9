"""Whether the images have scenery in their corners. No label is used."""

import numpy as np

from pytest_biasgate.arrays import Array

_CORNER = 5  # of a 56-pixel thumbnail, as 20 is of 224
# How far a corner usually lies from the dataset's median corner, in grey levels and over the images' contrast.
# Classes of web photographs have at least 35 levels and 0.65.
_ALL_ALIKE = 15
_MUCH_ALIKE, _MUCH_ALIKE_FOR_CONTRAST = 38, 0.62


def has_scenery(thumbnails: Array) -> bool:
    """A scanner, microscope, rig or studio puts much the same thing in every image's corners."""
    ends = (slice(_CORNER), slice(-_CORNER, None))
    corners = np.stack([thumbnails[:, rows, columns] for rows in ends for columns in ends], axis=1).astype(np.float32)
    by_pixel = np.median(np.abs(corners - np.median(corners, axis=0)), axis=0).reshape(4, -1)
    # A corner that is part padding still has scenery in its other part.
    distance = np.percentile(by_pixel, 75, axis=1).mean()
    contrast = np.median(thumbnails[:, ::2, ::2].std(axis=(1, 2), dtype=np.float32))
    return not (distance < _ALL_ALIKE or distance < min(_MUCH_ALIKE, _MUCH_ALIKE_FOR_CONTRAST * contrast))
