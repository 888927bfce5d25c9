"""Work that is shared out over the cores."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

Task = TypeVar("Task")
Result = TypeVar("Result")


def usable_cores() -> int:
    """Within the process's affinity, and a container's CPU quota."""
    import loky  # type: ignore[import-untyped]

    return int(loky.cpu_count())


def side_by_side(work: Callable[[Task], Result], tasks: Iterable[Task], most: int = 4) -> Generator[Result, None, None]:
    """The results in order. Few tasks are begun ahead, which bounds their memory."""
    threads = max(1, min(usable_cores(), most))
    pool = ThreadPoolExecutor(threads)
    ahead: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            ahead.append(pool.submit(work, task))
            if len(ahead) > 3 * threads:
                yield ahead.popleft().result()
        for future in ahead:
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def one_thread_each() -> Iterator[None]:
    """The loaded libraries' own threads would only compete with ours."""
    usual = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(usual)
