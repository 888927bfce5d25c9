"""Plain fills of an exact shape: the corners that a rotation leaves, round masks, and boxes cut out."""

import math

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import as_bytes, as_grey, grey_of, standard
from pytest_biasgate.traces.borders import AUGMENT_LATER
from pytest_biasgate.traces.rules import answers, by_answers
from pytest_biasgate.traces.trace import Trace

ROTATED = Trace("rotated", "border", "has the filled corners that a rotation leaves", AUGMENT_LATER)
MASKED = Trace(
    "masked", "border", "has a round mask", "Crop every image to inside the mask, or give all the same mask."
)
CUT_OUT = Trace("cut out", "border", "has a box blanked out", "Use the originals, or blank out every class alike.")
_TRACES = (ROTATED, MASKED, CUT_OUT)

_SIDE = 224
_LEAST_SIDE = 32
_RIPPLE = 12  # levels that a JPEG save adds to a plain fill
_CORNERS = ([0, 0, -1, -1], [0, -1, 0, -1])
_SQUARE = np.ones((3, 3), np.uint8)


def _modest_grey(picture: Picture) -> Array:
    """No larger than 224×224, and never enlarged."""
    return as_bytes(grey_of(picture) if picture.area <= _SIDE**2 else as_grey(standard(picture)))


def _fill_level(grey: Array) -> int | None:
    """The level that two or more corners share."""
    corners = sorted(grey[_CORNERS].tolist())
    shared = max(([level for level in corners if abs(level - corner) <= 6] for corner in corners), key=len)
    return int(shared[len(shared) // 2]) if len(shared) > 1 else None


def _is_turned(outline: Array, shape: tuple[int, ...], stretch: Array) -> bool:
    """Whether the outline leaves the frame in long straight edges, all at one slant or square to it."""
    starts = cv2.approxPolyDP(outline, 1.2, closed=True)[:, 0]
    ends = np.roll(starts, 1, axis=0)
    limits = np.array(shape[::-1]) - 1
    on_frame = ((np.maximum(starts, ends) <= 1) | (np.minimum(starts, ends) >= limits - 1)).any(axis=1)
    edges = ((ends - starts)[~on_frame] * stretch) @ [1, 1j]
    long = edges[np.abs(edges) > 0.15 * min(shape)]
    fills_the_frame = (np.ptp(starts, axis=0) >= 0.85 * limits).all() and cv2.contourArea(
        outline
    ) > 0.55 * limits.prod()
    if len(long) < 2 or not fills_the_frame:
        return False
    slants = np.angle(long**4) / 4
    agree = np.abs(np.angle((long[:, None] / long) ** 4) / 4) < np.radians(2.5)
    lengths = agree @ np.abs(long)
    best = lengths.argmax()
    is_most = lengths[best] > max(0.6 * np.abs(edges).sum(), 0.8 * min(shape))
    return bool(is_most and agree[best].sum() >= 2 and abs(slants[best]) > np.radians(1))


def _is_round(inside: Array, outline: Array) -> bool:
    """Whether the shape is large, leaves all four corners, and is the same from either side to within a pixel."""
    left, top, width, height = cv2.boundingRect(outline)
    area = cv2.countNonZero(inside)
    fullness = area / (width * height)  # 79% for an ellipse
    if area < 0.4 * inside.size or not 0.76 < fullness < 0.985 or inside[_CORNERS].any():
        return False
    shape = inside[top : top + height, left : left + width]
    mismatch = max(cv2.countNonZero(shape ^ cv2.flip(shape, axis)) for axis in (0, 1))
    return mismatch < 0.5 * (width + height) + 0.01 * area


def _outer_fill(grey: Array, stretch: Array) -> dict[Trace, float]:
    level = _fill_level(grey)
    if level is None:
        return {}
    apart = cv2.absdiff(grey, np.full_like(grey, level))
    rim_of_frame = np.concatenate([apart[0], apart[-1], apart[:, 0], apart[:, -1]])
    if np.count_nonzero(rim_of_frame <= 4) < 0.12 * len(rim_of_frame):
        return {}
    content = cv2.morphologyEx((apart > _RIPPLE).view(np.uint8), cv2.MORPH_OPEN, _SQUARE)
    contours, _ = cv2.findContours(content, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return {}
    outline = cv2.convexHull(np.concatenate(contours))
    inside = cv2.fillConvexPoly(np.zeros_like(grey), outline, 1)
    outside = 1 - cv2.dilate(inside, _SQUARE)
    if cv2.countNonZero(outside) < 0.004 * grey.size or cv2.mean(apart, outside)[0] > 4:
        return {}
    # A subject on a backdrop only touches its hull here and there.
    rim = inside - cv2.erode(inside, _SQUARE, iterations=2)
    if cv2.mean(content, rim)[0] < 0.5:
        return {}
    return {MASKED: True} if _is_round(inside, outline) else {ROTATED: _is_turned(outline, grey.shape, stretch)}


def _has_streaked_corners(grey: Array, stretch: Array) -> bool:
    """Filling from the nearest pixel draws streaks at the rotation's slant, at the same end of all four sides."""
    length = min(grey.shape) * 3 // 10
    clockwise = (grey[:4], grey.T[:-5:-1], grey[:-5:-1, ::-1], grey.T[:4, ::-1])
    ends = np.array([[side[:, :length] for side in clockwise], [side[:, -length:] for side in clockwise]], np.float32)
    lines = cv2.blur(ends.reshape(-1, length), (2, 1)).reshape(ends.shape)
    aspects = np.tile([stretch[0] / stretch[1], stretch[1] / stretch[0]], 2)[:, None, None]
    along = (lines[:, :, 1:3, 2:] - lines[:, :, 1:3, :-2]) / aspects
    inward = lines[:, :, 2:, 1:-1] - lines[:, :, :2, 1:-1]
    slopes = (along + 1j * inward).reshape(2, 4, -1)
    slopes = (slopes - slopes.mean(axis=2, keepdims=True)) ** 2  # shading is no streak
    sizes = np.abs(slopes)
    weights = 1 / (sizes + 12**2)
    directions, strengths = (slopes * weights).mean(axis=2), (sizes * weights).mean(axis=2)
    for direction, strength in zip(directions, strengths, strict=True):
        overall = direction.sum()
        if abs(overall) > max(0.75 * strength.sum(), 0.2) and 3 < abs(np.angle(overall, deg=True)) / 2 < 55:
            is_parallel = np.abs(np.angle(direction / overall, deg=True)) / 2 < 7
            return bool(np.count_nonzero(is_parallel & (np.abs(direction) > 0.7 * strength + 0.002)) >= 3)
    return False


def _is_a_box(grey: Array, level: int, left: int, top: int, width: int, height: int) -> bool:
    """Whether this plain patch reaches straight, sharp edges on every side that is not the frame."""
    rows, columns = grey[top : top + height].T, grey[:, left : left + width]
    contrasts, growth = [], [0, 0, 0, 0]
    outwards = (columns[top + 1 :: -1], columns[top + height - 2 :], rows[left + 1 :: -1], rows[left + width - 2 :])
    for side, outward in enumerate(outwards):
        lines = np.abs(outward[:13] - np.float32(level))
        means = lines.sum(axis=1) / lines.shape[1]
        if len(means) < 13 and (len(means) < 4 or means.max() < 4):
            continue
        step = int((means[2:] - 4 * means[:-2]).argmax())
        straight = np.count_nonzero(lines[step + 2] > 3 * lines[step] + 6) / lines.shape[1]
        if straight > 0.7 and means[step + 2] > 7 * means[: step + 1].mean() + 8:
            contrasts.append(means[step + 2])
            growth[side] = step - 1
        elif means[step + 2] > 16:  # only a scene of the same level hides an edge
            return False
    if len(contrasts) < 3:
        return False
    # The edges of a round or ragged patch can pass so far, but then the box that they span is not plain.
    up, down, back, ahead = growth
    box = grey[top - up : top + height + down, left - back : left + width + ahead]
    is_large = box.size > grey.size / 300 and min(box.shape) >= 4
    return is_large and bool(np.abs(box - np.float32(level)).mean() < 0.035 * np.mean(contrasts))


def _has_a_box(grey: Array) -> bool:
    plain = (cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _SQUARE) <= 2).view(np.uint8)
    least = max(3, min(grey.shape) // 32) | 1
    cores = cv2.morphologyEx(plain, cv2.MORPH_OPEN, np.ones((least, least), np.uint8))
    contours, _ = cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    patches = []
    for contour in contours:
        left, top, width, height = box = tuple(cv2.boundingRect(contour))
        is_oblong = cv2.contourArea(contour) > 0.7 * (width - 1) * (height - 1)
        if is_oblong and grey.size / 500 < width * height < grey.size / 2:
            level, spread = (value.item() for value in cv2.meanStdDev(grey[top : top + height, left : left + width]))
            if spread < 1.5:
                patches.append((spread - math.log(width * height), round(level), box))
    return any(_is_a_box(grey, level, *box) for _, level, box in sorted(patches)[:2])


def mask_traces(picture: Picture) -> Array:
    grey = _modest_grey(picture)
    if min(grey.shape) < _LEAST_SIDE:
        return answers(_TRACES, {})
    stretch = np.divide(picture.pixels.shape[1::-1], grey.shape[::-1])
    stretch /= stretch.min()
    found = {ROTATED: False, MASKED: False, CUT_OUT: _has_a_box(grey)} | _outer_fill(grey, stretch)
    found[ROTATED] = found[ROTATED] or _has_streaked_corners(grey, stretch)
    return answers(_TRACES, found)


MASKS = by_answers("mask traces", mask_traces, _TRACES)
