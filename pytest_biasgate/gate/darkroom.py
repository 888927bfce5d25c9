"""Decode a sample's images on threads, keeping only what is made of each."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from pytest_biasgate.cache import Cache, code_key, key_of
from pytest_biasgate.datasets.dataset import Entry
from pytest_biasgate.datasets.decoding import decode, quiet_decoding, survey
from pytest_biasgate.datasets.picture import Picture, Scale, Unreadable, develop
from pytest_biasgate.engines.hardware import usable_cores
from pytest_biasgate.gate.sample import Sample
from pytest_biasgate.settings import Settings

T = TypeVar("T")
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

    def map(
        self, cuts: Callable[[Entry], Sequence[Callable[[Picture], T]]], entries: Sequence[Entry]
    ) -> Iterator[list[T] | Unreadable]:
        """What each entry's cuts make of its picture, in order."""
        runs = (entries[start : start + self._run_length] for start in range(0, len(entries), self._run_length))
        with quiet_decoding(), ThreadPoolExecutor(self._threads) as pool:
            ahead: deque[Future[list[list[T] | Unreadable]]] = deque()
            for run in runs:
                ahead.append(pool.submit(self._cut_run, cuts, run))
                if len(ahead) > 2 * self._threads:
                    yield from ahead.popleft().result()
            for future in ahead:
                yield from future.result()

    def _cut_run(
        self, cuts: Callable[[Entry], Sequence[Callable[[Picture], T]]], run: Sequence[Entry]
    ) -> list[list[T] | Unreadable]:
        """One cut goes over several small pictures before the next does, which keeps its code in the CPU's cache."""
        results: list[list[T] | Unreadable] = []
        held: list[tuple[Picture, Sequence[Callable[[Picture], T]], list[T]]] = []
        for entry in run:
            try:
                held.append((self._develop(entry), cuts(entry), []))
                results.append(held[-1][2])
            except Unreadable as reason:
                results.append(Unreadable(str(reason)))  # without the traceback, which holds the image
            if entry is run[-1] or sum(picture.pixels[..., 0].size for picture, *_ in held) > _PIXELS_PER_RUN:
                for step in range(max((len(own) for _, own, _ in held), default=0)):
                    for picture, own, made in held:
                        made.extend(cut(picture) for cut in own[step : step + 1])
                held.clear()
        return results

    def _develop(self, entry: Entry) -> Picture:
        seed = int(str(self._sample.digests[entry])[:15], 16) + self._settings.seed
        return develop(decode(self._sample.read(entry)), self._scale, self._settings.roi, seed)

    def _survey(self, entries: Iterable[Entry]) -> bytes:
        sizes, ranges = [1], []
        for entry in entries:
            with quiet_decoding(), suppress(Unreadable):
                size, deep_range = survey(self._sample.read(entry))
                sizes.append(size)
                ranges += [deep_range] if deep_range else []
        return json.dumps([max(sizes), ranges]).encode()
