"""Which of the paper's measurements a run makes beside its checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from pytest_biasgate.checks.rule import Standard, judge
from pytest_biasgate.engines.choice import FROZEN
from pytest_biasgate.engines.engine import Engine
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.probes.views import Probe, View
from pytest_biasgate.processes.threads import side_by_side
from pytest_biasgate.report import Contrast, Report, Study
from pytest_biasgate.sampling.draw import a_few
from pytest_biasgate.settings import Settings
from pytest_biasgate.study.attention import activation_maps
from pytest_biasgate.study.contrasts import STUDIED_REGIONS, contrast, ensembles, paper_reading

T = TypeVar("T")
_CONTRASTS = ("", "+grey", "+median", "+haar", "+db2", "+median+haar", "+fourier")
_STUDIED_FILTERS = ("", "+grey", "+fourier", "+haar", "+db2", "+median", "+median+fourier", "+median+haar")
_GRID = (
    *(region + filters for region in STUDIED_REGIONS for filters in _STUDIED_FILTERS),
    *("scramble:1", "scramble:16", "scramble:32"),
)


@dataclass(frozen=True)
class Agenda:
    catalogue: Catalogue
    contrasted: str | None = None  # the region whose contrasts are wanted
    contrasts_all: bool = False  # whether on the whole sample, and not just on a few images
    grid_engine: Engine | None = None  # the engine that measures the whole grid, if that is wanted
    wants_maps: bool = False

    @property
    def views(self) -> list[View]:
        frozen = [view for probe in self._mapped for view in probe.views]
        if self.contrasts_all:
            frozen += self.few_views
        return frozen + [view for probe in self._grid if self.grid_engine for view in self.grid_engine.views(probe)]

    @property
    def few_views(self) -> list[View]:
        return [view for probe in self._contrasted for view in probe.views]

    def key(self, settings: Settings) -> object:
        """None if a plugin's code takes part, so that nothing is cached."""
        if not all(probe.is_built_in for probe in (*self._contrasted, *self._mapped, *self._grid)):
            return None
        grid = self.grid_engine and ("grid", self.grid_engine.key(settings))
        return self.contrasted, self.contrasts_all, grid, self.wants_maps

    def with_study(self, report: Report, evidence: Evidence, alpha: float) -> Report:
        return replace(
            report,
            contrasts=self._contrasts(evidence),
            study=self._study(self.grid_engine, evidence, alpha) if self.grid_engine else None,
            attention=activation_maps(self._mapped[0].views[0], evidence) if self.wants_maps else None,
        )

    @property
    def _contrasted(self) -> list[Probe]:
        """The region itself, then its filtered probes."""
        return [self.catalogue.probe(self.contrasted + filters) for filters in _CONTRASTS] if self.contrasted else []

    @property
    def _grid(self) -> list[Probe]:
        return [self.grid_engine.probe(name, self.catalogue) for name in _GRID] if self.grid_engine else []

    @property
    def _mapped(self) -> list[Probe]:
        return [self.catalogue.probe("full")] if self.wants_maps else []

    def _contrasts(self, evidence: Evidence) -> tuple[Contrast, ...]:
        if not (probes := self._contrasted):
            return ()
        if not self.contrasts_all:
            evidence = evidence.of_part(a_few(evidence.sample.judged))
        if not evidence.can_be_judged:
            return ()
        plain, *filtered = _each(FROZEN, lambda probe: FROZEN.unshuffled(probe, evidence), probes)
        return tuple(contrast(probe.name, plain, views) for probe, views in zip(probes[1:], filtered, strict=True))

    def _study(self, engine: Engine, evidence: Evidence, alpha: float) -> Study:
        scored = _each(engine, lambda probe: next(iter(engine.held_out(probe, evidence))), self._grid)
        held_out = dict(zip(_GRID, scored, strict=True))
        contrasts = {
            name: contrast(name, [held_out[name.partition("+")[0]]], [filtered])
            for name, filtered in held_out.items()
            if "+" in name
        }
        views = held_out | ensembles(held_out)
        rows = tuple(judge(name, [view], evidence.classes, Standard(alpha)) for name, view in views.items())
        return Study(rows, tuple(contrasts.values()), paper_reading(contrasts))


def _each(engine: Engine, work: Callable[[Probe], T], probes: Sequence[Probe]) -> list[T]:
    """Heads are fitted side by side. Trained probes take turns on their one device."""
    return list(map(work, probes) if engine.is_slow else side_by_side(work, probes))
