"""The JSON report. Keys are only ever added."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from pytest_biasgate.reports import wording
from pytest_biasgate.verdict.report import Report

SCHEMA = 1
_INTERNAL = ("sheets", "spreads", "leaks")


def as_json(reports: Sequence[Report]) -> str:
    return json.dumps({"schema": SCHEMA, "datasets": [as_dict(report) for report in reports]}, indent=1) + "\n"


def as_dict(report: Report) -> dict[str, Any]:
    entry = {key: value for key, value in msgspec.to_builtins(report).items() if key not in _INTERNAL}
    for row, probe in zip(entry["probes"], report.probes, strict=True):
        row["verdict"] = probe.verdict
    for row in entry["study"]["rows"] if report.study else ():
        row["verdict"] = "info"
    if report.attention:
        del entry["attention"]["maps"]
    lead = {"name": report.name, "verdict": report.verdict, "summary": wording.headline(report)}
    return lead | {"partial": bool(report.not_run)} | entry
