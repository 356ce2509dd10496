"""The allow-list: everything that decides what a site may contain is in this module.

| published | unless |
|---|---|
| an entry | it is private, or its file is excluded |
| a check and its evidence | every claim that it tests is unpublished, and no published entry quotes it |
| a check's source and docstring | it names an unpublished claim |
| a finding | it counts only for unpublished claims, and no published entry quotes it |
| a source file: Python in `models/` and `checks/`, a check's file, code that a check loaded, bnpkit | it is excluded |
| an image that a published page shows or links to, and a file in `templates/assets/` | it is excluded |
| a problem that `lint` reports | it is not in the file of a published entry or check |

A file is excluded if git ignores it, if it resolves to a location outside the record, or if it is in `checks/data/`, in
the output directory or under a name that starts with a dot. The messages and output of errors are never published.

The database applies the rules for entries, checks and findings to every query (see `restrict_snapshot`). A preview,
which only `serve` shows, also has the unpublished entries and checks, and the details of errors.
"""

import os
import re
from pathlib import Path
from typing import AnyStr

from claimbook.database.connection import Database
from claimbook.database.site_queries import visibility
from claimbook.database.site_queries.visibility import Unpublished
from claimbook.evidence.store import EVIDENCE_DIRECTORY
from claimbook.fingerprints.keys import InputKey, InputKind
from claimbook.site.build_cache import read_stat_signature
from claimbook.site.gitignore import IgnoreRules

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".avif")
_PUBLIC_PACKAGES = ("bnpkit",)
_DATA_DIRECTORY = "checks/data/"


class PublicationPolicy:
    """The allow-list for one build.

    Args:
        root: The record's root directory.
        output_directory: The directory of the published site.
        is_preview: Whether the build is for the author only.
    """

    def __init__(self, root: Path, output_directory: Path, *, is_preview: bool = False) -> None:
        self.is_preview = is_preview
        self._root = Path(os.path.realpath(root))
        self._output_prefix = f"{os.path.realpath(output_directory)}/"
        # These two directories are part of the record even if they are symlinks.
        self._real_prefixes = {f"{os.path.realpath(root / name)}/": f"{name}/" for name in ("record", "templates")}
        self._real_prefixes[f"{self._root}/"] = ""
        self._ignore_rules = IgnoreRules(self._root)
        self._directories: dict[str, tuple[str, set[str]]] = {}
        replacements = {str(self._root): ".", str(root.absolute()): ".", os.path.expanduser("~"): "~"}
        # A top-level directory such as /app says nothing about the author, and is common in other text.
        self.local_paths = {path: name for path, name in replacements.items() if path.count("/") > 1}

    def find_unpublished(self, db: Database) -> Unpublished:
        """Return the entries and checks in `db`, an unrestricted connection, that must not be published."""
        entry_ids = [
            entry_id
            for entry_id, path, is_private in visibility.list_entry_files(db)
            if is_private or not self.allows_file(path)
        ]
        excluded_files = [path for path in visibility.list_check_files(db) if not self.allows_file(path)]
        check_ids = visibility.list_checks_only_for(db, entry_ids)
        restricted_ids = sorted(set(visibility.list_checks_for_claims_of(db, entry_ids)).difference(check_ids))
        return Unpublished(entry_ids, check_ids, excluded_files, restricted_ids)

    def allows_file(self, path: str) -> bool:
        """Return whether the file at `path`, relative to the record's root, is not excluded."""
        if not self._allows_name(path):
            return False
        directory, _, name = path.rpartition("/")
        real_directory, symlinks = self._directories.get(directory) or self._scan_directory(directory)
        real_path = f"{real_directory}/{name}"
        if name in symlinks:
            real_path = os.path.realpath(real_path)
        if real_path.startswith(self._output_prefix):
            return False
        for prefix, relative_prefix in self._real_prefixes.items():
            if real_path.startswith(prefix):
                target = relative_prefix + real_path[len(prefix) :]
                return target == path or self._allows_name(target)
        return False

    def _allows_name(self, path: str) -> bool:
        if path.startswith(("/", ".", "~/", _DATA_DIRECTORY)) or "/." in path or not path.isprintable():
            return False
        # A record may ignore its evidence and regenerate it. A check records a figure in order to publish it.
        return path.startswith(f"{EVIDENCE_DIRECTORY}/") or not self._ignore_rules.is_ignored(path)

    def _scan_directory(self, directory: str) -> tuple[str, set[str]]:
        """Return the real path of `directory` and the names of its symlinks, which is faster than an lstat per file."""
        try:
            with os.scandir(self._root / directory) as children:
                symlinks = {child.name for child in children if child.is_symlink()}
        except OSError:
            symlinks = set()
        result = self._directories[directory] = os.path.realpath(self._root / directory), symlinks
        return result

    def allows_image(self, path: str) -> bool:
        """Return whether `path`, relative to the record's root, names an image that is not excluded."""
        if not path.lower().endswith(IMAGE_SUFFIXES) or not self.allows_file(path):
            return False
        return os.path.realpath(self._root / path).lower().endswith(IMAGE_SUFFIXES)

    def allows_source(self, key: InputKey) -> bool:
        """Return whether the source file of `key`, a CODE or MODULE key, may be published."""
        if key.kind is InputKind.MODULE:
            return key.name.partition(".")[0] in _PUBLIC_PACKAGES
        return self.allows_file(key.name)

    def get_file_signature(self, path: str) -> str:
        """Return a value that changes when the file at `path` is modified, created, deleted or excluded.

        `path` is relative to the record's root, or absolute for an installed module.
        """
        if not os.path.isabs(path) and not self.allows_file(path):
            return "excluded"
        return read_stat_signature(self._root / path)

    def remove_local_paths(self, content: AnyStr) -> AnyStr:
        """Replace the record's root in `content` by `.`, and the home directory by `~`. All other text is unchanged."""
        for path, name in self.local_paths.items():
            if isinstance(content, bytes):
                if os.fsencode(path) in content:
                    content = os.fsencode(_replace_path(os.fsdecode(content), path, name))
            elif path in content:
                content = _replace_path(content, path, name)
        return content


def _replace_path(text: str, path: str, name: str) -> str:
    """Replace `path` in `text` by `name`, except where it is part of a URL or of a longer file name."""
    return re.sub(rf"(?:file://|(?<![\w.]))(?:{re.escape(path)})(?![\w-]|\.\w)", name, text)
