"""Do more of a class's new files carry some trace than of its older ones? This sees a batch that is only partly bad."""

from collections.abc import Iterator
from itertools import compress

from pytest_biasgate.checks.causes import leading
from pytest_biasgate.checks.changes.batch import Sides, Suspicion, comparable_sides
from pytest_biasgate.checks.selection import TRACES
from pytest_biasgate.checks.trace_gaps import Tested, trace_gaps
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.results import Batch, Cue, Difference, percent
from pytest_biasgate.stats.folds import Design

_OLD, _NEW = 0, 1
_LEAST_CARRIERS = 2  # one can be a detector's slip


def brought_traces(label: str, sides: Sides, design: Design, evidence: Evidence, alpha: float) -> Iterator[Tested]:
    """Those that a class's new files carry more often than its older ones, and that some other class lacks."""
    others = [other for other in evidence.sample.changes if other != label]
    for tested in trace_gaps(evidence.features, sides.entries, design, alpha):
        is_brought = tested.fails and _NEW in tested.gap.most
        if is_brought and not all(_has_the_like(other, label, tested, evidence) for other in others):
            yield tested


def traced(label: str, sides: Sides, design: Design, evidence: Evidence, alpha: float) -> Suspicion | None:
    """The batch, blamed for the trace that explains most."""
    by_leak = {_leak(label, sides, each): each for each in brought_traces(label, sides, design, evidence, alpha)}
    if not by_leak:
        return None
    leak, change = leading(list(by_leak)), evidence.sample.changes[label]
    tested = by_leak[leak]
    trace, gap = tested.detection.trace, tested.gap
    amount = f"{len(leak.examples):,}" if len(sides.new) == change.added else percent(gap.shares[_NEW])
    return Suspicion(
        Batch(leak, {TRACES: leak.strength}, change.added, change.fingerprint),
        f"{amount} of the {change.added:,} new files in {label} stand out: each {trace.predicate}, "
        f"against {percent(gap.shares[_OLD])} of its older files",
        Cue(trace.cue, trace.advice, (f"{label}: {leak.figures}",), (label,), leak.examples),
        gap.width,
        tested.limit,
        f"the gap between {label}'s new and older files, in the share that {trace.predicate}",
    )


def _leak(label: str, sides: Sides, brought: Tested) -> Difference:
    trace, (older, new) = brought.detection.trace, map(percent, brought.gap.shares)
    return Difference(
        subject=label,
        cue=trace.cue,
        measure=trace.name,
        strength=(1 + brought.gap.width) / 2,  # the accuracy of a guess by the trace
        tolerance=0,
        figures=f"{trace.name} in {new} of new files, older files {older}",
        examples=tuple(sorted(entry.path for entry in compress(sides.new, brought.detection.carried == 1))),
        is_higher=True,
        is_new=True,
    )


def _has_the_like(other: str, label: str, brought: Tested, evidence: Evidence) -> bool:
    """Whether another class got such files too, or has been as full of them all along."""
    changes, features, gap = evidence.sample.changes, evidence.features, brought.gap
    whole = [entry for entry in evidence.entries if entry.label == other]
    if whole and brought.is_in(whole, features).mean() > gap.shares[_NEW] - gap.width / 4:
        return True
    if (sides := comparable_sides(changes[other], changes[label], features)) is None:
        return False
    new, old = (brought.is_in(side, features) for side in sides)
    return bool(new.sum() >= _LEAST_CARRIERS and new.mean() - old.mean() > gap.width / 4)
