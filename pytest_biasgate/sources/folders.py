"""Datasets whose labels are in their paths: class folders, split folders, or a pattern."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_biasgate.errors import BiasgateError, Skipped
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset, Entry
from pytest_biasgate.sources.exclusion import matcher
from pytest_biasgate.sources.file_names import folder_of
from pytest_biasgate.sources.labels import split_named
from pytest_biasgate.sources.leftovers import Place, weigh_non_images, weigh_unlabelled
from pytest_biasgate.sources.listing import Listing, sort_images
from pytest_biasgate.sources.patterns import capturing
from pytest_biasgate.sources.reasons import MISSED_BY_LABEL, NO_CLASS_FOLDER
from pytest_biasgate.sources.unused import noting_unused

Layout = Callable[[str], tuple[str, str | None]]  # from a folder to its class, or "", and its split
_LABEL_HINT = (
    "If the label is in the file name, give a regular expression that captures it: "
    r"--biasgate-label='([a-z]+)\.\d+' for cat.12.jpg."
)


def load_folder(root: Path, listing: Listing, settings: Settings) -> Dataset:
    images, others = sort_images(root, listing.files)
    non_images = (*listing.unusable, *others)
    if not images:
        raise BiasgateError(f"{settings.shown(str(root))} holds no images.", non_images)
    # Exclusions come first, since a folder of masks or extras would confuse the layout.
    found = Dataset.from_files(root, [Entry(path, "") for path in images])
    kept = replace(found, skipped=non_images).without(settings.exclude)
    by_folder = defaultdict(list)
    for entry in kept.entries:
        by_folder[folder_of(entry.path)].append(entry.path)

    placed = []
    if settings.label:
        place, reason = places_by_pattern(settings), MISSED_BY_LABEL
        for entry in kept.entries:
            label, split = place(entry.path)
            placed.append(Entry(entry.path, label, None, split))
    else:
        layout = functools.cache(layout_of(by_folder, settings))
        place, reason = (lambda path: layout(folder_of(path))), NO_CLASS_FOLDER
        for folder, paths in by_folder.items():
            label, split = layout(folder)
            placed += [Entry(path, label, None, split) for path in paths]

    entries = [entry for entry in placed if entry.label]
    unlabelled = weigh_unlabelled([entry.path for entry in placed if not entry.label], reason, entries)
    if unlabelled and not entries:
        problem = "There are no class folders."
        if settings.label:
            problem = f"No path matches label {settings.shown(settings.label)!r}."
        raise BiasgateError(f"{problem} {_LABEL_HINT}", unlabelled)
    skipped = (*unlabelled, *weigh_non_images(kept.skipped, entries, place))
    dataset = replace(kept, entries=entries, skipped=skipped)
    if not settings.label:
        image_folders = set(map(folder_of, images)) if kept.excluded else by_folder
        dataset = replace(dataset, notes=_empty_folders(listing.folders, image_folders, skipped, layout, settings))
    return noting_unused(dataset, settings, ("path_column", "split_column", "na_labels"), "a folder with no manifest")


def _empty_folders(
    folders: Sequence[str], image_folders: Iterable[str], skipped: Sequence[Skipped], layout: Layout, settings: Settings
) -> tuple[str, ...]:
    classes = {layout(folder)[0].casefold() for folder in image_folders} | {file.label.casefold() for file in skipped}
    is_excluded = matcher(settings.exclude)
    names = {layout(folder)[0] for folder in folders if not is_excluded(folder, "")}
    empty = sorted(name for name in names if name and name.casefold() not in classes)
    return tuple(f"The folder {settings.shown(name)!r} holds no images, and is not a class." for name in empty)


def places_by_pattern(settings: Settings) -> Place:
    capture = capturing("label", settings)

    @functools.cache
    def split_of(folder: str, label: str) -> str | None:
        splits = (split_named(part) for part in folder.split("/") if part != label)
        return next(filter(None, splits), None)

    def place(path: str) -> tuple[str, str | None]:
        label = capture(path)
        return label, split_of(folder_of(path), label)

    return place


def layout_of(folders: Iterable[str], settings: Settings) -> Layout:
    """Work out from the folders that hold images how a folder gives its class and split."""
    below: dict[str, set[str]] = defaultdict(set)
    for folder in filter(None, folders):
        top, *rest = folder.split("/")
        below[top].update(rest[:1])
    tops = set(below)
    nested = {top for top in tops if below[top]}
    splits = {top for top in tops if split_named(top)}
    if splits == tops:
        return _split_then_class
    if splits & nested and (len(splits) > 1 or nested == splits):
        named, stranger = ", ".join(map(repr, sorted(splits))), settings.shown(min(tops - splits))
        unclear = f"{named} are splits or classes, since {stranger!r} is beside them"
    elif _look_like_sites(below, has_split=bool(splits)):
        unclear = f"the classes are folders such as {settings.shown(min(tops))!r}, or the folders inside them"
    else:
        return _class_then_split
    raise BiasgateError(
        f"It is unclear whether {unclear}. Give --biasgate-label='^([^/]+)/' for the top folders, or "
        "--biasgate-label='^[^/]+/([^/]+)/' for the next level, or leave a folder out with --biasgate-exclude."
    )


def _look_like_sites(below: dict[str, set[str]], *, has_split: bool) -> bool:
    """The same names lie inside every top folder, and they do not run in a series, as patient1 and patient2 do."""
    shared = set.intersection(*below.values())
    if len(below) < 2 or len(shared) < 2:
        return False
    start_alike = len({name[:3] for name in shared}) == 1
    is_series = start_alike or any(len(name) == 1 or re.search(r"\d", name) or split_named(name) for name in shared)
    return has_split or not is_series


def _split_then_class(folder: str) -> tuple[str, str | None]:
    top, *below = folder.split("/")
    split = split_named(top)
    if not split or not below:
        return "", split
    if len(below) > 1 and below[0] == top and top != "train":  # an archive unpacked into its own name
        return below[1], split
    return below[0], split


def _class_then_split(folder: str) -> tuple[str, str | None]:
    label, *below = folder.split("/")
    return label, split_named(below[0]) if below else None
