"""A bounded store of bytes that runs can share. It is disposable: whatever is damaged is computed again.

It is safe to upload. Every key is derived from the content of the images that its value describes. The store keeps
one hash of that key as the row's name, and encrypts the value under another. So only someone who has the images can
read what is said of them. Files from a bucket are kept apart, under a secret: see storage/downloads.py.
"""

import functools
import hashlib
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from filelock import FileLock
from platformdirs import user_cache_path

from pytest_biasgate.errors import BiasgateError

MAX_BYTES = 2 * 2**30
T = TypeVar("T")

_ENCRYPTED = 2  # the file's version. One without it may hold pictures in the clear, and is deleted
_NONCE_BYTES = 12
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
# Times of use have a table of their own, so that touching an entry does not rewrite its value.
_SCHEMA = f"""
PRAGMA page_size = 8192;
CREATE TABLE entries (name TEXT PRIMARY KEY, value BLOB);
CREATE TABLE uses (name TEXT PRIMARY KEY, size INTEGER, time REAL);
PRAGMA user_version = {_ENCRYPTED};
"""
_STALE = "SELECT name FROM (SELECT name, SUM(size) OVER (ORDER BY time DESC, name) AS held FROM uses) WHERE held > ?"


def key_of(kind: str, *parts: object) -> str:
    return f"{kind}-{hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]}"


@functools.cache
def code_key() -> str:
    """Changes with this package's files and with the libraries that touch pixels or figures."""
    files = sorted(path for path in Path(__file__).parent.rglob("*.*") if "__pycache__" not in path.parts)
    source = b"".join(path.read_bytes() for path in files)
    libraries = ("numpy", "scipy", "pillow", "opencv-python-headless", "PyWavelets", "tifffile")
    codecs = [name for name in ("libjpeg", "openjpeg", "jpeg_ls", "gdcm", "imagecodecs") if find_spec(name)]
    return key_of("code", hashlib.sha256(source).hexdigest(), *map(version, libraries), codecs)


class Cache:
    def __init__(self, folder: Path | None, max_bytes: int = MAX_BYTES) -> None:
        self.folder = folder or user_cache_path("pytest-biasgate")
        self._file, self._max_bytes = self.folder / "cache.sqlite", max_bytes
        self.kept_bytes = max_bytes * 0.9  # what is left of it when it overflows
        with self.failing_cleanly():
            (self.folder / "locks").mkdir(parents=True, exist_ok=True)

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        names = {key: _name(key) for key in keys}

        def read(database: sqlite3.Connection) -> dict[str, bytes]:
            values = {}
            for key, name in names.items():
                for (stored,) in database.execute("SELECT CAST(value AS BLOB) FROM entries WHERE name = ?", [name]):
                    with suppress(InvalidTag, TypeError, ValueError):
                        values[key] = _decrypted(key, stored)
            database.executemany("UPDATE uses SET time = ? WHERE name = ?", ((time.time(), names[k]) for k in values))
            return values

        return self._transact(read)

    def put(self, values: Mapping[str, bytes]) -> None:
        def write(database: sqlite3.Connection) -> None:
            entries = ((_name(key), _encrypted(key, value)) for key, value in values.items())
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", entries)
            uses = ((_name(key), len(value), time.time()) for key, value in values.items())
            database.executemany("INSERT OR REPLACE INTO uses VALUES (?, ?, ?)", uses)
            if database.execute("SELECT TOTAL(size) FROM uses").fetchone()[0] > self._max_bytes:
                stale = database.execute(_STALE, (self.kept_bytes,)).fetchall()
                database.executemany("DELETE FROM entries WHERE name = ?", stale)
                database.executemany("DELETE FROM uses WHERE name = ?", stale)

        self._transact(write)

    @contextmanager
    def turn(self, key: str) -> Iterator[None]:
        """One process at a time works on `key`."""
        kind = key.partition("-")[0]
        with ExitStack() as held:
            with self.failing_cleanly():
                held.enter_context(self._lock(f"{kind}-{_name(key)[:3]}"))  # a short name bounds their number
            yield

    def remember(self, key: str | None, compute: Callable[[], bytes]) -> bytes:
        """What is stored under `key`. If that is nothing, one process computes it while the others wait.

        Without a key, it is always computed and never stored.
        """
        if key is None:
            return compute()
        with self.turn(key):
            if (value := self.get([key]).get(key)) is None:
                value = compute()
                self.put({key: value})
            return value

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with self.failing_cleanly(), self._lock("database"):
            try:
                with closing(self._connect()) as database, database:
                    if database.execute("PRAGMA user_version").fetchone() == (_ENCRYPTED,):
                        return work(database)
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode & 0xFF not in _DAMAGE:  # a busy file or a full disk is no damage
                    raise
            for file in self.folder.glob(f"{self._file.name}*"):
                file.unlink()
            with closing(self._connect()) as database, database:
                database.executescript(_SCHEMA)
                return work(database)

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._file)
        try:
            database.execute("PRAGMA synchronous = OFF")
        except sqlite3.Error:
            database.close()
            raise
        return database

    def _lock(self, name: str) -> FileLock:
        return FileLock(self.folder / "locks" / f"{name}.lock")

    @contextmanager
    def failing_cleanly(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            reason = getattr(error, "strerror", None) or error
            raise BiasgateError(f"The cache in {self.folder} cannot be used ({reason}). Set cache-dir.") from None


def _name(key: str) -> str:
    return hashlib.sha256(f"name/{key}".encode()).hexdigest()[:32]


def _cipher(key: str) -> AESGCM:
    return AESGCM(hashlib.sha256(f"cipher/{key}".encode()).digest())


def _encrypted(key: str, value: bytes) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + _cipher(key).encrypt(nonce, value, None)


def _decrypted(key: str, stored: bytes) -> bytes:
    return _cipher(key).decrypt(stored[:_NONCE_BYTES], stored[_NONCE_BYTES:], None)
