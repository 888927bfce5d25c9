"""What a test's `biasgate` markers ask for. Nothing in them is dropped: what cannot be done is refused."""

from os import PathLike
from typing import Any, NamedTuple

import pytest

from pytest_biasgate.errors import SettingError
from pytest_biasgate.settings import Settings

_ONE_DATASET = (
    "A test judges one dataset, and this one's biasgate markers name {}. Write a test for each, or give each its "
    "marker through pytest.param."
)


class Asked(NamedTuple):
    source: object  # None: the configured dataset, or the biasgate_dataset fixture's
    name: str
    settings: Settings


def asked_of(item: pytest.Item, settings: Settings) -> Asked:
    """The settings of all its markers apply, and the nearest marker's win."""
    sources: list[object] = []
    name = ""
    for marker in reversed(list(item.iter_markers("biasgate"))):
        keywords = dict(marker.kwargs)
        name = keywords.pop("name", name)
        given = [source for source in (*marker.args, keywords.pop("dataset", None)) if source is not None]
        sources += (_anchored(source, item.config) for source in given)
        settings = with_keywords(settings, keywords, item.config)
    distinct = {source if isinstance(source, PathLike) else id(source) for source in sources}
    if len(distinct) > 1:
        raise SettingError(_ONE_DATASET.format(len(distinct)))
    return Asked(sources[0] if sources else None, name, settings)


def with_keywords(settings: Settings, keywords: dict[str, Any], config: pytest.Config) -> Settings:
    if keywords.get("update"):
        raise SettingError("update=True in a test would accept everything for ever. Run pytest with --biasgate-update.")
    if keywords.get("dataset") is not None:
        raise SettingError("dataset= would be ignored here. Name it in the marker, or override biasgate_dataset.")
    return settings.updated(keywords, config.rootpath)


def _anchored(source: object, config: pytest.Config) -> object:
    if isinstance(source, list | tuple) and source and all(isinstance(part, str | PathLike) for part in source):
        raise SettingError(_ONE_DATASET.format("a list of paths"))
    if isinstance(source, str | PathLike):
        return Settings().updated({"dataset": source}, config.rootpath).dataset[0]
    return source
