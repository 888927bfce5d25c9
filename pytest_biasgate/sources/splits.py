"""The train and test splits that a team gives."""

from collections.abc import Iterable, Sequence

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.sources.dataset import Entry


def scored_split(entries: Iterable[Entry]) -> str:
    return "test" if any(entry.split == "test" for entry in entries) else "val"


def span_splits(placings: Iterable[tuple[object, str | None]]) -> bool:
    """Whether some group is both trained on and scored on."""
    distinct = set(placings)
    return any(split in ("val", "test") and (group, "train") in distinct for group, split in distinct)


def train_and_test(entries: Sequence[Entry]) -> list[Entry]:
    sides = {"train", scored_split(entries)}
    kept = [entry for entry in entries if entry.split in sides]
    if {entry.split for entry in kept} != sides:
        raise BiasgateError("split is given, but the dataset has no train split with a test or val split beside it.")
    return kept
