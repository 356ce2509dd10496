"""Fingerprints of paths, with a cache that avoids reading a file whose stat signature is unchanged."""

import glob
import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from claimbook.errors import ClaimbookError
from claimbook.fingerprints.keys import ABSENT, ALL_MEMBERS, InputKind
from claimbook.utils import files
from claimbook.utils.version import __version__

DIRECTORY, REGULAR_FILE, SPECIAL_FILE, UNREADABLE = "folder", "file", "special", "unreadable"
IGNORED_NAMES = ("__pycache__", files.STATE_DIRECTORY, ".DS_Store", ".ipynb_checkpoints", ".pytest_cache")

_CACHE_FILE = f"content-hashes-{__version__}.json"
_MAX_CACHE_ENTRIES = 100_000
# Reading a few small files takes no longer than loading the cache.
_SMALL_FILE_BYTES, _MAX_UNCACHED_READS = 65_536, 100


class ContentHasher:
    """Each method takes an absolute path, and examines the file system again."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._new_entries: dict[str, Any] = {}
        self._uncached_read_count = 0

    def fingerprint_path(self, kind: InputKind, path: str) -> str:
        """Return the fingerprint of `path` for a `kind` in `PATH_KINDS`."""
        match kind:
            case InputKind.CODE:
                return str(self.fingerprint_python(path)[0])
            case InputKind.EXISTS:
                return get_path_type(path)
            case InputKind.SIZE | InputKind.MTIME | InputKind.EXECUTABLE:
                return _get_metadata(kind, path)
            case InputKind.DIRECTORY:
                return self.hash_listing(path)
            case InputKind.TREE:
                return self.hash_tree(path)
        return self.hash_file(path)

    def hash_file(self, path: str) -> str:
        """Return the hash of a regular file's bytes, or a word for any other kind of path."""
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                return get_path_type(path)
            # SQLite's readers leave an empty write-ahead log behind.
            if not status.st_size and path.endswith("-wal"):
                return ABSENT
            if status.st_size < _SMALL_FILE_BYTES and self._uncached_read_count < _MAX_UNCACHED_READS:
                self._uncached_read_count += 1
                return _hash_content(path)
            return str(self.get_or_compute("file", path, _hash_content, status))
        except (FileNotFoundError, NotADirectoryError):
            return ABSENT
        except OSError:
            return UNREADABLE

    def fingerprint_python(self, path: str) -> list[Any]:
        """Return the fields of a file's `SourceFingerprints`. A notebook or any other path has no functions."""
        if path.endswith(".py") and os.path.isfile(path):
            with suppress(OSError):
                return list(self.get_or_compute("python", path, _fingerprint_python))
        if path.endswith(".ipynb") and os.path.isfile(path):
            with suppress(OSError, ClaimbookError):
                fingerprint = self.get_or_compute("notebook", path, _fingerprint_notebook)
                return [fingerprint, {}, {}, fingerprint]
        return [self.hash_file(path), {}, {}, self.hash_file(path)]

    def hash_listing(self, path: str) -> str:
        """Return the hash of the names in a directory."""
        try:
            return hash_items(self.list_names(path))
        except OSError:
            return self.hash_file(path)

    def list_names(self, directory: str) -> list[str]:
        """Return the sorted names in `directory`, without caches and without what git or `build` adds to the root."""
        generated = (".git", self.site_directory) if directory == str(self._root) else ()
        names = os.listdir(directory)
        return sorted(name for name in names if not name.startswith(IGNORED_NAMES) and name not in generated)

    def hash_tree(self, pattern: str) -> str:
        """Return the hash of the names and contents of all the files that `expand_pattern` gives."""
        paths = expand_pattern(pattern, self._root)
        depth = pattern.count("/", 0, _find_first_wildcard(pattern, self._root))
        return hash_items((path.split("/")[depth:], self.hash_file(path)) for path in paths) if paths else ABSENT

    def get_or_compute(
        self, namespace: str, path: str, compute: Callable[[str], Any], status: os.stat_result | None = None
    ) -> Any:
        """Return `compute(path)`, a JSON value that is cached under `namespace` until the file changes."""
        key, signature = f"{namespace}:{path}", files.get_stat_signature(status or os.stat(path))
        entry = self._new_entries.get(key) or self._stored_entries.get(key)
        if signature and isinstance(entry, list) and entry[:1] == [signature]:
            return entry[-1]
        value = compute(path)
        if signature:
            self._new_entries[key] = [signature, value]
        return value

    def save_cache(self) -> None:
        """Write the cache if it has new entries."""
        if self._new_entries:
            entries = self._stored_entries if len(self._stored_entries) < _MAX_CACHE_ENTRIES else {}
            # A read-only record can still be queried.
            with suppress(ClaimbookError):
                cache_path = files.get_state_directory(self._root) / _CACHE_FILE
                files.write_file(cache_path, json.dumps(entries | self._new_entries), durable=False)

    @cached_property
    def site_directory(self) -> str:
        """The output directory of `build`, relative to the root."""
        from claimbook.settings import Settings, read_settings

        try:
            return os.path.normpath(read_settings(self._root).site)
        except ClaimbookError:
            return Settings().site

    @cached_property
    def _stored_entries(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            entries = json.loads((self._root / files.STATE_DIRECTORY / _CACHE_FILE).read_bytes())
            if isinstance(entries, dict):
                return entries
        return {}


def select_member_fingerprint(kind: InputKind, member: str, fingerprints: Iterable[Any]) -> str:
    """Return the fingerprint of a FUNCTION or SIGNATURES key's `member`, given its file's `SourceFingerprints`."""
    _, functions, signatures, whole_file = fingerprints
    if kind is InputKind.FUNCTION:
        return str(whole_file if member == ALL_MEMBERS else functions.get(member, ABSENT))
    names = sorted(signatures) if member == ALL_MEMBERS else member.split(",")
    return hash_items((name, signatures.get(name)) for name in names)


def get_path_type(path: str) -> str:
    """Return a word for the type of `path`, with the hash of its target if it is a symbolic link."""
    try:
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            return f"link {hash_items([os.readlink(path), os.path.isfile(path), os.path.isdir(path)])}"
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except OSError:
        return UNREADABLE
    return DIRECTORY if stat.S_ISDIR(mode) else REGULAR_FILE if stat.S_ISREG(mode) else SPECIAL_FILE


def expand_pattern(pattern: str, root: Path) -> list[str]:
    """Return the sorted files that an absolute path or glob `pattern` matches, with each directory expanded."""
    matches = [pattern]
    if (wildcard_index := _find_first_wildcard(pattern, root)) < len(pattern):
        matches = glob.glob(glob.escape(pattern[:wildcard_index]) + pattern[wildcard_index:], recursive=True)
    paths = {path for path in matches if os.path.isfile(path) and "/__pycache__/" not in path}
    visited = set[str]()
    for match in sorted(matches):
        for directory, subdirectories, names in os.walk(match, followlinks=True):
            real_path = os.path.realpath(directory)
            if real_path in visited or os.path.basename(directory).startswith(IGNORED_NAMES):
                subdirectories.clear()
                continue
            visited.add(real_path)
            subdirectories[:] = sorted(name for name in subdirectories if name != ".git")
            paths.update(os.path.join(directory, name) for name in names if not name.startswith(IGNORED_NAMES))
    return sorted(paths)


def hash_items(items: Iterable[object]) -> str:
    """Return the hash of the representations of `items`, in order."""
    return files.hash_bytes(ascii(list(items)).encode())


def _find_first_wildcard(pattern: str, root: Path) -> int:
    """Brackets in the root's own path, or in the name of a path that exists, are not wildcards."""
    if os.path.lexists(pattern):
        return len(pattern)
    start = len(os.path.commonpath([pattern, root]))
    return next((index for index in range(start, len(pattern)) if pattern[index] in "*?["), len(pattern))


def _get_metadata(kind: InputKind, path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return ABSENT
    if kind is InputKind.EXECUTABLE:
        return str(bool(status.st_mode & stat.S_IXUSR))
    return str(status.st_size if kind is InputKind.SIZE else status.st_mtime_ns)


def _hash_content(path: str) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def _fingerprint_notebook(path: str) -> str:
    from claimbook.fingerprints.notebooks import fingerprint_notebook, parse_notebook

    return fingerprint_notebook(parse_notebook(Path(path).read_bytes()))


def _fingerprint_python(path: str) -> Any:
    from claimbook.fingerprints.source import fingerprint_source

    return fingerprint_source(Path(path).read_bytes())
