"""The `traces` check: find what was done to each image, and fail if its share differs between classes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.checks.causes import CAUSES, cues_of
from pytest_biasgate.checks.check import BY_IMAGE, Check, Columns
from pytest_biasgate.checks.selection import TRACES, alpha_of_each, selected
from pytest_biasgate.checks.trace_gaps import TRACE_VIEWS, Tested, gap_limit, sample_gaps
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.evidence.sheets import cue_sheet
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.probes.views import View
from pytest_biasgate.results import Cue, Figure, Finding, Result, Sheet, some
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.stats.folds import groups_per_class
from pytest_biasgate.stats.shares import Gap, distances_from_the_rest, least_share_found
from pytest_biasgate.stats.statistics import wilson
from pytest_biasgate.traces.detectors import DETECTORS

_ABOUT_AS_WIDE = 0.6  # of the widest gap. Of such traces, the most particular explains the others
_OF_THE_FILE = ("format", "size")  # neither value of these is the fault, so the odd classes out are blamed
_NEED_DETAIL = ("noise", "sharpness", "mark", "border")  # the others go unanswered only where they cannot exist
_EXAMPLES = 3
_SURE = 2.5  # standard errors


class TracesCheck(Check):
    name = TRACES
    views = TRACE_VIEWS

    def __init__(self, settings: Settings, alpha: float) -> None:
        self._limit, self._alpha = gap_limit(settings), alpha

    def open_views(self, look: Evidence) -> Sequence[View]:
        """A detector stops once all its traces are so evenly spread that no gap could reach the limit."""
        if not look.is_ample:
            return self.views
        gaps = sample_gaps(look, self._alpha, [detector for detector in DETECTORS if not detector.needs_all])
        unsettled = [tested.view for tested in gaps if _widest_possible(tested.gap, look) >= self._limit]
        return unsettled + [detector.view for detector in DETECTORS if detector.needs_all]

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
        too_few = () if findings else self._too_few(evidence, widest[0].alpha if widest else self._alpha)
        every_figure = (figure for by_class in figures.values() for figure in by_class)
        return Result(
            self.name,
            figure=max((tested.gap.width for tested in widest if tested.gap.is_significant), default=0),
            limit=self._limit if self._limit < 1 else None,
            findings=tuple(findings),
            sees="the widest sure gap between classes, in the share of images with a trace",
            notes=(*_not_looked_for(widest), *too_few),
            details={"traces": [_row(tested, evidence.classes) for tested in (*failing, *_seen_but_passing(widest))]},
            recorded=tuple(
                f for f in every_figure if f.value > self._limit / 2 and f.value + f.tolerance > self._limit
            ),
        )

    def illustrate(self, result: Result, evidence: Evidence) -> Result:
        failing = self._failing(result, evidence)
        # A second trace is shown only if other images carry it.
        others = [tested for tested in failing[1:] if not _are_carried_alike(failing[0], tested)]
        sheets = [_sheet(tested, evidence) for tested in (failing[0], *others[:1])]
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
                for entry in compress(entries, tested.is_in(entries, features)):
                    names[entry.path].append(tested.detection.trace.name)
        return {"traces": names}

    def _too_few(self, evidence: Evidence, alpha: float) -> Iterator[str]:
        """A pass says how little it rules out, where that is far less than the limit promises."""
        least = least_share_found(evidence.design, self._limit, alpha)
        if min(least, 1) > 2 * self._limit:
            extent = f"in under {least:.0%} of a class" if least <= 1 else "in one class"
            is_cut = evidence.settings.max_images and len(evidence.sample.judged) < len(evidence.sample.dataset)
            yield f"With so few images, a trace {extent} could be missed." + (" Raise max-images." if is_cut else "")

    def _tested(self, evidence: Evidence) -> dict[str, list[Tested]]:
        """By trace. Several detections can stand for one, such as each common size; the most telling is first."""
        by_name = defaultdict(list)
        for tested in sample_gaps(evidence, self._alpha):
            by_name[tested.detection.trace.name].append(tested)
        for alike in by_name.values():
            alike.sort(key=lambda tested: (not tested.gap.is_significant, -tested.gap.width))
        return by_name

    def _failing(self, result: Result, evidence: Evidence) -> list[Tested]:
        names = dict.fromkeys(finding.about for finding in result.findings)
        by_name = self._tested(evidence) if names else {}
        return [by_name[name][0] for name in names]


def _widest_possible(gap: Gap, look: Evidence) -> float:
    """The widest that the gap could get with the rest of the sample."""
    sizes = groups_per_class(look.design.labels, look.design.groups, look.design.classes)
    reach = _SURE * np.sqrt(1 - look.share)  # the look is itself a part of the sample
    lows, highs = zip(*(wilson(share, size, reach) for share, size in zip(gap.shares, sizes, strict=True)), strict=True)
    return float(max(highs) - min(lows))


def _in_order(failing: Sequence[Tested]) -> list[Tested]:
    """One fault leaves several traces: a rotation fills the corners, and blurs a little."""
    widest = max((tested.gap.width for tested in failing), default=0)

    def rank(tested: Tested) -> tuple[int, float]:
        trace = tested.detection.trace
        may_lead = tested.gap.width > _ABOUT_AS_WIDE * widest and not trace.is_side_effect
        return -CAUSES[trace.cue].particularity if may_lead else 0, -tested.gap.width

    return sorted(failing, key=rank)


def _findings(tested: Tested, rank: int, figures: Sequence[Figure], evidence: Evidence) -> Iterator[Finding]:
    """One for each class that is blamed, so that a baseline accepts no further class."""
    trace, gap, classes = tested.detection.trace, tested.gap, evidence.classes
    upper = gap.most.tolist()
    lower = sorted(set(range(len(classes))) - set(upper), key=lambda k: gap.shares[k])
    blamed = lower if trace.cue in _OF_THE_FILE and len(lower) < len(upper) else upper
    message = _sentence(tested, upper, lower, classes)

    first = classes[blamed[0]]
    measured = [found for found, *_ in evidence.differences if (found.subject, found.cue) == (first, trace.cue)]
    plain_figures = [cue.figures[0] for cue in cues_of(measured)]
    own, rest = gap.shares[blamed[0]], np.delete(gap.shares, blamed).mean()
    shares = f"{first}: {own:.0%} {trace.predicate}, other classes {rest:.0%}"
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


def _sentence(tested: Tested, upper: list[int], lower: list[int], classes: Sequence[str]) -> str:
    shares = tested.gap.shares
    if shares[lower].mean() - shares[lower[0]] > tested.limit:  # an average would hide the class that has least
        lower = lower[:1]
    carriers = some([classes[k] for k in upper], 2)
    others = some([classes[k] for k in lower], 2) if len(lower) <= 3 else "the other classes"
    predicate = tested.detection.trace.predicate
    return f"{shares[upper].mean():.0%} of {carriers} {predicate}, and {shares[lower].mean():.0%} of {others}"


def _figures(name: str, alike: Sequence[Tested], classes: Sequence[str]) -> list[Figure]:
    """How far each class stands out. That holds whichever of a trace's detections and cuts comes out first."""
    distances = np.max([_distances(tested) for tested in alike], axis=0)
    # Two and a half standard errors of a share of one half, as for a probe.
    tolerances = 1.25 / np.sqrt(np.maximum(np.max([tested.gap.sizes for tested in alike], axis=0), 1))
    return [
        Figure(f"the trace {name} in class {label}", distance, tolerance)
        for label, distance, tolerance in zip(classes, distances.tolist(), tolerances.tolist(), strict=True)
    ]


def _distances(tested: Tested) -> Array:
    """A fault is measured from the cleanest class, so that mending one class does not count against another."""
    shares = tested.gap.shares
    return distances_from_the_rest(shares) if tested.detection.trace.cue in _OF_THE_FILE else shares - shares.min()


def _sheet(tested: Tested, evidence: Evidence) -> Sheet:
    trace, blamed = tested.detection.trace, evidence.classes[tested.gap.most[0]]
    other = evidence.classes[int(tested.gap.shares.argmin())]
    rows = {
        f"{blamed}, affected": _entries(tested, evidence, blamed, carried=1),
        f"{blamed}, not affected": _entries(tested, evidence, blamed, carried=0),
        f"{other}, not affected": _entries(tested, evidence, other, carried=0),
    }
    return cue_sheet(evidence, trace.name, f"An affected image {trace.predicate}.", rows, trace.cue)


def _are_carried_alike(first: Tested, second: Tested) -> bool:
    ones, others = first.detection.carried == 1, second.detection.carried == 1
    return bool((ones & others).sum() > 0.8 * (ones | others).sum())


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
    traces = [tested.detection.trace for tested in widest if np.isnan(tested.detection.carried).mean() > 0.9]
    if unseen := [trace.name for trace in traces if trace.cue in _NEED_DETAIL]:
        return (f"These images are too small, flat or alike to show some traces: {', '.join(unseen)}.",)
    return ()


def pytest_biasgate_checks(settings: Settings, catalogue: Catalogue) -> list[Check]:
    return (
        [TracesCheck(settings, alpha_of_each(settings, catalogue))] if TRACES in selected(settings, catalogue) else []
    )
