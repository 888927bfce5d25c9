"""Workers for decoding and the frozen network, of which Python's threads could run little at a time."""

import threading
from collections.abc import Callable
from typing import ClassVar, TypeVar

from pytest_biasgate.processes.threads import usable_cores
from pytest_biasgate.processes.worker import Worker

T = TypeVar("T")


class Pool:
    """Each task gets an idle worker, or a new one, up to one a core.

    Starting a worker costs as much as thirty images. So all open pools share their workers, and the last to close
    ends them.
    """

    _lock: ClassVar = threading.Lock()
    _turnstile: ClassVar = threading.Lock()
    _idle: ClassVar[list[Worker]] = []
    _open: ClassVar = 0
    _free_cores: ClassVar[threading.Semaphore]

    def __init__(self) -> None:
        with self._lock:
            if not Pool._open:
                Pool._free_cores = threading.Semaphore(usable_cores())
            Pool._open += 1

    def run(self, task: Callable[[], T]) -> T:
        with self._turnstile:  # or the pass that frees a core would always take it again
            self._free_cores.acquire()
        try:
            return self._run(task)
        finally:
            self._free_cores.release()

    def _run(self, task: Callable[[], T]) -> T:
        with self._lock:
            idle = self._idle.pop() if self._idle else None
        worker = idle or Worker("Give the job more memory or fewer cores, or exclude the largest images.")
        try:
            result: T = worker.call(task)
        except BaseException:
            worker.close()  # it may be dead, or half way through an answer
            raise
        with self._lock:
            self._idle.append(worker)
        return result

    def close(self) -> None:
        with self._lock:
            Pool._open -= 1
            while self._idle and not Pool._open:
                self._idle.pop().close()
