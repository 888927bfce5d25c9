"""Work that is shared out over the cores."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

Task = TypeVar("Task")
Result = TypeVar("Result")
_FILES_PER_BATCH, _FILES_PER_TASK = 256, 16
_SLOW_FILE = 0.00015  # seconds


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


def for_each_file(work: Callable[[Task], Result], files: Sequence[Task]) -> Iterator[Result]:
    """The results in order, from threads for as long as the files are large or slow to read.

    On small local files, threads spend longer passing the GIL around than they save.
    """
    were_slow = True
    for batch in chunks(files, _FILES_PER_BATCH):
        began = time.perf_counter()
        each = side_by_side if were_slow else map
        yield from chain.from_iterable(each(lambda part: list(map(work, part)), chunks(batch, _FILES_PER_TASK)))
        were_slow = time.perf_counter() - began > len(batch) * _SLOW_FILE


def chunks(items: Iterable[Task], size: int) -> Iterator[list[Task]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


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
