"""Closed-form classifiers. Each weighs all classes alike, and costs time in proportion to the images.

The costly part of a fit does not depend on the labels, so it is shared by every shuffle of them.
"""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy

from pytest_biasgate.arrays import Array
from pytest_biasgate.stats.folds import ALWAYS_TRAIN
from pytest_biasgate.stats.ranking import take_greatest

# network: VGG16's features. trees: a few numbers. pattern: a map, weighed whole. marks: a map's telling cells.
Learner = Literal["network", "trees", "pattern", "marks"]
_RIDGE: dict[Learner, float] = {"network": 0.05, "trees": 0.5}
_JITTER = 1e-6  # far under the ridge, and enough for rows that repeat
_FEW_CLASSES = 8  # up to here, a dense product is quicker than a sparse one
_SPLIT_PAIRS = 96
_TELLING_CELLS = 8

# From class means (class × feature) and the fold left out, to weights of the same shape and their fit to noise.
Rule = Callable[[Array, Array], tuple[Array, float]]


class Head(NamedTuple):
    """A nearest-class-mean rule that did not see the rows `held`. It has a row for each labeling and class."""

    held: Array
    weights: Array
    offsets: Array


def held_out_scores(inputs: Array, learner: Learner, labelings: Array, folds: Array) -> Array:
    """Scores by labeling, image and class, each from a head that never saw that image's fold."""
    count, classes = len(labelings), int(labelings.max()) + 1
    if learner in _RIDGE and len(inputs) < inputs.shape[1]:
        inputs = _with_fewer_columns(inputs)
    scores = np.zeros((len(folds), count * classes), np.float32)
    for head in fitted(inputs, learner, labelings, folds):
        scores[head.held] = inputs[head.held] @ head.weights.T + head.offsets
    return scores.reshape(len(folds), count, classes).swapaxes(0, 1)


def _with_fewer_columns(inputs: Array) -> Array:
    """As many columns as rows, and the same products between rows. That is all that a whitening head's scores use."""
    products = inputs.astype(float) @ inputs.T
    return np.linalg.cholesky(products + _JITTER * np.eye(len(inputs))).astype(np.float32)


def fitted(inputs: Array, learner: Learner, labelings: Array, folds: Array) -> Iterator[Head]:
    """A head for each fold. Its class means are those of all images, less that fold's part."""
    rule, classes = _rule(inputs, learner), int(labelings.max()) + 1
    rows = {fold: np.flatnonzero(folds == fold) for fold in np.unique(folds)}
    members = {fold: _membership(labelings[:, held], classes) for fold, held in rows.items()}
    counts = {fold: own.sum(axis=1) for fold, own in members.items()}
    all_sums, all_sizes = _membership(labelings, classes) @ inputs, sum(counts.values())
    for fold, held in rows.items():
        if fold == ALWAYS_TRAIN:
            continue
        sizes = np.maximum(all_sizes - counts[fold], 1)
        # All rows together are centred, so the other folds sum to the opposite of this one.
        centre = -inputs[held].sum(axis=0) / (len(inputs) - len(held))
        means = (all_sums - members[fold] @ inputs[held]) / sizes[:, None] - centre
        weights, noise = rule(means, inputs[held])
        # A small class's mean lies far out by chance alone, which must not count against it.
        reach = np.einsum("ij,ij->i", weights, means) - noise / sizes
        yield Head(held, weights, -weights @ centre - reach / 2)


def _membership(labelings: Array, classes: int) -> Any:
    """A matrix with a column for each image, and a one in the row of its class under each labeling."""
    count, images = labelings.shape
    rows = (labelings + classes * np.arange(count)[:, None]).T.ravel()
    column_starts = np.arange(0, len(rows) + 1, count)
    ones = np.ones(len(rows), np.float32)
    matrix = scipy.sparse.csc_array((ones, rows, column_starts), shape=(count * classes, images))
    return matrix.toarray() if classes <= _FEW_CLASSES else matrix


def _rule(inputs: Array, learner: Learner) -> Rule:
    if learner in _RIDGE:
        return _whitening(inputs, _RIDGE[learner])
    return _telling_cells if learner == "marks" else _plain


def _whitening(inputs: Array, ridge: float) -> Rule:
    """Linear discriminant analysis with the total covariance, shrunk towards the identity."""
    scatter = inputs.T @ inputs
    identity = np.eye(len(scatter), dtype=np.float32)

    def rule(means: Array, held: Array) -> tuple[Array, float]:
        covariance = (scatter - held.T @ held) / (len(inputs) - len(held)) + ridge * identity
        upper, _ = scipy.linalg.lapack.spotri(scipy.linalg.lapack.spotrf(covariance)[0])
        inverse = upper + np.triu(upper, 1).T
        return means @ inverse, float(len(inverse) - ridge * inverse.trace())

    return rule


def _plain(means: Array, _: Array) -> tuple[Array, float]:
    return means, means.shape[1]


def _telling_cells(means: Array, held: Array) -> tuple[Array, float]:
    """Each class keeps the few cells where it stands out most, less any that are far behind the best."""
    _, greatest = take_greatest(means.copy(), _TELLING_CELLS)
    least = np.maximum(greatest[:, -1], 0.6 * greatest[:, 0])
    return np.asarray(means * (means >= least[:, None])), 0


def prepared(features: Array, learner: Learner) -> Array:
    """Centred, unit-variance inputs. Nothing here sees a label."""
    inputs = _answers(features) if learner == "trees" else features.astype(np.float32)
    inputs -= inputs.mean(axis=0, dtype=np.float64).astype(np.float32)
    deviations = np.sqrt(np.einsum("ij,ij->j", inputs, inputs) / len(inputs))
    # Channels that hardly ever fire are not blown up to the size of the others.
    inputs /= np.maximum(deviations, 0.05 * deviations.mean() + 1e-9)
    return np.asarray(inputs)


def _answers(features: Array) -> Array:
    """Answers to yes/no questions: is a number over one of its quantiles, and do two random such answers both hold?"""
    over_a_cut = [
        column > cut
        for column in features.T
        for cut in np.unique(np.quantile(column, np.linspace(0.02, 0.98, 13), method="lower"))
        if cut < column.max()
    ]
    at_the_top = [column == column.max() for column in features.T]
    splits = np.array(over_a_cut + at_the_top)
    random = np.random.default_rng(0)
    pairs, sides = random.integers(len(splits), size=(2, _SPLIT_PAIRS)), random.integers(2, size=(2, _SPLIT_PAIRS, 1))
    return np.vstack([splits, (splits[pairs] == sides).all(axis=0)]).T.astype(np.float32, order="C")
