"""Rows of small pictures for the page."""

import base64
from collections.abc import Callable, Mapping, Sequence

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import LARGEST_VIEW, as_rgb, resized
from pytest_biasgate.results import Sheet
from pytest_biasgate.sources.dataset import Entry

SIDE = LARGEST_VIEW
ACROSS = 8
MOST_ROWS = 8


def whole_image(picture: Picture) -> Array:
    return as_rgb(resized(picture.pixels, SIDE))


def whole_above_detail(picture: Picture) -> Array:
    """The image, and under it a few of its own pixels, where noise and resampling show."""
    height, width = picture.pixels.shape[:2]
    piece = picture.pixels[height // 4 :, width // 4 :][: SIDE // 3, : SIDE // 3]
    enlarged = cv2.resize(as_rgb(np.ascontiguousarray(piece)), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
    return np.vstack([whole_image(picture), enlarged])


def contact_sheet(
    evidence: Evidence,
    title: str,
    caption: str,
    rows: Mapping[str, Sequence[Entry]],
    tile: Callable[[Picture], Array] = whole_image,
    *,
    stretch: bool = False,
) -> Sheet:
    """The first few images of each row. One `stretch` serves the whole sheet, so that differences survive it."""
    shown = {name: entries[:ACROSS] for name, entries in rows.items() if entries}
    entries = [entry for row in shown.values() for entry in row]
    tiles = np.array([made for (made,) in evidence.features.decoder.reread([tile], entries)], np.float32)
    if stretch:
        low, high = np.percentile(tiles, [1, 99])
        gain = 255 / max(high - low, 4)
        tiles = (tiles - low) * gain
        if gain > 1.5:
            caption += f" Contrast is raised {gain:.0f} times."
    ends = np.cumsum([len(row) for row in shown.values()])
    return Sheet(title, caption, dict(zip(shown, map(strip, np.split(tiles, ends[:-1])), strict=True)))


def rows_by_class(evidence: Evidence, first: Sequence[str]) -> dict[str, list[Entry]]:
    """The classes named `first`, and then others to compare them with."""
    classes = list(dict.fromkeys([*first[: MOST_ROWS - 3], *evidence.classes]))[:MOST_ROWS]
    return {name: [entry for entry in evidence.entries if entry.label == name] for name in classes}


def strip(tiles: Array) -> str:
    spaced = np.pad(tiles.clip(0, 255).astype(np.uint8), [(0, 0), (0, 0), (0, 4), (0, 0)], constant_values=255)
    _, jpeg = cv2.imencode(".jpg", np.hstack(list(spaced))[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
