"""Run a plan's checks on the evidence."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pytest_biasgate.checks.check import Check
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.probes.views import is_built_in
from pytest_biasgate.processes.threads import side_by_side
from pytest_biasgate.results import Figure, Finding, Result, over_limit

_MOST_ILLUSTRATED = 3
_SCORES_AT_ONCE = 30_000_000


def run_checks(checks: Sequence[Check], evidence: Evidence, *, pictures: bool) -> list[Result]:
    """The results, in the checks' order. Where no two classes can be judged, only the followers run."""
    run = partial(run_check, evidence=evidence)
    leaders = [check for check in checks if not check.follows and evidence.can_be_judged]
    quick = [check for check in leaders if not (check.is_slow or check.runs_last)]
    # The last ones see the whole sample and take longest, so they start first.
    evidence.results += reversed(list(side_by_side(run, reversed(quick), _at_once(evidence))))
    evidence.results += map(run, [check for check in leaders if check.is_slow])  # they share one device
    evidence.results += map(run, [check for check in leaders if check.runs_last])
    evidence.results += map(run, [check for check in checks if check.follows])

    shown = illustrated(evidence.results, checks, evidence) if pictures else evidence.results
    results = {result.name: result for result in shown}
    return [results[check.name] for check in checks if check.name in results]


def _at_once(evidence: Evidence) -> int:
    """A probe holds a score for every image and class."""
    return max(1, min(4, _SCORES_AT_ONCE // max(1, len(evidence.entries) * len(evidence.classes))))


def run_check(check: Check, evidence: Evidence) -> Result:
    if not isinstance(result := check.run(evidence), Result):
        raise BiasgateError(f"The check {check.name!r} must return a Result; it gave {type(result).__name__}.")
    result = replace(result, name=check.name)
    return result if is_built_in(type(check)) else _held_to_its_limit(result)


def illustrated(results: Sequence[Result], checks: Sequence[Check], evidence: Evidence) -> list[Result]:
    """The results, with pictures for those that are worth showing."""
    by_name, shown = {check.name: check for check in checks}, _worth_showing(results)
    return [by_name[result.name].illustrate(result, evidence) if result.name in shown else result for result in results]


def _held_to_its_limit(result: Result) -> Result:
    """A plugin's check that is over its limit fails, whether or not it says why."""
    if result.findings or result.figure is None or result.limit is None or result.figure <= result.limit:
        return result
    message = f"{result.name} is {over_limit(result.figure, result.limit)}"
    finding = Finding("limit", message, figure=Figure(result.name, result.figure, result.tolerance))
    return replace(result, findings=(finding,))


def _worth_showing(results: Sequence[Result]) -> list[str]:
    """The failing results that explain most, one of those that see the same thing. And any change."""
    failing = [result for result in results if result.verdict == "biased"]
    failing.sort(key=lambda result: min(f.precedence for f in result.findings if f.verdict == "biased"))
    by_sight: dict[str, str] = {}
    for result in failing:
        by_sight.setdefault(result.sees or result.name, result.name)
    changes = [result.name for result in results if result.change]
    return list(by_sight.values())[:_MOST_ILLUSTRATED] + changes
