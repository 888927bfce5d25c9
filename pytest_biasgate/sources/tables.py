"""Read a manifest's file into named columns."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from pytest_biasgate.errors import BiasgateError

Columns = dict[str, list[Any]]
_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 20


def plain_name(column: str) -> str:
    """A column's name, less the case, padding and punctuation that people vary."""
    return re.sub(r"[\W_]+", "", column).casefold()


def read_delimited(file: Path, is_path_column: Callable[[str], bool]) -> Columns:
    """The header is the first row that, under some separator, has several cells and names the images."""
    text = _text(file)

    def rows(separator: str) -> Any:
        cells = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        return (row for row in cells if "".join(row).strip())

    def score(row: Sequence[str]) -> tuple[bool, bool]:
        several = sum(bool(cell.strip()) for cell in row) > 1
        return several and any(map(is_path_column, row)), several

    try:
        starts = [
            (score(row), -number, len(row), separator)
            for separator in _SEPARATORS
            for number, row in enumerate(islice(rows(separator), _MOST_TITLE_ROWS))
        ]
        if not starts:
            raise BiasgateError(f"{file.name} is empty.")
        _, above, _, separator = max(starts)
        header, *body = islice(rows(separator), -above, None)
    except csv.Error as error:
        raise BiasgateError(f"{file.name} is not a table: {error}.") from None

    names = [name.strip() for name in header]
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise BiasgateError(f"{file.name} has two columns named {repeated[0]!r}.")
    for number, row in enumerate(body, 1):
        if "".join(row[len(names) :]).strip():
            raise BiasgateError(
                f"Row {number} below the header of {file.name} has {len(row)} cells for {len(names)} columns. "
                f"Put quotes around values that hold {separator!r}."
            )
    body = [row for row in body if row != header]
    return {name: [row[i] if i < len(row) else "" for row in body] for i, name in enumerate(names) if name}


def read_json_lines(file: Path) -> Columns:
    records = []
    for number, line in enumerate(_text(file).split("\n"), 1):
        try:
            records += [{**json.loads(line)}] if line.strip() else []
        except (ValueError, TypeError):
            raise BiasgateError(f"Line {number} of {file.name} is not a JSON object.") from None
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BiasgateError(f'{file.name} is not UTF-8 text. In Excel, save it as "CSV UTF-8".') from None
