"""Datasets that a table describes: CSV, TSV, JSON Lines or Parquet."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_biasgate.errors import BiasgateError, Skipped
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.columns import find_column, names_images, read_entries
from pytest_biasgate.sources.dataset import Dataset, Entry
from pytest_biasgate.sources.labels import split_named, text_of
from pytest_biasgate.sources.parquet import read_parquet
from pytest_biasgate.sources.tables import Columns, read_delimited, read_json_lines


def load_manifests(name: str, root: Path, manifests: Sequence[Path], settings: Settings) -> Dataset:
    """Join the manifests below `root`. One that lies in a split's folder gives its images that split."""
    entries: list[Entry] = []
    skipped: list[Skipped] = []
    for manifest in manifests:
        columns = _read(manifest, settings)
        folder = manifest.parent.relative_to(root).as_posix()
        written = (text_of(value) for value in columns[str(find_column("path_column", columns, settings))])
        paths = [path and posixpath.normpath(posixpath.join(folder, path.replace("\\", "/"))) for path in written]
        listed, unlabelled = read_entries(paths, columns, columns.__getitem__, settings)
        entries += (entry if entry.split or "/" not in entry.path else _in_split_folder(entry) for entry in listed)
        skipped += unlabelled
    return replace(Dataset.from_files(root, entries, name), skipped=tuple(skipped))


def _in_split_folder(entry: Entry) -> Entry:
    top = entry.path.partition("/")[0]
    return entry if top == entry.label else entry._replace(split=split_named(top))


def _read(manifest: Path, settings: Settings) -> Columns:
    try:
        match manifest.suffix.lower():
            case ".csv" | ".tsv" | ".txt":
                return read_delimited(manifest, lambda column: names_images(column, settings))
            case ".jsonl" | ".ndjson":
                return read_json_lines(manifest)
            case ".parquet":
                return read_parquet(manifest)
    except OSError as error:
        raise BiasgateError(f"{manifest} cannot be read: {error.strerror}.") from None
    raise BiasgateError(f"{manifest} is neither a folder nor a .csv, .tsv, .jsonl or .parquet manifest.")
