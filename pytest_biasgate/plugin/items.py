"""A test item for each dataset and gating probe."""

import os
import re
from collections.abc import Generator, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pytest_biasgate.errors import SettingError
from pytest_biasgate.gate.gate import Gate
from pytest_biasgate.gate.names import distinct_names
from pytest_biasgate.judging.plan import TRAINED, plan_for
from pytest_biasgate.plugin.runner import Runner, fail, record_figures
from pytest_biasgate.reports import wording
from pytest_biasgate.reports.escaping import printable
from pytest_biasgate.verdict.report import Report


class Items:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """Refuse a bad probe or threshold before any test runs or any worker starts."""
        if self._runner.settings.dataset:
            try:
                plan_for(self._runner.settings, self._runner.registry.catalogue())
            except SettingError as error:
                raise pytest.UsageError(f"biasgate: {error}") from None

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """pytest takes longer to look through a dataset for tests than the gate takes to judge it."""
        if collection_path in self._runner.settings.dataset and collection_path.is_dir():
            return not any(name.endswith(".py") for *_, names in os.walk(collection_path) for name in names) or None
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        collected = yield
        if isinstance(collector, pytest.Session):
            runner = self._runner
            for name, path in distinct_names(runner.settings.dataset).items():
                gate = runner.gate(name, partial(runner.registry.load, path, runner.settings), runner.settings)
                shown = re.sub(r"[][:]", "_", printable(name))  # these have a meaning in a test id
                collected.result.append(
                    DatasetCollector.from_parent(
                        collector, name=shown, nodeid=f"biasgate::{shown}", gate=gate, runner=runner
                    )
                )
        return collected


class DatasetCollector(pytest.Collector):
    """Its items share one pass over the images."""

    def __init__(self, *, gate: Gate, runner: Runner, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._gate, self._runner = gate, runner
        self._reports: dict[tuple[str, ...], Report] = {}

    def collect(self) -> Iterator["ProbeItem"]:
        for name in self._gate.plan.gating:
            item = ProbeItem.from_parent(self, name=name)
            item.extra_keyword_matches.add(item.nodeid)
            yield item

    def selected(self) -> list[str]:
        return [item.name for item in self.session.items if item.parent is self]

    def report_for(self, probe: str) -> Report:
        """A trained probe is trained by its own item, so that workers can share those out."""
        wanted = tuple(name for name in self.selected() if name == probe or not name.startswith(TRAINED))
        if wanted not in self._reports:
            misused = False
            try:
                with self._runner.uncaptured():
                    report = self._gate.report(wanted)
            except SettingError as error:
                report, misused = Report(self._gate.name, error=str(error)), True
            except Exception as error:  # a fault in this plugin or a hook: one traceback, and still a report
                self._reports[wanted] = Report(self._gate.name, error=f"The gate crashed with {type(error).__name__}.")
                self._runner.send(self._reports[wanted], self._gate.settings, self._gate.name)
                raise
            self._reports[wanted] = report
            self._runner.send(report, self._gate.settings, self._gate.name, misused=misused)
        return self._reports[wanted]


class ProbeItem(pytest.Item):
    parent: DatasetCollector

    def runtest(self) -> None:
        report = self.parent.report_for(self.name)
        result = next((probe for probe in report.probes if probe.name == self.name), None)
        if result:
            record_figures(self, result)
        # What concerns the whole dataset fails one item, so that it is said once.
        speaks_for_dataset = self.name == self.parent.selected()[0] or self.name.startswith(TRAINED)
        if result and not result.passed:
            fail(wording.failure(result))
        if speaks_for_dataset and (report.error is not None or report.findings):
            fail(report.error or f"inconclusive: {report.findings[0].message}")
        if not result:
            pytest.skip("the dataset could not be judged")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"biasgate {self.parent.name} {self.name}"
