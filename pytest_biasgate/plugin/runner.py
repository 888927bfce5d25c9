"""Runs the gate for test items, and sends what it finds along with their test reports."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, nullcontext
from typing import NoReturn

import pytest

from pytest_biasgate.gate.gate import Gate
from pytest_biasgate.plugin.messages import Message, attach
from pytest_biasgate.registry import Registry
from pytest_biasgate.reports.escaping import plain
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset
from pytest_biasgate.verdict.report import ProbeResult, Report


def fail(message: str) -> NoReturn:
    raise pytest.fail.Exception(plain(message), pytrace=False) from None


class Runner:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self.config, self.settings, self.registry = config, settings, Registry()
        self._outbox: list[Message] = []

    def pytest_plugin_registered(self, plugin: object) -> None:
        """pytest calls this for the plugins so far, and for conftests as collection finds them."""
        if any(name.startswith("pytest_biasgate_") for name in dir(plugin)) and not self.registry.is_registered(plugin):
            self.registry.register(plugin, str(id(plugin)))

    def gate(self, name: str, load: Callable[[], Dataset], settings: Settings) -> Gate:
        pictures = any(kind == "html" for kind, _ in settings.report)
        return Gate(name, load, settings, self.registry.catalogue(), pictures=pictures)

    @contextmanager
    def uncaptured(self) -> Iterator[None]:
        """Let progress reach the terminal."""
        capture = self.config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            yield

    def send(self, report: Report | None, settings: Settings, origin: str, *, misused: bool = False) -> None:
        targets = tuple((kind, str(path)) for kind, path in settings.report)
        updates = str(settings.baseline) if settings.update else None
        self._outbox.append(Message(origin, report, targets, updates, misused))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        test_report = yield
        if self._outbox:
            attach(self._outbox, test_report)
            self._outbox.clear()
        return test_report


def record_figures(item: pytest.Item, probe: ProbeResult, prefix: str = "") -> None:
    """As properties, which JUnit XML carries."""
    figures = {"accuracy": probe.accuracy, "chance": probe.chance, "limit": probe.limit, "p_value": probe.p_value}
    item.user_properties += [(prefix + name, value) for name, value in figures.items() if value is not None]
    item.user_properties.append((f"{prefix}verdict", probe.verdict))
