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
        maps, blocks = (images - _MEAN) / _DEVIATION, []
        for number, layer in enumerate(self._layers, 1):
            maps = layer(self.ops.max_pool(maps) if number - 1 in _BLOCK_ENDS else maps)
            if number in (*_BLOCK_ENDS, len(self._layers)):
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
        places: dict[bytes, int] = {}
        rows = [places.setdefault(image.tobytes(), len(places)) for image in images]
        distinct = np.frombuffer(b"".join(places), images.dtype).reshape(-1, *images.shape[1:]).astype(np.float32)
        network = self._to_depth(depth)
        step = max(1, network.ops.PIXELS_AT_ONCE // images[0, ..., 0].size)
        batches = (network.moments(distinct[start : start + step]) for start in range(0, len(distinct), step))
        return np.vstack([np.hstack([_mean_and_deviation(*block) for block in batch]) for batch in batches])[rows]

    def activations(self, depth: int, images: Array) -> list[Array]:
        """The maps that `features` pools."""
        return list(map(np.asarray, self._to_depth(depth).blocks(images.astype(np.float32))))

    def _to_depth(self, depth: int) -> _Convolutions:
        if (key := (self.library, self.key, depth)) not in _built:
            _built[key] = _Convolutions(self.library, self.weights[:depth])
        return _built[key]


def _mean_and_deviation(mean: Array, mean_square: Array) -> Array:
    return np.hstack([mean, np.sqrt(np.maximum(mean_square - mean**2, 0))])
