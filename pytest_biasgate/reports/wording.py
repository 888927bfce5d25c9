"""The sentences that every kind of report shares."""

from collections.abc import Iterator, Sequence

from pytest_biasgate.repair.wording import offer_to_repair, repair_lines
from pytest_biasgate.report import Report
from pytest_biasgate.results import Result, as_stored, percent, some

KINDS = {
    "capture": "how the images were made or gathered, and not what they show",
    "context": "the surroundings or overall look differ by class",
}
_LISTED = 3


def size(report: Report) -> str:
    found = f"{report.images_found:,} images"
    if 0 < report.images_used < report.images_found:
        found = f"{report.images_used:,} of {found}"
    blamed_first = list(dict.fromkeys([*report.diagnosis.classes[:1], *report.classes]))
    noun = "labels" if report.labels else "classes"
    return f"{found}, {len(report.classes):,} {noun}: {some(blamed_first)}"


def reading(report: Report) -> str:
    return " ".join(report.reading)


def headline(report: Report) -> str:
    """The verdict in one sentence, between what changed and what was not tested."""
    if report.error is not None:
        return report.error
    changes, gaps = [r.change for r in report.results], [r.untested for r in report.results]
    return " ".join(filter(None, [report.preface, *changes, _verdict(report), *gaps]))


def is_quiet(report: Report) -> bool:
    """Of a change that passes, a reviewer needs only the headline."""
    return report.passed and bool(report.of_the_change)


def _verdict(report: Report) -> str:
    if deciding := report.deciding(report.verdict):
        is_of_the_change = any(deciding[0] in result.findings for result in report.of_the_change)
        scope = "The dataset as a whole does not pass. " if report.of_the_change and not is_of_the_change else ""
        return scope + deciding[0].headline
    if any(result.accepted for result in report.of_the_change):
        return "What is wrong with it is accepted in the baseline."
    if report.of_the_change and not report.not_run:
        return "No check finds a new problem."
    if any(result.accepted for result in report.results):
        return "Nothing new: all that is over a limit is accepted in the baseline."
    if report.not_run:
        return f"No check that ran is over its limit, but {len(report.not_run)} did not run."
    return "No check finds the label given away by more than its limit allows."


def failure(result: Result) -> str:
    """Why one check's test item fails."""
    messages = list(dict.fromkeys(finding.message for finding in result.findings if finding.verdict == result.verdict))
    if len(messages) > 2:
        messages[2:] = [f"further findings: {len(messages) - 2:,}"]
    return f"{result.verdict}: {'; '.join(messages)}"


def explanation(report: Report, on_page: bool = False) -> list[tuple[str, str]]:
    """Labelled lines: the cause, its evidence, and the next step."""
    of_the_model = report.details.get("reliance", {}).get("summary", {})
    return [*_cause(report), *of_the_model.items(), *_next_step(report, on_page), *repair_lines(report)]


def _cause(report: Report) -> Iterator[tuple[str, str]]:
    diagnosis = report.diagnosis
    if report.verdict != "biased":
        return
    if report.deciding("biased")[0].cause in KINDS:
        yield "Cause", f"{diagnosis.kind}: {KINDS[diagnosis.kind]}"
    if diagnosis.classes:
        yield "Labels" if report.labels else "Classes", some(diagnosis.classes, 5)
    for cue in diagnosis.cues[:2]:
        yield "Cue", ": ".join([cue.name, *cue.figures[:1]])
    if diagnosis.cues and diagnosis.cues[0].examples:
        yield "Look at", ", ".join(diagnosis.cues[0].examples[:_LISTED])
    yield from (("Also", message) for message in _other_faults(report)[:2])


def _other_faults(report: Report) -> list[str]:
    """One of each further kind of finding. The probes are left out, since they mostly see the same fault again."""
    leading, *others = report.deciding("biased")
    of_checks = {finding.message for check in report.checks if check.name != "reliance" for finding in check.findings}
    by_kind: dict[str, str] = {}
    for finding in others:
        is_same = finding.kind == leading.kind or (finding.about and finding.about == leading.about)
        if finding.message in of_checks and not is_same:
            by_kind.setdefault(finding.kind, finding.headline)
    return list(by_kind.values())


def _next_step(report: Report, on_page: bool) -> Iterator[tuple[str, str]]:
    update = "--biasgate-update"
    if "since" in report.settings:
        update += f" --biasgate-since={report.settings['since']}"
    failing = [result.name for result in report.results if not result.passed]
    if failing and set(failing) <= set(report.not_in_baseline):
        yield (
            "Baseline",
            f"It was made without {some(failing)}, and nothing else fails. To add that, give {update}.",
        )
    if report.verdict == "biased":
        first = report.deciding("biased")[0]
        steps = [first.advice or (first.cues[0].fix if first.cues else "")]
        if first.is_listed and not report.files and "csv" not in report.outputs:
            steps.append("To list the files, add --biasgate-report=csv:files.csv.")
        steps.append(offer_to_repair(report))
        if not on_page and "html" not in report.outputs:
            steps.append("To see the evidence, add --biasgate-report=html:bias.html.")
        if first.figure:
            steps.append(f"To accept the bias, add {update}.")
        yield "Next", " ".join(filter(None, steps))
    elif report.verdict == "inconclusive" and report.images_used:
        more = "Raise max-images" if report.images_used < report.images_found and not report.findings else "Add images"
        more = report.deciding("inconclusive")[0].advice.removesuffix(".") or more
        yield "Next", f"{more}, or accept the gap with --biasgate-update."
    elif improved := [result.name for result in report.results if _has_improved(result)]:
        yield "Next", f"{some(improved)} did better than the baseline. Tighten it with --biasgate-update."


def _has_improved(result: Result) -> bool:
    before, now = result.baseline_figure, result.figure
    if before is None or now is None:
        return False
    return before > now + max(result.tolerance, 0.02) and before > (result.chance or 0) + 2 * result.tolerance


def rows(report: Report) -> list[Result]:
    """The results that have a figure or a finding to show."""
    return [result for result in report.results if result.figure is not None or stands_out(result)]


def stands_out(result: Result) -> bool:
    """The other rows fold away."""
    return bool(result.findings or result.accepted)


def needs_attention(result: Result, report: Report) -> bool:
    """Beside a change, what was accepted before folds away too."""
    return bool(result.findings) if report.of_the_change else stands_out(result)


def tone(result: Result) -> str:
    """A verdict, or else `accepted`, or `signal` for a pass that is clearly over chance."""
    if result.passed and result.accepted:
        return "accepted"
    return "signal" if result.verdict == "pass" and result.is_significant else result.verdict


def name(result: Result) -> str:
    """With the label whose figure it shows, if that matters."""
    return f"{result.name} ({result.label})" if result.label and stands_out(result) else result.name


def status(result: Result) -> str:
    if tone(result) != "biased":
        return {"signal": "over chance"}.get(tone(result), tone(result))
    first = next(finding for finding in result.findings if finding.verdict == "biased")
    is_over = result.figure is None or result.limit is None or result.figure > result.limit
    # Say why a row fails whose bar is under its limit, or is accepted.
    return "biased" if is_over and not result.accepted else f"biased: {first.kind}"


def figure(result: Result) -> str:
    before, now = result.baseline_figure, result.figure
    if now is not None and before == as_stored(now):  # rounding twice could show a change
        before = now
    return " → ".join(percent(share) for share in (before, now) if share is not None)


def limit(result: Result) -> str:
    return "" if result.limit is None else percent(result.limit)


def folded(results: Sequence[Result]) -> Iterator[str]:
    """A line for each kind of row that needs no attention."""
    headings = {
        "accepted": "Accepted in the baseline",
        "signal": "Over chance, but within the limit",
        "pass": "Pass",
        "info": "Not gating",
    }
    for kind, heading in headings.items():
        if alike := [result for result in results if tone(result) == kind]:
            yield f"{heading}: {', '.join(f'{result.name} {figure(result)}'.strip() for result in alike)}."
