"""The backend for scripts that have a `# claimbook:` comment."""

import ast
import codecs
import io
import os
import shlex
import shutil
import signal
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from claimbook.checks.collectors.directives import DirectiveOptions
from claimbook.errors import CheckError
from claimbook.evidence.definition import CheckDefinition
from claimbook.runner.backends import r_session
from claimbook.runner.backends.assertions import AssertionRecorder
from claimbook.runner.backends.findings_file import LANGUAGES_DIRECTORY, FindingsFile
from claimbook.runner.preloads import ImportScanner

if TYPE_CHECKING:
    from claimbook.runner.backends.context import TaskContext

_COMMAND_BY_LANGUAGE = {"r": "Rscript", "julia": "julia", "shell": "bash"}


class ScriptBackend:
    """Runs a Python script in the task's process, and any other script as a child of it."""

    def list_preloads(self, check: CheckDefinition, scanner: ImportScanner) -> tuple[str, ...]:
        options = DirectiveOptions(*check.options)
        imports = scanner.list_leading_imports(check.path) if _runs_in_process(options) else ()
        return (__name__, *imports)

    def run_check(self, context: "TaskContext") -> None:
        check = context.task.check
        if check.broken:
            raise CheckError(check.broken)
        options = DirectiveOptions(*check.options)
        directory = get_working_directory(context, options.working_directory or ".")
        context.declare_inputs(check.inputs)
        # The whole file is an input in any language, since its comment holds the options.
        source = (context.root / check.path).read_bytes()
        findings = FindingsFile(context, directory)
        if _runs_in_process(options):
            _run_python(context, source, directory, findings)
        else:
            _run_program(context, source, directory, findings)


def get_working_directory(context: "TaskContext", relative_path: str) -> Path:
    """Return the absolute path of the directory `relative_path` under the root.

    Raises:
        CheckError: If it is not a directory.
    """
    if not (directory := context.root / relative_path).is_dir():
        raise CheckError(f"--cwd names {relative_path}, which is not a directory. Give it from the record's root")
    return directory


def _runs_in_process(options: DirectiveOptions) -> bool:
    return options.language == "python" and not options.command


def _run_python(context: "TaskContext", source: bytes, directory: Path, findings: FindingsFile) -> None:
    """Run the script as `python PATH` would."""
    check = context.task.check
    path = f"{context.root}/{check.path}"
    code = SourceFileLoader("__main__", path).get_code("__main__")
    if DirectiveOptions(*check.options).assertions_flag:
        tree = AssertionRecorder(str(findings.path)).visit(ast.parse(source, path))
        code = compile(tree, path, "exec", dont_inherit=True)
        context.report_executed_file(path)
    assert code
    sys.modules["__main__"] = module = ModuleType("__main__")
    module.__file__, sys.argv[:] = path, [path]
    os.environ.update(findings.variables)
    os.chdir(directory)
    try:
        exec(code, vars(module))
    except SystemExit as error:
        if error.code not in (None, 0) and not findings.has_failed_assertion():
            status = error.code if isinstance(error.code, int) else 1
            context.report_error(f"it exited with status {status}", traceback_text=f"SystemExit: {error.code}")
            return
    except AssertionError:
        if not findings.has_failed_assertion():
            raise
    _flush_files(module)
    findings.report_findings(context.list_randomness())


def _flush_files(module: ModuleType) -> None:
    """Write the buffers of the files that the script has left open, as the interpreter would on exit."""
    for value in list(vars(module).values()):
        if isinstance(value, io.IOBase):
            with suppress(OSError, ValueError):
                value.flush()


def _describe_encoding(source: bytes, options: DirectiveOptions) -> str:
    """Return a sentence on an encoding of `source` that its interpreter does not accept, or ""."""
    if source.startswith(codecs.BOM_UTF8):
        return ". The script starts with a byte-order mark; save it as UTF-8 without one"
    has_crlf = options.language == "shell" and b"\r\n" in source
    return ". The script has CRLF line endings; save it with LF" if has_crlf else ""


def _run_program(context: "TaskContext", source: bytes, directory: Path, findings: FindingsFile) -> None:
    check = context.task.check
    options = DirectiveOptions(*check.options)
    command = shlex.split(options.command or _COMMAND_BY_LANGUAGE.get(options.language, ""))
    if not command:
        raise CheckError("its shebang names no interpreter. Add one, or give --run")
    name, variables = os.path.basename(command[0]), findings.variables
    if not shutil.which(str(directory / command[0]) if "/" in command[0] else command[0]):
        raise CheckError(f"the interpreter {name} was not found. Install it, or name another with --run")
    if options.language == "r":
        # R's system profile sources the file in R_TESTS, even under --vanilla, and leaves `commandArgs()` as it is.
        variables["R_TESTS"] = str(r_session.STARTUP_PATH)
        variables |= r_session.build_variables(context, context.root / check.path if options.assertions_flag else None)
    elif name == "julia":
        command.append(f"--load={LANGUAGES_DIRECTORY / 'startup.jl'}")
    # A relative path keeps the root out of what the script prints and records.
    path = os.path.join(os.curdir, os.path.relpath(context.root / check.path, directory))
    status = context.run_command([*command, path], directory=directory, variables=variables)
    if status < 0:
        context.report_error(f"{name} was terminated by signal {-status} ({signal.strsignal(-status)})")
    elif status and not findings.has_failed_assertion():
        context.report_error(f"{name} exited with status {status}{_describe_encoding(source, options)}")
    elif options.language == "r":
        r_session.report_results(context, findings)
    else:
        findings.report_findings()
