"""A change's images beside the older ones, for the page."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pytest_biasgate.checks.changes.batch import Sides
from pytest_biasgate.checks.changes.copies import NewCopies
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.evidence.sheets import ACROSS, contact_sheet, cue_sheet
from pytest_biasgate.features.records import THUMBNAIL_VIEW
from pytest_biasgate.results import Result, Sheet
from pytest_biasgate.sources.dataset import Entry

_MOST_CLASSES = 3


def sheets_of(result: Result, copies: NewCopies, evidence: Evidence) -> Iterator[Sheet]:
    for title, pairs in zip(("One image under two labels", "One image in two splits"), copies, strict=True):
        opened = _with_files(evidence, [entry for pair in pairs[:ACROSS] for entry in pair])
        if shown := [pair for pair in pairs[:ACROSS] if opened.features.unreadable.keys().isdisjoint(pair)]:
            rows = {"new": [new for new, _ in shown], "its original": [original for _, original in shown]}
            yield contact_sheet(opened, title, "Each file is above the one that it copies.", rows)
    yield from _batches(result, evidence)
    yield from _relabelled(evidence)


def _batches(result: Result, evidence: Evidence) -> Iterator[Sheet]:
    changes = evidence.sample.changes
    cues = {finding.subject: finding.cues[0] for finding in result.findings if finding.kind == "batch"}
    largest_first = sorted((label for label in changes if changes[label].added), key=lambda k: -changes[k].added)
    for label in list(cues or largest_first)[:_MOST_CLASSES]:
        sides, cue = Sides.of(changes[label], evidence.features), cues.get(label)
        blamed = set(cue.examples) if cue else set()
        rows = {
            "new, standing out": [entry for entry in sides.new if entry.path in blamed],
            "other new" if blamed else "new": [entry for entry in sides.new if entry.path not in blamed],
            "older": sides.old,
        }
        if sides.new:
            yield cue_sheet(evidence, f"New in {label}", "New files above older ones.", rows, cue.name if cue else "")


def _relabelled(evidence: Evidence) -> Iterator[Sheet]:
    by_flow = defaultdict(list)
    for now, was in evidence.sample.history.relabelled.items():
        by_flow[was.label, now.label].append(now)
    for (old, label), entries in sorted(by_flow.items(), key=lambda flow: -len(flow[1]))[:_MOST_CLASSES]:
        stayed = [entry for entry in evidence.entries if entry not in evidence.sample.history.relabelled]
        rows = {"relabelled": entries[:ACROSS]}
        for name in (label, old):
            rows[f"others in {name}"] = [entry for entry in stayed if entry.label == name][:ACROSS]
        opened = _with_files(evidence, [entry for row in rows.values() for entry in row])
        rows = {name: [entry for entry in row if entry not in opened.features.unreadable] for name, row in rows.items()}
        if rows["relabelled"]:
            yield contact_sheet(opened, f"From {old} to {label}", "Which class do they belong to?", rows)


def _with_files(evidence: Evidence, entries: Sequence[Entry]) -> Evidence:
    """Evidence that can show these files, which the sample may lack."""
    opened = copy.copy(evidence)
    opened.features = evidence.features.of(evidence.sample.of(entries))
    opened.features.add([THUMBNAIL_VIEW], entries)
    return opened
