"""The bytes of a dataset's files, wherever they are kept."""

import os
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_biasgate.images.picture import Unreadable
from pytest_biasgate.sources.entries import Entry
from pytest_biasgate.sources.reasons import MISSING, SPECIAL
from pytest_biasgate.storage.paths import StoredPath

MAX_FILE_BYTES = 10**9


@dataclass(frozen=True)
class FileReader:
    """Reads entries' files. It shows where they are, so that workers can read them too."""

    root: Path

    @property
    def is_on_disk(self) -> bool:
        return not isinstance(self.root, StoredPath)

    def __call__(self, entry: Entry) -> bytes:
        return read_file(self.root, entry.path)


def fetch(root: Path, paths: Iterable[str]) -> None:
    """Get ready to read these files. From a bucket, several are fetched at a time."""
    if isinstance(root, StoredPath):
        root.fetch(paths)


def read_file(root: Path, below: str) -> bytes:
    try:
        return _from_storage(root, below) if isinstance(root, StoredPath) else _from_disk(root, below)
    except FileNotFoundError:
        raise Unreadable(MISSING) from None
    except (OSError, ValueError):
        raise Unreadable("cannot be read") from None


def read_files(root: Path, paths: Sequence[str]) -> dict[str, bytes | Unreadable]:
    """The bytes of many small files, or why each cannot be read."""
    fetch(root, paths)
    contents: dict[str, bytes | Unreadable] = {}
    for path in paths:
        try:
            contents[path] = read_file(root, path)
        except Unreadable as reason:
            contents[path] = reason
    return contents


def _from_disk(root: Path, below: str) -> bytes:
    path = os.path.join(root, below)  # noqa: PTH118 (Path is slower)
    status = os.stat(path)  # noqa: PTH116
    if not stat.S_ISREG(status.st_mode):  # a pipe or a device might never end
        raise Unreadable(SPECIAL)
    _refuse_if_huge(status.st_size)
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.readall()


def _from_storage(root: StoredPath, below: str) -> bytes:
    storage, name = root.locate(below)
    if (size := storage.size(name)) is None:
        raise Unreadable(SPECIAL if storage.is_folder(name) else MISSING)
    _refuse_if_huge(size)
    with storage.open(name) as file:
        return file.read()


def _refuse_if_huge(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Unreadable(f"over the limit of {MAX_FILE_BYTES // 10**9} GB")
