"""Decode a sample's images on threads, keeping only what is made of each."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from pytest_biasgate.cache import Cache, code_key, key_of
from pytest_biasgate.cores import usable_cores
from pytest_biasgate.datasets.dataset import Entry
from pytest_biasgate.datasets.decoding import decode, quiet_decoding, survey
from pytest_biasgate.datasets.picture import Picture, Scale, Unreadable, develop
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.gate.sample import Sample
from pytest_biasgate.settings import Settings

T = TypeVar("T")
Cuts = Sequence[Callable[[Picture], T]]
_SURVEYED = 32
_PIXELS_PER_RUN = 1_000_000
_PIXELS_IN_FLIGHT = 60_000_000
_PIXELS_PER_THREAD = 100_000  # smaller images are mostly Python's work, which threads only slow down


class Darkroom:
    def __init__(self, sample: Sample, settings: Settings, cache: Cache) -> None:
        self._sample, self._settings = sample, settings
        surveyed = dict(islice(sample.digests.items(), _SURVEYED))
        key = key_of("survey", code_key(), *surveyed.values())
        largest, ranges = json.loads(cache.remember(key, lambda: self._survey(surveyed)))
        self._scale = Scale.covering(ranges) if ranges else None
        self._threads = max(1, min(usable_cores(), _PIXELS_IN_FLIGHT // largest, 1 + largest // _PIXELS_PER_THREAD))
        self._run_length = max(1, min(32, _PIXELS_PER_RUN // largest))
        self.key = key_of("darkroom", code_key(), self._scale, settings.roi, settings.seed)

    def map(self, cuts: Cuts[T], entries: Sequence[Entry]) -> Iterator[tuple[T, ...] | Unreadable]:
        """What the cuts make of each entry's picture, in order."""
        runs = (entries[start : start + self._run_length] for start in range(0, len(entries), self._run_length))
        with quiet_decoding(), ThreadPoolExecutor(self._threads) as pool:
            ahead: deque[Future[list[tuple[T, ...] | Unreadable]]] = deque()
            for run in runs:
                ahead.append(pool.submit(self._cut_run, cuts, run))
                if len(ahead) > 2 * self._threads:
                    yield from ahead.popleft().result()
            for future in ahead:
                yield from future.result()

    def again(self, cuts: Cuts[T], entries: Sequence[Entry]) -> Iterator[tuple[T, ...]]:
        """As `map`, for entries that have been read before."""
        for made in self.map(cuts, entries):
            if isinstance(made, Unreadable):
                raise BiasgateError("An image changed while the gate was running.")
            yield made

    def _cut_run(self, cuts: Cuts[T], run: Sequence[Entry]) -> list[tuple[T, ...] | Unreadable]:
        """One cut goes over several small pictures before the next does, which keeps its code in the CPU's cache."""
        results: list[tuple[T, ...] | Unreadable] = []
        for handful in self._handfuls(run):
            made = zip(*([cut(held) for held in handful if isinstance(held, Picture)] for cut in cuts), strict=True)
            results += (next(made) if isinstance(held, Picture) else held for held in handful)
        return results

    def _handfuls(self, run: Sequence[Entry]) -> Iterator[list[Picture | Unreadable]]:
        """A run may hold larger images than the survey saw, and those are not kept together."""
        handful: list[Picture | Unreadable] = []
        for entry in run:
            handful.append(self._develop(entry))
            if entry is run[-1] or sum(held.area for held in handful if isinstance(held, Picture)) > _PIXELS_PER_RUN:
                yield handful
                handful.clear()

    def _develop(self, entry: Entry) -> Picture | Unreadable:
        seed = int(str(self._sample.digests[entry])[:15], 16) + self._settings.seed
        try:
            return develop(decode(self._sample.read(entry)), self._scale, self._settings.roi, seed)
        except Unreadable as reason:
            return Unreadable(str(reason))  # without the traceback, which holds the image

    def _survey(self, entries: Iterable[Entry]) -> bytes:
        sizes, ranges = [1], []
        for entry in entries:
            with quiet_decoding(), suppress(Unreadable):
                size, deep_range = survey(self._sample.read(entry))
                sizes.append(size)
                ranges += [deep_range] if deep_range else []
        return json.dumps([max(sizes), ranges]).encode()
