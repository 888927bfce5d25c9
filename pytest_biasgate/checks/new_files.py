"""The `new-files` check: what a change did to the dataset, and whether that gives a label away."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import msgspec

from pytest_biasgate.checks.changes.batch import Sides, Suspicion
from pytest_biasgate.checks.changes.by_probes import probed
from pytest_biasgate.checks.changes.by_traces import brought_traces, traced
from pytest_biasgate.checks.changes.copies import copy_findings, doubtful_copies, new_copies
from pytest_biasgate.checks.changes.pictures import sheets_of
from pytest_biasgate.checks.changes.summary import as_details, what_changed, what_was_not_tested
from pytest_biasgate.checks.check import NEWS, Check, Columns
from pytest_biasgate.checks.selection import TRACES, alpha_of_each, configured_probes, selected
from pytest_biasgate.checks.trace_gaps import TRACE_VIEWS
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.evidence.grouping import copies_and_groups
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.probes.views import Probe
from pytest_biasgate.results import Batch, Figure, Finding, Result
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.stats.folds import Design, cross_validation


class NewFilesCheck(Check):
    name = "new-files"

    def __init__(self, probes: Sequence[Probe], alpha: float, *, uses_traces: bool) -> None:
        self._probes, self._alpha, self._uses_traces = probes, alpha, uses_traces
        self.batch_views = [view for probe in probes for view in probe.views] + (
            list(TRACE_VIEWS) if uses_traces else []
        )

    @property
    def key(self) -> object:
        return (self.name, self._alpha) if all(probe.is_built_in for probe in self._probes) else None

    def run(self, evidence: Evidence) -> Result:
        history, copies = evidence.sample.history, new_copies(evidence)
        testable = _testable(evidence, copies.strangers) if self.batch_views else {}
        cases = [case for label in testable if (case := self._suspicions(label, testable, evidence))]
        cases.sort(key=lambda case: -max(case[0].batch.probes.values()))
        result = Result(
            self.name,
            findings=(*copy_findings(copies, history), *(_finding(case, evidence) for case in cases)),
            details={
                "batches": msgspec.to_builtins([_batch(case) for case in cases]),
                "changes": as_details(history, copies, testable),
            },
            change=" ".join([what_changed(history), *doubtful_copies(copies, history)]),
            untested=what_was_not_tested(evidence, copies, testable, has_tests=bool(self.batch_views)),
        )
        if not cases:
            return result
        worst = cases[0][0]
        return replace(result, figure=worst.figure, limit=worst.limit, chance=worst.chance, sees=worst.sees)

    def illustrate(self, result: Result, evidence: Evidence) -> Result:
        return replace(result, sheets=tuple(sheets_of(result, new_copies(evidence), evidence)))

    def columns(self, result: Result, evidence: Evidence) -> Columns:
        copies = new_copies(evidence)
        originals, traces = defaultdict(list), defaultdict(list)
        for entry, original in (*copies.across_labels, *copies.across_splits):
            originals[entry.path].append(original.path)
        if self._uses_traces:
            for path, name in self._carriers(result, _testable(evidence, copies.strangers), evidence):
                traces[path].append(name)
        return {"traces": traces, "copy_of": originals}

    def _suspicions(self, label: str, testable: dict[str, Sides], evidence: Evidence) -> list[Suspicion]:
        """A trace comes first, since it names the very files."""
        sides, alpha = testable[label], self._alpha / len(testable)
        design = _design(sides, evidence)
        by_trace = traced(label, sides, design, evidence, alpha) if self._uses_traces else None
        return list(filter(None, [by_trace, probed(label, sides, design, evidence, self._probes, alpha)]))

    def _carriers(self, result: Result, testable: dict[str, Sides], evidence: Evidence) -> Iterator[tuple[str, str]]:
        """Each failing batch's files, sampled or not, with the traces that it brings."""
        for label in (finding.subject for finding in result.findings if finding.kind == "batch"):
            sides, alpha = testable[label], self._alpha / len(testable)
            if brought := list(brought_traces(label, sides, _design(sides, evidence), evidence, alpha)):
                batch = [entry for entry in evidence.sample.history.new if entry.label == label]
                features = evidence.features.of(evidence.sample.of(batch))
                features.add([each.view for each in brought], batch)
                readable = [entry for entry in batch if entry not in features.unreadable]
                for each in brought:
                    for entry in compress(readable, each.is_in(readable, features)):
                        yield entry.path, each.detection.trace.name


def _testable(evidence: Evidence, strangers: set[Entry]) -> dict[str, Sides]:
    every = {label: Sides.of(change, evidence.features) for label, change in evidence.sample.changes.items()}
    own = {label: Sides([e for e in sides.new if e not in strangers], sides.old) for label, sides in every.items()}
    return {label: sides for label, sides in own.items() if sides.is_testable}


def _design(sides: Sides, evidence: Evidence) -> Design:
    """Groups are left out: a batch from one new session is the very thing to find."""
    return cross_validation(sides.is_new, copies_and_groups(evidence.sample, evidence.features, sides.entries)[0])


def _batch(case: Sequence[Suspicion]) -> Batch:
    return replace(case[0].batch, probes={name: value for each in case for name, value in each.batch.probes.items()})


def _finding(case: Sequence[Suspicion], evidence: Evidence) -> Finding:
    first = case[0]
    batch, label = first.batch, first.batch.leak.subject
    figure = Figure(
        f"the batch of {batch.files:,} new files in {label}",
        content=evidence.sample.content_of(evidence.sample.changes[label].new),
        former_name=f"the batch of new files {batch.fingerprint}",
    )
    return Finding(
        "batch",
        first.message,
        label,
        figure=figure,
        cues=tuple(each.cue for each in case),
        lead=first.lead,
        precedence=(NEWS, -2),
        is_listed=TRACES in batch.probes,
    )


def pytest_biasgate_checks(settings: Settings, catalogue: Catalogue) -> list[Check]:
    if not settings.since:
        return []
    probes = [probe for probe in configured_probes(settings, catalogue) if probe.gates and probe.region.cue]
    uses_traces = TRACES in selected(settings, catalogue)
    return [NewFilesCheck(probes, alpha_of_each(settings, catalogue), uses_traces=uses_traces)]
