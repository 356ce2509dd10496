"""The current fingerprint of each input that evidence can name. Nothing here imports a record's code."""

import os
import sys
from pathlib import Path
from typing import Any, Self

from claimbook.fingerprints import environment, path_keys
from claimbook.fingerprints.contents import ContentHasher, hash_items, select_member_fingerprint
from claimbook.fingerprints.imports import ImportResolver
from claimbook.fingerprints.keys import (
    ABSENT,
    PATH_KINDS,
    UNKNOWN,
    UNSTABLE,
    VERSION_KINDS,
    InputKey,
    InputKind,
    parse_key,
    split_import_name,
)
from claimbook.fingerprints.packages import SOURCE_TRACKED_PACKAGE, PackageIndex
from claimbook.utils.version import __version__

# These decide which checks exist and how they are run, not what a finding says.
_NON_STATISTICAL_PATHS = ("collectors/",)
_INSTALLATION_KINDS = VERSION_KINDS | {InputKind.VARIABLE, InputKind.IMPORT, InputKind.STATISTICS}


class Fingerprints:
    """Computes fingerprints, each once in the life of the object. Leaving the context saves the content cache.

    Args:
        root: The record's root.
        base_path: The import path of the installation; by default, this process's.
        allows_absolute_paths: Whether a key may name an absolute path, as in a report but never in evidence.
    """

    def __init__(self, root: Path, *, base_path: list[str] | None = None, allows_absolute_paths: bool = False) -> None:
        self._allows_absolute_paths = allows_absolute_paths
        self.root = Path(os.path.realpath(root))
        self.base_path = environment.get_base_path() if base_path is None else base_path
        self.variables = environment.get_check_variables()
        self.hasher = ContentHasher(self.root)
        self.resolver = ImportResolver()
        self.packages = PackageIndex(self.base_path, self.resolver)
        self._fingerprints: dict[InputKey | str, str] = {}
        self._sources: dict[InputKey, list[Any] | None] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.hasher.save_cache()

    def get_fingerprint(self, key: InputKey | str) -> str:
        """Return the current fingerprint of `key`, which is typed or in its stored form."""
        if (fingerprint := self._fingerprints.get(key)) is None:
            typed_key = parse_key(key) if isinstance(key, str) else key
            fingerprint = self._fingerprints[key] = self._compute_fingerprint(typed_key)
        return fingerprint

    def forget_files(self) -> None:
        """Discard what is known about the record's files, so that later calls see what a check has written."""
        self._fingerprints = {
            key: value for key, value in self._fingerprints.items() if getattr(key, "kind", None) in _INSTALLATION_KINDS
        }
        self._sources.clear()

    def find_module_file(self, name: str) -> str:
        """Return the file of the installed or editable module `name`, or ""."""
        location = self.resolver.find_module(name, self.base_path)
        return location.file if location else ""

    def list_paths(self, key: InputKey) -> list[str]:
        """Return the absolute paths that `key`, or the Python file that it is part of, can mean here."""
        key = key.source or key
        if key.kind is InputKind.MODULE:
            return [path] if (path := self.find_module_file(key.name)) else []
        if key.kind not in PATH_KINDS:
            return []
        is_absolute = self._allows_absolute_paths and key.name.startswith("/")
        return [key.name] if is_absolute else path_keys.resolve_name(self.root, key.name)

    def _compute_fingerprint(self, key: InputKey) -> str:
        kind, name = key
        if source := key.source:
            if not (fingerprints := self._fingerprint_source(source)):
                return ABSENT if source.kind is InputKind.MODULE else UNKNOWN
            return str(fingerprints[0]) if key == source else select_member_fingerprint(kind, key.member, fingerprints)
        if kind in PATH_KINDS:
            candidates = {self.hasher.fingerprint_path(kind, path) for path in self.list_paths(key)}
            return candidates.pop() if len(candidates) == 1 else UNKNOWN
        match kind:
            case InputKind.IMPORT:
                return self._fingerprint_import(*split_import_name(name))
            case InputKind.PACKAGE:
                return self.packages.fingerprint_package(name, self.hasher.hash_file) or ABSENT
            case InputKind.VARIABLE:
                selected = environment.select_variables(self.variables, name)
                return hash_items(selected.items()) if selected else ABSENT
            case InputKind.PYTHON:
                return self._get_python_version()
            case InputKind.CLAIMBOOK:
                return __version__
            case InputKind.STATISTICS:
                return self._fingerprint_statistics()
            case InputKind.ROOT:
                from claimbook.fingerprints.root_files import fingerprint_root

                return fingerprint_root(self.root, self.hasher)
            case InputKind.PROGRAM | InputKind.R_PACKAGE:
                from claimbook.fingerprints import programs

                if kind is InputKind.PROGRAM:
                    return programs.fingerprint_program(name, self.variables, self.hasher)
                return programs.fingerprint_r_package(name, self.root, self.variables)
        return UNKNOWN

    def _fingerprint_source(self, source: InputKey) -> list[Any] | None:
        if source not in self._sources:
            candidates = [self.hasher.fingerprint_python(path) for path in self.list_paths(source)]
            self._sources[source] = candidates[0] if candidates and candidates[0] == candidates[-1] else None
        return self._sources[source]

    def _fingerprint_import(self, module_name: str, check_directory: str) -> str:
        if not path_keys.resolve_name(self.root, check_directory):
            return UNKNOWN
        search_path = environment.build_search_path(self.root, check_directory, self.base_path)
        if not (location := self.resolver.find_module(module_name, search_path)):
            return ABSENT
        if not location.file:
            return "namespace"
        is_installed = location.file.startswith(self.packages.site_prefixes)
        if not is_installed and (relative_path := path_keys.get_relative_path(self.root, location.file)):
            return relative_path
        return "installed" if is_installed or module_name.partition(".")[0] == SOURCE_TRACKED_PACKAGE else "editable"

    def _get_python_version(self) -> str:
        version = f"{sys.version.split()[0]} ({sys.implementation.name})".removesuffix(" (cpython)")
        hash_seed = self.variables["PYTHONHASHSEED"]
        return version if hash_seed == "0" else f"{version} with PYTHONHASHSEED={hash_seed}"

    def _fingerprint_statistics(self) -> str:
        directory = Path(__file__).parent.parent / "checks"
        paths = [
            str(path)
            for path in sorted(directory.rglob("*.py"))
            if not str(path.relative_to(directory)).startswith(_NON_STATISTICAL_PATHS)
        ]
        return hash_items(self.hasher.fingerprint_python(path)[-1] for path in paths)


def locate_source(root: Path, key: InputKey | str) -> Path | None:
    """Return the existing Python file that a CODE, MODULE or FUNCTION `key` names, or None."""
    source = (parse_key(key) if isinstance(key, str) else key).source
    if source and source.kind is InputKind.CODE:
        paths = path_keys.resolve_name(root.absolute(), source.name)
    else:
        paths = Fingerprints(root).list_paths(source) if source else []
    return next((Path(path) for path in paths if path.endswith(".py") and os.path.isfile(path)), None)


def describe_change(stored_key: str, before: str, after: str) -> str:
    """Return why evidence is out of date, if it has the fingerprint `before` for a key that now has `after`."""
    key = parse_key(stored_key)
    if before == UNSTABLE:
        return f"{key.label} changed while the check ran"
    if after == UNKNOWN:
        return f"{key.label} cannot be located from here"
    if key.kind in VERSION_KINDS and ABSENT not in (before, after):
        return f"{key.label} {before} → {after}"
    if key.kind is InputKind.IMPORT:
        if after == ABSENT:
            return f"{split_import_name(key.name)[0]} can no longer be imported"
        return f"{key.label} now finds {after if '.' in after else 'other code'}"
    if ABSENT in (before, after):
        verbs = ("is now set", "is no longer set") if key.kind is InputKind.VARIABLE else ("appeared", "is gone")
        return f"{key.label} {verbs[after == ABSENT]}"
    return f"{key.label} changed"
