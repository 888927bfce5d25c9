"""The `fast` engine's network: views in, pooled VGG16 features out."""

import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.vgg.layers import Vgg


@dataclass(frozen=True)
class Network:
    vgg: Vgg
    run: Callable[..., Any] = operator.call  # or the `call` of Keras's worker

    def features(self, depth: int, views: Sequence[Array]) -> list[Array]:
        """Half precision is what the cache keeps, so fresh and cached runs see the same numbers."""
        by_shape = defaultdict(list)
        for row, view in enumerate(views):
            by_shape[view.shape].append(row)
        pooled: dict[int, Array] = {}
        for rows in by_shape.values():
            batch = self.run(self.vgg.features, depth, np.array([views[row] for row in rows]))
            pooled.update(zip(rows, batch.clip(0, 6e4).astype(np.float16), strict=True))
        return [pooled[row] for row in range(len(views))]

    def activations(self, depth: int, views: Array) -> list[Array]:
        return list(self.run(self.vgg.activations, depth, views))
