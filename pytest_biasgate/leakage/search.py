"""Each file's copies, among all the files of a dataset."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import msgspec
import numpy as np

from pytest_biasgate.cache import Cache, code_key, key_of
from pytest_biasgate.leakage.inventory import Inventory
from pytest_biasgate.leakage.matching import copy_sets
from pytest_biasgate.sources.dataset import Dataset, Entry

_ROBOFLOW = re.compile(r"([^/]+)\.rf\.[0-9a-zA-Z]+\.\w+$")  # its exports keep the source's name before `.rf.`


@dataclass(frozen=True)
class Search:
    sets: Mapping[Entry, tuple[Entry, ...]]  # for a file that has copies: all of them, itself too, in order of path
    unreadable: Mapping[Entry, str]  # why a file could not be searched
    patients: Mapping[Entry, str]  # of DICOM files, as hashes

    @property
    def distinct_sets(self) -> list[tuple[Entry, ...]]:
        return [copies for entry, copies in self.sets.items() if entry == copies[0]]

    def copies_of(self, entry: Entry) -> tuple[Entry, ...]:
        return tuple(other for other in self.sets.get(entry, ()) if other != entry)


def find_copies(dataset: Dataset, cache: Cache) -> Search:
    """Search every file, whatever its split. The answer is cached."""
    return search(Inventory(dataset), cache)


def search(inventory: Inventory, cache: Cache) -> Search:
    def compute() -> bytes:
        squares, rows, patients, failures = inventory.fingerprints(cache)
        hints = np.array(sorted(set(_hints(inventory.digests, rows))), int).reshape(-1, 2)
        numbers = dict(zip(rows, copy_sets(squares, hints).tolist(), strict=True))
        return msgspec.msgpack.encode([numbers, patients, failures])

    stored = cache.remember(key_of("copies", code_key(), inventory.key), compute)
    numbers, patients, failures = msgspec.msgpack.decode(stored)
    digests = inventory.digests.items()
    members = defaultdict(list)
    for entry, digest in digests:
        if digest in numbers:
            members[numbers[digest]].append(entry)
    sets = (tuple(sorted(found, key=lambda entry: entry.path)) for found in members.values() if len(found) > 1)
    return Search(
        sets={entry: found for found in sets for entry in found},
        unreadable=inventory.missing | {entry: failures[digest] for entry, digest in digests if digest in failures},
        patients={entry: patients[digest] for entry, digest in digests if patients.get(digest)},
    )


def _hints(digests: Mapping[Entry, str], rows: Mapping[str, int]) -> Iterator[tuple[int, int]]:
    """Namesakes, each with the next two, so that one unrelated file does not break the chain."""
    namesakes = defaultdict(list)
    for entry, digest in digests.items():
        if digest in rows and ".rf." in entry.path and (match := _ROBOFLOW.search(entry.path)):
            namesakes[match[1]].append(rows[digest])
    for alike in namesakes.values():
        yield from pairwise(alike)
        yield from zip(alike, alike[2:], strict=False)
