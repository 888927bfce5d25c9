"""A worker's side: it judges a dataset or waits for the verdict, and while it waits it helps."""

import math
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_biasgate.cache import code_key
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.features.passes import MOST_PROCESSES, Claim, Task, Team, working_in
from pytest_biasgate.images.picture import Unreadable
from pytest_biasgate.processes.pool import Pool
from pytest_biasgate.processes.threads import side_by_side, usable_cores
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset, Reader
from pytest_biasgate.sources.digests import CHANGED

Load = Callable[[object, Settings], Dataset]
_LEAST_TASKS = 16  # a second or two of work. Less is over before a helper has started
_PAUSE = 0.02  # seconds between looks at the board
_HEAD_START = 1  # seconds. If the first machine always judges, its cache stays warm


@dataclass
class Teammate(Team):
    channel: Any
    is_alone: bool  # on its machine
    is_on_first_machine: bool
    load: Load
    own_settings: Settings
    _judged: tuple[object, Settings] | None = None  # the source, if others can open it too
    _helped: tuple[tuple[object, Settings], Dataset] | None = None
    _queue_for_cores: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        if hasattr(os, "sched_getaffinity"):
            self._board("pin", str(sorted(os.sched_getaffinity(0))))

    def once(self, key: str, judge: Callable[[], str]) -> str:
        """The verdict of whichever worker judges. If that one is lost, or crashes, another starts over."""
        may_judge_at = time.monotonic() + (0 if self.is_on_first_machine else _HEAD_START)
        verdict: str | None = None
        try:
            with closing(Pool()):  # its processes serve every pass that it helps with
                while (verdict := self._board("verdict", key)) is None:
                    if time.monotonic() >= may_judge_at and self._board("volunteer", key):
                        verdict = judge()
                        break
                    self._help_or_pause()
            return verdict
        finally:
            self._board("step_down", key, verdict)

    def help_until_all_rest(self) -> None:
        with closing(Pool()):
            while not self._board("rest"):
                self._help_or_pause()

    def judging(self, source: object, settings: Settings) -> AbstractContextManager[None]:
        """Passes that begin within this are offered to the others."""
        source = source.source if isinstance(source, Dataset) else source
        self._judged = (source, settings) if source else None
        return working_in(self)

    @contextmanager
    def offer(self, tasks: Sequence[Task[Any]], at_once: int) -> Iterator[Claim]:
        arrived: dict[int, bytes] = {}

        def claim(task: int) -> list[Any] | None:
            if task not in arrived:
                arrived.update(self._board("claim", number, task))
            return pickle.loads(arrived.pop(task)) if task in arrived else None

        if self._judged is None or len(tasks) < _LEAST_TASKS:
            yield lambda _: None
            return
        number = self._board("offer", (code_key(), at_once, pickle.dumps((self._judged, tasks))), len(tasks))
        try:
            yield claim
        finally:
            self._board("withdraw", number)

    @contextmanager
    def core(self, at_once: int) -> Iterator[None]:
        if self.is_alone:
            yield
            return
        with self._queue_for_cores:
            cores = min(usable_cores(), at_once)
            while not self._board("take_core", cores):
                time.sleep(_PAUSE)
        try:
            yield
        finally:
            self._board("free_core")

    def _help_or_pause(self) -> None:
        if (offered := self._board("open_pass")) is None:
            time.sleep(_PAUSE)
            return
        number, (code, at_once, description), helpers_here, is_beside_owner = offered
        spare = min(usable_cores(), at_once) - (MOST_PROCESSES if is_beside_owner else 0)
        if code != code_key():
            self._board("excuse", "its versions of the plugin or of its libraries differ")
        elif spare > 0:
            try:
                self._help(number, description, min(MOST_PROCESSES, math.ceil(spare / helpers_here)), at_once)
            except Exception as error:  # it is no fault of this worker's test, and the owner does what is left
                self._board("excuse", _excuse(error))

    def _help(self, number: int, description: bytes, processes: int, at_once: int) -> None:
        def do_next_task(_: object) -> bool:
            if (task := self._board("take", number)) is None:
                return False
            work = tasks[task].loaded(reader(tasks[task].entries))
            with self.core(at_once):
                results = pool.run(work)
            # This machine may lack a codec, so only the owner may call a file unreadable.
            if not any(isinstance(result, Unreadable) for result in results):
                self._board("give", number, task, pickle.dumps(results), len(results))
            return True

        judged, tasks = pickle.loads(description)
        reader = _reader(self._dataset(judged), tasks)
        with closing(Pool()) as pool, closing(side_by_side(do_next_task, tasks, processes)) as were_left:
            for was_left in were_left:
                if not was_left:
                    break

    def _dataset(self, judged: tuple[object, Settings]) -> Dataset:
        """Listed once for all of its passes."""
        if self._helped is None or self._helped[0] != judged:
            source, settings = judged
            self._helped = judged, self.load(source, replace(settings, cache_dir=self.own_settings.cache_dir))
        return self._helped[1]

    def _board(self, method: str, *arguments: object) -> Any:
        """Call the controller's `Board`, from any thread."""
        reply = self.channel.gateway.newchannel()
        self.channel.send((method, arguments, reply))
        return reply.receive()


def _reader(dataset: Dataset, tasks: Sequence[Task[Any]]) -> Reader:
    """Files are fetched a task at a time, since others do most tasks. Images inside a table need one scan for all."""
    if dataset.root:
        return dataset.reader
    read = dataset.reader([entry for task in tasks for entry in task.entries])
    return lambda _: read


def _excuse(error: Exception) -> str:
    """Without the error's own words, which may name a file."""
    if isinstance(error, BiasgateError) and str(error) == CHANGED:
        return "its copy of the dataset differs"
    return f"it failed to read the dataset ({type(error).__name__})"
