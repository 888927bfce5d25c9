"""The frozen network's operations on a CPU. A small dataset is judged in less time than Keras takes to import.

A 3×3 convolution is Winograd's F(5×5, 3×3) (Lavin and Gray 2016), which needs 49 products a tile in place of 225.
No matrix spans two images: BLAS rounds a row by its place, and features must not depend on their batch.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pytest_biasgate.arrays import Array

PIXELS_AT_ONCE = 6400  # more would leave the CPU's cache
_TILE, _TERMS = 5, 7
_POINTS = (0, 1, -1, 2, -2, 0.5)
_CONSTANT_TERM = _POINTS.index(1) * (_TERMS + 1)  # it reaches every pixel of its tile with weight one


def _evaluation(coefficients: int) -> Array:
    """From a polynomial to its values at the points and at infinity."""
    return np.vstack([np.vander(_POINTS, coefficients, increasing=True), np.eye(coefficients)[-1]])


_TO_TERMS = np.linalg.inv(_evaluation(_TERMS)).T.astype(np.float32, order="C")
_FROM_TERMS = _evaluation(_TILE).T.astype(np.float32, order="C")


def compiled(network: Callable[[Array], list[Array]]) -> Callable[[Array], list[Array]]:
    """A batch is stored one colour after another, since NumPy is slow along an axis of three."""
    return lambda images: network(np.ascontiguousarray(images.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1))


def rectified_convolution(kernel: Array, bias: Array) -> Callable[[Array], Array]:
    convolve = (_winograd if kernel.shape[1] > 3 else _direct)(kernel, bias)  # RGB does not repay the transforms

    def layer(maps: Array) -> Array:
        sums = convolve(maps)
        np.maximum(sums, np.zeros_like(sums[0, 0]), out=sums)  # vectorised for a row, but not for a scalar
        return sums[:, : maps.shape[1], : maps.shape[2]]

    return layer


def max_pool(maps: Array) -> Array:
    """Rectified maps are never negative, so an odd side can be filled up with zeros."""
    even = _padded(maps, 2, border=0) if maps.shape[1] % 2 or maps.shape[2] % 2 else maps
    rows = np.maximum(even[:, ::2], even[:, 1::2])
    return np.asarray(np.maximum(rows[:, :, ::2], rows[:, :, 1::2]))


def mean_and_mean_square(maps: Array) -> tuple[Array, Array]:
    area = maps.shape[1] * maps.shape[2]
    return maps.sum(axis=1).sum(axis=1) / area, np.einsum("iyxc,iyxc->ixc", maps, maps).sum(axis=1) / area


def _direct(kernel: Array, bias: Array) -> Callable[[Array], Array]:
    weights = np.vstack([kernel.reshape(len(bias), -1).T, bias])

    def convolve(maps: Array) -> Array:
        count, height, width, _ = maps.shape
        shifted = sliding_window_view(_padded(maps, 1), (height, width), axis=(1, 2)).transpose(0, 3, 1, 2, 4, 5)
        inputs = np.ones((count, len(weights), height * width), np.float32)
        inputs[:, :-1].reshape(shifted.shape)[:] = shifted
        return np.reshape(inputs.swapaxes(1, 2) @ weights, (count, height, width, -1))

    return convolve


def _winograd(kernel: Array, bias: Array) -> Callable[[Array], Array]:
    outputs, inputs, *_ = kernel.shape
    kernel_terms = np.kron(_evaluation(3), _evaluation(3)) @ kernel.transpose(2, 3, 1, 0).reshape(9, -1)
    weights = kernel_terms.reshape(-1, 1, inputs, outputs).astype(np.float32)

    def convolve(maps: Array) -> Array:
        terms = _to_terms(np.ascontiguousarray(_padded(maps, _TILE)))
        products = terms.reshape(len(weights), len(maps), -1, inputs) @ weights
        products[_CONSTANT_TERM] += bias
        return _from_terms(products.reshape(*terms.shape[:-1], outputs))

    return convolve


def _to_terms(maps: Array) -> Array:
    """Gives term down, term across, image, tile down, tile across, channel.

    The products read and write strided views, so no tile is ever copied.
    """
    count, height, width, channels = maps.shape
    down, across = height // _TILE, width // _TILE
    rows = _TO_TERMS @ _tiles_along(maps.reshape(count, height, -1))
    terms = np.empty((_TERMS, _TERMS, count, down, across, channels), np.float32)
    tiles = _tiles_along(rows.reshape(count, down, _TERMS, width, channels))
    np.matmul(_TO_TERMS, tiles, out=terms.transpose(2, 3, 0, 4, 1, 5))
    return terms


def _from_terms(terms: Array) -> Array:
    _, _, count, down, across, channels = terms.shape
    rows = _FROM_TERMS @ terms.reshape(_TERMS, _TERMS, count, -1).transpose(2, 1, 0, 3)
    tiles = rows.reshape(count, _TERMS, _TILE, down, across, channels).transpose(0, 3, 2, 4, 1, 5)
    return np.reshape(np.matmul(_FROM_TERMS, tiles, order="C"), (count, down * _TILE, across * _TILE, channels))


def _tiles_along(lines: Array) -> Array:
    """The last axis but one becomes two: overlapping tiles, and the lines of each."""
    return sliding_window_view(lines, _TERMS, axis=-2)[..., ::_TILE, :, :].swapaxes(-1, -2)


def _padded(maps: Array, multiple: int, border: int = 1) -> Array:
    """With its sides rounded up to a multiple, inside a border of zeros."""
    count, height, width, channels = maps.shape
    sides = (side + -side % multiple + 2 * border for side in (height, width))
    padded = np.zeros_like(maps, shape=(count, *sides, channels))
    padded[:, border : border + height, border : border + width] = maps
    return padded
