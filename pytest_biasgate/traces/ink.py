"""Strokes that look drawn on, as text and logos do."""

import functools
from typing import NamedTuple

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import as_bytes, as_grey, grey_of, once

LEAST_SIDE = 40  # a smaller image has no room for a mark beside its subject
_MOST_PIXELS = 2_500_000
_THIN = 4
_HEADROOM = np.array([20.0])  # added to the way to white, so that a faint stroke on near-white is not ink


class Layer(NamedTuple):
    """An image, or its negative, and its thin light strokes."""

    grey: Array
    ink: Array


def light_ink(grey: Array, widest: int) -> Array:
    """How much of the way from its background to white each stroke goes, out of 255."""
    background: Array = cv2.morphologyEx(grey, cv2.MORPH_OPEN, np.ones((widest + 1, widest + 1), np.uint8))
    return cv2.divide(grey - background, cv2.add(~background, _HEADROOM), scale=255)


def thin_strokes(grey: Array) -> Layer:
    return Layer(grey, light_ink(grey, _THIN))


def half_of(grey: Array) -> Array:
    height, width = grey.shape[0] // 2, grey.shape[1] // 2
    return cv2.resize(grey[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


@once
def finest_layers(picture: Picture) -> list[Layer]:
    """Light strokes, then dark. Light ones are sought in the strongest channel, so that coloured text is light too."""
    grey, pixels = grey_of(picture), picture.pixels
    while grey.size > _MOST_PIXELS and min(grey.shape) > LEAST_SIDE:
        pixels = half_of(pixels)
        grey = as_grey(pixels)
    strongest = functools.reduce(cv2.max, cv2.split(pixels))
    return [thin_strokes(as_bytes(strongest)), thin_strokes(~as_bytes(grey))]
