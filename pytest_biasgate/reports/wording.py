"""The sentences that every kind of report shares."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_biasgate.verdict.report import Finding, ProbeResult, Report, percent

KINDS = {
    "capture": "how the images were made differs by class",
    "context": "the surroundings or overall look differ by class",
    "none": "no probe beats chance",
}
_LISTED = 3


def some(names: Sequence[str], most: int = _LISTED) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def size(report: Report) -> str:
    used = f"{report.images_used:,} of " * (0 < report.images_used < report.images_found)
    return f"{used}{report.images_found:,} images, {len(report.classes):,} classes: {some(list(report.classes))}"


def headline(report: Report) -> str:
    """The verdict in one sentence."""
    if report.error is not None:
        return report.error
    deciding = [
        (probe, finding) for probe in report.probes for finding in probe.findings if finding.verdict == report.verdict
    ]
    if report.verdict == "inconclusive" and report.findings:
        return report.findings[0].message
    if deciding:
        probe, finding = min(deciding, key=lambda pair: _rank(*pair))
        lead = (
            f"The label can be read from {probe.sees}"
            if report.verdict == "biased"
            else f"No verdict from {probe.name}"
        )
        return f"{lead}: {finding.message}."
    if report.accepted or any(probe.accepted for probe in report.probes):
        return "Nothing new: all that is over a limit is accepted in the baseline."
    if report.not_run:
        return f"No probe that ran is over its limit, but {len(report.not_run)} did not run."
    return "No probe reads the label better than its limit allows."


def _rank(probe: ProbeResult, finding: Finding) -> tuple[bool, float]:
    """A capture probe that is far over its limit says most; of inconclusive ones, the tightest needs most data."""
    if finding.verdict != "biased":
        return False, probe.limit or 0
    figure = next((c for c in probe.classes if finding.kind == "class" and c.name == finding.subject), probe)
    return probe.shows_scene, (figure.limit or 0) - figure.accuracy


def failure(probe: ProbeResult) -> str:
    """Why one probe's test item fails."""
    messages = [finding.message for finding in probe.findings]
    more = [f"further findings: {len(messages) - 2:,}"] if len(messages) > 2 else []
    return f"{probe.verdict}: {'; '.join(messages[:2] + more)}"


def explanation(report: Report, on_page: bool = False) -> list[tuple[str, str]]:
    """Labelled lines: the cause, its evidence, and the next step."""
    step = _next_step(report, on_page)
    return [*_cause(report), *([("Next", step)] if step else [])]


def _cause(report: Report) -> Iterator[tuple[str, str]]:
    diagnosis = report.diagnosis
    if report.verdict != "biased" and not any(probe.accepted for probe in report.probes):
        if diagnosis.kind != "none" and report.passed:
            yield "Signal", f"{diagnosis.kind}: {KINDS[diagnosis.kind]}, within the limits"
            yield from (("Cue", f"{cue.name}: {cue.figures[0]}") for cue in diagnosis.cues[:1])
        return
    yield "Cause", f"{diagnosis.kind}: {KINDS[diagnosis.kind]}"
    if diagnosis.classes:
        yield "Classes", some(diagnosis.classes, 5)
    yield from (("Cue", f"{cue.name}: {cue.figures[0]}") for cue in diagnosis.cues[:2])
    if diagnosis.cues and diagnosis.cues[0].examples:
        yield "Look at", ", ".join(diagnosis.cues[0].examples)


def _next_step(report: Report, on_page: bool) -> str | None:
    if report.verdict == "biased":
        cues = report.diagnosis.cues
        fix = (
            cues[0].fix
            if cues and report.diagnosis.kind == "capture"
            else (
                "Vary the backgrounds and sources within each class; if this signal is part of the task, raise "
                "that probe's threshold."
            )
        )
        evidence = "" if on_page else " To see the evidence, add --biasgate-report=html:bias.html."
        since = f" --biasgate-since={report.settings['since']}" if report.batches else ""
        return f"{fix}{evidence} To accept the bias, add --biasgate-update{since}."
    if report.verdict == "inconclusive" and report.probes:
        more = "Raise max-images" if report.images_used < report.images_found and not report.findings else "Add images"
        return f"{more}, or accept the gap with --biasgate-update."
    if improved := [probe.name for probe in report.probes if _has_improved(probe)]:
        return f"{some(improved)} did better than the baseline. Tighten it with --biasgate-update."
    return None


def _has_improved(probe: ProbeResult) -> bool:
    before = probe.baseline_accuracy
    return (
        before is not None
        and before > probe.accuracy + max(probe.tolerance, 0.02)
        and before > probe.chance + 2 * probe.tolerance
    )


def status(probe: ProbeResult) -> str:
    if not probe.findings:
        return "accepted" if probe.accepted else probe.verdict
    kinds = {finding.kind for finding in probe.findings if finding.verdict == "biased"}
    # Say why a probe whose bar is under the limit fails.
    reason = next((kind for kind in ("batch", "cue", "class", "group-leak") if kind in kinds), None)
    return f"biased: {reason.removesuffix('-leak')}" if reason and "accuracy" not in kinds else probe.verdict


def accuracy(probe: ProbeResult) -> str:
    before = "" if probe.baseline_accuracy is None else f"{percent(probe.baseline_accuracy)} → "
    return f"{before}{percent(probe.accuracy)}"


def remarks(report: Report) -> Iterator[str]:
    """All else that a reader should know before trusting the verdict."""
    if report.not_run:
        yield f"Partial run, without {some(report.not_run)}."
    unjudged = [finding.subject for finding in (*report.findings, *report.accepted) if finding.subject]
    if len(unjudged) > 1 or (unjudged and (report.verdict != "inconclusive" or report.accepted)):
        yield f"Too small to judge: {some(unjudged)}. Add to them, or leave them out with --biasgate-exclude."
    passing = [probe for probe in report.probes if probe.limit and not probe.accepted and report.passed]
    if over_chance := [probe.name for probe in passing if probe.is_significant]:
        yield f"Over chance, though under the limit: {some(over_chance)}."
    if close := [probe.name for probe in passing if probe.interval[1] > (probe.limit or 1)]:
        yield f"Close call, with the limit inside the 95% interval: {some(close)}."
    if split := [probe for probe in report.probes if probe.ungrouped_accuracy is not None]:
        most = max(split, key=lambda probe: (probe.ungrouped_accuracy or 0) - probe.accuracy)
        change = f"from {percent(most.accuracy)} to {percent(most.ungrouped_accuracy or 0)}"
        yield f"Groups are kept whole. Split up, they would take {most.name} {change}."
    copies = report.copies
    searched = f"{copies.searched:,} of {report.images_found:,} images searched"
    for where, sets in (("across train and test", copies.across_splits), ("under two labels", copies.across_labels)):
        if sets:
            yield f"Copies {where}: {len(sets):,} ({searched}), such as {' = '.join(sets[0][:2])}."
    if copies.images:
        yield f"{copies.images:,} images have copies, and are kept with them in one fold ({searched})."
    for reason, count in Counter(file.reason for file in report.skipped).most_common(4):
        yield f"Left out {count:,} ({reason}): {some([file.path for file in report.skipped if file.reason == reason])}."
    yield from report.notes


def footnotes(report: Report) -> Iterator[str]:
    """The remarks, after one line each for what a page shows in full."""
    if report.contrasts:
        changes = (f"{c.name.partition('+')[2]} {round(100 * c.change):+}" for c in report.contrasts)
        yield f"Filters move crop by (points): {', '.join(changes)}."
    if report.attention:
        yield attention(report)
    yield from remarks(report)


def readings(report: Report) -> str:
    assert report.study
    return f"The paper's rule reads {report.study.paper_reading}. The diagnosis reads {report.diagnosis.kind}."


def attention(report: Report) -> str:
    assert report.attention
    share, area = report.attention.border_share, report.attention.border_area
    return f"{share:.0%} of the full-image model's attention falls in the border, which is {area:.0%} of the image."
