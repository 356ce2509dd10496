"""Run one marked test in a pytest session, and turn its outcome into a finding or an error."""

import importlib.metadata
import inspect
import os
import traceback
from collections.abc import Generator
from contextlib import nullcontext, suppress
from types import FrameType
from typing import TYPE_CHECKING, Any

import pytest

from claimbook.errors import CheckError
from claimbook.evidence.model import Decision, Finding
from claimbook.runner.backends import pytest_plugin
from claimbook.runner.backends.pytest_preload import preload_pytest

if TYPE_CHECKING:
    from claimbook.runner.backends.context import TaskContext

FINDING_NAME = "the test passes"

# Values for the options in a project's `addopts` that would deselect the test, move it to another process or write
# a report of one test over that of the suite.
_OPTION_OVERRIDES: dict[str, object] = {
    "keyword": "",
    "markexpr": "",
    "deselect": None,
    "lf": False,
    "stepwise": False,
    "maxfail": 0,
    "usepdb": False,
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "xmlpath": None,
    "htmlpath": None,
    "reruns": 0,
    "no_cov": True,
}

# This module is imported once, before the tasks are forked, so they share this work.
_PLUGIN_DISTRIBUTIONS = preload_pytest()


def run_session(context: "TaskContext") -> None:
    """Run the test of `context.task`, or report its regimes if it has parameters and the task has no regime.

    Raises:
        CheckError: If pytest does not run the test.
    """
    check, scratch_directory = context.task.check, context.scratch_directory
    os.environ.pop("PYTEST_ADDOPTS", None)
    # Hypothesis would replay the examples of earlier runs, and its cache files would count as outputs.
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = f"{scratch_directory}/hypothesis"
    arguments = [
        f"{check.path}::{check.options[0]}",
        # pytest's own loader for rewritten modules would hide which functions ran.
        "--assert=plain",
        *("--capture=no", "--quiet", "--no-header"),
        # To show a failure's source, pytest resolves the path of every loaded module, at a system call for each part.
        "--tb=short" if context.is_foreground else "--tb=no",
        # A test that returns False instead of asserting must not count as passed.
        "-Werror::pytest.PytestReturnNotNoneWarning",
        f"--basetemp={scratch_directory}/pytest",
        f"--override-ini=cache_dir={scratch_directory}/pytest-cache",
    ]
    recorder = _OutcomeRecorder(context)
    exit_code = pytest.main(arguments, plugins=[recorder])
    recorder.report_outcome(int(exit_code))


class _OutcomeRecorder:
    """A pytest plugin that selects the task's regime and records what happens to it."""

    def __init__(self, context: "TaskContext") -> None:
        self._context, self._check = context, context.task.check
        self._error: BaseException | None = None
        self._verdict: Decision | None = None
        self._note = ""
        self._has_assertion = self._has_reported_regimes = False
        self._list_distributions = importlib.metadata.distributions

    def pytest_addoption(self) -> None:
        """Spare pytest from reading the metadata of every installed distribution again."""
        importlib.metadata.distributions = lambda **query: (
            self._list_distributions(**query) if query else _PLUGIN_DISTRIBUTIONS
        )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None, None, None]:
        importlib.metadata.distributions = self._list_distributions
        if not early_config.pluginmanager.is_registered(pytest_plugin):
            early_config.pluginmanager.register(pytest_plugin)
        early_config.stash[pytest_plugin.TASK_RUN_KEY] = self._context.get_run()
        early_config.known_args_namespace.cov_source = []
        try:
            yield
        except Exception as error:
            self._error = error.__cause__ or error
            raise

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        vars(config.option).update({name: value for name, value in _OPTION_OVERRIDES.items() if name in config.option})
        return (yield)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Remove the plugins that write to pytest's cache for a next session, since no session reads it."""
        manager = session.config.pluginmanager
        for plugin in filter(None, map(manager.get_plugin, ("lfplugin", "nfplugin"))):
            manager.unregister(plugin)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        # The names of the files beside the test's are not inputs.
        with self._context.suspend_tracking() if isinstance(collector, pytest.Directory) else nullcontext():
            report = yield
        if report.skipped:
            self._verdict, self._note = "inconclusive", "The test's file was skipped."
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, name: str) -> list[pytest.Item] | None:
        """Collect none of the file's other tests, whose parameters and errors do not concern this one."""
        return None if name in self._check.options[0].split("::") else []

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            error = call.excinfo.value
            self._error = error.__cause__ or error if isinstance(error, pytest.Collector.CollectError) else error

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        marked_items = {_get_regime_name(item): item for item in items if item.get_closest_marker("claim")}
        regime, has_items = self._context.task.regime, bool(items)
        items.clear()
        try:
            if has_items and not marked_items:
                raise CheckError("when its file runs, this test has no claim marker. Is it defined twice?")
            for item in marked_items.values():
                self._validate_claims(item)
            if regime in marked_items:
                items.append(marked_items[regime])
                self._inspect_item(items[0])
            elif marked_items and regime:
                raise CheckError(f"the test has no parameters with the id {regime!r}. Give its parameters stable ids")
            elif marked_items:
                self._context.report_regimes(list(marked_items))
                self._has_reported_regimes = True
        except CheckError as error:
            self._error = error
            items.clear()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if error is None:
            self._verdict = self._verdict or ("holds" if call.when == "call" else None)
        elif isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
            if self._verdict != "fails":
                self._verdict, self._note = "inconclusive", "The test was skipped."
        elif call.when == "call" and (location := self._locate_failed_assertion(error)):
            self._verdict, self._note = "fails", f"The assertion at {location} failed."
            self._open_debugger(error)
        else:
            self._error = self._error or error
        return report

    def report_outcome(self, exit_code: int) -> None:
        """Report what was recorded in the session, which ended with `exit_code`.

        Raises:
            CheckError: If the test did not run.
        """
        context = self._context
        if self._error:
            context.report_exception(self._error)
            self._open_debugger(self._error)
        elif self._verdict:
            has_verdicts = any(finding.verdict for finding in context.get_run().findings)
            # A test that only records findings has their basis, which may be stronger than that of a bare pass.
            if self._verdict != "holds" or self._has_assertion or not has_verdicts:
                randomness = context.list_randomness()
                context.report_finding(
                    Finding(FINDING_NAME, "expect", self._verdict, note=self._note, randomness=randomness)
                )
        elif not self._has_reported_regimes:
            raise CheckError(f"pytest did not run the test, and exited with status {exit_code}")

    def _validate_claims(self, item: pytest.Item) -> None:
        if {claim for marker in item.iter_markers("claim") for claim in marker.args} != set(self._check.claims):
            raise CheckError(
                "when its file runs, the test's claims differ from those in its source. "
                "Write markers as literals in the test's file, with the same claims for all parameters"
            )

    def _inspect_item(self, item: pytest.Item) -> None:
        for marker in item.iter_markers("claim"):
            patterns = marker.kwargs.get("inputs") or ()
            patterns = [patterns] if isinstance(patterns, str | os.PathLike) else patterns
            self._context.declare_inputs(map(os.fspath, patterns))
        with self._context.suspend_tracking(), suppress(OSError, TypeError, AttributeError):
            source = inspect.getsource(item.function)  # type: ignore[attr-defined]
            self._has_assertion = any(word in source for word in ("assert", "raises", "warns", "fail("))

    def _locate_failed_assertion(self, error: BaseException) -> str:
        """Return the path and line of the test's assertion that raised `error`, or "" if none did.

        An `assert` inside the code under test is a violated precondition, which says nothing about the claim.
        """
        if not isinstance(error, AssertionError | pytest.fail.Exception):
            return ""
        root, callees = f"{self._context.root}/", list[FrameType]()
        for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
            # That plugin calls `pytest.fail` from a signal handler.
            if frame.f_globals.get("__name__") == "pytest_timeout":
                return ""
            path = frame.f_code.co_filename.removeprefix(root)
            if path == self._check.path or path.startswith("tests/") or path in ("conftest.py", "checks/conftest.py"):
                return f"{path}:{line}" if not callees or any(map(_is_assertion_helper, callees)) else ""
            callees.append(frame)
        return ""

    def _open_debugger(self, error: BaseException) -> None:
        if self._context.task.use_debugger:
            from claimbook.runner.backends.context import open_debugger

            open_debugger(error)


def _get_regime_name(item: pytest.Item) -> str:
    callspec = getattr(item, "callspec", None)
    return "" if callspec is None else callspec.id or "[]"


def _is_assertion_helper(frame: FrameType) -> bool:
    """Whether `frame` belongs to a function such as `numpy.testing.assert_allclose` or `pytest.fail`."""
    name, module_name = frame.f_code.co_name, str(frame.f_globals.get("__name__"))
    is_hidden = frame.f_locals.get("__tracebackhide__") or frame.f_globals.get("__unittest")
    return bool(is_hidden) or name.startswith("assert") or module_name.startswith("_pytest.")
