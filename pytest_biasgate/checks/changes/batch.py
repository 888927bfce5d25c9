"""What the tests of a class's new files have in common."""

from typing import NamedTuple, Self

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.results import Batch, Cue
from pytest_biasgate.sampling.new_files import LEAST_BATCH, Change
from pytest_biasgate.sources.dataset import Entry


class Sides(NamedTuple):
    """A class's sampled files that could be read."""

    new: list[Entry]
    old: list[Entry]

    @classmethod
    def of(cls, change: Change, features: Features) -> Self:
        new, old = ([entry for entry in side if entry not in features.unreadable] for side in (change.new, change.old))
        return cls(new, old)

    @property
    def entries(self) -> list[Entry]:
        return self.new + self.old

    @property
    def is_new(self) -> Array:
        return np.repeat([1, 0], [len(self.new), len(self.old)])

    @property
    def is_testable(self) -> bool:
        return min(len(self.new), len(self.old)) >= LEAST_BATCH


class Suspicion(NamedTuple):
    """One test's case against a batch."""

    batch: Batch
    message: str
    cue: Cue
    figure: float
    limit: float
    sees: str
    chance: float | None = None
    lead: str = ""


def comparable_sides(other: Change, batch: Change, features: Features) -> Sides | None:
    """Another class's files, if it got a like amount of new ones, by count or by share."""
    sides = Sides.of(other, features)
    if not sides.new or other.added < min(batch.added, batch.added * other.total / batch.total) / 4:
        return None
    # A class with few older files, or none, is compared with the older files of the batch's class.
    return sides if len(sides.old) >= LEAST_BATCH else Sides(sides.new, Sides.of(batch, features).old)
