"""What `--biasgate` switches on."""

import pytest

from pytest_biasgate.errors import SettingError
from pytest_biasgate.plugin import options
from pytest_biasgate.plugin.fixtures import Fixtures
from pytest_biasgate.plugin.items import Items
from pytest_biasgate.plugin.runner import Runner, runs_tests
from pytest_biasgate.plugin.summary import Summary
from pytest_biasgate.reports.outputs import refuse_harmful_outputs, retire


def activate(config: pytest.Config) -> None:
    # Under pytest-xdist the workers run the gate, and the controller sums up what their test reports carry.
    is_controller = not hasattr(config, "workerinput")
    try:
        if is_controller and runs_tests(config):
            retire(options.read_some(config, ["report"]).report)  # first, since any other setting may be refused
        settings = options.read(config)
        refuse_harmful_outputs(settings, settings.dataset)
    except SettingError as error:
        raise pytest.UsageError(f"biasgate: {error}") from None
    runner = Runner(config, settings)
    plugins = {"runner": runner, "items": Items(runner), "fixtures": Fixtures(runner)}
    if is_controller:
        plugins["summary"] = Summary(runner)
    for name, plugin in plugins.items():
        config.pluginmanager.register(plugin, f"biasgate-{name}")
