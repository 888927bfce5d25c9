"""What was done to an image's levels and colours, as its histograms show it."""

import math
import statistics

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import as_bytes, as_grey, halved, resized
from pytest_biasgate.traces.rules import answers, by_answers
from pytest_biasgate.traces.trace import Trace

_ORIGINALS = "Export those images again from the originals, or treat every class alike."
FEW = Trace("few levels", "brightness", "has few levels, as after posterising or a palette", _ORIGINALS)
SHALLOW = Trace("8-bit detail", "brightness", "has only 8 bits of detail", _ORIGINALS)
STRETCHED = Trace("stretched levels", "brightness", "had its levels stretched or squeezed", _ORIGINALS)
CLIPPED = Trace("clipped levels", "brightness", "is clipped at both black and white", _ORIGINALS)
EQUALISED = Trace("equalised", "brightness", "had its histogram equalised", _ORIGINALS)
REBALANCED = Trace("rebalanced", "colour", "had its colour balance changed", _ORIGINALS)
GREY = Trace("grey", "colour", "is grey", "Convert every image to grey, or use colour originals in every class.")
TINTED = Trace("tinted", "colour", "is all in one tint", _ORIGINALS)

_TRACES = (FEW, STRETCHED, CLIPPED, EQUALISED, REBALANCED, GREY, TINTED, SHALLOW)

_MOST_PIXELS = 12_000
_LEAST_LEVELS = 24  # well filled, for a histogram's shape to mean something
_EVEN = np.arange(1, 257, dtype=np.float32) / 256
_ENDS = np.column_stack([np.arange(256) < 3, np.arange(256) > 252]).astype(np.float32)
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
    mask = np.zeros(grey.shape, np.uint8)
    mask[1:, 1:] = (grey[1:, 1:] != grey[:-1, 1:]) & (grey[1:, 1:] != grey[1:, :-1])
    return mask


def _combs(histograms: Array) -> tuple[Array, float]:
    """Which channels have many levels that stand out from their neighbours, and whether those are the same in all.

    The second figure is above 0 if they seem to be, and below −2 if they clearly are not.
    """
    roots = np.sqrt(histograms[:, 2:-2] + 0.25)  # chance moves these by a half, however many the pixels
    around = (4 * (roots[:, 1:-3] + roots[:, 3:-1]) - roots[:, :-4] - roots[:, 4:]) / 6  # follows a peak's curve
    excess = roots[:, 2:-2] - around
    is_tooth = np.abs(excess) > np.maximum(1.9, 0.12 * around)
    teeth = is_tooth.sum(axis=1)
    is_combed = teeth >= np.maximum(8, 0.08 * (around > 2).sum(axis=1))
    if not is_combed.any():
        return is_combed, 0
    lead = teeth.argmax()
    sizes = roots[:, 1:-3] + roots[:, 2:-2] + roots[:, 3:-1]
    expected = is_tooth[lead] * excess[lead] * np.minimum(sizes / sizes[lead], 1)
    agreement = (expected * (excess - 0.4 * expected)).sum(axis=1) / (np.linalg.norm(expected, axis=1) + 1e-6)
    return is_combed, float(agreement.min())


def _has_few_levels(histograms: Array) -> bool:
    """Whether most levels between the darkest and the lightest twentieth are unused, in every channel."""
    inner = histograms[:, 1:-1]
    if cv2.countNonZero(inner) > 0.75 * inner.size:
        return False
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
    """Roughly all over, or else closely in the lighter half, since a dark backdrop cannot be spread out."""
    below = histograms.cumsum(axis=1)
    errors = np.abs(below / below[:, -1:] - _EVEN)
    return bool(errors[:, 8:-8].mean() < 0.025 or errors[:, 144:-8].mean() < 0.006)


def _is_clipped(histograms: Array) -> bool:
    """Heavily at both ends, or alike at both, as automatic contrast leaves it."""
    ends = histograms @ _ENDS
    least = ends.min() / (histograms[0].sum() + 1)
    return bool(least > 0.025 or (least > 0.005 and ends.max() < 2.2 * ends.min()))


def _colour(picture: Picture) -> dict[Trace, float]:
    """By bands of lightness, so that a backdrop counts as only one of them."""
    if picture.pixels.ndim == 2:
        return {GREY: True, TINTED: False}
    luma, *chroma = cv2.cvtColor(as_bytes(resized(halved(picture), 56))[::2], cv2.COLOR_RGB2YCrCb).reshape(-1, 3).T
    band = (luma // (256 // _BANDS)).astype(np.intp)
    counts = np.bincount(band, minlength=_BANDS)
    is_filled = counts >= 4
    if not is_filled.any():
        return {}

    def means(values: Array) -> Array:
        return np.asarray(np.bincount(band, values, _BANDS)[is_filled] / counts[is_filled])

    red, blue = np.subtract(chroma, 128.0)
    strength = means(red**2 + blue**2)
    weights = np.minimum(counts[is_filled], counts.mean())
    if means(red**2 + blue**2 == 0) @ weights > 0.75 * weights.sum():  # coloured text may lie on top
        return {GREY: True, TINTED: False}
    if is_filled.sum() < 18:  # a dull scene has one colour for each lightness anyway
        return {GREY: False}
    # Not the widest scatter: a JPEG save smears colour into the lightest and darkest bands.
    scatters = np.sqrt(np.abs(strength - means(red) ** 2 - means(blue) ** 2))
    _, _, scatter = statistics.quantiles(scatters.tolist(), method="inclusive")
    return {GREY: False, TINTED: scatter < min(1 + 0.1 * math.sqrt(strength.mean()), 3)}


def _levels(picture: Picture, has_one_colour: bool) -> dict[Trace, float]:
    pixels = as_bytes(_sample(picture.pixels))
    grey = as_grey(pixels)
    whole, varied = _histograms(pixels), _histograms(pixels, _unrepeated(grey))
    is_equalised = _is_even(whole) or (pixels.ndim == 3 and _is_even(_histograms(grey)))
    is_combed, agreement = _combs(varied)
    has_few = (
        _has_few_levels(whole)
        or (is_combed.all() and not has_one_colour and _has_a_palette(pixels))
        or (not is_combed.any() and _has_a_wave(whole))
    )
    found: dict[Trace, float] = {EQUALISED: is_equalised, FEW: has_few and not is_equalised}
    if is_equalised or has_few:
        return found | {STRETCHED: False, REBALANCED: False, CLIPPED: False}
    if np.count_nonzero(varied >= 4) < _LEAST_LEVELS * len(varied):
        return found
    # One curve for all channels puts their teeth at the same levels. Automatic contrast fills the range of each.
    has_a_backdrop = (whole @ _ENDS).min(axis=0).max() > 0.2 * grey.size
    fills_the_range = bool(whole[:, [0, -1]].all())
    return found | {
        STRETCHED: agreement > 0 or (fills_the_range and bool(is_combed.all())),
        REBALANCED: agreement < -2 and not fills_the_range,
        CLIPPED: _is_clipped(varied) and not has_a_backdrop,
    }


def _depth(picture: Picture) -> dict[Trace, float]:
    """Whether a deep image went through 8 bits on its way."""
    if picture.pixels.dtype == np.uint8:
        return {}
    steps = np.diff(np.unique(np.atleast_3d(_sample(picture.pixels))[..., 0]))
    return {SHALLOW: steps.min() > 0.6} if len(steps) >= _LEAST_LEVELS else {}


def level_traces(picture: Picture) -> Array:
    colour = _colour(picture)
    return answers(_TRACES, colour | _levels(picture, any(colour.values())) | _depth(picture))


LEVELS = by_answers("level traces", level_traces, _TRACES, never_hidden=(GREY, SHALLOW))
