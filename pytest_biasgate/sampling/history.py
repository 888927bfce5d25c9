"""Which files are new or changed since a git revision, or since a stored list of files.

No error here names a file or a folder, so all of them suit `redact-paths`.
"""

import hashlib
import os
import re
from pathlib import Path

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.sampling.repository import Revision
from pytest_biasgate.sources.dataset import Dataset

_LIST_LINE = re.compile(r"(?:(?P<digest>[0-9a-fA-F]{64}) [ *])?(?P<path>.+)")


def new_paths(dataset: Dataset, since: str) -> set[str]:
    paths = {entry.path for entry in dataset.entries}
    if dataset.root is None:
        return paths
    try:
        if Path(since).is_file():
            return paths - _unchanged_since_list(dataset.root, paths, Path(since))
        return paths - _unchanged_since_revision(dataset.root.resolve(), paths, Revision(since))
    except OSError as error:
        raise BiasgateError(f"The files cannot be compared with `since`: {error.strerror}.") from None


def file_at_revision(path: Path, revision: str) -> bytes | None:
    file = path.resolve()
    repository = Revision(revision).repository(file.parent)
    return repository.content(file) if repository else None


def _unchanged_since_revision(root: Path, paths: set[str], revision: Revision) -> set[str]:
    if not revision.is_known(root):
        raise BiasgateError(
            "`since` is neither a file nor a revision that git knows here. In a shallow clone, fetch it first."
        )
    places = {path: os.path.split(path) for path in paths}
    folders = {folder for folder, _ in places.values()}
    unchanged = {folder: revision.unchanged_in(root / folder) for folder in folders}
    return {path for path, (folder, name) in places.items() if name in unchanged[folder]}


def _unchanged_since_list(root: Path, paths: set[str], listing: Path) -> set[str]:
    digests = _read_list(listing)
    files = {path: os.path.normpath(root / path) for path in paths}
    listed = {path: file for path, file in files.items() if file in digests}
    if not listed:
        raise BiasgateError("`since` lists none of the dataset's files. Its paths must start at the working folder.")
    return {path for path, file in listed.items() if _matches(Path(file), digests[file])}


def _read_list(listing: Path) -> dict[str, str | None]:
    """Lines are paths from the working folder, each after its SHA-256 if changes are to be seen too."""
    text = listing.read_text(encoding="utf-8-sig", errors="surrogateescape").replace("\\", "/")
    lines = (_LIST_LINE.match(line.strip()) for line in text.splitlines())
    return {os.path.abspath(line["path"]): line["digest"] for line in lines if line}


def _matches(file: Path, digest: str | None) -> bool:
    if digest is None:
        return True
    return file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == digest.lower()
