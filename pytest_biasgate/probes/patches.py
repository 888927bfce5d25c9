"""The paper's views: corners and scrambled tiles."""

from collections.abc import Sequence

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Header, Picture
from pytest_biasgate.probes.views import halved, standard

PATCH = 20
CORNERS = {"top left": (0, 0), "top right": (0, 1), "bottom left": (1, 0), "bottom right": (1, 1)}
_FINEST_KEPT_TILE = 8


def patch_side(height: int, width: int) -> int:
    """A sixth of a small image's side, where 20 pixels would reach the subject."""
    return max(1, min(PATCH, height // 6, width // 6))


def small_image_notes(headers: Sequence[Header]) -> tuple[str, ...]:
    side = int(np.median([patch_side(header.height, header.width) for header in headers]))
    if side == PATCH:
        return ()
    return (f"The images are small, so a corner is {side}×{side} pixels, not {PATCH}×{PATCH}.",)


def corner_of(pixels: Array, where: str, side: int) -> Array:
    bottom, right = CORNERS[where]
    return pixels[slice(-side, None) if bottom else slice(side), slice(-side, None) if right else slice(side)]


def corner(where: str, size: int | None, picture: Picture) -> Array:
    """A corner at the file's own resolution. A smaller patch is enlarged, so that its shape says nothing."""
    patch = corner_of(picture.pixels, where, size or patch_side(*picture.pixels.shape[:2]))
    return cv2.resize(patch, (size or PATCH,) * 2, interpolation=cv2.INTER_NEAREST)


def scrambled(pixels: Array, tile: int, across: int, seed: int) -> Array:
    """`across` × `across` of a square image's tiles, drawn without repeats."""
    count = len(pixels) // tile
    drawn = np.random.default_rng(seed).choice(count**2, across**2, replace=False)
    tiles = pixels[: count * tile, : count * tile].reshape(count, tile, count, tile * 3).swapaxes(1, 2)
    chosen = tiles.reshape(count**2, -1).take(drawn, axis=0).reshape(across, across, tile, tile * 3)
    return chosen.swapaxes(1, 2).reshape(across * tile, across * tile, 3)


def whole_scramble(tile: int, picture: Picture) -> Array:
    return scrambled(standard(picture), tile, 224 // tile, picture.seed)


def scramble_window(tile: int, picture: Picture) -> Array:
    """Part of the scrambled image: enough to show what is spread over it, and too little for a local feature."""
    if tile < _FINEST_KEPT_TILE:
        window = scrambled(standard(picture), tile, 48 // tile, picture.seed)
        # So many tiles would include a few of any scratch or lesion, which is the subject. Clip the extremes.
        channels = np.ascontiguousarray(window.reshape(-1, 3).T)
        tail = channels.shape[1] // 50
        ranked = np.partition(channels, (tail, -1 - tail))
        return np.asarray(channels.clip(ranked[:, [tail]], ranked[:, [-1 - tail]]).T.reshape(window.shape))
    across = min(224 // tile, max(3, 64 // tile))
    return scrambled(halved(picture), tile // 2, across, picture.seed)
