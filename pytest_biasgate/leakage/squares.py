"""Operations on a stack of square grey images. Places in an image run from -1 to 1."""

import functools
from collections.abc import Iterator

import cv2
import numpy as np

from pytest_biasgate.arrays import Array

TURNS = 8  # four quarter turns, each also mirrored. The first leaves an image as it is
UNDOING = (0, 1, 6, 3, 4, 5, 2, 7)  # the turn that takes each one back
_PIXELS_AT_ONCE = 2**16  # few enough to stay in the CPU's cache


def batches(count: int, side: int) -> Iterator[slice]:
    size = _PIXELS_AT_ONCE // side**2
    return (slice(start, start + size) for start in range(0, count, size))


def turned(squares: Array, turn: int, axes: tuple[int, int] = (-2, -1)) -> Array:
    quarters, is_mirrored = divmod(turn, 2)
    return np.rot90(np.flip(squares, axes[1]) if is_mirrored else squares, quarters, axes)


def shrunk(squares: Array, side: int) -> Array:
    tall = squares.reshape(-1, squares.shape[-1])
    while tall.shape[1] > side:
        tall = cv2.resize(tall, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return tall.reshape(-1, side, side)


def blurred(squares: Array, sigma: float) -> Array:
    weights = gaussian_weights(squares.shape[-1], squares.shape[-1], sigma)
    return np.asarray(weights @ (squares.reshape(-1, len(weights)) @ weights.T).reshape(squares.shape))


@functools.cache
def gaussian_weights(count: int, side: int, sigma: float) -> Array:
    """Rows that average `side` pixels around `count` evenly spaced places."""
    offsets = (np.arange(count)[:, None] + 0.5) * side / count - (np.arange(side) + 0.5)
    weights = np.exp(-0.5 * (offsets / sigma) ** 2)
    weights[weights < 1e-4] = 0  # the tiniest floats are slow to multiply
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


@functools.cache
def places(side: int, margin: int = 0) -> Array:
    """Three rows, x, y and 1, with a column for each pixel inside the margin."""
    steps = ((2 * np.arange(side) + 1) / side - 1)[margin : side - margin]
    x, y = np.meshgrid(steps, steps)
    return np.array([x.ravel(), y.ravel(), np.ones(x.size)], np.float32)


def similarities(angles: Array, zooms: Array | float = 1, shifts: Array | float = 0) -> Array:
    """A 2×3 warp for each angle."""
    cos, sin = zooms * np.cos(angles), zooms * np.sin(angles)
    warps = np.zeros((len(angles), 2, 3), np.float32)
    warps[:, :, :2] = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
    warps[:, :, 2] = shifts
    return warps


def sampled(squares: Array, warps: Array, where: Array) -> Array:
    """Each square's values where its 2×3 warp takes these places. Beyond an edge, the edge goes on."""
    count, side, _ = squares.shape
    in_pixels = warps * (side / 2)
    in_pixels[:, :, 2] += (side - 1) / 2
    across, down = in_pixels[:, 0] @ where, (in_pixels[:, 1] @ where).clip(0, side - 1)
    down += side * np.arange(count, dtype=np.float32)[:, None]
    return cv2.remap(squares.reshape(-1, side), across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def is_inside(warps: Array, where: Array, edge: float = 1) -> Array:
    """Whether each warp takes each place to within `edge` of the centre."""
    return np.asarray(np.maximum(np.abs(warps[:, 0] @ where), np.abs(warps[:, 1] @ where)) < edge)
