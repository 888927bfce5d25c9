"""What a change to the baseline lets through, for its reviewers."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_biasgate.baseline.file import Entry, parse, read
from pytest_biasgate.baseline.identity import was_renamed
from pytest_biasgate.baseline.renames import matched, with_label
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.results import percent
from pytest_biasgate.sampling.revision import Revision

_HASHED_BATCH = re.compile(r"the batch of new files [0-9a-f]{12}")  # as schema 1 knew them


def loosenings_since(path: Path, revision: str) -> list[str]:
    before, after = {}, {}
    with suppress(BiasgateError):  # a damaged baseline fails the gate by itself
        after = read(path)
        before = parse(Revision(revision).read(path) or b"", path)
    return list(_loosenings(before, after, path.parent))


def _loosenings(before: Mapping[str, Entry], after: Mapping[str, Entry], folder: Path) -> Iterator[str]:
    """All that `after` lets through and `before` did not."""
    for name, new in after.items():
        moved = (entry for entry in before.values() if was_renamed(entry, new.source, new.sketch, folder))
        if (old := before.get(name) or next(moved, None)) is None:
            yield f"{name} has a baseline for the first time"
            continue
        if old.settings != new.settings:
            yield f"{name}: the settings went from {old.settings or 'the defaults'} to {new.settings or 'the defaults'}"
        if old.source not in (None, new.source) and not was_renamed(old, new.source, new.sketch, folder):
            yield f"{name}: the entry now applies to another place"
        yield from (f"{name}: {loosening}" for loosening in _in_figures(old, new))


def _in_figures(old: Entry, new: Entry) -> Iterator[str]:
    known = old.figures
    for label, former in matched(old.class_sketches, new.class_sketches).items():
        known |= {with_label(what, former, label): stored for what, stored in old.figures.items()}
    for what, stored in new.figures.items():
        was = known.get(what)
        if was is None or was.content not in (None, stored.content) or was.inconclusive > stored.inconclusive:
            yield f"{_HASHED_BATCH.sub('a batch of new files', what)} is newly accepted"
        elif (ceiling := min(stored.ceiling, 1)) > was.ceiling + 0.01:
            yield f"{what} may now reach {percent(ceiling)}, up from {percent(was.ceiling)}"
