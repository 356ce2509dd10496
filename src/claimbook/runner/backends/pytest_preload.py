"""The part of a pytest session's start-up that is the same for every test, done once before the tasks are forked."""

import importlib
import importlib.metadata
from contextlib import suppress
from types import ModuleType

import pytest
from _pytest.config import default_plugins
from _pytest.fixtures import FixtureFunctionDefinition, FixtureManager

# pytest and pytest-xdist import these only once a session has started.
_DEFERRED_MODULES = (
    *("faulthandler", "getpass", "pdb", "readline", "tomllib", "unittest"),
    *("_pytest._argcomplete", "xdist.newhooks", "claimbook.runner.backends.pytest_backend"),
)
# pytest registers instances of these as plugins. They define no fixture.
_CORE_PLUGIN_TYPES = (
    pytest.Config,
    pytest.PytestPluginManager,
    pytest.Session,
    pytest.TerminalReporter,
    FixtureManager,
)


def preload_pytest() -> list[importlib.metadata.Distribution]:
    """Import what a session would import, and return the installed distributions that have a pytest plugin."""
    modules = [importlib.import_module(f"_pytest.{name}") for name in default_plugins]
    for name in _DEFERRED_MODULES:
        with suppress(ImportError):
            importlib.import_module(name)
    _shorten_fixture_scans(modules)
    return [item for item in importlib.metadata.distributions() if item.entry_points.select(group="pytest11")]


def _shorten_fixture_scans(modules: list[ModuleType]) -> None:
    """Make sessions search a copy of each of `modules` that has only its fixtures.

    The search touches every attribute, so a forked process would otherwise copy most of pytest's memory pages.
    """
    copies = {id(module): _copy_fixtures(module) for module in modules}
    on_registered = FixtureManager.pytest_plugin_registered

    def pytest_plugin_registered(self: FixtureManager, plugin: object, plugin_name: str) -> None:
        if type(plugin) not in _CORE_PLUGIN_TYPES:
            on_registered(self, copies.get(id(plugin), plugin), plugin_name)

    FixtureManager.pytest_plugin_registered = pytest_plugin_registered  # type: ignore[method-assign]


def _copy_fixtures(module: ModuleType) -> ModuleType:
    copy = ModuleType(module.__name__)
    vars(copy).update(item for item in vars(module).items() if isinstance(item[1], FixtureFunctionDefinition))
    return copy
