"""An overlay that stays put while the scene changes. It is found from the sample alone, without labels.

At each place, the images whose ink stands out most there are compared. If several show the same shape, that is a
template, and every image is matched against it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import SMALL_IMAGE, View, as_bytes, as_grey, resized, standard
from pytest_biasgate.stats.folds import Design
from pytest_biasgate.traces.ink import LEAST_SIDE, finest_layers, light_ink
from pytest_biasgate.traces.trace import Detection, Detector, Trace

_ADVICE = "Use originals without it, or crop that part from every class alike, on disk or with roi."

V = 0
_SIDE = 108  # of the map of ink
_MAP_VALUES = _SIDE**2 // 6  # a float32 holds six of its 4-bit cells exactly
_THUMBNAIL = 9
_WINDOW = 12
_STRIDE = 6
_SLACK = 2  # cells by which an overlay may move each way
_SEEDS = 32
_LEAST_IMAGES = 8
_MOST_TRIES = 6
_PLACES = (("top left", "top", "top right"), ("left", "middle", "right"), ("bottom left", "bottom", "bottom right"))
_REACH = _WINDOW + 2 * _SLACK
_SHIFTS = sliding_window_view(np.arange(_REACH**2).reshape(_REACH, _REACH), (_WINDOW, _WINDOW)).reshape(-1, _WINDOW**2)
_FAINT = 0.6  # ink in a cell that noise could make
_WIDEST_STROKE = 14
_SQUARED = (np.arange(256) ** 2 // 255).astype(np.uint8)  # scenes are full of half-hearted strokes
_LEVELS = np.arange(256) - 128
_FOUR_BITS = (8 + 7 * np.sign(_LEVELS) * np.minimum(np.abs(_LEVELS) / 64, 1) ** 0.6).round().astype(np.uint8)


class _Box(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    @property
    def cells(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @property
    def from_the_middle(self) -> float:
        return max(abs(self.top + self.height / 2 - _SIDE / 2), abs(self.left + self.width / 2 - _SIDE / 2))


def _strongest(ink: Array) -> Array:
    """Shrunk to twice the map's side, keeping each stroke that is mostly opaque at its full strength."""
    reach = np.ones([-(-side // (2 * _SIDE)) for side in ink.shape], np.uint8)
    shrunk = cv2.resize(cv2.dilate(ink, reach), (2 * _SIDE, 2 * _SIDE), interpolation=cv2.INTER_NEAREST)
    return cv2.threshold(shrunk, 100, 0, cv2.THRESH_TOZERO)[1]


def ink_map(picture: Picture) -> Array:
    """Light ink less dark ink in each cell, then a thumbnail, and the length of the shorter side."""
    grey = cv2.resize(as_bytes(as_grey(standard(picture))), (2 * _SIDE, 2 * _SIDE))
    inks = [light_ink(side, _WIDEST_STROKE) for side in (grey, ~grey)]
    if min(picture.pixels.shape[:2]) > 3 * _SIDE:  # shrinking has faded the thinnest strokes
        inks = [np.maximum(ink, _strongest(layer.ink)) for ink, layer in zip(inks, finest_layers(picture), strict=True)]
    light, dark = (resized(cv2.LUT(ink, _SQUARED), _SIDE) for ink in inks)
    ink = cv2.subtract(light, dark, dtype=cv2.CV_16S)
    detail = cv2.addWeighted(ink, 1, cv2.blur(ink, (3, 3)), -1, 128, dtype=cv2.CV_8U)
    cells = cv2.LUT(detail, _FOUR_BITS).reshape(2, -1, 3)
    packed = (cells[0] << 4 | cells[1]) @ np.array([1, 2**8, 2**16], np.float32)
    return np.concatenate([packed, resized(grey, _THUMBNAIL).ravel(), [min(picture.pixels.shape[:2])]])


def _unpacked(rows: Array) -> Array:
    """The maps, from −7 to 7, with blank cells around them for the slack."""
    octets = rows[:, :_MAP_VALUES].astype("<u4").view(np.uint8).reshape(len(rows), -1, 4)
    pairs = cv2.cvtColor(octets, cv2.COLOR_RGBA2RGB).reshape(len(rows), -1, _SIDE).view(np.uint8)
    maps = np.full((len(rows), _SIDE + 2 * _SLACK, _SIDE + 2 * _SLACK), 8, np.uint8)
    maps[:, _SLACK : _SLACK + _SIDE // 2, _SLACK:-_SLACK] = pairs >> 4
    maps[:, _SLACK + _SIDE // 2 : -_SLACK, _SLACK:-_SLACK] = pairs & 15
    maps -= 8
    return maps.view(np.int8)


def _ink_by_block(maps: Array) -> Array:
    """The mean strength of ink in blocks of half a window's side."""
    strength = np.abs(maps[:, _SLACK:-_SLACK, _SLACK:-_SLACK]).view(np.uint8)
    strength *= strength
    blocks = _SIDE // _STRIDE
    rows = strength.reshape(-1, _STRIDE, _SIDE).sum(axis=1, dtype=np.uint16)
    sums = cv2.resize(rows, (blocks, len(rows)), interpolation=cv2.INTER_AREA)
    return sums.reshape(-1, blocks, blocks).astype(np.float32) / _STRIDE


def _square_sums(blocks: Array, side: int) -> Array:
    squares = sliding_window_view(np.eye(blocks.shape[1], dtype=np.float32), side, axis=0).sum(axis=2)
    return np.asarray(squares @ blocks @ squares.T)


def _prominence(blocks: Array) -> Array:
    """For each window, its ink beside that of the blocks around it."""
    inner = _square_sums(blocks, 2)
    outer = _square_sums(np.pad(blocks, ((0, 0), (2, 2), (2, 2)), "reflect"), 6) - inner
    return np.asarray(inner / 2**2 / (outer / (6**2 - 2**2) + 1))


def _without_lines(windows: Array) -> Array:
    """Level and upright lines are everywhere in scenes, and at the edges of padding."""
    windows = windows - windows.mean(axis=-1, keepdims=True)
    return np.asarray(windows - windows.mean(axis=-2, keepdims=True))


def _is_a_shape(template: Array) -> bool:
    """A line or an arc is none: its slopes all point one way."""
    down, across = np.gradient(template)
    slopes = (across + 1j * down) ** 2
    return bool(abs(slopes.sum()) < 0.6 * np.abs(slopes).sum())


def _shared_shape(regions: Array) -> tuple[float, Array]:
    """How alike the most alike of these regions are, when shifted to fit, and their mean."""
    count = len(regions)
    windows = regions.reshape(count, -1).T.astype(np.float32, order="C")[_SHIFTS]  # shift × cell × image
    lengths = np.sqrt(np.einsum("sci,sci->si", windows, windows) + (_FAINT * _WINDOW) ** 2)
    anchors = _without_lines(regions[:, _SLACK:-_SLACK, _SLACK:-_SLACK].astype(np.float32)).reshape(count, -1)
    likeness = anchors / lengths[len(_SHIFTS) // 2, :, None] @ windows / lengths[:, None]  # shift × anchor × image
    best = likeness.max(axis=0)
    support = np.sort(best)[:, -_LEAST_IMAGES:-1].mean(axis=1)  # the best of all is the anchor itself
    anchor = support.argmax()
    friends = np.argsort(best[anchor])[-_LEAST_IMAGES:]
    fitted = windows[likeness[:, anchor, friends].argmax(axis=0), :, friends]
    return float(support[anchor]), fitted.mean(axis=0).reshape(_WINDOW, _WINDOW)


def _match(maps: Array, template: Array, top: int, left: int) -> tuple[Array, Array]:
    """Each map's likeness to the template, at its best shift, and that shift."""
    height, width = template.shape
    region = maps[:, top : top + height + 2 * _SLACK, left : left + width + 2 * _SLACK]
    region = region.reshape(len(maps), -1).astype(np.float32)
    shape = _without_lines(template)
    shape /= np.linalg.norm(shape) + 1e-6
    weights = cv2.blur(shape**2, (3, 3))
    weights = np.minimum(weights / (0.25 * weights.max() + 1e-9), 1)
    kernels = np.zeros((2, 2 * _SLACK + 1, 2 * _SLACK + 1, height + 2 * _SLACK, width + 2 * _SLACK), np.float32)
    for down, across in np.ndindex(kernels.shape[1:3]):
        kernels[:, down, across, down : down + height, across : across + width] = shape, weights
    shapes, areas = kernels.reshape(2, -1, region.shape[1])
    likeness = region @ shapes.T / np.sqrt((region**2 + 1) @ areas.T)
    return likeness.max(axis=1), likeness.argmax(axis=1)


def _aligned(maps: Array, shifts: Array) -> Array:
    views = sliding_window_view(maps, (_SIDE, _SIDE), axis=(1, 2))
    return np.asarray(views[np.arange(len(maps)), *np.divmod(shifts, 2 * _SLACK + 1)])


@dataclass(frozen=True)
class _Overlay:
    template: Array
    top: int
    left: int
    least: float  # likeness

    def in_maps(self, maps: Array) -> Array:
        return _match(maps, self.template, self.top, self.left)[0] > self.least

    def in_rows(self, rows: Array) -> Array:
        return np.where(rows[:, -1] < LEAST_SIDE, np.nan, self.in_maps(_unpacked(rows)))

    @property
    def trace(self) -> Trace:
        height, width = self.template.shape
        place = _PLACES[(self.top + height // 2) * 3 // _SIDE][(self.left + width // 2) * 3 // _SIDE]
        where = "in the middle" if place == "middle" else f"at the {place}"
        return Trace("overlay", "mark", f"has the same mark {where}", _ADVICE)


def _chance(maps: Array, template: Array) -> float:
    """The likeness that scenes reach by chance, measured all over the frame."""
    some = maps[:: -(-len(maps) // 100)]
    tops, lefts = (np.linspace(0, _SIDE - side, 4).astype(int) for side in template.shape)
    likeness = np.array([_match(some, template, top, left)[0] for top in tops for left in lefts])
    return float(np.quantile(np.quantile(likeness, 0.96, axis=1), 0.75))


def _extent(mean: Array, top: int, left: int) -> _Box:
    """The box of the ink that is joined to the strongest in this window."""
    strength = cv2.blur(np.abs(mean), (3, 3))
    window = strength[top : top + _WINDOW, left : left + _WINDOW]
    row, column = np.unravel_index(window.argmax(), window.shape)
    is_ink = cv2.dilate((strength > 0.5 * window.max()).view(np.uint8), np.ones((3, 3), np.uint8))
    left, top, width, height = cv2.floodFill(is_ink, None, (left + int(column), top + int(row)), (2,))[3]
    return _Box(top, left, height, width)


def _is_a_border(maps: Array, box: _Box) -> bool:
    """The edge of a frame or a mask goes all round, or comes again on the far side."""
    mean = maps[:, _SLACK:-_SLACK, _SLACK:-_SLACK].mean(axis=0, dtype=np.float32)
    here, opposite = mean[box.cells], mean[::-1, ::-1][box.cells]
    comes_again = (here * opposite).sum() > 0.4 * (here**2).sum() and box.from_the_middle > _SIDE / 4
    return bool(comes_again or min(box.height, box.width) > 0.6 * _SIDE)


def _likeness_of_scenes(scenes: Array, box: _Box) -> float:
    """The mean correlation between these coarse pictures, outside the box."""
    top, left, height, width = np.array(box) * scenes.shape[1] / _SIDE
    is_outside = np.ones(scenes.shape[1:], bool)
    is_outside[int(top) : int(np.ceil(top + height)), int(left) : int(np.ceil(left + width))] = False
    values = scenes[:, is_outside] - scenes[:, is_outside].mean(axis=1, keepdims=True)
    values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-6
    return float((np.square(values.sum(axis=0)).sum() - len(values)) / (len(values) * (len(values) - 1)))


@dataclass(frozen=True)
class _Sample:
    rows: Array
    maps: Array
    blocks: Array

    def shared_shapes(self) -> Iterator[tuple[Array, int, int]]:
        """The likeliest templates and their places, no two side by side."""
        seeds = np.argpartition(-_prominence(self.blocks).transpose(1, 2, 0), min(_SEEDS, len(self.maps)) - 1)
        shapes, support = {}, np.zeros(seeds.shape[:2])
        for row, column in np.ndindex(support.shape):
            regions = self.maps[:, row * _STRIDE :, column * _STRIDE :][seeds[row, column, :_SEEDS], :_REACH, :_REACH]
            support[row, column], shapes[row, column] = _shared_shape(regions)
        while support.max() > 0.25:
            row, column = divmod(int(support.argmax()), support.shape[1])
            support[row, column] = 0
            if _is_a_shape(shapes[row, column]):
                support[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = 0
                yield shapes[row, column], row * _STRIDE, column * _STRIDE

    def may_be_the_subject(self, images: Array, box: _Box) -> bool:
        """Where the scene stays put too, only something small, far from the middle, counts as an overlay."""
        thumbnails = self.rows[images, _MAP_VALUES:-1].reshape(-1, _THUMBNAIL, _THUMBNAIL)
        if max(_likeness_of_scenes(scenes, box) for scenes in (thumbnails, np.sqrt(self.blocks[images]))) < 0.3:
            return False
        margin = _SIDE // 8 if np.median(self.rows[images, -1]) < SMALL_IMAGE else _SIDE // 4
        return box.from_the_middle < _SIDE / 2 - margin or min(box.height, box.width) > margin

    def overlay(self, shape: Array, top: int, left: int) -> _Overlay | None:
        """The whole overlay that this shape is part of, if it is one."""
        likeness, shifts = _match(self.maps, shape, top, left)
        least = max(_chance(self.maps, shape) + 0.1, 0.8 * np.sort(likeness)[-_LEAST_IMAGES])
        sure = np.flatnonzero(likeness > least)[:200]
        if len(sure) < _LEAST_IMAGES:
            return None
        carriers = self.maps[sure]
        aligned = _aligned(carriers, shifts[sure])
        box = _extent(aligned.mean(axis=0, dtype=np.float32), top, left)
        if V:
            print("   ", box, len(sure), _is_a_border(carriers, box), self.may_be_the_subject(sure, box))
        if _is_a_border(carriers, box) or self.may_be_the_subject(sure, box):
            return None
        marks = aligned[:, *box.cells].astype(np.float32)
        template = marks.mean(axis=0)
        if min(template.shape) < 4 or not _is_a_shape(template):
            return None
        # An image always resembles a template that it went into, so each is matched against the others'.
        held_out = [
            _match(carriers[part::4], marks[np.arange(len(marks)) % 4 != part].mean(axis=0), box.top, box.left)[0]
            for part in range(4)
        ]
        chance, usual = _chance(self.maps, template), float(np.median(np.concatenate(held_out)))
        if V:
            print("     ", box, len(sure), chance, usual)
        if usual < max(chance + 0.18, 0.47):
            return None
        return _Overlay(template, box.top, box.left, chance + (usual - chance) / 4)


def _detect(rows: Array, _: Design) -> Iterator[Detection]:
    applies = rows[:, -1] >= LEAST_SIDE
    if applies.sum() < 2 * _LEAST_IMAGES:
        return
    usable = rows[applies]
    maps = _unpacked(usable)
    sample = _Sample(usable, maps, _ink_by_block(maps))
    for shape in islice(sample.shared_shapes(), _MOST_TRIES):
        if overlay := sample.overlay(*shape):
            carried = np.full(len(rows), np.nan)
            carried[applies] = overlay.in_maps(maps)
            yield Detection(overlay.trace, carried, overlay.in_rows)


OVERLAYS = Detector(View("ink map", ink_map, "trees"), _detect)
