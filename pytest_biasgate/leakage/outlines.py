"""A few numbers for each image, which a small rotation, a crop or other lighting changes little."""

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.leakage.squares import (
    TURNS,
    UNDOING,
    batches,
    gaussian_weights,
    is_inside,
    places,
    sampled,
    shrunk,
    similarities,
    turned,
)

_SIDE = 28
_CELLS = 5
_LENGTH = 40
_TRIALS = 1024  # altered images to learn from
_MARGIN = 2
_REACH = 2.2  # of a cell, in pixels
_SHRINKAGE = 0.03


class Outlines:
    """Of the ways in which these images differ, it keeps those that altering one of them disturbs least."""

    def __init__(self, squares: Array) -> None:
        self._slopes = np.concatenate([_slopes(squares[batch]) for batch in batches(len(squares), _SIDE)])
        rows = np.linspace(0, len(squares) - 1, _TRIALS).astype(int)
        random = np.random.default_rng(0)
        trials = (shrunk(squares[rows[batch]], _SIDE) for batch in batches(_TRIALS, _SIDE))
        altered = np.concatenate([_slopes(_altered(trial, random)) for trial in trials])
        self._mean = np.mean([_turned(altered, turn).mean(axis=0) for turn in range(TURNS)], axis=0)
        self._axes = _steady_axes(self._slopes[rows] - self._mean, self._slopes[rows] - altered)

    def of_turn(self, turn: int) -> Array:
        """A row of unit length for each image, as it looks after that turn."""
        axes = _flat(_turned(self._axes, UNDOING[turn])).T  # there are fewer axes to turn than images
        rows = _flat(self._slopes) @ axes - self._mean.ravel() @ axes
        return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9))


def _slopes(squares: Array) -> Array:
    """How much brighter it gets in each of eight directions, around each cell of a grid. The ninth is the tone."""
    levels = shrunk(squares, _SIDE).astype(np.float32)
    inner = _SIDE - 2 * _MARGIN
    shifted = np.lib.stride_tricks.sliding_window_view(levels, (inner, inner), axis=(1, 2))
    shifted = shifted[:, _MARGIN - 1 : _MARGIN + 2, _MARGIN - 1 : _MARGIN + 2]
    middle = shifted[:, 1, 1]
    rises = shifted - middle[:, None, None]
    np.maximum(rises, np.zeros_like(rises[0]), out=rises)  # a scalar would not be vectorised
    rises[:, 1, 1] = (middle - middle.min(axis=(1, 2), keepdims=True)) / 16
    weights = gaussian_weights(_CELLS, inner, _REACH)
    pooled = np.sqrt(weights @ (rises.reshape(-1, inner) @ weights.T).reshape(-1, 3, 3, inner, _CELLS))
    return np.asarray(pooled / (pooled.mean(axis=(1, 2, 3, 4), keepdims=True) + 1e-6))


def _turned(slopes: Array, turn: int) -> Array:
    return turned(turned(slopes, turn), turn, axes=(1, 2))


def _flat(slopes: Array) -> Array:
    return slopes.reshape(len(slopes), -1)


def _altered(squares: Array, random: np.random.Generator) -> Array:
    count, side, _ = squares.shape
    angles, zooms = random.uniform(-0.22, 0.22, count), random.uniform(0.8, 1, count)
    warps = similarities(angles, zooms, random.uniform(-0.15, 0.15, (count, 2)))
    levels = sampled(squares, warps, places(side))
    levels[::2] *= is_inside(warps[::2], places(side))  # some tools fill with black
    gamma, gain = random.uniform(0.7, 1.4, (2, count, 1)).astype(np.float32)
    return np.asarray((255 * gain * (levels / np.float32(255)) ** gamma).clip(0, 255).reshape(squares.shape))


def _steady_axes(spread: Array, disturbances: Array) -> Array:
    """Linear discriminants: the directions with most spread between images for their disturbance."""
    between, within = (_flat(rows).T @ _flat(rows) for rows in (spread, disturbances))
    sizes, directions = np.linalg.eigh(within)
    whitening = directions / np.sqrt(sizes + _SHRINKAGE * sizes.mean() + 1e-6)
    _, axes = np.linalg.eigh(whitening.T @ between @ whitening)
    return np.asarray((whitening @ axes[:, -_LENGTH:]).T.reshape(_LENGTH, *spread.shape[1:]))
