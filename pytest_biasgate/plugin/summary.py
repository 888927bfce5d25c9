"""The end of the session: one summary, one set of reports and one baseline, however many workers ran."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_biasgate.baseline.entries import update_baseline
from pytest_biasgate.baseline.loosening import loosenings_since
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.gate import crash_message
from pytest_biasgate.names import distinct_names
from pytest_biasgate.plugin.ledger import Ledger
from pytest_biasgate.plugin.messages import Message
from pytest_biasgate.plugin.runner import Runner, runs_tests
from pytest_biasgate.reports import github, remarks, terminal
from pytest_biasgate.reports.escaping import plain
from pytest_biasgate.reports.outcome import Outcome
from pytest_biasgate.reports.outputs import Target, refuse_harmful_outputs, write_report
from pytest_biasgate.results import some

_NOTHING_TO_CHECK = (
    "--biasgate checked nothing. Name a dataset with --biasgate-dataset=PATH, the biasgate_datasets setting "
    'or @pytest.mark.biasgate("PATH"), and make sure that its tests are selected.'
)
_SUCCESSES = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)


class Summary:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._settings = runner, runner.settings
        self._ledger = Ledger(runner.roster, distinct_names(runner.settings.dataset))
        self._outcome = Outcome([])
        self._accepted: list[str] = []
        self._is_misused = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._ledger.enter(report)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not runs_tests(session.config.option):
            return
        ledger = self._ledger
        self._recall_other_tests(session.config)
        messages = ledger.reports(ended_early=session.exitstatus not in _SUCCESSES)
        reports = [message.report for message in messages if message.report]
        problems = list(ledger.unexplained_failures(messages))
        self._outcome = Outcome(reports, problems, ledger.not_run(reports), self._loosenings(messages))
        self._is_misused = any(message.misused for message in ledger.messages)
        if not reports and not ledger.messages:
            self._note_problem(_NOTHING_TO_CHECK)

        self._update_baselines()
        try:
            for report in reports:
                self._runner.registry.hook.pytest_biasgate_report(report=report)
        except Exception as crash:  # a listener's fault must not keep the reports from being written
            self._note_problem(f"A pytest_biasgate_report hook failed. {crash_message(crash, self._settings)}")
        self._publish(messages)

        if self._is_misused and session.exitstatus != pytest.ExitCode.INTERRUPTED:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        elif session.exitstatus in _SUCCESSES and ledger.has_neglected:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        outcome, writer = self._outcome, config.get_terminal_writer()
        lines = [*remarks.about_the_run(outcome), *self._accepted]
        if outcome.loosenings:
            lines.append(f"The baseline is looser than at the base: {some(outcome.loosenings)}.")
        if not outcome.reports and not lines:
            return
        terminalreporter.section("biasgate")
        if outcome.reports:
            width, every_row = min(writer.fullwidth, 100), config.get_verbosity() > 0
            writer.line(terminal.as_text(outcome.reports, width, writer.hasmarkup, every_row))
        for line in lines:
            writer.line(plain(line))
        for line in github.annotations(outcome.reports) if github.is_active() else ():
            writer.line(line)

    def _recall_other_tests(self, config: pytest.Config) -> None:
        """`--lf` drops tests without telling, so the datasets of the last run without it are kept in pytest's cache."""
        roster, cache = self._ledger.roster, getattr(config, "cache", None)
        if cache is None:
            return
        if config.getoption("lf", False):
            roster.deselected += cache.get("biasgate/datasets", [])
        else:
            cache.set(
                "biasgate/datasets", sorted({*roster.deselected, *(duty.name for duty in roster.duties.values())})
            )

    def _loosenings(self, messages: Sequence[Message]) -> list[str]:
        path, since = self._settings.baseline, self._settings.since
        is_judged = any(message.report and message.report.error is None for message in messages)
        return loosenings_since(path, since) if path and since and is_judged and not Path(since).is_file() else []

    def _update_baselines(self) -> None:
        by_file = defaultdict(list)
        for message in self._ledger.messages:
            if message.acceptance:
                by_file[Path(message.acceptance.baseline)].append(message.acceptance)
        for path, acceptances in by_file.items():
            with self._noting_problems():
                update_baseline(path, acceptances)
                names = sorted({acceptance.identity.name for acceptance in acceptances})
                self._accepted.append(f"Accepted {some(names)} in {path}. Commit that file.")

    def _publish(self, messages: Sequence[Message]) -> None:
        """If one output cannot be written, the others must say so too."""
        targets = {target for message in messages for target in self._targets_of(message)} | {*self._settings.report}
        before = self._outcome
        written = [target for target in sorted(targets) if self._write(target, messages)]
        with self._noting_problems():
            github.write_summary(self._outcome)
        with self._noting_problems():
            github.write_verdict(self._outcome)
        if self._outcome is not before:
            for target in (target for target in written if target[1].is_file()):
                self._write(target, messages)

    def _write(self, target: Target, messages: Sequence[Message]) -> bool:
        reports = [message.report for message in messages if message.report and target in self._targets_of(message)]
        with self._noting_problems():
            only_this = replace(self._settings, report=(target,), update=False, cache_dir=None)
            refuse_harmful_outputs(only_this, [*self._settings.dataset, *map(Path, self._ledger.roster.paths)])
            write_report(target, replace(self._outcome, reports=reports))
            return True
        return False

    def _targets_of(self, message: Message) -> set[Target]:
        return {*self._settings.report, *((kind, Path(path)) for kind, path in message.targets)}

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except BiasgateError as error:
            self._note_problem(str(error))

    def _note_problem(self, problem: str) -> None:
        self._outcome = replace(self._outcome, problems=[*self._outcome.problems, problem])
        self._is_misused = True
