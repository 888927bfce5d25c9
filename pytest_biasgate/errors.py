"""Failures that the user can fix, shown as one message with no traceback."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


def hidden(name: str) -> str:
    """What `redact-paths` shows in place of a name."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:10]


@dataclass(frozen=True)
class Skipped:
    """A file, folder or row that was left out, and why."""

    path: str
    reason: str
    label: str = ""  # its class, where that is known
    stake: Literal["nothing", "image", "class"] = "nothing"  # the most that the listing may have lost with it


class BiasgateError(Exception):
    """The dataset could not be judged. File names go in `files`, so that they can be redacted."""

    def __init__(self, message: str, files: Iterable[Skipped] = ()) -> None:
        super().__init__(message)
        self.files = tuple(files)


class SettingError(BiasgateError, ValueError):
    """A setting has a value that cannot be used."""
