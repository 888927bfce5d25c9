"""Find the columns of a table that hold image, label, group and split, and read entries from them."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import Any

from pytest_biasgate.errors import BiasgateError, Skipped
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.sources.labels import ClassName, is_na, several_labels, split_in, text_of, text_unless_na
from pytest_biasgate.sources.reasons import NO_LABEL, NO_PATH

# The first name of each is taken even when others are there too.
_USUAL_NAMES = {
    "path_column": "path filepath imagepath imgpath filename file image img imagefile imagename imageid",
    "label": "label labels class classname category target diagnosis",
    "group": "group groupid patient patientid subject subjectid session sessionid",
    "split_column": "split set subset partition",
}
_MOST_COLUMNS_SHOWN = 30


def names_images(column: str, settings: Settings) -> bool:
    return plain_name(column) in _wanted("path_column", settings)


def find_column(role: str, columns: Collection[str], settings: Settings) -> str | None:
    """The column for a role, where `role` is also the setting that can name it."""
    given, wanted, setting = getattr(settings, role), _wanted(role, settings), role.replace("_", "-")
    found = [column for name in wanted for column in columns if plain_name(column) == name]
    if given in found:
        return str(given)
    if len(found) > 1 and role != "path_column" and plain_name(found[0]) != wanted[0]:
        raise BiasgateError(
            f"The columns {found[0]!r} and {found[1]!r} could both be the {setting}. "
            f"Pick one with --biasgate-{setting}=COLUMN."
        )
    if found:
        return found[0]
    if role == "group" or (role == "split_column" and not given):  # a group may be a pattern
        return None
    # In a table with no header, these are the cells of the first row.
    header = ", ".join([repr(settings.shown(column)) for column in columns][:_MOST_COLUMNS_SHOWN])
    raise BiasgateError(
        f"The table has no {settings.shown(given) if given else wanted[0]!r} column; its header row has "
        f"{header or 'no names'}. Pick one with --biasgate-{setting}=COLUMN."
    )


def other_names(columns: Collection[str], images: str, settings: Settings) -> list[str]:
    """The columns that hold neither the images, which are in `images`, nor label, group or split."""
    taken = {images, *(find_column(role, columns, settings) for role in ("label", "group", "split_column"))}
    return [column for column in columns if column not in taken]


def _wanted(role: str, settings: Settings) -> list[str]:
    given = getattr(settings, role)
    return [plain_name(given)] if given else _USUAL_NAMES[role].split()


def plain_name(column: str) -> str:
    """A column's name, less the case, padding and punctuation that people vary."""
    return re.sub(r"[\W_]+", "", column).casefold()


def read_entries(
    paths: Sequence[str], columns: Collection[str], values_of: Callable[[str], Sequence[Any]], settings: Settings
) -> tuple[list[Entry], list[Skipped]]:
    """Each row, as an entry or as the reason that it is not one."""

    def values(role: str) -> Sequence[Any]:
        column = find_column(role, columns, settings)
        return values_of(column) if column else [None] * len(paths)

    entries, skipped = [], []
    rows = zip(paths, values("label"), values("group"), values("split_column"), strict=True)
    for number, (path, value, group, split) in enumerate(rows, 1):
        label = text_of(value)
        is_unlabelled = not label or (is_na(label) and settings.na_labels != "class" and type(value) is not ClassName)
        if not path and is_unlabelled:
            skipped.append(Skipped(f"row {number}", NO_PATH))
        elif not path:
            skipped.append(Skipped(f"row {number}", NO_PATH, label, "image"))
        elif is_unlabelled:
            may_be_class = label and not settings.na_labels
            skipped.append(Skipped(path, NO_LABEL, label, "image" if may_be_class else "nothing"))
        else:
            entries.append(Entry(path, label, _group_name(group), split_in(split)))
    _refuse_joined_labels({entry.label for entry in entries}, settings)
    return entries, skipped


def _group_name(cell: Any) -> str | None:
    """One patient is one group, however the identifier was typed."""
    return unicodedata.normalize("NFKC", text_unless_na(cell)).casefold() or None


def _refuse_joined_labels(labels: set[str], settings: Settings) -> None:
    for label in sorted(labels):
        parts = [part.strip(" []'\"") for part in re.split(r"[|;,]", label)]
        is_list = label.startswith("[") or labels.issuperset(parts)
        if len(parts) > 1 and all(parts) and is_list:
            raise BiasgateError(several_labels(repr(settings.shown(label))))
