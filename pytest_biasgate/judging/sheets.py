"""Contact sheets: what each probe saw, by class."""

import base64
from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.evidence.cohort import Cohort
from pytest_biasgate.features.decoder import Decoder
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import LARGEST_VIEW, Probe, View, as_rgb, network_input, resized
from pytest_biasgate.verdict.report import Sheet

SIDE = LARGEST_VIEW
ACROSS = 8
MOST_CLASSES = 8


def contact_sheets(
    cohort: Cohort, decoder: Decoder, shown: Sequence[tuple[Probe, View]], first: Sequence[str]
) -> list[Sheet]:
    """A sheet for each probe. Its rows are the classes named `first`, and then others to compare them with."""
    if not shown:
        return []
    classes = list(dict.fromkeys([*first[: MOST_CLASSES - 3], *cohort.classes]))[:MOST_CLASSES]
    entries = [entry for name in classes for entry in [e for e in cohort.entries if e.label == name][:ACROSS]]
    tiles = list(decoder.reread([partial(_tile, view) for _, view in shown], entries))
    sheets = []
    for number, (probe, view) in enumerate(shown):
        seen = np.array([cuts[number] for cuts in tiles], np.float32)
        caption = f"What it sees: {probe.region.description}."
        if view.learner == "network":
            # One stretch for the whole sheet, so that differences between classes survive it.
            low, high = np.percentile(seen, [1, 99])
            gain = 255 / max(high - low, 4)
            seen = (seen - low) * gain
            caption += f" Contrast is raised {gain:.0f} times." if gain > 1.5 else ""
        rows = {name: strip(seen[[entry.label == name for entry in entries]]) for name in classes}
        sheets.append(Sheet(probe.name, caption, rows))
    return sheets


def _tile(view: View, picture: Picture) -> Array:
    if view.learner == "network":
        return cv2.resize(network_input(view.cut(picture)), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
    tile = as_rgb(resized(picture.pixels, SIDE)).copy()
    tile[SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4] = 128
    return tile


def strip(tiles: Array) -> str:
    spaced = np.pad(tiles.clip(0, 255).astype(np.uint8), [(0, 0), (0, 0), (0, 4), (0, 0)], constant_values=255)
    _, jpeg = cv2.imencode(".jpg", np.hstack(list(spaced))[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
