"""Frozen VGG16 convolutions. Imported in the worker process only."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from keras import ops

from pytest_biasgate.arrays import Array
from pytest_biasgate.engines.backend import Target, compiled
from pytest_biasgate.engines.hardware import usable_cores
from pytest_biasgate.engines.weights import Weights

_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
_BLOCK_ENDS = (2, 4, 7)
_weights: dict[str, Weights] = {}
_threads = ThreadPoolExecutor(usable_cores())


def normalised(images: Any) -> Any:
    return (ops.cast(images, "float32") - _MEAN) / _DEVIATION


def load(_: Target, key: str, weights: Weights) -> None:
    _weights[key] = max(weights, _weights.get(key, []), key=len)


def features(target: Target, key: str, layers: int, images: Array) -> Array:
    """The mean and deviation of each channel at the end of each block."""
    step = max(1, (2**22 if target.is_gpu else 2**14) // images[0, ..., 0].size)  # on a CPU, stay within its cache
    network = _pooling(key, layers, target.inference_dtype)

    def pool(start: int) -> Array:
        return np.asarray(network(images[start : start + step].astype(np.float32)))

    return np.concatenate(list(_threads.map(pool, range(0, len(images), step))))


def activations(target: Target, key: str, layers: int, images: Array) -> list[Array]:
    """The maps that `features` pools."""
    return list(map(np.asarray, _mapping(key, layers, target.inference_dtype)(images.astype(np.float32))))


@functools.cache
def _mapping(key: str, layers: int, dtype: str) -> Callable[[Any], Any]:
    return compiled(lambda images: _blocks(_weights[key][:layers], dtype, images))


@functools.cache
def _pooling(key: str, layers: int, dtype: str) -> Callable[[Any], Any]:
    def pooled(images: Any) -> Any:
        moments = []
        for block in _blocks(_weights[key][:layers], dtype, images):
            mean = ops.mean(block, axis=(1, 2))
            moments += [mean, ops.sqrt(ops.relu(ops.mean(block * block, axis=(1, 2)) - mean * mean))]
        return ops.concatenate(moments, axis=1)

    return compiled(pooled)


def _blocks(weights: Weights, dtype: str, images: Any) -> list[Any]:
    maps, blocks = ops.cast(normalised(images), dtype), []
    for number, (kernel, bias) in enumerate(weights, 1):
        if number - 1 in _BLOCK_ENDS:
            maps = ops.max_pool(maps, 2, 2, padding="same")
        maps = ops.conv(maps, ops.cast(kernel.transpose(2, 3, 1, 0), dtype), padding="same")
        maps = ops.relu(ops.add(maps, ops.cast(bias, dtype)))
        if number in _BLOCK_ENDS or number == len(weights):
            blocks.append(ops.cast(maps, "float32"))
    return blocks
