"""Name the cause: what kind of shortcut it is, in which classes, by which cue, and what usually fixes it."""

from collections.abc import Sequence

from pytest_biasgate.verdict.report import Cue, Diagnosis, Leak, ProbeResult, Report

# One fault moves several measures, so of cues that are about as strong, the more particular is named first.
FIXES = {
    "size": "Bring every class to one size and shape by the same route, from originals of like size.",
    "format": "Get each class from the same devices, and export them all in one format.",
    "border": "Crop the frame or padding from every image, or give all classes the same backdrop.",
    "mark": "Crop or mask the burnt-in text or mark in every class alike; if your model crops it off, set roi.",
    "compression": "Export every class from its originals with the same JPEG settings.",
    "colour": "Shoot every class under the same light, white balance and colour mode.",
    "vignette": "Use the same lens and lighting for every class, or correct the flat field of all.",
    "brightness": "Use the same exposure and windowing for every class.",
    "sharpness": "Give every class the same focus, source resolution, resizing and sharpening.",
    "noise": "Collect every class with the same mix of cameras, settings and sessions.",
    "group-leak": "Split train and test by group, so that no patient or session is on both sides.",
}
_ABOUT_AS_STRONG = 0.04
_CLEAR = 0.9
_LISTED_CLASSES = 20


def leading(leaks: Sequence[Leak]) -> Leak:
    """The leak that best explains the others."""
    strongest = max(leak.strength for leak in leaks)
    rivals = [leak for leak in leaks if leak.strength > strongest - _ABOUT_AS_STRONG]
    return min(rivals, key=lambda leak: (list(FIXES).index(leak.cue), not leak.is_suspect, -leak.strength))


def diagnose(report: Report) -> Diagnosis:
    """What fails the gate now comes before what the baseline accepts."""
    failing = [(p, f) for p in report.probes for f in p.findings if f.verdict == "biased"]
    findings = failing or [(p, f) for p in report.probes for f in p.accepted if f.verdict == "biased"]
    kinds = {finding.kind for _, finding in findings}
    accuracy = {(p.name, c.name): c.accuracy for p in report.probes for c in p.classes}
    worst_first = sorted(findings, key=lambda pair: -accuracy.get((pair[0].name, pair[1].subject), 0))
    named = list(dict.fromkeys(finding.subject for _, finding in worst_first if finding.subject))

    leaks = [leak for leak in report.leaks if leak.is_suspect]
    if named and "accuracy" not in kinds:
        leaks = [leak for leak in leaks if leak.subject in named]
    if findings and kinds <= {"batch", "group-leak"}:
        leaks = []
    urgent = [batch.leak for batch in report.batches if "batch" in kinds]
    urgent += [leak for leak in report.leaks if leak.is_new and leak.is_suspect]
    cues = _cues(urgent)
    cues += [cue for cue in _cues(leaks) if cue.name not in {leak.cue for leak in urgent}]
    if "group-leak" in kinds:
        figures = next(finding.message for _, finding in findings if finding.kind == "group-leak")
        cues.insert(0, Cue("group-leak", "", (), (figures,), (), FIXES["group-leak"]))

    is_capture = any(not probe.shows_scene for probe, _ in findings) or "group-leak" in kinds
    is_capture |= bool(findings) and any(leak.strength > _CLEAR and leak.cue != "colour" for leak in leaks)
    classes = tuple(named or (cues[0].classes if cues else ())) if findings else ()
    if is_capture:
        return Diagnosis("capture", classes, tuple(cues))
    strongest = max((p for p in report.probes if p.is_significant), key=lambda p: p.accuracy, default=None)
    if findings or (strongest and (_shows_scene(strongest) or not cues)):
        return Diagnosis("context", classes, tuple(cues))
    return Diagnosis("capture", (), tuple(cues)) if strongest else Diagnosis()


def _shows_scene(probe: ProbeResult) -> bool:
    """Under their limits, levels follow the colour of the subject as much as the camera."""
    return probe.shows_scene or probe.name.startswith("levels")


def _cues(leaks: list[Leak]) -> list[Cue]:
    cues = []
    while leaks:
        first = leading(leaks)
        by_class: dict[str, Leak] = {first.subject: first}
        for leak in leaks:
            if leak.cue == first.cue and leak.strength > first.strength - 0.1:
                by_class.setdefault(leak.subject, leak)
        listed = list(by_class.values())[:_LISTED_CLASSES]
        figures = tuple(f"{leak.subject}: {leak.figures}" for leak in listed)
        cues.append(Cue(first.cue, first.measure, tuple(by_class), figures, first.examples, FIXES[first.cue]))
        leaks = [leak for leak in leaks if leak.cue != first.cue]
    return cues
