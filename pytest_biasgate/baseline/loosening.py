"""What a change to the baseline lets through, for its reviewers."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_biasgate.baseline.file import Entry, parse, read
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.results import percent
from pytest_biasgate.sampling.history import file_at_revision


def loosenings_since(path: Path, revision: str) -> list[str]:
    before, after = {}, {}
    with suppress(BiasgateError):  # a damaged baseline fails the gate by itself
        after = read(path)
        before = parse(file_at_revision(path, revision) or b"", path)
    return list(_loosenings(before, after))


def _loosenings(before: Mapping[str, Entry], after: Mapping[str, Entry]) -> Iterator[str]:
    """All that `after` lets through and `before` did not."""
    for name, new in after.items():
        if (old := before.get(name)) is None:
            yield f"{name} has a baseline for the first time"
            continue
        if old.settings != new.settings:
            yield f"{name}: the settings went from {old.settings or 'the defaults'} to {new.settings or 'the defaults'}"
        if old.source not in (None, new.source):
            yield f"{name}: the entry now applies to another place"
        known = old.figures
        for what, stored in new.figures.items():
            was = known.get(what)
            if was is None or was.content not in (None, stored.content) or was.inconclusive > stored.inconclusive:
                yield f"{name}: {what} is newly accepted"
            elif (ceiling := min(stored.ceiling, 1)) > was.ceiling + 0.01:
                yield f"{name}: {what} may now reach {percent(ceiling)}, up from {percent(was.ceiling)}"
