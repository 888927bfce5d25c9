"""One plugin manager for the built-ins, installed packages and, under pytest, conftests."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pluggy

from pytest_biasgate import hookspecs
from pytest_biasgate.probes import filters, regions
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources import loaders
from pytest_biasgate.sources.dataset import Dataset
from pytest_biasgate.sources.preparation import prepared


class Registry(pluggy.PluginManager):
    def __init__(self) -> None:
        super().__init__("pytest")
        self.add_hookspecs(hookspecs)
        for built_in in (loaders, regions, filters):
            self.register(built_in)
        self.load_setuptools_entrypoints("biasgate")

    def parse_hookimpl_opts(self, plugin: object, name: str) -> Any:
        """As in pytest, a hook is known by its name and needs no decorator."""
        if not name.startswith("pytest_biasgate_"):
            return None
        return super().parse_hookimpl_opts(plugin, name) or {}

    def catalogue(self) -> Catalogue:
        def merged(results: list[dict[str, Any]]) -> dict[str, Any]:
            return {name.lower(): value for result in reversed(results) for name, value in result.items()}

        return Catalogue(merged(self.hook.pytest_biasgate_regions()), merged(self.hook.pytest_biasgate_filters()))

    def load(self, source: object, settings: Settings) -> Dataset:
        if isinstance(source, str | PathLike):
            source = settings.updated({"dataset": Path(source)}).dataset[0]
        if isinstance(source, Dataset):
            return prepared(source, settings, is_fresh=False)
        dataset: Dataset = self.hook.pytest_biasgate_load_dataset(source=source, settings=settings)
        if isinstance(source, Path):
            dataset = replace(dataset, source=source)
        return prepared(dataset, settings, is_fresh=True)
