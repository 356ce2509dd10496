"""The backend for pytest tests that have the marker `claim`."""

import os
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from claimbook.errors import CheckError
from claimbook.evidence.definition import CheckDefinition
from claimbook.runner.preloads import ImportScanner

if TYPE_CHECKING:
    from claimbook.runner.backends.context import TaskContext


class PytestBackend:
    """Runs one test, with one set of parameters, in a pytest session in the task's process."""

    def list_preloads(self, check: CheckDefinition, scanner: ImportScanner) -> tuple[str, ...]:
        if not find_spec("pytest"):
            return ()
        # A conftest.py runs before the test's file, and may set a variable that a library reads on import.
        parts = check.path.split("/")
        conftests = ["/".join([*parts[:depth], "conftest.py"]) for depth in range(len(parts))]
        imports: list[str] = []
        for path in [*conftests, check.path]:
            if steps := scanner._get_steps(f"{scanner._fingerprints.root}/{path}"):
                imports += scanner.list_leading_imports(path)
                if None in steps[""]:
                    break
        return tuple(
            dict.fromkeys(["pytest", "claimbook.runner.backends.pytest_session", *_list_plugin_modules(), *imports])
        )

    def run_check(self, context: "TaskContext") -> None:
        if context.task.check.broken:
            raise CheckError(context.task.check.broken)
        context.require_modules("pytest", "pytest")
        from claimbook.runner.backends.pytest_session import run_session

        run_session(context)


@cache
def _list_plugin_modules() -> tuple[str, ...]:
    """Return the modules of the installed plugins, which pytest imports before any conftest.py."""
    from importlib.metadata import entry_points

    points = () if os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD") else entry_points(group="pytest11")
    return tuple(point.module for point in points if not point.module.startswith("claimbook."))
