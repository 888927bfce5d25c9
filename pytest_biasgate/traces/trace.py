"""What a trace is, and the shape of every detector."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from pytest_biasgate.arrays import Array
from pytest_biasgate.probes.views import View
from pytest_biasgate.stats.folds import Design


@dataclass(frozen=True)
class Trace:
    """Something that was done to one image."""

    name: str  # in the JSON and CSV reports, and in the baseline: upscaled
    cue: str  # the family, one of the cues in docs/failures.md: sharpness
    predicate: str  # ends the sentence "31% of covid ...": was upscaled
    advice: str  # what to do so that the dataset passes
    quoted: str = ""  # the end of the predicate, where it comes from a file and so is redacted
    if_lacking: "Trace | None" = None  # what the other images carry, where most of every class have this
    is_side_effect: bool = False  # whether any other trace explains more


class Detection(NamedTuple):
    """Which images carry a trace: 1 or 0 for each, and NaN where the detector does not apply."""

    trace: Trace
    carried: Array  # by the sampled images. If labels went into the detector, these are held-out answers
    in_others: Callable[[Array], Array]  # from the measurements of files outside the sample


class Detector(NamedTuple):
    """`view` measures one image, in a worker. `detect` is given those measurements of the sample, a row an image."""

    view: View
    detect: Callable[[Array, Design], Iterable[Detection]]
    needs_all: bool = False  # whether what it can find grows with the sample, so that it never stops early
