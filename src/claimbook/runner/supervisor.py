"""The parent of a task's process. It runs none of the record's code, so it can end a task in any state."""

import json
import math
import os
import re
import shutil
import signal
import socket
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from claimbook.evidence.error_details import ErrorDetails
from claimbook.evidence.model import Outcome
from claimbook.fingerprints import path_keys
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import InputKey, InputKind
from claimbook.runner import result_cache
from claimbook.runner.channel import encode_line
from claimbook.runner.monitor import ProcessMonitor
from claimbook.runner.python.runtime import Runtime
from claimbook.runner.python.state import ProcessConfig
from claimbook.runner.task import Report, Task
from claimbook.runner.task_log import ProcessRecord, TaskLog
from claimbook.runner.tracing import seccomp
from claimbook.runner.tracing.overlay import Overlay
from claimbook.runner.tracing.path_classes import PathClassifier
from claimbook.runner.tracing.tracer import Tracer
from claimbook.runner.tracing.workspace import Workspace
from claimbook.runner.worker import run_worker
from claimbook.utils import files

_MAX_MESSAGE_LENGTH = 1000
# The path of a Unix socket is limited to about 100 bytes.
_MAX_TEMPORARY_PATH_LENGTH = 55
_OWN_FRAME = re.compile(r'^(  File "(\S*claimbook/runner/|<string>).*, line \d+ in |Extension modules: ).*\n?', re.M)


@dataclass(frozen=True)
class ServerState:
    """What a fork server has prepared for its tasks."""

    runtime: Runtime
    preload_log: TaskLog
    is_traced: bool
    is_foreground: bool


def supervise_task(server: ServerState, task: Task, control: socket.socket) -> Report:
    """Run `task` in a forked process until it ends, times out, or `control` becomes readable."""
    parent_directory = tempfile.gettempdir() if len(tempfile.gettempdir()) <= _MAX_TEMPORARY_PATH_LENGTH else "/tmp"
    task_directory = os.path.realpath(tempfile.mkdtemp(prefix="claimbook-", dir=parent_directory))
    seccomp.set_process_option(seccomp.PR_SET_CHILD_SUBREAPER, 1)
    try:
        report = _Supervisor(server, task, control, task_directory).run_task()
    finally:
        shutil.rmtree(task_directory, ignore_errors=True)
    return report or supervise_task(server, replace(task, expects_no_changes=False), control)


class _Supervisor:
    def __init__(self, server: ServerState, task: Task, control: socket.socket, task_directory: str) -> None:
        self._server, self._task, self._control, self._task_directory = server, task, control, task_directory
        os.mkdir(f"{task_directory}/scratch")
        self._start_time = time.perf_counter()
        fingerprints, classifier = server.runtime.state.fingerprints, server.runtime.state.classifier
        fingerprints.forget_files()
        self._root = fingerprints.root
        self._substitutions = {os.path.join(self._root, path): content for path, content in task.substitutions.items()}
        self._overlay = self._create_overlay(classifier) if task.is_isolated and server.is_traced else None
        is_untraced_isolation = task.is_isolated and not server.is_traced
        self._is_read_only = is_untraced_isolation and task.expects_no_changes and not task.substitutions
        self._workspace = (
            self._create_workspace(fingerprints) if is_untraced_isolation and not self._is_read_only else None
        )
        if self._workspace:
            base_path = [
                entry if classifier.is_library_path(entry) else self._workspace.map_into(entry)
                for entry in fingerprints.base_path
            ]
            fingerprints = Fingerprints(Path(self._workspace.root), base_path=base_path, allows_absolute_paths=True)
            classifier = PathClassifier(fingerprints)
        self._fingerprints, self._config = fingerprints, self._create_config(fingerprints)
        self._log = TaskLog(fingerprints, classifier, self._config, server.preload_log, self._workspace)
        for path in (path for path, content in self._substitutions.items() if content is None):
            self._log.accesses.files.record_creation(self._workspace.map_into(path) if self._workspace else path)
        self._monitor = ProcessMonitor(control.fileno())

    def run_task(self) -> Report | None:
        """Return None if the task was tried without a workspace, and was stopped before it could change a file."""
        timeout = math.inf if self._server.is_foreground else self._task.timeout or self._task.check.timeout
        try:
            if self._needs_workspace:
                return None
            self._start_worker()
            failure = self._monitor.wait_for_task(timeout, lambda: self._log.is_finished)
        finally:
            self._monitor.close()
            if self._overlay:
                self._overlay.discard_changes()
        return None if self._needs_workspace else self._build_report(failure)

    @property
    def _needs_workspace(self) -> bool:
        return self._is_read_only and self._log.may_change_files

    def _create_overlay(self, classifier: PathClassifier) -> Overlay:
        state_directory = os.path.realpath(self._root / files.STATE_DIRECTORY)
        shared_prefixes = ("/dev/", "/proc/", "/sys/", f"{self._task_directory}/", f"{state_directory}/")
        os.mkdir(upper_directory := f"{self._task_directory}/overlay")
        overlay = Overlay(upper_directory, shared_prefixes, classifier.temporary_directories)
        overlay.apply_substitutions(self._substitutions)
        return overlay

    def _create_workspace(self, fingerprints: Fingerprints) -> Workspace:
        workspace = Workspace(fingerprints, f"{self._task_directory}/workspace", f"{self._task_directory}/scratch")
        workspace.create_copy(self._substitutions)
        return workspace

    def _create_config(self, fingerprints: Fingerprints) -> ProcessConfig:
        task, check = self._task, self._task.check
        return ProcessConfig(
            root=str(fingerprints.root),
            base_path=fingerprints.base_path,
            check_directory=os.path.dirname(check.path),
            is_traced=self._server.is_traced,
            is_isolated=task.is_isolated and not self._is_read_only,
            socket_path=f"{self._task_directory}/scratch/socket",
            seed_offset=task.seed_offset,
            check_id=task.call.key if task.call else check.id,
            claims=check.claims,
            regime=task.regime,
            seed=task.seed,
            render_figures=task.render_figures,
            is_foreground=self._server.is_foreground,
        )

    def _start_worker(self) -> None:
        monitor, log = self._monitor, self._log
        with socket.socket(socket.AF_UNIX) as acceptor:
            acceptor.bind(self._config.socket_path)
            acceptor.listen(socket.SOMAXCONN)
            acceptor_descriptor = acceptor.detach()
        monitor.add_reader(acceptor_descriptor, partial(self._accept_connection, acceptor_descriptor))
        output_writer = None
        if not self._server.is_foreground:
            output_reader, output_writer = os.pipe()
            monitor.add_output_reader(output_reader)
        supervisor_end, worker_end = socket.socketpair()
        if not (pid := os.fork()):
            for resource in (monitor, supervisor_end, self._control):
                resource.close()
            run_worker(self._task, self._config, self._server.runtime, worker_end, output_writer)
        monitor.pid = pid
        log.mark_instrumented(pid)
        worker_end.close()
        if output_writer is not None:
            os.close(output_writer)
        for descriptor in socket.recv_fds(supervisor_end, 1, 1)[1]:
            tracer = Tracer(seccomp.Listener(descriptor), log.accesses, log, self._overlay)
            monitor.add_reader(descriptor, tracer.handle_notification)
        self._add_connection(supervisor_end.detach(), log.main_process)

    def _accept_connection(self, acceptor_descriptor: int) -> None:
        with socket.socket(fileno=os.dup(acceptor_descriptor)) as acceptor:
            self._add_connection(acceptor.accept()[0].detach(), self._log.add_process())

    def _add_connection(self, descriptor: int, process: ProcessRecord) -> None:
        self._monitor.add_reader(descriptor, partial(self._read_messages, descriptor, process, bytearray()))

    def _read_messages(self, descriptor: int, process: ProcessRecord, pending: bytearray) -> None:
        try:
            pending += (data := os.read(descriptor, 1 << 18))
        except ConnectionError:
            data = b""
        if not data:
            self._monitor.remove_reader(descriptor)
        elif b"\n" in data:
            *lines, pending[:] = pending.split(b"\n")
            for line in lines:
                self._handle_message(descriptor, process, line)

    def _handle_message(self, descriptor: int, process: ProcessRecord, line: bytearray) -> None:
        try:
            kind, expects_reply, arguments = json.loads(line)
        except ValueError:
            self._log.on_error(
                cause := "its report was corrupted, perhaps by a write to a descriptor that it does not own",
                0,
                cause,
                "",
            )
            return
        if kind == "call":
            self._start_cached_call(descriptor, *arguments)
        elif kind == "inherit":
            self._log.inherit_report(result_cache.read_entry(Path(arguments[0])).report)
            _send_reply(descriptor, None)
        else:
            reply = self._log.handle_message(process, kind, arguments)
            if self._needs_workspace:
                self._monitor.is_cancelled = True
            elif expects_reply:
                _send_reply(descriptor, reply)

    def _start_cached_call(self, descriptor: int, key: str, arguments_path: str) -> None:
        """Fork a second supervisor, which finds or computes the result and replies, while this one keeps tracing."""
        substitutions = self._overlay.export_substitutions() if self._overlay else self._substitutions
        if not os.fork():
            try:
                connection = socket.socket(fileno=os.dup(descriptor))
                self._monitor.close()
                self._control.close()
                seccomp.set_process_option(seccomp.PR_SET_PDEATHSIG, signal.SIGKILL)
                task = replace(self._task, substitutions=substitutions, regime="")
                run_task = partial(supervise_task, self._server, control=connection)
                fingerprints = self._server.runtime.state.fingerprints
                _send_reply(
                    connection.fileno(), result_cache.provide_result(fingerprints, task, key, arguments_path, run_task)
                )
            except BaseException:
                sys.excepthook(*sys.exc_info())
            finally:
                os._exit(0)
        self._monitor.remove_reader(descriptor)

    def _build_report(self, failure: str) -> Report:
        task, output = self._task, _OWN_FRAME.sub("", self._monitor.output)
        summary, line, message, traceback_text = self._log.error or (failure, 0, failure, "")
        seconds = round(time.perf_counter() - self._start_time, 4)
        line = line or (_find_crash_line(task.check.path, output) if summary else 0)
        report = self._log.build_report(Outcome(task.regime, error=summary, line=line, seconds=seconds))
        if self._workspace:
            report = report.map_paths(self._workspace.map_out)
        report = report.map_paths(lambda path: path_keys.get_relative_path(self._root, path) or path)
        if task.is_isolated and not task.call:
            report = replace(report, outputs={}, inferred_outputs={}, created_paths=())
        if not task.call and not any((key.source or key).name == task.check.path for key in report.inputs):
            report.inputs[InputKey(InputKind.FILE, task.check.path)] = self._fingerprints.hasher.hash_file(
                f"{self._root}/{task.check.path}"
            )
        if not summary:
            return report
        root_prefix = f"{self._fingerprints.root}/"
        message = " ".join(message.replace(root_prefix, "").split())[:_MAX_MESSAGE_LENGTH]
        return replace(
            report, details=ErrorDetails(message, (output + traceback_text).replace(root_prefix, "").strip("\n"))
        )


def _send_reply(descriptor: int, value: Any) -> None:
    try:
        os.write(descriptor, encode_line(value))
    except ConnectionError:
        return


def _find_crash_line(path: str, output: str) -> int:
    """Return the innermost line of the check's file in the stack that Python prints when it is killed, or 0."""
    match = re.search(rf'File "[^"\n]*{re.escape(path)}", line (\d+) in ', output)
    return int(match[1]) if match else 0
