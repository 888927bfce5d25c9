"""What was to be judged, set against what was. No dataset drops out of a run in silence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import pytest

from pytest_biasgate.plugin.messages import Duty, Message, Roster, received
from pytest_biasgate.report import Report
from pytest_biasgate.reports.outcome import unfinished


class Ledger:
    def __init__(self, roster: Roster, configured: Iterable[str]) -> None:
        self.roster, self._configured = roster, list(configured)
        self.messages: list[Message] = []
        self._has_begun = False
        self._answered: set[str] = set()
        self._failed: set[str] = set()

    def enter(self, test_report: pytest.TestReport) -> None:
        messages, roster = received(test_report)
        self.messages += messages
        if roster:
            self.roster = replace(roster, paths=list({*self.roster.paths, *roster.paths}))
            self._has_begun = True
        if messages or test_report.skipped:
            self._answered.add(test_report.nodeid)
        if test_report.failed:
            self._failed.add(test_report.nodeid)

    def reports(self, *, ended_early: bool) -> list[Message]:
        """One for each dataset and its settings, in an order that does not depend on which worker finished first."""
        parts = defaultdict(list)
        for message in self.messages:
            if report := message.report:
                is_configured = message.owner.startswith("biasgate::")  # its parts share their settings
                parts[report.name, message.owner, "" if is_configured else str(report.settings)].append(message)
        merged = {key: _merged(messages) for key, messages in parts.items()}
        for name, owner in self._neglected(ended_early):
            own = {key: message.report for key, message in merged.items() if key[1] == owner and message.report}
            if not own:
                merged[name, owner, ""] = Message(owner, unfinished(name))
            elif all(report.passed for report in own.values()):
                for key, report in own.items():
                    merged[key] = replace(merged[key], report=replace(report, error=unfinished(name).error))
        return [merged[key] for key in sorted(merged)]

    @property
    def has_neglected(self) -> bool:
        return bool(self._neglected(ended_early=False))

    def not_run(self, reports: Iterable[Report]) -> list[str]:
        """The datasets that the user's own selection or skips left out, or that tests only measured."""
        reporters = {message.owner for message in self.messages if message.report}
        unjudged = (duty.name for duty in self.roster.duties.values() if duty.owner not in reporters)
        named = {*self._configured, *self.roster.deselected, *unjudged}
        return sorted(named - {report.name for report in reports})

    def unexplained_failures(self, messages: Iterable[Message]) -> Iterator[str]:
        """Tests of the gate that failed although their reports pass, as on an assertion of their own."""
        explained = {message.owner for message in messages if message.report and not message.report.passed}
        for test in sorted(self._failed & self.roster.duties.keys()):
            if self.roster.duties[test].owner not in explained:
                yield f"{test} failed."

    def _neglected(self, ended_early: bool) -> list[Duty]:
        if ended_early and not self._has_begun and not self.roster.duties:  # nothing is known of the collection
            return [Duty(name, name) for name in self._configured or ["biasgate"]]
        return list(dict.fromkeys(duty for test, duty in self.roster.duties.items() if test not in self._answered))


def _merged(messages: list[Message]) -> Message:
    """One report from those of several items, which may each have run other checks."""
    parts = [message.report for message in messages if message.report]
    first, *others = sorted(parts, key=lambda part: (part.error is None, len(part.not_run), part.not_run))
    results = {result.name: result for result in first.results}
    for result in sorted((result for part in others for result in part.results), key=lambda result: result.name):
        results.setdefault(result.name, result)
    not_run = tuple(name for name in first.not_run if name not in results)
    unknown = tuple(dict.fromkeys(name for part in (first, *others) for name in part.not_in_baseline))
    report = replace(first, not_run=not_run, not_in_baseline=unknown).with_results(results.values())
    return replace(messages[-1], report=report)
