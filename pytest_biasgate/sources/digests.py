"""Images are known by their content, which must not change during a run."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.images.picture import Content, Unreadable
from pytest_biasgate.sources.reading import read_file

T = TypeVar("T")
CHANGED = "An image changed while the gate was running. Run it again."


def digest_of(content: Content) -> str:
    """Stands for an image. Its first 15 digits seed the image's scrambles."""
    if not isinstance(content, bytes):
        content = f"{content.dtype}{content.shape}".encode() + np.ascontiguousarray(content).tobytes()
    digest = hashlib.sha256(content)
    seed = digest.hexdigest()[:15]
    # The rest opens the image's entries in the cache. A plain SHA-256 would not do: Git LFS and file lists publish it.
    digest.update(b"biasgate")
    return seed + digest.hexdigest()[:40]


def unchanged(read: Callable[[T], Content], image: T, digest: str) -> Content:
    """Any other content would be judged, and cached, under the wrong key."""
    with suppress(Unreadable):
        if digest_of(content := read(image)) == digest:
            return content
    raise BiasgateError(CHANGED)


def on_files(work: Callable[[list[Content]], T], root: Path, paths: Sequence[str], digests: Sequence[str]) -> T:
    """This runs in workers, which may be unable to import the types of a user's labels. So it takes no entries."""
    read = partial(read_file, root)
    return work([unchanged(read, path, digest) for path, digest in zip(paths, digests, strict=True)])
