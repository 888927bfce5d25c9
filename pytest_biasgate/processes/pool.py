"""Workers for decoding and the frozen network, of which Python's threads could run little at a time."""

import threading
from collections.abc import Callable
from typing import TypeVar

from pytest_biasgate.processes.worker import Worker

T = TypeVar("T")


class Pool:
    """Each thread that runs a task gets a worker of its own."""

    def __init__(self) -> None:
        self._workers: dict[int, Worker] = {}

    def run(self, task: Callable[[], T]) -> T:
        if (thread := threading.get_ident()) not in self._workers:
            self._workers[thread] = Worker("Give the job more memory or fewer cores, or exclude the largest images.")
        result: T = self._workers[thread].call(task)
        return result

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()
