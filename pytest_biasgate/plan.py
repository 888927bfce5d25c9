"""What a run will do, settled before any image is read."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from pytest_biasgate.checks.check import Check
from pytest_biasgate.checks.probes import ProbeCheck
from pytest_biasgate.checks.selection import TRACES, alpha_of_each
from pytest_biasgate.engines.choice import ENGINES
from pytest_biasgate.errors import SettingError
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.evidence.gathering import Needs
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.probes.views import View, families_of
from pytest_biasgate.processes.threads import side_by_side
from pytest_biasgate.registry import Registry
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset
from pytest_biasgate.study.agenda import Agenda


@dataclass(frozen=True)
class Plan:
    settings: Settings
    catalogue: Catalogue
    checks: tuple[Check, ...]
    agenda: Agenda
    pictures: bool = False
    not_run: tuple[str, ...] = ()
    is_by_label: bool = False  # whether an image can have several labels

    @property
    def items(self) -> list[Check]:
        """The checks that get a test item."""
        return [check for check in self.checks if check.gates and not check.follows]

    @property
    def needs(self) -> Needs:
        views = [view for check in self.checks for view in check.views] + self.agenda.views
        batch_views = [view for check in self.checks for view in check.batch_views]
        chores = [check.prepare for check in self.checks]
        few_views = () if self.is_by_label else self.agenda.few_views
        return Needs(views, batch_views, few_views, self._open_views, chores, is_partial=bool(self.not_run))

    def _open_views(self, look: Evidence) -> list[View]:
        by_check = side_by_side(lambda check: check.open_views(look), self.checks)
        return [view for views in by_check for view in views] + self.agenda.views

    @property
    def lists_files(self) -> bool:
        return any(kind == "csv" for kind, _ in self.settings.report)

    @property
    def alpha(self) -> float:
        return alpha_of_each(self.settings, self.catalogue)

    @property
    def key(self) -> object:
        """Stands for the plan in the cache. None if a plugin's code takes part, since that can change unseen."""
        keys = [self.agenda.key(self.settings), *(check.key for check in self.checks)]
        measuring = {name: text for name, text in self.settings.measuring.items() if name != "since"}
        switches = self.settings.redact_paths, self.pictures, bool(self.not_run), bool(self.settings.baseline)
        return None if None in keys else (keys, measuring, switches)

    def on(self, dataset: Dataset) -> Self:
        """The plan for one run on a dataset."""
        return replace(self, checks=tuple(check.on(dataset) for check in self.checks))

    def shared_over(self, labels: int, registry: Registry) -> Self:
        """The plan with the share of alpha that each of so many labels gets."""
        settings = replace(self.settings, alpha=self.settings.alpha / labels)
        remade = {check.name: check for check in registry.checks(settings, self.catalogue)}
        # A probe that is only measured need not be among the configured checks.
        checks = (remade.get(check.name) or ProbeCheck(check.name, settings, self.catalogue) for check in self.checks)
        return replace(self, settings=settings, checks=tuple(checks), is_by_label=True)

    def only(self, names: Collection[str]) -> Self:
        """The plan for some of its items."""
        left_out = [check for check in self.items if check.name not in names]
        checks = tuple(check for check in self.checks if check not in left_out)
        agenda = _agenda(self.settings, self.catalogue, checks)
        return replace(self, checks=checks, agenda=agenda, not_run=tuple(check.name for check in left_out))

    def measuring(self, probe: str) -> Self:
        """One probe's figures, with no baseline."""
        return self._bare(Agenda(self.catalogue), ProbeCheck(probe, self.settings, self.catalogue))

    def contrasting(self, region: str) -> Self:
        return self._bare(Agenda(self.catalogue, region, contrasts_all=True))

    def _bare(self, agenda: Agenda, *checks: Check) -> Self:
        settings = replace(self.settings, baseline=None, update=False, report=())
        followers = [check for check in self.checks if check.follows]
        return replace(self, settings=settings, checks=(*checks, *followers), agenda=agenda, pictures=False)


def plan_for(settings: Settings, registry: Registry, *, pictures: bool) -> Plan:
    catalogue = registry.catalogue()
    checks = tuple(registry.checks(settings, catalogue))
    names = [check.name for check in checks]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise SettingError(f"Two checks are called {repeated[0]!r}.")
    thresholds = {
        family for name in (*names, *catalogue.default_probes, TRACES, "reliance") for family in families_of(name)
    }
    thresholds -= {check.name for check in checks if check.follows}
    if unknown := sorted(set(settings.threshold or ()) - thresholds - {""}):
        raise SettingError(f"threshold names {unknown[0]!r}, which is not one of {', '.join(sorted(thresholds))}.")
    # Names and numbers can be burnt into a picture.
    pictures = pictures and not settings.redact_paths
    return Plan(settings, catalogue, checks, _agenda(settings, catalogue, checks), pictures)


def _agenda(settings: Settings, catalogue: Catalogue, checks: Collection[Check]) -> Agenda:
    names = {check.name for check in checks}
    return Agenda(
        catalogue,
        contrasted="crop" if {"crop", "crop+haar"} <= names else None,
        contrasts_all=settings.study,
        grid_engine=ENGINES[settings.engine] if settings.study else None,
        wants_maps=settings.study or "full" in names,
    )
