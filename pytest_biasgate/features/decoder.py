"""Decode a sample's images on all cores, keeping only what is made of each."""

import copy
import json
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from pytest_biasgate.cache import Cache, code_key, key_of
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.features.cutter import Cuts, Cutter, Finish
from pytest_biasgate.features.passes import Task, run_pass
from pytest_biasgate.images.decoding import survey
from pytest_biasgate.images.picture import Unreadable
from pytest_biasgate.images.scale import Scale
from pytest_biasgate.processes.threads import chunks
from pytest_biasgate.sampling.sample import Sample
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.sources.digests import CHANGED

T = TypeVar("T")
_SURVEYED = 32
_IMAGES_PER_RUN = 16
_PIXELS_PER_RUN = 8_000_000


class Decoder:
    def __init__(self, sample: Sample, settings: Settings, cache: Cache) -> None:
        self._sample, self.settings = sample, settings
        self._holes = sample.holes.of(list(sample.digests))
        surveyed = dict(islice(sample.digests.items(), _SURVEYED))
        key = key_of("survey", code_key(), *surveyed.values())
        largest, ranges = json.loads(cache.remember(key, lambda: self._survey(surveyed)))
        self._cutter = Cutter(Scale.covering(ranges) if ranges else None, settings.roi)
        self._largest = largest
        self._run_length = max(1, min(_IMAGES_PER_RUN, _PIXELS_PER_RUN // largest))
        self.key = key_of("decoder", code_key(), self._cutter, settings.seed)

    def of(self, sample: Sample) -> "Decoder":
        """For other files of the dataset, on the same scale."""
        other = copy.copy(self)
        other._sample, other._holes = sample, sample.holes.of(list(sample.digests))
        return other

    def hole_key(self, entry: Entry) -> str:
        """Stands for what is hidden of an image, which its features depend on. Empty if nothing is."""
        return key_of("hole", self._holes[entry.path]) if self._holes else ""

    def map(
        self, cuts: Cuts, finish: Finish[T], entries: Sequence[Entry], *, in_workers: bool
    ) -> Generator[T | Unreadable, None, None]:
        """What is made of each entry's picture, in order. Only this package's own functions can go to workers."""

        def task(run: Sequence[Entry]) -> Task[T | Unreadable]:
            digests = [str(self._sample.digests[entry]) for entry in run]
            seeds = [int(digest[:15], 16) + self.settings.seed for digest in digests]
            holes = [self._holes.get(entry.path) for entry in run]
            return Task(run, digests, partial(self._cutter.cut_run, cuts, finish, seeds, holes))

        tasks = list(map(task, chunks(entries, self._run_length)))
        return run_pass(tasks, self._sample.read, self._largest, in_workers=in_workers)

    def reread(self, cuts: Cuts, entries: Sequence[Entry]) -> Iterator[tuple[Any, ...]]:
        """The cuts of entries that have been read before."""
        for made in self.map(cuts, list, entries, in_workers=False):
            if isinstance(made, Unreadable):
                raise BiasgateError(CHANGED)
            yield made

    def _survey(self, entries: Iterable[Entry]) -> bytes:
        sizes, ranges = [1], []
        for entry in entries:
            with suppress(Unreadable):
                size, deep_range = survey(self._sample.read(entry))
                sizes.append(size)
                if deep_range:
                    ranges.append(deep_range)
        return json.dumps([max(sizes), ranges]).encode()
