"""Every file, with the failing traces that it carries."""

import csv
import io

from pytest_biasgate.reports.outcome import Outcome

HEADER = ("path", "label", "split", "group", "traces", "copy_of", "unreadable", "dataset")


def as_csv(outcome: Outcome) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(HEADER)
    for report in outcome.reports:
        for file in report.files:
            traces, copies = "|".join(file.traces), "|".join(file.copy_of)
            cells = (file.path, file.label, file.split, file.group, traces, copies, file.unreadable, report.name)
            writer.writerow(map(_as_text, cells))
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell
