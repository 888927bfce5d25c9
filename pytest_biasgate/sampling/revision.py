"""What has changed since a git revision, through links and submodules."""

import functools
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.sampling.past import Past
from pytest_biasgate.sampling.repository import Repository, commit_of, superproject_of
from pytest_biasgate.sources.listing import walk

_MOST_LINKS = 40  # where Linux gives up on a loop


class Revision:
    """One revision, in whichever repository a file turns out to be.

    A linked file that git does not hold, as in git-annex, has its real path for its content.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._repository = functools.cache(self._find_repository)
        self._top = functools.cache(self._find_top)
        self._old_folder = functools.cache(self._follow_folder)
        self._real = functools.cache(Path.resolve)

    def past(self, root: Path, paths: Collection[str]) -> Past:
        if not self._is_known(root):
            raise BiasgateError(
                "`since` is neither a file nor a revision that git knows here. In a shallow clone, fetch it first."
            )
        places = {path: os.path.split(path) for path in paths}
        kept = {folder: self._unchanged_in(root / folder) for folder in {folder for folder, _ in places.values()}}
        unchanged = {path: kept[folder][name] for path, (folder, name) in places.items() if name in kept[folder]}
        changed = {path: root / path for path in paths if path not in unchanged}
        gone = self._gone(root, {"", *kept}) | self._overwritten(changed)
        contents = self._contents_now(changed) if unchanged or gone else {}
        return Past(unchanged, {path: contents.get(path, "") for path in changed}, gone, self.read)

    def read(self, path: Path) -> bytes | None:
        file = path.resolve()
        repository = self._repository(file.parent)
        return repository.read_before(file) if repository else None

    def _is_known(self, folder: Path) -> bool:
        """For data outside git, the working folder's repository is asked."""
        top = self._top(folder) or self._top(Path.cwd())
        while top and not commit_of(top, self._name):
            top = superproject_of(top)
        return top is not None

    def _unchanged_in(self, folder: Path) -> dict[str, str]:
        """By name, the contents of its files that are as they were, with every link on the way to them."""
        real = self._old_folder(folder)
        if real is None or not real.is_dir():
            return {}
        repository, contents = self._repository(real), {}
        for file in os.scandir(real):
            if not file.is_symlink():
                if repository and file.path in repository.unchanged:
                    contents[file.name] = repository.content_before(file.path)
            elif target := self._unchanged_target(Path(file)):
                contents[file.name] = self._content_before(target) or str(target)
        return contents

    def _unchanged_target(self, file: Path) -> Path | None:
        *links, target = _chain(file)
        if any(map(self._is_changed, (*links, target))):
            return None
        return target if self._is_kept(target) or self._is_kept(file) else None

    def _gone(self, root: Path, folders: Collection[str]) -> dict[str, str]:
        """What is gone from the repositories that hold these folders, by the path that led to it."""
        known_as = {real: folder for folder in sorted(folders) if (real := self._old_folder(root / folder))}

        @functools.cache
        def from_root(folder: Path) -> Path:
            return Path(known_as.get(folder) or os.path.relpath(folder, root))

        repositories = dict.fromkeys(filter(None, map(self._repository, known_as)))
        in_use = {self._real(root / folder) for folder in folders}
        files = (gone for repository in repositories for gone in self._gone_from(repository, root, in_use))
        return {(from_root(file.parent) / file.name).as_posix(): content for file, content in files}

    def _gone_from(self, repository: Repository, root: Path, in_use: Collection[Path]) -> Iterator[tuple[Path, str]]:
        """A link to a folder stands for that folder's files, if it can have been part of the dataset."""
        for file in repository.gone_files():
            yield Path(file), repository.content_before(file)
        for link, text in repository.gone_links().items():
            target = Path(os.path.realpath(Path(link).parent / text))
            led_to_images = target.is_dir() and (Path(link).is_relative_to(root) or target in in_use)
            for inner in walk(target).files if led_to_images else [""]:
                real = os.path.realpath(target / inner)
                yield Path(link, inner), self._content_before(Path(real)) or real

    def _overwritten(self, changed: Mapping[str, Path]) -> dict[str, str]:
        """The former contents of files that were edited behind links that are as they were."""
        contents = {}
        for path, file in changed.items():
            if file.is_symlink() and (folder := self._old_folder(file.parent)):
                *links, target = _chain(folder / file.name)
                if not any(map(self._is_changed, links)) and (content := self._content_before(target)):
                    contents[path] = content
        return contents

    def _contents_now(self, changed: Mapping[str, Path]) -> dict[str, str]:
        contents = {}
        unknown: dict[Repository, dict[str, str]] = defaultdict(dict)
        for path, file in changed.items():
            *_, real = _chain(self._real(file.parent) / file.name)
            if real != file and not self._is_changed(real):
                contents[path] = self._content_before(real) or str(real)
            elif repository := self._repository(real.parent):
                unknown[repository][path] = str(real)
        for repository, files in unknown.items():
            by_file = repository.contents_now(list(files.values()))
            contents |= {path: by_file.get(file, "") for path, file in files.items()}
        return contents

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

    def _content_before(self, path: Path) -> str:
        repository = self._repository(path.parent)
        return repository.content_before(str(path)) if repository else ""

    def _is_kept(self, path: Path) -> bool:
        repository = self._repository(path.parent)
        return repository is not None and str(path) in repository.unchanged

    def _is_changed(self, path: Path) -> bool:
        repository = self._repository(path.parent)
        return repository is not None and str(path) in repository.changed

    def _find_repository(self, folder: Path) -> Repository | None:
        top = self._top(folder)
        if top is None:
            return None
        if top != folder:
            return self._repository(top)
        commit = commit_of(top, self._name)
        if commit and Path.cwd().is_relative_to(top):
            return Repository(top, commit)
        # A name such as `main` may be known in a submodule too, but the user means their own project's.
        if (outer := superproject_of(top)) and (superproject := self._repository(outer)):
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
