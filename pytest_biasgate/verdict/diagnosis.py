"""Name the cause: what kind of shortcut it is, in which classes, by which cue, and what usually fixes it."""

from collections import Counter
from collections.abc import Sequence

from pytest_biasgate.verdict.report import Cue, Diagnosis, Kind, Leak, Report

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

    def rank(leak: Leak) -> tuple[bool, int, float]:
        # Blur explains a lack of noise, but noise explains a surplus of detail.
        return leak.cue == "sharpness" and leak.is_higher, list(FIXES).index(leak.cue), -leak.strength

    strongest = max(leak.strength for leak in leaks)
    return min((leak for leak in leaks if leak.strength > strongest - _ABOUT_AS_STRONG), key=rank)


def diagnose(report: Report) -> Diagnosis:
    """What fails the gate now comes before what the baseline accepts."""
    failing = [(p, f) for p in report.probes for f in p.findings if f.verdict == "biased"]
    findings = failing or [(p, f) for p in report.probes for f in p.accepted if f.verdict == "biased"]
    if not findings:
        return _within_limits(report)
    kinds = {finding.kind for _, finding in findings}
    accuracy = {(p.name, c.name): c.accuracy for p in report.probes for c in p.classes}
    worst_first = sorted(findings, key=lambda pair: -accuracy.get((pair[0].name, pair[1].subject), 0))
    named = tuple(dict.fromkeys(finding.subject for _, finding in worst_first if finding.subject))

    urgent = [batch.leak for batch in report.batches if "batch" in kinds]
    urgent += [leak for leak in report.leaks if leak.is_new and leak.is_suspect and "cue" in kinds]
    leaks = [] if kinds <= {"batch", "group-leak"} else _credible(report.leaks)
    leaks = [leak for leak in leaks if "accuracy" in kinds or leak.subject in named]
    cues = [
        Cue("group-leak", "", (), (f.message,), (), FIXES["group-leak"]) for _, f in findings if f.kind == "group-leak"
    ][:1]
    cues += _cues(urgent) + _cues([leak for leak in leaks if leak.cue not in {new.cue for new in urgent}])
    capture = [(probe, finding) for probe, finding in findings if probe.cue]
    if capture and not cues:  # no plain measure shows it, so the probe speaks for itself
        probe, finding = capture[0]
        cues = [Cue(str(probe.cue), "", named, (f"{probe.view} gives {finding.message}",), (), FIXES[str(probe.cue)])]
    # A colour can be the subject's own; any other measure this clear is the camera's.
    is_clear = any(leak.strength > _CLEAR and leak.cue != "colour" for leak in leaks)
    kind: Kind = "capture" if capture or urgent or is_clear or "group-leak" in kinds else "context"
    return Diagnosis(kind, named or (cues[0].classes if cues else ()), tuple(cues))


def _within_limits(report: Report) -> Diagnosis:
    cues = tuple(_cues(_credible(report.leaks)))
    strongest = max((p for p in report.probes if p.is_significant), key=lambda p: p.accuracy, default=None)
    if strongest is None:
        return Diagnosis()
    # Under their limits, levels follow the subject's colour as much as the camera.
    is_capture = cues and strongest.cue not in (None, "brightness")
    return Diagnosis("capture" if is_capture else "context", (), cues)


def _credible(leaks: Sequence[Leak]) -> list[Leak]:
    """Strokes in many places, in several classes, are the subjects' own outlines."""
    zones = Counter(leak.subject for leak in leaks if leak.cue == "mark")
    are_outlines = sum(count > 2 for count in zones.values()) > 1
    return [leak for leak in leaks if leak.is_suspect and not (are_outlines and leak.cue == "mark")]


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
