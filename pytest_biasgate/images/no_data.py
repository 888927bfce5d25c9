"""Tells a deep image's data from its no-data values and hot pixels."""

import numpy as np

from pytest_biasgate.arrays import Array

Range = tuple[float, float]

# Gaps are counted in widths of the data's own range.
_APART = 3  # a usual code, or a few pixels, beyond such a gap are not data
_FAR_APART = 32  # nor is any one value beyond this, however many pixels have it
_USUAL_CODES = (-99999, -32768, -32767, -9999, -999, -99, 999, 9999, 32767, 65535, 99999)
_HUGE = 2**31  # the limits of wider types are codes too
_FEW_PIXELS = 8
_SMALL_SHARE = 0.005


def data_range(pixels: Array, declared: Range | None) -> Range | None:
    """The least and greatest value that is data, if any is. `declared` is what the file says is not."""
    kept = pixels[np.isfinite(pixels) & ~is_within(pixels, declared)]
    as_floats = kept.astype(np.promote_types(kept.dtype, np.float32), copy=False)  # they sort faster than 16-bit ints
    values, counts = np.unique(as_floats, return_counts=True)
    values = values.astype(np.float64)
    is_code = np.isin(values, _USUAL_CODES) | (np.abs(values) >= _HUGE)
    if np.count_nonzero(is_code) > len(_USUAL_CODES):  # too many for codes: the data itself is huge
        is_code[:] = False
    if is_code.all():
        return None
    bulk = _bulk(values[~is_code], counts[~is_code])
    return _without_lone_ends(_joined_to(bulk, values))


def is_within(pixels: Array, bounds: Range | None) -> Array:
    if bounds is None:
        return np.zeros(pixels.shape, bool)
    low, high = bounds
    with np.errstate(over="ignore"):  # a bound may be more than the pixels' type can hold
        return (pixels >= low) & (pixels <= high)


def neighbourhood(data: Range) -> Range:
    """The values that are near enough to the data to be more of it."""
    low, high = data
    reach = _APART * (high - low)
    return low - reach, high + reach


def _bulk(values: Array, counts: Array) -> Range:
    """The range without the few least and greatest pixels, unless they are all that the image shows."""
    few = max(_FEW_PIXELS, _SMALL_SHARE * counts.sum())
    up_to, down_to = np.cumsum(counts), np.cumsum(counts[::-1])[::-1]
    inner = values[(up_to > few) & (down_to > few)]
    if len(inner) < 2:
        inner = values
    return float(inner[0]), float(inner[-1])


def _joined_to(data: Range, values: Array) -> Array:
    """The values that no wide gap parts from the data."""
    while True:
        joined: Array = values[is_within(values, neighbourhood(data))]
        grown = float(joined[0]), float(joined[-1])
        if grown == data:
            return joined
        data = grown


def _without_lone_ends(values: Array) -> Range:
    low, high = values[0], values[-1]
    if len(values) > 3:
        next_low, next_high = values[1], values[-2]
        widest_gap = _FAR_APART * (next_high - next_low)
        if next_low - low > widest_gap:
            low = next_low
        if high - next_high > widest_gap:
            high = next_high
    return float(low), float(high)
