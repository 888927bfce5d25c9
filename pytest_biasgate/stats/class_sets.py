"""The best cut of the classes into two sets. A fault that several classes share caps the score of each."""

from typing import NamedTuple

import numpy as np
import scipy

from pytest_biasgate.arrays import Array
from pytest_biasgate.stats.held_out import HeldOut
from pytest_biasgate.stats.statistics import against_rest


class Cut(NamedTuple):
    classes: list[int]  # the smaller side
    separation: float
    p_value: float


def best_cut(view: HeldOut) -> Cut | None:
    """Half of the groups choose the cut and the other half test it, so the search gains nothing by luck."""
    labels, groups, count = view.design.labels, view.design.groups, view.scores.shape[1]
    chooses = np.random.default_rng(0).random(groups.max() + 1)[groups] < 0.5
    tests = ~chooses
    if count < 4 or min(chooses.sum(), tests.sum()) < count:
        return None
    values = view.scores @ _main_direction(view.scores[chooses], labels[chooses], count)
    is_upper = _upper_classes(values[chooses], labels[chooses], count)
    (separation,), (z,) = against_rest(values[tests], np.where(is_upper[labels[tests]], 0, -1), 1)
    inflation = max(2, view.design_effect, len(groups) / len(np.unique(groups)))
    smaller = is_upper if 2 * is_upper.sum() <= count else ~is_upper
    return Cut(np.flatnonzero(smaller).tolist(), float(separation), float(scipy.special.ndtr(-z / np.sqrt(inflation))))


def _class_means(values: Array, labels: Array, count: int) -> Array:
    rows = np.arange(len(labels))
    members = scipy.sparse.csr_array((np.ones(len(rows), np.float32), (labels, rows)), (count, len(rows)))
    sizes = np.maximum(np.bincount(labels, minlength=count), 1)
    return np.asarray((members @ (values - values.mean(axis=0))).T / sizes).T


def _main_direction(scores: Array, labels: Array, count: int) -> Array:
    """The mix of scores along which the classes' means spread most, by power iteration."""
    means = _class_means(scores, labels, count)
    direction = means[np.linalg.norm(means, axis=1).argmax()]
    for _ in range(10):
        direction = means.T @ (means @ direction)
        direction /= np.linalg.norm(direction) + 1e-12
    return np.asarray(direction)


def _upper_classes(values: Array, labels: Array, count: int) -> Array:
    """Sort the classes by their mean, and cut where the two sides differ most. Each side has two classes or more."""
    means = _class_means(values, labels, count)
    order = np.argsort(-means)
    above = np.arange(1, count)
    spread = np.cumsum(means[order] - means.mean())[:-1] ** 2 / (above * (count - above))
    is_upper = np.zeros(count, bool)
    is_upper[order[: 2 + spread[1:-1].argmax()]] = True
    return is_upper
