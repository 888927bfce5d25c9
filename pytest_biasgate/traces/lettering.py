"""Text burnt into one image, wherever it is.

Lettering in a scene is lit by the scene's light and blurred by the lens. Text that was drawn on afterwards is level,
as sharp as the pixels allow, and nearly pure white or black.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import grey_of
from pytest_biasgate.traces.ink import LEAST_SIDE, Layer, finest_layers, half_of, thin_strokes
from pytest_biasgate.traces.rules import by_answers
from pytest_biasgate.traces.trace import Trace

TEXT = Trace("text", "mark", "has burnt-in text", "Use originals without it, or crop that part from every class alike.")

_INKED = 125
_LETTER_GAP = np.ones((1, 7), np.uint8)
_SMALLEST_WORD = np.ones((3, 9), np.uint8)


def _layers(picture: Picture) -> Iterator[Layer]:
    """Halved again and again, so that strokes of any width are thin at some size."""
    layers = finest_layers(picture)
    yield from layers
    while min(layers[0].grey.shape) >= 4 * LEAST_SIDE:
        layers = [thin_strokes(half_of(layer.grey)) for layer in layers]
        yield from layers


def _is_text(grey: Array, ink: Array, left: int, top: int, width: int, height: int) -> bool:
    columns = slice(left, left + width)
    levels = grey[top : top + height, columns]
    if levels.max() < 200:
        return False
    word = ink[top : top + height, columns]
    is_inked = word > _INKED
    strokes = np.count_nonzero(is_inked[:, 1:] > is_inked[:, :-1]) / height
    if strokes < 2:
        return False
    near = 2 + max(3, height // 2)
    above, below = ink[max(top - near, 0) : max(top - 2, 0), columns], ink[top + height + 2 :][: near - 2, columns]
    clutter = max(cv2.mean(above)[0], cv2.mean(below)[0]) / cv2.mean(word)[0]
    if clutter > 0.6:
        return False
    is_opaque = word[is_inked].mean() > 194 and is_inked.mean() < 0.4
    is_long = width > max(3.5 * height, 18)
    is_crisp = cv2.norm(word[:, 1:], word[:, :-1], cv2.NORM_L1) > 62 * word.size
    is_pure = np.mean(levels[is_inked] >= 238) > 0.2
    return bool(is_opaque or (is_long and is_crisp and is_pure))


def _has_a_lone_marker(layer: Layer) -> bool:
    """A letter or two in the margin of a smooth image, such as a radiograph's L, is the only bright ink there."""
    is_opaque = (layer.ink > 170).view(np.uint8)
    left, top, width, height = cv2.boundingRect(is_opaque)
    rows, columns = layer.ink.shape
    if not (6 <= height <= rows / 6 and height / 3 <= width <= columns / 3):
        return False
    is_in_the_margin = max(abs((top + height / 2) / rows - 0.5), abs((left + width / 2) / columns - 0.5)) > 0.25
    is_inked = layer.ink[top : top + height, left : left + width] > _INKED
    is_alone = is_inked.sum() > 0.5 * np.count_nonzero(layer.ink > _INKED)
    return bool(is_in_the_margin and is_alone and is_inked.any(axis=1).all() and 0.15 < is_inked.mean() < 0.7)


def _has_text(layer: Layer) -> bool:
    grey, ink = layer
    joined = cv2.morphologyEx((ink > _INKED).view(np.uint8), cv2.MORPH_CLOSE, _LETTER_GAP)
    words = cv2.morphologyEx(joined, cv2.MORPH_OPEN, _SMALLEST_WORD)
    boxes = map(cv2.boundingRect, cv2.findContours(words, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    return any(
        _is_text(grey, ink, left, top, width, height)
        for left, top, width, height in boxes
        if 4 <= height <= 30 and width >= max(12, 1.5 * height)
    )


def _is_a_drawing(grey: Array) -> bool:
    """On a page, strokes are the subject."""
    some = cv2.resize(grey, (32, 32), interpolation=cv2.INTER_NEAREST)
    return bool(np.count_nonzero((some > 20) & (some < 235)) < 0.12 * some.size)


def burnt_in_text(picture: Picture) -> Array:
    grey = grey_of(picture)
    if min(grey.shape) < LEAST_SIDE or _is_a_drawing(grey):
        return np.array([np.nan])
    return np.array([_has_a_lone_marker(finest_layers(picture)[0]) or any(map(_has_text, _layers(picture)))], float)


LETTERING = by_answers("burnt-in text", burnt_in_text, [TEXT])
