"""The system calls that the tracer intercepts on x86-64 and AArch64, and the position of their arguments."""

from enum import Enum, auto
from typing import NamedTuple


class Operation(Enum):
    OPEN = auto()
    PROBE = auto()
    CHANGE_DIRECTORY = auto()
    LIST = auto()
    EXECUTE = auto()
    MAKE_DIRECTORY = auto()
    MAKE_NODE = auto()
    REMOVE = auto()
    RENAME = auto()
    LINK = auto()
    SYMLINK = auto()
    TRUNCATE = auto()
    SET_METADATA = auto()
    EXTENDED_ATTRIBUTE = auto()
    CONNECT = auto()
    BIND = auto()


class Syscall(NamedTuple):
    """One system call. Every integer but its two numbers is an index into its arguments."""

    name: str
    x86_64: int
    aarch64: int | None
    operation: Operation
    paths: tuple[tuple[int | None, int], ...] = ()
    """The directory descriptor, if there is one, and the path, for each path that it takes."""
    flags: int | None = None
    """The open flags, the `AT_` flags, a new directory's mode, or a socket address."""
    buffer: int | None = None
    """The buffer that it fills."""


_PATH, _PATH_AT = ((None, 0),), ((0, 1),)
_TWO_PATHS, _TWO_PATHS_AT = ((None, 0), (None, 1)), ((0, 1), (2, 3))

SYSCALLS = (
    Syscall("openat", 257, 56, Operation.OPEN, _PATH_AT, flags=2),
    Syscall("newfstatat", 262, 79, Operation.PROBE, _PATH_AT, flags=3, buffer=2),
    Syscall("statx", 332, 291, Operation.PROBE, _PATH_AT, flags=2, buffer=4),
    Syscall("open", 2, None, Operation.OPEN, _PATH, flags=1),
    Syscall("creat", 85, None, Operation.OPEN, _PATH),
    Syscall("openat2", 437, 437, Operation.OPEN, _PATH_AT, flags=2),
    Syscall("stat", 4, None, Operation.PROBE, _PATH, buffer=1),
    Syscall("lstat", 6, None, Operation.PROBE, _PATH, buffer=1),
    Syscall("access", 21, None, Operation.PROBE, _PATH),
    Syscall("faccessat", 269, 48, Operation.PROBE, _PATH_AT),
    Syscall("faccessat2", 439, 439, Operation.PROBE, _PATH_AT, flags=3),
    Syscall("readlink", 89, None, Operation.PROBE, _PATH, buffer=1),
    Syscall("readlinkat", 267, 78, Operation.PROBE, _PATH_AT, buffer=2),
    Syscall("chdir", 80, 49, Operation.CHANGE_DIRECTORY, _PATH),
    Syscall("getdents", 78, None, Operation.LIST),
    Syscall("getdents64", 217, 61, Operation.LIST),
    Syscall("execve", 59, 221, Operation.EXECUTE, _PATH),
    Syscall("execveat", 322, 281, Operation.EXECUTE, _PATH_AT),
    Syscall("mkdir", 83, None, Operation.MAKE_DIRECTORY, _PATH, flags=1),
    Syscall("mkdirat", 258, 34, Operation.MAKE_DIRECTORY, _PATH_AT, flags=2),
    Syscall("mknod", 133, None, Operation.MAKE_NODE, _PATH, flags=1),
    Syscall("mknodat", 259, 33, Operation.MAKE_NODE, _PATH_AT, flags=2),
    Syscall("unlink", 87, None, Operation.REMOVE, _PATH),
    Syscall("rmdir", 84, None, Operation.REMOVE, _PATH),
    Syscall("unlinkat", 263, 35, Operation.REMOVE, _PATH_AT, flags=2),
    Syscall("rename", 82, None, Operation.RENAME, _TWO_PATHS),
    Syscall("renameat", 264, 38, Operation.RENAME, _TWO_PATHS_AT),
    Syscall("renameat2", 316, 276, Operation.RENAME, _TWO_PATHS_AT),
    Syscall("link", 86, None, Operation.LINK, _TWO_PATHS),
    Syscall("linkat", 265, 37, Operation.LINK, _TWO_PATHS_AT),
    Syscall("symlink", 88, None, Operation.SYMLINK, ((None, 1),)),
    Syscall("symlinkat", 266, 36, Operation.SYMLINK, ((1, 2),)),
    Syscall("truncate", 76, 45, Operation.TRUNCATE, _PATH),
    Syscall("connect", 42, 203, Operation.CONNECT, flags=1),
    Syscall("sendto", 44, 206, Operation.CONNECT, flags=4),
    Syscall("bind", 49, 200, Operation.BIND, flags=1),
    Syscall("chmod", 90, None, Operation.SET_METADATA, _PATH),
    Syscall("fchmodat", 268, 53, Operation.SET_METADATA, _PATH_AT),
    Syscall("fchmodat2", 452, 452, Operation.SET_METADATA, _PATH_AT, flags=3),
    Syscall("chown", 92, None, Operation.SET_METADATA, _PATH),
    Syscall("lchown", 94, None, Operation.SET_METADATA, _PATH),
    Syscall("fchownat", 260, 54, Operation.SET_METADATA, _PATH_AT, flags=4),
    Syscall("utime", 132, None, Operation.SET_METADATA, _PATH, buffer=1),
    Syscall("utimes", 235, None, Operation.SET_METADATA, _PATH, buffer=1),
    Syscall("utimensat", 280, 88, Operation.SET_METADATA, _PATH_AT, flags=3, buffer=2),
    Syscall("setxattr", 188, 5, Operation.EXTENDED_ATTRIBUTE, _PATH),
    Syscall("lsetxattr", 189, 6, Operation.EXTENDED_ATTRIBUTE, _PATH),
    Syscall("getxattr", 191, 8, Operation.EXTENDED_ATTRIBUTE, _PATH),
    Syscall("lgetxattr", 192, 9, Operation.EXTENDED_ATTRIBUTE, _PATH),
    Syscall("listxattr", 194, 11, Operation.EXTENDED_ATTRIBUTE, _PATH),
    Syscall("llistxattr", 195, 12, Operation.EXTENDED_ATTRIBUTE, _PATH),
    Syscall("removexattr", 197, 14, Operation.EXTENDED_ATTRIBUTE, _PATH),
    Syscall("lremovexattr", 198, 15, Operation.EXTENDED_ATTRIBUTE, _PATH),
)
ISOLATION_OPERATIONS = (Operation.SET_METADATA, Operation.EXTENDED_ATTRIBUTE)
"""These say nothing about inputs, and are intercepted only to keep an isolated task from changing files."""


class Architecture(NamedTuple):
    """The constants of one processor architecture."""

    audit_code: int
    seccomp_number: int
    stat_size: int
    syscalls: dict[int, Syscall]


ARCHITECTURES = {
    "x86_64": Architecture(0xC000003E, 317, 144, {syscall.x86_64: syscall for syscall in SYSCALLS}),
    "aarch64": Architecture(
        0xC00000B7, 277, 128, {syscall.aarch64: syscall for syscall in SYSCALLS if syscall.aarch64 is not None}
    ),
}
