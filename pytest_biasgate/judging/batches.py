"""Test each class's new files against its older ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.evidence.cohort import observe
from pytest_biasgate.evidence.grouping import copies_and_groups
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.judging.scoring import score
from pytest_biasgate.probes.views import Probe, Tolerance
from pytest_biasgate.sampling.new_files import LEAST_BATCH, Change
from pytest_biasgate.sampling.sample import Sample
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.stats.folds import cross_validation
from pytest_biasgate.stats.limits import limit_for
from pytest_biasgate.stats.statistics import against_rest
from pytest_biasgate.verdict.diagnosis import leading
from pytest_biasgate.verdict.judge import Standard, judge
from pytest_biasgate.verdict.leaks import Evidence, find_leaks, values_of
from pytest_biasgate.verdict.report import Batch, Finding, ProbeResult, Report


def find_batches(
    sample: Sample, features: Features, probes: Sequence[Probe], settings: Settings, alpha: float
) -> Iterator[Batch]:
    """The batches that a capture cue sets apart, and that some other class lacks."""
    testable = {label: pair for label, change in sample.changes.items() if (pair := _new_and_old(change, features))}
    for label, (entries, is_new) in testable.items():
        # Groups are left out: a batch from one new session is the very thing to find.
        design = cross_validation(is_new, copies_and_groups(sample, features, entries)[0])
        evidence = [
            e for e in find_leaks(observe(features, entries), design, ["", label], "older files") if e.leak.subject
        ]
        if not evidence:
            continue
        failed = {}
        for probe in probes:
            assert probe.region.tolerance
            # Both sides are one class, so the allowance for two classes' differing scenes is not needed.
            usual = probe.region.tolerance.many_classes
            limit = limit_for(probe.name, Tolerance(usual, usual), settings.threshold, 2)
            views = [score(view, features.column(view, entries), design, settings.seed) for view in probe.views]
            result = judge(probe.name, views, ["old", "new"], Standard(alpha / len(testable), limit))
            if result.verdict == "biased":
                failed[probe.name] = result.accuracy
        leak = leading([found.leak for found in evidence])
        cue, change = next(found for found in evidence if found.leak is leak), sample.changes[label]
        if failed and not all(_shares(other, change, cue, features) for other in sample.changes.values()):
            yield Batch(replace(leak, figures=f"new files' {leak.figures}"), failed, change.added, change.fingerprint)


def with_batches(report: Report, batches: tuple[Batch, ...]) -> Report:
    """Each batch fails the probes that told it apart."""

    def findings(probe: ProbeResult) -> Iterator[Finding]:
        yield from probe.findings
        for batch in (batch for batch in batches if probe.name in batch.probes):
            message = (
                f"the {batch.files} new files in {batch.leak.subject} are told from its older ones with "
                f"{batch.probes[probe.name]:.0%} accuracy, and other classes got no such files"
            )
            yield Finding("batch", message, batch.leak.subject)

    probes = tuple(replace(probe, findings=tuple(findings(probe))) for probe in report.probes)
    return replace(report, batches=batches, probes=probes)


def _new_and_old(change: Change, features: Features) -> tuple[list[Entry], Array] | None:
    new, old = ([entry for entry in side if entry not in features.unreadable] for side in (change.new, change.old))
    return (new + old, np.repeat([1, 0], [len(new), len(old)])) if min(len(new), len(old)) >= LEAST_BATCH else None


def _shares(other: Change, batch: Change, cue: Evidence, features: Features) -> bool:
    """Whether another class got a like amount of new files, by count or by share, with the same cue."""
    if other.added < min(batch.added, batch.added * other.total / batch.total) / 4:
        return False
    if not (pair := _new_and_old(other, features)):
        return True
    entries, is_new = pair
    separations, _ = against_rest(values_of(cue.column, observe(features, entries)), is_new, 2)
    return bool(separations[1] * np.sign(cue.separation) > min(abs(cue.separation), 3) / 4)
