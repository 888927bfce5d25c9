"""The frozen network that the settings ask for. Its weights are not read until a run needs them."""

from pytest_biasgate.cache import Cache, key_of
from pytest_biasgate.engines.fast import Network
from pytest_biasgate.engines.hardware import frozen_runtime
from pytest_biasgate.engines.vgg import Vgg
from pytest_biasgate.engines.weights import load_weights, weights_key
from pytest_biasgate.settings import Settings


class Model:
    def __init__(self, settings: Settings, cache: Cache) -> None:
        self._runtime, self._source, self._cache = frozen_runtime(settings.device), settings.weights, cache
        self.key = key_of("network", self._runtime, weights_key(settings.weights))

    def network(self, depth: int) -> Network:
        weights = load_weights(self._source, depth, self._cache)
        return Network(self._runtime, Vgg("keras" if self._runtime.uses_keras else "numpy", self.key, weights))
