"""What a run found. Plain frozen data, so that it crosses processes and the cache as JSON."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import msgspec

from pytest_biasgate.errors import Skipped

Verdict = Literal["error", "biased", "inconclusive", "pass", "info"]
Kind = Literal["capture", "context", "none"]
FindingKind = Literal["accuracy", "class", "group-leak", "batch", "cue", "uncertain", "too-small", "cannot-learn"]
VERDICTS: tuple[Verdict, ...] = ("error", "biased", "inconclusive", "pass", "info")
_VERDICT_OF: dict[FindingKind, Verdict] = {
    "uncertain": "inconclusive",
    "too-small": "inconclusive",
    "cannot-learn": "error",
}


def percent(share: float) -> str:
    """With hundreds of classes, whole percents would not tell chance from the limit."""
    return f"{round(100 * share, 1 if share < 0.1 else 0):g}%"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=VERDICTS.index)


@dataclass(frozen=True)
class Finding:
    """A reason for a probe not to pass."""

    kind: FindingKind
    message: str
    subject: str = ""  # the class concerned

    @property
    def verdict(self) -> Verdict:
        return _VERDICT_OF.get(self.kind, "biased")


@dataclass(frozen=True)
class ClassResult:
    """One class against the rest, as the accuracy of a two-class problem."""

    name: str
    accuracy: float
    limit: float | None
    tolerance: float


@dataclass(frozen=True)
class ProbeResult:
    name: str
    accuracy: float
    chance: float
    limit: float | None  # None: measured, but not gating
    interval: tuple[float, float]
    p_value: float
    is_significant: bool = False
    tolerance: float = 0  # how far sampling noise could lift the accuracy
    sees: str = ""
    cue: str | None = None  # the kind of capture fault that it looks for
    view: str = ""  # the best of the probe's views
    ungrouped_accuracy: float | None = None
    findings: tuple[Finding, ...] = ()
    accepted: tuple[Finding, ...] = ()  # findings that the baseline covers
    baseline_accuracy: float | None = None
    classes: tuple[ClassResult, ...] = field(default=(), repr=False)
    recall: Mapping[str, float] = field(default_factory=dict, repr=False)
    confusion: Mapping[str, Mapping[str, int]] = field(default_factory=dict, repr=False)  # true, then predicted

    @property
    def verdict(self) -> Verdict:
        return worst([finding.verdict for finding in self.findings] or ["info" if self.limit is None else "pass"])

    @property
    def passed(self) -> bool:
        return not self.findings

    @property
    def shows_scene(self) -> bool:
        return self.cue is None


@dataclass(frozen=True)
class Contrast:
    """A filtered view, and the paired change in accuracy from the unfiltered one."""

    name: str
    accuracy: float
    change: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Leak:
    """One class that one plain measure sets apart."""

    subject: str
    cue: str
    measure: str
    strength: float  # the accuracy that the measure alone reaches, this class against the rest
    tolerance: float
    figures: str
    examples: tuple[str, ...]
    is_higher: bool
    is_suspect: bool = True  # False for a class that merely lacks the fault of others
    is_new: bool = False  # True if it is clear, and the baseline does not have it


@dataclass(frozen=True)
class Cue:
    name: str
    measure: str
    classes: tuple[str, ...]
    figures: tuple[str, ...]
    examples: tuple[str, ...]
    fix: str


@dataclass(frozen=True)
class Diagnosis:
    kind: Kind = "none"
    classes: tuple[str, ...] = ()  # those that leak, worst first
    cues: tuple[Cue, ...] = ()


@dataclass(frozen=True)
class Batch:
    """New files of one class that a capture cue sets apart from its older ones."""

    leak: Leak
    probes: Mapping[str, float]
    files: int
    fingerprint: str


@dataclass(frozen=True)
class Copies:
    searched: int = 0
    images: int = 0
    across_splits: tuple[tuple[str, ...], ...] = ()
    across_labels: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class Sheet:
    """Pictures in rows, as data URIs by class."""

    title: str
    caption: str
    rows: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True)
class Study:
    rows: tuple[ProbeResult, ...] = ()
    contrasts: tuple[Contrast, ...] = ()
    paper_reading: str = ""


@dataclass(frozen=True)
class Attention:
    """Where the full-image model looks."""

    border_share: float
    border_area: float
    peaks: Mapping[str, tuple[float, float]]  # x and y, in fractions of the image, by class
    maps: Sheet | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Report:
    name: str
    error: str | None = None
    images_found: int = 0
    images_used: int = 0
    classes: Mapping[str, int] = field(default_factory=dict)
    source: str | None = None  # the folder or manifest
    root: str | None = None  # the folder where the paths start
    skipped: tuple[Skipped, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()  # classes that could not be judged
    accepted: tuple[Finding, ...] = ()
    probes: tuple[ProbeResult, ...] = ()
    not_run: tuple[str, ...] = ()  # configured probes that a partial run left out
    contrasts: tuple[Contrast, ...] = ()
    diagnosis: Diagnosis = Diagnosis()
    leaks: tuple[Leak, ...] = field(default=(), repr=False)
    spreads: Mapping[str, Mapping[str, tuple[float, ...]]] = field(default_factory=dict, repr=False)
    batches: tuple[Batch, ...] = field(default=(), repr=False)
    copies: Copies = Copies()
    study: Study | None = field(default=None, repr=False)
    attention: Attention | None = None
    sheets: tuple[Sheet, ...] = field(default=(), repr=False)
    settings: Mapping[str, str] = field(default_factory=dict)  # those that differ from the defaults

    @property
    def verdict(self) -> Verdict:
        if self.error is not None or not (self.probes or self.findings):
            return "error"
        return worst(["pass", *(finding.verdict for finding in self.findings), *(p.verdict for p in self.probes)])

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def probe(self, name: str) -> ProbeResult:
        return {probe.name: probe for probe in self.probes}[name]

    def encoded(self) -> bytes:
        # The standard library writes the JSON, because it can carry file names that are not valid Unicode.
        return json.dumps(msgspec.to_builtins(self)).encode()

    @classmethod
    def decoded(cls, content: bytes | str) -> Self:
        return msgspec.convert(json.loads(content), cls)

    def redacted(self) -> Self:
        def hidden(path: str) -> str:
            return hashlib.sha256(path.encode(errors="replace")).hexdigest()[:10]

        def all_hidden(paths: Iterable[str]) -> tuple[str, ...]:
            return tuple(map(hidden, paths))

        def leak(old: Leak) -> Leak:
            return replace(old, examples=all_hidden(old.examples))

        cues = tuple(replace(cue, examples=all_hidden(cue.examples)) for cue in self.diagnosis.cues)
        return replace(
            self,
            source=None,
            root=None,
            settings={name: hidden(text) if name == "exclude" else text for name, text in self.settings.items()},
            skipped=tuple(replace(file, path=hidden(file.path)) for file in self.skipped),
            diagnosis=replace(self.diagnosis, cues=cues),
            leaks=tuple(map(leak, self.leaks)),
            batches=tuple(replace(batch, leak=leak(batch.leak)) for batch in self.batches),
            copies=replace(
                self.copies,
                across_splits=tuple(map(all_hidden, self.copies.across_splits)),
                across_labels=tuple(map(all_hidden, self.copies.across_labels)),
            ),
        )
