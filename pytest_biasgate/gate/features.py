"""Each image's features: from the cache where it has them, and otherwise from one decode for all views."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.cache import Cache, key_of
from pytest_biasgate.datasets.dataset import Entry
from pytest_biasgate.datasets.picture import Header, Picture, Unreadable
from pytest_biasgate.engines.fast import Network
from pytest_biasgate.gate.darkroom import Cuts, Darkroom
from pytest_biasgate.gate.progress import tracked
from pytest_biasgate.probes.catalogue import FOREIGN, network_input
from pytest_biasgate.probes.measures import measures
from pytest_biasgate.probes.regions import STROKES
from pytest_biasgate.probes.views import Probe, View, thumbnail

MEASURES = View("=measures", measures, "trees")
THUMBNAIL = View("=thumbnail", thumbnail, "pattern")
_HEADER = "=header"
_DTYPES = {"network": np.float16, "trees": np.float32, "pattern": np.float16, "marks": np.float16}
_CHUNK = 64
_MOST_CHUNKS_WAITING = 24

Record = dict[str, bytes]  # by view
Chunk = dict[Entry, dict[View, Array]]


class Features:
    """Decoding is done when this is built. The network goes on in the background until a column needs it."""

    def __init__(
        self, digests: Mapping[Entry, str | Unreadable], darkroom: Darkroom, network: Network, cache: Cache
    ) -> None:
        self._darkroom, self._network, self._cache = darkroom, network, cache
        self.unreadable = {entry: str(reason) for entry, reason in digests.items() if not isinstance(reason, str)}
        prefix = key_of("image", darkroom.key, network.key)
        self._keys = {entry: f"{prefix}{digest[:32]}" for entry, digest in digests.items() if isinstance(digest, str)}
        stored = cache.get(set(self._keys.values()))
        self._records: dict[str, Record] = {
            key: msgspec.msgpack.decode(stored.pop(key)) if key in stored else {} for key in set(self._keys.values())
        }
        self._background = ThreadPoolExecutor(1)
        self._waiting: deque[Future[None]] = deque()

    def add(self, probes: Sequence[Probe], entries: Sequence[Entry]) -> None:
        """Compute what these entries lack of the probes' views, and of what every run needs."""
        self.wait()
        views = {view.name: view for view in (MEASURES, THUMBNAIL, STROKES, *(v for p in probes for v in p.views))}
        by_lack = defaultdict(list)
        for entry in entries:
            if entry not in self.unreadable and (lacking := views.keys() - self._record(entry).keys()):
                by_lack[frozenset(lacking)].append(entry)
        for names, alike in by_lack.items():
            self._extract([view for name, view in views.items() if name in names], alike)

    def column(self, view: View, entries: Sequence[Entry]) -> Array:
        if view.learner == "network":
            self.wait()
        values = b"".join(self._record(entry)[view.name] for entry in entries)
        return np.frombuffer(values, _dtype(view)).reshape(len(entries), -1)

    def headers(self, entries: Sequence[Entry]) -> list[Header]:
        return [msgspec.msgpack.decode(self._record(entry)[_HEADER], type=Header) for entry in entries]

    def wait(self) -> None:
        for _ in tracked(range(len(self._waiting)), len(self._waiting), "Running VGG16") if self._waiting else ():
            self._waiting.popleft().result()

    def close(self) -> None:
        """Let a running chunk reach the cache, and drop those that have not begun."""
        self._background.shutdown(cancel_futures=True)

    def _record(self, entry: Entry) -> Record:
        return self._records[self._keys[entry]]

    def _extract(self, views: Sequence[View], entries: Sequence[Entry]) -> None:
        if any(view.learner == "network" for view in views):
            self._network.worker.start()
        cuts: Cuts[Any] = [attrgetter("header"), *(partial(_cut, view) for view in views)]
        results = tracked(self._darkroom.map(cuts, entries), len(entries), "Reading images")
        chunk: Chunk = {}
        for entry, made in zip(entries, results, strict=True):
            if isinstance(made, Unreadable):
                self.unreadable[entry] = str(made)
            else:
                self._record(entry)[_HEADER] = msgspec.msgpack.encode(made[0])
                chunk[entry] = dict(zip(views, made[1:], strict=True))
            if len(chunk) == _CHUNK or entry is entries[-1]:
                self._submit(chunk)
                chunk = {}

    def _submit(self, chunk: Chunk) -> None:
        for entry, cuts in chunk.items():
            for view in [view for view in cuts if view.learner != "network"]:
                self._record(entry)[view.name] = cuts.pop(view).astype(_dtype(view)).tobytes()
        self._waiting.append(self._background.submit(self._pool_and_store, chunk))
        while self._waiting and (self._waiting[0].done() or len(self._waiting) > _MOST_CHUNKS_WAITING):
            self._waiting.popleft().result()

    def _pool_and_store(self, chunk: Chunk) -> None:
        for depth in {view.layers for cuts in chunk.values() for view in cuts}:
            wanted = [(entry, view) for entry, cuts in chunk.items() for view in cuts if view.layers == depth]
            pooled = self._network.features(depth, [chunk[entry][view] for entry, view in wanted])
            for (entry, view), values in zip(wanted, pooled, strict=True):
                self._record(entry)[view.name] = values.tobytes()
        public = {
            self._keys[e]: {n: v for n, v in self._record(e).copy().items() if not n.startswith(FOREIGN)} for e in chunk
        }
        self._cache.put({key: msgspec.msgpack.encode(record) for key, record in public.items()})


def _cut(view: View, picture: Picture) -> Array:
    return network_input(view.cut(picture)) if view.learner == "network" else view.cut(picture)


def _dtype(view: View) -> type:
    return np.uint8 if view is THUMBNAIL else _DTYPES[view.learner]
