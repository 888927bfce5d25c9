"""The `new-files` check: each class's files since a revision, against its older ones."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.checks.causes import cues_of, leading
from pytest_biasgate.checks.check import NEWS, Check
from pytest_biasgate.checks.rule import Standard, judge
from pytest_biasgate.checks.selection import alpha_of_each, configured_probes
from pytest_biasgate.engines.frozen import score
from pytest_biasgate.evidence.differences import Contrasted, find_differences, observe, values_of
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.evidence.grouping import copies_and_groups
from pytest_biasgate.evidence.sheets import contact_sheet
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.probes.views import Probe
from pytest_biasgate.results import Batch, Figure, Finding, Result, percent
from pytest_biasgate.sampling.new_files import LEAST_BATCH, Change
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.stats.folds import Design, cross_validation
from pytest_biasgate.stats.limits import Separation, limit_for
from pytest_biasgate.stats.statistics import against_rest


class NewFilesCheck(Check):
    name = "new-files"

    def __init__(self, probes: Sequence[Probe], alpha: float) -> None:
        self._probes = {probe.name: probe for probe in probes}
        self._alpha = alpha
        self.batch_views = [view for probe in probes for view in probe.views]

    @property
    def key(self) -> object:
        return (self.name, self._alpha) if all(probe.is_built_in for probe in self._probes.values()) else None

    def run(self, evidence: Evidence) -> Result:
        changes, features = evidence.sample.changes, evidence.features
        testable = [label for label, change in changes.items() if _is_testable(change, features)]
        found = (self._batch(label, evidence, self._alpha / len(testable)) for label in testable)
        batches = [batch for batch in found if batch]
        findings = tuple(self._finding(batch, evidence) for batch in batches)
        return Result(self.name, findings=findings, details={"batches": msgspec.to_builtins(batches)})

    def illustrate(self, result: Result, evidence: Evidence) -> Result:
        rows: dict[str, list[Entry]] = {}
        for label in [finding.subject for finding in result.findings[:4]]:
            entries, is_new = _new_and_old(evidence.sample.changes[label], evidence.features)
            rows |= {f"{label}, new": entries[: is_new.sum()], f"{label}, older": entries[is_new.sum() :]}
        return replace(result, sheets=(contact_sheet(evidence, self.name, "New files above older ones.", rows),))

    def _batch(self, label: str, evidence: Evidence, alpha: float) -> Batch | None:
        """The class's new files, if a probe tells them apart, a cue shows why, and some other class lacks the like."""
        changes, features = evidence.sample.changes, evidence.features
        entries, is_new = _new_and_old(changes[label], features)
        # Groups are left out: a batch from one new session is the very thing to find.
        design = cross_validation(is_new, copies_and_groups(evidence.sample, features, entries)[0])
        both_sides = find_differences(observe(features, entries), design, ["", label], "older files")
        differences = {found.difference: found for found in both_sides if found.difference.subject}
        if not differences:
            return None
        results = [_told_apart(probe, entries, design, evidence, alpha) for probe in self._probes.values()]
        failed = {result.name: result.figure or 0 for result in results if result.verdict == "biased"}
        first = leading(list(differences))
        if not failed or all(_got_the_like(c, changes[label], differences[first], features) for c in changes.values()):
            return None
        described = replace(first, figures=f"new files' {first.figures}", is_new=True)
        return Batch(described, failed, changes[label].added, changes[label].fingerprint)

    def _finding(self, batch: Batch, evidence: Evidence) -> Finding:
        label = batch.leak.subject
        explaining = [name for name in batch.probes if batch.leak.cue in self._probes[name].region.explained_by]
        best = max(explaining or batch.probes, key=batch.probes.__getitem__)
        content = evidence.sample.content_of(evidence.sample.changes[label].new)
        return Finding(
            "batch",
            f"the {batch.files} new files in {label} are told from its older ones with "
            f"{percent(batch.probes[best])} accuracy, and other classes got no such files",
            label,
            figure=Figure(f"the batch of new files {batch.fingerprint}", content=content),
            cues=tuple(cues_of([batch.leak])),
            lead=f"The label can be read from {self._probes[best].region.sees}",
            precedence=(NEWS, -1 - batch.probes[best]),
        )


def _told_apart(probe: Probe, entries: Sequence[Entry], design: Design, evidence: Evidence, alpha: float) -> Result:
    assert probe.region.separation
    # Both sides are one class, so the allowance for two classes' differing scenes is not needed.
    usual = probe.region.separation.many_classes
    limit = limit_for(Separation(usual, usual), evidence.settings.threshold_for(probe.families), 2)
    views = [score(v, evidence.features.column(v, entries), design, evidence.settings.seed) for v in probe.views]
    return judge(probe.name, views, ["old", "new"], Standard(alpha, limit))


def _new_and_old(change: Change, features: Features) -> tuple[list[Entry], Array]:
    new, old = ([entry for entry in side if entry not in features.unreadable] for side in (change.new, change.old))
    return new + old, np.repeat([1, 0], [len(new), len(old)])


def _is_testable(change: Change, features: Features) -> bool:
    _, is_new = _new_and_old(change, features)
    return bool(np.bincount(is_new, minlength=2).min() >= LEAST_BATCH)


def _got_the_like(other: Change, batch: Change, cue: Contrasted, features: Features) -> bool:
    """Whether a class got a like amount of new files, by count or by share, that are seen to have the same cue."""
    if other.added < min(batch.added, batch.added * other.total / batch.total) / 4:
        return False
    # A class with few older files, or none, is compared with the older files of the batch's class.
    compared = other if len(other.old) >= LEAST_BATCH else replace(other, old=batch.old)
    entries, is_new = _new_and_old(compared, features)
    if not is_new.any():
        return False
    separations, _ = against_rest(values_of(cue.column, observe(features, entries)), is_new, 2)
    # Few files can lean the same way by luck, so they must lean further.
    least = min(abs(cue.separation), 3) / 4 + max(0, 1 - is_new.sum() / (2 * LEAST_BATCH))
    return bool(separations[1] * np.sign(cue.separation) > least)


def pytest_biasgate_checks(settings: Settings, catalogue: Catalogue) -> list[Check]:
    if not settings.since:
        return []
    probes = [probe for probe in configured_probes(settings, catalogue) if probe.gates and probe.region.cue]
    return [NewFilesCheck(probes, alpha_of_each(settings, catalogue))]
