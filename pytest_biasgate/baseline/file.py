"""The baseline's format, and reading and writing it."""

import json
import re
from pathlib import Path

import msgspec

from pytest_biasgate.baseline.schema_1 import migrated
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.files import write_atomically

SCHEMA = 2
METHOD = 1  # raised by any change that moves the figures by more than noise
UPDATE = "run again with --biasgate-update."
_FIGURE = re.compile(r'\{(?:\n +"[a-z]+": [^\n{]+)*\n +"value": [^\n{]+\n +\}')


class Stored(msgspec.Struct, frozen=True, omit_defaults=True):
    """A `Figure`, less its name."""

    value: float
    tolerance: float
    classes: int | None = None
    content: str | None = None
    inconclusive: bool = False

    @property
    def ceiling(self) -> float:
        return self.value + self.tolerance


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is accepted of one dataset."""

    method: int
    settings: dict[str, str]
    checks: dict[str, dict[str, Stored]]  # by check, then by figure
    source: str | None = None  # its path from the baseline's folder, or its own name if it has no files
    sketch: str = ""  # short digests of a few of its images
    class_sketches: dict[str, str] = {}  # the same of each class

    @property
    def figures(self) -> dict[str, Stored]:
        return {name: stored for figures in self.checks.values() for name, stored in figures.items()}


class Baseline(msgspec.Struct, frozen=True):
    schema: int
    datasets: dict[str, Entry]


def parse(content: bytes, path: Path) -> dict[str, Entry]:
    try:
        stored = json.loads(content)
        schema = stored.get("schema") if isinstance(stored, dict) else None
        if isinstance(schema, int) and schema > SCHEMA:
            raise BiasgateError(f"The baseline {path} comes from a newer pytest-biasgate. Upgrade the plugin.")
        return msgspec.convert(migrated(stored) if schema == 1 else stored, Baseline).datasets
    except (ValueError, msgspec.ValidationError) as error:
        problem = "has a merge conflict" if re.search(rb"(?m)^(<{7}|={7}|>{7})", content) else f"is damaged ({error})"
        raise BiasgateError(
            f"The baseline {path} {problem}, and is left as it is. Mend or restore it. To start afresh, and lose "
            f"every dataset's entry, delete it and {UPDATE}"
        ) from None


def read(path: Path) -> dict[str, Entry]:
    try:
        return parse(path.read_bytes(), path)
    except OSError as error:
        raise BiasgateError(f"The baseline {path} cannot be read ({error.strerror}). To make it, {UPDATE}") from None


def write(path: Path, entries: dict[str, Entry]) -> None:
    text = json.dumps(msgspec.to_builtins(Baseline(SCHEMA, entries)), indent=1, sort_keys=True)
    # One figure a line keeps the file short, and its diffs readable.
    text = _FIGURE.sub(lambda figure: json.dumps(json.loads(figure[0])), text)
    write_atomically(path.resolve(), f"{text}\n".encode())
