"""The hooks that a conftest or another package can implement."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from pytest_biasgate.arrays import Array
    from pytest_biasgate.checks.check import Check
    from pytest_biasgate.probes.catalogue import Catalogue
    from pytest_biasgate.probes.views import Region
    from pytest_biasgate.report import Report
    from pytest_biasgate.settings import Settings
    from pytest_biasgate.sources.dataset import Dataset

hookspec = pluggy.HookspecMarker("pytest")


@hookspec(firstresult=True)
def pytest_biasgate_load_dataset(source: object, settings: Settings) -> Dataset | None:
    """Return the dataset at `source`, or None to leave it to the next loader. Paths arrive as `Path`."""


@hookspec
def pytest_biasgate_regions() -> Mapping[str, Region | Callable[[Array], Array]] | None:
    """Return regions by name. Each is a `Region`, or a function from an RGB image to the part that VGG16 sees."""


@hookspec
def pytest_biasgate_filters() -> Mapping[str, Callable[[Array], Array]] | None:
    """Return filters by name. Each takes and returns an image in 0–255, either RGB or two-dimensional."""


@hookspec
def pytest_biasgate_checks(settings: Settings, catalogue: Catalogue) -> Iterable[Check] | None:
    """Return checks to run on every dataset, beside the built-in ones."""


@hookspec
def pytest_biasgate_report(report: Report) -> None:
    """Receive each dataset's finished report."""
