"""Datasets whose labels are in their paths: class folders, split folders, or a pattern."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_biasgate.errors import BiasgateError, SettingError, Skipped
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset, Entry
from pytest_biasgate.sources.labels import split_named
from pytest_biasgate.sources.listing import sort_images

_LABEL_HINT = (
    "If the label is in the file name, give a regular expression that captures it: "
    r"--biasgate-label='([a-z]+)\.\d+' for cat.12.jpg."
)


def load_folder(root: Path, files: list[str], folders: list[str], settings: Settings) -> Dataset:
    images, skipped = sort_images(root, files)
    if not images:
        raise BiasgateError(f"{root} holds no images.", skipped)
    # Exclusions come first, since a folder of masks or extras would confuse the layout.
    listed = Dataset.from_files(root, (Entry(path, "") for path in images)).without(settings.exclude)
    by_folder = defaultdict(list)
    for entry in listed.entries:
        by_folder[entry.path.rpartition("/")[0]].append(entry.path)

    if settings.label:
        entries, notes = _labelled_by_pattern(by_folder, settings.label), []
    else:
        place = _layout(list(by_folder))
        entries = [
            Entry(path, label, None, split)
            for folder, paths in by_folder.items()
            for label, split in [place(folder)]
            for path in paths
        ]
        filled = {place(folder)[0].casefold() for folder in {path.rpartition("/")[0] for path in images}}
        empty = sorted({label for folder in folders if (label := place(folder)[0]).casefold() not in filled})
        notes = [f"The folder {label!r} holds no images, and is not a class." for label in empty if label]

    reason = "does not match label" if settings.label else "in no class folder"
    unlabelled = [Skipped(path, reason) for path in sorted(e.path for e in entries if not e.label)]
    if entries and len(unlabelled) == len(entries):
        problem = f"No path matches label {settings.label!r}." if settings.label else "There are no class folders."
        raise BiasgateError(f"{problem} {_LABEL_HINT}", unlabelled)
    labelled = [entry for entry in entries if entry.label]
    return replace(listed, entries=labelled, skipped=(*unlabelled, *skipped), notes=tuple(notes))


def grouped_by_pattern(dataset: Dataset, pattern: str) -> Dataset:
    capture = capturing("group", pattern)
    entries = [entry._replace(group=capture(entry.path)) for entry in dataset.entries]
    if unmatched := sorted(entry.path for entry in entries if not entry.group):
        raise BiasgateError(
            f"group {pattern!r} names no column, and as a regular expression it misses {len(unmatched)} of "
            f"{len(entries)} paths. Correct it, or exclude those files.",
            (Skipped(path, "does not match group") for path in unmatched),
        )
    return replace(dataset, entries=entries)


def capturing(setting: str, pattern: str) -> Callable[[str], str]:
    """What `pattern` finds in a path: the group named after the setting, the first group, or the match."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise SettingError(f"{setting} {pattern!r} is not a regular expression: {error}.") from None
    group = compiled.groupindex.get(setting, min(compiled.groups, 1))
    return lambda path: (match[group] or "") if (match := compiled.search(path)) else ""


def _labelled_by_pattern(by_folder: dict[str, list[str]], pattern: str) -> list[Entry]:
    capture = capturing("label", pattern)
    entries = []
    for folder, paths in by_folder.items():
        splits = [(part, split) for part in folder.split("/") if (split := split_named(part))]
        for path in paths:
            label = capture(path)
            entries.append(Entry(path, label, None, next((split for part, split in splits if part != label), None)))
    return entries


def _layout(folders: Sequence[str]) -> Callable[[str], tuple[str, str | None]]:
    """Work out from the folders that hold images how a folder gives its class and split."""
    below: dict[str, set[str]] = defaultdict(set)
    for top, *rest in (folder.split("/") for folder in folders if folder):
        below[top].update(rest[:1])
    tops, nested = set(below), {top for top in below if below[top]}
    splits = {top for top in tops if split_named(top)}
    if splits == tops:
        return _split_then_class
    if splits & nested and (len(splits) > 1 or nested == splits):
        unclear = (
            f"{', '.join(map(repr, sorted(splits)))} are splits or classes, since {min(tops - splits)!r} is beside them"
        )
    elif _look_like_sites(below, bool(splits)):
        unclear = f"the classes are folders such as {min(tops)!r}, or the folders inside them"
    else:
        return _class_then_split
    raise BiasgateError(
        f"It is unclear whether {unclear}. Give --biasgate-label='^([^/]+)/' for the top folders, or "
        "--biasgate-label='^[^/]+/([^/]+)/' for the next level, or leave a folder out with --biasgate-exclude."
    )


def _look_like_sites(below: dict[str, set[str]], has_split: bool) -> bool:
    """The same names lie inside every top folder, and they do not run in a series, as patient1 and patient2 do."""
    shared = list(set.intersection(*below.values()))
    is_series = len({name[:3] for name in shared}) == 1 or any(
        re.search(r"\d", name) or split_named(name) for name in shared
    )
    return len(below) > 1 and len(shared) > 1 and (has_split or (not is_series and min(map(len, shared)) > 1))


def _split_then_class(folder: str) -> tuple[str, str | None]:
    top, *below = folder.split("/")
    if len(below) > 1 and below[0] == top and top != "train":  # an archive unpacked into its own name
        del below[0]
    return below[0] if below else "", split_named(top)


def _class_then_split(folder: str) -> tuple[str, str | None]:
    label, *below = folder.split("/")
    return label, split_named(below[0]) if below else None
