"""What git or a stored list knows of a dataset's files, before anything is said of labels."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Past:
    """Paths start at the dataset's root, and may lead out of it. Equal files have equal contents; "" is unknown."""

    unchanged: Mapping[str, str]  # these three give each path's content
    changed: Mapping[str, str]  # today's other files
    gone: Mapping[str, str]  # what has been removed or overwritten since, in the dataset or not
    read: Callable[[Path], bytes | None]  # a file as it was, if that can be known


def can_be_read(file: Path) -> bool:
    """Any other file has no known content, and is reported when it is sampled."""
    return file.is_file() and os.access(file, os.R_OK)
