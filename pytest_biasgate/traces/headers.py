"""Header values as traces: each common format, size, JPEG quality, colour mode, depth, turn, camera and view."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.orientation import UPRIGHT
from pytest_biasgate.images.picture import Picture, colours_in_words
from pytest_biasgate.probes.views import View
from pytest_biasgate.stats.folds import Design
from pytest_biasgate.traces.rules import Rule, by_rule, class_shares
from pytest_biasgate.traces.trace import Detection, Detector, Trace

_LONG, _SHORT, _BITS, _QUALITY, _TURNED = range(5)
# After those numbers come words, a byte in each place.
_FORMAT, _MODE, _VIEW, _ENCODING, _MAKER = slice(5, 16), slice(16, 48), slice(48, 64), slice(64, 72), slice(72, 136)
_SIZE, _DEPTH = slice(_LONG, _SHORT + 1), slice(_BITS, _BITS + 1)

_MOST_VALUES = 4  # of one field
_FEW_VALUES = 6
_MOST_CUTS = 4  # in each direction
_LEAST_SHARE = 0.1  # of some class: a rarer value can open no gap
_STANDARD_STEP = 57.625  # the mean of the JPEG standard's brightness table, which is quality 50
_CAMERA_SHAPES = np.array([4 / 3, 3 / 2, 16 / 9])
_SOURCES = "Such a difference usually means another source, so get each class from every source."
_CUE_AND_ADVICE = {
    "format": ("format", f"Export every class from the originals in one format. {_SOURCES}"),
    "colour mode": ("format", f"Convert every image to one colour mode: grey, if any is grey. {_SOURCES}"),
    "bit depth": ("format", f"Export every class from the originals at one bit depth. {_SOURCES}"),
    "camera": ("format", "Give every class the same mix of cameras. Deleting the tag only hides the difference."),
    "view": ("format", "Keep one view, or give every class the same mix of views."),
    "orientation": ("format", "Apply each image's EXIF turn to its pixels, and save it without the tag."),
    "size": ("size", f"Crop or shrink every image to one size, no larger than the smallest. {_SOURCES}"),
    "JPEG quality": ("compression", "Export every class from the originals at one JPEG quality."),
    "JPEG encoder": ("compression", "Export every class from the originals with one program and its same settings."),
}


def header_values(picture: Picture) -> Array:
    header = picture.header
    values = np.zeros(_MAKER.stop)
    sides = (header.width, header.height)
    values[: _QUALITY + 1] = max(sides), min(sides), header.bits, _quality(header.quantiser)
    values[_TURNED] = header.orientation != UPRIGHT
    colours = colours_in_words(header.mode)
    words = (header.format, colours, header.view, header.encoding, header.maker)
    for place, word in zip((_FORMAT, _MODE, _VIEW, _ENCODING, _MAKER), words, strict=True):
        letters = word.encode(errors="replace")[: place.stop - place.start]
        values[place][: len(letters)] = list(letters)
    return values


def _quality(step: float) -> float:
    """On the usual scale of 1 to 100, and NaN for what is not a JPEG."""
    if not step:
        return np.nan
    scale = step / _STANDARD_STEP
    return round(100 - 50 * scale if scale <= 1 else 50 / scale) if step > 1 else 100


def _word(letters: Array) -> str:
    return letters.astype(np.uint8).tobytes().rstrip(b"\0").decode(errors="ignore")


def _has(place: slice, value: Array, rows: Array) -> Array:
    return np.asarray((rows[:, place] == value).all(axis=1))


def _lacks(place: slice, value: Array, rows: Array) -> Array:
    return ~_has(place, value, rows)


def _within(column: int, least: float, most: float, rows: Array) -> Array:
    return np.where(np.isnan(rows[:, column]), np.nan, (least <= rows[:, column]) & (rows[:, column] <= most))


def _is_square(rows: Array) -> Array:
    return np.asarray(rows[:, _LONG] == rows[:, _SHORT])


def _distinct(values: Array) -> tuple[Array, Array, Array]:
    """The different rows, which of them each row is, and how many there are of each."""
    whole = np.ascontiguousarray(values).view(f"V{values.shape[1] * values.itemsize}").ravel()
    _, first, which, counts = np.unique(whole, return_index=True, return_inverse=True, return_counts=True)
    return values[first], which, counts


def _is_mixed(values: Array) -> bool:
    """Whether the values are as many as in photographs from many hands, where they follow the subject a little."""
    counts = np.sort(_distinct(values)[2])
    return bool(len(counts) > _FEW_VALUES or counts[-_MOST_VALUES:].sum() < 0.9 * len(values))


@dataclass(frozen=True)
class _Census:
    """The sample's headers. Labels only choose which values are worth offering, and never who has one."""

    rows: Array
    labels: Array

    def offer(self, name: str, predicate: str, rule: Rule, quoted: str = "") -> Detection:
        cue, advice = _CUE_AND_ADVICE[name]
        return by_rule(Trace(name, cue, predicate, advice, quoted), rule, self.rows)

    def shares(self, rule: Rule) -> Array:
        return class_shares(rule(self.rows), self.labels)

    def stands_apart(self, rule: Rule) -> bool:
        """Whether some classes all but lack what another has."""
        shares = self.shares(rule)
        return bool(np.quantile(shares, 0.25, method="lower") <= shares.max() / 6)

    def common(self, place: slice, is_usual: Callable[[Array], bool] = lambda _: False) -> list[Array]:
        """The values that fill most of some class. Of two, only the rarer, or in a tie the less usual."""
        values, which, counts = _distinct(self.rows[:, place])
        if len(values) <= 2:
            order = sorted(range(len(values)), key=lambda index: (counts[index], is_usual(values[index])))
            return list(values[order[:-1]])
        pairs, together = np.unique(self.labels * len(values) + which, return_counts=True)
        fullest = np.zeros(len(values))
        np.maximum.at(fullest, pairs % len(values), together / np.bincount(self.labels)[pairs // len(values)])
        chosen = np.argsort(-fullest, kind="stable")[: 2 * _MOST_VALUES]
        return list(values[chosen[fullest[chosen] >= _LEAST_SHARE]])

    def ranges(self, column: int) -> Iterator[tuple[float, float]]:
        """The low and the high ranges of a number that best part the classes, each holding at most half or so."""
        values = np.sort(self.rows[:, column][~np.isnan(self.rows[:, column])])
        if not values.size:
            return
        tails = np.geomspace(0.1 / (self.labels.max() + 1), 0.6, 24)
        jumps = np.argsort(np.diff(np.log1p(values)))[-_MOST_CUTS:]  # a range that stands apart ends at one
        ends_of_lows = np.append(tails * len(values), jumps[jumps < 0.6 * len(values)]).astype(int)
        starts_of_highs = np.append((1 - tails) * len(values), jumps[jumps > 0.4 * len(values)] + 1).astype(int)
        lows = {(-np.inf, cut) for cut in values[ends_of_lows] if cut < values[-1]}
        highs = {(cut, np.inf) for cut in values[starts_of_highs] if cut > values[0]}
        are_two = len(np.unique(values)) == 2
        for ranges in (lows, highs):
            gaps = {ends: np.ptp(self.shares(partial(_within, column, *ends))) for ends in sorted(ranges)}
            for ends in sorted(gaps, key=gaps.__getitem__, reverse=True)[:_MOST_CUTS]:
                if not are_two or _within(0, *ends, values[:, None]).mean() <= 0.5:
                    yield ends


def _kinds_of_file(census: _Census) -> Iterator[Detection]:
    for letters in census.common(_FORMAT, lambda letters: _word(letters) == "PNG"):
        predicate = "is an array" if _word(letters) == "array" else f"was saved as {_word(letters)}"
        yield census.offer("format", predicate, partial(_has, _FORMAT, letters))
    for letters in census.common(_MODE, lambda letters: _word(letters) == "colour"):
        rule = partial(_has, _MODE, letters)
        depths = np.unique(census.rows[rule(census.rows), _BITS])
        depth = f"{depths[0]:.0f}-bit " if len(depths) == 1 else ""
        yield census.offer("colour mode", f"is {depth}{_word(letters)}", rule)
    for bits in census.common(_DEPTH, lambda bits: bits[0] == 8):
        yield census.offer("bit depth", f"has a depth of {bits[0]:.0f} bits", partial(_has, _DEPTH, bits))
    if census.rows[:, _TURNED].any():
        yield census.offer("orientation", "is stored turned or mirrored", partial(_within, _TURNED, 1, 1))
    for letters in census.common(_VIEW):
        predicate = f"has the view {_word(letters)}" if letters.any() else "names no view"
        yield census.offer("view", predicate, partial(_has, _VIEW, letters), _word(letters))


def _cameras(census: _Census) -> Iterator[Detection]:
    is_mixed = _is_mixed(census.rows[:, _MAKER])
    for letters in census.common(_MAKER):
        if letters.any():
            predicate, rule = f"was taken with {_word(letters)}", partial(_has, _MAKER, letters)
        elif _has(_MAKER, letters, census.rows).mean() > 0.5:
            predicate, rule = "names its camera", partial(_lacks, _MAKER, letters)
        else:
            predicate, rule = "names no camera", partial(_has, _MAKER, letters)
        if not is_mixed or census.stands_apart(rule):
            yield census.offer("camera", predicate, rule, _word(letters))


def _follows_the_subject(size: Array, sizes: Array) -> bool:
    """A site that shrinks everything to one length leaves the shapes of cameras, among many others of that length."""
    is_a_cameras = np.abs(size[0] / size[1] / _CAMERA_SHAPES - 1).min() < 0.01
    return bool(is_a_cameras and (sizes == size).sum(axis=0).max() > 2 * _MOST_VALUES)


def _sizes(census: _Census) -> Iterator[Detection]:
    """Portrait and landscape count as one."""
    sizes, _, counts = _distinct(census.rows[:, _SIZE])
    is_mixed = _is_mixed(census.rows[:, _SIZE])
    for size in census.common(_SIZE, lambda size: size.prod() == sizes.prod(axis=1).max()):
        words, rule = "{:.0f}×{:.0f} pixels".format(*size), partial(_has, _SIZE, size)
        if _follows_the_subject(size, sizes) and census.shares(rule).max() < 0.75:
            continue
        if rule(census.rows).mean() > 0.5:
            yield census.offer("size", f"is not {words}", partial(_lacks, _SIZE, size))
        else:
            yield census.offer("size", f"is {words}", rule)
    if len(counts) <= _MOST_VALUES:
        return
    if is_mixed and census.stands_apart(_is_square):
        yield census.offer("size", "is square", _is_square)
    lengths = census.rows[:, _LONG]
    for least, most in census.ranges(_LONG):
        rule = partial(_within, _LONG, least, most)
        inside = rule(census.rows) == 1
        is_far = abs(np.log2(np.median(lengths[inside]) / np.median(lengths[~inside]))) > 0.8
        if is_far and census.stands_apart(rule):
            bound = f"at most {most:.0f}" if most < np.inf else f"at least {least:.0f}"
            yield census.offer("size", f"is {bound} pixels long", rule)


def _other_encoder(usual: Array, rows: Array) -> Array:
    """Among files of the usual quality and colours only, since those change the encoding too."""
    is_alike = (rows[:, _QUALITY] == usual[_QUALITY]) & _has(_MODE, usual[_MODE], rows)
    return np.where(is_alike, _lacks(_ENCODING, usual[_ENCODING], rows), np.nan)


def _compression(census: _Census) -> Iterator[Detection]:
    jpegs = census.rows[~np.isnan(census.rows[:, _QUALITY])]
    if not len(jpegs):
        return
    is_mixed = _is_mixed(jpegs[:, [_QUALITY]])
    for least, most in census.ranges(_QUALITY):
        rule = partial(_within, _QUALITY, least, most)
        if not is_mixed or census.stands_apart(rule):
            bound = f"{most:.0f} or lower" if most < np.inf else f"{least:.0f} or higher"
            yield census.offer("JPEG quality", f"was saved at JPEG quality {bound}", rule)
    kinds, which, counts = _distinct(np.column_stack([jpegs[:, _QUALITY], jpegs[:, _ENCODING]]))
    if len(kinds) > 1 and not is_mixed:
        usual = jpegs[np.argmax(which == counts.argmax())]
        yield census.offer("JPEG encoder", "was saved with other JPEG settings", partial(_other_encoder, usual))


def _detect(rows: Array, design: Design) -> Iterator[Detection]:
    census = _Census(rows, design.labels)
    for detections in (_kinds_of_file, _cameras, _sizes, _compression):
        yield from detections(census)


HEADERS = Detector(View("header values", header_values, "trees"), _detect)
