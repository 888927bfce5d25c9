"""Parquet files, and the images that Hugging Face embeds in them."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pytest_biasgate.errors import BiasgateError, Skipped
from pytest_biasgate.images.signatures import LFS_ADVICE, LFS_POINTER
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.columns import find_column, names_images, other_names, read_entries
from pytest_biasgate.sources.dataset import Dataset, Entry, Read
from pytest_biasgate.sources.labels import ClassName, split_named
from pytest_biasgate.sources.other_columns import Table
from pytest_biasgate.sources.spool import Spool
from pytest_biasgate.sources.tables import Columns
from pytest_biasgate.sources.unused import noting_unused


def read_parquet(path: Path, settings: Settings) -> Columns:
    """The columns that do not hold images."""
    file = _open(path, settings)
    return {field.name: _values(file, field.name) for field in file.schema_arrow if not _holds_bytes(field)}


def _holds_bytes(field: Any) -> bool:
    return "binary" in str(field.type)


def embedded_column(path: Path, settings: Settings) -> str | None:
    """The column that holds images' bytes, if there is one."""
    columns = [field.name for field in _open(path, settings).schema_arrow if _holds_bytes(field)]
    if len(columns) > 1:
        return find_column("path_column", columns, settings)
    return columns[0] if columns else None


def load_embedded(name: str, root: Path, shards: Sequence[Path], column: str, settings: Settings) -> Dataset:
    entries: list[Entry] = []
    skipped: list[Skipped] = []
    tables = []
    names = {shard.relative_to(root).as_posix(): shard for shard in shards}
    for shard_name, shard in names.items():
        file = _open(shard, settings)
        paths = [f"{shard_name}#{row}" for row in range(file.metadata.num_rows)]
        listed, unlabelled = read_entries(paths, file.schema_arrow.names, partial(_values, file), settings)
        split = next(filter(None, map(split_named, re.split(r"[/.-]", shard_name))), None)
        entries += (entry._replace(split=entry.split or split) for entry in listed)
        skipped += unlabelled
        plain = {field.name for field in file.schema_arrow if not (_holds_bytes(field) or field.type.num_fields)}
        if others := [name for name in other_names(file.schema_arrow.names, column, settings) if name in plain]:
            tables.append(Table(paths, partial(_cells_at, shard, others, settings)))

    def contents(wanted: set[str]) -> Iterator[tuple[str, bytes]]:
        for shard_name in sorted({path.rpartition("#")[0] for path in wanted}):
            batches = _open(names[shard_name], settings).iter_batches(batch_size=64, columns=[column])
            for row, cell in enumerate(cell for batch in batches for cell in batch[0]):
                if (path := f"{shard_name}#{row}") in wanted:
                    value = cell.as_py()
                    yield path, (value.get("bytes") if isinstance(value, dict) else value) or b""

    def reader(sample: Sequence[Entry]) -> Read:
        return Spool(contents({entry.path for entry in sample}))

    dataset = Dataset(name, entries, reader, skipped=tuple(skipped), tables=tuple(tables))
    if names_images(column, settings):
        return dataset
    return noting_unused(dataset, settings, ["path_column"], "Parquet with one column of embedded images")


def _open(path: Path, settings: Settings) -> Any:
    try:
        from pyarrow import parquet
    except ImportError:
        raise BiasgateError("Parquet needs pyarrow: pip install pyarrow") from None
    try:
        return parquet.ParquetFile(path)
    except (OSError, ValueError):
        is_pointer = path.is_file() and path.stat().st_size < 1024 and path.read_bytes().startswith(LFS_POINTER)
        unreadable = f"{settings.shown(path.name)} is not a readable Parquet file."
        raise BiasgateError(LFS_ADVICE if is_pointer else unreadable) from None


def _cells_at(shard: Path, columns: Sequence[str], settings: Settings, rows: list[int]) -> Columns:
    file = _open(shard, settings)
    return {column: _values(file, column, rows) for column in columns}


def _values(file: Any, column: str, rows: list[int] | None = None) -> list[Any]:
    """A column's values, with the names that Hugging Face stores for numbered classes."""
    cells = file.read([column])[0]
    values: list[Any] = cells.to_pylist() if rows is None else [cells[row].as_py() for row in rows]
    stored = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    feature = stored.get("info", {}).get("features", {}).get(column)
    return class_names(values, feature.get("names") if isinstance(feature, dict) else None)


def class_names(numbers: Sequence[Any], names: Sequence[str] | None) -> list[Any]:
    """Hugging Face marks an unlabelled image with -1."""
    if not names:
        return list(numbers)
    by_number = {number: ClassName(name) for number, name in enumerate(names)}
    return [None if number == -1 else by_number.get(number, number) for number in numbers]
