"""The marker and the fixtures, as they are with `--biasgate`."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any

import pytest

from pytest_biasgate.errors import BiasgateError, SettingError
from pytest_biasgate.gate.gate import Gate
from pytest_biasgate.gate.names import name_of
from pytest_biasgate.plugin.runner import Runner, fail, record_figures
from pytest_biasgate.reports import wording
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset
from pytest_biasgate.verdict.report import Contrast, ProbeResult, Report


class Checker:
    """What the `biasgate` fixture gives. Each method also takes any setting as a keyword."""

    def __init__(self, request: pytest.FixtureRequest, runner: Runner) -> None:
        self._request, self._runner, self.was_used = request, runner, False
        self.settings = runner.settings
        marker = request.node.get_closest_marker("biasgate")
        keywords = dict(marker.kwargs) if marker else {}
        self.name = keywords.pop("name", "")
        self.source = marker.args[0] if marker and marker.args else keywords.pop("dataset", None)
        with self.failing_cleanly():
            self.settings = runner.settings.updated(keywords, request.config.rootpath)

    def probe(self, name: str, **settings: Any) -> ProbeResult:
        """Measure one probe. This never fails the test by itself."""
        with self.failing_cleanly():
            gate = self._gate(settings)
            result = gate.measure(name.lower())
        self._send(None, gate.settings)
        return result

    def contrast(self, region: str = "crop", **settings: Any) -> dict[str, Contrast]:
        """How the grey, median, wavelet and Fourier filters change a region's accuracy, by probe name."""
        with self.failing_cleanly():
            gate = self._gate(settings)
            contrasts = gate.contrasts(region)
        self._send(None, gate.settings)
        return {contrast.name: contrast for contrast in contrasts}

    def check(self, **settings: Any) -> Report:
        """Run the gate, and fail the test unless the dataset passes."""
        with self.failing_cleanly():
            gate = self._gate(settings)
            report = gate.report()
        self._send(report, gate.settings)
        for probe in report.probes:
            record_figures(self._request.node, probe, f"{probe.name}.")
        if not report.passed:
            fail(f"{report.verdict}: {wording.headline(report)}")
        return report

    def load(self) -> Dataset:
        """The marker's dataset, or else the only one that is configured."""
        configured = self.settings.dataset
        if self.source is None and len(configured) != 1:
            raise SettingError(
                'Name one dataset: @pytest.mark.biasgate("PATH"), or override the biasgate_dataset fixture.'
            )
        source = configured[0] if self.source is None else self.source
        if isinstance(source, str | PathLike):
            source = self.settings.updated({"dataset": source}, self._request.config.rootpath).dataset[0]
        return self._runner.registry.load(source, self.settings)

    @contextmanager
    def failing_cleanly(self) -> Iterator[None]:
        try:
            with self._runner.uncaptured():
                yield
        except BiasgateError as error:
            name = self.name or (self._request.node.name if self.source is None else name_of(self.source))
            report = Report(name, error=str(error), skipped=error.files)
            self._send(report.redacted() if self.settings.redact_paths else report, self.settings)
            fail(str(error))

    def _send(self, report: Report | None, settings: Settings) -> None:
        self._runner.send(report, settings, f"{self._request.node.nodeid} {report and report.settings}")

    def _gate(self, keywords: dict[str, Any]) -> Gate:
        self.was_used = True
        settings = self.settings.updated(keywords, self._request.config.rootpath)
        source = self._request.getfixturevalue("biasgate_dataset")
        if getattr(source, "source", None) and _listing(settings) != _listing(self.settings):
            source = source.source
        dataset = self._runner.registry.load(source, settings)
        name = self.name or (
            self._request.node.name if dataset.name in ("arrays", "dataset") and not dataset.source else dataset.name
        )
        return self._runner.gate(name, lambda: dataset, settings)


def _listing(settings: Settings) -> dict[str, str]:
    return settings.changed("label", "group", "path_column", "split_column", "exclude")


class Fixtures:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @pytest.fixture(autouse=True)
    def _biasgate_checker(self, request: pytest.FixtureRequest) -> Checker | None:
        if request.node.get_closest_marker("biasgate") or {"biasgate", "biasgate_dataset"} & set(request.fixturenames):
            return Checker(request, self._runner)
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        yield
        if (checker := getattr(item, "funcargs", {}).get("_biasgate_checker")) is None or checker.was_used:
            return
        if "biasgate" in getattr(item, "fixturenames", ()):
            fail("The test takes the biasgate fixture and never uses it. Call biasgate.check(), or drop the fixture.")
        if item.get_closest_marker("biasgate"):
            checker.check()
