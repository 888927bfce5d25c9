"""The `traces` check: find what was done to each image, and fail if its share differs between classes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from pytest_biasgate.checks.causes import CAUSES, cues_of
from pytest_biasgate.checks.check import BY_IMAGE, Check, Columns
from pytest_biasgate.checks.selection import TRACES, alpha_of_each, selected
from pytest_biasgate.checks.trace_gaps import TRACE_VIEWS, Tested, gap_limit, trace_gaps
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.evidence.sheets import contact_sheet, whole_above_detail
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.results import Cue, Figure, Finding, Result, percent, some
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.stats.shares import distances_from_the_rest

_ABOUT_AS_WIDE = 0.6  # of the widest gap. Of such traces, the most particular explains the others
_OF_THE_FILE = ("format", "size")  # neither value of these is the fault, so the odd classes out are blamed
_SEEN_CLOSE_UP = ("noise", "sharpness", "compression")
_EXAMPLES = 3


class TracesCheck(Check):
    name = TRACES
    views = TRACE_VIEWS

    def __init__(self, settings: Settings, alpha: float) -> None:
        self._limit, self._alpha = gap_limit(settings), alpha

    def run(self, evidence: Evidence) -> Result:
        by_name = self._tested(evidence)
        figures = {name: _figures(name, alike, evidence.classes) for name, alike in by_name.items()}
        widest = [alike[0] for alike in by_name.values()]
        failing = _in_order([tested for tested in widest if tested.fails])
        findings = [
            finding
            for rank, tested in enumerate(failing)
            for finding in _findings(tested, rank, figures[tested.detection.trace.name], evidence)
        ]
        every_figure = (figure for by_class in figures.values() for figure in by_class)
        return Result(
            self.name,
            figure=max((tested.gap.width for tested in widest if tested.gap.is_significant), default=0),
            limit=self._limit if self._limit < 1 else None,
            findings=tuple(findings),
            sees="the widest sure gap between classes, in the share of images with a trace",
            notes=_not_looked_for(widest),
            details={"traces": [_row(tested, evidence.classes) for tested in (*failing, *_seen_but_passing(widest))]},
            recorded=tuple(
                f for f in every_figure if f.value > self._limit / 2 and f.value + f.tolerance > self._limit
            ),
        )

    def illustrate(self, result: Result, evidence: Evidence) -> Result:
        failing = self._failing(result, evidence)
        sheets = []
        for tested in failing[:2]:
            trace, blamed = tested.detection.trace, evidence.classes[tested.gap.most[0]]
            other = evidence.classes[int(tested.gap.shares.argmin())]
            rows = {
                f"{blamed}, affected": _entries(tested, evidence, blamed, carried=1),
                f"{blamed}, not affected": _entries(tested, evidence, blamed, carried=0),
                f"{other}, not affected": _entries(tested, evidence, other, carried=0),
            }
            caption = f"An affected image {trace.predicate}."
            if trace.cue in _SEEN_CLOSE_UP:
                caption += " Under each is a piece of it, enlarged."
                sheets.append(contact_sheet(evidence, trace.name, caption, rows, whole_above_detail))
            else:
                sheets.append(contact_sheet(evidence, trace.name, caption, rows))
        spreads = {
            _measure(tested): {name: (share,) for name, share in _shares(tested, evidence.classes).items()}
            for tested in failing
        }
        return replace(result, sheets=tuple(sheets), spreads=spreads)

    def columns(self, result: Result, evidence: Evidence) -> Columns:
        failing, names = self._failing(result, evidence), defaultdict(list)
        if not failing:
            return {}
        for tested in failing:
            for entry in compress(evidence.entries, tested.detection.carried == 1):
                names[entry.path].append(tested.detection.trace.name)
        for entries, features in evidence.other_files([tested.view for tested in failing]):
            for tested in failing:
                for row in np.flatnonzero(
                    tested.detection.in_others(features.column(tested.view, entries)) == 1
                ).tolist():
                    names[entries[row].path].append(tested.detection.trace.name)
        return {"traces": names}

    def _tested(self, evidence: Evidence) -> dict[str, list[Tested]]:
        """By trace. Several detections can stand for one, such as each common size; the most telling is first."""
        by_name = defaultdict(list)
        for tested in trace_gaps(evidence.features, evidence.entries, evidence.design, self._alpha):
            by_name[tested.detection.trace.name].append(tested)
        for alike in by_name.values():
            alike.sort(key=lambda tested: (not tested.gap.is_significant, -tested.gap.width))
        return by_name

    def _failing(self, result: Result, evidence: Evidence) -> list[Tested]:
        names = dict.fromkeys(finding.about for finding in result.findings)
        by_name = self._tested(evidence) if names else {}
        return [by_name[name][0] for name in names]


def _in_order(failing: Sequence[Tested]) -> list[Tested]:
    """One fault leaves several traces: a rotation fills the corners, and blurs a little."""
    widest = max((tested.gap.width for tested in failing), default=0)

    def rank(tested: Tested) -> tuple[int, float]:
        is_close = tested.gap.width > _ABOUT_AS_WIDE * widest
        return -CAUSES[tested.detection.trace.cue].particularity if is_close else 0, -tested.gap.width

    return sorted(failing, key=rank)


def _findings(tested: Tested, rank: int, figures: Sequence[Figure], evidence: Evidence) -> Iterator[Finding]:
    """One for each class that is blamed, so that a baseline accepts no further class."""
    trace, gap, classes = tested.detection.trace, tested.gap, evidence.classes
    upper = gap.most.tolist()
    lower = sorted(set(range(len(classes))) - set(upper), key=lambda k: gap.shares[k])
    blamed = lower if trace.cue in _OF_THE_FILE and len(lower) < len(upper) else upper
    carriers, others = (some([classes[k] for k in side], 2) for side in (upper, lower))
    if len(lower) > 3:
        others = "the other classes"
    upper_share, lower_share = (f"{gap.shares[side].mean():.0%}" for side in (upper, lower))
    message = f"{upper_share} of {carriers} {trace.predicate}, and {lower_share} of {others}"

    first = classes[blamed[0]]
    measured = [found for found, *_ in evidence.differences if (found.subject, found.cue) == (first, trace.cue)]
    plain_figures = [cue.figures[0] for cue in cues_of(measured)]
    shares = f"{first}: {trace.name} in {percent(gap.shares[blamed[0]])}, other classes "
    shares += percent(np.delete(gap.shares, blamed).mean())
    examples = _entries(tested, evidence, first, carried=int(blamed is upper))[:_EXAMPLES]
    cue = Cue(
        name=trace.cue,
        fix=trace.advice,
        figures=(*plain_figures, shares),
        classes=tuple(classes[k] for k in blamed),
        examples=tuple(entry.path for entry in examples),
        measure=_measure(tested),
    )
    for k in blamed:
        yield Finding(
            "trace",
            message,
            classes[k],
            figure=figures[k],
            cues=(cue,),
            about=trace.name,
            is_listed=True,
            precedence=(BY_IMAGE, rank),
        )


def _figures(name: str, alike: Sequence[Tested], classes: Sequence[str]) -> list[Figure]:
    """How far each class lies from the rest. That holds whichever of a trace's detections and cuts comes out first."""
    distances = np.max([distances_from_the_rest(tested.gap.shares) for tested in alike], axis=0)
    # Two and a half standard errors of a share of one half, as for a probe.
    tolerances = 1.25 / np.sqrt(np.maximum(np.max([tested.gap.sizes for tested in alike], axis=0), 1))
    return [
        Figure(f"the trace {name} in class {label}", distance, tolerance)
        for label, distance, tolerance in zip(classes, distances.tolist(), tolerances.tolist(), strict=True)
    ]


def _entries(tested: Tested, evidence: Evidence, label: str, carried: int) -> list[Entry]:
    is_wanted = (tested.detection.carried == carried) & (evidence.design.labels == evidence.classes.index(label))
    return list(compress(evidence.entries, is_wanted))


def _measure(tested: Tested) -> str:
    return f"the share that {tested.detection.trace.predicate}"


def _shares(tested: Tested, classes: Sequence[str]) -> Mapping[str, float]:
    return dict(zip(classes, tested.gap.shares.tolist(), strict=True))


def _seen_but_passing(widest: Sequence[Tested]) -> list[Tested]:
    return [tested for tested in widest if not tested.fails and tested.gap.shares.any()]


def _row(tested: Tested, classes: Sequence[str]) -> dict[str, Any]:
    trace = tested.detection.trace
    return {
        "name": trace.name,
        "shares": _shares(tested, classes),
        "verdict": "biased" if tested.fails else "pass",
        "gap": tested.gap.width,
        "is_significant": tested.gap.is_significant,
        "cue": trace.cue,
        "meaning": trace.predicate,
    }


def _not_looked_for(widest: Sequence[Tested]) -> tuple[str, ...]:
    unseen = [t.detection.trace.name for t in widest if np.isnan(t.detection.carried).mean() > 0.9]
    return (f"These images are too small, flat or alike to show some traces: {', '.join(unseen)}.",) if unseen else ()


def pytest_biasgate_checks(settings: Settings, catalogue: Catalogue) -> list[Check]:
    return (
        [TracesCheck(settings, alpha_of_each(settings, catalogue))] if TRACES in selected(settings, catalogue) else []
    )
