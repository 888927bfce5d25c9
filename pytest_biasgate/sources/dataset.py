"""A labelled list of images, and the way to read them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.errors import BiasgateError, Skipped
from pytest_biasgate.images.picture import Content, Unreadable
from pytest_biasgate.sources.entries import Entry, Labels, joined_labels
from pytest_biasgate.sources.exclusion import globs_matching, matcher
from pytest_biasgate.sources.in_memory import as_matrix, labels_in_matrix, numbered, row_of
from pytest_biasgate.sources.other_columns import Table
from pytest_biasgate.sources.reading import FileReader, fetch
from pytest_biasgate.sources.reasons import NO_LABEL
from pytest_biasgate.sources.spelling import usual_spellings

__all__ = ["Dataset", "Entry", "Labels", "Read", "Reader"]

_Item = TypeVar("_Item", Entry, Skipped)
Read = Callable[[Entry], Content]
# Told which entries will be read, so that a source that is slow to seek can fetch them in one pass.
Reader = Callable[[Sequence[Entry]], Read]
FindSubjects = Callable[[Sequence[str]], Iterable[tuple[str, Array | Unreadable]]]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A labelled list of images, none of which is opened until it is sampled.

    Get one from `load_dataset`, `Dataset.from_files` or `Dataset.from_arrays`. Each file or row of the source ends
    as one of `entries`, as one of `skipped`, or in the count `excluded`.

    Attributes:
        name: What reports and the baseline call it.
        entries: The images that can be sampled.
        reader: Takes the sampled entries, and returns a function from each to its file's bytes or its pixels.
        root: The folder where the entries' paths start, if they are files.
        skipped: The files and rows that were left out, each with its reason.
        notes: What the report should say about how the source was read.
        source: The folder or manifest that it was loaded from.
        excluded: How many files and rows `exclude` left out.
        matched_globs: The globs that left something out.
        loaded_with: The settings that chose its labels, groups and splits.
        tables: Where the source's other columns are, if it has any.
        reading: How the source was understood, in a few short sentences that open the summary.
        labels: By path, if an image can have several labels. Each entry's `label` then joins its labels with `|`.
        subjects: Takes paths, and gives each with the place of its subject, if boxes or masks tell it.
        masks: The paths of the files that are masks, and so are not images.
    """

    name: str
    entries: Sequence[Entry] = field(repr=False)
    reader: Reader = field(repr=False)
    root: Path | None = None
    skipped: tuple[Skipped, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    source: Path | None = field(default=None, repr=False)
    matched_globs: frozenset[str] = field(default=frozenset(), repr=False)
    loaded_with: Mapping[str, str] = field(default_factory=dict, repr=False)
    excluded: int = field(default=0, repr=False)
    tables: tuple[Table, ...] = field(default=(), repr=False)
    reading: tuple[str, ...] = field(default=(), repr=False)
    labels: Mapping[str, Labels] = field(default_factory=dict, repr=False)
    subjects: FindSubjects | None = field(default=None, repr=False)
    masks: frozenset[str] = field(default=frozenset(), repr=False)

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def classes(self) -> dict[str, int]:
        """The number of images in each class, in order of name."""
        if self.labels:
            counts = Counter(chain.from_iterable(self.labels[entry.path].present for entry in self.entries))
        else:
            counts = Counter(entry.label for entry in self.entries)
        return dict(sorted(counts.items()))

    def classes_of(self, item: Entry | Skipped) -> Collection[str]:
        """Its one class, or each of its labels."""
        if not self.labels:
            return (item.label,)
        if item.path in self.labels:
            return self.labels[item.path].present
        return item.label.split("|") if item.label else ()

    @classmethod
    def from_files(cls, root: Path, entries: Iterable[Entry], name: str | None = None) -> Dataset:
        """The images at each entry's path below `root`. The dataset is named after `root` by default."""

        def reader(wanted: Sequence[Entry]) -> Read:
            fetch(root, (entry.path for entry in wanted))
            return FileReader(root)

        return cls(name or root.name, list(entries), reader, root)

    @classmethod
    def from_arrays(
        cls,
        images: Any,
        labels: Any,
        groups: Any = None,
        splits: Any = None,
        name: str = "arrays",
        label_names: Sequence[str] | None = None,
    ) -> Dataset:
        """Images that are indexed by position: integer or float, grey or colour, channels first or last.

        `labels`, `groups` and `splits` hold one value for each image. A label is a name, a number or a one-hot row.
        For several labels an image, give a matrix of 1 and 0, with -1 or NaN for unknown. Its columns are called by
        `label_names`, by a data frame's own names, or by number.
        """

        def read(entry: Entry) -> Content:
            return np.asarray(images[row_of(entry)])

        if (matrix := as_matrix(labels)) is None:
            if label_names is not None:
                raise BiasgateError("label_names names the columns of a matrix of 1 and 0, and the labels are not one.")
            return cls(name, numbered(len(images), labels, groups, splits), lambda _: read)
        columns = getattr(labels, "columns", range(matrix.shape[1])) if label_names is None else label_names
        rows = labels_in_matrix(matrix, [str(column) for column in columns])
        entries = numbered(len(images), range(len(rows)), groups, splits)
        by_path = {entry.path: row for entry, row in zip(entries, rows, strict=True)}
        return cls(name, entries, lambda _: read).with_labels(by_path)

    def without(self, globs: Sequence[str]) -> Dataset:
        """Leave out what a glob matches: a class, a path, or any folder or file name along a path.

        Where images have several labels, a label that matches is taken off them, and they stay.
        """
        if not globs:
            return self
        if self.labels:
            return self._without_files(globs, lambda item: "")._without_labels(globs)
        return self._without_files(globs, lambda item: item.label)

    def _without_labels(self, globs: Sequence[str]) -> Dataset:
        names = self._label_names()
        matches = {glob: matcher([glob]) for glob in globs}
        by_glob = {glob: {name for name in names if matches[glob]("", name)} for glob in globs}
        matched = self.matched_globs.union(glob for glob in globs if by_glob[glob])
        dropped = dict.fromkeys(chain.from_iterable(by_glob.values()), "")
        return replace(self, matched_globs=matched)._renamed(dropped)

    def _without_files(self, globs: Sequence[str], class_of: Callable[[Entry | Skipped], str]) -> Dataset:
        is_excluded = matcher(globs)
        dropped: list[Entry | Skipped] = []

        def kept(items: Iterable[_Item]) -> Iterator[_Item]:
            for item in items:
                if is_excluded(item.path, class_of(item)):
                    dropped.append(item)
                else:
                    yield item

        entries, skipped = list(kept(self.entries)), tuple(kept(self.skipped))
        matched = self.matched_globs | globs_matching([(item.path, class_of(item)) for item in dropped], globs)
        excluded = self.excluded + len(dropped)
        return replace(self, entries=entries, skipped=skipped, excluded=excluded, matched_globs=matched)

    def with_one_spelling(self) -> Dataset:
        """Merge classes that differ only in letter case or Unicode form. Single letters keep their case."""
        commonest_first = [label for label, _ in Counter(self.classes).most_common()]
        spellings = usual_spellings([*commonest_first, *sorted(self._label_names())])
        merged = {label: usual for label, usual in spellings.items() if usual != label}
        if not merged:
            return self
        pairs = ", ".join(f"{label!r} as {usual!r}" for label, usual in list(merged.items())[:3])
        return self._renamed(merged).noting(f"Labels were merged by spelling: {pairs}.")

    def _label_names(self) -> set[str]:
        """Those of the files that were left out, and all of a dataset with several labels an image."""
        lost = (self.classes_of(file) for file in self.skipped if file.reason != NO_LABEL)
        return set().union(*lost, *(present | unknown for present, unknown in set(self.labels.values())))

    def _renamed(self, names: Mapping[str, str]) -> Dataset:
        """A label whose new name is empty is dropped."""

        def renamed(labels: Iterable[str]) -> frozenset[str]:
            return frozenset(names.get(label, label) for label in labels) - {""}

        if not names:
            return self
        skipped = tuple(replace(file, label=joined_labels(renamed(self.classes_of(file)))) for file in self.skipped)
        if not self.labels:
            entries = [entry._replace(label=names.get(entry.label, entry.label)) for entry in self.entries]
            return replace(self, entries=entries, skipped=skipped)
        kinds = {
            kind: Labels(renamed(kind.present), renamed(kind.unknown) - renamed(kind.present))
            for kind in set(self.labels.values())
        }
        labels = {entry.path: kinds[self.labels[entry.path]] for entry in self.entries}
        return replace(self, skipped=skipped).with_labels(labels)

    def with_labels(self, labels: Mapping[str, Labels]) -> Dataset:
        """Give each entry the labels of its path. If every image has exactly one, they are plain classes."""
        names = {kind: joined_labels(kind.present) for kind in {labels[entry.path] for entry in self.entries}}
        entries = [Entry(path, names[labels[path]], group, split) for path, _, group, split in self.entries]
        are_classes = all(len(present) == 1 and not unknown for present, unknown in names)
        return replace(self, entries=entries, labels={} if are_classes else labels)

    def read_as(self, sentence: str) -> Dataset:
        """With one more sentence on how the source was understood."""
        return replace(self, reading=(*self.reading, sentence))

    def noting(self, note: str) -> Dataset:
        """With `note` among its notes, once."""
        return self if note in self.notes else replace(self, notes=(*self.notes, note))
