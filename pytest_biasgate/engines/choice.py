"""The engines, by their setting and by the name of a row."""

from pytest_biasgate.engines.engine import Engine
from pytest_biasgate.engines.frozen import FrozenEngine
from pytest_biasgate.engines.trained import TrainedEngine
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.probes.views import Probe

FROZEN = FrozenEngine()
ENGINES: dict[str, Engine] = {"train": TrainedEngine(), "fast": FROZEN}  # the one with no prefix goes last


def engine_and_probe(row: str, catalogue: Catalogue) -> tuple[Engine, Probe]:
    engine = next(engine for engine in ENGINES.values() if row.startswith(engine.prefix))
    return engine, engine.probe(row.removeprefix(engine.prefix), catalogue)
