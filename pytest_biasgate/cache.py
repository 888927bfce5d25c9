"""A bounded store of bytes that runs can share. It is disposable: whatever is damaged is computed again."""

import functools
import hashlib
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from platformdirs import user_cache_path

from pytest_biasgate.errors import BiasgateError

MAX_BYTES = 2 * 2**30
T = TypeVar("T")

# Times of use have a table of their own, so that touching an entry does not rewrite its value.
_SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA page_size = 8192;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, checksum INTEGER, value BLOB);
CREATE TABLE IF NOT EXISTS uses (key TEXT PRIMARY KEY, size INTEGER, time REAL);
"""
_STALE = "SELECT key FROM (SELECT key, SUM(size) OVER (ORDER BY time DESC, key) AS held FROM uses) WHERE held > ?"


def key_of(kind: str, *parts: object) -> str:
    return f"{kind}-{hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]}"


@functools.cache
def code_key() -> str:
    """Changes with this package's source and with the libraries that touch pixels or figures."""
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    libraries = ("numpy", "scipy", "pillow", "opencv-python-headless", "PyWavelets")
    dicom_codecs = [name for name in ("libjpeg", "openjpeg", "jpeg_ls", "gdcm") if find_spec(name)]
    return key_of("code", hashlib.sha256(source).hexdigest(), *map(version, libraries), dicom_codecs)


class Cache:
    def __init__(self, folder: Path | None, max_bytes: int = MAX_BYTES) -> None:
        self.folder = folder or user_cache_path("pytest-biasgate")
        self._file, self._max_bytes = self.folder / "cache.sqlite", max_bytes
        try:
            (self.folder / "locks").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BiasgateError(f"The cache cannot be written ({error}). Set cache-dir.") from None

    def lock(self, key: str) -> FileLock:
        """Held while costly work is done, so that other processes wait for the result and do not repeat it."""
        return FileLock(self.folder / "locks" / f"{key[:-29]}.lock")  # a short name bounds their number

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        wanted = [(key,) for key in keys]

        def read(database: sqlite3.Connection) -> dict[str, bytes]:
            database.executemany(f"UPDATE uses SET time = {time.time()} WHERE key = ?", wanted)
            query = "SELECT key, checksum, CAST(value AS BLOB) FROM entries WHERE key = ?"
            rows = (row for key in wanted for row in database.execute(query, key))
            return {key: value for key, checksum, value in rows if _checksum(key, value or b"") == checksum}

        return self._transact(read)

    def put(self, values: Mapping[str, bytes]) -> None:
        def write(database: sqlite3.Connection) -> None:
            entries = ((key, _checksum(key, value), value) for key, value in values.items())
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", entries)
            uses = ((key, len(value), time.time()) for key, value in values.items())
            database.executemany("INSERT OR REPLACE INTO uses VALUES (?, ?, ?)", uses)
            if database.execute("SELECT TOTAL(size) FROM uses").fetchone()[0] > self._max_bytes:
                stale = database.execute(_STALE, (self._max_bytes * 0.9,)).fetchall()
                database.executemany("DELETE FROM entries WHERE key = ?", stale)
                database.executemany("DELETE FROM uses WHERE key = ?", stale)

        self._transact(write)

    def remember(self, key: str, compute: Callable[[], bytes]) -> bytes:
        """Return the value stored under `key`, computing it in one process only if there is none."""
        with self.lock(key):
            if (value := self.get([key]).get(key)) is None:
                self.put({key: (value := compute())})
            return value

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def attempt() -> T:
            with closing(sqlite3.connect(self._file)) as database, database:
                database.executescript(_SCHEMA)
                return work(database)

        try:
            with FileLock(self.folder / "locks" / "database.lock"):
                try:
                    return attempt()
                except sqlite3.DatabaseError:
                    for damaged in self.folder.glob(f"{self._file.name}*"):
                        damaged.unlink()
                    return attempt()
        except (OSError, sqlite3.Error) as error:
            raise BiasgateError(f"The cache in {self.folder} failed ({error}). Set cache-dir.") from None


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))
