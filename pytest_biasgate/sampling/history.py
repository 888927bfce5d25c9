"""Which files are new or changed since a git revision, or since a stored list of files."""

import hashlib
import os
import re
import subprocess
from pathlib import Path

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.sources.dataset import Dataset

_LIST_LINE = re.compile(r"(?:([0-9a-fA-F]{64}) [ *])?(.+)")


def new_paths(dataset: Dataset, since: str) -> set[str]:
    paths = {entry.path for entry in dataset.entries}
    if dataset.root is None:
        return paths
    if Path(since).is_file():
        return paths - _unchanged_since_list(dataset.root, paths, Path(since))
    return paths - _unchanged_since_revision(dataset.root, paths, since)


def file_at_revision(path: Path, revision: str) -> bytes | None:
    return _git(path.parent, "show", "--end-of-options", f"{revision}:./{path.name}")


def _unchanged_since_revision(root: Path, paths: set[str], revision: str) -> set[str]:
    in_git = _git(root, "rev-parse", "--show-toplevel")
    if not (
        found := _git(
            root if in_git else Path.cwd(), "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )
    ):
        raise BiasgateError(
            f"since is {revision!r}, which is neither a file nor a revision that git knows here. "
            "In a shallow clone, fetch it first."
        )
    if not in_git:
        return set()
    top, commit = Path(os.fsdecode(in_git).strip()), found.decode().strip()

    def names(*command: str) -> set[str]:
        if (output := _git(top, *command)) is None:
            raise BiasgateError(f"`git {' '.join(command)}` failed.")
        return set(os.fsdecode(output).split("\0"))

    unchanged = names("ls-tree", "-rz", "--name-only", commit) - names(
        "diff", "-z", "--name-only", "--no-renames", commit
    )
    prefix = os.path.relpath(root.resolve(), top)
    return {path for path in paths if os.path.normpath(f"{prefix}/{path}").replace(os.sep, "/") in unchanged}


def _unchanged_since_list(root: Path, paths: set[str], listing: Path) -> set[str]:
    """Lines are paths from the working folder, each after its SHA-256 if changes are to be seen too."""
    lines = listing.read_text(encoding="utf-8-sig", errors="surrogateescape").replace("\\", "/").splitlines()
    digests = {os.path.abspath(match[2]): match[1] for line in lines if (match := _LIST_LINE.match(line.strip()))}

    def is_unchanged(path: str) -> bool:
        file = os.path.normpath(root / path)
        if not (digest := digests.get(file)):
            return file in digests
        return Path(file).is_file() and hashlib.sha256(Path(file).read_bytes()).hexdigest() == digest.lower()

    if not any(os.path.normpath(root / path) in digests for path in paths):
        raise BiasgateError(f"{listing} lists none of the dataset's files. Its paths must start at {Path.cwd()}.")
    return set(filter(is_unchanged, paths))


def _git(folder: Path, *arguments: str) -> bytes | None:
    try:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
