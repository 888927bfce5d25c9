"""Pictures for people: what the probes saw, and where the full-image model looks."""

import base64
from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.datasets.picture import Picture
from pytest_biasgate.engines.fast import Network
from pytest_biasgate.engines.heads import fitted, prepared
from pytest_biasgate.gate.cohort import Cohort
from pytest_biasgate.gate.darkroom import Darkroom
from pytest_biasgate.probes.catalogue import network_input
from pytest_biasgate.probes.views import LARGEST_VIEW, Probe, View, as_rgb, resized
from pytest_biasgate.verdict.report import Attention, Sheet

_SIDE = LARGEST_VIEW
_ACROSS = 8
_MOST_CLASSES = 8
_MAPPED_IMAGES = 240


def contact_sheets(
    cohort: Cohort, darkroom: Darkroom, shown: Sequence[tuple[Probe, View]], first: Sequence[str]
) -> list[Sheet]:
    """A sheet for each probe. Its rows are the classes named `first`, and then others to compare them with."""
    if not shown:
        return []
    classes = list(dict.fromkeys([*first[: _MOST_CLASSES - 3], *cohort.classes]))[:_MOST_CLASSES]
    entries = [entry for name in classes for entry in [e for e in cohort.entries if e.label == name][:_ACROSS]]
    tiles = list(darkroom.again([partial(_tile, view) for _, view in shown], entries))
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
        rows = {name: _strip(seen[[entry.label == name for entry in entries]]) for name in classes}
        sheets.append(Sheet(probe.name, caption, rows))
    return sheets


def _tile(view: View, picture: Picture) -> Array:
    if view.learner == "network":
        return cv2.resize(network_input(view.cut(picture)), (_SIDE, _SIDE), interpolation=cv2.INTER_NEAREST)
    tile = as_rgb(resized(picture.pixels, _SIDE)).copy()
    tile[_SIDE // 4 : -_SIDE // 4, _SIDE // 4 : -_SIDE // 4] = 128
    return tile


def activation_maps(cohort: Cohort, darkroom: Darkroom, network: Network, view: View, features: Array) -> Attention:
    """Each image's evidence for its own class, place by place, under the head that did not train on it."""
    design = cohort.design
    inputs = prepared(features, "network")
    unscaling = inputs.std(axis=0) / (features.std(axis=0, dtype=np.float32) + 1e-9)
    weights = {
        design.folds[held[0]]: by_class * unscaling
        for held, by_class, _ in fitted(inputs, "network", design.labels[None], design.folds)
    }
    rows = np.flatnonzero(design.scored)[:_MAPPED_IMAGES]
    cuts = darkroom.again(
        [lambda picture: resized(network_input(view.cut(picture)), _SIDE)], [cohort.entries[r] for r in rows]
    )
    images = np.array(list(cuts), np.float32)[:, 0]
    blocks_of = partial(network.activations, view.layers)
    maps = np.array(
        [
            _evidence(blocks_of(image[None]), weights[design.folds[row]][design.labels[row]])
            for row, image in zip(rows, images, strict=True)
        ]
    )
    middle = maps[:, _SIDE // 4 : -_SIDE // 4, _SIDE // 4 : -_SIDE // 4]
    shares = 1 - middle.sum(axis=(1, 2)) / (maps.sum(axis=(1, 2)) + 1e-9)
    peaks = {}
    strips: dict[str, str] = {}
    for label in np.unique(design.labels[rows]):
        own, name = design.labels[rows] == label, cohort.classes[label]
        y, x = divmod(int(maps[own].mean(axis=0).argmax()), _SIDE)
        peaks[name] = ((x + 0.5) / _SIDE, (y + 0.5) / _SIDE)
        if len(strips) < _MOST_CLASSES:
            strips[name] = _strip(np.array(list(map(_overlaid, images[own][:_ACROSS], maps[own]))))
    sheet = Sheet("activation maps", "Where the full-image model finds its evidence for each image's class.", strips)
    return Attention(float(shares.mean()), 0.75, peaks, sheet)


def _evidence(blocks: Sequence[Array], weights: Array) -> Array:
    """A class activation map (Zhou et al. 2016), with each channel's deviation shared out by squared distance."""
    total, start = np.zeros((_SIDE, _SIDE), np.float32), 0
    for (block,) in blocks:
        of_mean, of_deviation = weights[start : (start := start + 2 * block.shape[2])].reshape(2, -1)
        centred = block - block.mean(axis=(0, 1))
        total += resized(centred @ of_mean + centred**2 @ (of_deviation / (centred.std(axis=(0, 1)) + 1e-6)), _SIDE)
    smooth = cv2.GaussianBlur(total, (0, 0), 2)
    positive = np.maximum(smooth - np.median(smooth), 0)
    return np.asarray(positive / (positive.max() + 1e-9))


def _overlaid(image: Array, strength: Array) -> Array:
    heat = cv2.applyColorMap((255 * strength).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    return np.asarray(0.4 * as_rgb(image.mean(axis=2)) + 0.7 * heat)


def _strip(tiles: Array) -> str:
    spaced = np.pad(tiles.clip(0, 255).astype(np.uint8), [(0, 0), (0, 0), (0, 4), (0, 0)], constant_values=255)
    _, jpeg = cv2.imencode(".jpg", np.hstack(list(spaced))[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
