"""The images that a run reads, and the key that stands for their content."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from pytest_biasgate.cache import key_of
from pytest_biasgate.errors import BiasgateError, Skipped
from pytest_biasgate.images.picture import Unreadable
from pytest_biasgate.processes.threads import for_each_file
from pytest_biasgate.sampling.by_label import LabelSample, draw_by_label
from pytest_biasgate.sampling.draw import draw, sample_size
from pytest_biasgate.sampling.history import History, history_of
from pytest_biasgate.sampling.holes import Holes
from pytest_biasgate.sampling.new_files import Change, sample_changes, what_is_new
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.accounting import refuse_losses
from pytest_biasgate.sources.dataset import Dataset, Entry, Read
from pytest_biasgate.sources.digests import digest_of
from pytest_biasgate.sources.other_columns import columns_of
from pytest_biasgate.sources.reasons import NO_SPLIT
from pytest_biasgate.sources.splits import scored_split, span_splits, train_and_test


@dataclass(frozen=True)
class Sample:
    dataset: Dataset
    judged: Sequence[Entry]
    changes: Mapping[str, Change]  # for every class, or for none
    digests: Mapping[Entry, str | Unreadable]  # of the judged entries first, then of the changes'
    read: Read
    groups_span_splits: bool
    columns: Mapping[str, Mapping[str, str]]  # the judged entries' other cells, by column and path
    key: str
    notes: tuple[str, ...]
    history: History
    holes: Holes
    labels: Mapping[str, LabelSample] = field(default_factory=dict)  # if an image can have several
    has_final_groups: bool = False  # the groups already join the copies, so none are looked for

    def content_of(self, entries: Iterable[Entry]) -> str:
        """A short digest of these images, whatever they are called."""
        return key_of("content", sorted(str(self.digests[entry]) for entry in entries))[-12:]

    def of(self, entries: Sequence[Entry]) -> "Sample":
        """Other files of the same dataset, hashed and ready to read."""
        read = self.dataset.reader(entries)
        digests = dict(zip(entries, _digests(entries, read), strict=True))
        return replace(self, judged=entries, changes={}, digests=digests, read=read)


def draw_sample(dataset: Dataset, settings: Settings) -> Sample:
    classes = dataset.classes
    if len(classes) < 2 and not dataset.labels:
        found = f"one class, {next(iter(classes))!r}" if classes else "no labelled images"
        raise BiasgateError(
            f"The dataset has {found}, and the gate needs two classes or more. Point it at the folder that "
            "holds the class folders, or check label and exclude."
        )
    pool = dataset.entries
    if settings.split == "given":
        pool = train_and_test(dataset.entries)
        refuse_losses(_without_the_unplaced(dataset, pool))
    if dataset.labels:
        judged, labels = draw_by_label(dataset, pool, settings)
    else:
        judged, labels = _draw_by_class(pool, len(classes), settings), {}
    history = history_of(dataset, settings)
    changes = sample_changes(dataset, history, settings.seed) if history.has_older and history.new else {}
    entries = list(dict.fromkeys(chain(judged, *((*change.new, *change.old) for change in changes.values()))))
    read = dataset.reader(entries)
    digests = dict(zip(entries, _digests(entries, read), strict=True))
    spanning = span_splits((entry.group, entry.split) for entry in dataset.entries if entry.group)
    columns = columns_of(dataset.tables, [entry.path for entry in judged])
    holes = Holes(dataset, judged, entries)
    key = key_of("sample", len(judged), digests, holes.key, changes, history.key, spanning, columns, dataset.skipped)
    if labels:
        key = key_of(key, labels, [sorted(dataset.labels[entry.path].unknown) for entry in entries])
    notes = [what_is_new(history, changes)] if history.has_older and not labels else []
    if 0 < (ungrouped := sum(not entry.group for entry in judged)) < len(judged):
        these = "1 sampled image has" if ungrouped == 1 else f"{ungrouped:,} sampled images have"
        notes.append(f"{these} no group, and each counts as its own.")
    if len(pool) < len(dataset):
        notes.append(
            f"split is given, so {len(dataset) - len(pool):,} images outside train and {scored_split(pool)} are unused."
        )
    notes += holes.notes
    return Sample(dataset, judged, changes, digests, read, spanning, columns, key, tuple(notes), history, holes, labels)


def _draw_by_class(pool: Sequence[Entry], classes: int, settings: Settings) -> list[Entry]:
    size = sample_size(settings.max_images, classes)
    if settings.split == "given":
        judged = draw(pool, size, settings.seed, lambda entry: (entry.label, entry.split))
    else:
        judged = draw(pool, size, settings.seed)
    if len(judged) < classes:
        raise BiasgateError(f"max-images is {size}, which is less than the {classes} classes.")
    return judged


def _without_the_unplaced(dataset: Dataset, pool: Sequence[Entry]) -> Dataset:
    """A val split beside a test split is spare. An image with no split, or whose class is only there, is lost."""
    classes = {label for entry in pool for label in dataset.classes_of(entry)}
    lost = [e for e in dataset.entries if e.split is None or not classes.issuperset(dataset.classes_of(e))]
    skipped = (Skipped(entry.path, NO_SPLIT, entry.label, "image") for entry in lost)
    return replace(dataset, entries=pool, skipped=(*dataset.skipped, *skipped))


def _digests(entries: Sequence[Entry], read: Read) -> list[str | Unreadable]:
    def digest(entry: Entry) -> str | Unreadable:
        try:
            return digest_of(read(entry))
        except Unreadable as reason:
            return reason

    return list(for_each_file(digest, entries))
