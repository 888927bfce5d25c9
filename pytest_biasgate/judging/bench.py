"""A cohort with its features: scores any probe under either engine, and judges it."""

from dataclasses import replace

from pytest_biasgate.evidence.cohort import Cohort
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.judging.plan import TRAINED
from pytest_biasgate.judging.scoring import score
from pytest_biasgate.judging.trainer import Trainer
from pytest_biasgate.probes.views import Probe, View
from pytest_biasgate.settings import Settings
from pytest_biasgate.stats.limits import limit_for, refuse_unreachable
from pytest_biasgate.verdict.judge import HeldOut, Standard, judge
from pytest_biasgate.verdict.report import Finding, ProbeResult


class Bench:
    def __init__(self, cohort: Cohort, features: Features, trainer: Trainer, settings: Settings, alpha: float) -> None:
        self.cohort, self._features, self._trainer = cohort, features, trainer
        self._settings, self._alpha = settings, alpha
        self._scored: dict[str, HeldOut] = {}

    def held_out(self, name: str, probe: Probe, *, shuffled: bool = True) -> list[HeldOut]:
        """A contrast's interval is paired, and needs no shuffles."""
        if name.startswith(TRAINED):
            return [self._trainer.held_out(probe)]
        return [self._scored.get(view.name) or self._score(view, shuffled) for view in probe.views]

    def measured(self, name: str, views: list[HeldOut]) -> ProbeResult:
        return judge(name, views, self.cohort.classes, Standard(self._alpha))

    def result(self, name: str, probe: Probe) -> ProbeResult:
        standard, is_trained = self._standard(name, probe), name.startswith(TRAINED)
        sees = probe.region.description
        if not is_trained and all(map(self._is_constant, probe.views)):
            standard, sees = Standard(self._alpha), "the same in every image"
        result = judge(name, self.held_out(name, probe), self.cohort.classes, standard)
        result = replace(result, sees=sees, cue=probe.region.cue)
        if not is_trained:
            return self._with_ungrouped(result, probe, standard)
        if standard.limit and result.verdict != "biased" and not self._trainer.can_learn(probe, standard.limit):
            message = (
                "the network did not learn even a cue planted in this view, so it cannot clear the dataset. "
                "Raise epochs or change learning-rate"
            )
            return replace(result, findings=(Finding("cannot-learn", message),))
        return result

    def _score(self, view: View, shuffled: bool) -> HeldOut:
        features = self._features.column(view, self.cohort.entries)
        scored = score(view, features, self.cohort.design, self._settings.seed if shuffled else None)
        return self._scored.setdefault(view.name, scored) if shuffled else scored

    def _standard(self, name: str, probe: Probe) -> Standard:
        if (tolerance := probe.region.tolerance) is None:
            return Standard(self._alpha)
        classes = len(self.cohort.classes)
        limit, two_class_limit = (limit_for(name, tolerance, self._settings.threshold, count) for count in (classes, 2))
        refuse_unreachable(name, limit, classes)
        return Standard(self._alpha, limit, two_class_limit)

    def _is_constant(self, view: View) -> bool:
        features = self._features.column(view, self.cohort.entries)
        return bool((features[1] == features[0]).all() and (features == features[0]).all())

    def _with_ungrouped(self, result: ProbeResult, probe: Probe, standard: Standard) -> ProbeResult:
        """Grouping can hide a shortcut that the team's own split leaves open."""
        if (design := self.cohort.ungrouped) is None:
            return result
        views = [score(view, self._features.column(view, self.cohort.entries), design, None) for view in probe.views]
        ungrouped = judge(result.name, views, self.cohort.classes, Standard(standard.alpha, standard.limit))
        result = replace(result, ungrouped_accuracy=ungrouped.accuracy)
        if self.cohort.groups_span_splits and ungrouped.verdict == "biased" and result.verdict != "biased":
            message = (
                f"groups span train and test: {ungrouped.accuracy:.0%} accuracy when they are split, over the "
                f"limit of {standard.limit:.0%}, and {result.accuracy:.0%} when they are kept whole"
            )
            return replace(result, findings=(Finding("group-leak", message), *result.findings))
        return result
