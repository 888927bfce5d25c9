"""Detectors that judge each image by its own measurements, whatever the rest of the sample holds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.views import View
from pytest_biasgate.stats.folds import Design
from pytest_biasgate.traces.trace import Detection, Detector, Trace

Rule = Callable[[Array], Array]  # from measurements, a row an image, to 1, 0 or NaN for each


def by_rule(trace: Trace, rule: Rule, measurements: Array) -> Detection:
    def carried(rows: Array) -> Array:
        return np.asarray(rule(rows), float)

    return Detection(trace, carried(measurements), carried)


def by_answers(name: str, cut: Callable[[Picture], Array], traces: Sequence[Trace]) -> Detector:
    """`cut` itself answers 1, 0 or NaN for each of the traces."""

    def detect(answers: Array, _: Design) -> Iterator[Detection]:
        for column, trace in enumerate(traces):
            yield by_rule(trace, partial(np.take, indices=column, axis=1), answers)

    return Detector(View(name, cut, "trees"), detect)


def answers(traces: Sequence[Trace], found: Mapping[Trace, float]) -> Array:
    """A trace that `found` leaves out does not apply to the image."""
    return np.array([found.get(trace, np.nan) for trace in traces], float)
