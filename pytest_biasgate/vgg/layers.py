"""Frozen VGG16 convolutions, written once over the operations of `numpy_ops` or `keras_ops`."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

import numpy as np

from pytest_biasgate.arrays import Array, Weights

_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
_BLOCK_ENDS = (2, 4, 7)


class _Convolutions:
    def __init__(self, library: str, weights: Weights) -> None:
        self.ops = ops = import_module(f"{__package__}.{library}_ops")
        self._layers = [ops.rectified_convolution(kernel, bias) for kernel, bias in weights]
        self.moments = ops.compiled(lambda images: list(map(ops.mean_and_mean_square, self.blocks(images))))

    def blocks(self, images: Any) -> list[Any]:
        maps = (images - _MEAN) / _DEVIATION
        blocks = []
        for number, layer in enumerate(self._layers, 1):
            if number - 1 in _BLOCK_ENDS:
                maps = self.ops.max_pool(maps)
            maps = layer(maps)
            if number in _BLOCK_ENDS or number == len(self._layers):
                blocks.append(maps)
        return blocks


_built: dict[tuple[str, str, int], _Convolutions] = {}


@dataclass(frozen=True)
class Vgg:
    """Plain data, so that it can be sent to a worker. Each process builds the layers once."""

    library: Literal["numpy", "keras"]
    key: str  # stands for the weights
    weights: Weights

    def features(self, depth: int, images: Array) -> Array:
        """The mean and deviation of each channel at the end of each block."""
        # Equal views go through once: blank corners, or a grey image's corner with and without `grey`.
        distinct, rows = _without_repeats(images)
        network = self._to_depth(depth)
        height, width = images.shape[1:3]
        step = max(1, network.ops.PIXELS_AT_ONCE // (height * width))
        batches = []
        for start in range(0, len(distinct), step):
            blocks = network.moments(distinct[start : start + step].astype(np.float32))
            batches.append(np.hstack([_mean_and_deviation(*block) for block in blocks]))
        return np.vstack(batches)[rows]

    def activations(self, depth: int, images: Array) -> list[Array]:
        """The maps that `features` pools."""
        return list(map(np.asarray, self._to_depth(depth).blocks(images.astype(np.float32))))

    def _to_depth(self, depth: int) -> _Convolutions:
        if (key := (self.library, self.key, depth)) not in _built:
            _built[key] = _Convolutions(self.library, self.weights[:depth])
        return _built[key]


def _without_repeats(images: Array) -> tuple[Array, list[int]]:
    """The distinct images, and each image's row among them."""
    places: dict[bytes, int] = {}
    rows = [places.setdefault(image.tobytes(), len(places)) for image in images]
    distinct = np.frombuffer(b"".join(places), images.dtype)
    return distinct.reshape(-1, *images.shape[1:]), rows


def _mean_and_deviation(mean: Array, mean_square: Array) -> Array:
    return np.hstack([mean, np.sqrt(np.maximum(mean_square - mean**2, 0))])
