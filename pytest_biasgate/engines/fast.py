"""The `fast` engine's side of the worker: views in, pooled VGG16 features out."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.cache import Cache, key_of
from pytest_biasgate.engines.hardware import frozen_runtime
from pytest_biasgate.engines.weights import load_weights, weights_key
from pytest_biasgate.engines.worker import worker_for
from pytest_biasgate.settings import Settings


class Network:
    def __init__(self, settings: Settings, cache: Cache) -> None:
        runtime = frozen_runtime(settings.device)
        self.worker = worker_for(runtime)
        self.key = key_of("network", runtime, weights_key(settings.weights))
        self._source, self._cache, self._loaded = settings.weights, cache, 0

    def features(self, layers: int, views: Sequence[Array]) -> list[Array]:
        """Half precision is what the cache keeps, so fresh and cached runs see the same numbers."""
        by_shape = defaultdict(list)
        for row, view in enumerate(views):
            by_shape[view.shape].append(row)
        pooled: dict[int, Array] = {}
        for rows in by_shape.values():
            batch = self._run("vgg.features", layers, np.array([views[row] for row in rows]))
            pooled.update(zip(rows, batch.clip(0, 6e4).astype(np.float16), strict=True))
        return [pooled[row] for row in range(len(views))]

    def activations(self, layers: int, views: Array) -> list[Array]:
        return list(self._run("vgg.activations", layers, views))

    def _run(self, function: str, layers: int, views: Array) -> Any:
        if layers > self._loaded:
            self.worker.call("vgg.load", self.key, load_weights(self._source, layers, self._cache))
            self._loaded = layers
        return self.worker.call(function, self.key, layers, views)
