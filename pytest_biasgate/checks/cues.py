"""The `cues` check never fails. It puts today's clear cues into the baseline, so that a new one shows."""

from collections.abc import Iterator

from pytest_biasgate.checks.causes import CLEAR, cues_of, figure_of
from pytest_biasgate.checks.check import NEWS, Check
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.results import Finding, Result


class CuesCheck(Check):
    name = "cues"
    follows = True

    def run(self, evidence: Evidence) -> Result:
        differences = [found.difference for found in reversed(evidence.differences)]  # the strongest is stored last
        nearly_clear = (found for found in differences if found.strength + found.tolerance > CLEAR)
        return Result(self.name, recorded=tuple(map(figure_of, nearly_clear)))


def clear_cues(evidence: Evidence) -> Iterator[Finding]:
    """An accepted probe may have no room left to rise, so a fault on top of it shows only as a new cue."""
    clear = [found for found, *_ in evidence.differences if found.is_suspect and found.strength > CLEAR]
    order = [cue.name for cue in cues_of(clear)]
    for difference in sorted(clear, key=lambda found: order.index(found.cue)):
        yield Finding(
            "cue",
            f"a new or clearer cue, {difference.cue}, in {difference.subject}: {difference.figures}",
            difference.subject,
            figure=figure_of(difference),
            cues=tuple(cues_of([difference])),
            lead="The bias has grown past the baseline",
            precedence=(NEWS, order.index(difference.cue)),
        )


def pytest_biasgate_checks() -> list[Check]:
    return [CuesCheck()]
