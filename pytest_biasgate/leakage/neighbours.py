"""The nearest of many unit vectors, in about linear time: a query is compared only with those filed near it."""

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.stats.ranking import take_greatest

_PER_CELL = 64
_FILINGS = 12  # cells in which each vector is filed
_ROUNDS = 3
_MOST_COMPARED = 4096
_AT_ONCE = 512


class Index:
    def __init__(self, vectors: Array) -> None:
        self._vectors = vectors
        self._centres = _centres(vectors)
        cells, closeness = _best(vectors, self._centres, _FILINGS)
        self._filed = []
        for filings in _by_number(cells.ravel(), len(self._centres)):
            closest = filings[np.argsort(-closeness.ravel()[filings])[:_MOST_COMPARED]]
            self._filed.append(closest // cells.shape[1])

    def nearest(self, queries: Array, count: int) -> tuple[Array, Array]:
        """For each query, the closest vectors' rows and their distances, in order. Any gaps are infinitely far."""
        rows, distances = np.zeros((len(queries), count), np.int32), np.full((len(queries), count), np.inf, np.float32)
        cells, _ = _best(queries, self._centres, 1)
        for asking, filed in zip(_by_number(cells.ravel(), len(self._centres)), self._filed, strict=True):
            if len(asking) and len(filed):
                found, closeness = _best(queries.take(asking, axis=0), self._vectors.take(filed, axis=0), count)
                rows[asking, : found.shape[1]] = filed[found]
                distances[asking, : found.shape[1]] = 1 - closeness
        return rows, distances


def _centres(vectors: Array) -> Array:
    """By k-means, on a part of the vectors."""
    centres, part = vectors[::_PER_CELL], vectors[::4]
    for _ in range(_ROUNDS):
        sums = centres.copy()
        np.add.at(sums, _best(part, centres, 1)[0].ravel(), part)
        centres = sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9)
    return centres


def _best(queries: Array, vectors: Array, count: int) -> tuple[Array, Array]:
    """By comparing all pairs: the rows of the vectors with the greatest products, and those products."""
    count = min(count, len(vectors))
    rows, products = np.empty((len(queries), count), np.int32), np.empty((len(queries), count), np.float32)
    for start in range(0, len(queries), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        rows[part], products[part] = take_greatest(queries[part] @ vectors.T, count)
    return rows, products


def _by_number(numbers: Array, count: int) -> list[Array]:
    """For each number, the positions at which it stands."""
    return np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers, minlength=count))[:-1])
