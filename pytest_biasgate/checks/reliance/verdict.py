"""From the measured figures to the check's result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import scipy

from pytest_biasgate.checks.check import ON_AVERAGE
from pytest_biasgate.checks.reliance.accuracy import Accuracy, Lack
from pytest_biasgate.checks.reliance.experiment import Hidden, Trial
from pytest_biasgate.checks.reliance.scored import Scored
from pytest_biasgate.probes.views import families_of
from pytest_biasgate.results import Figure, Finding, ProbeResult, Result, Verdict, over_limit, percent, some
from pytest_biasgate.settings import Settings
from pytest_biasgate.stats import statistics

NAME = "reliance"
LAST = (ON_AVERAGE + 1,)  # the shortcut itself heads the report
_MOST_DROP = 0.05
_MOST_MOVED = 0.25  # blur or grey can move a fifth of the predictions of a model that never saw it
_TOLERATED_ERRORS = 2.5  # as for a probe
_RETRAIN = "Repair the dataset, or give every class the same mix of the shortcut while training, and train again"


@dataclass(frozen=True)
class Measured:
    scored: Scored
    accuracy: Accuracy
    trials: Sequence[Trial]  # none without a model
    hidden: Sequence[Hidden]
    probes: Sequence[ProbeResult]
    settings: Settings
    source: str  # predictions, model or study
    notes: Sequence[str]

    def lacking(self, lack: Lack) -> Self:
        """What was measured can still fail the model, but cannot clear it."""
        if any(self._of_accuracy()):
            return self
        return replace(self, accuracy=replace(self.accuracy, honest=None, lack=lack))

    def given_outside_roi(self, changed: float, error: float) -> Self:
        """No shortcut was looked for outside `roi`, on the user's word that the model does not see it."""
        if changed <= self._drop_limit and not self._is_sure(changed, error):
            return self
        reason = f"the model sees outside roi: {percent(changed)} of its predictions change when that part is replaced"
        return self.lacking(Lack(reason, is_final=True, step="Leave out roi unless the model crops to it"))

    def result(self) -> Result:
        gates = self.source != "study"
        figure, tolerance, limit, sees = None, 0.0, self._drop_limit, "how far the claimed accuracy is too high"
        if self._worst:
            figure, tolerance = max(self._worst.moved, 0), _TOLERATED_ERRORS * self._worst.error
            limit, sees = self._moved_limit, "predictions that follow the shortcut onto other images"
        elif honest := self.accuracy.honest:
            figure, tolerance = max(honest.drop, 0), _TOLERATED_ERRORS * honest.error
        result = Result(
            NAME,
            figure,
            limit if gates else None,
            tuple(self._findings()) if gates else (),
            sees=sees,
            notes=(*self.notes, *self._notes()),
            is_significant=figure is not None and self._is_sure(figure, tolerance / _TOLERATED_ERRORS),
            tolerance=tolerance,
            recorded=(Figure(NAME, figure, tolerance),) if gates and figure is not None else (),
            sheets=tuple(trial.sheet for trial in self._tried[:2] if trial.sheet),
        )
        return replace(result, details={NAME: self._details(result.verdict)})

    @property
    def _drop_limit(self) -> float:
        threshold = self.settings.threshold_for([NAME])
        return _MOST_DROP if threshold is None else threshold

    @property
    def _moved_limit(self) -> float:
        """Between two classes, moving a share of one costs half as much accuracy."""
        threshold = self.settings.threshold_for([NAME])
        return _MOST_MOVED if threshold is None else 2 * threshold

    @cached_property
    def _tried(self) -> list[Trial]:
        return sorted((trial for trial in self.trials if not trial.not_tried), key=lambda trial: -trial.moved)

    @property
    def _worst(self) -> Trial | None:
        return self._tried[0] if self._tried else None

    @cached_property
    def _hidden_limits(self) -> dict[str, float]:
        """A view gates where the dataset fails a probe that sees the same, and is held to that probe's limit."""
        failing = {families_of(probe.name)[-1]: probe.limit for probe in self.probes if probe.verdict == "biased"}
        limits = {one.view: list(filter(None, map(failing.get, one.families))) for one in self.hidden}
        return {view: min(own) for view, own in limits.items() if own}

    @property
    def _alpha(self) -> float:
        """Shared over the tests. A trial is the better of up to two ways."""
        return self.settings.alpha / (1 + 2 * len(self._tried) + len(self._hidden_limits))

    def _is_sure(self, figure: float, error: float) -> bool:
        return bool(figure > -scipy.special.ndtri(self._alpha) * error)

    def _follows(self, trial: Trial) -> bool:
        return trial.moved > self._moved_limit and self._is_sure(trial.moved, trial.error)

    def _findings(self) -> Iterator[Finding]:
        found = [*self._of_trials(), *self._of_accuracy(), *self._of_hidden()]
        yield from found or self._doubts()

    def _of_trials(self) -> Iterator[Finding]:
        for trial in filter(self._follows, self._tried):
            title = trial.shortcut.title
            figure = Figure(f"the model's reliance on {title}", trial.moved, _TOLERATED_ERRORS * trial.error)
            moved = over_limit(trial.moved, self._moved_limit, " of its predictions move")
            message = f"The model follows {title}: {moved}"
            yield _finding("moved", message, figure)

    def _of_accuracy(self) -> Iterator[Finding]:
        honest = self.accuracy.honest
        if honest and honest.drop > self._drop_limit and self._is_sure(honest.drop, honest.error):
            figure = Figure("the model's claimed less honest accuracy", honest.drop, _TOLERATED_ERRORS * honest.error)
            message = (
                f"The model claims {percent(self.accuracy.claimed)} accuracy, and its honest accuracy is "
                f"{percent(honest.accuracy)}, more than {100 * self._drop_limit:g} points lower"
            )
            yield _finding("inflated", message, figure)

    def _of_hidden(self) -> Iterator[Finding]:
        for view, accuracy, size, _ in self.hidden:
            limit = self._hidden_limits.get(view, 1)
            if accuracy > limit and statistics.p_value(accuracy, self.accuracy.chance, size) < self._alpha:
                figure = Figure(f"the model on {view} alone", accuracy, statistics.tolerance(accuracy, size))
                message = f"The model scores {over_limit(accuracy, limit, f' on {view} alone')}"
                yield _finding("hidden", message, figure)

    def _doubts(self) -> Iterator[Finding]:
        """A pass needs every shortcut to have been weighed or tried."""
        lack, honest = self.accuracy.lack, self.accuracy.honest
        tried = {trial.shortcut for trial in self._tried}
        is_all_tried = self.hidden and tried >= self.scored.values.keys() and (tried or self._hidden_limits)
        seems_inflated = honest and honest.drop > 2 * self._drop_limit
        seems_to_follow = self._worst and self._worst.moved > self._moved_limit
        if lack and (lack.is_final or not is_all_tried):
            message = f"Whether the model relies on a shortcut cannot be judged, since {lack.reason}"
            yield _finding(
                "unjudged", message, Figure("the model's reliance, unjudged", inconclusive=True), lack.advice
            )
        elif seems_inflated or seems_to_follow:
            message = "The model seems to rely on a shortcut, but it is scored on too few images or groups to be sure"
            yield _finding("too-few", message, Figure("too little data for reliance", inconclusive=True), "Add images")

    def _notes(self) -> Iterator[str]:
        for trial in self.trials:
            if trial.not_tried:
                yield f"Not tried on the model: {trial.shortcut.title}, since {trial.not_tried}."
        if (honest := self.accuracy.honest) and honest.estimated > 0.005:
            yield (
                f"{percent(honest.estimated)} of the honest accuracy is estimated, since some classes have too few "
                "images with the shortcut to score."
            )

    def _lines(self) -> Iterator[tuple[str, str]]:
        """For the summary."""
        accuracy, count = self.accuracy, len(self.scored.entries)
        whose = "the study's full-image model: " if self.source == "study" else ""
        claim = f"{whose}{percent(accuracy.claimed)} balanced accuracy claimed on {count:,} images"
        if honest := accuracy.honest:
            leaked = f", without {self.scored.is_leaked.sum():,} leaked" if self.scored.is_leaked.any() else ""
            interval = "–".join(map(percent, honest.interval))
            yield "Model", f"{claim}, and {percent(honest.accuracy)} honest ({interval}){leaked}"
        elif lack := accuracy.lack:
            yield "Model", f"{claim}. No honest figure exists, since {lack.reason}. {lack.advice}."
        if worst := accuracy.worst:
            yield "Worst", f"{percent(worst.accuracy)} right on {worst.name} ({worst.images:,} images)"
        if trial := self._worst:
            share = f"{percent(abs(trial.moved))} of {trial.images:,} other images"
            direction = "away from" if trial.moved < 0 else "to"
            yield "Moved", f"{share} move {direction} {some(trial.shortcut.classes)} when given {trial.shortcut.title}"
        elif self.trials:
            yield "Moved", f"not tried: {self.trials[0].shortcut.title}, since {self.trials[0].not_tried}"
        if self.hidden:
            scores = ", ".join(f"{percent(one.accuracy)} on {one.view}" for one in self.hidden)
            yield "Hidden", f"with the subject hidden, {scores} (chance {percent(accuracy.chance)})"

    def _details(self, verdict: Verdict) -> dict[str, Any]:
        honest, lack, worst = self.accuracy.honest, self.accuracy.lack, self.accuracy.worst
        return {
            "accuracy": self.accuracy.claimed,
            "honest_accuracy": honest and honest.accuracy,
            "interval": honest and honest.interval,
            "moved": self._worst and self._worst.moved,
            "verdict": verdict,
            "reason": lack and lack.reason,
            "source": self.source,
            "images": len(self.scored.entries),
            "leaked": int(self.scored.is_leaked.sum()),
            "weighed": [shortcut.name for shortcut in self.scored.values],
            "estimated": honest and honest.estimated,
            "collect": lack.wanted if lack and lack.wanted else None,
            "worst_slice": worst and worst._asdict(),
            "trials": [self._trial_row(trial) for trial in self.trials],
            "hidden": {one.view: one.accuracy for one in self.hidden},
            "summary": dict(self._lines()),
        }

    def _trial_row(self, trial: Trial) -> dict[str, Any]:
        row = {"name": trial.shortcut.name, "classes": trial.shortcut.classes, "not_tried": trial.not_tried or None}
        if trial.not_tried:
            return row | {"moved": None}
        interval = (max(trial.moved - 1.96 * trial.error, -1), min(trial.moved + 1.96 * trial.error, 1))
        return row | {"moved": trial.moved, "interval": interval, "harmless": trial.harmless, "images": trial.images}


def unusable(reason: str) -> Result:
    """The result where the table or the model cannot be used."""
    figures: dict[str, Any] = dict.fromkeys(["accuracy", "honest_accuracy", "interval", "moved"])
    finding = Finding("unusable", reason, verdict="error", precedence=LAST)
    details = figures | {"verdict": "error", "reason": reason, "trials": [], "summary": {"Model": "not scored"}}
    return Result(NAME, findings=(finding,), details={NAME: details})


def _finding(kind: str, message: str, figure: Figure, step: str = _RETRAIN) -> Finding:
    verdict: Verdict = "inconclusive" if figure.inconclusive else "biased"
    return Finding(kind, message, verdict=verdict, figure=figure, cause="none", advice=f"{step}.", precedence=LAST)
