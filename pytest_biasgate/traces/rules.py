"""From answers about single images to detections."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import View
from pytest_biasgate.stats.folds import Design
from pytest_biasgate.traces.trace import Detection, Detector, Trace

Rule = Callable[[Array], Array]  # from measurements, a row an image, to 1, 0 or NaN for each
_A_GAP = 0.1  # classes whose shares lie closer than this count as alike


def by_rule(trace: Trace, rule: Rule, measurements: Array) -> Detection:
    def carried(rows: Array) -> Array:
        return np.asarray(rule(rows), float)

    return Detection(trace, carried(measurements), carried)


def class_shares(carried: Array, labels: Array) -> Array:
    """Among the images to which the detector applies, for the classes that have any."""
    known = ~np.isnan(carried)
    sizes = np.bincount(labels[known])
    return np.asarray(np.bincount(labels[known], carried[known])[sizes > 0] / sizes[sizes > 0])


def may_be_the_scenes(carried: Array, labels: Array) -> bool:
    """Whether there is a gap that all classes would show too if they carried the trace alike.

    White text hides in a white sky, and sharpening in a haze. So the hardest class may show little over half of what
    the easiest does.
    """
    shares = class_shares(carried, labels)
    return bool(shares.size and np.ptp(shares) > _A_GAP and shares.min() > max(0.2, 0.55 * shares.max()))


def of_the_odd_ones(detection: Detection, labels: Array) -> Detection:
    """Web photographs were all compressed before. Where classes differ in so usual a trace, its lack is the fault."""
    trace, carried, in_others = detection
    shares = class_shares(carried, labels)
    if trace.if_lacking and shares.size and shares.min() > 0.5 and np.ptp(shares) > _A_GAP:
        return Detection(trace.if_lacking, 1 - carried, lambda rows: 1 - in_others(rows))
    return detection


def by_answers(
    name: str, cut: Callable[[Picture], Array], traces: Sequence[Trace], never_hidden: Container[Trace] = ()
) -> Detector:
    """`cut` itself answers 1, 0 or NaN for each of the traces."""

    def detect(rows: Array, design: Design) -> Iterator[Detection]:
        for column, trace in enumerate(traces):
            if trace in never_hidden or not may_be_the_scenes(rows[:, column], design.labels):
                yield by_rule(trace, partial(np.take, indices=column, axis=1), rows)

    return Detector(View(name, cut, "trees"), detect)


def answers(traces: Sequence[Trace], found: Mapping[Trace, float]) -> Array:
    """A trace that `found` leaves out does not apply to the image."""
    return np.array([found.get(trace, np.nan) for trace in traces], float)
