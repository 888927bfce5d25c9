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
from pytest_biasgate.sources.columns import find_column, read_entries
from pytest_biasgate.sources.dataset import Dataset, Entry, Read
from pytest_biasgate.sources.labels import split_named
from pytest_biasgate.sources.spool import Spool
from pytest_biasgate.sources.tables import Columns


def read_parquet(path: Path) -> Columns:
    file = _open(path)
    return {column: _values(file, column) for column in file.schema_arrow.names}


def embedded_column(path: Path, settings: Settings) -> str | None:
    """The column that holds images' bytes, if there is one."""
    columns = [field.name for field in _open(path).schema_arrow if "binary" in str(field.type)]
    if len(columns) > 1:
        return find_column("path_column", columns, settings)
    return columns[0] if columns else None


def load_embedded(name: str, root: Path, shards: Sequence[Path], column: str, settings: Settings) -> Dataset:
    entries: list[Entry] = []
    skipped: list[Skipped] = []
    names = {shard.relative_to(root).as_posix(): shard for shard in shards}
    for shard_name, shard in names.items():
        file = _open(shard)
        paths = [f"{shard_name}#{row}" for row in range(file.metadata.num_rows)]
        listed, unlabelled = read_entries(paths, file.schema_arrow.names, partial(_values, file), settings)
        split = next(filter(None, map(split_named, re.split(r"[/.-]", shard_name))), None)
        entries += (entry._replace(split=entry.split or split) for entry in listed)
        skipped += unlabelled

    def contents(wanted: set[str]) -> Iterator[tuple[str, bytes]]:
        for shard_name in sorted({path.rpartition("#")[0] for path in wanted}):
            batches = _open(names[shard_name]).iter_batches(batch_size=64, columns=[column])
            for row, cell in enumerate(cell for batch in batches for cell in batch[0]):
                if (path := f"{shard_name}#{row}") in wanted:
                    value = cell.as_py()
                    yield path, (value.get("bytes") if isinstance(value, dict) else value) or b""

    def reader(sample: Sequence[Entry]) -> Read:
        return Spool(contents({entry.path for entry in sample}))

    return Dataset(name, entries, reader, skipped=tuple(skipped))


def _open(path: Path) -> Any:
    try:
        from pyarrow import parquet
    except ImportError:
        raise BiasgateError("Parquet needs pyarrow: pip install pyarrow") from None
    try:
        return parquet.ParquetFile(path)
    except (OSError, ValueError):
        is_pointer = path.is_file() and path.stat().st_size < 1024 and path.read_bytes().startswith(LFS_POINTER)
        raise BiasgateError(LFS_ADVICE if is_pointer else f"{path.name} is not a readable Parquet file.") from None


def _values(file: Any, column: str) -> list[Any]:
    """A column's values, with the names that Hugging Face stores for numbered classes."""
    values: list[Any] = file.read([column])[0].to_pylist()
    stored = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    feature = stored.get("info", {}).get("features", {}).get(column)
    return class_names(values, feature.get("names") if isinstance(feature, dict) else None)


def class_names(numbers: Sequence[Any], names: Sequence[str] | None) -> list[Any]:
    """Hugging Face marks an unlabelled image with -1."""
    return [None if n is None or n < 0 else names[n] for n in numbers] if names else list(numbers)
