"""How a whole run ended."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_biasgate.report import Report
from pytest_biasgate.results import Verdict, worst


@dataclass(frozen=True)
class Outcome:
    reports: Sequence[Report]
    problems: Sequence[str] = ()  # what went wrong outside any one dataset
    not_run: Sequence[str] = ()  # datasets that the user's selection of tests left out
    loosenings: Sequence[str] = ()

    @property
    def verdict(self) -> Verdict:
        return "error" if self.problems else worst(["pass", *(report.verdict for report in self.reports)])


def unfinished(name: str) -> Report:
    """A report that merely lacked a dataset would read as a pass."""
    return Report(name, error="The run or its test ended before this was judged.")
