"""The files of one side of a diff, and whether a run is current for them.

A commit is represented by the work tree plus an overlay directory, which holds only the files that differ.
"""

import os
import posixpath
import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from claimbook.database.revision_queries import Inputs
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import ABSENT, PATH_KINDS, UNSTABLE, InputKey, InputKind, parse_key
from claimbook.utils import files, git

_MAX_LISTED_INPUTS = 3


class Revision:
    """The work tree or a commit.

    Only the inputs that git can hold decide whether a run is current. Packages, programs, environment variables and
    git-ignored data describe the machine that ran the check, so they are taken as the evidence records them. A reviewer
    therefore gets the author's verdicts on any machine.

    Args:
        fingerprints: The fingerprints of the work tree.
        overlay_directory: For a commit, the directory with its version of each of `changed_paths` that it has.
        changed_paths: The root-relative paths at which the commit differs from the work tree.
    """

    def __init__(
        self, fingerprints: Fingerprints, overlay_directory: Path | None = None, changed_paths: Collection[str] = ()
    ) -> None:
        self._root = fingerprints.root
        self._work_tree_fingerprints = fingerprints
        self._overlay_directory = overlay_directory
        self._changed_paths = changed_paths
        self._changed_directories = {str(parent) for path in changed_paths for parent in Path(path).parents}
        self._matches: dict[tuple[str, str], bool] = {}
        self._is_ignored: dict[InputKey, bool] = {}

    def read_text(self, path: str) -> str:
        """Return the text of the file at the root-relative `path`, or "" if it is missing."""
        directory = self._overlay_directory if self._overlay_directory and path in self._changed_paths else self._root
        return (directory / path).read_bytes().decode("utf-8-sig", "replace") if (directory / path).is_file() else ""

    @cached_property
    def directory(self) -> Path:
        """A directory with this revision's files, except the entries and evidence that it shares with the work tree."""
        if not (self._overlay_directory and self._changed_paths):
            return self._root
        for directory in sorted(self._changed_directories):
            if not (self._root / directory).is_dir() or directory.startswith("record/"):
                continue
            for name in os.listdir(self._root / directory):
                path = posixpath.normpath(f"{directory}/{name}")
                is_changed = path in self._changed_paths or path in self._changed_directories
                link = self._overlay_directory / path
                if not is_changed and name not in (".git", files.STATE_DIRECTORY) and not os.path.lexists(link):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(self._root / path)
        return self._overlay_directory

    def matches_inputs(self, inputs: Inputs) -> bool:
        """Return whether a run with `inputs` is current for this revision."""
        return all(map(self._matches_input, inputs.items()))

    def describe_staleness(self, inputs: Inputs) -> str:
        """Return a phrase that names the first few of `inputs` that differ in this revision."""
        return f"{join_labels([item[0] for item in inputs.items() if not self._matches_input(item)])} changed"

    def _matches_input(self, item: tuple[str, str]) -> bool:
        if item not in self._matches:
            self._matches[item] = item[1] != UNSTABLE and self._compare_input(parse_key(item[0]), item[1])
        return self._matches[item]

    def _compare_input(self, key: InputKey, recorded: str) -> bool:
        path_key = key.source or key
        if key.kind is InputKind.IMPORT:
            has_changed_code = any(path.endswith(".py") for path in self._changed_paths)
            present = self._get_fingerprint(key, use_overlay=has_changed_code)
            # Only a file of the record has a dot in this fingerprint. Any other value describes the installation.
            return present == recorded or "." not in present + recorded
        if key.kind is InputKind.ROOT:
            has_changed_files = any(not path.startswith("record/") for path in self._changed_paths)
            return self._get_fingerprint(key, use_overlay=has_changed_files) == recorded
        is_file_attribute = key.kind in (InputKind.MTIME, InputKind.EXECUTABLE)
        if path_key.kind not in PATH_KINDS or is_file_attribute or key.is_outside_record:
            return key.kind is not InputKind.UNRECOGNIZED
        present = self._get_fingerprint(key, use_overlay=self._is_changed(path_key))
        if present == recorded:
            return True
        is_local_change = self._overlay_directory is None and present != ABSENT and self._has_local_data(path_key)
        return not is_local_change and self._check_ignored(path_key)

    def _is_changed(self, key: InputKey) -> bool:
        path = posixpath.normpath(key.name)
        if key.kind is InputKind.TREE and (wildcard := re.search(r"[*?\[]", path)):
            path = posixpath.dirname(path[: wildcard.start()]) or "."
        return path in self._changed_paths or path in self._changed_directories

    def _has_local_data(self, key: InputKey) -> bool:
        """Return False for a missing path, and for a directory that holds only a placeholder such as `.gitkeep`."""
        path = self._root / key.name
        if path.is_dir():
            return any(files.walk_files(self._root, key.name, ""))
        return key.kind is InputKind.TREE or path.exists()

    def _check_ignored(self, key: InputKey) -> bool:
        if key not in self._is_ignored:
            is_directory = key.kind in (InputKind.TREE, InputKind.DIRECTORY, InputKind.EXISTS)
            # `data/` and `data/*` match what is under a directory, whether or not the directory exists.
            paths = [key.name, posixpath.join(key.name, "file")] if is_directory else [key.name]
            self._is_ignored[key] = git.is_any_ignored(self._root, paths)
        return self._is_ignored[key]

    def _get_fingerprint(self, key: InputKey, *, use_overlay: bool) -> str:
        fingerprints = self._overlay_fingerprints if use_overlay else self._work_tree_fingerprints
        return fingerprints.get_fingerprint(key)

    @cached_property
    def _overlay_fingerprints(self) -> Fingerprints:
        return Fingerprints(self.directory)


def join_labels(stored_keys: Collection[str]) -> str:
    """Return the labels of the first few input keys in `stored_keys`, and a count of the rest."""
    labels = list(dict.fromkeys(parse_key(key).label for key in stored_keys))
    extra_count = len(labels) - _MAX_LISTED_INPUTS
    return ", ".join(labels[:_MAX_LISTED_INPUTS]) + (f" and {extra_count} more" if extra_count > 0 else "")
