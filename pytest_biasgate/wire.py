"""Plain data as JSON text, for the cache and for pytest-xdist."""

import json
from typing import TypeVar

import msgspec

T = TypeVar("T")


def encoded(data: object) -> str:
    # The standard library writes the JSON, because it can carry file names that are not valid Unicode.
    return json.dumps(msgspec.to_builtins(data, enc_hook=lambda number: number.tolist()))


def decoded(text: str | bytes, kind: type[T]) -> T:
    return msgspec.convert(json.loads(text), kind)
