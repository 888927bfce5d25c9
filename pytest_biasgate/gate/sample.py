"""The images that a run reads, and the key that stands for their content."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from pytest_biasgate.cache import key_of
from pytest_biasgate.datasets.changes import new_paths
from pytest_biasgate.datasets.dataset import Dataset, Entry, Read
from pytest_biasgate.datasets.picture import Unreadable
from pytest_biasgate.datasets.sampling import draw, sample_size
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.processes.threads import side_by_side
from pytest_biasgate.settings import Settings

LEAST_BATCH = 10
_BATCH_SAMPLE = 1000
_PER_BATCH = 200
_FILES_PER_TASK = 64


@dataclass(frozen=True)
class Change:
    """A class's files since the revision, and samples of its new and its older files."""

    added: int
    total: int
    fingerprint: str
    new: Sequence[Entry]
    old: Sequence[Entry]


@dataclass(frozen=True)
class Sample:
    judged: Sequence[Entry]
    changes: Mapping[str, Change]  # for every class, or for none
    digests: Mapping[Entry, str | Unreadable]  # of the judged entries first, then of the changes'
    read: Read
    groups_span_splits: bool
    key: str
    notes: tuple[str, ...]


def draw_sample(dataset: Dataset, settings: Settings) -> Sample:
    classes = dataset.classes
    if len(classes) < 2:
        found = f"one class, {next(iter(classes))!r}" if classes else "no labelled images"
        raise BiasgateError(
            f"The dataset has {found}, and the gate needs two classes or more. Point it at the folder that "
            "holds the class folders, or check label and exclude."
        )
    size = sample_size(settings.max_images, len(classes))
    if settings.split == "given":
        pool: Sequence[Entry] = _train_and_test(dataset.entries)
        judged = draw(pool, size, settings.seed, lambda entry: (entry.label, entry.split))
    else:
        judged = draw(pool := dataset.entries, size, settings.seed)
    if len(judged) < len(classes):
        raise BiasgateError(f"max-images is {size}, which is less than the {len(classes)} classes.")
    new = new_paths(dataset, settings.since) if settings.since else set()
    changes = _changes(dataset, new, settings.seed) if new else {}
    entries = list(dict.fromkeys(chain(judged, *((*change.new, *change.old) for change in changes.values()))))
    read = dataset.reader(entries)
    digests = dict(zip(entries, _digests(entries, read), strict=True))
    spanning = span_splits((entry.group, entry.split) for entry in dataset.entries if entry.group)
    key = key_of("sample", len(judged), digests, changes, spanning)
    notes = [_what_is_new(len(new), len(dataset), changes)] if settings.since else []
    if 0 < (ungrouped := sum(not entry.group for entry in judged)) < len(judged):
        notes.append(f"{ungrouped:,} sampled images have no group, and each counts as its own.")
    if len(pool) < len(dataset):
        notes.append(
            f"split is given, so {len(dataset) - len(pool):,} images outside train and {scored_split(pool)} are unused."
        )
    return Sample(judged, changes, digests, read, spanning, key, tuple(notes))


def _what_is_new(new: int, found: int, changes: Mapping[str, Change]) -> str:
    if new == found:
        return "No image is older than `since`, so no batch was tested. For data outside git, give it a file list."
    tested = sum(min(len(change.new), len(change.old)) >= LEAST_BATCH for change in changes.values())
    return (
        f"New or changed images: {new:,}. Classes with {LEAST_BATCH} new and {LEAST_BATCH} older to compare: {tested}."
    )


def scored_split(entries: Iterable[Entry]) -> str:
    return "test" if any(entry.split == "test" for entry in entries) else "val"


def span_splits(placings: Iterable[tuple[object, str | None]]) -> bool:
    """Whether some group is both trained on and scored on."""
    distinct = set(placings)
    return any(split in ("val", "test") and (group, "train") in distinct for group, split in distinct)


def _train_and_test(entries: Sequence[Entry]) -> list[Entry]:
    sides = {"train", scored_split(entries)}
    kept = [entry for entry in entries if entry.split in sides]
    if {entry.split for entry in kept} != sides:
        raise BiasgateError("split is given, but the dataset has no train split with a test or val split beside it.")
    return kept


def _changes(dataset: Dataset, new: set[str], seed: int) -> dict[str, Change]:
    """New files get a sample of their own, since in the dataset's they would be diluted."""
    sides: dict[tuple[str, bool], list[Entry]] = defaultdict(list)
    for entry in dataset.entries:
        sides[entry.label, entry.path in new].append(entry)
    classes = dataset.classes
    touched = {label for label in classes if sides[label, True] and sides[label, False]}
    each = min(_PER_BATCH, max(20, _BATCH_SAMPLE // max(len(touched), 1)))
    return {
        label: Change(
            len(sides[label, True]),
            total,
            key_of("files", sorted(entry.path for entry in sides[label, True]))[-12:],
            draw(sides[label, True], each, seed) if label in touched else [],
            draw(sides[label, False], min(_PER_BATCH, 2 * each), seed) if label in touched else [],
        )
        for label, total in classes.items()
        if touched
    }


def _digests(entries: Sequence[Entry], read: Read) -> list[str | Unreadable]:
    def digest(entry: Entry) -> str | Unreadable:
        try:
            content = read(entry)
        except Unreadable as reason:
            return reason
        if not isinstance(content, bytes):
            content = f"{content.dtype}{content.shape}".encode() + np.ascontiguousarray(content).tobytes()
        return hashlib.sha256(content).hexdigest()

    tasks = (entries[start : start + _FILES_PER_TASK] for start in range(0, len(entries), _FILES_PER_TASK))
    return list(chain.from_iterable(side_by_side(lambda task: list(map(digest, task)), tasks)))
