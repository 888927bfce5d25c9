"""What is asked of one examination. It is part of the cache's key."""

from typing import NamedTuple


class Request(NamedTuple):
    rows: tuple[str, ...] = ()
    contrasted: str | None = None  # the region whose contrasts are wanted
    study: bool = False
    pictures: bool = False
