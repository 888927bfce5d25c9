"""A check for each probe: can the label be learnt from its views?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2

from pytest_biasgate.arrays import Array
from pytest_biasgate.checks.check import Check
from pytest_biasgate.checks.cues import clear_cues
from pytest_biasgate.checks.explaining import explained, recorded_figures
from pytest_biasgate.checks.rule import Standard, judge
from pytest_biasgate.checks.selection import alpha_of_each, configured_probes
from pytest_biasgate.checks.settling import will_fail, will_pass
from pytest_biasgate.engines.choice import ENGINES, FROZEN, engine_and_probe
from pytest_biasgate.evidence.differences import spreads_of
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.evidence.sheets import SIDE, contact_sheet, rows_by_class, whole_image
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.probes.views import View, network_input
from pytest_biasgate.results import Finding, ProbeResult, Result
from pytest_biasgate.settings import Settings
from pytest_biasgate.stats.limits import default_limit, limit_for, refuse_unreachable

_PAPER_PROBES = ("crop", "scramble:1", "scramble:16", "scramble:32")
_NO_SCENERY = "The corners show no scenery, as from a scanner, rig or studio, so they are held to a tight limit."
_CANNOT_LEARN = (
    "the network did not learn even a cue planted in this view, so it cannot clear the dataset. "
    "Raise epochs or change learning-rate"
)


class ProbeCheck(Check):
    def __init__(self, name: str, settings: Settings, catalogue: Catalogue) -> None:
        self.name, self._settings = name, settings
        self._engine, self.probe = engine_and_probe(name, catalogue)
        self.views, self.is_slow = self._engine.views(self.probe), self._engine.is_slow
        self._alpha = alpha_of_each(settings, catalogue)

    @property
    def gates(self) -> bool:
        return self.probe.gates

    @property
    def key(self) -> object:
        if not self.probe.is_built_in:
            return None
        return self.name, self._alpha, self._engine.key(self._settings)

    def open_views(self, look: Evidence) -> Sequence[View]:
        if look.where_measured(self.views) is not look:
            return ()
        if not self._may_stop(look):
            return self.views
        standard, views = self._standard(look), list(self._engine.held_out(self.probe, look))
        result = judge(self.name, views, look.classes, standard)
        if will_pass(result, views, standard.two_class_limit or 1, look.share):
            return ()
        # A baseline sets one failure beside another, which takes every image.
        return () if will_fail(result, views) and not self._settings.baseline else self.views

    def run(self, evidence: Evidence) -> Result:
        region, seen = self.probe.region, evidence.where_measured(self.views)
        standard, sees = self._standard(evidence), region.sees
        if self._sees_nothing(seen):
            standard, sees = Standard(self._alpha), "the same in every image"
        result = judge(self.name, self._engine.held_out(self.probe, seen), evidence.classes, standard)
        notes = [_NO_SCENERY] if standard.tight_limit and region.cue is None else []
        result = replace(result, sees=sees, cue=region.cue, notes=tuple(notes), images=len(seen.entries))
        if views := self._engine.ungrouped(self.probe, seen):
            ungrouped = judge(self.name, views, evidence.classes, Standard(self._alpha))
            result = replace(result, ungrouped_accuracy=ungrouped.accuracy, ungrouped_p_value=ungrouped.p_value)
        would_clear = standard.limit is not None and result.verdict != "biased"
        if would_clear and not self._engine.can_learn(self.probe, evidence, standard.limit or 0):
            finding = Finding("cannot-learn", _CANNOT_LEARN, verdict="error", lead=f"No verdict from {self.name}")
            return replace(result, findings=(finding,))
        return replace(
            result,
            findings=explained(result, region, evidence),
            recorded=tuple(recorded_figures(result)),
            masked=tuple(clear_cues(evidence)) if result.findings else (),
        )

    def illustrate(self, result: Result, evidence: Evidence) -> Result:
        assert isinstance(result, ProbeResult)
        cues = [cue for finding in result.findings for cue in finding.cues]
        measures = {cue.measure for cue in cues}
        seen = evidence.observed
        spreads = spreads_of(measures, evidence.differences, seen.observations, seen.design, evidence.classes)
        if self.probe.region.filters == "none":  # it sees no pixels
            return replace(result, spreads=spreads)
        blamed = [finding.subject for finding in result.findings if finding.subject]
        rows = rows_by_class(evidence, blamed or [name for cue in cues[:1] for name in cue.classes])
        pictured = [view for view in self.probe.views if view.learner == "network"]
        view = next((view for view in pictured if view.name == result.view), next(iter(pictured), None))
        tile = partial(_enlarged, view) if view else _margin
        caption = f"What it sees: {self.probe.region.sees}. If you can tell the rows apart, so can a model."
        sheet = contact_sheet(evidence, self.name, caption, rows, tile, stretch=view is not None)
        return replace(result, sheets=(sheet,), spreads=spreads)

    def _may_stop(self, look: Evidence) -> bool:
        if self.is_slow or not self.gates:  # a look would train a network once more
            return False
        if self.probe.region.filters == "none":  # headers cost nothing to read
            return False
        # A look has few images of each group, and so cannot show what splitting the groups would give.
        if look.cohort.has_groups or self._sees_nothing(look):
            return False
        # A probe that must first find its few telling cells or cuts starts to learn later than VGG16's do.
        return look.is_ample or any(view.learner == "network" for view in self.views)

    def _sees_nothing(self, evidence: Evidence) -> bool:
        return bool(self.views) and all(_is_constant(evidence.values(view)) for view in self.views)

    def _standard(self, evidence: Evidence) -> Standard:
        if (separation := self.probe.region.separation) is None:
            return Standard(self._alpha)
        classes = len(evidence.classes)
        threshold = self._settings.threshold_for([self.name, *self.probe.families])
        limit = limit_for(separation, threshold, classes)
        refuse_unreachable(self.name, limit, classes)
        tight = self.probe.region.tight
        tight_limit = default_limit(tight, classes) if tight and self._is_held_tight(evidence) else None
        return Standard(self._alpha, limit, limit_for(separation, threshold, 2), tight_limit)

    def _is_held_tight(self, evidence: Evidence) -> bool:
        """The usual limits excuse sky and grass. A header has none, and nor has the corner of a scan."""
        sees_scenery = self.probe.region.cue is None and evidence.has_scenery
        return not sees_scenery and self._settings.threshold_for([self.name, *self.probe.families]) is None


def _rows(settings: Settings, catalogue: Catalogue) -> Iterator[str]:
    probes = configured_probes(settings, catalogue)
    yield from (probe.name for probe in probes)
    if (engine := ENGINES[settings.engine]) is not FROZEN:
        names = [probe.name for probe in probes if probe.is_one_image] if settings.probes else _PAPER_PROBES
        yield from (engine.prefix + name for name in names)


def _is_constant(values: Array) -> bool:
    return bool((values[1] == values[0]).all() and (values == values[0]).all())


def _enlarged(view: View, picture: Picture) -> Array:
    return cv2.resize(network_input(view.cut(picture)), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)


def _margin(picture: Picture) -> Array:
    tile = whole_image(replace(picture, original=None)).copy()
    tile[SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4] = 128
    return tile


def pytest_biasgate_checks(settings: Settings, catalogue: Catalogue) -> list[Check]:
    return [ProbeCheck(name, settings, catalogue) for name in _rows(settings, catalogue)]
