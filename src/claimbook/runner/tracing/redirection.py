"""Perform an isolated task's system calls on its overlay, in the supervisor, and hand the results back."""

import ctypes
import errno
import os
from collections.abc import Sequence

from claimbook.runner.tracing import seccomp
from claimbook.runner.tracing.overlay import Overlay
from claimbook.runner.tracing.seccomp import Listener, Notification
from claimbook.runner.tracing.syscalls import Operation, Syscall

_READ_OPERATIONS = (Operation.PROBE, Operation.CHANGE_DIRECTORY, Operation.EXTENDED_ATTRIBUTE)
_FOLLOWING_OPERATIONS = (*_READ_OPERATIONS, Operation.OPEN, Operation.TRUNCATE, Operation.SET_METADATA)
_NON_FOLLOWING_NAMES = ("lstat", "readlink", "readlinkat", "lchown")
_STATX_SIZE, _MAX_LINK_SIZE, _TIMES_SIZE = 256, 4096, 32


class Redirector:
    """Answers the calls that touch `overlay`. All others continue in the task's own process."""

    def __init__(self, listener: Listener, overlay: Overlay) -> None:
        self._listener, self.overlay = listener, overlay

    def redirect_call(
        self, notification: Notification, paths: Sequence[str], flags: int, *, is_forced: bool
    ) -> int | None:
        """Return the result of the call, which is a negated `errno` for a failure, or None to let it continue.

        Args:
            paths: The call's absolute paths, as the task sees them.
            flags: The value of the call's `flags` argument.
            is_forced: Whether a path is relative to a directory in the overlay, so that the call cannot continue.
        """
        syscall = notification.syscall
        assert syscall
        is_write = syscall.operation not in _READ_OPERATIONS and (
            syscall.operation is not Operation.OPEN or is_writing(flags)
        )
        if syscall.name.endswith(("setxattr", "removexattr")):
            return -errno.ENOTSUP
        if not is_write and self.overlay.is_empty:
            return None
        # The kernel would not follow a link that exists only in the overlay.
        is_forced = is_forced or any(map(self.overlay.is_overlaid, paths))
        paths = [self.overlay.resolve_links(path, follows_last=_follows_links(syscall, flags)) for path in paths]
        try:
            if syscall.operation is Operation.CHANGE_DIRECTORY:
                self.overlay.prepare_working_directory(paths[0])
                return None
            locations = self._prepare_locations(syscall, paths, flags)
            if locations == paths and not is_forced:
                return None
            return self._perform_call(notification, syscall, locations, flags)
        except OSError as error:
            return -(error.errno or errno.EIO)

    def _prepare_locations(self, syscall: Syscall, paths: Sequence[str], flags: int) -> list[str]:
        overlay, path = self.overlay, paths[0]
        exists = os.path.lexists(overlay.locate_path(path))
        match syscall.operation:
            case Operation.OPEN if os.path.isdir(overlay.locate_path(path)):
                return [overlay.prepare_listing(path)]
            case Operation.OPEN if is_writing(flags) and (exists or flags & os.O_CREAT):
                is_private = bool(flags & os.O_EXCL)
                return [overlay.prepare_change(path, keeps_content=not flags & os.O_TRUNC, is_private=is_private)]
            case Operation.MAKE_DIRECTORY | Operation.MAKE_NODE | Operation.SYMLINK if not exists:
                is_private = syscall.operation is not Operation.SYMLINK and not flags & 0o077
                return [overlay.prepare_change(path, keeps_content=False, is_private=is_private)]
            case Operation.REMOVE if exists:
                return [overlay.prepare_removal(path)]
            case Operation.RENAME | Operation.LINK if exists:
                return [overlay.prepare_change(path, keeps_content=True) for path in paths]
            case Operation.SET_METADATA if os.path.isdir(path) and not overlay.is_overlaid(path):
                return [overlay.prepare_placeholder(path)]
            case Operation.TRUNCATE | Operation.SET_METADATA if exists:
                return [overlay.prepare_change(path, keeps_content=True)]
        return list(map(overlay.locate_path, paths))

    def _perform_call(self, notification: Notification, syscall: Syscall, locations: list[str], flags: int) -> int:
        listener, thread_id, arguments = self._listener, notification.thread_id, list(notification.arguments)
        if syscall.operation is Operation.EXTENDED_ATTRIBUTE:
            return -errno.ENOTSUP
        if syscall.operation is Operation.OPEN:
            mode = arguments[syscall.paths[0][1] + (1 if syscall.flags is None else 2)]
            # A named pipe must not block the supervisor.
            descriptor = os.open(
                locations[0], flags | os.O_NONBLOCK, 0o666 if syscall.name == "openat2" else mode & 0o7777
            )
            try:
                if not flags & (os.O_NONBLOCK | os.O_PATH):
                    os.set_blocking(descriptor, True)
                return listener.add_descriptor(notification, descriptor, flags)
            finally:
                os.close(descriptor)
        strings = {index: location for (_, index), location in zip(syscall.paths, locations, strict=True)}
        if syscall.operation is Operation.SYMLINK:
            strings[0] = listener.read_string(thread_id, arguments[0])
        buffers = {index: ctypes.create_string_buffer(os.fsencode(text)) for index, text in strings.items()}
        remote_buffer = 0 if syscall.buffer is None else arguments[syscall.buffer]
        if syscall.buffer is not None and remote_buffer:
            is_input = syscall.operation is Operation.SET_METADATA
            content = listener.read_memory(thread_id, remote_buffer, _TIMES_SIZE) if is_input else b""
            buffers[syscall.buffer] = ctypes.create_string_buffer(content, _MAX_LINK_SIZE)
            if syscall.name.startswith("readlink"):
                arguments[syscall.buffer + 1] = min(arguments[syscall.buffer + 1], _MAX_LINK_SIZE)
        for index, buffer in buffers.items():
            arguments[index] = ctypes.addressof(buffer)
        result = seccomp.invoke_syscall(notification.number, arguments)
        if syscall.buffer is not None and syscall.operation is Operation.PROBE:
            size = result or (_STATX_SIZE if syscall.name == "statx" else listener.architecture.stat_size)
            listener.write_memory(thread_id, remote_buffer, buffers[syscall.buffer].raw[:size])
        return result


def is_writing(open_flags: int) -> bool:
    """Whether an open with `open_flags` can change the file."""
    return bool(open_flags & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC))


def _follows_links(syscall: Syscall, flags: int) -> bool:
    if syscall.operation not in _FOLLOWING_OPERATIONS or syscall.name in _NON_FOLLOWING_NAMES:
        return False
    return not flags & (os.O_NOFOLLOW if syscall.operation is Operation.OPEN else seccomp.AT_SYMLINK_NOFOLLOW)
