"""Noise, resampling, filters and earlier compression, as a network fitted on twins finds them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import View
from pytest_biasgate.stats.folds import Design
from pytest_biasgate.traces import network
from pytest_biasgate.traces.rules import class_shares, may_be_the_scenes
from pytest_biasgate.traces.second_source import second_source
from pytest_biasgate.traces.texture import GRAIN, readings
from pytest_biasgate.traces.trace import Detection, Detector, Trace

_SAME_CAMERA = "Take every class with the same mix of cameras and settings, or replace these files."
_ORIGINALS = "Export these files again from their originals, as the others were, or replace them."
_REPROCESSED = Trace(
    "reprocessed",
    "compression",
    "has lost the signs of earlier compression that most images have",
    "Some filter, resizing or other source set these files apart. Export them as the others were, or replace them.",
    is_side_effect=True,
)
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
    Trace("compressed", "compression", "was compressed before it was last saved", _ORIGINALS, if_lacking=_REPROCESSED),
)

# The traces of one group are rivals: an image carries at most one of them. Numbers are places in TRACES.
_RIVALS = (np.arange(len(network.TREATMENTS)), np.array([network.OUTPUTS.index("compressed")]))
_LOOK_ALIKES = (
    ("noisy",),
    ("striped",),
    ("upscaled", "blurred", "denoised"),
    ("sharpened", "aliased", "processed"),
    ("compressed",),
)
_IN_ALL = 0.1  # the share from which every class is said to show a trace
_DOUBT = 1.0  # taken off each log odds, since real scenes are less like the twins than those are like each other
_SURE = 0.5  # the chance above which an image carries a trace
_CLEAR = 0.25  # and below which it does not
_BACKING = 2.0  # in log odds
_ROUNDS = 30


def _measure(picture: Picture) -> Array:
    """Each trace's log odds from the whole frame, the same from the margin alone, and the margin's grain."""
    whole, margin = readings(picture)
    measurements = np.full(2 * len(TRACES) + len(GRAIN), np.nan, np.float32)
    if whole is not None:
        measurements[: len(TRACES)] = network.log_odds(whole)
    if margin is not None:
        measurements[len(TRACES) :] = np.concatenate([network.log_odds(margin), margin[GRAIN]])
    return measurements


def _chances(log_odds: Array, shares: Array) -> Array:
    """Of each rival, and lastly of none."""
    weights = shares * np.exp(np.pad(log_odds.clip(-30, 30) - _DOUBT, [(0, 0), (0, 1)]))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _shares(log_odds: Array) -> Array:
    """How common each rival is in the whole sample, by expectation-maximisation and without labels.

    This settles a fault on one name, and keeps a faint trace that all images share from showing in some scenes only.
    """
    known = log_odds[~np.isnan(log_odds).any(axis=1)]
    outcomes = known.shape[1] + 1
    shares = np.full(outcomes, 1 / outcomes)
    for _ in range(_ROUNDS):
        shares = (_chances(known, shares).sum(axis=0) + 1) / (len(known) + outcomes)
    return shares


@dataclass(frozen=True)
class _Rule:
    """The chance of any rival decides, and the likeliest names it. A doubtful image is left out."""

    columns: Array
    shares: Array
    rival: int

    def __call__(self, measurements: Array) -> Array:
        chances = _chances(measurements[:, self.columns], self.shares)[:, :-1]
        of_any = chances.sum(axis=1)
        is_outranked = chances[:, self.rival] < chances.max(axis=1)
        return np.select([is_outranked, of_any < _CLEAR, of_any > _SURE], [0, 0, 1], np.nan)


def _is_backed(carried: Array, margin_odds: Array) -> bool:
    """A real trace shows in the margin too. Otherwise it was the subject that set these images apart."""
    odds = np.nan_to_num(margin_odds)
    with_it, without = odds[carried == 1], odds[carried != 1]
    return not (len(with_it) and len(without)) or bool(with_it.mean() - without.mean() > _BACKING)


def _no_answer(measurements: Array) -> Array:
    """For images that are all alike and all near the line, so that chance decides which side each falls."""
    return np.full(len(measurements), np.nan)


def _named(sample: Array) -> Iterator[Detection]:
    for in_whole in _RIVALS:
        in_margin = in_whole + len(TRACES)
        whole_shares, margin_shares = _shares(sample[:, in_whole]), _shares(sample[:, in_margin])
        for rival, place in enumerate(in_whole):
            rules = _Rule(in_whole, whole_shares, rival), _Rule(in_margin, margin_shares, rival)
            rule = next((one for one in rules if _is_backed(one(sample), sample[:, in_margin[rival]])), _no_answer)
            yield Detection(TRACES[place], rule(sample), rule)


def _is_in_all(carried: Array, design: Design) -> bool:
    shares = class_shares(carried, design.labels)
    return bool(shares.size and shares.min() > _IN_ALL)


def _pooled(detections: dict[str, Detection], look_alikes: tuple[str, ...], design: Design) -> list[Detection]:
    """If every class has one treatment, the scene decides which of its look-alikes names it. They then count as one."""
    members = [detections[name] for name in look_alikes]
    common = [member for member in members if _is_in_all(member.carried, design)]
    if len(common) < 2:
        return members

    def in_others(measurements: Array) -> Array:
        return np.asarray(np.sum([member.in_others(measurements) for member in common], axis=0).clip(max=1))

    together = np.sum([member.carried for member in common], axis=0).clip(max=1)
    commonest = max(common, key=lambda member: np.nansum(member.carried))
    others = [member for member in members if all(member is not one for one in common)]
    return [Detection(commonest.trace, together, in_others), *others]


def _detect(sample: Array, design: Design) -> list[Detection]:
    by_name = {detection.trace.name: detection for detection in _named(sample)}
    named = [detection for family in _LOOK_ALIKES for detection in _pooled(by_name, family, design)]
    unnamed = second_source(sample, 2 * len(TRACES) + np.arange(len(GRAIN)), named)
    # Noise and JPEG's blocks show in any scene; what was done to sharpness shows only where there are edges.
    sure = [one for one in named if one.trace.cue != "sharpness" or not may_be_the_scenes(one.carried, design.labels)]
    return [*sure, unnamed]


LEARNED = Detector(View("texture", _measure, "trees"), _detect)
