"""Where the full-image model finds its evidence."""

from collections.abc import Sequence

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.evidence.sheets import ACROSS, MOST_ROWS, SIDE, strip
from pytest_biasgate.probes.views import View, as_rgb, network_input, resized
from pytest_biasgate.processes.threads import side_by_side
from pytest_biasgate.report import Attention
from pytest_biasgate.results import Sheet
from pytest_biasgate.stats.heads import fitted, prepared

_MAPPED_IMAGES = 240


def activation_maps(view: View, evidence: Evidence) -> Attention:
    """Each image's evidence for its own class, place by place, under the head that did not train on it."""
    design, features = evidence.design, evidence.values(view)
    inputs = prepared(features, "network")
    unscaling = inputs.std(axis=0) / (features.std(axis=0, dtype=np.float32) + 1e-9)
    weights = {
        design.folds[held[0]]: by_class * unscaling
        for held, by_class, _ in fitted(inputs, "network", design.labels[None], design.folds)
    }
    rows = np.flatnonzero(design.scored)[:_MAPPED_IMAGES]
    entries = [evidence.entries[row] for row in rows]
    cuts = evidence.features.decoder.reread([lambda picture: resized(network_input(view.cut(picture)), SIDE)], entries)
    images = np.array(list(cuts), np.float32)[:, 0]

    def class_map(number: int) -> Array:
        blocks, row = network.activations(view.depth, images[number, None]), rows[number]
        return _class_map(blocks, weights[design.folds[row]][design.labels[row]])

    with evidence.features.model.network(view.depth) as network:
        maps = np.array(list(side_by_side(class_map, range(len(rows)))))
    middle = maps[:, SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4]
    shares = 1 - middle.sum(axis=(1, 2)) / (maps.sum(axis=(1, 2)) + 1e-9)
    peaks = {}
    strips: dict[str, str] = {}
    for label in np.unique(design.labels[rows]):
        own, name = design.labels[rows] == label, evidence.classes[label]
        y, x = divmod(int(maps[own].mean(axis=0).argmax()), SIDE)
        peaks[name] = ((x + 0.5) / SIDE, (y + 0.5) / SIDE)
        if len(strips) < MOST_ROWS:
            strips[name] = strip(np.array(list(map(_overlaid, images[own][:ACROSS], maps[own]))))
    sheet = Sheet("activation maps", "Where the full-image model finds its evidence for each image's class.", strips)
    return Attention(float(shares.mean()), 0.75, peaks, None if evidence.settings.redact_paths else sheet)


def _class_map(blocks: Sequence[Array], weights: Array) -> Array:
    """A class activation map (Zhou et al. 2016), with each channel's deviation shared out by squared distance."""
    total = np.zeros((SIDE, SIDE), np.float32)
    for (block,) in blocks:
        own, weights = np.split(weights, [2 * block.shape[2]])
        of_mean, of_deviation = own.reshape(2, -1)
        centred = block - block.mean(axis=(0, 1))
        total += resized(centred @ of_mean + centred**2 @ (of_deviation / (centred.std(axis=(0, 1)) + 1e-6)), SIDE)
    smooth = cv2.GaussianBlur(total, (0, 0), 2)
    positive = np.maximum(smooth - np.median(smooth), 0)
    return np.asarray(positive / (positive.max() + 1e-9))


def _overlaid(image: Array, strength: Array) -> Array:
    heat = cv2.applyColorMap((255 * strength).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    return np.asarray(0.4 * as_rgb(image.mean(axis=2)) + 0.7 * heat)
