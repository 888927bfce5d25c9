"""Traces of the sensor and of processing. All are read near the edges, at the file's own resolution."""

import functools
from typing import NamedTuple

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.patches import CORNERS, corner_of, patch_side
from pytest_biasgate.probes.views import as_rgb, grey_of, is_small, once

_TILE = 16  # JPEG's grid, with its colour at half resolution
_MOST_TILES = 64
_TINY = 1e-4  # under the logarithms; small enough for the noise of 12-bit images
_BRIGHTNESS_AND_COLOUR = np.array([[0.299, 0.587, 0.114], [-0.408, -0.408, 0.816]], np.float32)

_COSINES = cv2.dct(np.eye(8, dtype=np.float32), flags=cv2.DCT_ROWS).T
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
    height, width = picture.pixels.shape[:2]
    if is_small(picture.pixels):
        side = patch_side(height, width)
        patches = np.array([as_rgb(corner_of(picture.pixels, where, side)) for where in CORNERS])
        pixels = np.pad(patches, [(0, 0), (0, _TILE - side), (0, _TILE - side), (0, 0)], "symmetric")
    else:
        rows, columns = _margin_tiles(height, width)
        whole = picture.pixels[: height - height % _TILE, : width - width % _TILE]
        chosen = whole.reshape(height // _TILE, _TILE, width // _TILE, -1)[rows, :, columns]
        pixels = as_rgb(chosen.reshape(-1, _TILE, *whole.shape[2:])).reshape(-1, _TILE, _TILE, 3)
    planes = (_BRIGHTNESS_AND_COLOUR @ pixels.reshape(-1, 3).astype(np.float32).T).reshape(2, -1, _TILE, _TILE)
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
    strip = np.hstack([tiles.pixels[tile] for tile in (flattest * 4)[:4]])
    residual = strip.astype(np.float32) - cv2.medianBlur(strip, 5)
    clear_of_seams = residual.reshape(_TILE, 2, 2, _TILE, 3)[2:-2, :, :, 2:-2].swapaxes(0, 1).reshape(24, 24, 3)
    return np.asarray(128 + 36 * np.arcsinh(4 * clear_of_seams.clip(-4, 4)))


@once
def grain(picture: Picture) -> Grain:
    tiles = _tiles(picture)
    flat = tiles.flattest_first[: max(2, len(tiles.flattest_first) // 8)]
    noise = np.sqrt(tiles.energy[:, flat, -1].mean(axis=1)).round(3)
    # JPEG zeroes terms of the blocks on its grid, and not of blocks that straddle it.
    straddling = tiles.planes[..., 4:12, 4:12].reshape(2, -1, 64) @ _BLOCK_TRANSFORM.T
    off_grid, on_grid = (np.log(np.abs(t[..., 1:]) + 0.2).mean(axis=(1, 2)) for t in (straddling, tiles.terms[:, ::3]))
    blockiness = np.exp(off_grid - on_grid).round(3)
    return Grain(*noise, *blockiness, *_banding(grey_of(picture)))


def _banding(grey: Array) -> list[float]:
    """How far the strongest period of the rows, and of the columns, stands above the others."""
    if is_small(grey):
        return [1, 1]
    peaks = []
    for lines in (grey.T, grey):
        depth = min(len(lines) // 4, 24)
        strips = np.concatenate([lines[:depth, :1024], lines[-depth:, :1024]]).astype(np.float32, order="C")
        profile = (strips[:, 1:] - strips[:, :-1]).clip(-4, 4).sum(axis=0)
        strengths = np.sort(np.abs(np.fft.rfft(profile)[len(profile) // 24 :])) + _TINY
        peaks.append(strengths[-1] / strengths[len(strengths) // 2])
    return peaks


@once
def falloff(picture: Picture) -> Array:
    """How detail fades from each band to the next at edges, which sharpening and resampling both change."""
    tiles = _tiles(picture)
    busy = tiles.flattest_first[len(tiles.flattest_first) // 2 :]
    return np.asarray(np.diff(np.log(tiles.energy[0, busy, :-1] + _TINY).mean(axis=0)))


@once
def sharpness(picture: Picture) -> tuple[float, float]:
    """Middling detail over coarse, and fine over middling, at the strongest edges and net of noise."""
    tiles = _tiles(picture)
    few = max(2, len(tiles.flattest_first) // 8)
    floor = tiles.energy[0, tiles.flattest_first[:few], -1].sum()
    edges = tiles.energy[0, tiles.flattest_first[-2 * few :]].sum(axis=0) / 2
    coarse, middling, fine = np.maximum(edges[[0, 3, 6]] - floor, 0) + _TINY
    return (middling / coarse) ** 0.5, (fine / middling) ** 0.5


def fixed_pattern(picture: Picture) -> Array:
    """The corners' grain with each pixel in its place, where a sensor's own pattern repeats from shot to shot."""
    grey = grey_of(picture)
    side = min(_TILE, patch_side(*grey.shape))
    patches = np.zeros((len(CORNERS), _TILE, _TILE), np.float32)
    patches[:, :side, :side] = [corner_of(grey, where, side) for where in CORNERS]
    strip = patches.reshape(-1, _TILE)
    residual = strip - cv2.blur(strip, (3, 3))
    # Flat areas count most, and a pattern comes out equally strong however few of them there are.
    trust = 1 / (cv2.blur(residual**2, (5, 5)) + 2)
    return np.asarray((residual * trust / trust.mean()).reshape(patches.shape)[:, 1:-1, 1:-1])
