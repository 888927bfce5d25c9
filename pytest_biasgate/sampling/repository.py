"""What git says has changed since a revision, through links and submodules."""

import functools
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from pytest_biasgate.errors import BiasgateError

_MOST_LINKS = 40  # where Linux gives up on a loop


class Repository:
    """One working tree, and the commit that it was at. Its paths are absolute, with no link among their folders."""

    def __init__(self, top: Path, commit: str) -> None:
        self.top, self.commit = top, commit

    @functools.cached_property
    def unchanged(self) -> set[str]:
        return self._paths("ls-tree", "-rz", "--name-only", self.commit) - self._differing

    @functools.cached_property
    def changed(self) -> set[str]:
        """A path that git ignores is neither changed nor unchanged."""
        return self._differing | self._paths("ls-files", "-z", "--others", "--exclude-standard")

    def content(self, file: Path) -> bytes | None:
        return _git(self.top, "cat-file", "blob", f"{self.commit}:{file.relative_to(self.top).as_posix()}")

    def submodule(self, top: Path) -> "Repository | None":
        """None if it has been added since."""
        entry = _line(self.top, "--literal-pathspecs", "ls-tree", self.commit, str(top.relative_to(self.top)))
        if not entry.startswith("160000 commit "):
            return None
        commit = entry.split()[2]
        if not _commit(top, commit):
            raise BiasgateError(f"At `since` a submodule was at {commit}, which its clone lacks. Fetch it there first.")
        return Repository(top, commit)

    @functools.cached_property
    def _differing(self) -> set[str]:
        return self._paths("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules", self.commit, "--")

    def _paths(self, *command: str) -> set[str]:
        if (output := _git(self.top, *command)) is None:
            raise BiasgateError(f"`git {' '.join(command)}` failed.")
        return {os.path.normpath(f"{self.top}/{name}") for name in os.fsdecode(output).split("\0")}


class Revision:
    """One revision, in whichever repository a file turns out to be."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.repository = functools.cache(self._repository)
        self._top = functools.cache(self._find_top)
        self._old_folder = functools.cache(self._follow_folder)

    def is_known(self, folder: Path) -> bool:
        """For data outside git, the working folder's repository is asked."""
        top = self._top(folder) or self._top(Path.cwd())
        while top and not _commit(top, self._name):
            top = _superproject(top)
        return top is not None

    def unchanged_in(self, folder: Path) -> set[str]:
        """The names of its files that are as they were, with every link on the way to them."""
        real = self._old_folder(folder)
        if real is None or not real.is_dir():
            return set()
        repository = self.repository(real)
        kept = repository.unchanged if repository else set()

        def is_unchanged(file: os.DirEntry[str]) -> bool:
            return self._is_unchanged_link(Path(file)) if file.is_symlink() else file.path in kept

        return {file.name for file in os.scandir(real) if is_unchanged(file)}

    def _is_unchanged_link(self, file: Path) -> bool:
        *links, target = _chain(file)
        if any(map(self._is_changed, (*links, target))):
            return False
        return self._is_kept(target) or self._is_kept(file)  # git-annex keeps only the link in git

    def _follow_folder(self, folder: Path) -> Path | None:
        """Where the folder really is. None if a link on the way is new, or points elsewhere now."""
        if folder == folder.parent:
            return folder
        parent = self._old_folder(folder.parent)
        if parent is None:
            return None
        if folder.name == "..":
            return parent.parent
        *links, target = _chain(parent / folder.name)
        return None if any(map(self._is_changed, links)) else target

    def _is_kept(self, path: Path) -> bool:
        repository = self.repository(path.parent)
        return repository is not None and str(path) in repository.unchanged

    def _is_changed(self, path: Path) -> bool:
        repository = self.repository(path.parent)
        return repository is not None and str(path) in repository.changed

    def _repository(self, folder: Path) -> Repository | None:
        top = self._top(folder)
        if top is None:
            return None
        if top != folder:
            return self.repository(top)
        commit = _commit(top, self._name)
        if commit and Path.cwd().is_relative_to(top):
            return Repository(top, commit)
        # A name such as `main` may be known in a submodule too, but the user means their own project's.
        if (outer := _superproject(top)) and (superproject := self.repository(outer)):
            return superproject.submodule(top)
        return Repository(top, commit) if commit else None

    def _find_top(self, folder: Path) -> Path | None:
        if os.path.lexists(folder / ".git"):
            return folder
        return None if folder == folder.parent else self._top(folder.parent)


def _chain(path: Path) -> Iterator[Path]:
    """The path, and each that its link leads on to."""
    yield path
    for _ in range(_MOST_LINKS):
        if not path.is_symlink():
            return
        target = path.parent / path.readlink()
        path = Path(os.path.normpath(f"{os.path.realpath(target.parent)}/{target.name}"))
        yield path


def _superproject(top: Path) -> Path | None:
    found = _line(top, "rev-parse", "--show-superproject-working-tree")
    return Path(found) if found else None


def _commit(top: Path, revision: str) -> str:
    return _line(top, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def _line(folder: Path, *arguments: str) -> str:
    return os.fsdecode(_git(folder, *arguments) or b"").strip()


def _git(folder: Path, *arguments: str) -> bytes | None:
    try:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
