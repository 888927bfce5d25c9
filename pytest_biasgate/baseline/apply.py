"""What is new in a report, given its entry in the baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_biasgate.baseline.entries import BINDING_SETTINGS, Acceptance, accepting
from pytest_biasgate.baseline.file import METHOD, UPDATE, Entry, Stored, read
from pytest_biasgate.baseline.identity import Identity
from pytest_biasgate.baseline.renames import former_labels, with_label, with_sketches
from pytest_biasgate.errors import BiasgateError, hidden
from pytest_biasgate.report import Report
from pytest_biasgate.results import Figure, Finding, Result, some
from pytest_biasgate.sampling.sample import Sample
from pytest_biasgate.settings import Settings
from pytest_biasgate.stats.limits import carried_over


def under_baseline(report: Report, sample: Sample, settings: Settings) -> tuple[Report, Acceptance | None]:
    """The report with the findings that the baseline covers set aside. With `update`, that is today's figures."""
    if (path := settings.baseline) is None or not report.images_used:
        return report, None
    identity = Identity.of(report.name, sample, settings)
    if settings.update:
        if path.exists():
            read(path)  # one that cannot be read would lose its other entries
        entry = with_sketches(accepting(report, identity, settings), sample)
        acceptance = Acceptance(str(path), identity, entry, is_partial=bool(report.not_run))
        return _applied(report, entry, {}), (None if report.verdict == "error" else acceptance)
    entries = read(path)
    if key := identity.key_in(entries, path.parent) or identity.former_key_in(entries, path.parent):
        _refuse_if_stale(entries[key], settings)
        return _applied(report, entries[key], former_labels(entries[key], sample)), None
    note = "The baseline has no entry for this dataset."
    if identity.name in entries:
        note += f" Its {identity.name!r} was measured on other files, in another place."
    return replace(report, preface=note), None


def _refuse_if_stale(entry: Entry, settings: Settings) -> None:
    if entry.method != METHOD:
        raise BiasgateError(f"The baseline was made with another version of the method. To remake it, {UPDATE}")
    now = settings.changed(*BINDING_SETTINGS)
    # Some settings are stored as hashes if they were accepted with redact-paths.
    same = {name for name, text in now.items() if entry.settings.get(name) in (text, hidden(text))}
    if differing := sorted({*entry.settings, *now} - same):
        changes = [f"{n} was {entry.settings.get(n, 'the default')}, is {now.get(n, 'the default')}" for n in differing]
        if settings.redact_paths:
            changes = differing
        raise BiasgateError(
            f"The baseline was made with other settings: {'; '.join(changes)}. Restore them, or {UPDATE}"
        )


def _applied(report: Report, entry: Entry, former: Mapping[str, str]) -> Report:
    figures = _under_todays_names(entry.figures, report, former)
    # No baseline could have known a change beforehand.
    unknown = tuple(result.name for result in report.results if result.name not in entry.checks and not result.change)
    if gone := sorted(entry.class_sketches.keys() - report.classes.keys() - set(former.values())):
        note = f"The baseline was made with classes that are gone: {some(gone)}."
        report = replace(report, notes=(note, *report.notes))
    return replace(report, not_in_baseline=unknown).with_results(_under(result, figures) for result in report.results)


def _under_todays_names(figures: dict[str, Stored], report: Report, former: Mapping[str, str]) -> dict[str, Stored]:
    """`former` has the labels that renamed classes had."""
    renamed = {}
    for finding in (finding for result in report.results for finding in (*result.findings, *result.masked)):
        if figure := finding.figure:
            name = figure.former_name
            if finding.subject in former:
                name = with_label(figure.name, finding.subject, former[finding.subject])
            if name in figures:
                renamed[figure.name] = figures[name]
    return renamed | figures


def _under(result: Result, figures: Mapping[str, Stored]) -> Result:
    accepted = tuple(finding for finding in result.findings if _is_covered(finding, figures))
    findings = [finding for finding in result.findings if not _is_covered(finding, figures)]
    excused = {finding.subject for finding in accepted}  # "" stands for every class
    unmasked = (f for f in result.masked if excused & {"", f.subject} and not _is_covered(f, figures))
    # A cue that is new says more than an accepted one that has grown.
    if first := min(unmasked, key=lambda f: bool(f.figure and f.figure.name in figures), default=None):
        findings.append(first)
    before = None
    # A row with findings is shown as one label's, and any other as the worst of all labels.
    name = f"{result.name} for label {result.label}" if result.label and result.findings else result.name
    own = next((figure for figure in result.recorded if figure.name == name), None)
    if own and (stored := figures.get(own.name)) and stored.classes == own.classes:
        before = stored.value
    details = {key: _settled(rows, findings) for key, rows in result.details.items()}
    return replace(
        result, findings=tuple(findings), accepted=accepted, masked=(), baseline_figure=before, details=details
    )


def _settled(detail: Any, findings: Sequence[Finding]) -> Any:
    """A row of the details that has a verdict passes once all findings about it are accepted."""
    if isinstance(detail, list | tuple):
        return [_settled(row, findings) for row in detail]
    has_failed = isinstance(detail, dict) and detail.get("verdict") in ("biased", "inconclusive")
    if has_failed and not any(_is_about(finding, detail) for finding in findings):
        return detail | {"verdict": "pass", "accepted": True}
    return detail


def _is_about(finding: Finding, row: Mapping[str, Any]) -> bool:
    return finding.about in ("", row.get("name")) and row.get("label", finding.subject) == finding.subject


def _is_covered(finding: Finding, figures: Mapping[str, Stored]) -> bool:
    figure = finding.figure
    if figure is None or finding.verdict == "error" or (stored := figures.get(figure.name)) is None:
        return False
    if stored.content not in (None, figure.content) or (stored.inconclusive and finding.verdict == "biased"):
        return False
    return figure.value <= _comparable(stored.ceiling, stored, figure)


def _comparable(value: float, stored: Stored, figure: Figure) -> float:
    """A stored accuracy means the same separation after classes were added or removed."""
    return carried_over(value, stored.classes, figure.classes) if stored.classes and figure.classes else value
