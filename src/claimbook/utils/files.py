"""Atomic file writes, record locks, directory traversal and change detection."""

import errno
import fcntl
import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from claimbook.errors import ConcurrentEditError, FileWriteError, FormatError
from claimbook.utils import atomic_rename

STATE_DIRECTORY = ".claimbook"
_LOCK_POLL_SECONDS = 0.05
# The coarsest timestamp resolution among common file systems is two seconds.
_TIMESTAMP_RESOLUTION_NS = 2_000_000_000
_BATCH_SIZE = 256
_WRITER_THREAD_COUNT = 16
_RETRY_DELAYS = (0.05, 0.1, 0.2, 0.4)

Result = TypeVar("Result")


def hash_bytes(data: bytes) -> str:
    """Return the first 32 hexadecimal digits of the SHA-256 of `data`."""
    return hashlib.sha256(data).hexdigest()[:32]


def get_stat_signature(status: os.stat_result) -> str:
    """Return a string that changes whenever the file does, or "" if `status` is too recent to be reliable."""
    if time.time_ns() - status.st_ctime_ns < _TIMESTAMP_RESOLUTION_NS:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def walk_files(root: Path, directory: str, suffix: str, *, skip: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield the root-relative path and directory entry of each file under a directory, excluding dotfiles.

    Args:
        root: The record's root.
        directory: The directory to traverse, relative to `root`. A missing directory yields nothing.
        suffix: Only file names with this ending are yielded.
        skip: The root-relative path of one file or directory to exclude.
    """
    pending, visited = [directory], {os.path.realpath(root / directory)}
    while pending:
        current = pending.pop()
        try:
            items = sorted(os.scandir(root / current), key=lambda item: item.name)
        except (FileNotFoundError, NotADirectoryError):
            continue
        for item in items:
            path = f"{current}/{item.name}"
            if item.name.startswith(".") or path == skip:
                continue
            if not item.is_dir():
                if item.name.endswith(suffix):
                    yield path, item
            elif not item.is_symlink():
                pending.append(path)
            elif (real_path := os.path.realpath(item)) not in visited:
                visited.add(real_path)
                pending.append(path)


def decode_text(data: bytes) -> str:
    """Decode UTF-8 `data`, dropping a byte-order mark and preserving line endings.

    Raises:
        FormatError: `data` is not valid UTF-8.
    """
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FormatError(line, "this is not UTF-8 text. Save the file as UTF-8.") from None


def write_file(
    path: Path, content: bytes | str, *, replace: bool = True, durable: bool = True, expected: bytes | None = None
) -> None:
    """Write a file atomically, creating its parent directories.

    Args:
        path: The destination.
        content: The file's content. A string is encoded as UTF-8.
        replace: Whether an existing file may be overwritten.
        durable: Whether to fsync, preserve the file mode and follow a symlink. Pass False for reproducible output.
        expected: The content from which `content` was derived. If given, no other content is overwritten.
        expected: The old content of destinations, as in `write_file`.

    Raises:
        ConcurrentEditError: A file's content is not as `expected`. The files before it have been written.
        ConcurrentEditError: The file's content is no longer `expected`.
        FileExistsError: `replace` is False and `path` exists.
        FileWriteError: The file system rejected the write.
    """
    temporary_file = _TemporaryFile(path, durable)
    try:
        temporary_file.write_content(content.encode() if isinstance(content, str) else content)
        temporary_file.commit_file(replace, expected)
    finally:
        temporary_file.remove_file()


def write_files(
    contents: Sequence[tuple[Path, bytes]], *, replace: bool = True, expected: Mapping[Path, bytes] | None = None
) -> None:
    """Write files atomically and in order. Their fsync and unlink calls, which dominate, run concurrently.

    Args:
        contents: The destination and content of each file.
        replace: Whether an existing file may be overwritten.
        expected: The old content of destinations, as in `write_file`.

    Raises:
        ConcurrentEditError: A file's content is not as `expected`. The files before it have been written.
        FileExistsError: `replace` is False and a destination exists.
        FileWriteError: The file system rejected a write.
    """
    from concurrent.futures import ThreadPoolExecutor

    for start in range(0, len(contents), _BATCH_SIZE):
        batch = {_TemporaryFile(path, durable=True): data for path, data in contents[start : start + _BATCH_SIZE]}
        try:
            with ThreadPoolExecutor(_WRITER_THREAD_COUNT) as pool:
                list(pool.map(_TemporaryFile.write_content, batch, batch.values()))
            for temporary_file in batch:
                temporary_file.commit_file(replace, (expected or {}).get(temporary_file.path))
        finally:
            with ThreadPoolExecutor(_WRITER_THREAD_COUNT) as pool:
                list(pool.map(_TemporaryFile.remove_file, [file for file in batch if not file.is_consumed]))


class _TemporaryFile:
    """A file's new content, under a temporary name in the same directory."""

    def __init__(self, path: Path, durable: bool) -> None:
        self.path, self.durable = path, durable
        # A user's symlink is preserved; generated output is never written through one.
        self.target_path = os.path.realpath(path) if durable else os.fspath(path)
        self.directory = os.path.dirname(self.target_path) or "."
        self.temporary_path = f"{self.directory}/.claimbook-{os.urandom(8).hex()}.tmp"
        self.is_consumed = False

    def write_content(self, data: bytes) -> None:
        try:
            if not os.path.isdir(self.directory):
                os.makedirs(self.directory, exist_ok=True)
            with open(self.temporary_path, "xb") as stream:
                stream.write(data)
                if self.durable:
                    stream.flush()
                    _copy_file_mode(self.target_path, stream.fileno())
                    os.fsync(stream.fileno())
        except OSError as error:
            raise self._make_write_error(error) from None

    def commit_file(self, replace: bool, expected: bytes | None) -> None:
        try:
            if expected is not None:
                if atomic_rename.replace_if_unchanged(self.temporary_path, self.target_path, expected):
                    return
                raise ConcurrentEditError(
                    f"another program is writing {self.path}, so it was not overwritten. Run the command again."
                )
            if replace:
                os.replace(self.temporary_path, self.target_path)
            self.is_consumed = replace or atomic_rename.rename_if_absent(self.temporary_path, self.target_path)
        except OSError as error:
            raise self._make_write_error(error) from None
        if not self.is_consumed:
            raise FileExistsError(errno.EEXIST, "cannot create the file, because it already exists", str(self.path))

    def remove_file(self) -> None:
        if not self.is_consumed:
            with suppress(OSError):
                os.unlink(self.temporary_path)

    def _make_write_error(self, error: OSError) -> FileWriteError:
        return FileWriteError(f"cannot write {self.path}: {error.strerror}. The file is unchanged.")


def retry_concurrent_edit(edit_files: Callable[[], Result]) -> Result:
    """Call `edit_files`, which must read its files anew, until it does not raise ConcurrentEditError.

    Raises:
        ConcurrentEditError: Every attempt raised it.
    """
    for delay in _RETRY_DELAYS:
        with suppress(ConcurrentEditError):
            return edit_files()
        time.sleep(delay)
    return edit_files()


def move_file(source: Path, target: Path) -> None:
    """Rename `source` to `target` atomically, creating the parent directories of `target`.

    Raises:
        FileWriteError: `target` exists, or the file system rejected the rename.
    """
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if not atomic_rename.rename_if_absent(str(source), str(target)):
            raise FileWriteError(f"cannot move {source} to {target}: the target already exists.")
    except OSError as error:
        raise FileWriteError(f"cannot move {source} to {target}: {error.strerror}. The file is unchanged.") from None


def remove_temporary_files(directory: Path) -> None:
    """Remove the temporary files of killed writes. The caller must hold the lock that guards `directory`."""
    with suppress(OSError):
        for name in os.listdir(directory):
            if name.startswith(".claimbook-") and name.endswith(".tmp"):
                os.unlink(directory / name)


def _copy_file_mode(source_path: str, descriptor: int) -> None:
    if os.path.exists(source_path):
        os.fchmod(descriptor, stat.S_IMODE(os.stat(source_path).st_mode))


def get_state_directory(root: Path) -> Path:
    """Return the git-ignored directory under `root` for the database, locks and caches, creating it if needed."""
    directory = root / STATE_DIRECTORY
    if not (directory / ".gitignore").exists():
        write_file(directory / ".gitignore", "*\n", durable=False)
    return directory


@contextmanager
def acquire_lock(
    root: Path, name: str, *, on_blocked: Callable[[], None] | None = None, on_wait: Callable[[], None] | None = None
) -> Iterator[None]:
    """Block until the exclusive lock `name` of the record at `root` is held. It is released if the process dies.

    Args:
        root: The record's root directory.
        name: The name of the lock.
        on_blocked: Called once if another process holds the lock.
        on_wait: Called several times a second until the lock is free.
    """
    with open(get_state_directory(root) / f"{name}.lock", "ab") as stream:
        while True:
            try:
                fcntl.flock(stream, fcntl.LOCK_EX | (fcntl.LOCK_NB if on_blocked or on_wait else 0))
                break
            except BlockingIOError:
                if on_blocked:
                    on_blocked()
                    on_blocked = None
                if on_wait:
                    on_wait()
                    time.sleep(_LOCK_POLL_SECONDS)
        yield
