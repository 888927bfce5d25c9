"""A labelled list of images, and the way to read them."""

from __future__ import annotations

import functools
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import translate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pytest_biasgate.errors import BiasgateError, Skipped
from pytest_biasgate.images.picture import Content, Unreadable
from pytest_biasgate.sources.labels import split_named, text_of

MAX_FILE_BYTES = 10**9


class Entry(NamedTuple):
    """One image. `path` is relative to the dataset, or just a name where there is no file."""

    path: str
    label: str
    group: str | None = None
    split: str | None = None


Read = Callable[[Entry], Content]
# Told which entries will be read, so that a source that is slow to seek can fetch them in one pass.
Reader = Callable[[Sequence[Entry]], Read]


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    entries: Sequence[Entry] = field(repr=False)
    reader: Reader = field(repr=False)
    root: Path | None = None
    skipped: tuple[Skipped, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    source: Path | None = field(default=None, repr=False)
    matched_globs: frozenset[str] = field(default=frozenset(), repr=False)  # those that left something out

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def classes(self) -> dict[str, int]:
        """The number of images in each class, in order of name."""
        return dict(sorted(Counter(entry.label for entry in self.entries).items()))

    @classmethod
    def from_files(cls, root: Path, entries: Iterable[Entry], name: str | None = None) -> Dataset:
        """The images at each entry's path below `root`."""

        def read(entry: Entry) -> bytes:
            try:
                with open(os.path.join(root, entry.path), "rb", buffering=0) as file:  # noqa: PTH118, PTH123 (slower)
                    if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                        raise Unreadable(f"over the limit of {MAX_FILE_BYTES // 10**9} GB")
                    return file.readall()
            except (OSError, ValueError) as error:
                raise Unreadable("missing" if isinstance(error, FileNotFoundError) else "cannot be read") from None

        return cls(name or root.name, list(entries), lambda _: read, root)

    @classmethod
    def from_arrays(
        cls, images: Any, labels: Any, groups: Any = None, splits: Any = None, name: str = "arrays"
    ) -> Dataset:
        """Images that are indexed by position: integer or float, grey or colour, channels first or last."""
        entries = numbered(len(images), labels, groups, splits)
        return cls(name, entries, lambda _: lambda entry: np.asarray(images[row_of(entry)]))

    def without(self, globs: Sequence[str]) -> Dataset:
        """Leave out what a glob matches: a class, a path, or any folder or file name along a path."""
        if not globs:
            return self
        kept: list[Entry] = []
        dropped: list[Entry] = []
        is_excluded = _matcher(globs)
        for entry in self.entries:
            (dropped if is_excluded(entry) else kept).append(entry)
        skipped = tuple(file for file in self.skipped if not is_excluded(Entry(file.path, "")))
        dropped += (Entry(file.path, "") for file in set(self.skipped) - set(skipped))
        matched = {glob for glob in globs if any(map(_matcher([glob]), dropped))}
        return replace(self, entries=kept, skipped=skipped, matched_globs=self.matched_globs | matched)

    def with_one_spelling(self) -> Dataset:
        """Merge classes that differ only in letter case or Unicode form. Single letters keep their case."""
        spelling: dict[str, str] = {}
        merged = {}
        for label, _ in Counter(self.classes).most_common():
            plain = unicodedata.normalize("NFC", label)
            if (usual := spelling.setdefault(plain.casefold() if len(plain) > 1 else plain, label)) != label:
                merged[label] = usual
        if not merged:
            return self
        entries = [entry._replace(label=merged.get(entry.label, entry.label)) for entry in self.entries]
        pairs = ", ".join(f"{label!r} as {usual!r}" for label, usual in list(merged.items())[:3])
        return replace(self, entries=entries, notes=(*self.notes, f"Labels were merged by spelling: {pairs}."))


def _matcher(globs: Sequence[str]) -> Callable[[Entry], bool]:
    patterns = (translate(glob.replace("\\", "/").removeprefix("./").rstrip("/")) for glob in globs)
    matches = re.compile("|".join(patterns)).match

    @functools.cache
    def matches_class(label: str) -> bool:
        return label in globs or bool(label and matches(label))

    def matches_path(path: str) -> bool:
        folder, slash, name = path.rpartition("/")
        return bool(matches(name) or (slash and (matches(path) or matches_folder(folder))))

    matches_folder = functools.cache(matches_path)
    return lambda entry: matches_class(entry.label) or matches_path(entry.path)


def numbered(count: int, labels: Any, groups: Any = None, splits: Any = None) -> list[Entry]:
    """Entries for images that have a position and no file."""
    columns = []
    for name, values in (("labels", labels), ("groups", groups), ("splits", splits)):
        columns.append([""] * count if values is None else [text_of(value) for value in values])
        if len(columns[-1]) != count:
            raise BiasgateError(f"There are {count} images but {len(columns[-1])} {name}.")
    if "" in columns[0]:
        raise BiasgateError(f"Image {columns[0].index('')} has no label.")
    return [
        Entry(f"#{row}", label, group or None, split_named(split))
        for row, (label, group, split) in enumerate(zip(*columns, strict=True))
    ]


def row_of(entry: Entry) -> int:
    return int(entry.path.rpartition("#")[2])
