"""Baselines of schema 1, which had a field for each kind of finding, in today's form."""

from collections.abc import Iterator
from typing import Any

import msgspec


class _Figure(msgspec.Struct):
    accuracy: float
    tolerance: float


class _Probe(_Figure):
    class_count: int
    classes: dict[str, _Figure] = {}
    group_leak: float | None = None
    inconclusive: bool = False


class _Entry(msgspec.Struct):
    method: int
    settings: dict[str, str]
    probes: dict[str, _Probe]
    cues: dict[str, dict[str, _Figure]]  # by class, then by "cue: measure"
    batches: list[str]
    unjudged_classes: list[str]


def migrated(stored: dict[str, Any]) -> dict[str, Any]:
    entries = msgspec.convert(stored.get("datasets"), dict[str, _Entry])
    datasets = {
        name: {"method": entry.method, "settings": entry.settings, "checks": _checks(entry)}
        for name, entry in entries.items()
    }
    return {"schema": 2, "datasets": datasets}


def _checks(entry: _Entry) -> dict[str, dict[str, Any]]:
    checks = {name: dict(_probe_figures(name, probe)) for name, probe in entry.probes.items()}
    checks["cues"] = {
        f"{cue} in class {subject}": _stored(figure.accuracy, figure.tolerance)
        for subject, cues in entry.cues.items()
        for cue, figure in cues.items()
    }
    checks["groups"] = {
        f"a group leak on {name}": _stored(probe.group_leak, probe.tolerance)
        for name, probe in entry.probes.items()
        if probe.group_leak
    }
    checks["new-files"] = {f"the batch of new files {fingerprint}": _stored(0, 0) for fingerprint in entry.batches}
    checks["classes"] = {f"leaving class {name} unjudged": _stored(0, 0) for name in entry.unjudged_classes}
    return checks


def _probe_figures(name: str, probe: _Probe) -> Iterator[tuple[str, dict[str, Any]]]:
    unsettled = {"inconclusive": probe.inconclusive}
    overall = _stored(probe.accuracy, probe.tolerance) | {"classes": probe.class_count} | unsettled
    yield name, overall
    if probe.inconclusive:
        yield f"too little data for {name}", overall
    for subject, figure in probe.classes.items():
        yield f"{name} on class {subject}", _stored(figure.accuracy, figure.tolerance) | unsettled


def _stored(value: float, tolerance: float) -> dict[str, Any]:
    return {"value": value, "tolerance": tolerance}
