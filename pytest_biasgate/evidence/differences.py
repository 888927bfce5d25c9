"""Which plain measures set a class apart from the rest."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from pytest_biasgate.arrays import Array
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.features.records import MEASURES_VIEW
from pytest_biasgate.images.picture import Header, colours_in_words
from pytest_biasgate.probes.margin import ZONE_OF_STROKE, ZONES
from pytest_biasgate.probes.measures import CATEGORIES, MEASURES
from pytest_biasgate.probes.regions import STROKES_VIEW
from pytest_biasgate.results import Difference
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.stats import statistics
from pytest_biasgate.stats.folds import Design, groups_per_class
from pytest_biasgate.stats.heads import prepared

OBSERVED_VIEWS = (MEASURES_VIEW, STROKES_VIEW)
_LEAST_STRENGTH = 0.68
_ALPHA = 0.01
_EXAMPLES = 3
_QUOTED = ("maker", "view")  # header words that redact-paths hides


class Observations(NamedTuple):
    """What is known of each image, whichever probes run."""

    paths: Array
    measures: Array
    strokes: Array
    headers: Sequence[Header]
    shown: Callable[[str], str]  # how a header's word may be quoted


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
    words: str = ""  # for people, where the name is not plain. Older baselines store the name

    @property
    def is_yes_or_no(self) -> bool:
        return isinstance(self.key[1], str)


class Contrasted(NamedTuple):
    difference: Difference
    column: Column
    separation: float  # negative if the class has less


def observe(features: Features, entries: Sequence[Entry]) -> Observations:
    paths = np.array([entry.path for entry in entries], object)
    measures, strokes = features.column(MEASURES_VIEW, entries), features.column(STROKES_VIEW, entries)
    return Observations(paths, measures, strokes, features.headers(entries), features.settings.shown)


def values_of(column: Column, seen: Observations) -> Array:
    source, which = column.key
    if isinstance(which, int):
        return np.asarray(getattr(seen, source)[:, which], np.float32)
    return np.array([str(getattr(header, source)) == which for header in seen.headers], np.float32)


def find_differences(
    seen: Observations, design: Design, classes: Sequence[str], others: str = "other classes"
) -> list[Contrasted]:
    """Every class and measure that stand out beyond chance, the strongest first."""
    labels, count = design.labels, len(classes)
    groups = groups_per_class(labels, design.groups, count)
    independence = np.sqrt(groups / np.bincount(labels))
    telling_size = 1 / (1 / groups + 1 / np.maximum(groups.sum() - groups, 1))
    found = []
    for column in (*_measured(), *_categories(seen.headers, seen.shown), *_marks(seen.strokes, labels)):
        values = values_of(column, seen)
        tested = labels if column.only is None else np.where(np.isin(labels, column.only), labels, -1)
        separations, z = statistics.against_rest(values, tested, count)
        luck = statistics.luck_of_best(column.candidates, telling_size)
        strengths = statistics.two_class_accuracy(np.abs(separations) - luck)
        tests = count * len(MEASURES) * column.candidates
        stands_out = (strengths > _LEAST_STRENGTH) & (
            2 * scipy.special.ndtr(-np.abs(z) * independence) * tests < _ALPHA
        )
        if column.only is not None:
            stands_out &= np.isin(np.arange(count), column.only) & (separations >= 0)
        for k in np.flatnonzero(stands_out).tolist():
            own, separation, strength = labels == k, float(separations[k]), float(strengths[k])
            if not (figures := _figures(column, values[own], values[~own], others)):
                continue
            extreme = np.argsort(-np.sign(separation) * values[own], kind="stable")[:_EXAMPLES]
            difference = Difference(
                subject=classes[k],
                cue=column.cue,
                measure=column.words or column.name,
                former_measure=column.name,
                strength=strength,
                tolerance=statistics.tolerance(strength, groups[k]),
                figures=figures,
                examples=tuple(seen.paths[own][extreme]),
                is_higher=separation > 0,
                is_suspect=separation * column.suspect > 0 or (count > 2 and column.cue != "vignette"),
            )
            found.append(Contrasted(difference, column, separation))
    return sorted(found, key=lambda contrasted: -contrasted.difference.strength)


def spreads_of(
    measures: Collection[str], found: Sequence[Contrasted], seen: Observations, design: Design, classes: Sequence[str]
) -> dict[str, dict[str, tuple[float, ...]]]:
    """For each class, its share of a yes/no measure, or else its 5th, 25th, 50th, 75th and 95th percentile."""

    def spread(column: Column, values: Array) -> tuple[float, ...]:
        if column.is_yes_or_no:
            return (float(values.mean()),)
        return tuple(np.percentile(values, [5, 25, 50, 75, 95]).tolist())

    columns = {one.measure: column for one, column, _ in reversed(found) if one.measure in measures}
    spreads = {}
    for measure, column in columns.items():
        values = values_of(column, seen)
        spreads[measure] = {name: spread(column, values[design.labels == k]) for k, name in enumerate(classes)}
    return spreads


def _figures(column: Column, own: Array, rest: Array, others: str) -> str | None:
    """The class's typical value beside the others', unless nobody could check the difference."""
    typical = np.mean if column.is_yes_or_no else np.median
    # Strokes that are fainter than those around them count as none.
    usual = [max(0.0, float(typical(side))) for side in (own, rest)]
    shown = [column.style.format(value) for value in usual]
    if shown[0] == shown[1] or max(usual) < column.least:
        return None
    return f"{column.words or column.name} {shown[0]}, {others} {shown[1]}"


def _measured() -> Iterator[Column]:
    for number, measure in enumerate(MEASURES):
        yield Column(
            measure.cue, measure.name, measure.style, ("measures", number), measure.suspect, least=measure.least
        )


def _categories(headers: Sequence[Header], shown: Callable[[str], str]) -> Iterator[Column]:
    for category in CATEGORIES:
        values = Counter(str(getattr(header, category)) for header in headers).most_common(12)
        # Of two values, the rarer says all there is to say.
        for value, _ in values if len(values) > 2 else values[1:]:
            name = f"{category} {shown(value) if value and category in _QUOTED else value or 'unstated'}"
            words = f"stored as {_mode_in_words(value, headers)}" if category == "mode" else name
            yield Column("format", name, "in {:.0%}", (category, value), words=words)


def _mode_in_words(mode: str, headers: Sequence[Header]) -> str:
    ((bits, _),) = Counter(header.bits for header in headers if header.mode == mode).most_common(1)
    return f"{bits}-bit {colours_in_words(mode)}"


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
