"""What a backend can do inside a task's process."""

import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from claimbook.checks.run import Run, derive_seed
from claimbook.errors import CheckError, ClaimbookError, MissingDependencyError
from claimbook.evidence.model import Finding
from claimbook.fingerprints import path_keys
from claimbook.fingerprints.contents import expand_pattern
from claimbook.fingerprints.keys import ALL_MEMBERS, InputKey
from claimbook.runner.channel import SEED_VARIABLE
from claimbook.runner.python.callers import CLAIMBOOK_PREFIX
from claimbook.runner.python.children import MAX_EXTERNAL_SEED
from claimbook.runner.python.runtime import Runtime
from claimbook.runner.task import Task

_HIDDEN_FRAME_PREFIXES = (CLAIMBOOK_PREFIX, "<frozen importlib")


class TaskContext:
    """The task that this process runs. Everything that the process and its descendants read is tracked."""

    def __init__(self, task: Task, runtime: Runtime) -> None:
        self.task = task
        self.root = runtime.state.root
        """The record's root as this task sees it, which is also its working directory."""
        self.scratch_directory = Path(runtime.state.config.socket_path).parent
        """A directory that is deleted after the task. No file in it is an input or an output."""
        self._runtime, self._state = runtime, runtime.state

    @property
    def external_seed(self) -> int:
        """The value of `$CLAIMBOOK_SEED`: a seed for this check, regime and replicate that any program accepts."""
        return derive_seed(self.task.seed, self.task.check.id, self.task.regime, None) % MAX_EXTERNAL_SEED

    def get_run(self) -> Run:
        """Return the `Run` whose findings are this task's."""
        return self._runtime.get_run()

    @property
    def is_foreground(self) -> bool:
        """Whether the user sees what the task prints, as under `claimbook debug`."""
        return self._state.config.is_foreground

    def list_randomness(self) -> tuple[str, ...]:
        """Return the sources of randomness that this process has consumed, named as in `Finding.randomness`."""
        return tuple(sorted(self._runtime.get_run().list_consumed_sources()))  # type: ignore[attr-defined]

    def require_modules(self, extra: str, *module_names: str) -> None:
        """Require the optional dependencies `module_names`, which claimbook's `extra` installs.

        Raises:
            MissingDependencyError: If one of them is not installed.
        """
        for name in module_names:
            if name not in sys.modules and not find_spec(name):
                raise MissingDependencyError(f"{name} is not installed. Run `pip install 'claimbook[{extra}]'`")

    def report_finding(self, finding: Finding) -> None:
        """Add a finding that was not recorded through `get_run`."""
        self._state.send_message("finding", asdict(finding))

    def report_randomness(self, sources: Iterable[str]) -> None:
        """Record that the task's programs have consumed `sources`, and no others.

        Without this call, every finding of a program that is not Python has the source "unobserved".
        """
        self._state.send_message("randomness_reported")
        self._state.send_message("checkpoint", {}, list(sources), [], False)

    def report_executed_file(self, path: str) -> None:
        """Count every function of the loaded Python file at the absolute `path` as executed."""
        self._state.send_message("checkpoint", {path: [ALL_MEMBERS]}, [], [], False)

    def report_command(self, arguments: Sequence[str]) -> None:
        """Record that the program `arguments` is about to be started while tracking is suspended."""
        self._state.send_request("command", list(arguments), False, True)

    def report_regimes(self, names: Sequence[str]) -> None:
        """Replace this task by one for each of `names`, which are known only at run time."""
        self._state.send_message("regimes", list(names))

    def report_input(self, key: InputKey, fingerprint: str = "") -> None:
        """Add an input. A path in `key` is absolute. By default, its current fingerprint is used."""
        self._state.send_request("input", str(key), fingerprint)

    def report_error(self, summary: str, *, line: int = 0, message: str = "", traceback_text: str = "") -> None:
        """Make the task an error.

        Args:
            summary: The cause, which is published. It must not quote data, an exception's message or printed output.
            line: The line of the check's file at which the error occurred.
            message: The full cause, which only the author sees. By default, `summary`.
            traceback_text: Shown to the author after the printed output.
        """
        self._state.send_message("error", summary, line, message or summary, traceback_text)

    def report_exception(self, error: BaseException) -> None:
        """Make the task an error, of which only the type and the location of `error` are published."""
        with self.suspend_tracking():
            details = traceback.TracebackException.from_exception(error)
            is_own = isinstance(error, ClaimbookError) and details.stack[-1].filename.startswith(CLAIMBOOK_PREFIX)
            details.stack[:] = [
                frame for frame in details.stack if not frame.filename.startswith(_HIDDEN_FRAME_PREFIXES)
            ]
            locations = [(frame.filename, frame.lineno or 0) for frame in details.stack]
            locations += [(error.filename or "", error.lineno or 0)] if isinstance(error, SyntaxError) else []
            line = next((line for path, line in locations[::-1] if path == f"{self.root}/{self.task.check.path}"), 0)
            summary = str(error) if is_own else type(error).__name__ + self._describe_location(locations)
            message = summary if is_own else _describe_exception(error, details)
            self.report_error(summary, line=line, message=message, traceback_text="".join(details.format()))

    def declare_inputs(self, patterns: Iterable[str]) -> None:
        """Add the files that `patterns`, which are relative to the root, match.

        Raises:
            CheckError: If a pattern matches nothing.
        """
        for pattern in patterns:
            with self.suspend_tracking():
                path = os.path.normpath(self.root / os.path.expanduser(pattern))
                self._state.send_request("declared_input", path)
                if not expand_pattern(path, self.root) and not os.path.isdir(path):
                    name = os.path.basename(path) if os.path.isabs(pattern) else pattern
                    raise CheckError(f"inputs= names {name}, which matches nothing. Give it from the record's root")

    def run_command(
        self,
        arguments: Sequence[str],
        *,
        directory: Path | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> int:
        """Run a program with `$CLAIMBOOK_SEED` set to `external_seed`, and return its exit status.

        Args:
            directory: Its working directory. By default, the root.
            variables: Additional environment variables.

        Raises:
            OSError: If the program cannot be started.
        """
        import subprocess

        with self._state.suspend_hooks():
            environment = {**os.environ, **(variables or {}), SEED_VARIABLE: str(self.external_seed)}
        return subprocess.call(arguments, cwd=directory or self.root, env=environment)

    @contextmanager
    def suspend_tracking(self) -> Iterator[None]:
        """What this thread reads meanwhile is not an input."""
        with self._state.suspend_tracking():
            yield

    def _describe_location(self, locations: list[tuple[str, int]]) -> str:
        for path, line in reversed(locations):
            relative_path = path_keys.get_relative_path(self.root, path)
            if relative_path and self._state.callers.get_owner(path) == "record":
                return f" at {relative_path}:{line}"
        return ""


def open_debugger(error: BaseException) -> None:
    """Print the traceback of `error`, and open pdb at the frame that raised it."""
    import pdb

    traceback.print_exception(error, file=sys.stderr)
    pdb.post_mortem(error.__traceback__)


def _describe_exception(error: BaseException, details: traceback.TracebackException) -> str:
    message = f"{type(error).__name__}: {details}".removesuffix(": ")
    if isinstance(error, SystemExit):
        message = f"called sys.exit({error.code!r}) before it had finished"
    elif isinstance(error, AssertionError) and not error.args and details.stack:
        message += f": {details.stack[-1].line}"
    return " ".join([message, *(f"({note})" for note in getattr(error, "__notes__", ()) if "\n" not in note)])
