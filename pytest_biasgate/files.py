"""Writing the files that users keep."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_biasgate.errors import BiasgateError


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that a reader or a kill never meets half of it. Its mode is kept."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                file.write(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_through(path: Path, content: bytes) -> None:
    """A link, pipe or device is written to, since replacing it would cut off whatever is behind it."""
    with writing(path):
        is_plain = not path.exists() or (path.is_file() and path.stat().st_nlink == 1)
        if is_plain and not path.is_symlink():
            write_atomically(path, content)
        else:
            path.write_bytes(content)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BiasgateError(f"{path} cannot be written: {error.strerror}.") from None
