"""Traces of the sensor and of processing. All are read near the edges, at the file's own resolution."""

import functools
from typing import NamedTuple

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.datasets.picture import Picture
from pytest_biasgate.probes.patches import CORNERS, corner_of, patch_side
from pytest_biasgate.probes.views import SMALL_IMAGE, grey_of, once

_TILE = 16  # JPEG's grid, with its colour at half resolution
_MOST_TILES = 64
_TINY = 1e-4  # under the logarithms; small enough for the noise of 12-bit images
_BRIGHTNESS_AND_COLOUR = np.array([[0.299, 0.587, 0.114], [-0.408, -0.408, 0.816]], np.float32)

_COSINES = cv2.dct(np.eye(8, dtype=np.float32), flags=cv2.DCT_ROWS)
_BLOCK_TRANSFORM = np.kron(_COSINES, _COSINES)
_down, _across = np.divmod(np.arange(64), 8)
# Columns that average a block's terms: seven bands from coarse to fine, then the finest diagonal quarter.
_BANDS = np.array([*(np.maximum(_down, _across) == n for n in range(1, 8)), np.minimum(_down, _across) >= 4])
_BANDS = (_BANDS / _BANDS.sum(axis=1, keepdims=True)).T.astype(np.float32)


class Grain(NamedTuple):
    noise: float
    colour_noise: float
    blockiness: float
    colour_blockiness: float
    row_banding: float
    column_banding: float


class _Tiles(NamedTuple):
    pixels: Array  # tile, row, column, RGB
    planes: Array  # brightness or colour, tile, row, column
    terms: Array  # brightness or colour, 8×8 block, cosine term
    energy: Array  # brightness or colour, block, band
    flattest_first: Array  # the blocks that are neither constant nor clipped


@functools.lru_cache(maxsize=256)
def _margin_tiles(height: int, width: int) -> tuple[Array, Array]:
    tops, lefts = np.mgrid[0 : height - _TILE + 1 : _TILE, 0 : width - _TILE + 1 : _TILE]
    outer = (tops + _TILE <= height / 4) | (tops >= height * 0.75)
    outer |= (lefts + _TILE <= width / 4) | (lefts >= width * 0.75)
    chosen = np.random.default_rng(0).permutation(outer.sum())[:_MOST_TILES]
    return tops[outer][chosen] // _TILE, lefts[outer][chosen] // _TILE


@once
def _tiles(picture: Picture) -> _Tiles:
    height, width, _ = picture.pixels.shape
    if min(height, width) < SMALL_IMAGE:
        side = patch_side(height, width)
        patches = np.array([corner_of(picture.pixels, where, side) for where in CORNERS])
        pixels = np.pad(patches, [(0, 0), (0, _TILE - side), (0, _TILE - side), (0, 0)], "symmetric")
    else:
        rows, columns = _margin_tiles(height, width)
        whole = picture.pixels[: height - height % _TILE, : width - width % _TILE]
        pixels = whole.reshape(height // _TILE, _TILE, width // _TILE, _TILE, 3)[rows, :, columns]
    planes = (_BRIGHTNESS_AND_COLOUR @ pixels.reshape(-1, 3).astype(np.float32).T).reshape(
        2, -1, _TILE, _TILE
    )
    terms = planes.reshape(2, -1, 2, 8, 2, 8).swapaxes(3, 4).reshape(2, -1, 64) @ _BLOCK_TRANSFORM.T
    energy = terms**2 @ _BANDS
    texture, level = energy[0].sum(axis=1), terms[0, :, 0] / 8
    usable = (texture > 1e-6) & (level > 1) & (level < 252)
    order = np.argsort(np.where(usable, texture, np.inf), kind="stable")
    return _Tiles(pixels, planes, terms, energy, order[: max(usable.sum(), 4)])


def flat_residual(picture: Picture) -> Array:
    """What a median filter removes from the four flattest tiles, amplified around mid-grey."""
    tiles = _tiles(picture)
    flattest = list(dict.fromkeys((tiles.flattest_first // 4).tolist()))
    strip = tiles.pixels[np.resize(flattest, 4)].reshape(-1, _TILE, 3)
    residual = strip.astype(np.float32) - cv2.medianBlur(strip, 5)
    clear_of_seams = residual.reshape(2, 2, _TILE, _TILE, 3)[:, :, 2:-2, 2:-2]
    return np.asarray(128 + 36 * np.arcsinh(4 * clear_of_seams.clip(-4, 4))).swapaxes(1, 2).reshape(24, 24, 3)


@once
def grain(picture: Picture) -> Grain:
    tiles = _tiles(picture)
    flat = tiles.flattest_first[: max(2, len(tiles.flattest_first) // 8)]
    noise = np.sqrt(tiles.energy[:, flat, -1].mean(axis=1)).round(3)
    # JPEG zeroes terms of the blocks on its grid, and not of blocks that straddle it.
    straddling = tiles.planes[..., 4:12, 4:12].reshape(2, -1, 64) @ _BLOCK_TRANSFORM.T
    off_grid, on_grid = (
        np.log(np.abs(t[..., 1:]) + 0.2).mean(axis=(1, 2)) for t in (straddling, tiles.terms)
    )
    blockiness = np.exp(off_grid - on_grid).round(3)
    grey = grey_of(picture)
    return Grain(noise[0], noise[1], blockiness[0], blockiness[1], _banding(grey), _banding(grey.T))


def _banding(grey: Array) -> float:
    """How far the strongest period of the rows stands above the others."""
    height, width = grey.shape
    if min(height, width) < SMALL_IMAGE:
        return 1
    depth = min(width // 4, 32)
    strips = np.hstack([grey[:1024, :depth], grey[:1024, -depth:]], dtype=np.float32)
    profile = (strips[1:] - strips[:-1]).clip(-4, 4).mean(axis=1)
    strengths = np.sort(np.abs(np.fft.rfft(profile))[len(profile) // 24 :]) + _TINY
    return float(strengths[-1] / strengths[len(strengths) // 2])


@once
def falloff(picture: Picture) -> Array:
    """How detail fades from each band to the next at edges, which sharpening and resampling both change."""
    tiles = _tiles(picture)
    busy = tiles.flattest_first[len(tiles.flattest_first) // 2 :]
    return np.asarray(np.diff(np.log(tiles.energy[0, busy, :-1] + _TINY).mean(axis=0)))


def fixed_pattern(picture: Picture) -> Array:
    """The corners' grain with each pixel in its place, where a sensor's own pattern repeats from shot to shot."""
    grey = grey_of(picture)
    side = min(12, patch_side(*grey.shape))
    strip = np.zeros((len(CORNERS), 12, 12), np.float32)
    strip[:, :side, :side] = [corner_of(grey, where, side) for where in CORNERS]
    residual = strip.reshape(-1, 12) - cv2.blur(strip.reshape(-1, 12), (3, 3))
    evened = residual / np.sqrt(cv2.blur(residual**2, (3, 3)) + 0.1)
    return np.asarray(evened.reshape(-1, 12, 12)[:, 1:-1, 1:-1])
