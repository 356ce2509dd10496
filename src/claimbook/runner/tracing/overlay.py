"""A private, copy-on-write view of the file system, in which an isolated task's changes are kept."""

import errno
import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from claimbook.runner.tracing.file_log import iter_ancestors

_MAX_LINK_DEPTH = 40


class Overlay:
    """Maps the absolute paths that a task uses to the locations of their content.

    A path is *overlaid* once the task has changed it or a directory above it. Its content, or its absence, is then
    that of the same path under `upper_directory`.

    Args:
        shared_prefixes: Directories, each with a final slash, whose changes are real.
        temporary_directories: Directories in which a new private entry, as `mkdtemp` makes, is real too.
    """

    def __init__(
        self, upper_directory: str, shared_prefixes: tuple[str, ...], temporary_directories: Collection[str]
    ) -> None:
        self.upper_directory = upper_directory
        self._shared_prefixes, self._temporary_directories = shared_prefixes, temporary_directories
        self._overlaid: set[str] = set()
        self._overlaid_names: dict[str, set[str]] = defaultdict(set)
        self._temporary_entries: set[str] = set()
        self._real_entries: list[str] = []

    @property
    def is_empty(self) -> bool:
        return not self._overlaid

    def apply_substitutions(self, substitutions: Mapping[str, bytes | None]) -> None:
        """Give each absolute path in `substitutions` that content, or hide it if the content is None."""
        for path, content in substitutions.items():
            path = os.path.realpath(path)
            os.makedirs(self.upper_directory + os.path.dirname(path), exist_ok=True)
            self._mark_overlaid(path)
            if content is not None:
                Path(self.upper_directory + path).write_bytes(content)
                with suppress(OSError):
                    shutil.copymode(path, self.upper_directory + path)
        for path in sorted(os.path.realpath(path) for path in substitutions if substitutions[path] is None):
            shutil.rmtree(self.upper_directory + path, ignore_errors=True)

    def export_substitutions(self) -> dict[str, bytes | None]:
        """Return the task's changes to regular files, in the form that `apply_substitutions` takes."""
        substitutions: dict[str, bytes | None] = {}
        for path in self._overlaid:
            upper_path = Path(self.upper_directory + path)
            if not upper_path.exists():
                substitutions[path] = None
            for file in [upper_path, *upper_path.rglob("*")]:
                if file.is_file():
                    substitutions[str(file).removeprefix(self.upper_directory)] = file.read_bytes()
        return substitutions

    def resolve_links(self, path: str, *, follows_last: bool) -> str:
        """Return `path` without symbolic links, as the task sees them."""
        pending, resolved, link_count = path.split("/")[::-1], "", 0
        while pending:
            if (name := pending.pop()) in ("", ".", ".."):
                resolved = resolved.rpartition("/")[0] if name == ".." else resolved
                continue
            candidate = f"{resolved}/{name}"
            is_followed = (pending or follows_last) and not candidate.startswith(("/proc/", "/dev/"))
            if is_followed and link_count < _MAX_LINK_DEPTH and os.path.islink(location := self.locate_path(candidate)):
                target = os.readlink(location)
                pending += target.split("/")[::-1]
                resolved, link_count = "" if target.startswith("/") else resolved, link_count + 1
            else:
                resolved = candidate
        return resolved or "/"

    def locate_path(self, path: str) -> str:
        """Return the location to read for `path`."""
        return self.upper_directory + path if self.is_overlaid(path) or path in self._overlaid_names else path

    def prepare_listing(self, directory: str) -> str:
        """Return a location whose entries are those that the task sees in `directory`."""
        if directory in self._overlaid_names and not self.is_overlaid(directory):
            # A placeholder has the name and type of a real entry. Its content is never used.
            for entry in os.scandir(directory):
                placeholder = f"{self.upper_directory}{directory}/{entry.name}"
                if entry.name not in self._overlaid_names[directory] and not os.path.lexists(placeholder):
                    if entry.is_symlink():
                        os.symlink(entry.path, placeholder)
                    elif entry.is_dir():
                        os.mkdir(placeholder)
                    else:
                        Path(placeholder).touch()
        return self.locate_path(directory)

    def prepare_change(self, path: str, *, keeps_content: bool, is_private: bool = False) -> str:
        """Return the location to change in place of `path`, after copying what is there.

        Args:
            keeps_content: Whether the change needs the present content, and not only the entry.
            is_private: Whether a new entry would be accessible to its owner only.
        """
        if self.is_overlaid(path):
            return self.upper_directory + path
        parent = os.path.dirname(path)
        if is_private and parent in self._temporary_directories and not os.path.lexists(path):
            self._temporary_entries.add(path)
        if self._is_shared(path) or not os.path.isdir(parent):
            return path
        os.makedirs(self.upper_directory + parent, exist_ok=True)
        self._copy_up(path, keeps_content)
        self._mark_overlaid(path)
        return self.upper_directory + path

    def prepare_placeholder(self, directory: str) -> str:
        """Return a location that absorbs a change to the mode or times of `directory`, without copying its content."""
        if self._is_shared(directory):
            return directory
        os.makedirs(self.upper_directory + directory, exist_ok=True)
        return self.upper_directory + directory

    def prepare_removal(self, path: str) -> str:
        """As `prepare_change`, for removing `path`.

        Raises:
            OSError: If `path` is a directory that is not empty.
        """
        is_real_directory = not self.is_overlaid(path) and os.path.isdir(path) and not os.path.islink(path)
        if is_real_directory and not self._is_shared(path) and os.listdir(self.prepare_listing(path)):
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY))
        return self.prepare_change(path, keeps_content=False)

    def prepare_working_directory(self, directory: str) -> None:
        """Create `directory` for real until `discard_changes`, since only the task can change its own directory."""
        if os.path.isdir(self.locate_path(directory)):
            for path in [directory, *iter_ancestors(directory)][::-1]:
                if not os.path.lexists(path):
                    os.mkdir(path)
                    self._real_entries.append(path)

    def prepare_execution(self, path: str) -> None:
        """If only the overlay has the program `path`, link to it for real until `discard_changes`, for the kernel."""
        if self.is_overlaid(path) and os.path.isfile(self.locate_path(path)) and not os.path.lexists(path):
            self.prepare_working_directory(os.path.dirname(path))
            os.symlink(self.locate_path(path), path)
            self._real_entries.append(path)

    def discard_changes(self) -> None:
        """Remove the real directories and links that were created for the task."""
        for path in reversed(self._real_entries):
            with suppress(OSError):
                os.unlink(path) if os.path.islink(path) else os.rmdir(path)

    def is_overlaid(self, path: str) -> bool:
        """Whether the task has changed `path` or a directory above it."""
        return path in self._overlaid or not self._overlaid.isdisjoint(iter_ancestors(path))

    def _is_shared(self, path: str) -> bool:
        if f"{path}/".startswith(self._shared_prefixes) or "/__pycache__/" in path:
            return True
        if path in self._temporary_entries or not self._temporary_entries.isdisjoint(iter_ancestors(path)):
            return True
        with suppress(OSError):
            return stat.S_IFMT(os.lstat(path).st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
        return False

    def _mark_overlaid(self, path: str) -> None:
        self._overlaid.add(path)
        parent, name = os.path.split(path)
        self._overlaid_names[parent].add(name)

    def _copy_up(self, path: str, keeps_content: bool) -> None:
        upper_path = self.upper_directory + path
        if os.path.islink(upper_path) or os.path.isfile(upper_path):
            os.unlink(upper_path)
        if os.path.islink(path):
            os.symlink(os.readlink(path), upper_path)
        elif os.path.isdir(path):
            os.makedirs(upper_path, exist_ok=True)
            for name in os.listdir(path):
                if f"{path}/{name}" not in self._overlaid:
                    self._copy_up(f"{path}/{name}", keeps_content)
        elif os.path.isfile(path):
            if keeps_content:
                shutil.copyfile(path, upper_path)
            else:
                Path(upper_path).touch()
            shutil.copystat(path, upper_path)
