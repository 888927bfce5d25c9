"""The images that can be judged, dealt into folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.evidence.grouping import copies_and_groups, group_names, report_copies
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.features.records import MEASURES_VIEW
from pytest_biasgate.probes.regions import STROKES_VIEW
from pytest_biasgate.sampling.sample import Sample
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.sources.splits import scored_split, span_splits
from pytest_biasgate.stats.folds import FOLDS, Design, cross_validation, given_split, groups_per_class
from pytest_biasgate.verdict.leaks import Observations
from pytest_biasgate.verdict.report import Copies, Finding


@dataclass(frozen=True)
class Cohort:
    entries: Sequence[Entry]
    classes: Sequence[str]
    design: Design
    ungrouped: Design | None  # as if no groups had been given
    groups_span_splits: bool


def observe(features: Features, entries: Sequence[Entry]) -> Observations:
    paths = np.array([entry.path for entry in entries], object)
    return Observations(
        paths,
        features.column(MEASURES_VIEW, entries),
        features.column(STROKES_VIEW, entries),
        features.headers(entries),
    )


def assemble(sample: Sample, features: Features, split: str) -> tuple[Cohort | None, Copies, tuple[Finding, ...]]:
    """The cohort, if two classes can be judged; the copies found; and why any class cannot be."""
    entries = [entry for entry in sample.judged if entry not in features.unreadable]
    names = sorted({entry.label for entry in sample.judged})
    numbers = {name: number for number, name in enumerate(names)}
    labels = np.array([numbers[entry.label] for entry in entries])
    copies, groups = copies_and_groups(sample, features, entries)
    is_test = np.array([entry.split != "train" for entry in entries])

    def design_of(labels: Array, groups: Array, rows: Array) -> Design:
        return (
            given_split(labels, groups[rows], is_test[rows])
            if split == "given"
            else cross_validation(labels, groups[rows])
        )

    sides = {"": np.ones(len(entries), bool)}
    if split == "given":
        scored = given_split(labels, groups, is_test).scored
        sides = {" in train": ~scored, f" in {scored_split(entries)} alone": scored}
    unit = "groups" if (copies != groups).any() else "distinct images"
    findings = {
        names[k]: _too_small(names[k], counts[k], unit + side)
        for side, rows in sides.items()
        for counts in [groups_per_class(labels[rows], groups[rows], len(names))]
        for k in np.flatnonzero(counts < FOLDS)
    }
    found, classes = report_copies(entries, copies), [name for name in names if name not in findings]
    if len(classes) < 2:
        return None, found, tuple(findings.values())
    kept = np.flatnonzero([entry.label not in findings for entry in entries])
    labels = np.unique(labels[kept], return_inverse=True)[1]
    spanning = sample.groups_span_splits or span_splits(
        (group, entry.split) for group, entry in zip(group_names(features, entries), entries, strict=True) if group
    )
    ungrouped = design_of(labels, copies, kept) if (copies != groups).any() else None
    cohort = Cohort([entries[row] for row in kept], classes, design_of(labels, groups, kept), ungrouped, spanning)
    return cohort, found, tuple(findings.values())


def _too_small(name: str, count: int, unit: str) -> Finding:
    advice = "Add to it, check group, or" if unit.startswith("groups") else "Add to it, or"
    message = (
        f"Class {name!r} cannot be judged: it needs at least {FOLDS} {unit} and has {count} (about 70 a class settle a "
        f"two-class dataset). {advice} leave it out with --biasgate-exclude."
    )
    return Finding("too-small", message, name)
