"""Signs of life during long work, on standard error."""

import os
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.markup import escape

T = TypeVar("T")


def tracked(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    # Several workers' bars would overwrite each other.
    is_shown = sys.stderr.isatty() and "PYTEST_XDIST_WORKER" not in os.environ
    if is_shown:
        from rich.progress import track

        items = track(items, escape(description), total, console=Console(stderr=True), transient=True)
    return iter(items)


def announce(message: str) -> None:
    print(f"\nbiasgate: {message}", file=sys.stderr, flush=True)
