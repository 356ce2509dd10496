"""Interpret the suspended system calls of a task's process tree, and report them to its `AccessLog`."""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Sequence
from typing import Protocol

from claimbook.runner.channel import PAUSE_PATH, RESUME_PATH
from claimbook.runner.tracing import processes, seccomp
from claimbook.runner.tracing.access_log import AccessLog
from claimbook.runner.tracing.overlay import Overlay
from claimbook.runner.tracing.path_classes import PathClass
from claimbook.runner.tracing.redirection import Redirector, is_writing
from claimbook.runner.tracing.seccomp import Listener, Notification
from claimbook.runner.tracing.syscalls import Operation, Syscall

_MAX_ARGUMENT_COUNT, _MAX_ADDRESS_SIZE = 1000, 128


class ProcessObserver(Protocol):
    """What the tracer needs to know, and to tell, about the processes of a task."""

    def is_instrumented(self, pid: int) -> bool:
        """Whether the process reports its own imports and environment variables."""

    def record_execution(self, pid: int, path: str, arguments: Sequence[str]) -> bool:
        """Record that the process runs the program `path`, and return whether its accesses are the check's."""

    def on_unobserved(self) -> None:
        """Record that a process can access files without being observed."""


class Tracer:
    """Handles the notifications of `listener`. With an `overlay`, changes to files are redirected there."""

    def __init__(self, listener: Listener, log: AccessLog, observer: ProcessObserver, overlay: Overlay | None) -> None:
        self.listener = listener
        self._log, self._observer = log, observer
        self._redirector = Redirector(listener, overlay) if overlay else None
        self._upper_directory = overlay.upper_directory if overlay else ""
        self._paused_threads: set[int] = set()
        self._ignored_processes: set[int] = set()
        self._process_ids: dict[int, int] = {}

    def handle_notification(self) -> None:
        """Record the next suspended call, and answer it."""
        if not (notification := self.listener.receive_notification()):
            return
        result = None
        try:
            result = self._handle_call(notification)
        except OSError as error:
            # With any other error, the call itself fails, or its process has ended.
            if error.errno in (errno.EPERM, errno.EACCES):
                self._observer.on_unobserved()
        finally:
            self.listener.send_response(notification, result)

    def _handle_call(self, notification: Notification) -> int | None:
        _, thread_id, _, syscall, arguments = notification
        if syscall is None:
            self._observer.on_unobserved()
            return None
        if syscall.operation in (Operation.CONNECT, Operation.BIND):
            self._record_socket(notification, syscall)
            return None
        if syscall.operation is Operation.LIST:
            raw_paths = [os.readlink(f"/proc/{thread_id}/fd/{ctypes.c_int(arguments[0]).value}")]
        else:
            raw_paths = [self._read_path(notification, *indices) for indices in syscall.paths]
        if raw_paths[0] in (PAUSE_PATH, RESUME_PATH):
            (self._paused_threads.add if raw_paths[0] == PAUSE_PATH else self._paused_threads.discard)(thread_id)
            return 0
        paths = [normalize_path(path.removeprefix(self._upper_directory) or "/") for path in raw_paths]
        flags = self._read_flags(notification, syscall)
        if syscall.operation is Operation.OPEN and self._is_record_bytecode(paths[0]):
            return -errno.ENOENT
        if self._redirector and syscall.operation is Operation.EXECUTE:
            self._redirector.overlay.prepare_execution(paths[0])
        if thread_id not in self._paused_threads:
            self._record_access(notification, syscall, paths, flags)
        if self._redirector is None or syscall.operation in (Operation.LIST, Operation.EXECUTE):
            return None
        is_read = syscall.operation is Operation.PROBE or (
            syscall.operation is Operation.OPEN and not is_writing(flags)
        )
        is_forced = any(path.startswith(self._upper_directory) for path in raw_paths)
        if is_read and not is_forced and not self._is_substitutable(paths[0]):
            return None
        return self._redirector.redirect_call(notification, paths, flags, is_forced=is_forced)

    def _record_access(self, notification: Notification, syscall: Syscall, paths: Sequence[str], flags: int) -> None:
        log, path, operation = self._log, paths[0], syscall.operation
        if operation in (Operation.OPEN, Operation.PROBE) and log.classify_path(path) is PathClass.IGNORED:
            return
        if (pid := self._get_process_id(notification.thread_id)) in self._ignored_processes:
            return
        match operation:
            case Operation.OPEN:
                log.record_open(path, flags, is_foreign=not self._observer.is_instrumented(pid))
            case Operation.PROBE | Operation.CHANGE_DIRECTORY:
                log.record_probe(path, is_foreign=not self._observer.is_instrumented(pid))
            case Operation.LIST:
                log.record_listing(path)
            case Operation.EXECUTE:
                self._record_execution(notification, syscall, pid, path)
            case Operation.MAKE_DIRECTORY | Operation.MAKE_NODE | Operation.SYMLINK:
                log.record_creation(path)
                log.files.has_created_symlink |= operation is Operation.SYMLINK
            case Operation.REMOVE:
                log.record_removal(path)
            case Operation.RENAME | Operation.LINK:
                log.record_link(path, paths[1], is_move=operation is Operation.RENAME)
            case Operation.TRUNCATE:
                log.record_open(path, os.O_WRONLY, is_foreign=False)

    def _record_execution(self, notification: Notification, syscall: Syscall, pid: int, path: str) -> None:
        if not os.path.isfile(path):
            self._log.record_probe(path, is_foreign=False)
            return
        command = self._read_command(notification.thread_id, notification.arguments[syscall.paths[0][1] + 1])
        is_parent_ignored = processes.read_process_ids(pid)[1] in self._ignored_processes
        if is_parent_ignored or not self._observer.record_execution(pid, path, command):
            self._ignored_processes.add(pid)
        else:
            self._log.record_execution(path, command)

    def _read_command(self, thread_id: int, vector_address: int) -> list[str]:
        command: list[str] = []
        while vector_address and len(command) < _MAX_ARGUMENT_COUNT:
            (address,) = struct.unpack("Q", self.listener.read_memory(thread_id, vector_address + 8 * len(command), 8))
            if not address:
                break
            command.append(self.listener.read_string(thread_id, address))
        return command

    def _record_socket(self, notification: Notification, syscall: Syscall) -> None:
        assert syscall.flags is not None
        pointer, size = notification.arguments[syscall.flags : syscall.flags + 2]
        data = self.listener.read_memory(notification.thread_id, pointer, min(size, _MAX_ADDRESS_SIZE)).ljust(24, b"\0")
        family, port = struct.unpack("H", data[:2])[0], int.from_bytes(data[2:4])
        record = self._log.record_binding if syscall.operation is Operation.BIND else self._log.record_connection
        if notification.thread_id in self._paused_threads:
            return
        if family == socket.AF_UNIX:
            is_abstract = data[2] == 0
            record(os.fsdecode(data[2:].rstrip(b"\0") if is_abstract else data[2:].partition(b"\0")[0]), None)
        elif family in (socket.AF_INET, socket.AF_INET6) and port:
            record(socket.inet_ntop(family, data[4:8] if family == socket.AF_INET else data[8:24]), port)

    def _read_path(self, notification: Notification, descriptor_index: int | None, path_index: int) -> str:
        thread_id, arguments = notification.thread_id, notification.arguments
        path = self.listener.read_string(thread_id, arguments[path_index])
        if path.startswith("/"):
            return path
        descriptor = seccomp.AT_FDCWD if descriptor_index is None else ctypes.c_int(arguments[descriptor_index]).value
        if not path and descriptor == seccomp.AT_FDCWD:
            raise FileNotFoundError(errno.ENOENT, "the path is empty")
        link = "cwd" if descriptor == seccomp.AT_FDCWD else f"fd/{descriptor}"
        return f"{os.readlink(f'/proc/{thread_id}/{link}')}/{path}"

    def _read_flags(self, notification: Notification, syscall: Syscall) -> int:
        if syscall.flags is None:
            return os.O_WRONLY | os.O_CREAT | os.O_TRUNC if syscall.name == "creat" else 0
        value = notification.arguments[syscall.flags]
        if syscall.name == "openat2":
            (value,) = struct.unpack("Q", self.listener.read_memory(notification.thread_id, value, 8))
        return int(value) & 0x7FFFFFFF

    def _get_process_id(self, thread_id: int) -> int:
        if thread_id not in self._process_ids:
            self._process_ids[thread_id] = processes.read_process_ids(thread_id)[0]
        return self._process_ids[thread_id]

    def _is_record_bytecode(self, path: str) -> bool:
        """Python trusts a `.pyc` after an edit of the same size within a second, and then does not open the source."""
        directory, separator, name = path.rpartition("/__pycache__/")
        return bool(separator) and ".pyc" in name and self._log.classify_path(directory) is PathClass.DATA

    def _is_substitutable(self, path: str) -> bool:
        assert self._redirector
        overlay = self._redirector.overlay
        return not overlay.is_empty and (
            self._log.classify_path(path) is PathClass.DATA or overlay.locate_path(path) != path
        )


def normalize_path(path: str) -> str:
    """Return the absolute `path` without `.` and `..`. A `..` after a symbolic link refers to the target's parent."""
    if "/.." in path and not path.startswith("/proc/"):
        head, separator, tail = f"{path}/".rpartition("/../")
        path = f"{os.path.realpath(head + separator)}/{tail}" if separator else path
    return "/" + os.path.normpath(path).lstrip("/")
