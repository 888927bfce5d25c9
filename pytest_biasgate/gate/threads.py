"""Work is shared out by image and by probe."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

from pytest_biasgate.cores import usable_cores

T = TypeVar("T")
_MOST_HEADS_AT_ONCE = 4  # each holds a copy of its features


@contextmanager
def one_thread_each() -> Iterator[None]:
    """The loaded libraries' own threads would only compete with ours, and with the network."""
    usual = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(usual)


def side_by_side(work: Callable[[str], T], names: Sequence[str]) -> dict[str, T]:
    with ThreadPoolExecutor(min(usable_cores(), _MOST_HEADS_AT_ONCE)) as pool:
        return dict(zip(names, pool.map(work, names), strict=True))
