"""The baseline's format, and reading and writing it."""

import json
import re
from pathlib import Path

import msgspec

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.files import write_atomically

SCHEMA = 1
METHOD = 1  # raised by any change that moves the figures by more than noise
UPDATE = "run again with --biasgate-update."
_FIGURE = re.compile(r'\{\n +"accuracy": (\S+),\n +"tolerance": (\S+)\n +\}')


class Figure(msgspec.Struct, frozen=True):
    accuracy: float
    tolerance: float

    @property
    def ceiling(self) -> float:
        return self.accuracy + self.tolerance


class AcceptedProbe(Figure, frozen=True, omit_defaults=True):
    class_count: int
    classes: dict[str, Figure] = {}  # only those at or near their limit
    group_leak: float | None = None
    inconclusive: bool = False


class Accepted(msgspec.Struct, frozen=True):
    method: int
    settings: dict[str, str]
    probes: dict[str, AcceptedProbe]
    cues: dict[str, dict[str, Figure]]  # by class, then by "cue: measure"
    batches: list[str]
    unjudged_classes: list[str]


class Baseline(msgspec.Struct, frozen=True):
    schema: int
    datasets: dict[str, Accepted]


class NewerBaseline(BiasgateError):
    """Not even an update may replace it, since that would lose entries."""


def parse(content: bytes, path: Path) -> Baseline:
    try:
        stored = json.loads(content)
        if isinstance(stored, dict) and isinstance(stored.get("schema"), int) and stored["schema"] > SCHEMA:
            raise NewerBaseline(f"The baseline {path} comes from a newer pytest-biasgate. Upgrade the plugin.")
        return msgspec.convert(stored, Baseline)
    except (ValueError, msgspec.ValidationError) as error:
        raise BiasgateError(f"The baseline {path} is damaged ({error}). Restore it, or {UPDATE}") from None


def read(path: Path) -> Baseline:
    try:
        return parse(path.read_bytes(), path)
    except OSError as error:
        raise BiasgateError(f"The baseline {path} cannot be read ({error.strerror}). To make it, {UPDATE}") from None


def write(path: Path, datasets: dict[str, Accepted]) -> None:
    text = json.dumps(msgspec.to_builtins(Baseline(SCHEMA, datasets)), indent=1, sort_keys=True)
    # One figure a line keeps the file short, and its diffs readable.
    text = _FIGURE.sub(r'{"accuracy": \1, "tolerance": \2}', text)
    write_atomically(path, f"{text}\n".encode())
