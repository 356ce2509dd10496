"""Run tasks on this machine, each in a process that is forked from a server with its libraries already imported."""

import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from threading import Lock
from typing import Any, Self

from claimbook.evidence.error_details import ErrorDetails
from claimbook.evidence.model import Outcome
from claimbook.fingerprints import environment
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import InputKey, InputKind
from claimbook.runner.backends.registry import get_backend
from claimbook.runner.channel import receive_object, send_object
from claimbook.runner.preloads import ImportScanner
from claimbook.runner.task import Report, Task
from claimbook.utils.parallel import count_cores

_POLL_SECONDS = 0.05
# Beyond this number, a task imports its remaining libraries itself.
_MAX_SERVERS = 64
_START_SERVER = """
import gc, sys
gc.disable()
sys.path.insert(0, sys.argv[1])
import claimbook
del sys.path[0]
from claimbook.runner.fork_server import start_root_server
start_root_server(int(sys.argv[2]))
"""

# A check's directory, followed by the modules that a server has imported. The root server's is empty.
_ServerKey = tuple[str, ...]


class LocalExecutor:
    """An `Executor` for this machine. No process is left once it is closed, or once this process has died.

    Args:
        fingerprints: Those of the record whose checks are run.
        jobs: The number of tasks to run at once. By default, one for each core.
        variables: The environment of the tasks. By default, that of `fingerprints`.
        is_foreground: Whether tasks use this process's standard streams, and have no timeout.
    """

    def __init__(
        self,
        fingerprints: Fingerprints,
        jobs: int | None = None,
        *,
        variables: Mapping[str, str] | None = None,
        is_foreground: bool = False,
    ) -> None:
        self._fingerprints, self._jobs, self._is_foreground = fingerprints, jobs, is_foreground
        self._variables = dict(fingerprints.variables if variables is None else variables)
        self._scanner = ImportScanner(fingerprints)
        self._lock = Lock()
        self._server_locks: dict[_ServerKey, Lock] = defaultdict(Lock)
        self._servers: dict[_ServerKey, socket.socket] = {}
        self._idle_supervisors: list[tuple[_ServerKey, socket.socket]] = []
        self._unsafe_keys: set[_ServerKey] = set()
        self._error_log = tempfile.TemporaryFile()  # noqa: SIM115
        self._root_process = self._start_root_server()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End the servers. No task may be running."""
        for connection in [*self._servers.values(), *(connection for _, connection in self._idle_supervisors)]:
            connection.close()
        # The servers share a process group, which also reaches one that is stuck in an import.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._root_process.pid, signal.SIGKILL)
        self._root_process.wait()
        self._error_log.close()

    def count_slots(self) -> int:
        return self._jobs or count_cores()

    def run_task(self, task: Task, is_cancelled: Callable[[], bool]) -> Report:
        with self._lock:
            preloads = task.preloads
            if preloads is None:
                preloads = get_backend(task.check.kind).list_preloads(task.check, self._scanner)
        # Forking after an import is safe only where threads can be counted, and system frameworks allow it.
        key = (os.path.dirname(task.check.path), *preloads) if preloads and sys.platform == "linux" else ()
        try:
            key, connection = self._acquire_supervisor(key, task.timeout or task.check.timeout, is_cancelled)
            report = self._exchange_task(key, connection, task, is_cancelled)
        except (EOFError, OSError):
            self._error_log.seek(0)
            details = self._error_log.read()[-4000:].decode(errors="replace")
            return self._report_failure(task, "its process was killed, or could not start", details)
        if isinstance(report, str):
            return self._report_failure(task, "its process could not be prepared", report)
        return replace(report, preloads=tuple(dict.fromkeys([*key[1:], *report.preloads])))

    def _start_root_server(self) -> "subprocess.Popen[bytes]":
        fingerprints = self._fingerprints
        self._servers[()], server_end = socket.socketpair()
        package_parent = os.path.dirname(environment.CLAIMBOOK_DIRECTORY)
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": self._error_log}
        with server_end:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START_SERVER, package_parent, str(server_end.fileno())],
                cwd=fingerprints.root,
                env=self._variables,
                pass_fds=[server_end.fileno()],
                start_new_session=True,
                **({} if self._is_foreground else streams),
            )
        settings = (
            str(fingerprints.root),
            fingerprints.base_path,
            fingerprints.hasher.site_directory,
            self._is_foreground,
        )
        send_object(self._servers[()], settings)
        return process

    def _exchange_task(
        self, key: _ServerKey, connection: socket.socket, task: Task, is_cancelled: Callable[[], bool]
    ) -> Report | str:
        is_reusable = False
        try:
            send_object(connection, task)
            if not (is_finished := _wait_until_readable(connection, is_cancelled)):
                # The supervisor kills the task, and still reports the files that it wrote.
                connection.shutdown(socket.SHUT_WR)
            report: Report | str = receive_object(connection)[0]
            is_reusable = is_finished
            return report
        finally:
            if is_reusable:
                self._release_supervisor(key, connection)
            else:
                connection.close()

    def _acquire_supervisor(
        self, requested_key: _ServerKey, timeout: float, is_cancelled: Callable[[], bool]
    ) -> tuple[_ServerKey, socket.socket]:
        """Return an idle supervisor that has imported the longest safe prefix of `requested_key`, and that prefix."""
        key: _ServerKey = ()
        for length in range(2, len(requested_key) + 1):
            if not self._ensure_server(requested_key[:length], key, timeout, is_cancelled):
                break
            key = requested_key[:length]
        with self._lock:
            for index, (idle_key, _) in enumerate(self._idle_supervisors):
                if idle_key == key:
                    return self._idle_supervisors.pop(index)
        return key, self._fork_server(key, None, is_cancelled)

    def _release_supervisor(self, key: _ServerKey, connection: socket.socket) -> None:
        with self._lock:
            self._idle_supervisors.append((key, connection))
            if len(self._idle_supervisors) > self.count_slots() + 2:
                self._idle_supervisors.pop(0)[1].close()

    def _ensure_server(
        self, key: _ServerKey, parent_key: _ServerKey, timeout: float, is_cancelled: Callable[[], bool]
    ) -> bool:
        """Return whether the server for `key` is running, after starting it if that has not been tried."""
        with self._lock:
            server_lock = self._server_locks[key]
        with server_lock:
            if key not in self._servers and key not in self._unsafe_keys:
                if len(self._servers) >= _MAX_SERVERS:
                    return False
                try:
                    self._servers[key] = self._fork_server(parent_key, (key[0], key[-1], timeout), is_cancelled)
                except EOFError:
                    self._unsafe_keys.add(key)
            return key in self._servers

    def _fork_server(self, parent_key: _ServerKey, preload: object, is_cancelled: Callable[[], bool]) -> socket.socket:
        connection, server_end = socket.socketpair()
        try:
            with server_end, self._lock:
                send_object(self._servers[parent_key], preload, [server_end.fileno()])
            if not _wait_until_readable(connection, is_cancelled):
                raise ConnectionAbortedError
            receive_object(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _report_failure(self, task: Task, cause: str, output: str) -> Report:
        key = InputKey(InputKind.FILE, task.check.path)
        fingerprint = self._fingerprints.hasher.hash_file(str(self._fingerprints.root / task.check.path))
        return Report(Outcome(task.regime, error=cause), {key: fingerprint}, ErrorDetails(cause, output))


def _wait_until_readable(connection: socket.socket, is_cancelled: Callable[[], bool]) -> bool:
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    while not poller.poll(_POLL_SECONDS * 1000):
        if is_cancelled():
            return False
    return True
