"""Say so when a setting cannot apply to a source."""

from collections.abc import Iterable

from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset


def noting_unused(dataset: Dataset, settings: Settings, names: Iterable[str], source: str) -> Dataset:
    for name in settings.changed(*names):
        dataset = dataset.noting(f"{name.replace('_', '-')} is set, but does not apply to {source}.")
    return dataset
