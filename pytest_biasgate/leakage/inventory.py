"""Every file of a dataset, known by its content, and the fingerprints of those contents."""

import heapq
import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

import msgspec
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.cache import Cache, code_key, key_of
from pytest_biasgate.features.passes import Task, run_pass
from pytest_biasgate.images.decoding import survey
from pytest_biasgate.images.picture import Content, Unreadable
from pytest_biasgate.leakage.fingerprint import SIDE, Fingerprint, fingerprints
from pytest_biasgate.processes.threads import chunks, for_each_file
from pytest_biasgate.progress import tracked
from pytest_biasgate.sources.dataset import Dataset, Entry
from pytest_biasgate.sources.digests import digest_of, unchanged

_FILES_PER_TASK = 512  # about as long as a task of the sample's pass, with which this one takes turns
_BYTES_PER_TASK = 8_000_000
_FILES_PER_PASS = 65_536  # what helpers make of them is held in memory until the pass ends
_STORED_AT_ONCE = 2048
_SURVEYED = 4
_LEAST_CONTRAST = 3  # grey levels. An image with less is blank, and a copy of nothing


class Fingerprints(NamedTuple):
    squares: Array  # of the contents that show something
    rows: dict[str, int]  # these three are by digest
    patients: dict[str, str]
    failures: dict[str, str]


class _File(NamedTuple):
    entry: Entry
    digest: str
    size: int


class Inventory:
    """Making one reads and hashes every file."""

    def __init__(self, dataset: Dataset) -> None:
        self._read = dataset.reader(dataset.entries)
        self.digests: dict[Entry, str] = {}
        self.missing: dict[Entry, str] = {}  # why a file could not even be read
        self._files: dict[str, _File] = {}
        hashed = for_each_file(self._hashed, dataset.entries)
        for entry, file in zip(dataset.entries, hashed, strict=True):
            if isinstance(file, _File):
                self.digests[entry] = file.digest
                self._files.setdefault(file.digest, file)
            else:
                self.missing[entry] = file
        self.key = key_of("inventory", self.digests, self.missing)

    def content(self, entry: Entry) -> Content:
        return unchanged(self._read, entry, self.digests[entry])

    def fingerprints(self, cache: Cache) -> Fingerprints:
        """Of each distinct content. The squares are mapped from disk, so that the system can page them out."""
        with tempfile.TemporaryFile() as store:
            squares = np.asarray(np.memmap(store, np.uint8, "w+", shape=(len(self._files) + 1, SIDE, SIDE)))
        # In order of digest, so that neither names nor what the cache holds can change the search.
        places = {digest: place for place, digest in enumerate(sorted(self._files))}
        patients, failures = {}, {}
        for digest, made in tracked(self._each_fingerprint(cache), len(places), "Searching for copies"):
            if isinstance(made, Unreadable):
                failures[digest] = str(made)
            else:
                squares[places[digest]] = np.frombuffer(made.square, np.uint8).reshape(SIDE, SIDE)
                patients[digest] = made.patient
        contrasts = np.ptp(squares, axis=(1, 2))
        shown = [digest for digest, place in places.items() if contrasts[place] >= _LEAST_CONTRAST]
        for row, digest in enumerate(shown):
            squares[row] = squares[places[digest]]
        return Fingerprints(
            squares[: len(shown)], {digest: row for row, digest in enumerate(shown)}, patients, failures
        )

    def _hashed(self, entry: Entry) -> _File | str:
        try:
            content = self._read(entry)
        except Unreadable as reason:
            return str(reason)
        return _File(entry, digest_of(content), len(content) if isinstance(content, bytes) else content.nbytes)

    def _each_fingerprint(self, cache: Cache) -> Iterator[tuple[str, Fingerprint | Unreadable]]:
        prefix = key_of("fingerprint", code_key())
        lacking = []
        for chunk in chunks(self._files.values(), _STORED_AT_ONCE):
            stored = cache.get(prefix + file.digest for file in chunk)
            for file in chunk:
                if value := stored.get(prefix + file.digest):
                    yield file.digest, msgspec.msgpack.decode(value, type=Fingerprint)
                else:
                    lacking.append(file)
        with closing(self._decoded(lacking)) as decoded:
            for made in chunks(decoded, _STORED_AT_ONCE):
                readable = ((digest, value) for digest, value in made if isinstance(value, Fingerprint))
                cache.put({prefix + digest: msgspec.msgpack.encode(value) for digest, value in readable})
                yield from made

    def _decoded(self, files: Sequence[_File]) -> Generator[tuple[str, Fingerprint | Unreadable], None, None]:
        largest = heapq.nlargest(_SURVEYED, files, key=lambda file: file.size)
        area = max(map(self._area, largest), default=1)
        for part in chunks(files, _FILES_PER_PASS):
            tasks = list(map(_task, _runs(part)))
            with closing(run_pass(tasks, self._read, area)) as made:
                yield from zip((file.digest for file in part), made, strict=True)

    def _area(self, file: _File) -> int:
        with suppress(Unreadable):
            return survey(self.content(file.entry))[0]
        return 1


def _task(files: Sequence[_File]) -> Task[Fingerprint | Unreadable]:
    return Task([file.entry for file in files], [file.digest for file in files], fingerprints)


def _runs(files: Iterable[_File]) -> Iterator[list[_File]]:
    for chunk in chunks(files, _FILES_PER_TASK):
        yield from chunks(chunk, 1 + _BYTES_PER_TASK // (1 + max(file.size for file in chunk)))
