"""Datasets that a table describes: CSV, TSV, JSON Lines or Parquet."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_biasgate.errors import BiasgateError, Skipped
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.columns import find_column, other_names, read_entries
from pytest_biasgate.sources.dataset import Dataset, Entry
from pytest_biasgate.sources.exclusion import matcher
from pytest_biasgate.sources.labels import several_labels, split_named, text_unless_na
from pytest_biasgate.sources.other_columns import Table
from pytest_biasgate.sources.parquet import read_parquet
from pytest_biasgate.sources.reasons import REPEATED
from pytest_biasgate.sources.tables import Columns, read_delimited, read_json_lines


def load_manifests(name: str, root: Path, manifests: Sequence[Path], settings: Settings) -> Dataset:
    """Join the manifests below `root`. One that lies in a split's folder gives its images that split."""
    rows: list[Entry] = []
    skipped: list[Skipped] = []
    tables = []
    for manifest in manifests:
        columns = _read(manifest, settings)
        images = str(find_column("path_column", columns, settings))
        paths = _paths(columns[images], manifest, root)
        listed, left_out = read_entries(paths, columns, columns.__getitem__, settings)
        rows += map(_in_split_folder, listed)
        skipped += left_out
        if others := {name: columns[name] for name in other_names(columns, images, settings)}:
            tables.append(Table(paths, partial(_cells_at, others)))
    entries, repeated = _once_each(rows, settings)
    return replace(Dataset.from_files(root, entries, name), skipped=(*skipped, *repeated), tables=tuple(tables))


def _cells_at(columns: Columns, rows: list[int]) -> Columns:
    return {name: [cells[row] for row in rows] for name, cells in columns.items()}


def paths_in_any_column(root: Path, manifests: Sequence[Path], settings: Settings) -> set[str]:
    paths = set()
    for manifest in manifests:
        for cells in _read(manifest, settings).values():
            paths.update(_paths({cell for cell in cells if isinstance(cell, str)}, manifest, root))
    return paths


def _paths(cells: Iterable[object], manifest: Path, root: Path) -> list[str]:
    """Paths that start at `root`, and "" for a cell that has none."""
    folder = manifest.parent.relative_to(root).as_posix()
    written = (text_unless_na(cell).replace("\\", "/") for cell in cells)
    return [posixpath.normpath(posixpath.join(folder, path)) if path else "" for path in written]


def _in_split_folder(entry: Entry) -> Entry:
    top, slash, _ = entry.path.partition("/")
    if entry.split or not slash or top == entry.label:
        return entry
    return entry._replace(split=split_named(top))


def _once_each(rows: Sequence[Entry], settings: Settings) -> tuple[list[Entry], list[Skipped]]:
    """The first row for each image, and its later rows."""
    is_excluded = matcher(settings.exclude)
    first_rows: dict[str, Entry] = {}
    entries, repeated = [], []
    for row in rows:
        if is_excluded(row.path, row.label):  # counted and dropped later, so it contradicts no other row
            entries.append(row)
        elif (first := first_rows.get(row.path)) is None:
            first_rows[row.path] = row
            entries.append(row)
        elif first.label.casefold() != row.label.casefold():
            evidence = Skipped(row.path, f"both {settings.shown(first.label)!r} and {settings.shown(row.label)!r}")
            raise BiasgateError(several_labels("one path on several rows"), [evidence])
        elif first.split != row.split:
            repeated.append(Skipped(row.path, f"{REPEATED}, in different splits"))
        else:
            repeated.append(Skipped(row.path, REPEATED))
    return entries, repeated


def _read(manifest: Path, settings: Settings) -> Columns:
    shown = settings.shown(str(manifest))
    try:
        match manifest.suffix.lower():
            case ".csv" | ".tsv" | ".txt":
                return read_delimited(manifest, settings)
            case ".jsonl" | ".ndjson":
                return read_json_lines(manifest, settings)
            case ".parquet":
                return read_parquet(manifest, settings)
    except OSError as error:
        raise BiasgateError(f"{shown} cannot be read: {error.strerror}.") from None
    raise BiasgateError(f"{shown} is neither a folder nor a .csv, .tsv, .jsonl or .parquet manifest.")
