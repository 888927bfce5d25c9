"""What the `probes` setting selects."""

from collections.abc import Sequence

from pytest_biasgate.errors import SettingError
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.probes.views import Probe
from pytest_biasgate.settings import Settings

TRACES = "traces"  # it looks at pixels as the probes do, and so is selected with them


def selected(settings: Settings, catalogue: Catalogue) -> Sequence[str]:
    return settings.probes or (*catalogue.default_probes, TRACES)


def configured_probes(settings: Settings, catalogue: Catalogue) -> list[Probe]:
    return [catalogue.probe(name) for name in selected(settings, catalogue) if name != TRACES]


def alpha_of_each(settings: Settings, catalogue: Catalogue) -> float:
    """Trained probes take no share from the frozen ones, so that adding them never weakens the gate."""
    names = selected(settings, catalogue)
    gating = [name for name in names if name == TRACES or catalogue.probe(name).gates]
    if not gating:
        raise SettingError(f"probes is {','.join(names)}, which never gates. Add a probe such as crop.")
    return settings.alpha / len(gating)
