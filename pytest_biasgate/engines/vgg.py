"""Frozen VGG16 convolutions, in the worker process. `ops` is either `numpy_ops` or `keras_ops`."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any

import numpy as np

from pytest_biasgate.arrays import Array, Weights
from pytest_biasgate.cores import usable_cores

_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
_BLOCK_ENDS = (2, 4, 7)
_layers: dict[str, list[Callable[[Any], Any]]] = {}  # by the key of their weights
_threads = ThreadPoolExecutor(usable_cores())


def load(ops: ModuleType, key: str, weights: Weights) -> None:
    known = _layers.setdefault(key, [])
    known += [ops.rectified_convolution(kernel, bias) for kernel, bias in weights[len(known) :]]


def features(ops: ModuleType, key: str, depth: int, images: Array) -> Array:
    """The mean and deviation of each channel at the end of each block."""
    # Equal views go through once: blank corners, or a grey image's corner with and without `grey`.
    places: dict[bytes, int] = {}
    rows = [places.setdefault(image.tobytes(), len(places)) for image in images]
    distinct = np.frombuffer(b"".join(places), images.dtype).reshape(-1, *images.shape[1:])
    network, step = _moments(ops, key, depth), max(1, ops.PIXELS_AT_ONCE // images[0, ..., 0].size)

    def pooled(start: int) -> Array:
        batch = distinct[start : start + step].astype(np.float32)
        blocks = (map(np.asarray, moments) for moments in network(batch))
        return np.hstack([np.hstack([mean, np.sqrt(np.maximum(square - mean**2, 0))]) for mean, square in blocks])

    return np.concatenate(list(_threads.map(pooled, range(0, len(distinct), step))))[rows]


def activations(ops: ModuleType, key: str, depth: int, images: Array) -> list[Array]:
    """The maps that `features` pools."""
    return list(map(np.asarray, _blocks(ops, key, depth, images.astype(np.float32))))


@functools.cache
def _moments(ops: ModuleType, key: str, depth: int) -> Any:
    return ops.compiled(lambda images: list(map(ops.mean_and_mean_square, _blocks(ops, key, depth, images))))


def _blocks(ops: ModuleType, key: str, depth: int, images: Any) -> list[Any]:
    maps, blocks = (images - _MEAN) / _DEVIATION, []
    for number, layer in enumerate(_layers[key][:depth], 1):
        maps = layer(ops.max_pool(maps) if number - 1 in _BLOCK_ENDS else maps)
        if number in _BLOCK_ENDS or number == depth:
            blocks.append(maps)
    return blocks
