"""All else that a reader should know before trusting a verdict."""

from collections import defaultdict
from collections.abc import Iterator

from pytest_biasgate.report import Attention, Report, Study
from pytest_biasgate.reports.outcome import Outcome
from pytest_biasgate.results import some

NOT_JUDGED = {
    "rare": "too few images have it",
    "common": "too few images are known to lack it",
    "entangled": "it goes too closely with a label that fails",
}
_LISTED_REASONS = 4


def about_the_run(outcome: Outcome) -> Iterator[str]:
    yield from (f"ERROR: {problem}" for problem in outcome.problems)
    if outcome.not_run:
        yield f"Not judged, since no test that ran checks them: {some(outcome.not_run, 10)}."


def gaps(report: Report) -> Iterator[str]:
    """The remarks that even a short summary keeps."""
    yield from _partial(report)
    yield from _labels_not_judged(report)
    if lost := [file.path for file in report.skipped if file.stake != "nothing"]:
        yield f"Left out {len(lost):,}: {some(lost)}."


def _partial(report: Report) -> Iterator[str]:
    if report.not_run:
        yield f"Partial run, without {some(report.not_run)}."


def _labels_not_judged(report: Report) -> Iterator[str]:
    for reason, words in NOT_JUDGED.items():
        if names := [label.name for label in report.labels if label.not_judged == reason]:
            yield f"Not judged, since {words}: {some(names, 5)}."


def _about_labels(report: Report) -> Iterator[str]:
    if judged := [label for label in report.labels if not label.not_judged]:
        yield f"Labels judged: {len(judged):,} of {len(report.labels):,}. Each check shows its worst."
    yield from _labels_not_judged(report)
    accepted = {finding.subject for result in report.results for finding in result.accepted}
    passing = [label for label in judged if report.verdict_of(label) == "pass" and label.name not in accepted]
    if cleared := [label for label in passing if label.apart_from]:
        others = sorted({other for label in cleared for other in label.apart_from})
        yield f"Judged apart from {some(others)}, and not blamed: {some([label.name for label in cleared], 5)}."


def remarks(report: Report) -> Iterator[str]:
    yield from _partial(report)
    yield from _about_labels(report)
    unjudged = [finding.subject for finding in (*report.findings, *report.accepted) if finding.subject]
    if len(unjudged) > 1 or (unjudged and (report.verdict != "inconclusive" or report.accepted)):
        yield f"Too small to judge: {some(unjudged)}. Add to them, or leave them out with --biasgate-exclude."
    if close := _close_calls(report):
        yield f"Close call, with the limit inside the 95% interval: {some(close)}."
    yield from dict.fromkeys(note for result in report.results for note in result.notes)
    yield from _stopped_early(report)
    yield from _copies(report)
    yield from _left_out(report)
    yield from report.notes


def _stopped_early(report: Report) -> Iterator[str]:
    stops = sorted(probe.images for probe in report.probes if 0 < probe.images < report.images_used)
    if stops and not report.labels:
        probes = "One probe" if len(stops) == 1 else f"{len(stops)} probes"
        images = " to ".join(f"{count:,}" for count in sorted({stops[0], stops[-1]}))
        yield f"{probes} stopped early with a sure verdict, after {images} images. Any max-images turns this off."


def footnotes(report: Report) -> Iterator[str]:
    """The remarks, after one line each for what a page shows in full."""
    if report.contrasts:
        changes = (f"{c.name.partition('+')[2]} {round(100 * c.change):+}" for c in report.contrasts)
        yield f"Filters move crop{_for_label(report)} by (points): {', '.join(changes)}."
    if report.attention:
        yield attention(report.attention)
    yield from remarks(report)


def readings(study: Study, report: Report) -> str:
    paper = f"The paper's rule reads {study.paper_reading}{_for_label(report)}."
    return f"{paper} The diagnosis reads {report.diagnosis.kind}."


def _for_label(report: Report) -> str:
    return f" for {report.studied_label}" if report.studied_label else ""


def attention(found: Attention) -> str:
    share, area = found.border_share, found.border_area
    return f"{share:.0%} of the full-image model's attention falls in the border, which is {area:.0%} of the image."


def _close_calls(report: Report) -> list[str]:
    passing = [result for result in report.results if report.passed and not result.accepted]
    return [result.name for result in passing if result.limit and result.interval and result.interval[1] > result.limit]


def _copies(report: Report) -> Iterator[str]:
    copies = report.copies
    searched = f"{copies.searched:,} of {report.images_found:,} images searched"
    for where, sets in (("across train and test", copies.across_splits), ("under two labels", copies.across_labels)):
        if sets and "leakage" not in report.details:  # that check has searched every file
            yield f"Copies {where}: {len(sets):,} ({searched}), such as {' = '.join(sets[0][:2])}."
    if copies.images:
        yield f"{copies.images:,} images have copies, and are kept with them in one fold ({searched})."


def _left_out(report: Report) -> Iterator[str]:
    by_reason = defaultdict(list)
    for file in report.skipped:
        by_reason[file.reason].append(file.path)
    commonest = sorted(by_reason, key=lambda reason: -len(by_reason[reason]))
    for reason in commonest[:_LISTED_REASONS]:
        yield f"Left out {len(by_reason[reason]):,} ({reason}): {some(by_reason[reason])}."
    if others := sum(len(by_reason[reason]) for reason in commonest[_LISTED_REASONS:]):
        yield f"Left out {others:,} for other reasons, which the JSON report gives."
    if report.images_excluded:
        yield f"exclude leaves out {report.images_excluded:,}."
