"""What `--biasgate` switches on."""

import pytest

from pytest_biasgate.errors import SettingError
from pytest_biasgate.plugin import options
from pytest_biasgate.plugin.fixtures import Fixtures
from pytest_biasgate.plugin.items import Items
from pytest_biasgate.plugin.runner import Runner
from pytest_biasgate.plugin.summary import Summary


def activate(config: pytest.Config) -> None:
    try:
        runner = Runner(config, options.read(config))
    except SettingError as error:
        raise pytest.UsageError(f"biasgate: {error}") from None
    plugins = {"runner": runner, "items": Items(runner), "fixtures": Fixtures(runner)}
    # Under pytest-xdist the workers run the gate, and the controller sums up what their test reports carry.
    if not hasattr(config, "workerinput"):
        plugins["summary"] = Summary(runner)
    for name, plugin in plugins.items():
        config.pluginmanager.register(plugin, f"biasgate-{name}")
