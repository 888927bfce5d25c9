"""Accepted bias. With a baseline, the gate fails only for what is new."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.files import write_atomically
from pytest_biasgate.verdict.limits import carried_over
from pytest_biasgate.verdict.report import Finding, Leak, ProbeResult, Report

SCHEMA = 1
METHOD = 1  # raised by any change that moves the figures by more than noise
UPDATE = "pytest --biasgate --biasgate-update"
# The settings that change what is measured or accepted.
BINDING_SETTINGS = (
    *("threshold", "alpha", "weights", "max_images", "split", "label", "group", "path_column", "split_column"),
    *("exclude", "roi", "seed", "epochs", "batch_size", "learning_rate", "input_size", "flips"),
)
_CLEAR_CUE = 0.88
_FIGURE = re.compile(r'\{\n +"accuracy": (\S+),\n +"tolerance": (\S+)\n +\}')


class Figure(msgspec.Struct, frozen=True):
    accuracy: float
    tolerance: float

    @property
    def ceiling(self) -> float:
        return self.accuracy + self.tolerance


class AcceptedProbe(Figure, frozen=True, omit_defaults=True):
    class_count: int
    classes: dict[str, Figure] = {}  # only those at or near their limit
    group_leak: float | None = None
    inconclusive: bool = False


class Accepted(msgspec.Struct, frozen=True):
    method: int
    settings: dict[str, str]
    probes: dict[str, AcceptedProbe]
    cues: dict[str, dict[str, Figure]]  # by class, then by "cue: measure"
    batches: list[str]
    unjudged_classes: list[str]


class Baseline(msgspec.Struct, frozen=True):
    schema: int
    datasets: dict[str, Accepted]


def parse(content: bytes, path: Path) -> Baseline:
    try:
        stored = json.loads(content)
        if isinstance(stored, dict) and isinstance(stored.get("schema"), int) and stored["schema"] > SCHEMA:
            raise NewerBaseline(f"The baseline {path} comes from a newer pytest-biasgate. Upgrade the plugin.")
        return msgspec.convert(stored, Baseline)
    except (ValueError, msgspec.ValidationError) as error:
        raise BiasgateError(f"The baseline {path} is damaged ({error}). Restore it, or run: {UPDATE}") from None


class NewerBaseline(BiasgateError):
    """Not even an update may replace it, since that would lose entries."""


def read(path: Path) -> Baseline:
    try:
        return parse(path.read_bytes(), path)
    except OSError as error:
        raise BiasgateError(
            f"The baseline {path} cannot be read ({error.strerror}). To make it, run: {UPDATE}"
        ) from None


def update(path: Path, reports: list[Report]) -> None:
    """Accept the reports' figures, and keep those of datasets and probes that did not run."""
    identities = {(report.name, str((report.source, report.classes, _binding(report)))) for report in reports}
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
    text = json.dumps(msgspec.to_builtins(Baseline(SCHEMA, datasets)), indent=1, sort_keys=True)
    # One figure a line keeps the file short, and its diffs readable.
    text = _FIGURE.sub(r'{"accuracy": \1, "tolerance": \2}', text)
    write_atomically(path, f"{text}\n".encode())


def accepting(report: Report) -> Accepted:
    cues: dict[str, dict[str, Figure]] = {}
    for leak in reversed(report.leaks):
        if leak.strength + leak.tolerance > _CLEAR_CUE:
            cues.setdefault(leak.subject, {})[_cue_key(leak)] = _figure(leak.strength, leak.tolerance)
    probes = {probe.name: _accepted_probe(probe) for probe in report.probes}
    batches = sorted(batch.fingerprint for batch in report.batches)
    unjudged = sorted(finding.subject for finding in (*report.findings, *report.accepted) if finding.subject)
    return Accepted(METHOD, _binding(report), probes, cues, batches, unjudged)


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


def _binding(report: Report) -> dict[str, str]:
    return {name: value for name, value in report.settings.items() if name in BINDING_SETTINGS}


def _cue_key(leak: Leak) -> str:
    return f"{leak.cue}: {leak.measure}"


def applied(report: Report, accepted: Accepted) -> Report:
    """The report with the findings that the baseline covers set aside, and with any new cue added."""
    if accepted.method != METHOD:
        raise BiasgateError(f"The baseline was made with another version of the method. Run: {UPDATE}")
    if differing := sorted({name for name, _ in accepted.settings.items() ^ _binding(report).items()}):
        changes = (
            f"{n} was {accepted.settings.get(n, 'the default')}, is {report.settings.get(n, 'the default')}"
            for n in differing
        )
        raise BiasgateError(
            f"The baseline was made with other settings: {'; '.join(changes)}. Restore them, or run: {UPDATE}"
        )

    def is_new(leak: Leak) -> bool:
        known = accepted.cues.get(leak.subject, {}).get(_cue_key(leak))
        return leak.strength > max(_CLEAR_CUE, known.ceiling if known else 0)

    leaks = tuple(replace(leak, is_new=is_new(leak)) for leak in report.leaks)
    new_batches = {batch.leak.subject for batch in report.batches if batch.fingerprint not in accepted.batches}
    probes = tuple(_probe_under(probe, accepted.probes.get(probe.name), leaks, new_batches) for probe in report.probes)
    covered = tuple(f for f in report.findings if probes and f.subject in accepted.unjudged_classes)
    findings = tuple(finding for finding in report.findings if finding not in covered)
    return replace(report, findings=findings, accepted=covered, probes=probes, leaks=leaks)


def _probe_under(
    probe: ProbeResult, known: AcceptedProbe | None, leaks: tuple[Leak, ...], new_batches: set[str]
) -> ProbeResult:
    if known is None:
        return probe
    classes = round(1 / probe.chance)
    by_class = {result.name: result.accuracy for result in probe.classes}

    def is_covered(finding: Finding) -> bool:
        match finding.kind:
            case "accuracy" | "uncertain":
                return probe.accuracy <= carried_over(known.ceiling, known.class_count, classes)
            case "class":
                return (
                    finding.subject in known.classes
                    and by_class[finding.subject] <= known.classes[finding.subject].ceiling
                )
            case "group-leak":
                return (probe.ungrouped_accuracy or 0) <= (known.group_leak or 0) + known.tolerance
            case "batch":
                return finding.subject not in new_batches
        return finding.kind == "too-small" and known.inconclusive

    covered = tuple(filter(is_covered, probe.findings))
    findings = [finding for finding in probe.findings if finding not in covered]
    # An accepted probe may have no room left to rise, so a fault on top of it shows only as a new cue.
    leaking = {finding.subject for finding in covered if finding.kind in ("accuracy", "class")}
    new = (leak for leak in leaks if leak.is_new and leak.is_suspect and leaking & {"", leak.subject})
    if leak := next(new, None):
        findings.append(Finding("cue", f"a new cue, {leak.cue}, in {leak.subject}: {leak.figures}", leak.subject))
    before = carried_over(known.accuracy, known.class_count, classes)
    return replace(probe, findings=tuple(findings), accepted=covered, baseline_accuracy=before)


def loosenings(before: Mapping[str, Accepted], after: Mapping[str, Accepted]) -> Iterator[str]:
    """All that `after` lets through and `before` did not."""
    for name, new in after.items():
        if (old := before.get(name)) is None:
            yield f"{name} has a baseline for the first time"
            continue
        if old.settings != new.settings:
            yield f"{name}: the settings went from {old.settings or 'the defaults'} to {new.settings or 'the defaults'}"
        old_ceilings = dict(_ceilings(old))
        for what, ceiling in _ceilings(new):
            if what not in old_ceilings:
                yield f"{name}: {what} is newly accepted"
            elif ceiling > old_ceilings[what] + 0.005:
                yield f"{name}: {what} may now reach {min(ceiling, 1):.0%}, up from {old_ceilings[what]:.0%}"


def _ceilings(accepted: Accepted) -> Iterator[tuple[str, float]]:
    for name, probe in accepted.probes.items():
        yield name, probe.ceiling
        yield from ((f"{name} on class {subject}", figure.ceiling) for subject, figure in probe.classes.items())
        yield from [(f"a group leak on {name}", probe.group_leak)] if probe.group_leak else []
        yield from [(f"an inconclusive {name}", 0.0)] if probe.inconclusive else []
    for subject, cues in accepted.cues.items():
        yield from ((f"{cue} in class {subject}", figure.ceiling) for cue, figure in cues.items())
    yield from ((f"the batch of new files {fingerprint}", 0.0) for fingerprint in accepted.batches)
    yield from ((f"leaving class {subject} unjudged", 0.0) for subject in accepted.unjudged_classes)
