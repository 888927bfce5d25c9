"""Images are known by their content, which must not change during a run."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.images.picture import Content, Unreadable
from pytest_biasgate.sources.entries import Entry, Read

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


def unchanged(read: Read, entry: Entry, digest: str) -> Content:
    """Any other content would be judged, and cached, under the wrong key."""
    with suppress(Unreadable):
        if digest_of(content := read(entry)) == digest:
            return content
    raise BiasgateError(CHANGED)


def on_unchanged(work: Callable[[list[Content]], T], read: Read, entries: Sequence[Entry], digests: Sequence[str]) -> T:
    return work([unchanged(read, entry, digest) for entry, digest in zip(entries, digests, strict=True)])
