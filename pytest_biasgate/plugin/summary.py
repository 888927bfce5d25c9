"""The end of the session: one summary, one set of reports and one baseline, however many workers ran."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from pytest_biasgate.baseline import file as baseline_file
from pytest_biasgate.baseline.accept import update_baseline
from pytest_biasgate.baseline.loosening import loosenings
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.gate.names import distinct_names
from pytest_biasgate.plugin.messages import Message, received, whole_reports
from pytest_biasgate.plugin.runner import Runner
from pytest_biasgate.reports import github, terminal, wording
from pytest_biasgate.reports.escaping import plain
from pytest_biasgate.reports.outputs import write_reports
from pytest_biasgate.sampling.history import file_at_revision
from pytest_biasgate.verdict.report import Report

_NOTHING_TO_CHECK = (
    "--biasgate checked nothing. Name a dataset with --biasgate-dataset=PATH, the biasgate_datasets setting "
    'or @pytest.mark.biasgate("PATH"), and make sure that its tests are selected.'
)


class Summary:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._messages: list[Message] = []
        self._reports: list[Report] = []
        self._loosenings: list[str] = []
        self._lines: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._messages += received(report)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if any(session.config.getoption(flag, False) for flag in ("collectonly", "setuponly", "showfixtures")):
            return
        if session.exitstatus == pytest.ExitCode.INTERRUPTED:
            self._messages += self._unfinished()
        try:
            self._conclude()
        except BiasgateError as error:
            self._lines.append(f"ERROR: {error}")
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        if not self._messages and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            self._lines.append(f"ERROR: {_NOTHING_TO_CHECK}")
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        if any(message.misused for message in self._messages):
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if not self._reports and not self._lines:
            return
        writer = config.get_terminal_writer()
        terminalreporter.section("biasgate")
        if self._loosenings:
            self._lines.append(f"The baseline is looser than at the base: {wording.some(self._loosenings)}.")
        lines = [terminal.as_text(self._reports, min(writer.fullwidth, 100), writer.hasmarkup)] if self._reports else []
        lines += (plain(line) for line in self._lines)
        for line in (*lines, *(github.annotations(self._reports) if github.is_active() else ())):
            writer.line(line)

    def _unfinished(self) -> list[Message]:
        """A report that merely lacked them would read as a pass."""
        reported = {message.report.name for message in self._messages if message.report}
        expected = distinct_names(self._runner.settings.dataset).keys() or reported or {"biasgate"}
        error = "The run was interrupted before this was judged."
        return [Message(name, Report(name, error=error)) for name in expected - reported]

    def _conclude(self) -> None:
        targets: dict[tuple[str, Path], list[Report]] = {target: [] for target in self._runner.settings.report}
        updates = defaultdict(list)
        for report, message in whole_reports(self._messages):
            self._reports.append(report)
            for target in {*self._runner.settings.report, *((kind, Path(path)) for kind, path in message.targets)}:
                targets.setdefault(target, []).append(report)
            if message.updates and report.verdict != "error" and report.probes:
                updates[Path(message.updates)].append(report)

        self._loosenings = self._find_loosenings()
        for target, reports in targets.items():
            write_reports([target], reports, self._loosenings)
        if github.is_active():
            github.publish(self._reports, self._loosenings)
        for path, reports in updates.items():
            update_baseline(path, reports)
            self._lines.append(f"Accepted {wording.some([r.name for r in reports])} in {path}. Commit that file.")
        for report in self._reports:
            self._runner.registry.hook.pytest_biasgate_report(report=report)

    def _find_loosenings(self) -> list[str]:
        path, since = self._runner.settings.baseline, self._runner.settings.since
        if not path or not since or Path(since).is_file() or all(report.error for report in self._reports):
            return []
        before, after = {}, {}
        with suppress(BiasgateError):  # a damaged baseline fails the gate by itself
            after = baseline_file.read(path).datasets
            before = baseline_file.parse(file_at_revision(path, since) or b"", path).datasets
        return list(loosenings(before, after))
