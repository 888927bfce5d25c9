"""Straight bands along an image's sides: padding, frames, and the smeared or mirrored edges that a shift leaves."""

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import as_bytes, grey_of
from pytest_biasgate.traces.rules import answers, by_answers
from pytest_biasgate.traces.trace import Trace

AUGMENT_LATER = "Keep only the originals on disk, and augment every class alike while training."
_CROP = "Crop the border away, or give every class the same one."
BARRED = Trace("padded", "border", "has plain bars on two opposite sides", _CROP)
PADDED = Trace("padded", "border", "is padded on one side", _CROP)
DARK_FRAME = Trace("framed", "border", "has a dark frame", _CROP)
LIGHT_FRAME = Trace("framed", "border", "has a light frame", _CROP)
SMEARED = Trace("smeared edge", "border", "has a smeared edge, as a shift or rotation leaves", AUGMENT_LATER)
MIRRORED = Trace("mirrored edge", "border", "has a mirrored edge, as a shift leaves", AUGMENT_LATER)

_SAMPLES = 64  # along each side
_LEAST_SIDE = 24


def _sides(grey: Array) -> list[Array]:
    """For each side, samples of its lines from the edge to near the middle: depth × place."""
    sides = []
    for lines in (grey, grey.T):
        places = np.linspace(0, lines.shape[1] - 1, _SAMPLES).round().astype(int)
        samples = np.ascontiguousarray(as_bytes(lines[:, places]))
        depth = len(lines) * 9 // 20
        sides += [samples[:depth], samples[: -depth - 1 : -1].copy()]
    return sides


def _line_means(lines: Array) -> Array:
    return cv2.reduce(lines, 1, cv2.REDUCE_AVG, dtype=cv2.CV_32F).ravel()


def _apart(side: Array, line: Array) -> Array:
    return cv2.absdiff(side, np.repeat(line[None], len(side), axis=0))


def _padding(side: Array) -> tuple[int, float]:
    """How deep a plain band goes, and along what share of the side it then ends at once."""
    level = np.sort(side[0])[_SAMPLES // 2]
    apart = _apart(side, np.full(_SAMPLES, level))
    means = _line_means(apart)
    if means[0] > 10:
        return 0, 0
    reach = 2 + len(side) // 200  # resizing softens the step
    depth = int(np.argmax(means > max(4, 2.5 * means[0] + 1)))
    # A JPEG's ripples come before the step, so the step is the steepest rise near there.
    depth += int(np.argmax(np.diff(means[max(depth - 1, 0) : depth + 8]), axis=0)) if depth else 0
    if not depth or depth + reach > len(side):
        return 0, 0
    last = max(depth - reach, 0)
    after = apart[depth : depth + reach].max(axis=0)
    if means[last] > 0.15 * after.mean() or means[: last + 1].mean() > 1 + after.mean() / (8 + last):
        return 0, 0
    return depth, float(np.mean(after > 3.0 * apart[last] + 8))


def _bands(sides: list[Array], shape: tuple[int, ...]) -> dict[Trace, float]:
    """Photographs from the web have a few of each kind. Counted together, those would hide a fault, or pass for one."""
    depths, spans = np.array([_padding(side) for side in sides]).T.reshape(2, 2, 2)  # by axis, then by side
    depths /= np.array(shape)[:, None]
    spans /= 1 - depths.sum(axis=1)[::-1, None]  # bands on the other two sides shorten these
    levels = np.array([side[0, _SAMPLES // 2] for side in sides], float)
    is_framed = np.sort(spans, axis=None)[1] > 0.5 and spans.mean() > 0.6 and depths.all() and np.ptp(levels) < 40
    is_barred = ((spans.min(axis=1) > 0.3) & (spans.mean(axis=1) > 0.6) & (depths.min(axis=1) > 0)).any()
    return {
        DARK_FRAME: is_framed and levels.mean() < 100,
        LIGHT_FRAME: is_framed and levels.mean() >= 100,
        BARRED: is_barred and not is_framed,
        PADDED: ((spans > 0.85) & (depths > 0.02)).any() and not (is_barred or is_framed),
    }


def _is_smeared(apart: Array, roughness: float) -> bool:
    """The outermost line repeats, though it has detail, and further in the lines change."""
    depths = np.arange(3, len(apart) // 2)
    within = np.maximum.accumulate(apart)[depths]
    beyond = apart[depths + np.minimum(depths, 8 + len(apart) // 50)]
    return bool(((beyond > 5 * within + 2) & (roughness > 2 * within + 1)).any())


def _is_mirrored(side: Array, apart: Array) -> bool:
    """The outermost line comes again further in, and so do the lines after it, in reverse."""
    before = np.maximum.accumulate(apart)
    twin = 4 + int(np.argmin((apart[4:] + 1) / (before[4:] + 1)))
    if apart[twin] > 0.4 * before[twin]:
        return False
    band = side[: twin + 1]
    quarter = max(1, twin // 4)
    mirrored = cv2.norm(band[:quarter], band[: -quarter - 1 : -1].copy(), cv2.NORM_L1) / (quarter * _SAMPLES)
    shifted = cv2.norm(band[:quarter], band[-2 * quarter : -quarter], cv2.NORM_L1) / (quarter * _SAMPLES)
    folded = cv2.norm(band, cv2.flip(band, 0), cv2.NORM_L1) / band.size
    return bool(max(mirrored, folded) < 0.35 * min(shifted, before[twin]) - 0.5)


def border_traces(picture: Picture) -> Array:
    grey = grey_of(picture)
    if min(grey.shape) < _LEAST_SIDE:
        return answers(_TRACES, {})
    sides = _sides(grey)
    bands = _bands(sides, grey.shape)
    is_smeared = is_mirrored = False
    for side in [] if any(bands.values()) else sides:
        apart = _line_means(_apart(side, side[0]))
        steps = np.sort(cv2.absdiff(side[0, 1:], side[0, :-1]).ravel())
        roughness = float(steps[:-4].mean())  # without the few steps that one pole or wall makes
        is_smeared |= _is_smeared(apart, roughness)
        is_mirrored |= roughness > 1 and _is_mirrored(side, apart)
    return answers(_TRACES, bands | {SMEARED: is_smeared, MIRRORED: is_mirrored})


_TRACES = (BARRED, PADDED, DARK_FRAME, LIGHT_FRAME, SMEARED, MIRRORED)
BORDERS = by_answers("border traces", border_traces, _TRACES)
