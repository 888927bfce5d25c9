"""The outer quarter of the image, position kept: where its thin strokes are, and how light and dark it gets."""

import functools
from typing import NamedTuple

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import as_bytes, grey_of, halved, halved_grey, is_small, once

GRID = 28
_rows, _columns = np.mgrid[:GRID, :GRID]
_DEPTH = np.minimum.reduce([_rows, _columns, GRID - 1 - _rows, GRID - 1 - _columns])
MARGIN = _DEPTH < GRID // 4
_VISIBLE = {False: MARGIN, True: _DEPTH < 3}  # by whether the image is small
_STRENGTH = np.linspace(0, 1, 256, dtype=np.float32) ** 1.5
_RADIUS = np.hypot(_rows - (GRID - 1) / 2, _columns - (GRID - 1) / 2) / (GRID / 2)
_STROKE = np.ones((5, 5), np.uint8)
_STROKE_REACH = len(_STROKE) - 1
_HEADROOM = np.array([24.0])  # added to the way to black, so that a faint stroke on near-black is not ink
_PIXELS_AT_ONCE = 2**19  # more would leave the CPU's cache

ZONES = ("top left", "top", "top right", "left", "right", "bottom left", "bottom", "bottom right")
_ninth = (_rows * 3 // GRID * 3 + _columns * 3 // GRID)[MARGIN]
# The zone of each value of `strokes`; one more than the last zone stands for anywhere.
ZONE_OF_STROKE = np.repeat([*(_ninth - (_ninth > 4)), len(ZONES)], 4)
_SMOOTH_MARGIN = 0.04


class Levels(NamedTuple):
    white: float
    black: float
    red_of_white: float
    blue_of_white: float
    strongest_colour: float
    corner_white: float
    rim_white: float


@functools.cache
def _surround_weights(small: bool) -> Array:
    """Turn a blur over all cells into the mean of the visible ones."""
    visible = _VISIBLE[small].astype(np.float32)
    return np.dstack([visible / (cv2.blur(visible, (7, 7)) + 1e-6)] * 4)


@functools.lru_cache(maxsize=256)
def _cell_lines(side: int) -> Array:
    """The rows, or the columns, of each cell. All cells are as large, so neighbours may share a line."""
    return np.arange(GRID)[:, None] * side // GRID + np.arange(-(-side // GRID))


def _cell_maxima(pixels: Array, rows: Array) -> Array:
    """Of the cells that lie across these rows of `_cell_lines`."""
    for lines in (rows, _cell_lines(pixels.shape[1])):
        pixels = cv2.transpose(pixels.take(lines.T, axis=0).max(axis=0))
    return pixels


def _ink(grey: Array) -> Array:
    """How much of the way from its background to black each thin stroke goes. Burnt-in text goes nearly all."""
    background = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, _STROKE)
    return cv2.divide(background - grey, cv2.add(background, _HEADROOM), scale=255)


def _ink_by_cell(grey: Array) -> Array:
    """The strongest light and dark stroke of each cell."""
    bands, lines = [], _cell_lines(len(grey))
    for rows in lines[:, None] if grey.size > _PIXELS_AT_ONCE else [lines]:
        top = max(rows[0, 0] - _STROKE_REACH, 0)
        band = grey[top : rows[-1, -1] + _STROKE_REACH + 1]
        bands.append(cv2.merge([_cell_maxima(_ink(side), rows - top) for side in (~band, band)]))
    return np.concatenate(bands)


def strokes(picture: Picture) -> Array:
    """For each cell, how far its light and dark strokes, fine and bold, stand out from those around it.

    Texture has strokes everywhere, and so cancels. Text, arrows and frames do not. The last row is for marks
    that wander: the strongest cell, if the margin is smooth enough for that to mean something.
    """
    scales = (as_bytes(grey_of(picture)), as_bytes(halved_grey(picture)))
    inks = cv2.merge([_ink_by_cell(grey) for grey in scales])
    visible = _VISIBLE[is_small(picture.pixels)].view(np.uint8)
    strength = cv2.LUT(cv2.copyTo(inks, visible), _STRENGTH)
    prominence = strength - cv2.blur(strength, (7, 7)) * _surround_weights(is_small(picture.pixels))
    cells = prominence.reshape(-1, 4).compress(MARGIN.ravel(), axis=0)
    is_smooth = np.array(cv2.mean(strength, visible)) < _SMOOTH_MARGIN
    strongest = cv2.reduce(cells, 0, cv2.REDUCE_MAX)
    return np.concatenate([cells, is_smooth * (strongest - 0.3).clip(0, 0.2)])


@once
def levels(picture: Picture) -> Levels:
    """Extremes, not averages: most scenes have a highlight and a shadow, so these follow exposure and balance."""
    visible, pixels = _VISIBLE[is_small(picture.pixels)], halved(picture)
    lightest, darkest = (_cell_maxima(side, _cell_lines(len(side)))[visible] for side in (pixels, 255 - pixels))
    lightest = lightest.T.astype(np.float32, order="C")
    red, green, blue = (lightest.max(axis=1) + 1).tolist()
    peaks, radius, white = lightest.max(axis=0), _RADIUS[visible], max(red, green, blue)
    return Levels(
        white=white - 1,
        black=255 - darkest.max(),
        red_of_white=red / green,
        blue_of_white=blue / green,
        strongest_colour=(peaks - lightest.min(axis=0)).max(),
        corner_white=peaks[radius > 1.14].max() / white,
        rim_white=peaks[radius > 0.9].max() / white,
    )


def plain_edge(picture: Picture) -> float:
    """The share of the outermost pixels that have one level, on whichever opposite sides have more."""
    grey = grey_of(picture)
    sides = (np.sort(np.concatenate([lines[0], lines[-1]], dtype=np.float32)) for lines in (grey, grey.T))
    return float(max(np.count_nonzero(np.abs(side - side[len(side) // 2]) <= 2) / len(side) for side in sides))
