"""What was done to an image's levels and colours, as its histograms show it."""

import math

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import as_bytes, as_grey, halved, resized
from pytest_biasgate.traces.rules import answers, by_answers
from pytest_biasgate.traces.trace import Trace

_ORIGINALS = "Export those images again from the originals, or treat every class alike."
_ALL_GREY = "Convert every image to grey, or use colour originals in every class."
FEW = Trace("few levels", "brightness", "has few levels, as after posterising or a palette", _ORIGINALS)
STRETCHED = Trace("stretched levels", "brightness", "had its levels stretched or squeezed", _ORIGINALS)
CLIPPED = Trace("clipped levels", "brightness", "is clipped at both black and white", _ORIGINALS)
EQUALISED = Trace("equalised", "brightness", "had its histogram equalised", _ORIGINALS)
REBALANCED = Trace("rebalanced", "colour", "had its colour balance changed", _ORIGINALS)
GREY = Trace("grey", "colour", "is grey", _ALL_GREY)
TINTED = Trace("tinted", "colour", "is all in one tint", _ALL_GREY)

_MOST_PIXELS = 20_000
_LEAST_LEVELS = 24  # well filled, for a histogram's shape to mean something
_EVEN = np.arange(1, 257) / 256
_BANDS = 32  # of lightness
# Posterising to 4 to 40 evenly spaced levels leaves a wave in the histogram, which outlasts a JPEG save.
_WAVES = slice(14, 160)
_WAVE_RESOLUTION = 1024


def _sample(pixels: Array) -> Array:
    """Whole pixels, since averaging would fill the gaps."""
    height, width = pixels.shape[:2]
    shrink = math.sqrt(_MOST_PIXELS / (height * width))
    if shrink > 0.8:
        return pixels
    return cv2.resize(pixels, (math.ceil(width * shrink), math.ceil(height * shrink)), interpolation=cv2.INTER_NEAREST)


def _histograms(pixels: Array, mask: Array | None = None) -> Array:
    channels = range(np.atleast_3d(pixels).shape[2])
    return np.array([cv2.calcHist([pixels], [channel], mask, [256], [0, 256]).ravel() for channel in channels])


def _unrepeated(grey: Array) -> Array:
    """Backdrops, padding and enlargement repeat a pixel, which would put spikes in the histogram."""
    mask = np.zeros_like(grey)
    mask[1:, 1:] = (grey[1:, 1:] != grey[:-1, 1:]) & (grey[1:, 1:] != grey[1:, :-1])
    return mask


def _teeth(histograms: Array) -> Array:
    """1 where a level has more pixels than its two neighbours and chance allow, and -1 where it has fewer."""
    roots = np.sqrt(histograms[:, 2:-2] + 0.25)  # chance moves these by a half, however many the pixels
    around = (roots[:, :-2] + roots[:, 2:]) / 2
    excess = roots[:, 1:-1] - around
    return np.asarray(np.sign(excess) * (np.abs(excess) > np.maximum(1.7, 0.12 * around)))


def _has_few_levels(histograms: Array) -> bool:
    """Whether most levels between the darkest and the lightest twentieth are unused, in every channel."""
    inner = histograms[:, 1:-1]
    total = inner.sum(axis=1, keepdims=True)
    below = inner.cumsum(axis=1)
    between = (below > 0.05 * total) & (below - inner < 0.95 * total)
    span, used = between.sum(axis=1), (between & (inner > 0)).sum(axis=1)
    return bool(((span >= 12) & (used < 0.52 * span) & (total.ravel() > 4 * span)).all())


def _has_a_wave(histograms: Array) -> bool:
    logs = np.log(histograms[:, 2:-2] + 8).mean(axis=0, keepdims=True)
    ripple = (logs - cv2.blur(logs, (33, 1), borderType=cv2.BORDER_REPLICATE)).clip(-1, 1)
    power = np.abs(np.fft.rfft(ripple, _WAVE_RESOLUTION) / (ripple.size / 2)) ** 2
    usual = cv2.blur(power, (61, 1), borderType=cv2.BORDER_REFLECT)
    return bool(((power > 0.01) & (power > 7.7 * usual))[0, _WAVES].any())


def _has_a_palette(pixels: Array) -> bool:
    colours = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA).view(np.uint32)
    return len(np.unique(colours)) <= 256


def _is_even(histograms: Array) -> bool:
    below = histograms.cumsum(axis=1) / histograms[0].sum()
    return bool(np.abs(below - _EVEN)[:, 8:-8].mean() < 0.025)


def _is_clipped(histograms: Array) -> bool:
    ends = np.array([histograms[:, :3].sum(axis=1), histograms[:, -3:].sum(axis=1)])
    return bool(ends.min() > 0.006 * histograms[0].sum())


def _colour(picture: Picture) -> dict[Trace, float]:
    """Each band of lightness counts once, so that a backdrop is only one of them."""
    if picture.pixels.ndim == 2:
        return {GREY: True, TINTED: False}
    luma, *chroma = cv2.cvtColor(as_bytes(resized(halved(picture), 56)), cv2.COLOR_RGB2YCrCb).reshape(-1, 3).T
    band = luma // (256 // _BANDS)
    counts = np.bincount(band, minlength=_BANDS)
    is_filled = counts >= 5
    if not is_filled.any():
        return {}

    def means(values: Array) -> Array:
        return np.asarray(np.bincount(band, values, _BANDS)[is_filled] / counts[is_filled])

    red, blue = np.subtract(chroma, 128.0)
    strength = means(red**2 + blue**2)
    if np.mean(strength < 0.1) > 0.7:
        return {GREY: True, TINTED: False}
    if is_filled.sum() < 14:  # a dull scene has one colour for each lightness anyway
        return {GREY: False}
    scatter = np.sqrt(np.abs(strength - means(red) ** 2 - means(blue) ** 2)).mean()
    return {GREY: False, TINTED: scatter < min(0.6 + 0.06 * math.sqrt(strength.mean()), 1.8)}


def _levels(picture: Picture, has_one_colour: bool) -> dict[Trace, float]:
    pixels = as_bytes(_sample(picture.pixels))
    grey = as_grey(pixels)
    whole, varied = _histograms(pixels), _histograms(pixels, _unrepeated(grey))
    is_equalised = _is_even(whole) or _is_even(_histograms(grey))
    teeth = _teeth(varied)
    filled = (varied >= 4).sum(axis=1)
    is_combed = np.count_nonzero(teeth, axis=1) >= np.maximum(8, 0.08 * filled)
    has_few = (
        _has_few_levels(whole)
        or (is_combed.all() and not has_one_colour and _has_a_palette(pixels))
        or (not is_combed.any() and _has_a_wave(whole))
    )
    if is_equalised or has_few:
        return dict.fromkeys((FEW, STRETCHED, CLIPPED, REBALANCED), False) | {
            EQUALISED: is_equalised,
            FEW: not is_equalised,
        }
    if filled.max() < _LEAST_LEVELS:
        return {EQUALISED: False, FEW: False}
    # One curve for all channels puts the teeth at the same levels. Automatic contrast fills the range of each.
    agree = np.count_nonzero(np.abs(teeth.sum(axis=0)) == len(teeth)) >= 0.2 * np.count_nonzero(teeth, axis=1).min()
    fill_the_range = whole[:, [0, -1]].all()
    is_stretched = is_combed.all() and (agree or fill_the_range)
    return {
        EQUALISED: False,
        FEW: False,
        STRETCHED: is_stretched,
        REBALANCED: is_combed.any() and not (is_stretched or fill_the_range or (agree and is_combed.sum() > 1)),
        CLIPPED: _is_clipped(varied),
    }


def level_traces(picture: Picture) -> Array:
    colour = _colour(picture)
    return answers(_TRACES, colour | _levels(picture, any(colour.values())))


_TRACES = (FEW, STRETCHED, CLIPPED, EQUALISED, REBALANCED, GREY, TINTED)
LEVELS = by_answers("level traces", level_traces, _TRACES)
