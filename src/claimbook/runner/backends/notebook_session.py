"""Execute the code cells of a notebook in its kernel. The notebook's file is only read."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import nbformat.v4
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager, NoSuchKernel
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

from claimbook.checks.collectors.directives import DirectiveOptions
from claimbook.errors import CheckError
from claimbook.fingerprints.keys import InputKey, InputKind
from claimbook.fingerprints.notebooks import Notebook, fingerprint_notebook, parse_notebook
from claimbook.runner.backends import r_session
from claimbook.runner.backends.findings_file import FindingsFile
from claimbook.runner.backends.installer_lines import INSTALLER_VARIABLES, remove_installer_commands
from claimbook.runner.backends.script import get_working_directory

if TYPE_CHECKING:
    from claimbook.runner.backends.context import TaskContext

_ANSI_ESCAPE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_EXCEPTION_NAME = re.compile(r"[A-Za-z_][\w.]{0,79}")
# The kernel may be of another installation, which has no claimbook, so this loads files by their paths.
_PYTHON_SETUP = "__import__('runpy').run_path({path!r})['prepare_kernel'](get_ipython(), {records_assertions})"
_IPYKERNEL_LAUNCHER = (
    "import runpy, sys; sys.modules['debugpy'] = None; runpy.run_module('ipykernel_launcher', None, '__main__', True)"
)
_R_SETUP = 'source(Sys.getenv("CLAIMBOOK_R_STARTUP"))'
# A kernel can exit without running its exit handlers.
_R_TEARDOWN = 'getOption("claimbook.write_state")()'


def run_notebook(context: "TaskContext") -> None:
    """Execute the notebook of `context.task`, and report its findings or its error.

    Raises:
        CheckError: If its kernel is not installed, or `--cwd` or `--inputs` names nothing.
    """
    check = context.task.check
    options, path = DirectiveOptions(*check.options), context.root / check.path
    directory = get_working_directory(context, options.working_directory or os.path.dirname(check.path))
    context.declare_inputs(check.inputs)
    findings = FindingsFile(context, directory)
    with context.suspend_tracking():
        notebook = parse_notebook(path.read_bytes())
    context.report_input(InputKey(InputKind.CODE, str(path)), fingerprint_notebook(notebook))
    kernel_spec = _find_kernel(context, notebook.kernel_name)
    cells = [cell for cell in notebook.cells if cell.kind == "code" and not cell.is_skipped]
    context.report_command(kernel_spec.argv)
    # Jupyter's own configuration, random session keys and sockets are no concern of the check's.
    with context.suspend_tracking():
        numbers = [0, *(cell.number for cell in cells)]
        sources = [_build_setup_code(kernel_spec, options), *(remove_installer_commands(cell.source) for cell in cells)]
        variables = {**os.environ, **findings.variables, **INSTALLER_VARIABLES}
        if is_r := _is_r(kernel_spec):
            variables |= _prepare_r_kernel(context, options, sources[1:])
            numbers, sources = [*numbers, numbers[-1]], [*sources, _R_TEARDOWN]
        client = _create_client(context, notebook, kernel_spec, sources)
        variables["IPYTHONDIR"] = str(context.scratch_directory / "ipython")
        try:
            client.execute(cwd=str(directory), env=variables, cleanup_kc=True)
        except CellExecutionError as error:
            if not ((is_r or error.ename == "AssertionError") and findings.has_failed_assertion()):
                _report_cell_error(context, numbers[client.cell_index], error)
                return
        except DeadKernelError:
            context.report_error(f"the kernel died in cell {numbers[client.cell_index]}")
            return
    if is_r:
        r_session.report_results(context, findings)
    else:
        findings.report_findings()


class _KernelManager(AsyncKernelManager):
    """Starts ipykernel without its debugger, whose import is slow and probes every directory on the import path."""

    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        command = super().format_kernel_cmd(extra_arguments)
        if "ipykernel_launcher" in command and command[(index := command.index("ipykernel_launcher")) - 1] == "-m":
            command[index - 1 : index + 1] = ["-c", _IPYKERNEL_LAUNCHER]
        return command


class _Client(NotebookClient):
    """Prints what the cells print, and keeps none of their outputs."""

    cell_index = 0

    async def async_execute_cell(self, cell: Any, cell_index: int, *arguments: Any, **keywords: Any) -> Any:
        self.cell_index = cell_index
        return await super().async_execute_cell(cell, cell_index, *arguments, **keywords)

    def output(self, outs: Any, msg: Any, display_id: Any, cell_index: int) -> None:
        if msg["msg_type"] == "stream":
            print(msg["content"]["text"], end="", flush=True)


def _find_kernel(context: "TaskContext", name: str) -> KernelSpec:
    with context.suspend_tracking():
        manager = KernelSpecManager()
        try:
            return manager.get_kernel_spec(name)
        except NoSuchKernel:
            installed_names = ", ".join(sorted(manager.find_kernel_specs())) or "none"
    if name == "python3":
        context.require_modules("notebook", "ipykernel")
    raise CheckError(f"the kernel {name!r} that the notebook names is not installed. Installed: {installed_names}")


def _is_ipython(kernel_spec: KernelSpec) -> bool:
    return any(word in ("ipykernel", "ipykernel_launcher") for word in kernel_spec.argv)


def _is_r(kernel_spec: KernelSpec) -> bool:
    return kernel_spec.language.lower() == "r"


def _build_setup_code(kernel_spec: KernelSpec, options: DirectiveOptions) -> str:
    if _is_ipython(kernel_spec):
        path = str(Path(__file__).with_name("kernel_setup.py"))
        return _PYTHON_SETUP.format(path=path, records_assertions=bool(options.assertions_flag))
    return _R_SETUP if _is_r(kernel_spec) else ""


def _prepare_r_kernel(context: "TaskContext", options: DirectiveOptions, sources: list[str]) -> dict[str, str]:
    """Return the environment variables with which `_R_SETUP` observes the cells that have `sources`."""
    (cells_path := context.scratch_directory / "cells.R").write_text("\n".join(sources), encoding="utf-8")
    variables = r_session.build_variables(context, cells_path if options.assertions_flag else None)
    return variables | {"CLAIMBOOK_R_STARTUP": str(r_session.STARTUP_PATH)}


def _create_client(context: "TaskContext", notebook: Notebook, kernel_spec: KernelSpec, sources: list[str]) -> _Client:
    manager = _KernelManager(
        kernel_name=notebook.kernel_name, connection_file=str(context.scratch_directory / "kernel.json")
    )
    if _is_ipython(kernel_spec):
        # Unix sockets in the task's private directory are out of other users' reach, and need no free port.
        manager.transport, manager.ip = "ipc", str(context.scratch_directory / "k")
    cells = list(map(nbformat.v4.new_code_cell, sources))
    document = nbformat.v4.new_notebook(cells=cells)  # type: ignore[no-untyped-call]
    # The task's own timeout covers the whole notebook.
    return _Client(document, manager, timeout=None, record_timing=False, store_widget_state=False)


def _report_cell_error(context: "TaskContext", cell_number: int, error: CellExecutionError) -> None:
    name = error.ename if _EXCEPTION_NAME.fullmatch(error.ename) else "an error"
    summary = f"{name} in cell {cell_number} of {context.task.check.path}"
    context.report_error(
        summary,
        message=f"{summary}: {error.evalue}".removesuffix(": "),
        traceback_text=_ANSI_ESCAPE.sub("", str(error)),
    )
