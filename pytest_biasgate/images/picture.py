"""A decoded image, on the one scale that every probe expects."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.errors import SettingError

MAX_PIXELS = 120_000_000
Content = bytes | Array  # a file's bytes, or pixels


class Unreadable(Exception):
    """One image cannot be used. The message is the reason, and holds no file name."""


class Header(NamedTuple):
    """What a file says about itself, apart from its pixels."""

    width: int
    height: int
    format: str
    mode: str
    bits: int
    quantiser: float = 0  # mean step of a JPEG's brightness table
    encoding: str = ""
    maker: str = ""
    view: str = ""
    patient: str = ""  # a hash: the identifier itself is never kept


class Decoded(NamedTuple):
    """Pixels as the file has them: height × width, or height × width × (2 to 4) channels."""

    pixels: Array
    header: Header


class Scale(NamedTuple):
    """The values that stand for black and white in a dataset's deep or float images."""

    black: float
    white: float

    @classmethod
    def covering(cls, ranges: Iterable[tuple[float, float]]) -> "Scale":
        """One scale for all: stretching each image would hide differences in exposure, or invent them."""
        lows, highs = zip(*ranges, strict=True)
        black, peak = min(0.0, *lows), max(highs)
        if black < 0:
            return cls(black, max(peak, black + 1e-6))
        return cls(0, 1.0 if peak < 2 else 2.0 ** math.ceil(math.log2(peak + 1)) - 1)


@dataclass(frozen=True, eq=False)
class Picture:
    """RGB or grey in 0–255: bytes for 8-bit files, and floats, with all their detail, for deeper ones."""

    pixels: Array
    header: Header
    seed: int
    memo: dict[object, Any] = field(default_factory=dict, init=False)

    @property
    def area(self) -> int:
        return self.header.width * self.header.height


def refuse_if_huge(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Unreadable(f"{width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")


def as_picture(decoded: Decoded, scale: Scale | None, roi: tuple[float, ...] | None, seed: int) -> Picture:
    pixels = np.atleast_3d(_cropped(decoded.pixels, roi) if roi else decoded.pixels)
    alpha = None
    if pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
    if pixels.dtype != np.uint8:
        black, white = scale or Scale.covering([(0, _full_range(pixels))])
        pixels = np.subtract(pixels, black, dtype=np.float32)
        pixels *= 255 / (white - black)
        np.nan_to_num(pixels, copy=False, posinf=255, neginf=0)
    if alpha is not None:
        pixels = _over_white(pixels, alpha)
    header = decoded.header._replace(width=pixels.shape[1], height=pixels.shape[0])
    return Picture(np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), header, seed)


def _full_range(pixels: Array) -> float:
    return 65535 if pixels.dtype.kind in "iu" else 1


def _cropped(pixels: Array, roi: tuple[float, ...]) -> Array:
    height, width = pixels.shape[:2]
    units = (width, height, width, height) if max(roi) <= 1 else (1, 1, 1, 1)
    left, top, right, bottom = (round(edge * unit) for edge, unit in zip(roi, units, strict=True))
    if not (part := pixels[top:bottom, left:right]).size:
        raise SettingError(f"roi lies outside an image of {width}×{height} pixels.")
    return part


def _over_white(pixels: Array, alpha: Array) -> Array:
    """Colour stored under transparency is kept, as training loaders keep it. Where none is, white shows."""
    if alpha.min() == alpha.max() != 0:
        return pixels
    opaque = 255 if alpha.dtype == np.uint8 else max(float(alpha.max()), 1)
    blank = ~pixels.any(axis=2)
    shown = pixels.copy()
    shown[blank] = (255 - alpha[blank] * np.float32(255 / opaque))[:, None]
    return shown
