"""Plain fills of an exact shape: the corners that a rotation leaves, round masks, and boxes cut out."""

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import as_bytes, as_grey, grey_of, once, standard
from pytest_biasgate.traces.borders import AUGMENT_LATER
from pytest_biasgate.traces.rules import answers, by_answers
from pytest_biasgate.traces.trace import Trace

ROTATED = Trace("rotated", "border", "has the filled corners that a rotation leaves", AUGMENT_LATER)
MASKED = Trace("masked", "border", "has a round mask", "Crop to inside the mask, or give every class the same one.")
CUT_OUT = Trace("cut out", "border", "has a box blanked out", "Use the originals, or blank out every class alike.")

_SIDE = 224
_LEAST_SIDE = 32
_RIPPLE = 12  # levels that a JPEG save adds to a plain fill
_SQUARE = np.ones((3, 3), np.uint8)


@once
def modest_grey(picture: Picture) -> Array:
    """No larger than 224×224, and never enlarged."""
    return as_bytes(grey_of(picture) if picture.area <= _SIDE**2 else as_grey(standard(picture)))


def _fill_level(grey: Array) -> int | None:
    """The level that two or more corners share."""
    corners = np.sort(grey[[0, 0, -1, -1], [0, -1, 0, -1]]).astype(int)
    alike = np.abs(corners[:, None] - corners) <= 6
    shared = corners[alike[alike.sum(axis=1).argmax()]]
    return int(shared[len(shared) // 2]) if len(shared) > 1 else None


def _is_turned(outline: Array, shape: tuple[int, ...], stretch: Array) -> bool:
    """Whether the outline leaves the frame in long straight edges, all at one slant or square to it."""
    starts = cv2.approxPolyDP(outline, 1.2, closed=True)[:, 0]
    ends = np.roll(starts, 1, axis=0)
    limits = np.array(shape[::-1]) - 1
    on_frame = ((np.maximum(starts, ends) <= 1) | (np.minimum(starts, ends) >= limits - 1)).any(axis=1)
    edges = ((ends - starts)[~on_frame] * stretch) @ [1, 1j]
    long = edges[np.abs(edges) > 0.15 * min(shape)]
    if len(long) < 2 or on_frame.sum() + np.count_nonzero((starts <= 1) | (starts >= limits - 1)) < 2:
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
    if area < 0.4 * inside.size or area > 0.99 * width * height or inside[[0, 0, -1, -1], [0, -1, 0, -1]].any():
        return False
    if area < 0.76 * width * height:  # an ellipse fills 79% of its box
        return False
    shape = inside[top : top + height, left : left + width]
    mismatch = max(cv2.countNonZero(shape ^ cv2.flip(shape, axis)) for axis in (0, 1))
    return mismatch < 0.5 * (width + height) + 0.01 * area


def _outer_fill(grey: Array, stretch: Array) -> dict[Trace, float]:
    level = _fill_level(grey)
    if level is None:
        return {}
    apart = cv2.absdiff(grey, np.full_like(grey, level))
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
    if _is_turned(outline, grey.shape, stretch):
        return {ROTATED: True}
    return {MASKED: _is_round(inside, outline)}


def _has_streaked_corners(grey: Array, stretch: Array) -> bool:
    """Filling from the nearest pixel draws parallel streaks, at the rotation's slant, beside each corner."""
    turns = []
    for lines, (along, inward), sign in ((grey, stretch, 1), (grey.T, stretch[::-1], -1)):
        length = lines.shape[1] // 4
        for band, facing in ((lines[:5], 1), (lines[:-6:-1], -1)):
            band = np.ascontiguousarray(band)
            across, down = (cv2.Scharr(band, cv2.CV_32F, *order)[1:-1, 1:-1] for order in ((1, 0), (0, 1)))
            slopes = (across / along + 1j * sign * facing * down / inward) ** 2
            weights = np.abs(slopes) + 60**2
            ends = np.array([slopes[:, :length] / weights[:, :length], slopes[:, -length:] / weights[:, -length:]])
            strength, direction = np.abs(ends).mean(axis=(1, 2)), ends.mean(axis=(1, 2))
            turns += list(direction[(np.abs(direction) > 0.93 * strength) & (strength > 0.1)] ** 2)
    slants = np.array([turn for turn in turns if np.radians(3) < abs(np.angle(turn) / 4)])
    if len(slants) < 3:
        return False
    return bool((np.abs(np.angle(slants[:, None] / slants) / 4) < np.radians(3)).sum(axis=1).max() >= 3)


def _is_a_box(grey: Array, left: int, top: int, width: int, height: int) -> bool:
    """Whether this plain patch reaches straight, sharp edges on every side that is not the frame."""
    level = round(cv2.mean(grey[top + height // 4 : top + height, left + width // 4 : left + width][:3, :3])[0])
    apart = cv2.absdiff(grey, np.full_like(grey, level))
    rows, columns = apart[top : top + height].T, apart[:, left : left + width]
    sharp = framed = 0
    for lines in (columns[top + 1 :: -1], columns[top + height - 2 :], rows[left + 1 :: -1], rows[left + width - 2 :]):
        means = lines[:13].mean(axis=1)
        if len(means) < 13 and means.max() < 4:
            framed += 1
            continue
        if len(means) < 4:
            return False
        step = int(np.argmax(means[2:] - 4 * means[:-2]))
        is_straight = np.mean(lines[step + 2] > 3.0 * lines[step] + 6) > 0.7
        sharp += bool(is_straight and means[step + 2] > 6 * means[: step + 1].mean() + 8)
    return sharp >= 3 and sharp + framed >= 3 + (framed > 0)


def _has_a_box(grey: Array) -> bool:
    plain = (cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _SQUARE) <= 2).view(np.uint8)
    least = max(3, min(grey.shape) // 32) | 1
    cores = cv2.morphologyEx(plain, cv2.MORPH_OPEN, np.ones((least, least), np.uint8))
    contours, _ = cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    patches = []
    for contour in contours:
        left, top, width, height = box = cv2.boundingRect(contour)
        if width * height < grey.size / 2 and cv2.contourArea(contour) > 0.8 * (width - 1) * (height - 1):
            _, spread = cv2.meanStdDev(grey[top : top + height, left : left + width])
            patches += [(spread.item() - np.log(width * height), box)] if spread.item() < 1.5 else []
    return any(_is_a_box(grey, *box) for _, box in sorted(patches)[:2])


def mask_traces(picture: Picture) -> Array:
    grey = modest_grey(picture)
    if min(grey.shape) < _LEAST_SIDE:
        return answers(_TRACES, {})
    stretch = np.divide(picture.pixels.shape[1::-1], grey.shape[::-1])
    stretch /= stretch.min()
    found = {ROTATED: False, MASKED: False, CUT_OUT: _has_a_box(grey)} | _outer_fill(grey, stretch)
    found[ROTATED] = found[ROTATED] or _has_streaked_corners(grey, stretch)
    return answers(_TRACES, found)


_TRACES = (ROTATED, MASKED, CUT_OUT)
MASKS = by_answers("mask traces", mask_traces, _TRACES)
