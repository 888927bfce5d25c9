"""Workers for decoding and the frozen network, of which Python's threads could run little at a time."""

from collections.abc import Callable
from queue import Empty, LifoQueue
from typing import TypeVar

from pytest_biasgate.processes.worker import Worker

T = TypeVar("T")
_idle: LifoQueue[Worker] = LifoQueue()


def apart(task: Callable[[], T]) -> T:
    """Run a task in an idle worker, or in a new one. So there are as many as threads that call this at once."""
    try:
        worker = _idle.get_nowait()
    except Empty:
        worker = Worker()
    try:
        result: T = worker.call(task)
        return result
    finally:
        _idle.put(worker)
