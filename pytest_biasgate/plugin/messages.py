"""What test reports carry to the summary, as plain data, so that it is built alike with any number of workers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import pytest

from pytest_biasgate import wire
from pytest_biasgate.baseline.entries import Acceptance
from pytest_biasgate.report import Report


class Duty(NamedTuple):
    """A dataset that is to be judged, and the test or collector that does it."""

    name: str
    owner: str


@dataclass
class Roster:
    """What collection found. The controller of pytest-xdist does not collect, so each worker sends its own."""

    duties: dict[str, Duty] = field(default_factory=dict)  # by the id of each selected test
    deselected: list[str] = field(default_factory=list)  # datasets
    paths: list[str] = field(default_factory=list)  # of the datasets that markers and fixtures bring


@dataclass(frozen=True)
class Message:
    """With no report, it says only that the test did its duty."""

    owner: str
    report: Report | None = None
    acceptance: Acceptance | None = None
    targets: tuple[tuple[str, str], ...] = ()  # the reports that it is to be written to
    misused: bool = False


def attach(test_report: pytest.TestReport, messages: Iterable[Message], roster: Roster | None) -> None:
    test_report.biasgate = wire.encoded((list(messages), roster))  # type: ignore[attr-defined]


def received(test_report: pytest.TestReport) -> tuple[list[Message], Roster | None]:
    text = getattr(test_report, "biasgate", None)
    return wire.decoded(text, tuple[list[Message], Roster | None]) if text else ([], None)
