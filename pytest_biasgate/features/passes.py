"""A pass over many files: on all cores, and with the help of pytest-xdist's other workers if there are any."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Generic, TypeVar

from pytest_biasgate.images.picture import Content
from pytest_biasgate.processes.pool import Pool
from pytest_biasgate.processes.threads import side_by_side
from pytest_biasgate.sources.dataset import Entry, Read
from pytest_biasgate.sources.digests import on_files, unchanged
from pytest_biasgate.sources.reading import FileReader

T = TypeVar("T")
Claim = Callable[[int], list[Any] | None]  # from a task's number to a helper's results. None: do it yourself
MOST_PROCESSES = 8
_PIXELS_IN_FLIGHT = 100_000_000


@dataclass(frozen=True)
class Task(Generic[T]):
    """A few files, and what to make of each. It holds no content, so it is cheap to send to another machine."""

    entries: Sequence[Entry]
    digests: Sequence[str]
    work: Callable[[list[Content]], list[T]]

    def loaded(self, read: Read) -> Callable[[], list[T]]:
        """What to call in a worker. Files on disk are read there, and any other content is sent along."""
        if isinstance(read, FileReader) and read.is_on_disk:
            return partial(on_files, self.work, Path(read.root), [entry.path for entry in self.entries], self.digests)
        return partial(self.work, list(map(partial(unchanged, read), self.entries, self.digests)))


class Team:
    """Those who share this process's passes and cores. Outside pytest-xdist that is nobody."""

    def offer(self, tasks: Sequence[Task[Any]], at_once: int) -> AbstractContextManager[Claim]:
        """Let others do some of the tasks. No machine is to run more than `at_once` of them."""
        return nullcontext(_no_help)

    def core(self, at_once: int) -> AbstractContextManager[None]:
        """Held while a task runs."""
        return nullcontext()


_teams = [Team()]  # a process is a worker or it is not, whichever of its threads asks


@contextmanager
def working_in(team: Team) -> Iterator[None]:
    _teams.append(team)
    try:
        yield
    finally:
        _teams.pop()


def run_pass(
    tasks: Sequence[Task[T]], read: Read, largest_area: int, *, in_workers: bool = True
) -> Generator[T, None, None]:
    """Each file's result, in order. Only this package's own functions can leave the process.

    The pass never waits for a helper. A task whose results have not come when its turn does is done here.
    """
    team, at_once = _teams[-1], max(1, _PIXELS_IN_FLIGHT // largest_area)

    def results_of(number: int) -> list[T]:
        if (results := claim(number)) is not None:
            return results
        work = tasks[number].loaded(read)
        with team.core(at_once):
            return pool.run(work) if in_workers else work()

    with (
        team.offer(tasks, at_once) if in_workers else nullcontext(_no_help) as claim,
        closing(Pool()) as pool,
        closing(side_by_side(results_of, range(len(tasks)), min(MOST_PROCESSES, at_once))) as by_task,
    ):
        yield from chain.from_iterable(by_task)


def _no_help(number: int) -> None:
    return None
