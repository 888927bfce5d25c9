"""From a run of files' contents to what is made of each picture. This runs in workers, or on threads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from pytest_biasgate.datasets.dataset import Content
from pytest_biasgate.datasets.decoding import decode
from pytest_biasgate.datasets.picture import Picture, Scale, Unreadable, develop

T = TypeVar("T")
Cuts = Sequence[Callable[[Picture], Any]]
Finish = Callable[[list[tuple[Any, ...]]], list[T]]  # from each picture's cuts to its result
_PIXELS_HELD = 1_000_000


class Negative(NamedTuple):
    content: Content
    seed: int


@dataclass(frozen=True)
class Developer:
    scale: Scale | None
    roi: tuple[float, ...] | None

    def process(self, cuts: Cuts, finish: Finish[T], run: Sequence[Negative | Unreadable]) -> list[T | Unreadable]:
        """One cut goes over several small pictures before the next does, which keeps its code in the CPU's cache."""
        made: list[tuple[Any, ...]] = []
        failures: list[Unreadable | None] = []
        for handful in self._handfuls(run):
            made += zip(*([cut(held) for held in handful if isinstance(held, Picture)] for cut in cuts), strict=True)
            failures += (None if isinstance(held, Picture) else held for held in handful)
        results = iter(finish(made))
        return [failure or next(results) for failure in failures]

    def _handfuls(self, run: Sequence[Negative | Unreadable]) -> Iterator[list[Picture | Unreadable]]:
        handful: list[Picture | Unreadable] = []
        for negative in run:
            handful.append(self._developed(negative) if isinstance(negative, Negative) else negative)
            if sum(held.area for held in handful if isinstance(held, Picture)) > _PIXELS_HELD:
                yield handful
                handful.clear()
        yield handful

    def _developed(self, negative: Negative) -> Picture | Unreadable:
        try:
            return develop(decode(negative.content), self.scale, self.roi, negative.seed)
        except Unreadable as reason:
            return Unreadable(str(reason))  # without the traceback, which holds the image
