"""How well a few values predict the label, on held-out groups."""

from typing import NamedTuple

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.engines.frozen import USUAL_DESIGN_EFFECT
from pytest_biasgate.stats import statistics
from pytest_biasgate.stats.folds import Design, groups_per_class


class Score(NamedTuple):
    accuracy: float  # balanced
    chance: float
    size: float  # the effective number of groups

    @property
    def p_value(self) -> float:
        return statistics.p_value(self.accuracy, self.chance, self.size)

    @property
    def tolerance(self) -> float:
        return statistics.tolerance(self.accuracy, self.size)


def counts_of(codes: Array, labels: Array, weights: Array | float = 1) -> Array:
    """Images by value and class."""
    counts = np.zeros((codes.max() + 1, labels.max() + 1), np.result_type(weights))
    np.add.at(counts, (codes, labels), weights)
    return counts


def shares_of(counts: Array) -> Array:
    """Each value's share of each class."""
    totals = counts.sum(axis=0)
    return np.asarray(counts / np.where(totals > 0, totals, 1))


def among_the_rest(shares: Array) -> Array:
    """Each value's mean share of the classes other than each one."""
    return np.asarray((shares.sum(axis=1, keepdims=True) - shares) / (shares.shape[1] - 1))


def held_out(codes: Array, design: Design) -> tuple[Score, list[Score]]:
    """Among all classes, and for each class against the rest.

    A value stands for the class that has the largest share of it in the other folds, and a tie is a fair guess.
    """
    labels, classes, scored = design.labels, design.classes, design.scored
    # A group counts once in each of its classes, however many images it has.
    _, part, sizes = np.unique(design.groups * classes + labels, return_inverse=True, return_counts=True)
    weights = 1 / sizes[part]
    tested = counts_of(codes, labels, weights * scored).sum(axis=0)
    accuracy, one_against_rest = 0.0, np.full(classes, 0.5)
    for fold in np.unique(design.folds[scored]):
        learnt = shares_of(counts_of(codes, labels, weights * (design.folds != fold)))
        held = counts_of(codes, labels, weights * (design.folds == fold)) / tested
        is_best = np.isclose(learnt, learnt.max(axis=1, keepdims=True))
        accuracy += float((held * is_best / is_best.sum(axis=1, keepdims=True)).sum()) / classes
        leaning = np.sign(np.round(learnt - among_the_rest(learnt), 9))
        one_against_rest += (leaning * (held - among_the_rest(held))).sum(axis=0) / 4

    groups = groups_per_class(labels[scored], design.groups[scored], classes)
    effect = USUAL_DESIGN_EFFECT if scored.all() else 1
    spread = 1 / groups
    spread_of_rest = (spread.sum() - spread) / (classes - 1) ** 2
    pair_sizes = 4 / (spread + spread_of_rest) / effect
    overall = Score(round(accuracy, 9), 1 / classes, float(classes**2 / spread.sum() / effect))
    accuracies = one_against_rest.round(9).tolist()
    return overall, [Score(own, 0.5, size) for own, size in zip(accuracies, pair_sizes.tolist(), strict=True)]
