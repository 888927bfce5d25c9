"""What an engine gives for one view."""

from typing import NamedTuple

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.stats import statistics
from pytest_biasgate.stats.folds import Design


class HeldOut(NamedTuple):
    view: str
    design: Design  # of the scored images only
    scores: Array  # image × class
    design_effect: float

    @property
    def predicted(self) -> Array:
        return np.asarray(self.scores.argmax(axis=1))

    @property
    def accuracy(self) -> float:
        return statistics.balanced_accuracy(self.design.labels, self.predicted, self.scores.shape[1])

    @property
    def size(self) -> float:
        """The effective number of images."""
        return statistics.independent_size(self.design.labels, self.scores.shape[1]) / self.design_effect
