"""The pytest plugin. This module loads in every pytest run, so it stays light until `--biasgate` is given."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from pytest_biasgate import hookspecs
from pytest_biasgate.plugin import options

if TYPE_CHECKING:
    from pytest_biasgate.datasets.dataset import Dataset
    from pytest_biasgate.plugin.fixtures import Checker

CHECKER = pytest.StashKey["Checker"]()
_DORMANT = "the dataset is only checked with --biasgate"


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    options.declare(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "biasgate(dataset, name=None, **settings): check an image dataset for shortcuts."
    )
    if config.getoption("biasgate"):
        from pytest_biasgate.plugin.activation import activate

        activate(config)
    elif stray := options.given_flags(config):
        # Otherwise a job that lost its --biasgate would pass with nothing checked.
        raise pytest.UsageError(f"{stray[0]} does nothing without --biasgate.")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if not item.config.getoption("biasgate") and (
        item.get_closest_marker("biasgate") or "biasgate" in getattr(item, "fixturenames", ())
    ):
        pytest.skip(_DORMANT)


@pytest.fixture
def biasgate_dataset(request: pytest.FixtureRequest) -> Dataset:
    """The dataset that the test's `biasgate` marker names. Override it to bring any source."""
    checker = _checker(request)
    with checker.failing_cleanly():
        return checker.load()


@pytest.fixture
def biasgate(request: pytest.FixtureRequest, biasgate_dataset: object) -> Checker:
    """Measures and checks `biasgate_dataset`: `.probe(name)`, `.contrast()` and `.check()`."""
    return _checker(request)


def _checker(request: pytest.FixtureRequest) -> Checker:
    if CHECKER not in request.node.stash:
        pytest.skip(_DORMANT)
    checker: Checker = request.node.stash[CHECKER]
    return checker
