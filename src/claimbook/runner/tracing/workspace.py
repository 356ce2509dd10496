"""Without the tracer: a snapshot to find writes, and a copy of the root to isolate them."""

import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.root_files import iter_root_files, read_output_hashes
from claimbook.runner.task import replace_prefix
from claimbook.runner.tracing.file_log import get_change_signature

# A larger file is linked and not copied, unless a check is known to write it.
_MAX_COPIED_BYTES = 64 << 20


class RootSnapshot:
    """The state of every file under the root of `fingerprints` when the object was created."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        self._root, self._site_directory = fingerprints.root, fingerprints.hasher.site_directory
        self.signatures = self._read_signatures()

    def list_changed_files(self) -> list[str]:
        """Return the absolute paths of the files that have been created or modified since."""
        return [path for path, signature in self._read_signatures().items() if self.signatures.get(path) != signature]

    def remove_outdated_bytecode(self) -> None:
        """Remove each `.pyc` that is older than its source. Python would miss a same-size edit within one second."""
        for directory in {os.path.dirname(path) for path in self.signatures if path.endswith(".py")}:
            for bytecode in Path(directory, "__pycache__").glob("*.pyc"):
                with suppress(OSError):
                    source = Path(directory, f"{bytecode.name.partition('.')[0]}.py")
                    if bytecode.stat().st_ctime_ns <= source.stat().st_ctime_ns:
                        bytecode.unlink()

    def _read_signatures(self) -> dict[str, tuple[int, ...]]:
        paths = (f"{self._root}/{path}" for path in iter_root_files(self._root, self._site_directory))
        return {path: get_change_signature(path) for path in paths}


class Workspace:
    """A disposable copy of the root of `fingerprints`, under `directory`, in which an isolated task runs.

    Args:
        scratch_directory: Receives the copies of files outside the root that the task writes.
    """

    def __init__(self, fingerprints: Fingerprints, directory: str, scratch_directory: str) -> None:
        self._fingerprints, self._directory, self._scratch_directory = fingerprints, directory, scratch_directory
        self.root = directory + str(fingerprints.root)
        self._private_copies: dict[str, str] = {}
        self._substituted_paths: set[str] = set()

    def create_copy(self, substitutions: Mapping[str, bytes | None]) -> None:
        """Copy the root, and give each absolute path in `substitutions` that content, or remove it for None.

        Raises:
            ValueError: If a path with content is outside the root, where only the tracer can substitute it.
        """
        root = self._fingerprints.root
        outputs, directories = read_output_hashes(root), {"": None}
        for path in iter_root_files(root, self._fingerprints.hasher.site_directory):
            parts = path.split("/")
            directories |= dict.fromkeys("/".join(parts[:count]) for count in range(len(parts)))
            source, target = f"{root}/{path}", f"{self.root}/{path}"
            os.makedirs(os.path.dirname(target), exist_ok=True)
            if os.path.isfile(source) and (path in outputs or os.path.getsize(source) <= _MAX_COPIED_BYTES):
                shutil.copy2(source, target)
        for directory in [*(root / name for name in directories), *root.parents]:
            self._link_remaining_entries(directory)
        for path, content in sorted(substitutions.items(), reverse=True):
            self._substitute_path(path, content)

    def map_into(self, path: str) -> str:
        """Return the location in the workspace of a `path` under the root. Any other is returned unchanged."""
        return replace_prefix(path, str(self._fingerprints.root), self.root)

    def map_out(self, path: str) -> str:
        """Return the real path that a `path` in the workspace stands for."""
        return path.removeprefix(self._directory) if path.startswith(f"{self._directory}/") else path

    def is_private(self, path: str) -> bool:
        """Whether changing `path` changes only the workspace."""
        return os.path.realpath(path).startswith(self._directory)

    def is_substituted(self, path: str) -> bool:
        """Whether the task was to see other content, or none, at `path`."""
        return self.map_out(path) in self._substituted_paths

    def get_private_copy(self, path: str) -> str:
        """Return a private file, with the present content of `path`, to write in its place."""
        if path not in self._private_copies:
            self._private_copies[path] = copy_path = f"{self._scratch_directory}/copy-{len(self._private_copies)}"
            if os.path.isfile(path) and not self.is_substituted(path):
                shutil.copyfile(path, copy_path)
        return self._private_copies[path]

    def _link_remaining_entries(self, directory: Path) -> None:
        """Make what was not copied, such as entries and the root's neighbours, readable at the same relative path."""
        os.makedirs(mirror := f"{self._directory}{directory}", exist_ok=True)
        for name in _list_names(directory):
            if not os.path.lexists(target := os.path.join(mirror, name)):
                source = directory / name
                is_empty_directory = (
                    directory.is_relative_to(self._fingerprints.root) and source.is_dir() and not _list_names(source)
                )
                os.mkdir(target) if is_empty_directory else os.symlink(source, target)

    def _substitute_path(self, path: str, content: bytes | None) -> None:
        self._substituted_paths.add(path)
        target = Path(self.map_into(path))
        if not os.path.realpath(target.parent).startswith(self._directory):
            if content is not None:
                raise ValueError("without the tracer, only a file under the record's root can be substituted")
        elif target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
        else:
            is_executable = os.access(target, os.X_OK)
            target.unlink(missing_ok=True)
            if content is not None:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content)
                target.chmod(0o755 if is_executable else 0o644)


def _list_names(directory: Path) -> Collection[str]:
    try:
        return os.listdir(directory)
    except OSError:
        return ()
