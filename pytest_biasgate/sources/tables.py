"""Read a manifest's file into named columns."""

import csv
import io
import json
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.columns import find_column, names_images
from pytest_biasgate.sources.file_names import claims_to_be_image, suffix_of

Columns = dict[str, list[Any]]
_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 20


class _Row(NamedTuple):
    cells: list[str]
    lines: range  # counted from 0


class _Table(NamedTuple):
    """A file's text, as it reads with one separator."""

    name: str
    lines: list[str]
    separator: str

    def rows(self) -> Iterator[_Row]:
        """The rows that are not empty."""
        reader, start = self._reader(self.lines), 0
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield _Row(cells, range(start, reader.line_num))
                start = reader.line_num
        except csv.Error as error:
            raise BiasgateError(
                f"Line {start + 1} of {self.name} cannot be read ({error}). Look there for a stray quote."
            ) from None

    def closes_its_quotes(self, row: _Row) -> bool:
        try:
            list(self._reader(self.lines[row.lines.start : row.lines.stop], strict=True))
        except csv.Error:
            return False
        return True

    def _reader(self, lines: Sequence[str], *, strict: bool = False) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)


def read_delimited(file: Path, settings: Settings) -> Columns:
    table, title_rows = _find_header(settings.shown(file.name), list(io.StringIO(_text(file, settings))), settings)
    header, *body = islice(table.rows(), title_rows, None)
    names = [name.strip() for name in header.cells]
    path_column = names.index(str(find_column("path_column", list(filter(None, names)), settings)))
    _refuse_stray_quotes(table, [header, *body], path_column, file.parent)
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise BiasgateError(f"{table.name} has two columns named {settings.shown(repeated[0])!r}.")
    for number, row in enumerate(body, 1):
        if "".join(row.cells[len(names) :]).strip():
            raise BiasgateError(
                f"Row {number} below the header of {table.name} has {len(row.cells)} cells for {len(names)} columns. "
                f"Put quotes around values that hold {table.separator!r}."
            )
        if len(row.cells) == 1 and (other := _separator_after_an_image(row.cells[0])):
            raise BiasgateError(
                f"Row {number} below the header of {table.name} parts its cells with {other!r}, and the header with "
                f"{table.separator!r}. Use one separator."
            )
    padding = [""] * len(names)
    records = [row.cells + padding for row in body if row.cells != header.cells]
    return {name: [record[column] for record in records] for column, name in enumerate(names) if name}


def _separator_after_an_image(cell: str) -> str | None:
    """A row with another separator reads as one cell, and would pass for an image with no label."""
    return next((mark for mark in _SEPARATORS if mark in cell and any(map(claims_to_be_image, cell.split(mark)))), None)


def _find_header(name: str, lines: list[str], settings: Settings) -> tuple[_Table, int]:
    """The header is the first row that, under some separator, has several cells and names the images."""
    candidates = []
    for separator in _SEPARATORS:
        table = _Table(name, lines, separator)
        for above, row in enumerate(islice(table.rows(), _MOST_TITLE_ROWS)):
            has_several = sum(bool(cell.strip()) for cell in row.cells) > 1
            is_header = has_several and any(names_images(cell, settings) for cell in row.cells)
            merit = (is_header, has_several, -above, len(row.cells), separator)
            candidates.append((merit, table, above))
    if not candidates:
        raise BiasgateError(f"{name} is empty.")
    _, table, above = max(candidates)
    return table, above


def _refuse_stray_quotes(table: _Table, rows: Sequence[_Row], path_column: int, folder: Path) -> None:
    """A quoted cell may run over several lines, so long as it ends and those lines are not rows themselves."""
    long_rows = [row for row in rows if len(row.lines) > 1]
    if not long_rows:
        return
    width = len(rows[0].cells)
    paths = [row.cells[path_column].strip() for row in rows[1:] if len(row.cells) > path_column]
    suffixes = set(map(suffix_of, filter(None, paths)))
    paths_have_spaces = any(" " in path for path in paths)

    def is_row(cells: Sequence[str]) -> bool:
        path = cells[path_column].strip(' "') if len(cells) > max(1, path_column) else ""
        if " " in path and not paths_have_spaces:  # most likely a sentence
            return os.path.isfile(folder / path)  # noqa: PTH113 (Path raises on a long name)
        if suffix := suffix_of(path):
            return suffix in suffixes or claims_to_be_image(path)
        return bool(path) and "" in suffixes and len(cells) == width

    def swallows_rows(row: _Row) -> bool:
        for column, cell in enumerate(row.cells):
            first, *later = (line.split(table.separator) for line in cell.split("\n"))
            if later and column <= path_column and is_row(row.cells[:column] + first):
                return True
            if any(map(is_row, later)):
                return True
        return False

    for row in long_rows:
        if not table.closes_its_quotes(row) or swallows_rows(row):
            raise BiasgateError(
                f"Line {row.lines.start + 1} of {table.name} has a stray quote, which swallows the rows down to line "
                f'{row.lines.stop}. Remove it, or write it as "" inside a quoted value.'
            )


def read_json_lines(file: Path, settings: Settings) -> Columns:
    records = []
    for number, line in enumerate(_text(file, settings).split("\n"), 1):
        if not line.strip():
            continue
        try:
            records.append({**json.loads(line)})
        except (ValueError, TypeError):
            raise BiasgateError(f"Line {number} of {settings.shown(file.name)} is not a JSON object.") from None
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def _text(file: Path, settings: Settings) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BiasgateError(
            f'{settings.shown(file.name)} is not UTF-8 text. In Excel, save it as "CSV UTF-8".'
        ) from None
