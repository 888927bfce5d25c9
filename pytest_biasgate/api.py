"""The gate outside pytest."""

import html
from typing import Any

from rich.console import RenderableType

from pytest_biasgate.baseline.accept import update_baseline
from pytest_biasgate.errors import SettingError
from pytest_biasgate.gate.gate import Gate
from pytest_biasgate.gate.names import name_of
from pytest_biasgate.registry import Registry
from pytest_biasgate.reports import json_report, terminal
from pytest_biasgate.reports.outputs import write_reports
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset
from pytest_biasgate.verdict.report import Report


class AuditReport(Report):
    """A report that prints with rich, and shows in a notebook."""

    def as_dict(self) -> dict[str, Any]:
        """This dataset's entry in the JSON report."""
        return json_report.as_dict(self)

    def __str__(self) -> str:
        return terminal.as_text([self], width=80, colour=False)

    def __rich__(self) -> RenderableType:
        return terminal.summary(self)

    def _repr_html_(self) -> str:
        from pytest_biasgate.reports.html import as_html

        # A frame keeps the page's styles and the notebook's apart.
        page = html.escape(as_html([self]))
        return f'<iframe sandbox style="width:100%;height:60rem;border:0" srcdoc="{page}"></iframe>'


def load_dataset(source: object, **settings: Any) -> Dataset:
    """List a folder, manifest or Python dataset without decoding it. Raises `BiasgateError` if it cannot."""
    return Registry().load(source, Settings().updated(settings))


def audit(source: object, *, name: str | None = None, **settings: Any) -> AuditReport:
    """Judge a dataset. One that cannot be read gets the verdict `error`; a bad setting raises."""
    registry, chosen = Registry(), Settings().updated(settings)
    if chosen.update and not chosen.baseline:
        raise SettingError("update needs baseline=PATH, the file to write.")
    gate = Gate(
        name or name_of(source), lambda: registry.load(source, chosen), chosen, registry.catalogue(), pictures=True
    )
    report = AuditReport(**vars(gate.report()))
    if chosen.update and chosen.baseline and report.verdict != "error":
        update_baseline(chosen.baseline, [report])
    write_reports(chosen.report, [report])
    registry.hook.pytest_biasgate_report(report=report)
    return report
