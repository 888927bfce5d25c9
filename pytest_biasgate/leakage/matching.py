"""Which fingerprints show one exposure.

Each image is laid over its nearest candidates in turn. A good fit is not enough, since shots from a fixed rig and
neighbouring views of one object fit well too. Copies must also fit far better than whatever comes next.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.evidence.copies import joined
from pytest_biasgate.leakage.alignment import misfits
from pytest_biasgate.leakage.neighbours import Index
from pytest_biasgate.leakage.outlines import Outlines
from pytest_biasgate.leakage.squares import TURNS, UNDOING

_CANDIDATES = 24  # an image that has more look-alikes than this comes from a rig
_PER_TURN = 3  # candidates for each way of turning or mirroring an image
_NOMINATED_WITHIN = 0.65  # of the last candidate's distance
_MOST_MISFIT = 0.15
_NOISE_ALONE = 0.015  # two shots of one scene can differ by as little, so a closer fit proves no more
_LEAST_GAP = 4  # how much worse the next image must fit than the copies
_MOST_HINTED_MISFIT = 0.4  # where names suggest a copy, which may then be noisy or partly covered
_LEAST_HINTED_GAP = 2
_HINTED_ANGLES = (0, -math.pi / 6, math.pi / 6)  # with the turns, these reach any rotation
_PATIENCE = 2  # candidates that fit badly, after which no more are tried


class _Candidates(NamedTuple):
    """Each has a row for each image, with the nearest candidate first."""

    others: Array
    turns: Array
    distances: Array


def copy_sets(squares: Array, hints: Array) -> Array:
    """A number for each square, shared by copies. `hints` are pairs of rows that are suspected for other reasons."""
    if len(squares) < 2:
        return np.arange(len(squares))
    candidates = _candidates(squares)
    trials = _Trials(squares, candidates)
    misfit = trials.run()
    images, ranks = np.nonzero(misfit <= _worst_copy(misfit)[:, None])
    pairs = np.column_stack([images, candidates.others[images, ranks]])
    sets = joined(len(squares), pairs)
    hints = hints[sets[hints[:, 0]] != sets[hints[:, 1]]]
    if not len(hints):
        return sets
    hinted = _misfit_at_any_angle(squares, hints)
    holds = (hinted < _MOST_HINTED_MISFIT) & _is_gap(hinted, trials.attempt(hints[:, 0], -1), _LEAST_HINTED_GAP)
    return joined(len(squares), np.vstack([pairs, hints[holds]]))


def _candidates(squares: Array) -> _Candidates:
    outlines = Outlines(squares)
    index = Index(outlines.of_turn(0))
    counts = [_CANDIDATES + 1] + [_PER_TURN] * (TURNS - 1)
    found = [index.nearest(outlines.of_turn(turn), count) for turn, count in enumerate(counts)]
    others, distances = (np.hstack(parts) for parts in zip(*found, strict=True))
    distances[others == np.arange(len(squares))[:, None]] = np.inf
    order = np.argsort(distances, axis=1, kind="stable")[:, :_CANDIDATES]
    turns = np.repeat(np.arange(TURNS), counts)[order]
    return _Candidates(np.take_along_axis(others, order, 1), turns, np.take_along_axis(distances, order, 1))


class _Trials:
    """Aligning is dear, so only the candidates that can change the answer are tried."""

    def __init__(self, squares: Array, candidates: _Candidates) -> None:
        self._squares, self._candidates = squares, candidates
        self._misfit = np.ones(candidates.others.shape, np.float32)
        self._known: dict[tuple[int, int, int], float] = {}

    def run(self) -> Array:
        """The misfit of each candidate, or 1 where it was not tried."""
        distances, misfit = self._candidates.distances, self._misfit
        images = np.arange(len(misfit))
        for rank in range(_PATIENCE):
            images = images[distances[images, rank] < _NOMINATED_WITHIN * distances[images, -1]]
            images = images[self.attempt(images, rank) >= _MOST_MISFIT]
        images = np.flatnonzero(misfit.min(axis=1) < _MOST_MISFIT)
        last = self.attempt(images, -1)
        is_in_crowd = (last < _MOST_MISFIT) & ~_is_gap(misfit[images].min(axis=1), last)
        misfit[images[is_in_crowd]] = 1
        images = images[~is_in_crowd]
        for rank in range(1, _CANDIDATES - 1):
            self.attempt(images, rank)
            images = images[(misfit[images, : rank + 1] >= _MOST_MISFIT).sum(axis=1) < _PATIENCE]
        misfit[images[misfit[images, -1] < _MOST_MISFIT]] = 1  # there is no telling what comes next
        return misfit

    def attempt(self, images: Array, rank: int) -> Array:
        """The misfit of each image's candidate of that rank."""
        others, turns, distances = (table[images, rank] for table in self._candidates)
        exists = np.isfinite(distances)
        pairs = list(map(_in_order, images[exists].tolist(), turns[exists].tolist(), others[exists].tolist()))
        if new := sorted(set(pairs).difference(self._known)):
            misfit = misfits(self._squares, *np.transpose(new))
            self._known.update(zip(new, misfit.tolist(), strict=True))
        self._misfit[images[exists], rank] = [self._known[pair] for pair in pairs]
        return np.asarray(self._misfit[images, rank])


def _misfit_at_any_angle(squares: Array, pairs: Array) -> Array:
    firsts, seconds = pairs.T
    starts = product(range(TURNS), _HINTED_ANGLES)
    tried = [misfits(squares, firsts, np.full(len(pairs), turn), seconds, angle) for turn, angle in starts]
    return np.asarray(np.min(tried, axis=0))


def _is_gap(misfit: Array, following: Array, least: float = _LEAST_GAP) -> Array:
    return np.asarray(following > least * np.maximum(misfit, _NOISE_ALONE))


def _in_order(image: int, turn: int, other: int) -> tuple[int, int, int]:
    return (image, turn, other) if image < other else (other, UNDOING[turn], image)


def _worst_copy(misfit: Array) -> Array:
    """For each image, the last good fit that a wide gap follows, or -1."""
    ranked = np.sort(misfit, axis=1)
    fits, following = ranked[:, :-1], ranked[:, 1:]
    ends_copies = (fits < _MOST_MISFIT) & _is_gap(fits, following)
    return np.asarray(np.where(ends_copies, fits, -1).max(axis=1))
