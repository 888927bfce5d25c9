"""Write the reports that were asked for, and nothing over the user's data."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pytest_biasgate.errors import BiasgateError, SettingError
from pytest_biasgate.files import write_through
from pytest_biasgate.reports.csv_report import as_csv
from pytest_biasgate.reports.json_report import as_json
from pytest_biasgate.reports.markdown import as_markdown
from pytest_biasgate.reports.outcome import Outcome, unfinished
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.file_names import claims_to_be_image

Target = tuple[str, Path]  # a report's kind, and its file
_OWN_REPORT = re.compile(
    r'\{\n "schema": |path,label,split,group,traces,|## [💥❌❔✅⚠]|\s*<!doctype html>.*<title>biasgate', re.DOTALL
)
_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")


def write_report(target: Target, outcome: Outcome) -> None:
    kind, path = target
    if kind == "html":
        from pytest_biasgate.reports.html import as_html

        text = as_html(outcome)
    else:
        text = {"json": as_json, "markdown": as_markdown, "csv": as_csv}[kind](outcome)
    write_through(path, text.encode(errors="surrogateescape"))


def retire(targets: Iterable[Target]) -> None:
    """Replace the last run's reports at once. If this run is killed, they would pass for its own."""
    for kind, path in targets:
        if kind != "csv" and _is_own_report(path):  # a list of files has no verdict, and may serve as a manifest
            with suppress(BiasgateError):  # the same failure is reported when the run ends
                write_report((kind, path), Outcome([unfinished("biasgate")]))


def refuse_harmful_outputs(settings: Settings, datasets: Iterable[Path]) -> None:
    """Nothing that these settings have the gate write may land in a dataset, or on another of its own files."""
    outputs = [("report", path) for _, path in settings.report]
    if settings.baseline and settings.update:
        outputs.append(("baseline", settings.baseline))
    if settings.cache_dir:
        outputs.append(("cache-dir", settings.cache_dir))
    for dataset in datasets:
        for setting, path in outputs:
            if _would_harm(path, dataset):
                raise SettingError(f"{setting} would write into the dataset. Choose a path outside it.")
    if settings.baseline and settings.baseline.resolve() in [path.resolve() for _, path in settings.report]:
        raise SettingError("report would write over the baseline. Choose another path.")


def _would_harm(path: Path, dataset: Path) -> bool:
    if path.exists() and dataset.exists() and path.samefile(dataset):
        return True
    home = dataset if dataset.is_dir() else dataset.parent
    if not (path.is_relative_to(home) or path.resolve().is_relative_to(home.resolve())):
        return False
    if dataset.is_dir() and not Path.cwd().is_relative_to(home.resolve()):
        return True
    # The project itself lives in this folder, so only its images and tables count as the dataset.
    is_data = claims_to_be_image(path.resolve().name) or path.resolve().suffix.lower() in _TABLE_SUFFIXES
    return is_data and path.is_file() and not _is_own_report(path)


def _is_own_report(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8", errors="replace") as file:
                return bool(_OWN_REPORT.match(file.read(1000)))
    return False
