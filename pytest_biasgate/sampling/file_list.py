"""What has changed since a stored list of files."""

import hashlib
import os
import re
from collections.abc import Collection
from pathlib import Path

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.sampling.past import Past, can_be_read

_LINE = re.compile(r"(?:(?P<digest>[0-9a-fA-F]{64}) [ *])?(?P<path>.+)")


def past_in_list(root: Path, paths: Collection[str], listing: Path) -> Past:
    digests = _read_list(listing)
    files = {path: os.path.normpath(root / path) for path in paths}
    has_digests = any(digests.values())
    contents = {path: _digest(Path(file)) if has_digests else "" for path, file in files.items()}
    if digests.keys().isdisjoint(files.values()) and set(filter(None, digests.values())).isdisjoint(contents.values()):
        raise BiasgateError("`since` lists none of the dataset's files. Its paths must start at the working folder.")

    def read(file: Path) -> bytes | None:
        is_as_listed = file.is_file() and digests.get(os.path.normpath(file)) == _digest(file)
        return file.read_bytes() if is_as_listed else None

    unchanged = {path: content for path, content in contents.items() if digests.get(files[path]) in ("", content)}
    kept = {files[path] for path in unchanged}
    return Past(
        unchanged=unchanged,
        changed={path: content for path, content in contents.items() if path not in unchanged},
        gone={Path(os.path.relpath(file, root)).as_posix(): was for file, was in digests.items() if file not in kept},
        read=read,
    )


def _read_list(listing: Path) -> dict[str, str]:
    """Lines are paths from the working folder, each after its SHA-256 if contents are to be compared too."""
    text = listing.read_text(encoding="utf-8-sig", errors="surrogateescape").replace("\\", "/")
    lines = (_LINE.match(line.strip()) for line in text.splitlines())
    return {os.path.abspath(line["path"]): (line["digest"] or "").lower() for line in lines if line}


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest() if can_be_read(file) else ""
