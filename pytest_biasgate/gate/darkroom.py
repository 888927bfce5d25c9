"""Decode a sample's images on threads, keeping only what is made of each."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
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
        self.key = key_of("darkroom", code_key(), self._scale, settings.roi, settings.seed)

    def map(self, use: Callable[[Entry, Picture], T], entries: Iterable[Entry]) -> Iterator[T | Unreadable]:
        def develop_and_use(entry: Entry) -> T | Unreadable:
            try:
                seed = int(str(self._sample.digests[entry])[:15], 16) + self._settings.seed
                picture = develop(decode(self._sample.read(entry)), self._scale, self._settings.roi, seed)
            except Unreadable as reason:
                return Unreadable(str(reason))  # without the traceback, which holds the image
            return use(entry, picture)

        with quiet_decoding(), ThreadPoolExecutor(self._threads) as pool:
            if self._threads == 1:
                yield from map(develop_and_use, entries)
                return
            ahead: deque[Future[T | Unreadable]] = deque()
            for entry in entries:
                ahead.append(pool.submit(develop_and_use, entry))
                if len(ahead) > 4 * self._threads:
                    yield ahead.popleft().result()
            yield from (future.result() for future in ahead)

    def _survey(self, entries: Iterable[Entry]) -> bytes:
        sizes, ranges = [1], []
        for entry in entries:
            with quiet_decoding(), suppress(Unreadable):
                size, deep_range = survey(self._sample.read(entry))
                sizes.append(size)
                ranges += [deep_range] if deep_range else []
        return json.dumps([max(sizes), ranges]).encode()
