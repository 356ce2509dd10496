"""The `Backend` protocol, and the backend of each type of check."""

from importlib import import_module
from typing import TYPE_CHECKING, Protocol

from claimbook.evidence.definition import CheckDefinition
from claimbook.runner.preloads import ImportScanner

if TYPE_CHECKING:
    from claimbook.runner.backends.context import TaskContext

# The module and the class for each `CheckDefinition.kind`.
_BACKENDS = {
    "function": ("claimbook.runner.backends.function", "FunctionBackend"),
    "pytest": ("claimbook.runner.backends.pytest_backend", "PytestBackend"),
    "script": ("claimbook.runner.backends.script", "ScriptBackend"),
    "notebook": ("claimbook.runner.backends.notebook", "NotebookBackend"),
}


class Backend(Protocol):
    """Runs the checks of one type. Its module imports no third-party package at its top level."""

    def list_preloads(self, check: CheckDefinition, scanner: ImportScanner) -> tuple[str, ...]:
        """Return the installed modules that `check` will import in any case, to be imported once before forking."""

    def run_check(self, context: "TaskContext") -> None:
        """Run `context.task` in this process, which is new and is traced. An exception makes the task an error."""


def get_backend(kind: str) -> Backend:
    """Return the backend for checks of the type `kind`."""
    module_name, class_name = _BACKENDS[kind]
    backend: Backend = getattr(import_module(module_name), class_name)()
    return backend
