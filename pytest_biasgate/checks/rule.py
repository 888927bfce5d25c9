"""The failure rule: from either engine's held-out scores to a probe's result."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy

from pytest_biasgate.arrays import Array
from pytest_biasgate.results import ClassResult, Cue, Finding, ProbeResult, over_limit, percent, some
from pytest_biasgate.stats import statistics
from pytest_biasgate.stats.class_sets import Cut, best_cut
from pytest_biasgate.stats.folds import Design, groups_per_class
from pytest_biasgate.stats.held_out import HeldOut

_LEAST_MARGIN = 0.05  # power is never asked for closer to chance than this, which would need endless images


@dataclass(frozen=True)
class Standard:
    """What one probe is held to. With no limits it is only measured.

    A `tight_limit` fails a probe that is significantly over it, but asks for no more data than `limit` does.
    """

    alpha: float
    limit: float | None = None
    two_class_limit: float | None = None
    tight_limit: float | None = None


class _Scored(NamedTuple):
    """All that the rule needs of one view. With thousands of classes, its scores are too many to keep."""

    view: str
    design: Design
    predicted: Array
    accuracy: float
    size: float
    groups: Array  # how many each class has
    separations: Array  # each class's d′ against the rest, and its p-value
    cut: Cut | None

    @classmethod
    def of(cls, held_out: HeldOut) -> Self:
        design = held_out.design
        groups = groups_per_class(design.labels, design.groups, held_out.scores.shape[1])
        figures = held_out.predicted, held_out.accuracy, held_out.size
        return cls(held_out.view, design, *figures, groups, _separations(held_out, groups), best_cut(held_out))


def judge(name: str, held_out: Iterable[HeldOut], classes: Sequence[str], standard: Standard) -> ProbeResult:
    """A probe is as bad as its worst view, and its share of alpha is divided among them."""
    views = list(map(_Scored.of, held_out))
    best = max(views, key=lambda view: view.accuracy)
    accuracy, chance = best.accuracy, 1 / len(classes)
    p_value = min(1.0, len(views) * statistics.p_value(accuracy, chance, best.size))
    by_class, class_findings = _one_against_rest(views, classes, standard)
    recalls = statistics.recalls(best.design.labels, best.predicted, len(classes))
    result = ProbeResult(
        name=name,
        figure=accuracy,
        chance=chance,
        limit=standard.tight_limit or standard.limit,
        interval=statistics.wilson(accuracy, best.size, -scipy.special.ndtri(0.025 / len(views))),
        p_value=p_value,
        is_significant=p_value < standard.alpha,
        tolerance=statistics.tolerance(accuracy, best.size),
        view=best.view,
        classes=by_class,
        recall=dict(zip(classes, recalls.tolist(), strict=True)),
        confusion=_confusion(best, classes),
    )
    findings = [*_over_the_limit(result), *class_findings]
    if not any(finding.kind == "accuracy" for finding in findings):
        findings += _shared_by_classes(views, classes, standard)
    if standard.limit is not None and not any(finding.verdict == "biased" for finding in findings):
        findings[:0] = _too_little_data(result, best, standard.limit, standard.alpha / len(views))
    return replace(result, findings=tuple(findings))


def _confusion(view: _Scored, classes: Sequence[str]) -> dict[str, dict[str, int]]:
    counts = Counter(zip(view.design.labels.tolist(), view.predicted.tolist(), strict=True))
    confusion: dict[str, dict[str, int]] = {name: {} for name in classes}
    for (true, predicted), count in sorted(counts.items()):
        confusion[classes[true]][classes[predicted]] = count
    return confusion


def _figures(result: ProbeResult) -> str:
    return f"{over_limit(result.accuracy, result.limit or 0, ' accuracy')} (chance {percent(result.chance)})"


def _over_the_limit(result: ProbeResult) -> Iterator[Finding]:
    if result.limit is not None and result.accuracy > result.limit and result.is_significant:
        yield Finding("accuracy", _figures(result))


def _too_little_data(result: ProbeResult, best: _Scored, limit: float, alpha: float) -> Iterator[Finding]:
    telling = min(max(limit, result.chance + _LEAST_MARGIN), 0.999)
    shortfall = statistics.size_needed(result.chance, telling, alpha) / best.size
    if shortfall > 1:
        message = f"too little data to rule out a shortcut: {_needed(best, shortfall)}"
        yield Finding("too-small", message, verdict="inconclusive")
    elif result.accuracy > limit:
        message = f"{_figures(result)}, but it could be luck: {_needed(best, 2)}"
        yield Finding("uncertain", message, verdict="inconclusive")


def _shared_by_classes(views: Sequence[_Scored], classes: Sequence[str], standard: Standard) -> Iterator[Finding]:
    """Two sets of classes are held to the limit of two classes."""
    limit = standard.two_class_limit
    if limit is None or limit >= 1:
        return
    cuts = [view.cut for view in views if view.cut and view.cut.p_value < standard.alpha / len(views)]
    if cut := max(cuts, key=lambda cut: cut.separation, default=None):
        accuracy, names = float(statistics.two_class_accuracy(cut.separation)), tuple(classes[k] for k in cut.classes)
        if accuracy > limit:
            figures = over_limit(accuracy, limit, " accuracy")
            blame = Cue("", "", classes=names)  # the cause is filled in later
            yield Finding(
                "shared", f"{some(names)} together are told from the other classes with {figures}", cues=(blame,)
            )


def _needed(best: _Scored, shortfall: float) -> str:
    groups, classes = best.groups, len(best.groups)
    unit = "groups" if 1.5 * groups.sum() < len(best.predicted) else "images"
    each = math.ceil(1.2 * shortfall * classes / np.sum(1 / groups) / 5) * 5
    return f"it needs about {each} held-out {unit} a class, and the smallest has {groups.min()}"


def _one_against_rest(
    views: Sequence[_Scored], classes: Sequence[str], standard: Standard
) -> tuple[tuple[ClassResult, ...], list[Finding]]:
    """A fault in one class of many hardly moves the overall accuracy, so each class is also judged alone."""
    groups, count = views[0].groups, len(classes)
    separations, p_values = np.stack([view.separations for view in views], axis=1)
    accuracies = statistics.two_class_accuracy(separations.max(axis=0)).tolist()
    results = [
        ClassResult(name, accuracy, None, statistics.tolerance(accuracy, size / 2))
        for name, accuracy, size in zip(classes, accuracies, groups.tolist(), strict=True)
    ]
    if count == 2 or standard.two_class_limit is None or standard.two_class_limit >= 1:
        return tuple(results), []

    allowed = 2 * scipy.special.ndtri(standard.two_class_limit) + statistics.luck_of_best(count, groups)
    limits = statistics.two_class_accuracy(allowed).tolist()
    is_over = separations > allowed
    is_given_away = (is_over & (p_values < standard.alpha / (count * len(views)))).any(axis=0)
    findings = []
    for k in sorted(np.flatnonzero(is_over.any(axis=0)).tolist(), key=lambda k: -accuracies[k]):
        figures = f"{classes[k]} is told from the rest with {over_limit(accuracies[k], limits[k], ' accuracy')}"
        if is_given_away[k]:
            findings.append(Finding("class", figures, classes[k]))
        else:
            message = f"{figures}, but it is too small to rule out luck: it needs about {2 * groups[k]} distinct images"
            findings.append(Finding("uncertain", message, classes[k], "inconclusive"))
    return tuple(replace(result, limit=limit) for result, limit in zip(results, limits, strict=True)), findings


def _separations(view: HeldOut, groups: Array) -> Array:
    """Each class's d′ against the rest, and its p-value."""
    labels = view.design.labels
    tests = [statistics.against_rest(scores, np.where(labels == k, 0, -1), 1) for k, scores in enumerate(view.scores.T)]
    separations, z = np.hstack(tests)
    inflation = np.maximum(np.bincount(labels, minlength=len(groups)) / groups, max(2, view.design_effect))
    return np.array([separations, scipy.special.ndtr(-z / np.sqrt(inflation))])
