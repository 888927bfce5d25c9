"""Write the reports that were asked for."""

from collections.abc import Sequence
from pathlib import Path

from pytest_biasgate.files import write_atomically
from pytest_biasgate.reports.json_report import as_json
from pytest_biasgate.reports.markdown import as_markdown
from pytest_biasgate.verdict.report import Report


def write_reports(
    targets: Sequence[tuple[str, Path]], reports: Sequence[Report], loosenings: Sequence[str] = ()
) -> None:
    for kind, path in targets:
        if kind == "html":
            from pytest_biasgate.reports.html import as_html

            text = as_html(reports)
        else:
            text = as_json(reports) if kind == "json" else as_markdown(reports, loosenings)
        write_atomically(path, text.encode())
