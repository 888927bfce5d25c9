"""Lay one image over another, from coarse to fine, and measure how much of their detail still differs."""

import math
from typing import NamedTuple

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.leakage.squares import batches, blurred, is_inside, places, sampled, shrunk, similarities, turned


class _Level(NamedTuple):
    side: int
    smoothing: float  # the detail that is compared lies between these two blurs
    surround: float
    steps: int
    most_misfit: float  # a pair that fits worse goes no further


_LEVELS = (_Level(14, 0.9, 3.5, 5, 0.2), _Level(28, 1, 2.5, 4, 0.2), _Level(56, 0.7, 1.6, 2, 1))
_UNMOVED = np.eye(2, 3, dtype=np.float32)
_EDGE = 0.94  # detail nearer the edge than this is distorted by it
_LEAST_OVERLAP = 0.6
_LEAST_DETAIL = 0.001  # two images that are all but blank must not agree
_FAINT = 2  # grey levels squared. Weaker detail is mostly rounding
_PARALLAX_WEIGHT = 17  # a tenth of a pixel tells of another viewpoint, however well the detail agrees
_BLOCKS = 6  # across an image, each with a shift of its own


def misfits(squares: Array, firsts: Array, turns: Array, seconds: Array, angle: float = 0) -> Array:
    """For each pair, with its first image turned: 0 if they show the same, and about 1 if they are unrelated.

    The search for the rest of the rotation starts at `angle`.
    """
    warps = similarities(np.full(len(firsts), angle))
    misfit = np.zeros(len(firsts), np.float32)
    alive = np.arange(len(firsts))
    for level in _LEVELS:
        for batch in batches(len(alive), level.side):
            pairs = alive[batch]
            fixed = _each_turned(shrunk(squares[firsts[pairs]], level.side), turns[pairs])
            overlay = _Overlay(fixed, shrunk(squares[seconds[pairs]], level.side), warps[pairs], level)
            warps[pairs], misfit[pairs] = overlay.warps, overlay.misfit()
            if level is _LEVELS[-1]:
                misfit[pairs] = np.maximum(misfit[pairs], _PARALLAX_WEIGHT * overlay.parallax())
        is_close = misfit[alive] < level.most_misfit
        misfit[alive[~is_close]] *= 2  # finer detail would fit worse still
        alive = alive[is_close]
    return misfit.clip(0, 1)


def backdrop_misfits(squares: Array, firsts: Array, seconds: Array) -> Array:
    """For each pair as it stands, the misfit of the median block. A fixed scene keeps it low, whatever is put in it."""
    level, misfit = _LEVELS[-1], np.zeros(len(firsts), np.float32)
    for batch in batches(len(firsts), level.side):
        one, other = (_inner(_detail(squares[rows[batch]].astype(np.float32), level)) for rows in (firsts, seconds))
        least = _LEAST_DETAIL * one.shape[1] / _BLOCKS**2
        agreement = _by_block(one * other) / np.sqrt((_by_block(one**2) + least) * (_by_block(other**2) + least))
        misfit[batch] = 1 - np.median(agreement, axis=1)
    return misfit


class _Overlay:
    """Improves the affine warps that lay `moved` over `fixed`, by Lucas and Kanade's method."""

    def __init__(self, fixed: Array, moved: Array, warps: Array, level: _Level) -> None:
        count, side = len(fixed), level.side
        where = places(side, _margin(fixed))
        moved = sampled(moved.astype(np.float32), warps, places(side)).reshape(moved.shape)
        fixed, moved = _detail(fixed.astype(np.float32), level), _detail(moved, level)
        target = _inner(fixed)
        across, down = _inner(fixed, 0, 1) - _inner(fixed, 0, -1), _inner(fixed, 1, 0) - _inner(fixed, -1, 0)
        self._is_shared = is_inside(warps, where, _EDGE)
        self._slopes = np.stack([across, down], axis=1) * (self._is_shared[:, None] / np.float32(2))

        effects = (self._slopes[:, :, None] * (where * (side / 2))).reshape(count, 6, -1)
        solver = np.linalg.inv(np.vecdot(effects[:, None], effects[:, :, None]) + np.eye(6, dtype=np.float32))
        change, seen = np.tile(_UNMOVED, (count, 1, 1)), _inner(moved)
        for _ in range(level.steps):
            step = solver @ (effects @ (seen - target)[..., None])
            change -= change[:, :, :2] @ step.reshape(count, 2, 3)
            seen = sampled(moved, change, where)

        self.warps = warps + warps[:, :, :2] @ (change - _UNMOVED)
        self._is_shared &= is_inside(self.warps, where, _EDGE)
        self._seen, self._target = seen * self._is_shared, target * self._is_shared

    def misfit(self) -> Array:
        least = _LEAST_DETAIL * self._seen.shape[1]
        strengths = (np.vecdot(self._seen, self._seen) + least) * (np.vecdot(self._target, self._target) + least)
        agreement = np.vecdot(self._seen, self._target) / np.sqrt(strengths)
        return np.where(self._is_shared.mean(axis=1) > _LEAST_OVERLAP, 1 - agreement, 1)

    def parallax(self) -> Array:
        """The mean square of the shifts that blocks of the image still need, in pixels, weighted by their detail."""
        pulls = _by_block(self._slopes * (self._seen - self._target)[:, None])
        stiffness = _by_block(self._slopes**2) + 1
        return np.asarray((pulls**2 / stiffness).sum(axis=1) / stiffness.sum(axis=1))


def _each_turned(squares: Array, turns: Array) -> Array:
    for turn in set(turns.tolist()) - {0}:
        squares[turns == turn] = turned(squares[turns == turn], turn)
    return squares


def _detail(squares: Array, level: _Level) -> Array:
    """Its local strength is evened out, so that lighting drops out, and flat areas count as much as edges."""
    detail = blurred(squares, level.smoothing) - blurred(squares, level.surround)
    return np.asarray(detail / np.sqrt(blurred(detail**2, level.surround) + _FAINT))


def _margin(squares: Array) -> int:
    """It is left out, since a rotation fills it with black."""
    return round(len(squares[0]) / 8)


def _inner(squares: Array, down: int = 0, across: int = 0) -> Array:
    margin = _margin(squares)
    return squares[:, margin + down : down - margin, margin + across : across - margin].reshape(len(squares), -1)


def _by_block(values: Array) -> Array:
    side = math.isqrt(values.shape[-1])
    blocks = np.repeat(np.eye(_BLOCKS, dtype=np.float32), side // _BLOCKS, axis=1)
    return np.asarray(blocks @ values.reshape(-1, side, side) @ blocks.T).reshape(len(values), -1)
