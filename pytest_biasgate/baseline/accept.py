"""From today's reports to the entries that accept them."""

from collections import Counter
from pathlib import Path

import msgspec

from pytest_biasgate.baseline.file import METHOD, Accepted, AcceptedProbe, Figure, NewerBaseline, read, write
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.verdict.report import Leak, ProbeResult, Report

# The settings that change what is measured or accepted.
BINDING_SETTINGS = (
    *("threshold", "alpha", "weights", "max_images", "split", "label", "group", "path_column", "split_column"),
    *("exclude", "roi", "seed", "epochs", "batch_size", "learning_rate", "input_size", "flips"),
)
CLEAR_CUE = 0.88


def update_baseline(path: Path, reports: list[Report]) -> None:
    """Accept the reports' figures, and keep those of datasets and probes that did not run."""
    identities = {(report.name, str((report.source, report.classes, binding_settings(report)))) for report in reports}
    if repeated := [name for name, count in Counter(name for name, _ in identities).items() if count > 1]:
        raise BiasgateError(f"Two different checks are called {repeated[0]!r}. Give each marker its own name=.")
    try:
        datasets = read(path).datasets
    except NewerBaseline:
        raise
    except BiasgateError:
        datasets = {}
    for report in reports:
        new, old = accepting(report), datasets.get(report.name)
        if old and (old.method, old.settings) == (new.method, new.settings):
            batches = new.batches if "since" in report.settings else old.batches
            new = msgspec.structs.replace(new, probes=old.probes | new.probes, batches=batches)
        datasets[report.name] = new
    write(path, datasets)


def accepting(report: Report) -> Accepted:
    cues: dict[str, dict[str, Figure]] = {}
    for leak in reversed(report.leaks):
        if leak.strength + leak.tolerance > CLEAR_CUE:
            cues.setdefault(leak.subject, {})[cue_key(leak)] = _figure(leak.strength, leak.tolerance)
    probes = {probe.name: _accepted_probe(probe) for probe in report.probes}
    batches = sorted(batch.fingerprint for batch in report.batches)
    unjudged = sorted(finding.subject for finding in (*report.findings, *report.accepted) if finding.subject)
    return Accepted(METHOD, binding_settings(report), probes, cues, batches, unjudged)


def binding_settings(report: Report) -> dict[str, str]:
    return {name: value for name, value in report.settings.items() if name in BINDING_SETTINGS}


def cue_key(leak: Leak) -> str:
    return f"{leak.cue}: {leak.measure}"


def _accepted_probe(probe: ProbeResult) -> AcceptedProbe:
    findings = (*probe.findings, *probe.accepted)
    overall = _figure(probe.accuracy, probe.tolerance)
    near_limit = (c for c in probe.classes if c.accuracy + c.tolerance > (c.limit or probe.limit or 1))
    return AcceptedProbe(
        overall.accuracy,
        overall.tolerance,
        class_count=round(1 / probe.chance),
        classes={result.name: _figure(result.accuracy, result.tolerance) for result in near_limit},
        group_leak=round(probe.ungrouped_accuracy or 0, 3) if any(f.kind == "group-leak" for f in findings) else None,
        inconclusive=any(finding.verdict == "inconclusive" for finding in findings),
    )


def _figure(accuracy: float, tolerance: float) -> Figure:
    # Rounding must never leave the ceiling under the figure that it accepts.
    return Figure(round(accuracy, 3), round(tolerance + 0.001, 3))
