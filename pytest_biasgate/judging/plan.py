"""Which probes a run is configured with, checked before any image is read."""

from dataclasses import dataclass

from pytest_biasgate.errors import SettingError
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.probes.views import Probe
from pytest_biasgate.settings import DEFAULT_PROBES, Settings
from pytest_biasgate.stats.limits import threshold_keys

TRAINED = "train:"
_PAPER_PROBES = ("crop", "scramble:1", "scramble:16", "scramble:32")


@dataclass(frozen=True)
class Plan:
    probes: dict[str, Probe]  # by the name of their row; trained ones begin with TRAINED
    alpha: float  # each probe's share
    catalogue: Catalogue

    def probe(self, name: str) -> Probe:
        """Any probe, configured or not."""
        return self.catalogue.probe(name.removeprefix(TRAINED), whole=name.startswith(TRAINED))

    @property
    def gating(self) -> list[str]:
        return [name for name, probe in self.probes.items() if probe.gates]


def plan_for(settings: Settings, catalogue: Catalogue) -> Plan:
    probes = {name: catalogue.probe(name) for name in settings.probes}
    gating = sum(probe.gates for probe in probes.values())
    if not gating:
        raise SettingError(f"probes is {','.join(probes)}, which never gates. Add a probe such as crop.")
    if settings.engine == "train":
        names = (
            _PAPER_PROBES if settings.probes == DEFAULT_PROBES else [n for n, p in probes.items() if is_trainable(p)]
        )
        probes |= {TRAINED + name: catalogue.probe(name, whole=True) for name in names}
    known = {key for name in (*probes, *DEFAULT_PROBES) for key in threshold_keys(name)}
    if unknown := sorted(set(settings.threshold or ()) - known):
        raise SettingError(f"threshold names {unknown[0]!r}, which is not one of {', '.join(sorted(known - {''}))}.")
    # Trained probes take no share from the fast ones, so that adding them never weakens the gate.
    return Plan(probes, settings.alpha / gating, catalogue)


def is_trainable(probe: Probe) -> bool:
    return [view.learner for view in probe.views] == ["network"]
