"""Decode a sample's images on all cores, keeping only what is made of each."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from pytest_biasgate.cache import Cache, code_key, key_of
from pytest_biasgate.datasets.dataset import Entry
from pytest_biasgate.datasets.decoding import quiet_decoding, survey
from pytest_biasgate.datasets.developer import Cuts, Developer, Finish, Negative
from pytest_biasgate.datasets.picture import Scale, Unreadable
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.processes.pool import apart
from pytest_biasgate.processes.threads import side_by_side
from pytest_biasgate.reading.sample import Sample
from pytest_biasgate.settings import Settings

T = TypeVar("T")
_SURVEYED = 32
_MOST_WORKERS = 8
_IMAGES_PER_RUN = 16
_PIXELS_PER_RUN = 8_000_000
_PIXELS_IN_FLIGHT = 100_000_000


class Darkroom:
    def __init__(self, sample: Sample, settings: Settings, cache: Cache) -> None:
        self._sample, self._seed = sample, settings.seed
        surveyed = dict(islice(sample.digests.items(), _SURVEYED))
        key = key_of("survey", code_key(), *surveyed.values())
        largest, ranges = json.loads(cache.remember(key, lambda: self._survey(surveyed)))
        self._developer = Developer(Scale.covering(ranges) if ranges else None, settings.roi)
        self._workers = min(_MOST_WORKERS, _PIXELS_IN_FLIGHT // largest)
        self._run_length = max(1, min(_IMAGES_PER_RUN, _PIXELS_PER_RUN // largest))
        self.key = key_of("darkroom", code_key(), self._developer, settings.seed)

    def map(
        self, cuts: Cuts, finish: Finish[T], entries: Sequence[Entry], *, in_workers: bool
    ) -> Iterator[T | Unreadable]:
        """What is made of each entry's picture, in order. Only this package's own functions can go to workers."""

        def process(start: int) -> list[T | Unreadable]:
            run = list(map(self._negative, entries[start : start + self._run_length]))
            task = partial(self._developer.process, cuts, finish, run)
            return apart(task) if in_workers else task()

        with quiet_decoding():
            for results in side_by_side(process, range(0, len(entries), self._run_length), self._workers):
                yield from results

    def again(self, cuts: Cuts, entries: Sequence[Entry]) -> Iterator[tuple[Any, ...]]:
        """The cuts of entries that have been read before."""
        for made in self.map(cuts, list, entries, in_workers=False):
            if isinstance(made, Unreadable):
                raise BiasgateError("An image changed while the gate was running.")
            yield made

    def _negative(self, entry: Entry) -> Negative | Unreadable:
        try:
            return Negative(self._sample.read(entry), int(str(self._sample.digests[entry])[:15], 16) + self._seed)
        except Unreadable as reason:
            return reason

    def _survey(self, entries: Iterable[Entry]) -> bytes:
        sizes, ranges = [1], []
        for entry in entries:
            with quiet_decoding(), suppress(Unreadable):
                size, deep_range = survey(self._sample.read(entry))
                sizes.append(size)
                ranges += [deep_range] if deep_range else []
        return json.dumps([max(sizes), ranges]).encode()
