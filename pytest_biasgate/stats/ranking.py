"""The greatest few of each row."""

import numpy as np

from pytest_biasgate.arrays import Array


def take_greatest(table: Array, count: int) -> tuple[Array, Array]:
    """Each row's greatest values' columns, and those values, in order. They are struck out of the table.

    For so few, taking one at a time is quicker than a partition.
    """
    columns, values = np.empty((count, len(table)), np.int32), np.empty((count, len(table)), table.dtype)
    row_starts = np.arange(len(table)) * table.shape[1]
    for rank in range(count):
        columns[rank] = table.argmax(axis=1)
        places = row_starts + columns[rank]
        values[rank] = table.take(places)
        table.put(places, -np.inf)
    return columns.T, values.T
