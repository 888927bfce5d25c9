"""The catch-all: a sample whose grain falls into two clearly separate modes came from two sources."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.traces.trace import Detection, Trace

SECOND_SOURCE = Trace(
    "second-source",
    "noise",
    "has a grain unlike the rest, as if from a second source",
    "Find what sets these files apart, and take every class from the same mix of sources.",
)
_LEAST_SEPARATION = 5  # standard deviations of the wider mode. One bell curve, cut in two, gives under 3
_LEAST_STEP = 0.7  # in log energy: grain that is about 40% stronger
_FEWEST_IN_A_MODE = 10
_MOST_SPREAD = 0.7  # of one source's grain, in log energy. Forests and skies make two modes too, but wide ones
_EXPLAINED = 0.7  # the gap between the modes, in the share with a named trace, that makes them one finding


@dataclass(frozen=True)
class _Split:
    column: int
    cut: float
    rarer_side: float  # 1 above the cut, or −1 below it
    separation: float

    def __call__(self, measurements: Array) -> Array:
        return np.asarray(np.heaviside(self.rarer_side * (measurements[:, self.column] - self.cut), 0))


def _splits(sample: Array, columns: Array) -> Iterator[_Split]:
    for column in columns:
        values = np.sort(sample[np.isfinite(sample[:, column]), column]).astype(float)
        below = np.arange(_FEWEST_IN_A_MODE, len(values) - _FEWEST_IN_A_MODE + 1)
        if not len(below):
            continue
        # Otsu's cut: the one with the most variance between its sides.
        between = np.cumsum(values - values.mean())[below - 1] ** 2 / (below * (len(values) - below))
        low, high = np.split(values, [below[between.argmax()]])
        step = high.mean() - low.mean()
        if step > _LEAST_STEP and min(low.std(), high.std()) < _MOST_SPREAD:
            separation = step / max(low.std(), high.std(), 1e-6)
            yield _Split(column, (low[-1] + high[0]) / 2, 1 if len(high) <= len(low) else -1, separation)


def _is_explained(carried: Array, named: Detection) -> bool:
    rarer, others = named.carried[carried == 1] == 1, named.carried[carried == 0] == 1
    return bool(abs(rarer.mean() - others.mean()) > _EXPLAINED)


def second_source(sample: Array, columns: Array, named: list[Detection]) -> Detection:
    """The rarer mode carries it, unless a named trace already marks out the same images. No labels are used."""
    best = max(_splits(sample, columns), key=lambda split: split.separation, default=None)
    if best and best.separation > _LEAST_SEPARATION and not any(_is_explained(best(sample), one) for one in named):
        return Detection(SECOND_SOURCE, best(sample), best)

    def nobody(measurements: Array) -> Array:
        return np.where(np.isnan(measurements[:, columns[0]]), np.nan, 0)

    return Detection(SECOND_SOURCE, nobody(sample), nobody)
