"""Keep images on disk for sources that are slow to seek, change between reads or cannot be shared by threads."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.images.picture import Content
from pytest_biasgate.sources.dataset import Entry


class Spool:
    """Reads back, by path, what it was given."""

    def __init__(self, contents: Iterable[tuple[str, Content]]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._offsets = {}
        for path, content in contents:
            self._offsets[path] = self._file.tell()
            try:
                pickle.dump(content, self._file, pickle.HIGHEST_PROTOCOL)
            except OSError as error:
                raise BiasgateError(
                    f"The images cannot be kept in a temporary file ({error.strerror}). Point TMPDIR at a larger disk, "
                    "or read fewer with max-images and max-leakage=1."
                ) from None

    def __call__(self, entry: Entry) -> Content:
        with self._lock:
            self._file.seek(self._offsets[entry.path])
            content: Content = pickle.load(self._file)
            return content
