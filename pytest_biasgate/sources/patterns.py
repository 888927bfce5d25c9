"""Labels and groups that a regular expression finds in a path."""

import re
from collections.abc import Callable
from dataclasses import replace

from pytest_biasgate.errors import BiasgateError, SettingError, Skipped
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset


def capturing(setting: str, settings: Settings) -> Callable[[str], str]:
    """What the setting finds in a path: the group named after the setting, the first group, or the match."""
    pattern = getattr(settings, setting)
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise SettingError(f"{setting} {settings.shown(pattern)!r} is not a regular expression: {error}.") from None
    group = compiled.groupindex.get(setting, 1 if compiled.groups else 0)

    def capture(path: str) -> str:
        match = compiled.search(path)
        return (match and match[group]) or ""

    return capture


def grouped_by_pattern(dataset: Dataset, settings: Settings) -> Dataset:
    capture = capturing("group", settings)
    entries = [entry._replace(group=capture(entry.path)) for entry in dataset.entries]
    if unmatched := sorted(entry.path for entry in entries if not entry.group):
        raise BiasgateError(
            f"group {settings.shown(str(settings.group))!r} names no column, and as a regular expression it misses "
            f"{len(unmatched)} of {len(entries)} paths. Correct it, or exclude those files.",
            (Skipped(path, "does not match group") for path in unmatched),
        )
    return replace(dataset, entries=entries)
