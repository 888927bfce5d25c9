"""Closed-form classifiers. Each weighs all classes alike, and costs time in proportion to the images.

The costly part of a fit does not depend on the labels, so it is shared by every shuffle of them.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg.lapack import spotrf, spotri
from scipy.sparse import csr_array

from pytest_biasgate.arrays import Array
from pytest_biasgate.probes.views import Learner

ALWAYS_TRAIN = -1  # the fold of images that are never scored
_RIDGE: dict[Learner, float] = {"network": 0.05, "trees": 0.5}
_TREES = 96
_TELLING_CELLS = 8

# From class means (class × feature) and the fold left out, to weights of the same shape and their fit to noise.
Rule = Callable[[Array, Array], tuple[Array, float]]


def held_out_scores(inputs: Array, learner: Learner, labelings: Array, folds: Array) -> Array:
    """Scores by labeling, image and class, each from a head that never saw that image's fold."""
    count, classes = len(labelings), int(labelings.max()) + 1
    scores = np.zeros((len(folds), count * classes), np.float32)
    for held, weights, offsets in fitted(inputs, learner, labelings, folds):
        scores[held] = inputs[held] @ weights.T + offsets
    return scores.reshape(len(folds), count, classes).swapaxes(0, 1)


def fitted(inputs: Array, learner: Learner, labelings: Array, folds: Array) -> Iterator[tuple[Array, Array, Array]]:
    """For each fold: its rows, and the weights and offsets of a nearest-class-mean rule fitted to the others."""
    count, classes = len(labelings), int(labelings.max()) + 1
    rows = (labelings + classes * np.arange(count)[:, None]).T
    members = csr_array(
        (np.ones(rows.size, np.float32), rows.ravel(), np.arange(0, rows.size + 1, count)),
        shape=(len(folds), count * classes),
    )
    parts = {fold: np.flatnonzero(folds == fold) for fold in np.unique(folds)}
    sums = {fold: members[part].T @ inputs[part] for fold, part in parts.items()}
    all_sums, all_sizes = sum(sums.values()), members.sum(axis=0)
    rule = (
        _whitening(inputs, _RIDGE[learner]) if learner in _RIDGE else _telling_cells if learner == "marks" else _plain
    )
    for fold, held in parts.items():
        if fold == ALWAYS_TRAIN:
            continue
        sizes = np.maximum(all_sizes - members[held].sum(axis=0), 1)
        centre = -inputs[held].sum(axis=0) / (len(inputs) - len(held))  # all rows together are centred
        means = (all_sums - sums[fold]) / sizes[:, None] - centre
        weights, noise = rule(means, inputs[held])
        # A small class's mean lies far out by chance alone, which must not count against it.
        reach = np.einsum("ij,ij->i", weights, means) - noise / sizes
        yield held, weights, -weights @ centre - reach / 2


def _whitening(inputs: Array, ridge: float) -> Rule:
    """Linear discriminant analysis with the total covariance, shrunk towards the identity."""
    scatter = inputs.T @ inputs
    identity = np.eye(len(scatter), dtype=np.float32)

    def rule(means: Array, held: Array) -> tuple[Array, float]:
        covariance = (scatter - held.T @ held) / (len(inputs) - len(held)) + ridge * identity
        upper, _ = spotri(spotrf(covariance)[0])
        inverse = upper + np.triu(upper, 1).T
        return means @ inverse, float(len(inverse) - ridge * inverse.trace())

    return rule


def _plain(means: Array, _: Array) -> tuple[Array, float]:
    return means, means.shape[1]


def _telling_cells(means: Array, _: Array) -> tuple[Array, float]:
    """Each class keeps the few cells where it stands out most, less any that are far behind the best."""
    best = np.partition(means, -min(_TELLING_CELLS, means.shape[1]), axis=1)[:, -_TELLING_CELLS:]
    return np.asarray(means * (means >= np.maximum(best[:, :1], 0.6 * best.max(axis=1, keepdims=True)))), 0


def prepared(features: Array, learner: Learner) -> Array:
    """Centred, unit-variance inputs. Nothing here sees a label."""
    inputs = _leaves(features) if learner == "trees" else features.astype(np.float32)
    inputs -= inputs.mean(axis=0, dtype=np.float64).astype(np.float32)
    deviations = np.sqrt(np.einsum("ij,ij->j", inputs, inputs) / len(inputs))
    # Channels that hardly ever fire are not blown up to the size of the others.
    inputs /= np.maximum(deviations, 0.05 * deviations.mean() + 1e-9)
    return np.asarray(inputs)


def _leaves(features: Array) -> Array:
    """Totally randomised trees (Geurts et al. 2006): splits fall at quantiles, and the head weighs the leaves."""
    splits = np.array(
        [
            column > cut
            for column in features.T
            for cut in np.unique(np.quantile(column, np.linspace(0.02, 0.98, 13), method="lower"))
            if cut < column.max()
        ]
        + [column == column.max() for column in features.T]
    )
    random = np.random.default_rng(0)
    pairs, sides = random.integers(len(splits), size=(2, _TREES)), random.integers(2, size=(2, _TREES, 1))
    return np.vstack([splits, (splits[pairs] == sides).all(axis=0)]).T.astype(np.float32, order="C")
