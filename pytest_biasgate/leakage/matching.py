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
from pytest_biasgate.leakage.alignment import backdrop_misfits, misfits
from pytest_biasgate.leakage.neighbours import Index
from pytest_biasgate.leakage.outlines import Outlines
from pytest_biasgate.leakage.squares import TURNS, UNDOING

_CANDIDATES = 24
_MOST_COPIES = 100  # more look-alikes than this come from a rig
_PER_TURN = 2  # candidates for each way of turning or mirroring an image
_NOMINATED_WITHIN = 0.65  # of the last candidate's distance
_MOST_MISFIT = 0.13
_NOISE_ALONE = 0.015  # two shots of one scene can differ by as little, so a closer fit proves no more
_LEAST_GAP = 4  # how much worse the next image must fit than the copies
_MOST_HINTED_MISFIT = 0.4  # where names suggest a copy, which may then be noisy or partly covered
_LEAST_HINTED_GAP = 2
_HINTED_ANGLES = (0, -math.pi / 6, math.pi / 6)  # with the turns, these reach any rotation
_WITNESSES = 4  # other images whose backdrops are compared with a suspect's
_MOST_BACKDROP_MISFIT = 0.3
_PATIENCE = 2  # candidates that fit badly, after which no more are tried


class _Candidates(NamedTuple):
    """Each has a row for each image, with the nearest candidate first."""

    others: Array
    turns: Array
    distances: Array
    upright: Array  # the nearest images as they stand, or the image itself where there are too few


def copy_sets(squares: Array, hints: Array) -> Array:
    """A number for each square, shared by copies. `hints` are pairs of rows that are suspected for other reasons."""
    if len(squares) < 2:
        return np.arange(len(squares))
    candidates = _candidates(squares)
    trials = _Trials(squares, candidates)
    misfit = trials.run()
    images, ranks = np.nonzero(misfit <= _worst_copy(misfit)[:, None])
    pairs, fits = np.column_stack([images, candidates.others[images, ranks]]), misfit[images, ranks]

    sets = joined(len(squares), pairs)
    hints = hints[sets[hints[:, 0]] != sets[hints[:, 1]]]
    hinted = _misfit_at_any_angle(squares, hints)
    holds = (hinted < _MOST_HINTED_MISFIT) & _is_gap(hinted, trials.attempt(hints[:, 0], -1), _LEAST_HINTED_GAP)
    pairs, fits = np.vstack([pairs, hints[holds]]), np.concatenate([fits, hinted[holds]])

    look_alikes = joined(len(squares), trials.good_fits())
    is_rare = np.bincount(look_alikes)[look_alikes[pairs[:, 0]]] <= _MOST_COPIES
    pairs, fits = pairs[is_rare], fits[is_rare]
    backdrop = _shared_backdrop(squares, pairs, candidates.upright)[pairs[:, 0]]
    return joined(len(squares), pairs[(backdrop > _MOST_BACKDROP_MISFIT) | _is_gap(fits, backdrop)])


def _shared_backdrop(squares: Array, pairs: Array, upright: Array) -> Array:
    """For each pair's first image, how well its backdrop fits two images that are not its copies. On a rig they do."""
    sets, suspects = joined(len(squares), pairs), np.unique(pairs[:, 0])
    is_other = sets[upright[suspects]] != sets[suspects, None]
    order = is_other.cumsum(axis=1) - 1
    rows, ranks = np.nonzero(is_other & (order < _WITNESSES))
    images, misfit = suspects[rows], np.ones((len(squares), _WITNESSES), np.float32)
    misfit[images, order[rows, ranks]] = backdrop_misfits(squares, images, upright[images, ranks])
    return np.sort(misfit, axis=1)[:, 1]


def _candidates(squares: Array) -> _Candidates:
    outlines = Outlines(squares)
    index = Index(outlines.of_turn(0))
    counts = [_CANDIDATES + 1] + [_PER_TURN] * (TURNS - 1)
    found = [index.nearest(outlines.of_turn(turn), count) for turn, count in enumerate(counts)]
    others, distances = (np.hstack(parts) for parts in zip(*found, strict=True))
    itself = np.arange(len(squares))[:, None]
    others = np.where(np.isfinite(distances), others, itself)
    distances[others == itself] = np.inf
    order = np.argsort(distances, axis=1, kind="stable")[:, :_CANDIDATES]
    order[:, -1] = _CANDIDATES  # the furthest upright one, which fits well only on a rig
    turns = np.repeat(np.arange(TURNS), counts)[order]
    nearest = np.take_along_axis(others, order, 1)
    return _Candidates(nearest, turns, np.take_along_axis(distances, order, 1), others[:, : counts[0]].copy())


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
            images = images[distances[images, rank] < _NOMINATED_WITHIN * distances[images, -2]]
            images = images[self.attempt(images, rank) >= _MOST_MISFIT]
        images = np.flatnonzero(misfit.min(axis=1) < _MOST_MISFIT)
        last = self.attempt(images, -1)
        is_in_crowd = (last < _MOST_MISFIT) & ~_is_gap(misfit[images].min(axis=1), last)
        misfit[images[is_in_crowd]] = 1
        images = images[~is_in_crowd]
        for rank in range(1, _CANDIDATES - 1):
            self.attempt(images, rank)
            images = images[(misfit[images, : rank + 1] >= _MOST_MISFIT).sum(axis=1) < _PATIENCE]
        return misfit

    def good_fits(self) -> Array:
        pairs = [(first, second) for (first, _, second), misfit in self._known.items() if misfit < _MOST_MISFIT]
        return np.array(pairs, int).reshape(-1, 2)

    def attempt(self, images: Array, rank: int) -> Array:
        """The misfit of each image's candidate of that rank."""
        others, turns, distances, _ = (table[images, rank] for table in self._candidates)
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
