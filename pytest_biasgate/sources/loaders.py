"""The built-in loaders, registered like anyone else's."""

import posixpath
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_biasgate.errors import BiasgateError, Skipped
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset
from pytest_biasgate.sources.exclusion import matcher
from pytest_biasgate.sources.file_names import STUB, claims_to_be_image
from pytest_biasgate.sources.folders import load_folder
from pytest_biasgate.sources.leftovers import weigh_non_images, weigh_unlabelled
from pytest_biasgate.sources.listing import Listing, sort_images, walk
from pytest_biasgate.sources.manifests import load_manifests, paths_in_any_column
from pytest_biasgate.sources.minus_one import without_minus_one
from pytest_biasgate.sources.objects import load_object
from pytest_biasgate.sources.parquet import embedded_column, load_embedded
from pytest_biasgate.sources.reasons import IN_ANOTHER_COLUMN, NOT_PULLED, UNLISTED

FOLDER_MANIFESTS = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_TABLE_ENDINGS = (".parquet", *FOLDER_MANIFESTS)


def pytest_biasgate_load_dataset(source: object, settings: Settings) -> Dataset:
    if not isinstance(source, Path):
        return load_object(source, settings)
    if not source.is_dir():
        return _load_tables(source.stem, source.parent, [source], settings)

    listing = walk(source)
    if tables := _tables_in(listing, settings):
        dataset = _load_tables(source.name, source, [source / table for table in tables], settings)
        return _with_unlisted_files(dataset, source, listing, tables, settings)
    return load_folder(source, listing, settings)


def _tables_in(listing: Listing, settings: Settings) -> list[str]:
    """The tables that describe a folder. One that cannot be read counts too, so that it is not passed over."""
    is_excluded = matcher(settings.exclude)
    unusable = [file.path.removesuffix(STUB) for file in listing.unusable if not is_excluded(file.path, "")]
    named_like_tables = {path for path in listing.files + unusable if path.endswith(_TABLE_ENDINGS)}
    tables = sorted(path for path in named_like_tables if not is_excluded(path, ""))
    if manifests := [path for path in tables if posixpath.basename(path) in FOLDER_MANIFESTS]:
        return manifests
    shards = [path for path in tables if path.endswith(".parquet")]
    return shards if shards and not any(map(claims_to_be_image, listing.files)) else []


def _load_tables(name: str, root: Path, tables: Sequence[Path], settings: Settings) -> Dataset:
    for table in tables:
        _refuse_unless_file(table, settings)
    if tables[0].suffix.lower() != ".parquet":
        return load_manifests(name, root, tables, settings)
    if column := embedded_column(tables[0], settings):
        return without_minus_one(load_embedded(name, root, tables, column, settings), settings)
    return without_minus_one(load_manifests(name, root, tables, settings), settings)


def _refuse_unless_file(path: Path, settings: Settings) -> None:
    if path.is_file():
        return
    shown = settings.shown(str(path))
    if path.exists():
        raise BiasgateError(f"{shown} is neither a folder nor a regular file.")
    if Path(f"{path}{STUB}").exists():
        raise BiasgateError(f"{shown} does not exist: it is {NOT_PULLED}. Run `dvc pull`.")
    raise BiasgateError(f"{shown} does not exist.")


def _with_unlisted_files(
    dataset: Dataset, root: Path, listing: Listing, tables: Sequence[str], settings: Settings
) -> Dataset:
    """Account for what the folder holds beyond its tables and their rows."""
    listed = {*tables, *(entry.path for entry in dataset.entries), *(file.path for file in dataset.skipped)}
    files = _other_than(listing.files, listed, root)
    images, others = sort_images(root, files)
    unusable = [
        file for file in listing.unusable if file.reason != NOT_PULLED or file.path.removesuffix(STUB) not in listed
    ]
    non_images = [file for file in (*unusable, *others) if file.path not in listed]

    # Masks and the like are listed too, but not as the images to judge.
    mentioned = paths_in_any_column(root, [root / table for table in tables], settings) if images else set()
    is_excluded = matcher(settings.exclude)
    unlisted, harmless = [], []
    for path in sorted(images):
        if path in mentioned:
            harmless.append(Skipped(path, IN_ANOTHER_COLUMN))
        elif is_excluded(path, ""):
            harmless.append(Skipped(path, UNLISTED))
        else:
            unlisted.append(path)
    skipped = (
        *dataset.skipped,
        *weigh_unlabelled(unlisted, UNLISTED, dataset.entries),
        *harmless,
        *weigh_non_images(non_images, dataset.entries, lambda _: ("", None)),
    )
    return replace(dataset, skipped=skipped)


def _other_than(files: Iterable[str], listed: set[str], root: Path) -> list[str]:
    """A table may give a path in full, or in another letter case or Unicode form that the file system accepts."""

    def plain(path: str) -> str:
        return unicodedata.normalize("NFC", path.removeprefix(f"{root.as_posix()}/")).casefold()

    files = set(files)
    respelled = {plain(path) for path in listed - files}
    return [path for path in files - listed if plain(path) not in respelled]
