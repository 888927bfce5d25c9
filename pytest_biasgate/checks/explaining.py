"""Give each of a probe's findings its cause, its advice, and the figure by which a baseline accepts it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pytest_biasgate.checks.causes import CAUSES, credible, cues_of
from pytest_biasgate.checks.check import ON_AVERAGE
from pytest_biasgate.evidence.differences import find_differences
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.probes.views import Region
from pytest_biasgate.results import ClassResult, Cue, Difference, Figure, Finding, ProbeResult, some

_SURELY_CAPTURE = 0.9
_VARY_THE_SCENES = (
    "Vary the backgrounds and sources within each class; if this signal is part of the task, raise that probe's "
    "threshold."
)


def explained(result: ProbeResult, region: Region, evidence: Evidence) -> tuple[Finding, ...]:
    if not result.findings:
        return ()
    differences = defaultdict(list)  # by class; "" has all
    for difference in credible([found.difference for found in evidence.differences]):
        differences[difference.subject].append(difference)
        differences[""].append(difference)
    classes = {own.name: own for own in result.classes}

    def explain(finding: Finding) -> Finding:
        own = classes.get(finding.subject)
        figure = _class_figure(result, own) if own else _overall_figure(result)
        if finding.kind == "too-small":
            figure = replace(figure, name=f"too little data for {result.name}")
        finding = replace(finding, figure=figure)
        if finding.verdict != "biased":  # the tightest limit needs most data
            return replace(finding, lead=f"No verdict from {result.name}", precedence=(ON_AVERAGE, result.limit or 0))
        excess = figure.value - ((own or result).limit or 0)
        if finding.kind == "shared":
            return _with_shared_cause(finding, result, region, evidence)
        return _with_cause(finding, result, region, differences[finding.subject], excess, evidence.has_scenery)

    return tuple(map(explain, result.findings))


def recorded_figures(result: ProbeResult) -> Iterator[Figure]:
    """The probe, and its classes that noise alone could lift over their limit."""
    yield _overall_figure(result)
    for own in result.classes:
        if own.accuracy + own.tolerance > (own.limit or result.limit or 1):
            yield _class_figure(result, own)


def _overall_figure(result: ProbeResult) -> Figure:
    is_unsettled = result.verdict == "inconclusive"
    return Figure(result.name, result.accuracy, result.tolerance, len(result.classes), inconclusive=is_unsettled)


def _class_figure(result: ProbeResult, own: ClassResult) -> Figure:
    is_unsettled = result.verdict == "inconclusive"
    return Figure(f"{result.name} on class {own.name}", own.accuracy, own.tolerance, inconclusive=is_unsettled)


def _with_shared_cause(finding: Finding, result: ProbeResult, region: Region, evidence: Evidence) -> Finding:
    """The two sets are compared as two classes. One class against the rest would be against some of its own kind."""
    one = finding.cues[0].classes
    sets = {some(side): side for side in (tuple(name for name in evidence.classes if name not in one), one)}
    seen = evidence.observed
    sides = np.isin(np.array(evidence.classes)[seen.design.labels], one).astype(int)
    found = find_differences(seen.observations, replace(seen.design, labels=sides), list(sets))
    differences = credible([difference for difference, *_ in found])
    finding = _with_cause(finding, result, region, differences, 0, evidence.has_scenery)
    cues = (replace(cue, classes=sets[cue.classes[0]] if cue.classes else one) for cue in finding.cues)
    return replace(finding, cues=tuple(cues))


def _with_cause(
    finding: Finding,
    result: ProbeResult,
    region: Region,
    differences: Sequence[Difference],
    excess: float,
    has_scenery: bool,
) -> Finding:
    """Only a cue that the probe can see explains it. The finding that has the leading cue heads the report."""
    every_cue = cues_of(differences)
    cues = [cue for cue in every_cue if cue.name in region.explained_by]
    rank = every_cue.index(cues[0]) if cues else len(CAUSES)
    blamed = (finding.subject,) if finding.subject else ()
    if region.cue and not cues:  # no plain measure shows it, so the probe speaks for itself
        fix = region.advice or CAUSES[region.cue].fix
        cues = [Cue(region.cue, fix, (f"{result.view} gives {finding.message}",), blamed)]
    # A colour can be the subject's own; any other measure this clear is the camera's.
    is_clear = any(
        found.strength > _SURELY_CAPTURE and found.cue in region.explained_by and found.cue != "colour"
        for found in differences
    )
    is_plain_corner = region.tight is not None and not has_scenery
    is_capture = region.cue is not None or is_clear or is_plain_corner
    if is_plain_corner and not cues:
        cues = [Cue("border", CAUSES["border"].fix, (f"{result.view} gives {finding.message}",), blamed)]
    return replace(
        finding,
        cues=tuple(cues),
        cause="capture" if is_capture else "context",
        lead=f"The label can be read from {region.sees}",
        advice="" if is_capture else _VARY_THE_SCENES,
        precedence=(ON_AVERAGE, int(not is_capture), rank, int(region.cue is None), -excess),
    )
