"""The built-in loaders, registered like anyone else's."""

from pathlib import Path

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset
from pytest_biasgate.sources.folders import load_folder
from pytest_biasgate.sources.listing import claims_to_be_image, walk
from pytest_biasgate.sources.manifests import load_manifests
from pytest_biasgate.sources.objects import load_object
from pytest_biasgate.sources.parquet import embedded_column, load_embedded

_FOLDER_MANIFESTS = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def pytest_biasgate_load_dataset(source: object, settings: Settings) -> Dataset:
    if not isinstance(source, Path):
        return load_object(source, settings)
    if not source.exists():
        raise BiasgateError(f"{source} does not exist.")
    if not source.is_dir():
        return _load_tables(source.stem, source.parent, [source], settings)

    files, folders = walk(source)
    tables = sorted(source / path for path in files if path.endswith((".parquet", *_FOLDER_MANIFESTS)))
    if manifests := [table for table in tables if table.name in _FOLDER_MANIFESTS]:
        return load_manifests(source.name, source, manifests, settings)
    if tables and not any(map(claims_to_be_image, files)):
        return _load_tables(source.name, source, tables, settings)
    return load_folder(source, files, folders, settings)


def _load_tables(name: str, root: Path, tables: list[Path], settings: Settings) -> Dataset:
    if tables[0].suffix.lower() == ".parquet" and (column := embedded_column(tables[0], settings)):
        return load_embedded(name, root, tables, column, settings)
    return load_manifests(name, root, tables, settings)
