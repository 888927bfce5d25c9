"""Who is held out with whom, and how labels may be shuffled."""

from dataclasses import dataclass

import numpy as np

from pytest_biasgate.arrays import Array

FOLDS = 5
ALWAYS_TRAIN = -1  # the fold of images that are never scored


@dataclass(frozen=True)
class Design:
    """Labels numbered from 0, and the group and fold of each image."""

    labels: Array
    groups: Array
    folds: Array

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def scored(self) -> Array:
        return np.asarray(self.folds != ALWAYS_TRAIN)

    def of(self, rows: Array) -> "Design":
        return Design(self.labels[rows], self.groups[rows], self.folds[rows])


def cross_validation(labels: Array, groups: Array) -> Design:
    """Deal whole groups, the largest first, each to the fold that has least of its classes."""
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    held = np.zeros((int(labels.max()) + 1, FOLDS), int)
    folds = np.zeros(len(labels), int)
    for rows in sorted(members, key=len, reverse=True):
        own = labels[rows]
        # Ties turn with the class, so that no fold gets every class's remainder.
        fold = (held[own].sum(axis=0) * FOLDS + (np.arange(FOLDS) + own[0]) % FOLDS).argmin()
        folds[rows] = fold
        np.add.at(held, (own, fold), 1)
    return Design(labels, groups, folds)


def given_split(labels: Array, groups: Array, is_test: Array) -> Design:
    """The team's split, except that a test image trains if its group or its copy does."""
    return Design(labels, groups, np.where(np.isin(groups, groups[~is_test]), ALWAYS_TRAIN, 0))


def groups_per_class(labels: Array, groups: Array, classes: int) -> Array:
    pairs = np.unique(groups.astype(np.int64) * classes + labels)
    return np.bincount(pairs % classes, minlength=classes)


def shuffles(design: Design, count: int, seed: int) -> Array:
    """Labelings with no signal. Groups with one label swap it within their fold; others shuffle theirs inside."""
    random = np.random.default_rng(seed)
    _, first, group = np.unique(design.groups, return_index=True, return_inverse=True)
    is_mixed = np.bincount(group, design.labels != design.labels[first][group]) > 0

    def within(blocks: Array, values: Array) -> Array:
        shuffled = np.empty((count, len(values)), int)
        shuffled[:, np.argsort(blocks)] = values[np.argsort(blocks + random.random(shuffled.shape), axis=1)]
        return shuffled

    swapped = within(2 * design.folds[first] + is_mixed, design.labels[first])[:, group]
    return np.where(is_mixed[group], within(group, design.labels), swapped) if is_mixed.any() else swapped
