"""One self-contained page of evidence."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pytest_biasgate.reports import wording
from pytest_biasgate.reports.escaping import printable
from pytest_biasgate.verdict.report import ProbeResult, Report, percent

_MOST_IN_MATRIX = 24
_MOST_IN_SPREAD = 12


def as_html(reports: Sequence[Report]) -> str:
    pages = Environment(
        loader=PackageLoader(__package__ or "", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )
    pages.filters |= {"percent": percent, "exact_percent": "{:.1%}".format}
    helpers = {
        "say": wording,
        "command": _command,
        "spread_rows": _spread_rows,
        "matrix_classes": _matrix_classes,
        "skipped_lines": _skipped_lines,
    }
    return pages.get_template("report.html").render(reports=reports, **helpers)


def _command(report: Report) -> str:
    """The command that reproduces a report."""
    flags = {"dataset": report.source or "DATASET"} | dict(report.settings)
    words = ["pytest", "--biasgate"]
    for name, text in flags.items():
        flag = f"--biasgate-{name.replace('_', '-')}"
        words += (
            [flag]
            if text == "True"
            else [f"{flag}={part}" for part in (text.split(",") if name == "exclude" else [text])]
        )
    return shlex.join(words)


def _spread_rows(spreads: Mapping[str, Sequence[float]], named: Sequence[str]) -> dict[str, Any]:
    """Box plots on one axis: the named classes, then an even pick of the others."""
    others = sorted((name for name in spreads if name not in named), key=lambda name: spreads[name][2])
    first = list(named[: _MOST_IN_SPREAD // 2])
    shown = first + others[:: -(-len(others) // (_MOST_IN_SPREAD - len(first))) or 1]
    low, high = min(spreads[name][0] for name in shown), max(spreads[name][-1] for name in shown)
    rows = [(name, spreads[name][2], [(value - low) / (high - low or 1) for value in spreads[name]]) for name in shown]
    return {"rows": rows, "low": low, "high": high}


def _skipped_lines(report: Report) -> list[str]:
    return [f"{file.path} ({file.reason})" for file in report.skipped]


def _matrix_classes(probe: ProbeResult) -> list[str]:
    """All classes, or where they would not fit, those that the probe recalls best."""
    return sorted(sorted(probe.recall, key=lambda name: -probe.recall[name])[:_MOST_IN_MATRIX])
