"""What one check found. Plain frozen data, so that it crosses processes and the cache as JSON."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["error", "biased", "inconclusive", "pass", "info"]
Kind = Literal["capture", "context", "none"]
Spreads = Mapping[str, Mapping[str, tuple[float, ...]]]  # by measure, then by class
VERDICTS: tuple[Verdict, ...] = ("error", "biased", "inconclusive", "pass", "info")


def percent(share: float) -> str:
    """With hundreds of classes, whole percents would not tell chance from the limit."""
    return f"{round(100 * share, 1 if share < 0.1 else 0):g}%"


def over_limit(share: float, limit: float, words: str = "") -> str:
    """With a decimal more, if the two would look alike."""
    shown = [percent(share), percent(limit)]
    if shown[0] == shown[1]:
        shown = [f"{value:.{1 if limit > 0.1 else 2}%}" for value in (share, limit)]
    return f"{shown[0]}{words}, over the limit of {shown[1]}"


def some(names: Sequence[str], most: int = 3) -> str:
    """The first few names. "And 1 more" would take as much room as the name."""
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=VERDICTS.index)


def joined_spreads(every: Iterable[Spreads]) -> Spreads:
    """For each measure, the classes of all that have it."""
    joined: dict[str, dict[str, tuple[float, ...]]] = {}
    for spreads in every:
        for measure, by_class in spreads.items():
            joined.setdefault(measure, {}).update(by_class)
    return joined


@dataclass(frozen=True)
class Figure:
    """A measured share that a baseline can accept, under a name that a reviewer can read.

    A later value is accepted up to `value` + `tolerance`.
    """

    name: str
    value: float = 0
    tolerance: float = 0
    classes: int | None = None  # if it is an accuracy among so many classes
    content: str | None = None  # if it holds only for the files that have this digest
    inconclusive: bool = False  # if it rests on too little data to excuse a bias
    former_name: str = ""  # what older baselines call it


def as_stored(share: float) -> float:
    """As precisely as a baseline keeps it."""
    return round(share, 3)


@dataclass(frozen=True)
class Cue:
    """What gives a class away: its `name`, the `fix`, a line of `figures` a class, and paths of `examples`."""

    name: str
    fix: str
    figures: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    measure: str = ""  # the key of its spread in the result


@dataclass(frozen=True)
class Finding:
    """One reason for a check not to pass. Without a `figure`, no baseline can accept it."""

    kind: str
    message: str
    subject: str = ""  # the class concerned
    verdict: Verdict = "biased"
    figure: Figure | None = None
    cues: tuple[Cue, ...] = ()
    about: str = ""  # the `name` of its row in the result's details
    cause: Kind = "capture"
    lead: str = ""  # goes before the message in a headline
    advice: str = ""  # in place of the first cue's fix
    precedence: tuple[float, ...] = ()  # the least explains the others, and heads the report
    is_listed: bool = False  # whether the CSV report marks the files concerned

    @property
    def headline(self) -> str:
        sentence = f"{self.lead}: {self.message}" if self.lead else self.message
        return sentence if sentence.endswith(".") else f"{sentence}."


@dataclass(frozen=True)
class Sheet:
    """Pictures in named rows, each row a data URI."""

    title: str
    caption: str
    rows: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True)
class Result:
    """What a check returns. It passes if it has no findings; a plugin's gets one if its figure is over its limit.

    `figure` and `limit` are shares from 0 to 1, and make its row in the summary; `sees` says what the figure
    measures. `details` are keys that it adds to the dataset's entry in the JSON report.
    """

    name: str
    figure: float | None = None
    limit: float | None = None  # None: measured, but not gating
    findings: tuple[Finding, ...] = ()
    sees: str = ""
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict, repr=False)
    chance: float | None = None
    interval: tuple[float, float] | None = None
    is_significant: bool = False
    tolerance: float = 0  # how far sampling noise could lift the figure
    label: str = ""  # whose figure it is, where images have several labels

    # For a reviewer. If a check tells of a change, the headline opens with that and ends with what was not tested.
    change: str = ""
    untested: str = ""

    # For the baseline.
    recorded: tuple[Figure, ...] = field(default=(), repr=False)  # stored beside the findings' own figures
    masked: tuple[Finding, ...] = field(default=(), repr=False)  # these count once a finding is accepted
    accepted: tuple[Finding, ...] = ()
    baseline_figure: float | None = None

    # For the page. A spread has, by class, either one share or five percentiles.
    sheets: tuple[Sheet, ...] = field(default=(), repr=False)
    spreads: Spreads = field(default_factory=dict, repr=False)

    @property
    def verdict(self) -> Verdict:
        if self.findings:
            return worst(finding.verdict for finding in self.findings)
        return "info" if self.limit is None else "pass"

    @property
    def passed(self) -> bool:
        return not self.findings


@dataclass(frozen=True)
class ClassResult:
    """One class against the rest, as the accuracy of a two-class problem."""

    name: str
    accuracy: float
    limit: float | None
    tolerance: float


@dataclass(frozen=True, kw_only=True)
class ProbeResult(Result):
    """A probe's figure is its balanced accuracy on held-out images."""

    figure: float = field()
    chance: float = field()
    interval: tuple[float, float] = field()
    p_value: float
    cue: str | None = None  # the kind of capture fault that it looks for
    images: int = 0  # how many it was measured on. Fewer than the sample, if it was settled early
    view: str = ""  # the best of the probe's views
    ungrouped_accuracy: float | None = None
    ungrouped_p_value: float | None = None
    classes: tuple[ClassResult, ...] = field(default=(), repr=False)
    recall: Mapping[str, float] = field(default_factory=dict, repr=False)
    confusion: Mapping[str, Mapping[str, int]] = field(default_factory=dict, repr=False)  # true, then predicted

    @property
    def accuracy(self) -> float:
        return self.figure

    @property
    def baseline_accuracy(self) -> float | None:
        return self.baseline_figure


@dataclass(frozen=True)
class Difference:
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
    is_new: bool = False  # True if it sets new files apart from older ones
    former_measure: str = ""  # what older baselines call it


@dataclass(frozen=True)
class Batch:
    """New files of one class that stand apart from its older ones."""

    leak: Difference
    probes: Mapping[str, float]
    files: int
    fingerprint: str
