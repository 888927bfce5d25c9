"""What a probe is made of."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture

T = TypeVar("T")
Cut = Callable[[Picture], Any]  # gives an array, or a few named numbers
Filter = Callable[[Array], Array]
# network: pixels for VGG16. trees: a few numbers. pattern: a map, weighed whole. marks: a map's telling cells.
Learner = Literal["network", "trees", "pattern", "marks"]

SMALL_IMAGE = 64  # below this side the subject reaches almost to the edge, and the probes keep further out
LARGEST_VIEW = 96


class Tolerance(NamedTuple):
    """The separation d′ that clean datasets stay under, with two classes and with very many."""

    two_classes: float
    many_classes: float


@dataclass(frozen=True, eq=False)
class View:
    """One thing to learn the label from. Its name is unique, and keys its features in the cache."""

    name: str
    cut: Cut
    learner: Learner = "network"
    depth: int = 2  # how many of VGG16's convolutions it passes through


@dataclass(frozen=True)
class Region:
    """Builds its views from the number after the colon in a probe's name, if there is one."""

    views: Callable[[int | None], tuple[View, ...]]
    tolerance: Tolerance | None  # None: never gates
    description: str
    sizes: range = range(0)
    cue: str | None = None  # the kind of capture fault that it looks for; None if it shows the scene
    filters: Literal["view", "picture", "none"] = "view"  # what a filter applies to


@dataclass(frozen=True)
class Probe:
    name: str
    region: Region
    views: tuple[View, ...]
    is_built_in: bool

    @property
    def gates(self) -> bool:
        return self.region.tolerance is not None


def once(compute: Callable[[Picture], T]) -> Callable[[Picture], T]:
    """Work that several views of one picture share."""

    @functools.wraps(compute)
    def shared(picture: Picture) -> T:
        if compute not in picture.memo:
            picture.memo[compute] = compute(picture)
        result: T = picture.memo[compute]
        return result

    return shared


def resized(pixels: Array, side: int) -> Array:
    # Halving is several times quicker than averaging by any other factor.
    while min(pixels.shape[:2]) >= 4 * side:
        height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
        pixels = cv2.resize(pixels[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    if pixels.shape[:2] == (side, side):
        return pixels
    shrinks = min(pixels.shape[:2]) >= side
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def as_rgb(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def as_grey(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


@once
def grey_of(picture: Picture) -> Array:
    return as_grey(picture.pixels)


@once
def standard(picture: Picture) -> Array:
    """The picture in RGB, at the paper's 224×224."""
    return as_rgb(resized(picture.pixels, 224))


@once
def halved(picture: Picture) -> Array:
    return resized(standard(picture), 112)


@once
def halved_grey(picture: Picture) -> Array:
    return as_grey(halved(picture))


def is_small(pixels: Array) -> bool:
    return bool(min(pixels.shape[:2]) < SMALL_IMAGE)


def as_bytes(pixels: Array) -> Array:
    return pixels if pixels.dtype == np.uint8 else pixels.round().clip(0, 255).astype(np.uint8)


def thumbnail(picture: Picture) -> Array:
    return as_bytes(resized(halved_grey(picture), 56))


def network_input(view: Array) -> Array:
    """Shrinking comes after the filters, so that they work at the file's own resolution."""
    return as_rgb(resized(view, LARGEST_VIEW) if max(view.shape[:2]) > LARGEST_VIEW else view.copy())
