"""What GitHub Actions reads: annotations, the job summary and the step's outputs."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from pytest_biasgate.reports import wording
from pytest_biasgate.reports.escaping import plain
from pytest_biasgate.reports.markdown import as_markdown
from pytest_biasgate.verdict.report import Report, worst

_MOST_ANNOTATIONS = 10
_MOST_SUMMARY_BYTES = 1_000_000


def is_active() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def publish(reports: Sequence[Report], loosenings: Sequence[str]) -> None:
    summary = as_markdown(reports, loosenings).encode()[:_MOST_SUMMARY_BYTES]
    verdict = f"verdict={worst([report.verdict for report in reports] or ['error'])}\n".encode()
    for variable, content in (("GITHUB_STEP_SUMMARY", summary), ("GITHUB_OUTPUT", verdict)):
        if path := os.environ.get(variable):
            with Path(path).open("ab") as file:
                file.write(content)


def annotations(reports: Sequence[Report]) -> list[str]:
    failed = [report for report in reports if not report.passed]
    verdicts = [_command(wording.headline(r), title=f"biasgate: {r.name} is {r.verdict}") for r in failed]
    on_files = (annotation for report in failed for annotation in _on_files(report))
    return list(islice((*verdicts, *on_files), _MOST_ANNOTATIONS))


def _on_files(report: Report) -> Iterator[str]:
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    if report.verdict != "biased" or report.root is None:
        return
    for cue in report.diagnosis.cues[:2]:
        for example in cue.examples:
            if (file := Path(report.root).resolve() / example).is_relative_to(workspace):
                path = file.relative_to(workspace).as_posix()
                yield _command(f"{cue.figures[0]}. {cue.fix}", file=path, title=f"biasgate: {cue.name}")


def _command(message: str, **properties: str) -> str:
    def escaped(text: str) -> str:
        return plain(text).replace("%", "%25")

    listed = ",".join(
        f"{key}={escaped(text).replace(':', '%3A').replace(',', '%2C')}" for key, text in properties.items()
    )
    return f"::error {listed}::{escaped(message[:2000])}"
