"""Noise, resampling, filters and earlier compression, as a network fitted on twins finds them."""

import zlib
from collections.abc import Callable, Iterator

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import View
from pytest_biasgate.stats.folds import Design
from pytest_biasgate.traces import network
from pytest_biasgate.traces.texture import readings
from pytest_biasgate.traces.trace import Detection, Detector, Trace

_SAME_CAMERA = "Take every class with the same mix of cameras and settings, or replace these files."
_ORIGINALS = "Export these files again from their originals, as the others were, or replace them."
TRACES = (
    Trace("noisy", "noise", "has added noise", _SAME_CAMERA),
    Trace("striped", "noise", "has stripes or banding", _SAME_CAMERA),
    Trace(
        "upscaled", "sharpness", "was upscaled", "Use originals of like size in every class, or replace these files."
    ),
    Trace("blurred", "sharpness", "was blurred", _ORIGINALS),
    Trace("denoised", "sharpness", "was denoised", _ORIGINALS),
    Trace("sharpened", "sharpness", "was sharpened", _ORIGINALS),
    Trace("aliased", "sharpness", "was shrunk without smoothing", "Resize every class by the same method."),
    Trace("processed", "sharpness", "went through some other filter", _ORIGINALS),
    Trace("compressed", "compression", "was compressed before it was last saved", _ORIGINALS),
)


def _log_odds(picture: Picture) -> Array:
    unknown = np.full(len(network.OUTPUTS), np.nan, np.float32)
    return np.concatenate([unknown if reading is None else network.log_odds(reading) for reading in readings(picture)])


_DOUBT = 1.0  # taken off each log odds, since real scenes are less like the twins than the twins are like each other
_SURE, _CLEAR = 0.8, 0.4  # the chances above which an image carries a trace, and below which it does not
_BACKING = 2.0  # in log odds
_ROUNDS = 30
_FAMILIES = (slice(len(network.TREATMENTS)), slice(len(network.TREATMENTS), None))


def _chances(log_odds: Array, shares: Array) -> Array:
    """Of each of some rival traces, and lastly of none."""
    weights = shares * np.exp(np.pad(log_odds.clip(-30, 30) - _DOUBT, [(0, 0), (0, 1)]))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _shares(log_odds: Array) -> Array:
    """How common each rival is in the whole sample, by expectation-maximisation and without labels.

    This settles a fault on one name, and keeps a faint trace that all images share from showing in some scenes only.
    """
    known = log_odds[~np.isnan(log_odds).any(axis=1)]
    rivals = known.shape[1] + 1
    shares = np.full(rivals, 1 / rivals)
    for _ in range(_ROUNDS):
        shares = (_chances(known, shares).sum(axis=0) + 1) / (len(known) + rivals)
    return shares


def _answers(log_odds: Array, shares: Array) -> Array:
    """The chance of any of the rivals decides, and the likeliest names it. A doubtful image is left out."""
    chances = _chances(log_odds, shares)[:, :-1]
    of_any = chances.sum(axis=1, keepdims=True)
    answer = np.select([of_any > _SURE, of_any < _CLEAR], [1, 0], np.nan)
    is_outranked = chances < chances.max(axis=1, keepdims=True)
    return np.where(is_outranked, 0, answer)


def _is_backed(carried: Array, margin_odds: Array) -> bool:
    """A real trace shows in the margins too. Otherwise it was the subject that set these images apart."""
    carries = carried == 1
    if carries.all() or not carries.any():
        return True
    odds = np.nan_to_num(margin_odds)
    return bool(odds[carries].mean() - odds[~carries].mean() > _BACKING)


def _reader(columns: Array, sample: Array) -> Callable[[Array], Array]:
    shares = _shares(sample[:, columns])
    return lambda rows: _answers(rows[:, columns], shares)


def _detect(sample: Array, _: Design) -> Iterator[Detection]:
    outputs = np.arange(len(TRACES))
    for family in _FAMILIES:
        in_whole, in_margin = outputs[family], outputs[family] + len(TRACES)
        whole, margin = _reader(in_whole, sample), _reader(in_margin, sample)
        for place, trace in enumerate(TRACES[family]):
            read = whole if _is_backed(whole(sample)[:, place], sample[:, in_margin[place]]) else margin
            yield Detection(trace, read(sample)[:, place], lambda rows, read=read, place=place: read(rows)[:, place])


# The weights are in the name, so that a new fit is not answered from the cache.
LEARNED = Detector(View(f"texture-{zlib.crc32(network.WEIGHTS.read_bytes()):08x}", _log_odds, "trees"), _detect)
