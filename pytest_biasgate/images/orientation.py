"""EXIF's eight orientations."""

from pytest_biasgate.arrays import Array

UPRIGHT = 1
_TRANSPOSED = (5, 6, 7, 8)
_FLIPPED_DOWN = (3, 4, 7, 8)
_FLIPPED_ACROSS = (2, 3, 6, 7)


def known_orientation(tag: object) -> int:
    """A tag that is missing or means nothing counts as upright."""
    return int(tag) if isinstance(tag, int) and 1 <= tag <= 8 else UPRIGHT


def upright(pixels: Array, orientation: int) -> Array:
    if orientation in _TRANSPOSED:
        pixels = pixels.swapaxes(0, 1)
    if orientation in _FLIPPED_DOWN:
        pixels = pixels[::-1]
    if orientation in _FLIPPED_ACROSS:
        pixels = pixels[:, ::-1]
    return pixels
