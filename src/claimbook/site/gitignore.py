"""Decide whether git ignores a file of the record."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from claimbook.errors import ClaimbookError
from claimbook.utils import git

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class IgnoreRules:
    """The ignore rules under `root`. Results are cached for the life of the object.

    Inside a repository git decides, so global rules apply and a file added with `--force` is not ignored. Elsewhere, as
    before `git init` or in a copy without `.git`, the `.gitignore` files decide.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._directories: dict[str, _DirectoryRules] = {}

    def is_ignored(self, path: str) -> bool:
        """Return whether the file at `path`, relative to the root, is ignored."""
        return self._get_rules(path.rpartition("/")[0]).is_match(path)

    def _get_rules(self, directory: str) -> "_DirectoryRules":
        if directory not in self._directories:
            self._directories[directory] = self._load_rules(directory)
        return self._directories[directory]

    def _load_rules(self, directory: str) -> "_DirectoryRules":
        path, prefix = self._root / directory, f"{directory}/" if directory else ""
        parent = self._get_rules(directory.rpartition("/")[0]) if directory else _DirectoryRules()
        if directory and (parent.is_match(prefix) or parent.is_match(directory)):
            return _DirectoryRules(is_ignored=True)
        if not directory or os.path.lexists(path / ".git") or path.is_symlink():
            ignored_paths = _list_ignored_paths(path)
            if ignored_paths is not None:
                return _DirectoryRules(ignored_paths={prefix + name for name in ignored_paths})
        elif parent.ignored_paths is not None:
            return parent
        if not (path / ".gitignore").is_file():
            return _DirectoryRules(specs=parent.specs)
        from pathspec import GitIgnoreSpec

        lines = (path / ".gitignore").read_text("utf-8-sig", "surrogateescape").splitlines()
        return _DirectoryRules(specs=((prefix, GitIgnoreSpec.from_lines(lines)), *parent.specs))


class _DirectoryRules:
    """The rules for one directory: `ignored_paths` from git, or else the `specs` that apply, innermost first."""

    def __init__(
        self,
        *,
        is_ignored: bool = False,
        ignored_paths: set[str] | None = None,
        specs: "tuple[tuple[str, GitIgnoreSpec], ...]" = (),
    ) -> None:
        self.is_ignored, self.ignored_paths, self.specs = is_ignored, ignored_paths, specs

    def is_match(self, path: str) -> bool:
        if self.ignored_paths is not None:
            return path in self.ignored_paths
        for prefix, spec in self.specs:
            if (is_match := spec.check_file(path.removeprefix(prefix)).include) is not None:
                return is_match
        return self.is_ignored


def _list_ignored_paths(directory: Path) -> set[str] | None:
    """Return what git ignores under `directory`, or None unless it is a non-ignored part of a repository."""
    real_path = directory.resolve()
    if not any(os.path.lexists(parent / ".git") for parent in (real_path, *real_path.parents)):
        return None
    try:
        output = git.run_git(directory, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    except ClaimbookError:
        return None
    paths = set(git.split_paths(output))
    return None if any(path.startswith(("./", "../")) for path in paths) else paths
