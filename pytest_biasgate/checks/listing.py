"""A row for every file of a dataset, with what the checks say of it."""

from collections.abc import Sequence

from pytest_biasgate.checks.check import Check, Columns
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.report import FileRow, Report


def list_files(checks: Sequence[Check], report: Report, evidence: Evidence) -> tuple[FileRow, ...]:
    """`report` is under the baseline already, so a trace that it accepts is not listed."""
    results = {result.name: result for result in report.results}
    columns: Columns = {}
    for check in checks:
        if check.name in results:
            columns |= check.columns(results[check.name], evidence)
    traces, copies = columns.get("traces", {}), columns.get("copy_of", {})
    return tuple(
        FileRow(
            path=entry.path,
            label=entry.label,
            split=entry.split or "",
            group="" if evidence.settings.redact_paths else entry.group or "",
            traces=tuple(traces.get(entry.path, ())),
            copy_of=tuple(copies.get(entry.path, ())),
            unreadable=evidence.unreadable.get(entry, ""),
        )
        for entry in sorted(evidence.sample.dataset.entries, key=lambda entry: entry.path)
    )
