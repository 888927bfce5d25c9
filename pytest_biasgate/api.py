"""The gate outside pytest."""

import html
from typing import Any

from rich.console import RenderableType

from pytest_biasgate.baseline.entries import update_baseline
from pytest_biasgate.errors import SettingError
from pytest_biasgate.gate import run_gate
from pytest_biasgate.names import name_of, path_of
from pytest_biasgate.plan import plan_for
from pytest_biasgate.registry import Registry
from pytest_biasgate.report import Report
from pytest_biasgate.reports import json_report, terminal
from pytest_biasgate.reports.outcome import Outcome
from pytest_biasgate.reports.outputs import refuse_harmful_outputs, retire, write_report
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset


class AuditReport(Report):
    """A report that prints with rich, and shows in a notebook."""

    def as_dict(self) -> dict[str, Any]:
        """This dataset's entry in the JSON report."""
        return json_report.as_dict(self)

    def __str__(self) -> str:
        return terminal.as_text([self], width=80, colour=False)

    def __rich__(self) -> RenderableType:
        return terminal.summary(self)

    def __bool__(self) -> bool:
        """So that `assert audit(...)` cannot hold for a dataset that fails."""
        return self.passed

    def __getattr__(self, key: str) -> Any:
        """The other keys of the JSON report, such as `summary` and `traces`, are attributes too."""
        if key.startswith("_") or not vars(self) or key not in (entry := self.as_dict()):
            raise AttributeError(key)
        return entry[key]

    def _repr_html_(self) -> str:
        from pytest_biasgate.reports.html import as_html

        # A frame keeps the page's styles and the notebook's apart.
        page = html.escape(as_html(Outcome([self])))
        return f'<iframe sandbox style="width:100%;height:60rem;border:0" srcdoc="{page}"></iframe>'


def load_dataset(source: object, **settings: Any) -> Dataset:
    """List a folder, manifest or Python dataset without decoding it.

    Keywords are settings, such as `label` or `exclude`. Raises `BiasgateError` if the source cannot be listed.
    """
    return Registry().load(source, _settings(settings))


def audit(source: object, *, name: str | None = None, **settings: Any) -> AuditReport:
    """Judge a folder, a manifest, a `Dataset` or any other source in docs/datasets.md.

    `name` is the dataset's name in reports and the baseline. Other keywords are the settings of docs/settings.md,
    such as `max_images=1000` or `report="html:bias.html"`. pytest's settings are not read, and a baseline is used
    only if one is given.

    A dataset that cannot be read gets the verdict `error`. A bad setting, or a file that cannot be written, raises
    `BiasgateError`.
    """
    registry, chosen = Registry(), _settings(settings)
    if chosen.update and not chosen.baseline:
        raise SettingError("update needs baseline=PATH, the file to write.")
    refuse_harmful_outputs(chosen, filter(None, [path_of(source)]))
    retire(chosen.report)
    plan = plan_for(chosen, registry, pictures=True)
    found, acceptance = run_gate(name or name_of(source), source, plan, registry)
    report = AuditReport(**vars(found))
    if acceptance and chosen.baseline:
        update_baseline(chosen.baseline, [acceptance])
    for target in chosen.report:
        write_report(target, Outcome([report]))
    registry.hook.pytest_biasgate_report(report=report)
    return report


def _settings(keywords: dict[str, Any]) -> Settings:
    if keywords.get("dataset") is not None:
        raise SettingError("dataset= would be ignored. Give one dataset a call, as the first argument.")
    return Settings().updated(keywords)
