"""Run every detector on some images, and test each trace's gap between their classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.checks.selection import TRACES
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.probes.views import View
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.stats.folds import Design
from pytest_biasgate.stats.shares import Gap, widest_gap
from pytest_biasgate.traces.detectors import DETECTORS
from pytest_biasgate.traces.rules import of_the_odd_ones
from pytest_biasgate.traces.trace import Detection, Detector

TRACE_VIEWS = tuple(detector.view for detector in DETECTORS)
_LIMIT = 0.15  # the gap in share that clean classes stay under


class Tested(NamedTuple):
    view: View
    detection: Detection
    gap: Gap
    limit: float
    alpha: float  # its share

    @property
    def fails(self) -> bool:
        return self.gap.is_over(self.limit)

    def is_in(self, entries: Sequence[Entry], features: Features) -> Array:
        """Which of some other images carry the trace."""
        return np.asarray(self.detection.in_others(features.column(self.view, entries)) == 1)


def gap_limit(settings: Settings) -> float:
    """Guessing by a trace beats chance, between two classes, by half of its gap."""
    threshold = settings.threshold_for([TRACES])
    return _LIMIT if threshold is None else 2 * threshold


def trace_gaps(features: Features, entries: Sequence[Entry], design: Design, alpha: float) -> list[Tested]:
    found = [(detector, _detections(detector, features, entries, design), design) for detector in DETECTORS]
    return _tested(found, gap_limit(features.settings), alpha)


def sample_gaps(evidence: Evidence, alpha: float, detectors: Sequence[Detector] = DETECTORS) -> list[Tested]:
    """Each detector's gaps, among as many images as it has measured."""
    found = []
    for detector in detectors:
        seen, name = evidence.where_measured([detector.view]), detector.view.name
        if name not in seen.traces:
            detections = _detections(detector, seen.features, seen.entries, seen.design)
            seen.traces[name] = [of_the_odd_ones(detection, seen.design.labels) for detection in detections]
        found.append((detector, seen.traces[name], seen.design))
    return _tested(found, gap_limit(evidence.settings), alpha)


def _detections(detector: Detector, features: Features, entries: Sequence[Entry], design: Design) -> list[Detection]:
    found = detector.detect(features.column(detector.view, entries), design)
    return [_redacted(detection, features.settings) for detection in found]


def _tested(found: Sequence[tuple[Detector, list[Detection], Design]], limit: float, alpha: float) -> list[Tested]:
    """`alpha` is shared over all detections."""
    each = alpha / max(1, sum(len(detections) for _, detections, _ in found))
    return [
        Tested(detector.view, detection, widest_gap(detection.carried, design, limit, each), limit, each)
        for detector, detections, design in found
        for detection in detections
    ]


def _redacted(detection: Detection, settings: Settings) -> Detection:
    trace = detection.trace
    if not trace.quoted:
        return detection
    predicate = trace.predicate.removesuffix(trace.quoted) + settings.shown(trace.quoted)
    return detection._replace(trace=replace(trace, predicate=predicate))
