"""What git says of one working tree."""

import functools
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.sampling.past import can_be_read

_LINK, _SUBMODULE = "120000", "160000"


class _Stored(NamedTuple):
    mode: str
    name: str  # git's name for the content


class Repository:
    """One working tree, and the commit that it was at. Its paths are absolute, with no link among their folders.

    A content is git's name for it, which for a file in Git LFS is that of its pointer.
    """

    def __init__(self, top: Path, commit: str) -> None:
        self.top, self.commit = top, commit

    @functools.cached_property
    def unchanged(self) -> set[str]:
        return self._before.keys() - self._differing.keys()

    @functools.cached_property
    def changed(self) -> set[str]:
        """A path that git ignores is neither changed nor unchanged."""
        untracked = self._fields("ls-files", "-z", "--others", "--exclude-standard")
        return {*self._differing, *map(self._absolute, untracked)}

    def content_before(self, file: str) -> str:
        return self._before[file].name if file in self._before else ""

    def contents_now(self, files: Sequence[str]) -> dict[str, str]:
        """Only files that are not staged have to be read."""
        staged = {file: name for file in files if (name := self._differing.get(file, "")).strip("0")}
        others = [file for file in files if file not in staged and can_be_read(Path(file))]
        names = self._answer("hash-object", "--stdin-paths", lines=list(map(_quoted, others))).decode().split()
        return staged | dict(zip(others, names, strict=True))

    def gone_files(self) -> list[str]:
        """Those that have been removed or overwritten."""
        return [file for file in self._differing if file in self._before and self._before[file].mode != _LINK]

    def gone_links(self) -> dict[str, str]:
        """Where they led."""
        links = [file for file in self._differing if file in self._before and self._before[file].mode == _LINK]
        output = self._answer("cat-file", "--batch=%(objectsize)", lines=list(map(self.content_before, links)))
        targets, start = {}, 0
        for link in links:
            size_end = output.index(b"\n", start)
            end = size_end + 1 + int(output[start:size_end])
            targets[link], start = os.fsdecode(output[size_end + 1 : end]), end + 1
        return targets

    def read_before(self, file: Path) -> bytes | None:
        return _git(self.top, "cat-file", "blob", f"{self.commit}:{file.relative_to(self.top).as_posix()}")

    def submodule(self, top: Path) -> "Repository | None":
        """None if it has been added since."""
        commits = {Path(path): stored.name for path, stored in self._before.items() if stored.mode == _SUBMODULE}
        if top not in commits:
            moved_away = (commit for path, commit in commits.items() if not path.exists())
            return next((Repository(top, commit) for commit in moved_away if commit_of(top, commit)), None)
        if not commit_of(top, commit := commits[top]):
            raise BiasgateError(f"At `since` a submodule was at {commit}, which its clone lacks. Fetch it there first.")
        return Repository(top, commit)

    @functools.cached_property
    def _before(self) -> dict[str, _Stored]:
        rows = (row.split("\t", 1) for row in self._fields("ls-tree", "-rz", self.commit))
        return {self._absolute(path): _Stored(facts[:6], facts.rpartition(" ")[2]) for facts, path in rows}

    @functools.cached_property
    def _differing(self) -> dict[str, str]:
        """Each path's content now, or zeros if git has not read it."""
        options = ("-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules")
        fields = self._fields("diff", *options, self.commit, "--")
        return {self._absolute(path): facts.split()[3] for facts, path in zip(fields[::2], fields[1::2], strict=True)}

    def _absolute(self, path: str) -> str:
        return os.path.normpath(f"{self.top}/{path}")

    def _fields(self, *command: str) -> list[str]:
        return os.fsdecode(self._answer(*command)).split("\0")[:-1]

    def _answer(self, *command: str, lines: Sequence[str] = ()) -> bytes:
        if (output := _git(self.top, *command, lines=lines)) is None:
            raise BiasgateError(f"`git {' '.join(command)}` failed.")
        return output


def superproject_of(top: Path) -> Path | None:
    found = _line(top, "rev-parse", "--show-superproject-working-tree")
    return Path(found) if found else None


def commit_of(top: Path, revision: str) -> str:
    return _line(top, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def _quoted(path: str) -> str:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def _line(folder: Path, *arguments: str) -> str:
    return os.fsdecode(_git(folder, *arguments) or b"").strip()


def _git(folder: Path, *arguments: str, lines: Sequence[str] = ()) -> bytes | None:
    given = os.fsencode("".join(f"{line}\n" for line in lines))
    try:
        return subprocess.run(["git", *arguments], cwd=folder, input=given, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
