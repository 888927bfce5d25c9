"""Which plain measures set a class apart from the rest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Header
from pytest_biasgate.probes.margin import ZONE_OF_STROKE, ZONES
from pytest_biasgate.probes.measures import CATEGORIES, MEASURES
from pytest_biasgate.stats import statistics
from pytest_biasgate.stats.folds import Design, groups_per_class
from pytest_biasgate.stats.heads import prepared
from pytest_biasgate.verdict.report import Leak

_LEAST_STRENGTH = 0.68
_ALPHA = 0.01
_EXAMPLES = 3


class Observations(NamedTuple):
    """What is known of each image, whichever probes run."""

    paths: Array
    measures: Array
    strokes: Array
    headers: Sequence[Header]


class Column(NamedTuple):
    """One figure of each image. `key` finds the same figure among other images, through `values_of`."""

    cue: str
    name: str
    style: str
    key: tuple[str, int | str]
    suspect: int = 1
    only: Array | None = None  # the classes for which it was picked, out of `candidates`
    candidates: int = 1
    least: float = -np.inf


class Evidence(NamedTuple):
    leak: Leak
    column: Column
    separation: float  # negative if the class has less


def values_of(column: Column, seen: Observations) -> Array:
    source, which = column.key
    if isinstance(which, int):
        return np.asarray(getattr(seen, source)[:, which], np.float32)
    return np.array([str(getattr(header, source)) == which for header in seen.headers], np.float32)


def find_leaks(
    seen: Observations, design: Design, classes: Sequence[str], others: str = "other classes"
) -> list[Evidence]:
    """Every class and measure that stand out beyond chance, the strongest first."""
    labels, count = design.labels, len(classes)
    groups = groups_per_class(labels, design.groups, count)
    sizes = np.bincount(labels)
    telling_size = 1 / (1 / groups + 1 / np.maximum(groups.sum() - groups, 1))
    found = []
    for column in (*_measured(), *_categories(seen.headers), *_marks(seen.strokes, labels)):
        values = values_of(column, seen)
        tested = labels if column.only is None else np.where(np.isin(labels, column.only), labels, -1)
        separations, z = statistics.against_rest(values, tested, count)
        luck = statistics.luck_of_best(column.candidates, telling_size)
        strengths = statistics.two_class_accuracy(np.abs(separations) - luck)
        p_values = 2 * ndtr(-np.abs(z) * np.sqrt(groups / sizes)) * count * len(MEASURES) * column.candidates
        for k in np.flatnonzero((strengths > _LEAST_STRENGTH) & (p_values < _ALPHA)).tolist():
            if column.only is not None and (k not in column.only or separations[k] < 0):
                continue
            own, rest = values[labels == k], values[labels != k]
            typical = np.median if isinstance(column.key[1], int) else np.mean
            # Strokes that are fainter than those around them count as none.
            usual = [max(0.0, float(typical(side))) for side in (own, rest)]
            shown = [column.style.format(value) for value in usual]
            if shown[0] == shown[1] or max(usual) < column.least:  # nobody could check it
                continue
            figures = f"{column.name} {shown[0]}, {others} {shown[1]}"
            extreme = np.argsort(-np.sign(separations[k]) * own, kind="stable")[:_EXAMPLES]
            leak = Leak(
                classes[k],
                column.cue,
                column.name,
                float(strengths[k]),
                statistics.tolerance(float(strengths[k]), groups[k]),
                figures,
                tuple(seen.paths[labels == k][extreme]),
                is_higher=bool(separations[k] > 0),
                is_suspect=bool(separations[k] * column.suspect > 0 or (count > 2 and column.cue != "vignette")),
            )
            found.append(Evidence(leak, column, float(separations[k])))
    return sorted(found, key=lambda evidence: -evidence.leak.strength)


def spreads(
    evidence: Sequence[Evidence], seen: Observations, labels: Array, classes: Sequence[str]
) -> dict[str, dict[str, tuple[float, ...]]]:
    """For the measures that leak, each class's 5th, 25th, 50th, 75th and 95th percentile."""
    columns = {found.column.name: found.column for found in reversed(evidence)}
    return {
        measure: {
            name: tuple(np.percentile(values[labels == k], [5, 25, 50, 75, 95]).tolist())
            for k, name in enumerate(classes)
        }
        for measure, column in columns.items()
        for values in [values_of(column, seen)]
    }


def _measured() -> Iterator[Column]:
    for number, measure in enumerate(MEASURES):
        yield Column(
            measure.cue, measure.name, measure.style, ("measures", number), measure.suspect, least=measure.least
        )


def _categories(headers: Sequence[Header]) -> Iterator[Column]:
    for category in CATEGORIES:
        values = Counter(str(getattr(header, category)) for header in headers).most_common(12)
        # Of two values, the rarer says all there is to say.
        for value, _ in values[len(values) <= 2 :]:
            yield Column("format", f"{category} {value or 'unstated'}", "in {:.0%}", (category, value))


def _marks(strokes: Array, labels: Array) -> Iterator[Column]:
    """For each class and zone of the margin, the cell where that class has most strokes."""
    inputs = prepared(strokes, "marks")
    means = np.array([inputs[labels == k].mean(axis=0) for k in range(labels.max() + 1)])
    for zone, place in enumerate([*(f"at the {zone}" for zone in ZONES), "near an edge"]):
        cells = np.flatnonzero(zone == ZONE_OF_STROKE)
        best = np.where(means[:, cells].max(axis=1) > 0.5, cells[means[:, cells].argmax(axis=1)], -1)
        for cell in np.unique(best[best >= 0]).tolist():
            yield Column(
                "mark",
                f"strokes {place}",
                "{:z.0%}",
                ("strokes", cell),
                1,
                np.flatnonzero(best == cell),
                len(cells),
                least=0.12,
            )
