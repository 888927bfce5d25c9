"""Finds a revision in a clone that actions/checkout made, which usually has one commit and no other branch."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

WHOLE_HISTORY = 2**31 - 1  # as git spells it
DEPTHS = (1, 2, 50, WHOLE_HISTORY)  # old commits can hold many images, so few are fetched at first
ALL_BRANCHES = "+refs/heads/*:refs/remotes/origin/*"


@dataclass(frozen=True)
class Checkout:
    top: Path

    @staticmethod
    def holding(datasets: Sequence[Path]) -> "Checkout | None":
        """The repository of the first dataset that is in one, or else of the working folder."""
        for path in (*datasets, Path.cwd()):
            folder = path if path.is_dir() else path.parent
            if top := git(folder, "rev-parse", "--show-toplevel"):
                return Checkout(Path(top))._project()
        return None

    def pull_request_base(self, head: str, base_branch: str) -> str | None:
        """The commit from which only the pull request's own changes lead to the files that are checked out."""
        # `HEAD^1` would fail, since a shallow clone hides the parents that the commit itself still names.
        header = git(self.top, "cat-file", "commit", "HEAD").partition("\n\n")[0]
        parents = re.findall(r"^parent (\w+)$", header, re.MULTILINE)
        if parents[1:] == [head]:
            return self.resolve(parents[0])
        # Not GitHub's merge commit. In a part of the history, git could take an older commit for the fork.
        base = f"refs/remotes/origin/{base_branch}"
        self._fetch(WHOLE_HISTORY, head, f"+refs/heads/{base_branch}:{base}")
        return git(self.top, "merge-base", "HEAD", base) or None

    def resolve(self, revision: str) -> str | None:
        if commit := self._commit(revision):
            return commit
        name = re.split(r"[~^]", revision)[0]
        if tip := self._commit(name) or self._on_origin(name):
            return self._deepen_until(tip + revision.removeprefix(name), tip)
        if re.fullmatch(r"[0-9a-fA-F]{4,}", name):  # a server cannot be asked for a short SHA
            return self._deepen_until(revision, git(self.top, "rev-parse", "HEAD"), ALL_BRANCHES)
        return None

    def fetch_submodules(self, commit: str) -> None:
        """Give each submodule that is checked out the commit that `commit` records for it."""
        for entry in git(self.top, "ls-tree", "-rdz", commit).split("\0"):
            if not entry.startswith("160000 "):
                continue
            facts, path = entry.split("\t", 1)
            submodule = Checkout(self.top / path)
            if (submodule.top / ".git").exists() and (recorded := submodule.resolve(facts.split()[2])):
                submodule.fetch_submodules(recorded)

    def _project(self) -> "Checkout":
        """A revision is the superproject's, unless the action runs inside the submodule."""
        outer = git(self.top, "rev-parse", "--show-superproject-working-tree")
        if not outer or Path.cwd().is_relative_to(self.top):
            return self
        return Checkout(Path(outer))._project()

    def _commit(self, revision: str) -> str:
        return git(self.top, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def _on_origin(self, name: str) -> str | None:
        if re.fullmatch(r"[0-9a-fA-F]{40}", name):
            return name
        name = name.removeprefix("refs/remotes/").removeprefix("origin/")
        listing = git(self.top, "ls-remote", "--end-of-options", "origin", name)
        tips = {ref: tip for tip, ref in map(str.split, listing.splitlines())}
        return tips.get(name) or tips.get(f"refs/tags/{name}") or tips.get(f"refs/heads/{name}")

    def _deepen_until(self, revision: str, *wanted: str) -> str | None:
        for depth in DEPTHS:
            self._fetch(depth, *wanted)
            if commit := self._commit(revision):
                return commit
        return None

    def _fetch(self, depth: int, *wanted: str) -> None:
        """If it fails, git says why in the log, and the gate then refuses the revision."""
        command = ["git", "fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]
        if git(self.top, "rev-parse", "--is-shallow-repository") == "true":  # a whole clone must stay whole
            command.append(f"--depth={depth}")
        subprocess.run([*command, "--end-of-options", "origin", *wanted], cwd=self.top, check=False)


def git(folder: Path, *arguments: str) -> str:
    """What it prints, or nothing if it fails."""
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=False)
    return os.fsdecode(done.stdout).strip() if done.returncode == 0 else ""
