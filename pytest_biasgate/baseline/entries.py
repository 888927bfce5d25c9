"""From today's reports to the entries that accept them."""

import hashlib
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec
from filelock import FileLock

from pytest_biasgate.baseline.file import METHOD, Entry, Stored, read, write
from pytest_biasgate.baseline.identity import Identity
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.files import writing
from pytest_biasgate.report import Report
from pytest_biasgate.results import Result, as_stored
from pytest_biasgate.settings import Settings

# The settings that change what is measured or accepted.
BINDING_SETTINGS = (
    *("threshold", "alpha", "max_leakage", "covariates", "weights", "max_images", "split", "seed", "roi"),
    *("label", "group", "path_column", "split_column", "na_labels", "exclude"),
    *("epochs", "batch_size", "learning_rate", "input_size", "flips"),
)


@dataclass(frozen=True)
class Acceptance:
    """An entry that is to be written."""

    baseline: str
    identity: Identity
    entry: Entry
    is_partial: bool


def accepting(report: Report, identity: Identity, settings: Settings) -> Entry:
    checks = {result.name: _stored_figures(result) for result in report.results}
    return Entry(METHOD, settings.described(*BINDING_SETTINGS), checks, identity.source, identity.sketch)


def update_baseline(path: Path, acceptances: Iterable[Acceptance]) -> None:
    """Write the entries, and keep those of datasets and checks that did not run."""
    acceptances = sorted(acceptances, key=lambda acceptance: acceptance.is_partial)
    _refuse_namesakes(acceptances)
    # The lock is not beside the baseline, where it would be left lying in the project.
    lock = Path(tempfile.gettempdir(), f"biasgate-{hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]}.lock")
    with writing(path), FileLock(lock, mode=0o666):
        entries = read(path) if path.exists() else {}
        for acceptance in acceptances:
            identity = acceptance.identity
            key = identity.key_in(entries, path.parent)
            if key is None:
                key = identity.longer_name if identity.name in entries else identity.name
                entries[key] = acceptance.entry
            else:
                entries[key] = _merged(entries[key], acceptance)
        write(path, entries)


def _stored_figures(result: Result) -> dict[str, Stored]:
    figures = [*result.recorded, *(finding.figure for finding in result.findings if finding.figure)]
    return {
        # Rounding must never leave the ceiling under the figure that it accepts.
        f.name: Stored(as_stored(f.value), as_stored(f.tolerance + 0.001), f.classes, f.content, f.inconclusive)
        for f in figures
    }


def _merged(old: Entry, acceptance: Acceptance) -> Entry:
    new = acceptance.entry
    if (old.method, old.settings) != (new.method, new.settings):
        return new
    checks = new.checks
    if acceptance.is_partial:  # a check that follows others saw only some of them
        checks = {name: old.checks.get(name, {}) | figures for name, figures in checks.items()}
    return msgspec.structs.replace(new, checks=old.checks | checks)


def _refuse_namesakes(acceptances: Iterable[Acceptance]) -> None:
    seen: dict[str, tuple[Identity, dict[str, str]]] = {}
    for acceptance in acceptances:
        name, measured = acceptance.identity.name, (acceptance.identity, acceptance.entry.settings)
        if seen.setdefault(name, measured) != measured:
            raise BiasgateError(f"Two different checks are called {name!r}. Give each marker its own name=.")
