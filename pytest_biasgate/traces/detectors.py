"""Every detector that the `traces` check runs."""

from pytest_biasgate.traces.borders import BORDERS
from pytest_biasgate.traces.headers import HEADERS
from pytest_biasgate.traces.learned import LEARNED
from pytest_biasgate.traces.lettering import LETTERING
from pytest_biasgate.traces.levels import LEVELS
from pytest_biasgate.traces.masks import MASKS
from pytest_biasgate.traces.overlays import OVERLAYS

DETECTORS = (HEADERS, BORDERS, MASKS, OVERLAYS, LETTERING, LEVELS, LEARNED)
