"""Run every detector on some images, and test each trace's gap between their classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.checks.selection import TRACES
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.probes.views import View
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.stats.folds import Design
from pytest_biasgate.stats.shares import Gap, widest_gap
from pytest_biasgate.traces.detectors import DETECTORS
from pytest_biasgate.traces.trace import Detection

TRACE_VIEWS = tuple(detector.view for detector in DETECTORS)
_LIMIT = 0.15  # the gap in share that clean classes stay under


class Tested(NamedTuple):
    view: View
    detection: Detection
    gap: Gap
    limit: float

    @property
    def fails(self) -> bool:
        return self.gap.is_significant and self.gap.width > self.limit

    def is_in(self, entries: Sequence[Entry], features: Features) -> Array:
        """Which of some other images carry the trace."""
        return np.asarray(self.detection.in_others(features.column(self.view, entries)) == 1)


def gap_limit(settings: Settings) -> float:
    """Guessing by a trace beats chance, between two classes, by half of its gap."""
    threshold = settings.threshold_for([TRACES])
    return _LIMIT if threshold is None else 2 * threshold


def trace_gaps(features: Features, entries: Sequence[Entry], design: Design, alpha: float) -> list[Tested]:
    """`alpha` is shared over all detections."""
    limit = gap_limit(features.settings)
    found = [
        (view, _redacted(detection, features.settings))
        for view, detect in DETECTORS
        for detection in detect(features.column(view, entries), design)
    ]
    return [
        Tested(view, detection, widest_gap(detection.carried, design, limit, alpha / len(found)), limit)
        for view, detection in found
    ]


def _redacted(detection: Detection, settings: Settings) -> Detection:
    trace = detection.trace
    if not trace.quoted:
        return detection
    predicate = trace.predicate.removesuffix(trace.quoted) + settings.shown(trace.quoted)
    return detection._replace(trace=replace(trace, predicate=predicate))
