"""Report file accesses and connections from Python, where the tracer is unavailable and while preloading."""

import builtins
import errno
import glob
import io
import os
import socket
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from claimbook.runner.python.patching import observe_calls
from claimbook.runner.python.state import ProcessState

_MAX_PATH_LENGTH = 4096


class FileHooks:
    """Audit events cover opening and listing. Python raises none for `stat`, so those functions are wrapped."""

    def __init__(self, state: ProcessState) -> None:
        self._state = state
        self._bound_sockets = weakref.WeakSet[socket.socket]()
        self._redirections: dict[str, str] = {}

    def install_hooks(self) -> None:
        """Add the hooks to this process."""
        handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "os.listdir": self._on_listing,
            "os.scandir": self._on_listing,
            "os.mkdir": lambda path, mode, directory: self._report_change("creation", path, directory),
            "os.remove": lambda path, directory: self._report_change("removal", path, directory),
            "os.rmdir": lambda path, directory: self._report_change("removal", path, directory),
            "os.symlink": lambda target, path, directory: self._report_change("symlink", path, directory),
            "os.truncate": lambda path, size: self._on_open(path, None, os.O_WRONLY),
            "os.rename": lambda *arguments: self._on_link(*arguments, is_move=True),
            "os.link": lambda *arguments: self._on_link(*arguments, is_move=False),
            "sqlite3.connect": self._on_database,
            "socket.bind": lambda connection, address: self._bound_sockets.add(connection),
            "socket.connect": self._on_connection,
            "socket.sendto": self._on_connection,
            "socket.sendmsg": self._on_connection,
        }
        for event, handler in handlers.items():
            self._state.add_audit_handler([event], self._skip_if_traced(handler))
        for name in ("stat", "lstat", "access", "readlink"):
            observe_calls(os, name, self._on_probe)
        # The audit event of `os.open` omits the directory that a name is relative to.
        observe_calls(os, "open", self._on_relative_open)
        # Python 3.13 holds its own reference to lstat, for `Path.glob`.
        if hasattr(globber := getattr(glob, "_StringGlobber", None), "lstat"):
            observe_calls(globber, "lstat", self._on_probe)

    def redirect_outside_writes(self) -> None:
        """Make `open` use a private copy of each file outside the task's workspace that it would change."""
        original_open = io.open

        def open_redirected(file: Any, mode: str = "r", *arguments: Any, **keywords: Any) -> Any:
            if self._state.is_observing and "opener" not in keywords:
                with self._state.suspend_hooks():
                    if (path := self._get_path(file)) and path not in self._redirections and set(mode) & set("wax+"):
                        self._redirections[path] = self._state.send_request("redirection", path)
                file = self._redirections.get(path) or file
            return original_open(file, mode, *arguments, **keywords)

        builtins.open = io.open = open_redirected

    def _skip_if_traced(self, handler: Callable[..., None]) -> Callable[..., None]:
        return lambda *arguments: None if self._state.config.is_traced else handler(*arguments)

    def _on_open(self, name: Any, mode: str | None, flags: int, directory: int | None = None) -> None:
        if path := self._get_path(name, directory):
            self._send_access("open", path, flags)

    def _on_relative_open(self, path: Any, flags: int, mode: int = 0, *, dir_fd: int | None = None) -> None:
        if dir_fd is not None and self._state.is_observing and not self._state.config.is_traced:
            with self._state.suspend_hooks():
                self._on_open(path, None, flags, dir_fd)

    def _on_probe(self, path: Any = None, *_: Any, dir_fd: int | None = None, **__: Any) -> None:
        if not self._state.config.is_traced and self._state.is_observing:
            with self._state.suspend_hooks():
                if absolute_path := self._get_path(path, dir_fd):
                    self._send_access("probe", absolute_path)

    def _on_listing(self, name: Any) -> None:
        if path := self._get_path(_get_descriptor_path(name) if isinstance(name, int) else name or "."):
            self._send_access("listing", path)

    def _report_change(self, operation: str, name: Any, directory: int) -> None:
        if path := self._get_path(name, directory):
            self._send_access(operation, path)

    def _on_link(
        self, source: Any, target: Any, source_directory: int, target_directory: int, *, is_move: bool
    ) -> None:
        source_path, target_path = self._get_path(source, source_directory), self._get_path(target, target_directory)
        if source_path and target_path:
            self._send_access("move" if is_move else "link", source_path, target_path)

    def _on_database(self, name: Any) -> None:
        from urllib.parse import unquote, urlsplit

        # SQL can attach other files.
        self._state.send_request("unobserved")
        text = os.fsdecode(name)
        text = unquote(urlsplit(text).path) if text.startswith("file:") else text
        if text != ":memory:" and (path := self._get_path(text)):
            self._send_access("open", path, os.O_RDONLY if os.path.exists(path) else os.O_RDWR | os.O_CREAT)
            self._send_access("probe", f"{path}-wal")

    def _on_connection(self, connection: object, address: Any) -> None:
        if address is None:
            return
        own_addresses = set()
        for bound_socket in list(self._bound_sockets):
            with suppress(OSError):
                own_addresses.add(_split_address(bound_socket.getsockname()))
        for host, port in own_addresses:
            self._state.send_once("binding", host, port)
        self._state.send_once("connection", *_split_address(address))

    def _send_access(self, operation: str, *arguments: object) -> None:
        if not self._state.send_request("access", operation, *arguments):
            reason = "without the tracer, only the first seed can change a path outside the record's root in this way"
            raise PermissionError(errno.EACCES, reason, arguments[0])

    def _get_path(self, name: Any, directory: int | None = None) -> str:
        """Return the absolute path, or "" for what is no path or is covered by the version of Python or a package."""
        if not isinstance(name, str | bytes | os.PathLike):
            return ""
        text = os.fsdecode(name)
        if not text or "\0" in text or len(text) > _MAX_PATH_LENGTH:
            return ""
        if directory is not None and directory >= 0:
            text = os.path.join(_get_descriptor_path(directory) or os.devnull, text)
        # Going up from a symbolic link leads somewhere else than dropping a name does.
        path = os.path.realpath(text) if ".." in text.split("/") else os.path.abspath(text)
        return "" if self._state.classifier.is_library_path(path) else path


def _split_address(address: Any) -> tuple[str, int | None]:
    return (str(address[0]), address[1]) if isinstance(address, tuple) else (os.fsdecode(address), None)


def _get_descriptor_path(descriptor: int) -> str:
    import fcntl

    with suppress(OSError):
        if get_path_command := getattr(fcntl, "F_GETPATH", None):
            return os.fsdecode(fcntl.fcntl(descriptor, get_path_command, bytes(1024)).partition(b"\0")[0])
        return os.readlink(f"/proc/self/fd/{descriptor}")
    return ""
