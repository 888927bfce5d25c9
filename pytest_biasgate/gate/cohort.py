"""The images that can be judged: readable, with their groups and copies joined, and dealt into folds."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.datasets.copies import copy_pairs, joined
from pytest_biasgate.datasets.dataset import Entry
from pytest_biasgate.datasets.listing import claims_to_be_image
from pytest_biasgate.datasets.signatures import NOT_AN_IMAGE
from pytest_biasgate.errors import BiasgateError, Skipped
from pytest_biasgate.gate.features import Features
from pytest_biasgate.gate.records import MEASURES, THUMBNAIL
from pytest_biasgate.gate.sample import Sample, scored_split, span_splits
from pytest_biasgate.probes.regions import STROKES
from pytest_biasgate.verdict.folds import FOLDS, Design, cross_validation, given_split, groups_per_class
from pytest_biasgate.verdict.leaks import Observations
from pytest_biasgate.verdict.report import Copies, Finding

MOST_UNREADABLE = 0.05  # of any class; one stray file is always allowed


@dataclass(frozen=True)
class Cohort:
    entries: Sequence[Entry]
    classes: Sequence[str]
    design: Design
    ungrouped: Design | None  # as if no groups had been given
    groups_span_splits: bool


def unreadable_files(sample: Sample, features: Features) -> tuple[Skipped, ...]:
    """Raises if so much of a class is missing that a verdict on the rest would mislead."""
    failures = features.unreadable
    skipped = tuple(sorted((Skipped(entry.path, reason) for entry, reason in failures.items()), key=str))
    tried = Counter(entry.label for entry in sample.digests)
    broken = defaultdict(list)
    for entry, reason in failures.items():
        if reason != NOT_AN_IMAGE or claims_to_be_image(entry.path):
            broken[entry.label].append(reason)
    for label, reasons in broken.items():
        if len(reasons) > max(1, MOST_UNREADABLE * tried[label]):
            raise BiasgateError(
                f"{len(reasons)} of the {tried[label]} files read from class {label!r} cannot be used "
                f"({mode(reasons)}), and at most {MOST_UNREADABLE:.0%} may be left out. "
                "Repair, remove or exclude them.",
                skipped,
            )
    if all(entry in failures for entry in sample.judged):
        raise BiasgateError("None of the sampled files can be used.", skipped)
    return skipped


def observe(features: Features, entries: Sequence[Entry]) -> Observations:
    paths = np.array([entry.path for entry in entries], object)
    return Observations(
        paths, features.column(MEASURES, entries), features.column(STROKES, entries), features.headers(entries)
    )


def group_names(features: Features, entries: Sequence[Entry]) -> list[str | None]:
    """The team's groups, or else a DICOM file's patient."""
    return [
        entry.group or header.patient or None for entry, header in zip(entries, features.headers(entries), strict=True)
    ]


def copies_and_groups(sample: Sample, features: Features, entries: Sequence[Entry]) -> tuple[Array, Array]:
    """Two numberings of the entries: one that joins copies, and one that joins groups as well."""

    def alike(keys: Sequence[object]) -> Array:
        first: dict[object, int] = {}
        return np.array([(row, first.setdefault(key, row)) for row, key in enumerate(keys) if key], int).reshape(-1, 2)

    thumbnails = features.column(THUMBNAIL, entries)
    side = int(np.sqrt(thumbnails.shape[1]))
    pairs = np.vstack([copy_pairs(thumbnails.reshape(-1, side, side)), alike([sample.digests[e] for e in entries])])
    return joined(len(entries), pairs), joined(len(entries), np.vstack([pairs, alike(group_names(features, entries))]))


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
    found, classes = _report_copies(entries, copies), [name for name in names if name not in findings]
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


def _report_copies(entries: Sequence[Entry], copies: Array) -> Copies:
    members = defaultdict(list)
    for entry, number in zip(entries, copies.tolist(), strict=True):
        members[number].append(entry)
    sets = sorted(sorted(found, key=lambda entry: entry.path) for found in members.values() if len(found) > 1)

    def paths(found: Sequence[Entry]) -> tuple[str, ...]:
        return tuple(entry.path for entry in found)

    return Copies(
        searched=len(entries),
        images=sum(map(len, sets)),
        across_splits=tuple(paths(found) for found in sets if span_splits((0, entry.split) for entry in found)),
        across_labels=tuple(paths(found) for found in sets if len({entry.label for entry in found}) > 1),
    )
