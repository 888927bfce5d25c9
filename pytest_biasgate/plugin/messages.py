"""What test reports carry to the summary, as plain data, so that it is built alike with any number of workers."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import msgspec
import pytest

from pytest_biasgate.judging.plan import TRAINED
from pytest_biasgate.verdict.diagnosis import diagnose
from pytest_biasgate.verdict.report import Report


class Message(msgspec.Struct, frozen=True):
    """With no report, it says only that something was measured."""

    origin: str  # messages of one origin are parts of one report
    report: Report | None
    targets: tuple[tuple[str, str], ...] = ()
    updates: str | None = None  # the baseline to write
    misused: bool = False


def attach(messages: Iterable[Message], test_report: pytest.TestReport) -> None:
    test_report.biasgate = [json.dumps(msgspec.to_builtins(m)) for m in messages]  # type: ignore[attr-defined]


def received(test_report: pytest.TestReport) -> list[Message]:
    return [msgspec.convert(json.loads(text), Message) for text in getattr(test_report, "biasgate", ())]


def whole_reports(messages: Iterable[Message]) -> list[tuple[Report, Message]]:
    """In an order that does not depend on which worker finished first."""
    parts, last = defaultdict(list), {}
    for message in messages:
        if message.report:
            key = message.report.name, message.origin
            parts[key].append(message.report)
            last[key] = message
    return [(_merged(parts[key]), last[key]) for key in sorted(parts)]


def _merged(parts: Iterable[Report]) -> Report:
    """One report from those of several workers, which may each have run other probes."""
    parts = sorted(parts, key=lambda part: (part.error is None, -len(part.probes)))
    results = {probe.name: probe for part in parts for probe in part.probes}
    names = [*(probe.name for probe in parts[0].probes if not probe.name.startswith(TRAINED)), *sorted(results)]
    not_run = tuple(name for name in parts[0].not_run if name not in results)
    report = replace(parts[0], probes=tuple(results[name] for name in dict.fromkeys(names)), not_run=not_run)
    return replace(report, diagnosis=diagnose(report))
