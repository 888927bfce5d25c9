"""What is new in a report, given its entry."""

from dataclasses import replace

from pytest_biasgate.baseline.accept import CLEAR_CUE, binding_settings, cue_key
from pytest_biasgate.baseline.file import METHOD, UPDATE, Accepted, AcceptedProbe
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.stats.limits import carried_over
from pytest_biasgate.verdict.report import Finding, Leak, ProbeResult, Report


def applied(report: Report, accepted: Accepted) -> Report:
    """The report with the findings that the baseline covers set aside, and with any new cue added."""
    if accepted.method != METHOD:
        raise BiasgateError(f"The baseline was made with another version of the method. To remake it, {UPDATE}")
    if differing := sorted({name for name, _ in accepted.settings.items() ^ binding_settings(report).items()}):
        changes = (
            f"{n} was {accepted.settings.get(n, 'the default')}, is {report.settings.get(n, 'the default')}"
            for n in differing
        )
        raise BiasgateError(
            f"The baseline was made with other settings: {'; '.join(changes)}. Restore them, or {UPDATE}"
        )

    def is_new(leak: Leak) -> bool:
        known = accepted.cues.get(leak.subject, {}).get(cue_key(leak))
        return leak.strength > max(CLEAR_CUE, known.ceiling if known else 0)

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
