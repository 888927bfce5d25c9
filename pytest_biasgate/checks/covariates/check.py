"""From the judged columns to findings, notes and rows of the JSON report."""

from collections.abc import Iterator, Sequence
from typing import Any

from pytest_biasgate.checks.check import BY_IMAGE, Check
from pytest_biasgate.checks.covariates import wording
from pytest_biasgate.checks.covariates.choice import choose
from pytest_biasgate.checks.covariates.judged import Judged, judge_column
from pytest_biasgate.checks.covariates.pixels import read_from_pixels
from pytest_biasgate.checks.covariates.values import RARE
from pytest_biasgate.checks.selection import configured_probes
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.probes.views import Probe
from pytest_biasgate.results import Cue, Figure, Finding, Result, some
from pytest_biasgate.settings import Settings
from pytest_biasgate.stats.limits import refuse_unreachable

_MOST_DESCRIBED = 3  # columns that get a note each, and a look at the pixels


class CovariatesCheck(Check):
    name = "covariates"

    def __init__(self, probes: Sequence[Probe], settings: Settings) -> None:
        self._settings = settings
        self._pixel_views = [view for probe in probes if probe.region.filters != "none" for view in probe.views]

    def run(self, evidence: Evidence) -> Result:
        chosen = list(choose(evidence))
        varying = [covariate for covariate in chosen if len(covariate.values) > 1]
        gating = sum(covariate.gates for covariate in varying)
        threshold, alpha = self._settings.threshold_for([self.name]), self._settings.alpha / max(gating, 1)
        columns = [
            judge_column(covariate, evidence.design, evidence.classes, threshold, alpha) for covariate in varying
        ]
        columns.sort(
            key=lambda judged: (not judged.covariate.gates, not judged.excesses, -judged.overall.score.accuracy)
        )

        pixels = {judged.covariate.name: self._pixels(judged, evidence) for judged in _leading(columns)}
        details = {self.name: [_row(judged, pixels.get(judged.covariate.name)) for judged in columns]}
        notes = [*_notes(columns), *(found["summary"] for found in pixels.values() if found)]
        if ids := [covariate.name for covariate in chosen if covariate.values == [RARE]]:
            notes.append(f"Not judged as covariates, since too few groups share any one value: {some(ids)}.")
        if not gating:
            return Result(self.name, notes=tuple(notes), details=details)

        worst = columns[0].overall
        refuse_unreachable(self.name, worst.limit, len(evidence.classes))
        return Result(
            self.name,
            worst.score.accuracy,
            worst.limit,
            findings=tuple(finding for judged in columns if judged.covariate.gates for finding in _findings(judged)),
            sees=f"the column {columns[0].covariate.name}",
            notes=tuple(notes),
            details=details,
            is_significant=worst.is_significant,
            tolerance=worst.score.tolerance,
        )

    def _pixels(self, judged: Judged, evidence: Evidence) -> dict[str, Any] | None:
        """It adds no features to the run, and a partial run may lack those of the probes."""
        if evidence.is_partial or not self._pixel_views:
            return None
        value, _ = judged.telling(judged.excesses[0])
        reading = read_from_pixels(judged.covariate.codes == value, self._pixel_views, evidence)
        figures = reading._asdict() if reading else {"accuracy": None}
        summary = wording.about_pixels(judged, value, reading)
        return {"value": judged.covariate.values[value], **figures, "summary": summary}


def _leading(columns: Sequence[Judged]) -> list[Judged]:
    return [judged for judged in columns if judged.excesses][:_MOST_DESCRIBED]


def _findings(judged: Judged) -> Iterator[Finding]:
    name = judged.covariate.name
    for trial in judged.excesses:
        score, blamed = trial.score, judged.classes[judged.telling(trial)[1]]
        if trial.subject is None:
            kind, subject = "covariate", ""
            figure = Figure(f"the column {name}", score.accuracy, score.tolerance, len(judged.classes))
        else:
            kind, subject = "class", blamed
            figure = Figure(f"the column {name} on class {subject}", score.accuracy, score.tolerance)
        cue = Cue("covariate", wording.advice(judged, trial), (wording.brief_table(judged, trial),), (blamed,))
        # How the images were made explains the traces that they carry, and a whole column explains its classes.
        precedence = (BY_IMAGE, -1, int(bool(subject)), -score.accuracy)
        claim = wording.claim(judged, trial)
        yield Finding(kind, claim, subject, figure=figure, cues=(cue,), about=name, precedence=precedence)


def _notes(columns: Sequence[Judged]) -> Iterator[str]:
    failing = [judged for judged in columns if judged.verdict == "biased"]
    if len(failing) > 1:  # the summary has room for one cue of a name
        yield from (f"{wording.brief_table(judged, judged.excesses[0])}." for judged in _leading(failing))
    for judged in _leading([judged for judged in columns if judged.verdict == "info"]):
        yield f"{wording.claim(judged, judged.excesses[0])}. To make that fail, add it to --biasgate-covariates."
    for judged in columns:
        if judged.verdict == "pass" and judged.overall.is_over:
            yield f"{wording.claim(judged, judged.overall)}. With so few groups, that could be luck."


def _row(judged: Judged, pixels: dict[str, Any] | None) -> dict[str, Any]:
    score, covariate = judged.overall.score, judged.covariate
    given_away = [judged.classes[trial.subject] for trial in judged.excesses if trial.subject is not None]
    counts = {
        value: {name: count for name, count in zip(judged.classes, row, strict=True) if count}
        for value, row in zip(covariate.values, judged.counts.tolist(), strict=True)
    }
    return {
        "name": covariate.name,
        "accuracy": score.accuracy,
        "chance": score.chance,
        "limit": judged.overall.limit if covariate.gates else None,
        "verdict": judged.verdict,
        "p_value": score.p_value,
        "is_over_limit": bool(judged.excesses),
        "given_away": given_away,
        "classes": list(dict.fromkeys([*given_away, *judged.classes])),
        "counts": counts,
        "pixels": pixels,
    }


def pytest_biasgate_checks(settings: Settings, catalogue: Catalogue) -> list[Check]:
    return [CovariatesCheck(configured_probes(settings, catalogue), settings)]
