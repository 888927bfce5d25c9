"""The `fast` engine's network: views in, pooled VGG16 features out."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.engines import keras_worker
from pytest_biasgate.engines.hardware import Runtime
from pytest_biasgate.engines.vgg import Vgg


@dataclass(frozen=True)
class Network:
    runtime: Runtime
    vgg: Vgg

    def features(self, depth: int, views: Sequence[Array]) -> list[Array]:
        """Half precision is what the cache keeps, so fresh and cached runs see the same numbers."""
        by_shape = defaultdict(list)
        for row, view in enumerate(views):
            by_shape[view.shape].append(row)
        pooled: dict[int, Array] = {}
        for rows in by_shape.values():
            batch = self._run(self.vgg.features, depth, np.array([views[row] for row in rows]))
            pooled.update(zip(rows, batch.clip(0, 6e4).astype(np.float16), strict=True))
        return [pooled[row] for row in range(len(views))]

    def activations(self, depth: int, views: Array) -> list[Array]:
        return list(self._run(self.vgg.activations, depth, views))

    def _run(self, method: Callable[[int, Array], Any], depth: int, views: Array) -> Any:
        if self.runtime.uses_keras:
            return keras_worker.call(self.runtime, method, depth, views)
        return method(depth, views)
