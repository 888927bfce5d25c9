"""The one scale on which the probes see a dataset's deep or float images."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.no_data import Range, data_range, is_within, neighbourhood

_ADVICE = "store every image in the same units, and no-data as NaN"
FLATTENED = f"too faint to see on the scale of the dataset's other images: {_ADVICE}"
OUT_OF_RANGE = f"outside the scale of the dataset's other images: {_ADVICE}"

_LEAST_FILLED = 1 / 16  # data that fills less of the usual scale gets one that fits it
_LEAST_CONTRAST = 4  # grey levels; with fewer, `margin` misses burnt-in text
_SHOWN = (-8 * 255, 8 * 255)  # data may overshoot the scale, but not so far that features overflow
_SMALL_PART = 0.1  # of an image's data
_SAMPLED_SIDE = 128


class Scale(NamedTuple):
    """The values that stand for black and white."""

    black: float
    white: float

    @classmethod
    def covering(cls, ranges: Iterable[Range]) -> "Scale":
        """One scale for all: stretching each image would hide differences in exposure, or invent them."""
        lows, highs = zip(*ranges, strict=True)
        low, peak = min(lows), max(highs)
        if low < 0:
            return cls(low, peak if peak > low else low + 1)
        white = 1.0 if peak < 2 else 2.0 ** math.ceil(math.log2(peak + 1)) - 1
        width = peak - low
        if 0 < width < _LEAST_FILLED * white:
            room = width / 4  # for the images that were not surveyed
            return cls(max(0, low - room), peak + room)
        return cls(0, white)

    @classmethod
    def usual_for(cls, pixels: Array) -> "Scale":
        return cls(0, 65535 if pixels.dtype.kind in "iu" else 1)

    def grey_levels(self, pixels: Array, no_data: Range | None) -> Array:
        """No-data is at most black or white. It is not painted over, since it can give a class away."""
        levels = self._levels(pixels)
        if levels.min() >= 0 and levels.max() <= 255:
            return levels
        data = data_range(_sample(pixels), no_data)
        near_data = neighbourhood(data) if data else None
        is_data = is_within(pixels, near_data) & ~is_within(pixels, no_data)
        np.clip(levels, 0, 255, out=levels, where=~is_data)
        np.clip(levels, *_SHOWN, out=levels)
        return np.nan_to_num(levels, copy=False)

    def why_unseen(self, pixels: Array, no_data: Range | None) -> str | None:
        """The reason, if the image has detail that the probes would not see on this scale."""
        sample = _sample(pixels)
        data = data_range(sample, no_data)
        if data is None or data[0] == data[1]:
            return None
        is_data = is_within(sample, data) & ~is_within(sample, no_data)
        levels = self._levels(sample[is_data])
        is_off_scale = is_within(levels, (0, 255)).mean() < _SMALL_PART
        overflows = is_within(levels, _SHOWN).mean() < 1 - _SMALL_PART
        if is_off_scale or overflows:
            return OUT_OF_RANGE
        if np.ptp(levels) < _LEAST_CONTRAST and _has_shapes(sample, is_data):
            return FLATTENED
        return None

    def _levels(self, pixels: Array) -> Array:
        with np.errstate(over="ignore"):
            levels: Array = np.subtract(pixels, self.black, dtype=np.float32)
            levels *= 255 / (self.white - self.black)
        return levels


def _sample(pixels: Array) -> Array:
    down, across = (math.ceil(side / _SAMPLED_SIDE) for side in pixels.shape[:2])
    return pixels[::down, ::across]


def _has_shapes(pixels: Array, is_data: Array) -> bool:
    """Whether neighbours are alike. In a blank frame they are not, and the probes see its noise however faint."""
    values = np.where(is_data, pixels, 0).astype(np.float64)
    steps = np.diff(values, axis=1)[is_data[:, 1:] & is_data[:, :-1]]
    return bool(steps.size and steps.var() < values[is_data].var())
