"""The failure rule: from either engine's held-out scores to a probe's result."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from pytest_biasgate.arrays import Array
from pytest_biasgate.stats import statistics
from pytest_biasgate.stats.folds import Design, groups_per_class
from pytest_biasgate.verdict.report import ClassResult, Finding, ProbeResult, percent

_LEAST_MARGIN = 0.05  # power is never asked for closer to chance than this, which would need endless images


class HeldOut(NamedTuple):
    """What an engine gives for one view."""

    view: str
    design: Design  # of the scored images only
    scores: Array  # image × class
    design_effect: float

    @property
    def predicted(self) -> Array:
        return np.asarray(self.scores.argmax(axis=1))

    @property
    def accuracy(self) -> float:
        return statistics.balanced_accuracy(self.design.labels, self.predicted, self.scores.shape[1])

    @property
    def size(self) -> float:
        return statistics.independent_size(self.design.labels, self.scores.shape[1]) / self.design_effect


@dataclass(frozen=True)
class Standard:
    """What one probe is held to. With no limits it is only measured."""

    alpha: float
    limit: float | None = None
    two_class_limit: float | None = None


def judge(name: str, views: Sequence[HeldOut], classes: Sequence[str], standard: Standard) -> ProbeResult:
    """A probe is as bad as its worst view, and its share of alpha is divided among them."""
    best = max(views, key=lambda view: view.accuracy)
    accuracy, chance = best.accuracy, 1 / len(classes)
    p_value = min(1.0, len(views) * statistics.p_value(accuracy, chance, best.size))
    labels = best.design.labels
    confusion: dict[str, dict[str, int]] = {name: {} for name in classes}
    for (true, predicted), count in sorted(Counter(zip(labels.tolist(), best.predicted.tolist(), strict=True)).items()):
        confusion[classes[true]][classes[predicted]] = count
    by_class, given_away = _one_against_rest(views, classes, standard)
    result = ProbeResult(
        name,
        accuracy,
        chance,
        standard.limit,
        interval=statistics.wilson(accuracy, best.size, -ndtri(0.025 / len(views))),
        p_value=p_value,
        is_significant=p_value < standard.alpha,
        tolerance=statistics.tolerance(accuracy, best.size),
        view=best.view,
        classes=by_class,
        recall=dict(zip(classes, statistics.recalls(labels, best.predicted, len(classes)).tolist(), strict=True)),
        confusion=confusion,
    )
    findings = (*_overall(result, best, standard.alpha / len(views), bool(given_away)), *given_away)
    return replace(result, findings=findings)


def _overall(result: ProbeResult, best: HeldOut, alpha: float, has_failed: bool) -> Iterator[Finding]:
    if result.limit is None:
        return
    accuracy, limit, chance = map(percent, (result.accuracy, result.limit, result.chance))
    figures = f"{accuracy} accuracy, over the limit of {limit} (chance {chance})"
    if result.accuracy > result.limit and result.is_significant:
        yield Finding("accuracy", figures)
    elif not has_failed:
        telling = min(max(result.limit, result.chance + _LEAST_MARGIN), 0.999)
        shortfall = statistics.size_needed(result.chance, telling, alpha) / best.size
        if shortfall > 1:
            yield Finding("too-small", f"too little data to rule out a shortcut: {_needed(best, shortfall)}")
        elif result.accuracy > result.limit:
            yield Finding("uncertain", f"{figures}, but it could be luck: {_needed(best, 2)}")


def _needed(best: HeldOut, shortfall: float) -> str:
    classes = best.scores.shape[1]
    groups = groups_per_class(best.design.labels, best.design.groups, classes)
    unit = "groups" if 1.5 * groups.sum() < len(best.scores) else "images"
    each = math.ceil(1.2 * shortfall * classes / np.sum(1 / groups) / 5) * 5
    return f"it needs about {each} held-out {unit} a class, and the smallest has {groups.min()}"


def _one_against_rest(
    views: Sequence[HeldOut], classes: Sequence[str], standard: Standard
) -> tuple[tuple[ClassResult, ...], list[Finding]]:
    """A fault in one class of many hardly moves the overall accuracy, so each class is also judged alone."""
    design, count = views[0].design, len(classes)
    sizes = np.bincount(design.labels, minlength=count)
    groups = groups_per_class(design.labels, design.groups, count)
    separations, z_scores = np.zeros((2, len(views), count))
    for row, view in enumerate(views):
        for k, scores in enumerate(view.scores.T):
            (separation,), (z,) = statistics.against_rest(scores, (design.labels == k) - 1, 1)
            inflation = max(2, view.design_effect, sizes[k] / groups[k])
            separations[row, k], z_scores[row, k] = separation, z / np.sqrt(inflation)
    accuracies = statistics.two_class_accuracy(separations.max(axis=0))

    limits = [None] * count
    given_away = []
    if count > 2 and standard.two_class_limit is not None and standard.two_class_limit < 1:
        allowed = 2 * ndtri(standard.two_class_limit) + statistics.luck_of_best(count, groups)
        limits = statistics.two_class_accuracy(allowed).tolist()
        is_significant = ndtr(-z_scores) < standard.alpha / (count * len(views))
        leaking = np.flatnonzero(((separations > allowed) & is_significant).any(axis=0)).tolist()
        given_away = [
            Finding(
                "class",
                f"{classes[k]} is told from the rest with {accuracies[k]:.0%} accuracy, "
                f"over the limit of {limits[k]:.0%}",
                classes[k],
            )
            for k in sorted(leaking, key=lambda k: -accuracies[k])
        ]
    results = zip(classes, accuracies.tolist(), limits, groups.tolist(), strict=True)
    return tuple(
        ClassResult(name, a, limit, statistics.tolerance(a, n / 2)) for name, a, limit, n in results
    ), given_away
