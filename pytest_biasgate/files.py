"""Writing the files that users keep."""

import os
from pathlib import Path

from pytest_biasgate.errors import BiasgateError


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step, so that a reader or a kill never meets half a file."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BiasgateError(f"{path} cannot be written: {error.strerror}.") from None
