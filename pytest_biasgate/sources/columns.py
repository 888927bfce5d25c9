"""Find the columns of a table that hold image, label, group and split, and read entries from them."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from pytest_biasgate.errors import BiasgateError, Skipped
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.sources.labels import several_labels, split_named, text_of
from pytest_biasgate.sources.tables import plain_name

# The first name of each is taken even when others are there too.
_USUAL_NAMES = {
    "path_column": "path filepath imagepath imgpath filename file image img imagefile imagename imageid",
    "label": "label labels class classname category target diagnosis",
    "group": "group groupid patient patientid subject subjectid session sessionid",
    "split_column": "split set subset partition",
}


def names_images(column: str, settings: Settings) -> bool:
    return plain_name(column) in _wanted("path_column", settings)


def find_column(role: str, columns: Collection[str], settings: Settings) -> str | None:
    """The column for a role, where `role` is also the setting that can name it."""
    wanted, setting = _wanted(role, settings), role.replace("_", "-")
    found = [column for name in wanted for column in columns if plain_name(column) == name]
    if getattr(settings, role) in found:
        return str(getattr(settings, role))
    if len(found) > 1 and role != "path_column" and plain_name(found[0]) != wanted[0]:
        raise BiasgateError(
            f"The columns {found[0]!r} and {found[1]!r} could both be the {setting}. "
            f"Pick one with --biasgate-{setting}=COLUMN."
        )
    if not found and (role in ("path_column", "label") or (role == "split_column" and settings.split_column)):
        # A table with no header has a file name here, and error messages are not redacted.
        shown = [repr(column) for column in columns if not re.search(r"[./\\]", column)][:30]
        raise BiasgateError(
            f"The table has no {(getattr(settings, role) or wanted[0])!r} column; its header row has "
            f"{', '.join(shown) or 'no names'}. Pick one with --biasgate-{setting}=COLUMN."
        )
    return found[0] if found else None


def _wanted(role: str, settings: Settings) -> list[str]:
    given = getattr(settings, role)
    return [plain_name(given)] if given else _USUAL_NAMES[role].split()


def read_entries(
    paths: Sequence[str], columns: Collection[str], values_of: Callable[[str], Sequence[Any]], settings: Settings
) -> tuple[list[Entry], list[Skipped]]:
    """One entry for each labelled image, and the images that have no label."""

    def texts(role: str) -> list[str]:
        column = find_column(role, columns, settings)
        return [text_of(value) for value in values_of(column)] if column else [""] * len(paths)

    labels, groups, splits = texts("label"), texts("group"), texts("split_column")
    _refuse_joined_labels(set(labels))
    entries: dict[str, Entry] = {}
    skipped = []
    for row, (path, label, group, split) in enumerate(zip(paths, labels, groups, splits, strict=True), 1):
        if not path or not label:
            skipped += [Skipped(path or f"row {row}", "no label" if path else "no path")] if path or label else []
            continue
        first = entries.setdefault(path, Entry(path, label, group.casefold() or None, split_named(split)))
        if first.label.casefold() != label.casefold():
            evidence = Skipped(path, f"both {first.label!r} and {label!r}")
            raise BiasgateError(several_labels("one path on several rows"), [evidence])
    return list(entries.values()), skipped


def _refuse_joined_labels(labels: set[str]) -> None:
    for label in sorted(labels):
        parts = [part.strip(" []'\"") for part in re.split(r"[|;,]", label)]
        if len(parts) > 1 and (label[0] == "[" or labels.issuperset(parts)) and all(parts):
            raise BiasgateError(several_labels(repr(label)))
