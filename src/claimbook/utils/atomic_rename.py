"""Renames that cannot overwrite what another process has just written.

Linux provides them through `renameat2`. On other systems, and on file systems that lack its flags, the target is tested
immediately before an ordinary rename.
"""

import errno
import fcntl
import os
import signal
from collections.abc import Callable
from functools import cache

_AT_FDCWD = -100
_RENAME_NOREPLACE, _RENAME_EXCHANGE = 1, 2


def rename_if_absent(source: str, target: str) -> bool:
    """Rename `source` to `target` unless `target` exists, and return whether it was renamed."""
    try:
        if not _rename_with_flag(source, target, _RENAME_NOREPLACE):
            if os.path.lexists(target):
                return False
            os.replace(source, target)
    except FileExistsError:
        return False
    return True


def replace_if_unchanged(source: str, target: str, expected: bytes) -> bool:
    """Rename `source` over `target` if the content of `target` is `expected`, and return whether it was renamed.

    The caller must remove `source` afterwards. If it exists, it has whichever content `target` does not.
    """
    try:
        with open(target, "rb") as stream:
            if stream.read() != expected:
                return False
        if not _rename_with_flag(source, target, _RENAME_EXCHANGE):
            os.replace(source, target)
            return True
    except FileNotFoundError:
        return False
    # `source` is now the displaced file. A save that began after the comparison above is in it, or still has it open.
    with open(source, "rb") as stream:
        is_unchanged = not _is_open_for_writing(stream.fileno()) and stream.read() == expected
    if not is_unchanged:
        _rename_with_flag(source, target, _RENAME_EXCHANGE)
    return is_unchanged


def _is_open_for_writing(descriptor: int) -> bool:
    """Test for a writer by requesting a read lease, which the kernel refuses with EAGAIN while one exists."""
    try:
        # The default signal for a broken lease, SIGIO, would terminate this process.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return error.errno == errno.EAGAIN
    return False


def _rename_with_flag(source: str, target: str, flag: int) -> bool:
    """Call `renameat2`. Return False if the system or file system does not support `flag`."""
    import ctypes

    if not (renameat2 := _load_renameat2()):
        return False
    if renameat2(_AT_FDCWD, os.fsencode(source), _AT_FDCWD, os.fsencode(target), flag) == 0:
        return True
    error_number = ctypes.get_errno()
    if error_number in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
        return False
    raise OSError(error_number, os.strerror(error_number), target)


@cache
def _load_renameat2() -> Callable[..., int] | None:
    import ctypes

    return getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
