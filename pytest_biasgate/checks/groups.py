"""The `groups` check. Keeping groups whole can hide a shortcut that the team's own split leaves open."""

from collections.abc import Iterator

from pytest_biasgate.checks.check import NEWS, Check
from pytest_biasgate.checks.selection import alpha_of_each
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.results import Cue, Figure, Finding, ProbeResult, Result, over_limit, percent
from pytest_biasgate.settings import Settings

SPLIT_BY_GROUP = "Split train and test by group, so that no patient or session is on both sides."


class GroupsCheck(Check):
    name = "groups"
    follows = True

    def __init__(self, alpha: float) -> None:
        self._alpha = alpha

    def run(self, evidence: Evidence) -> Result:
        probes = [result for result in evidence.results if isinstance(result, ProbeResult)]
        probes = [probe for probe in probes if probe.ungrouped_accuracy is not None]
        if not probes:
            return Result(self.name)
        most = max(probes, key=lambda probe: (probe.ungrouped_accuracy or 0) - probe.accuracy)
        change = f"from {percent(most.accuracy)} to {percent(most.ungrouped_accuracy or 0)}"
        note = f"Groups are kept whole. Split up, they would take {most.name} {change}."
        findings = self._leaks(probes) if evidence.cohort.groups_span_splits else ()
        return Result(self.name, findings=tuple(findings), notes=(note,))

    def _leaks(self, probes: list[ProbeResult]) -> Iterator[Finding]:
        for probe in probes:
            assert probe.ungrouped_accuracy is not None and probe.ungrouped_p_value is not None
            if probe.limit is None or probe.verdict == "biased":
                continue
            if probe.ungrouped_accuracy > probe.limit and probe.ungrouped_p_value < self._alpha:
                split = over_limit(probe.ungrouped_accuracy, probe.limit, " accuracy when they are split")
                message = f"groups span train and test: {split}, and {percent(probe.accuracy)} when they are kept whole"
                yield Finding(
                    "group-leak",
                    message,
                    figure=Figure(f"a group leak on {probe.name}", probe.ungrouped_accuracy, probe.tolerance),
                    cues=(Cue("group-leak", SPLIT_BY_GROUP, (message,)),),
                    lead=f"The label can be read from {probe.sees}",
                    precedence=(NEWS, probe.limit - probe.ungrouped_accuracy),
                )


def pytest_biasgate_checks(settings: Settings, catalogue: Catalogue) -> list[Check]:
    return [GroupsCheck(alpha_of_each(settings, catalogue))]
