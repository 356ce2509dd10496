"""Resolve imports without loading modules, and convert between paths and module names."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import EXTENSION_SUFFIXES
from typing import NamedTuple

_SUFFIXES = [*EXTENSION_SUFFIXES, ".py", ".pyc"]


class ModuleLocation(NamedTuple):
    """A module's file, which is "" for a namespace package, and the directories of its submodules."""

    file: str
    directories: tuple[str, ...] = ()


def path_to_module_name(path: str) -> str:
    """Return the dotted name of a relative `path`: `fit.slope` for `fit/slope.R` or `fit/slope/__init__.py`."""
    return os.path.splitext(path)[0].removesuffix("/__init__").replace("/", ".")


def resolve_relative_import(module_name: str, level: int, importer: str, *, is_package: bool) -> str:
    """Return the absolute name of the module in `from ..module_name import x`.

    Args:
        module_name: The name after the dots, which may be "".
        level: The number of dots.
        importer: The name of the module that holds the statement.
        is_package: Whether the importer's file is an `__init__.py`.
    """
    if not level:
        return module_name
    parts = importer.split(".")
    return ".".join(filter(None, [*parts[: max(len(parts) - level + is_package, 0)], module_name]))


class ImportResolver:
    """Python's rules for finding modules. Each directory is listed once."""

    def __init__(self) -> None:
        self._listings: dict[str, frozenset[str]] = {}

    def find_module(self, name: str, search_path: Sequence[str]) -> ModuleLocation | None:
        """Return what `import name` would load with `search_path` as `sys.path`, or None if it would fail."""
        parent_name, _, last_part = name.rpartition(".")
        if not parent_name:
            return self._search_directories(last_part, search_path) or _query_editable_finders(name)
        if not (parent := self.find_module(parent_name, search_path)):
            return None
        location = self._search_directories(last_part, parent.directories)
        return location or _query_editable_finders(name, parent.directories)

    def list_directory(self, directory: str) -> frozenset[str]:
        """Return the names in `directory`, or none if it cannot be listed."""
        if directory not in self._listings:
            try:
                self._listings[directory] = frozenset(os.listdir(directory))
            except OSError:
                self._listings[directory] = frozenset()
        return self._listings[directory]

    def _search_directories(self, name: str, directories: Sequence[str]) -> ModuleLocation | None:
        portions = []
        for directory in directories:
            package_directory = f"{directory}/{name}"
            if name in self.list_directory(directory) and os.path.isdir(package_directory):
                if file := self._find_file(package_directory, "__init__"):
                    return ModuleLocation(file, (package_directory,))
                portions.append(package_directory)
            if file := self._find_file(directory, name):
                return ModuleLocation(file)
        return ModuleLocation("", tuple(portions)) if portions else None

    def _find_file(self, directory: str, stem: str) -> str:
        names = self.list_directory(directory)
        return next((f"{directory}/{stem}{suffix}" for suffix in _SUFFIXES if stem + suffix in names), "")


def _query_editable_finders(name: str, directories: Sequence[str] | None = None) -> ModuleLocation | None:
    """Some editable installs add a finder to `sys.meta_path` instead of a directory to `sys.path`."""
    for finder in sys.meta_path:
        if "editable" in finder.__module__.lower() and (spec := finder.find_spec(name, directories)):
            file = spec.origin if spec.has_location else ""
            return ModuleLocation(file or "", tuple(spec.submodule_search_locations or ()))
    return None
