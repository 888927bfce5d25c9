"""Samples of each class's new files and older ones, for `since`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_biasgate.cache import key_of
from pytest_biasgate.sampling.draw import draw
from pytest_biasgate.sampling.history import History
from pytest_biasgate.sources.dataset import Dataset, Entry

LEAST_BATCH = 10
_BATCH_SAMPLE = 1000
_PER_BATCH = 200


@dataclass(frozen=True)
class Change:
    """A class's files since the revision, and samples of its new and its older files."""

    added: int
    total: int
    fingerprint: str
    new: Sequence[Entry]
    old: Sequence[Entry]


def sample_changes(dataset: Dataset, history: History, seed: int) -> dict[str, Change]:
    """New files get a sample of their own, since in the dataset's they would be diluted.

    An image that comes from another class is on neither side: its subject alone would set it apart.
    """
    new = set(history.new)
    twins_of_other_classes = (twins for twins in history.twins if len({twin.label for twin in twins}) > 1)
    strangers = {*history.relabelled, *(twin for twins in twins_of_other_classes for twin in twins if twin in new)}
    sides: dict[tuple[str, bool], list[Entry]] = defaultdict(list)
    for entry in dataset.entries:
        if entry not in strangers:
            sides[entry.label, entry in new].append(entry)
    classes = dataset.classes
    touched = {label for label in classes if sides[label, True] and sides[label, False]}
    each = min(_PER_BATCH, max(20, _BATCH_SAMPLE // max(len(touched), 1)))
    return {
        label: Change(
            len(sides[label, True]),
            total,
            key_of("files", sorted(entry.path for entry in sides[label, True]))[-12:],
            draw(sides[label, True], each if label in touched else 2 * LEAST_BATCH, seed),
            draw(sides[label, False], min(_PER_BATCH, 2 * each), seed) if label in touched else [],
        )
        for label, total in classes.items()
        if touched
    }


def what_is_new(history: History, changes: Mapping[str, Change]) -> str:
    tested = sum(min(len(change.new), len(change.old)) >= LEAST_BATCH for change in changes.values())
    return (
        f"New or changed images: {len(history.new):,}. "
        f"Classes with {LEAST_BATCH} new and {LEAST_BATCH} older to compare: {tested}."
    )
