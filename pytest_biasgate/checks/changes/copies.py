"""Files that a change brings, and that copy an image of another class or split."""

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pytest_biasgate.cache import code_key, key_of
from pytest_biasgate.checks.check import NEWS
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.leakage.search import find_copies
from pytest_biasgate.results import Cue, Figure, Finding, some
from pytest_biasgate.sampling.history import History
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.sources.splits import span_splits

Pairs = list[tuple[Entry, Entry]]  # a file that has arrived, and the one that it copies
_LEADS_AND_FIXES = {
    "two-labels": ("One image under two labels", "Decide which label is right, and remove the other file."),
    "leakage": ("One image in two splits", "Remove these files, or put them in the split of their originals."),
}
_LOOK_ALIKES = 2
_LOOK_ALIKE_SHARE = 0.01


class NewCopies(NamedTuple):
    across_labels: Pairs
    across_splits: Pairs

    @property
    def strangers(self) -> set[Entry]:
        """Their subject alone would set these apart from their class."""
        return {entry for entry, _ in self.across_labels}


def new_copies(evidence: Evidence) -> NewCopies:
    history = evidence.sample.history
    arrivals = set(history.arrivals)
    searches = history.has_older and arrivals and evidence.settings.max_leakage < 1
    sets = [*history.twins, *(_near_copies(evidence) if searches else ())]

    def pairs(clash: Callable[[Entry, Entry], bool]) -> Pairs:
        found: dict[Entry, Entry] = {}
        for alike in sets:
            earlier: dict[tuple[str, str | None], Entry] = {}  # one for each class and split
            for entry in sorted(alike, key=lambda entry: (entry in arrivals, entry.path)):
                if entry in arrivals and (original := next((e for e in earlier.values() if clash(entry, e)), None)):
                    found.setdefault(entry, original)
                earlier.setdefault((entry.label, entry.split), entry)
        return sorted(found.items(), key=lambda pair: pair[0].path)

    return NewCopies(
        pairs(lambda one, other: one.label != other.label),
        pairs(lambda one, other: span_splits([(0, one.split), (0, other.split)])),
    )


def _near_copies(evidence: Evidence) -> list[list[Entry]]:
    """The search reads every file, so its answer is kept under a key that takes no reading."""
    sample, cache = evidence.sample, evidence.features.cache

    def search() -> bytes:
        return json.dumps(find_copies(sample.dataset, cache).distinct_sets).encode()

    stored = cache.remember(key_of("near copies", code_key(), sample.key), search)
    return [[Entry(*fields) for fields in alike] for alike in json.loads(stored)]


def copy_findings(copies: NewCopies, history: History) -> Iterator[Finding]:
    for kind, what, pairs in _described(copies):
        if _is_sure(pairs, history):
            lead, fix = _LEADS_AND_FIXES[kind]
            examples = tuple(entry.path for pair in pairs for entry in pair)
            yield Finding(
                kind,
                f"the change has {what}",
                figure=Figure(f"the arrival of {what}", content=key_of("copies", examples)[-12:]),
                cues=(Cue(kind, fix, (what,), examples=examples),),
                cause="none",
                lead=lead,
                is_listed=True,
                precedence=(NEWS, -3),
            )


def doubtful_copies(copies: NewCopies, history: History) -> Iterator[str]:
    for _, what, pairs in _described(copies):
        if not _is_sure(pairs, history):
            yield f"It seems to have {what}, which is too few to fail; see the page, or the JSON or CSV report."


def _is_sure(pairs: Pairs, history: History) -> bool:
    """The search for near copies takes a few look-alikes for copies."""
    exact = {entry for twins in history.twins for entry in twins}
    return any(map(exact.issuperset, pairs)) or len(pairs) > max(
        _LOOK_ALIKES, _LOOK_ALIKE_SHARE * len(history.arrivals)
    )


def _described(copies: NewCopies) -> Iterator[tuple[str, str, Pairs]]:
    if pairs := copies.across_labels:
        labels, others = (some(sorted({entry.label for entry in side})) for side in zip(*pairs, strict=True))
        yield "two-labels", f"{_copying(len(pairs), labels)} of {others}", pairs
    if pairs := copies.across_splits:
        splits, others = (some(sorted({str(entry.split) for entry in side})) for side in zip(*pairs, strict=True))
        yield "leakage", f"{_copying(len(pairs), splits)} in {others}", pairs


def _copying(count: int, place: str) -> str:
    return f"1 file in {place} that copies an image" if count == 1 else f"{count:,} files in {place} that copy images"
