"""Linux's seccomp user notification: a filter suspends a system call until the listener lets it continue.

It needs Linux 5.9 and no privilege. The filter is inherited by every thread and descendant, and cannot be removed.
"""

import ctypes
import errno
import fcntl
import os
import select
import signal
import socket
import struct
import sys
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from claimbook.runner.tracing.syscalls import ARCHITECTURES, ISOLATION_OPERATIONS, Architecture, Operation, Syscall

TRACER_VARIABLE = "CLAIMBOOK_TRACER"
AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_EMPTY_PATH = -100, 0x100, 0x200, 0x1000
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 36, 38

_MIN_KERNEL_VERSION = (5, 9)
_LOAD_WORD, _JUMP_IF_EQUAL, _JUMP_IF_AT_LEAST, _JUMP_IF_BITS_SET, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _NOTIFY, _FAIL_WITH_ENOSYS = 0x7FFF0000, 0x7FC00000, 0x00050000 | errno.ENOSYS
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_X32_SYSCALL_BIT, _IO_URING_SETUP = 0x40000000, 425
# SPEC_ALLOW avoids the slow speculation mitigations that some kernels apply to every filtered process.
_SET_MODE_FILTER, _SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 1, 4, 8, 32
_IOCTL_RECEIVE, _IOCTL_SEND, _IOCTL_ADD_DESCRIPTOR, _IOCTL_SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_CONTINUE, _SYNC_WAKE_UP = 1, 1
_NOTIFICATION, _RESPONSE, _DESCRIPTOR_REQUEST = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI"), struct.Struct("QIIII")
_PAGE_SIZE = 4096

_libc = ctypes.CDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long


class Notification(NamedTuple):
    """A suspended system call. `syscall` is None for one of a foreign architecture, such as a 32-bit program's."""

    id: int
    thread_id: int
    number: int
    syscall: Syscall | None
    arguments: tuple[int, ...]


@cache
def get_architecture() -> Architecture | None:
    """Return the constants for this machine, or None if the tracer does not support it."""
    is_supported = sys.platform == "linux" and sys.maxsize > 2**32
    return ARCHITECTURES.get(os.uname().machine) if is_supported else None


def set_process_option(option: int, value: int) -> None:
    """Call `prctl` on Linux, and do nothing elsewhere."""
    if sys.platform == "linux":
        _libc.prctl(option, ctypes.c_ulong(value), ctypes.c_ulong(0), ctypes.c_ulong(0), ctypes.c_ulong(0))


def invoke_syscall(number: int, arguments: list[int]) -> int:
    """Make a system call in this process, and return its result.

    Raises:
        OSError: If it fails.
    """
    result = int(_libc.syscall(ctypes.c_long(number), *map(ctypes.c_ulong, arguments)))
    if result < 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    return result


def install_filter(*, is_isolated: bool) -> int:
    """Suspend this process's file system calls from now on, and return the descriptor of the listener.

    Args:
        is_isolated: Whether to suspend the calls that only change metadata too.

    Raises:
        OSError: If the kernel refuses, as it does when an ancestor already has a listener.
    """
    architecture = get_architecture()
    assert architecture
    instructions = build_filter(architecture, is_isolated)
    code = ctypes.create_string_buffer(instructions)
    program = ctypes.create_string_buffer(struct.pack("HP", len(instructions) // 8, ctypes.addressof(code)))
    set_process_option(_PR_SET_NO_NEW_PRIVS, 1)
    flags, address = _NEW_LISTENER | _SPEC_ALLOW, ctypes.addressof(program)
    # From Linux 5.19, a signal need not interrupt a call that the listener is handling.
    with suppress(OSError):
        return invoke_syscall(architecture.seccomp_number, [_SET_MODE_FILTER, flags | _WAIT_KILLABLE_RECV, address])
    return invoke_syscall(architecture.seccomp_number, [_SET_MODE_FILTER, flags, address])


def build_filter(architecture: Architecture, is_isolated: bool) -> bytes:
    """Return the classic BPF program that selects the calls to suspend."""
    # io_uring would open files without a system call. Libraries fall back to plain calls when it is missing.
    instructions = [
        (_LOAD_WORD, 0, 0, _ARCHITECTURE_OFFSET),
        *[(_JUMP_IF_EQUAL, 1, 0, architecture.audit_code), (_RETURN, 0, 0, _NOTIFY)],
        (_LOAD_WORD, 0, 0, _NUMBER_OFFSET),
        *[(_JUMP_IF_AT_LEAST, 0, 1, _X32_SYSCALL_BIT), (_RETURN, 0, 0, _NOTIFY)],
        *[(_JUMP_IF_EQUAL, 0, 1, _IO_URING_SETUP), (_RETURN, 0, 0, _FAIL_WITH_ENOSYS)],
    ]
    for number, syscall in architecture.syscalls.items():
        if is_isolated or syscall.operation not in ISOLATION_OPERATIONS:
            block = _build_block(syscall)
            instructions += [(_JUMP_IF_EQUAL, 0, len(block), number), *block]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*instructions, (_RETURN, 0, 0, _ALLOW)])


def _build_block(syscall: Syscall) -> list[tuple[int, int, int, int]]:
    notify, allow = (_RETURN, 0, 0, _NOTIFY), (_RETURN, 0, 0, _ALLOW)
    if syscall.operation is Operation.PROBE and syscall.flags is not None:
        # This is `fstat` of a descriptor that is already open.
        load_flags = (_LOAD_WORD, 0, 0, _ARGUMENTS_OFFSET + 8 * syscall.flags)
        return [load_flags, (_JUMP_IF_BITS_SET, 0, 1, AT_EMPTY_PATH), allow, notify]
    if syscall.name == "sendto":
        # Without an address, this is `send` on a connected socket.
        return [(_LOAD_WORD, 0, 0, _ARGUMENTS_OFFSET + 8 * 5), (_JUMP_IF_EQUAL, 0, 1, 0), allow, notify]
    return [notify]


class Listener:
    """Receives and answers the suspended calls of one filter. It owns `descriptor`."""

    def __init__(self, descriptor: int) -> None:
        architecture = get_architecture()
        assert architecture
        self.descriptor, self.architecture = descriptor, architecture
        self._buffer = ctypes.create_string_buffer(_PAGE_SIZE)
        self._local_vector = (ctypes.c_size_t * 2)(ctypes.addressof(self._buffer), _PAGE_SIZE)
        self._remote_vector = (ctypes.c_size_t * 2)()
        # From Linux 6.6, this keeps both sides on one core, which makes a round trip several times faster.
        with suppress(OSError):
            fcntl.ioctl(descriptor, _IOCTL_SET_FLAGS, _SYNC_WAKE_UP)

    def receive_notification(self) -> Notification | None:
        """Return the next suspended call, or None if its thread has been interrupted meanwhile."""
        data = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(self.descriptor, _IOCTL_RECEIVE, data)
        except OSError:
            return None
        identifier, thread_id, _, number, audit_code, _, *arguments = _NOTIFICATION.unpack(data)
        syscall = self.architecture.syscalls.get(number) if audit_code == self.architecture.audit_code else None
        return Notification(identifier, thread_id, number, syscall, tuple(arguments))

    def send_response(self, notification: Notification, result: int | None = None) -> None:
        """Let the call continue, or make it return `result`, which is a negated `errno` for a failure."""
        fields = (0, 0, _CONTINUE) if result is None else (max(result, 0), min(result, 0), 0)
        with suppress(OSError):
            fcntl.ioctl(self.descriptor, _IOCTL_SEND, bytearray(_RESPONSE.pack(notification.id, *fields)))

    def add_descriptor(self, notification: Notification, descriptor: int, open_flags: int) -> int:
        """Duplicate `descriptor` into the suspended process, and return its number there."""
        request = _DESCRIPTOR_REQUEST.pack(notification.id, 0, descriptor, 0, open_flags & os.O_CLOEXEC)
        return int(fcntl.ioctl(self.descriptor, _IOCTL_ADD_DESCRIPTOR, bytearray(request)))

    def read_memory(self, thread_id: int, address: int, size: int) -> bytes:
        """Return up to `size` bytes, and at most one page, of another process's memory.

        Raises:
            OSError: If the address is invalid, the process has ended, or its memory may not be read.
        """
        self._remote_vector[:] = [address, size]
        count = _libc.process_vm_readv(thread_id, self._local_vector, 1, self._remote_vector, 1, 0)
        if count < 0:
            raise OSError(ctypes.get_errno(), "cannot read the memory of a traced process")
        return ctypes.string_at(self._buffer, count)

    def read_string(self, thread_id: int, address: int) -> str:
        """Return the null-terminated string at `address` in another process. It raises as `read_memory` does."""
        chunks = []
        while True:
            # A read must not cross into the next page, which may be unmapped.
            size = min(_PAGE_SIZE - address % _PAGE_SIZE, 512)
            chunk, terminator, _ = self.read_memory(thread_id, address, size).partition(b"\0")
            chunks.append(chunk)
            if terminator:
                return os.fsdecode(b"".join(chunks))
            address += size

    def write_memory(self, thread_id: int, address: int, data: bytes) -> None:
        """Write `data`, which is at most one page, to another process's memory."""
        ctypes.memmove(self._buffer, data, len(data))
        self._remote_vector[:] = [address, len(data)]
        if _libc.process_vm_writev(thread_id, self._local_vector, 1, self._remote_vector, 1, 0) < 0:
            raise OSError(errno.EFAULT, os.strerror(errno.EFAULT))


def is_tracer_available() -> bool:
    """Whether the tracer is enabled and works here, which is tested on a forked child."""
    if os.environ.get(TRACER_VARIABLE, "").lower() == "off" or not get_architecture():
        return False
    major, minor = os.uname().release.replace("-", ".").split(".")[:2]
    if not (major.isdigit() and minor.isdigit()) or (int(major), int(minor)) < _MIN_KERNEL_VERSION:
        return False
    parent_end, child_end = socket.socketpair()
    if not (pid := os.fork()):
        try:
            socket.send_fds(child_end, [b"\0"], [install_filter(is_isolated=False)])
            os.access(os.devnull, os.F_OK)
        finally:
            os._exit(0)
    child_end.close()
    with parent_end:
        descriptors = socket.recv_fds(parent_end, 1, 1)[1]
    try:
        return bool(descriptors) and _read_test_path(Listener(descriptors[0])) == os.devnull
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _read_test_path(listener: Listener) -> str:
    try:
        if select.select([listener.descriptor], [], [], 10)[0]:
            notification = listener.receive_notification()
            if notification and notification.syscall:
                os.readlink(f"/proc/{notification.thread_id}/cwd")
                return listener.read_string(
                    notification.thread_id, notification.arguments[notification.syscall.paths[0][1]]
                )
        return ""
    except OSError:
        return ""
    finally:
        os.close(listener.descriptor)
