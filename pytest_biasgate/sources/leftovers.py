"""Work out what may have been lost with the files of a folder that did not become entries."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from pytest_biasgate.errors import Skipped
from pytest_biasgate.images.signatures import NOT_AN_IMAGE
from pytest_biasgate.sources import file_names
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.sources.file_names import folder_of, is_companion, lineage, suffix_of
from pytest_biasgate.sources.listing import filled_folders
from pytest_biasgate.sources.reasons import DANGLING, NO_CLASS_FOLDER, NOT_PULLED, SPECIAL, UNLISTABLE

Place = Callable[[str], tuple[str, str | None]]  # from a file's path to its class, or "", and its split
_STRAY_FILES = 2  # a folder with more may be a class


def weigh_unlabelled(paths: Sequence[str], reason: str, entries: Sequence[Entry]) -> list[Skipped]:
    """Images that the layout or the manifest gives no class."""
    if not paths:
        return []
    classes = {entry.label for entry in entries}
    filled = filled_folders(entry.path for entry in entries)
    by_branch = defaultdict(list)  # by the highest folder above them that has no entry
    for path in paths:
        branch = next((folder for folder in lineage(folder_of(path)) if folder not in filled), "")
        by_branch[branch].append(path)

    def weighed(path: str, branch: str) -> Skipped:
        named = [part for part in folder_of(path).split("/") if part in classes]
        if named and reason != NO_CLASS_FOLDER:
            return Skipped(path, reason, named[0], "image")
        name = branch.rpartition("/")[2]
        if file_names.may_lack_labels(name) or is_companion(name):
            return Skipped(path, reason)
        if branch and len(by_branch[branch]) > _STRAY_FILES:
            return Skipped(path, reason, stake="class")
        return Skipped(path, reason, stake="image")

    return [weighed(path, branch) for branch in sorted(by_branch) for path in sorted(by_branch[branch])]


def weigh_non_images(files: Iterable[Skipped], entries: Sequence[Entry], place: Place) -> list[Skipped]:
    """Stubs, dangling links and other files, any of which may stand where images should be."""
    absent, others = [], []
    for file in files:
        if file.reason in (NOT_PULLED, DANGLING, SPECIAL, UNLISTABLE):
            absent.append(file)
        else:
            others.append(file)
    return [*_weigh_absent(absent, entries, place), *_weigh_others(others, entries, place)]


def _weigh_absent(files: Sequence[Skipped], entries: Sequence[Entry], place: Place) -> list[Skipped]:
    if not files:
        return []
    image_suffixes = file_names.IMAGE_SUFFIXES | {suffix_of(entry.path) for entry in entries} - {""}
    filled = filled_folders(entry.path for entry in entries)

    def weighed(file: Skipped) -> Skipped:
        path = file.path.removesuffix(file_names.STUB)
        is_image = suffix_of(path) in image_suffixes
        label, _ = place(path if is_image else f"{path}/")
        top = path.partition("/")[0]
        if not label and top not in filled and file_names.may_lack_labels(top) and is_image:
            return file
        if is_image:
            return replace(file, label=label, stake="image")
        if file.reason == SPECIAL or suffix_of(path) in file_names.FILE_SUFFIXES or is_companion(path):
            return file
        return replace(file, label=label, stake="class")  # a folder, of any size

    return list(map(weighed, files))


def _weigh_others(files: Sequence[Skipped], entries: Sequence[Entry], place: Place) -> list[Skipped]:
    """Beside images they are sidecars. In a class folder with no images, they may be that class."""
    if not files:
        return []
    filled = {(label.casefold(), split) for label, split in {(entry.label, entry.split) for entry in entries}}
    weighed = []
    suspects = defaultdict(list)
    for file in files:
        label, split = place(file.path)
        is_alone = label and (label.casefold(), split) not in filled
        if is_alone and file.reason == NOT_AN_IMAGE and not is_companion(file.path):
            suspects[label, split].append(file)
        else:
            weighed.append(file)
    for (label, _), held in suspects.items():
        if len(held) > _STRAY_FILES or any(suffix_of(file.path) in file_names.ARCHIVE_SUFFIXES for file in held):
            weighed += (replace(file, label=label, stake="image") for file in held)
        else:
            weighed += held
    return weighed
