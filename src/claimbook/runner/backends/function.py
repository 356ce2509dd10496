"""The backend for Python functions that are decorated with `@check`."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from claimbook.checks.decorator import get_declaration
from claimbook.errors import CheckError
from claimbook.evidence.definition import CheckDefinition
from claimbook.evidence.model import Finding
from claimbook.fingerprints.imports import path_to_module_name
from claimbook.runner.preloads import ImportScanner

if TYPE_CHECKING:
    from claimbook.runner.backends.context import TaskContext


class FunctionBackend:
    """Imports the check's file, and calls the function with a `Run` and the regime's value."""

    def list_preloads(self, check: CheckDefinition, scanner: ImportScanner) -> tuple[str, ...]:
        return scanner.list_leading_imports(check.path, _get_function_name(check))

    def run_check(self, context: "TaskContext") -> None:
        check, regime = context.task.check, context.task.regime
        if check.broken:
            raise CheckError(check.broken)
        function: Any = getattr(_load_module(context.root, check.path), _get_function_name(check), None)
        declaration = get_declaration(function)
        if not declaration or ({*declaration.claims}, {*declaration.regimes}) != ({*check.claims}, {*check.regimes}):
            raise CheckError("when its file runs, this check differs from its @check line. Is it defined twice?")
        context.declare_inputs(declaration.inputs)
        run = context.get_run()
        result = function(run, declaration.regimes[regime]) if check.regimes else function(run)
        if result is not None and not isinstance(result, Finding):
            type_name = type(result).__name__
            raise CheckError(
                f"it returned a {type_name}, which decides nothing. Record it, as with run.expect(name, …)"
            )


def _get_function_name(check: CheckDefinition) -> str:
    return check.id.rpartition(".")[2]


def _load_module(root: Path, path: str) -> ModuleType:
    spec = spec_from_file_location(name := path_to_module_name(path), f"{root}/{path}")
    assert spec and spec.loader
    sys.modules[name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
