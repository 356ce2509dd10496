"""The files that a task reads and writes. Each input is fingerprinted when first used, so a later edit is noticed."""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from claimbook.fingerprints.contents import (
    DIRECTORY,
    REGULAR_FILE,
    SPECIAL_FILE,
    ContentHasher,
    expand_pattern,
    get_path_type,
    hash_items,
)
from claimbook.fingerprints.keys import ABSENT, METADATA_KINDS, UNSTABLE, InputKey, InputKind

# SQLite's readers create these beside a database. Only the write-ahead log can hold rows.
_SQLITE_SCRATCH_SUFFIXES, _SQLITE_LOG_SUFFIX = ("-shm", "-journal"), "-wal"
_MIN_ENTRIES_OF_LARGE_DIRECTORY = 100


class _Read(NamedTuple):
    fingerprint: str
    signature: tuple[int, ...]
    """Shows an edit during the run even if it is undone."""
    is_read_write: bool
    """Whether every open was for both reading and writing, which does not prove that the content was read."""


class _Probe(NamedTuple):
    path_type: str
    metadata: dict[InputKind, str]
    counts_size: bool


class FileUsage(NamedTuple):
    """The result of a `FileLog`, with absolute paths."""

    inputs: dict[InputKey, str]
    outputs: dict[str, str]
    created_paths: list[str]


class FileLog:
    """Receives each access to a data path just before it happens."""

    def __init__(self, hasher: ContentHasher) -> None:
        self.reads_special_file = False
        self.has_created_symlink = False
        self._hasher = hasher
        self._reads: dict[str, _Read] = {}
        self._probes: dict[str, _Probe] = {}
        self._listings: dict[str, list[str]] = {}
        self._trees: dict[str, tuple[str, Path, list[tuple[int, ...]]]] = {}
        self._created: set[str] = set()
        self._modified: set[str] = set()

    def copy_inputs(self) -> "FileLog":
        """Return a new log that starts with the inputs of this one."""
        duplicate = FileLog(self._hasher)
        duplicate._reads, duplicate._probes = dict(self._reads), dict(self._probes)
        duplicate._listings = dict(self._listings)
        # What a library creates on import is its own cache, and neither an input nor an output.
        duplicate._created = set(self._created)
        for path in self._created:
            duplicate._reads.pop(path, None)
            duplicate._probes.pop(path, None)
        return duplicate

    def is_created(self, path: str) -> bool:
        """Whether the task created `path` or replaced its content."""
        return path in self._created

    def record_open(self, path: str, flags: int, *, counts_size: bool = False) -> None:
        """Record that `path` is opened with the `os.open` flags `flags`."""
        if path in self._created or path.endswith(_SQLITE_SCRATCH_SUFFIXES):
            return
        mode, access = _get_mode(path), flags & os.O_ACCMODE
        if (
            path.endswith(_SQLITE_LOG_SUFFIX)
            or stat.S_ISDIR(mode)
            or flags & (os.O_DIRECTORY | getattr(os, "O_PATH", 0))
        ):
            self.record_probe(path)
        elif mode and flags & os.O_CREAT and flags & os.O_EXCL:
            self.record_probe(path, counts_size=counts_size)
        elif (not mode and flags & os.O_CREAT) or (mode and flags & os.O_TRUNC and os.access(path, os.W_OK)):
            self.record_creation(path)
        elif access == os.O_WRONLY:
            self._modified.add(path)
        else:
            self.record_read(path, is_read_write=access == os.O_RDWR)

    def record_read(self, path: str, *, is_read_write: bool = False) -> None:
        """Record that the content of `path`, or its absence, is used."""
        if path in self._created:
            return
        if read := self._reads.get(path):
            self._reads[path] = read._replace(is_read_write=read.is_read_write and is_read_write)
            return
        signature = get_change_signature(path)
        self._reads[path] = _Read(fingerprint := self._hasher.hash_file(path), signature, is_read_write)
        self.reads_special_file |= fingerprint == SPECIAL_FILE

    def record_probe(self, path: str, *, counts_size: bool = False) -> None:
        """Record a query of the metadata of `path`. With `counts_size`, its size is an input in any case."""
        if path in self._created or path.endswith(_SQLITE_SCRATCH_SUFFIXES):
            return
        if path.endswith(_SQLITE_LOG_SUFFIX):
            if path.removesuffix(_SQLITE_LOG_SUFFIX) not in self._created and path not in self._reads:
                self._reads[path] = _Read(self._hasher.hash_file(path), (), False)
        elif probe := self._probes.get(path):
            self._probes[path] = probe._replace(counts_size=probe.counts_size or counts_size)
        else:
            metadata = {kind: self._hasher.fingerprint_path(kind, path) for kind in METADATA_KINDS}
            self._probes[path] = _Probe(get_path_type(path), metadata, counts_size)

    def record_listing(self, directory: str) -> None:
        """Record that the names in `directory` are used."""
        if directory not in self._listings and directory not in self._created:
            try:
                self._listings[directory] = self._hasher.list_names(directory)
            except OSError:
                self.record_probe(directory)

    def record_tree(self, pattern: str, root: Path) -> None:
        """Record that the files that `pattern` matches, in the record at `root`, are declared inputs."""
        self._trees.setdefault(pattern, (self._hasher.hash_tree(pattern), root, _list_tree_signatures(pattern, root)))

    def record_creation(self, path: str) -> None:
        """Record that the task gives `path` new content that does not depend on the old."""
        self._created.add(path)
        self._modified.add(path)
        # HDF5 opens a file for reading and writing before it truncates it.
        if (read := self._reads.get(path)) and read.is_read_write:
            del self._reads[path]

    def record_modification(self, path: str) -> None:
        """Record that the task changes part of `path`."""
        self._modified.add(path)

    def record_removal(self, path: str) -> None:
        """Record that the task removes `path`."""
        if os.path.lexists(path):
            self._created.add(path)
            self._modified.add(path)

    def record_link(self, source: str, target: str) -> None:
        """Record that the file or directory `source` gets the name `target`, by a hard link or by renaming."""
        for path in _walk_paths(source):
            if not os.path.isdir(path):
                self.record_read(path)
            self.record_creation(target + path.removeprefix(source))

    def summarize_usage(self, used_metadata: set[InputKind], code_paths: Collection[str]) -> FileUsage:
        """Return the inputs and outputs, once the task has ended.

        Args:
            used_metadata: The kinds of metadata that are inputs for each probed file.
            code_paths: The loaded Python files, whose existence is implied by other inputs.
        """
        inputs = {InputKey(InputKind.FILE, path): fingerprint for path, fingerprint in self._iter_reads()}
        inputs |= {InputKey(InputKind.DIRECTORY, path): fingerprint for path, fingerprint in self._iter_listings()}
        for pattern, (fingerprint, root, signatures) in self._trees.items():
            is_unchanged = _list_tree_signatures(pattern, root) == signatures
            # A check may declare the directory of its own cache.
            is_own_change = not is_unchanged and not self._modified.isdisjoint(expand_pattern(pattern, root))
            final_fingerprint = self._hasher.hash_tree(pattern) if is_own_change else UNSTABLE
            inputs[InputKey(InputKind.TREE, pattern)] = fingerprint if is_unchanged else final_fingerprint
        implied = {key.name for key, fingerprint in inputs.items() if fingerprint != ABSENT} | set(code_paths)
        existing = [path for path, probe in self._probes.items() if probe.path_type != ABSENT]
        ancestors = {parent for path in [*implied, *existing, *self._modified] for parent in iter_ancestors(path)}
        for path, probe in self._probes.items():
            if path in self._modified or self._is_transient(path):
                continue
            # The listing of a large directory stands for the existence of each entry.
            is_listed = len(self._listings.get(os.path.dirname(path), ())) >= _MIN_ENTRIES_OF_LARGE_DIRECTORY
            is_implied = is_listed or path in implied or path in self._reads or path in ancestors
            if not is_implied or (probe.path_type.startswith("link") and path not in code_paths):
                inputs[InputKey(InputKind.EXISTS, path)] = probe.path_type
            if probe.path_type not in (ABSENT, DIRECTORY) and path not in code_paths:
                kinds = used_metadata | ({InputKind.SIZE} if probe.counts_size else set())
                kinds -= {InputKind.SIZE} if path in self._reads else set()
                inputs |= {InputKey(kind, path): probe.metadata[kind] for kind in sorted(kinds)}
        remaining = sorted(path for path in self._modified if os.path.lexists(path))
        outputs = {path: self._hasher.hash_file(path) for path in remaining if get_path_type(path) == REGULAR_FILE}
        return FileUsage(inputs, outputs, [path for path in remaining if path in self._created])

    def _iter_reads(self) -> Iterator[tuple[str, str]]:
        for path, read in self._reads.items():
            has_changed = bool(read.signature) and read.signature != get_change_signature(path)
            if has_changed and read.is_read_write:
                self._modified.add(path)
            if (read.fingerprint == ABSENT and path in self._modified) or self._is_transient(path):
                continue
            yield path, UNSTABLE if has_changed and path not in self._modified else read.fingerprint

    def _iter_listings(self) -> Iterator[tuple[str, str]]:
        for directory, names in self._listings.items():
            if directory in self._modified or self._is_transient(directory):
                continue
            # What the task itself adds or removes does not make it stale.
            with suppress(OSError):
                final_names = self._hasher.list_names(directory)
                if all(f"{directory}/{name}" in self._modified for name in {*names} ^ {*final_names}):
                    names = final_names
            yield directory, hash_items(names)

    def _is_transient(self, path: str) -> bool:
        """Whether `path` was in a directory that the task has removed, such as a temporary one."""
        return any(parent in self._created and not os.path.isdir(parent) for parent in iter_ancestors(path))


def get_change_signature(path: str) -> tuple[int, ...]:
    """Return values that change whenever the content of `path` does, or () if it does not exist."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ino


def iter_ancestors(path: str) -> Iterator[str]:
    """Yield the directories above the absolute `path`, innermost first and without `/`."""
    while path := path.rpartition("/")[0]:
        yield path


def _list_tree_signatures(pattern: str, root: Path) -> list[tuple[int, ...]]:
    return list(map(get_change_signature, expand_pattern(pattern, root)))


def _get_mode(path: str) -> int:
    try:
        return os.stat(path).st_mode
    except OSError:
        return 0


def _walk_paths(path: str) -> Iterator[str]:
    yield path
    for directory, subdirectories, names in () if os.path.islink(path) else os.walk(path):
        yield from (f"{directory}/{name}" for name in [*subdirectories, *names])
