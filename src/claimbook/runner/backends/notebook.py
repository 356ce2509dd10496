"""The backend for Jupyter notebooks that have a `# claimbook:` comment."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from claimbook.errors import CheckError
from claimbook.evidence.definition import CheckDefinition
from claimbook.runner.preloads import ImportScanner

if TYPE_CHECKING:
    from claimbook.runner.backends.context import TaskContext


class NotebookBackend:
    """Executes a copy of the notebook's code cells with nbclient, in a kernel that is a child of the task's process."""

    def list_preloads(self, check: CheckDefinition, scanner: ImportScanner) -> tuple[str, ...]:
        return ("claimbook.runner.backends.notebook_session",) if find_spec("nbclient") else ()

    def run_check(self, context: "TaskContext") -> None:
        if context.task.check.broken:
            raise CheckError(context.task.check.broken)
        context.require_modules("notebook", "nbclient", "nbformat")
        from claimbook.runner.backends.notebook_session import run_notebook

        run_notebook(context)
