"""Find the installed modules that a check imports before it does anything that could affect an import."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from claimbook.errors import FormatError
from claimbook.fingerprints import environment
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.imports import path_to_module_name, resolve_relative_import
from claimbook.fingerprints.source import FunctionNode, get_dotted_name, iter_import_time_nodes, parse_source

# An import statement as its module, its level and its names. None is a statement that could affect later imports.
_Step = tuple[str, int, list[str]] | None
_TOP_LEVEL = ""
_IMPORT_STATE_NAMES = {"environ", "putenv", "chdir", "modules", "meta_path", "load_dotenv", "addsitedir", "patch"}


class _StopScanning(Exception):
    """A statement could change what a later import does."""


class ImportScanner:
    """Follows a file's imports through the record's modules, without running them."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        self._fingerprints = fingerprints
        self._steps: dict[str, dict[str, Any]] = {}
        self._results: dict[tuple[str, str], tuple[str, ...]] = {}

    def list_leading_imports(self, path: str, function_name: str = _TOP_LEVEL) -> tuple[str, ...]:
        """Return the imports, in order, of the file at the relative `path` and at the start of one of its functions.

        Each is `module`, or `module:name` for `from module import name` where the name is a submodule.
        """
        fingerprints = self._fingerprints
        steps = self._get_steps(f"{fingerprints.root}/{path}")
        all_steps = steps.get(_TOP_LEVEL, [None]) + (steps.get(function_name, []) if function_name else [])
        if (key := (path, repr(all_steps))) not in self._results:
            search_path = environment.build_search_path(
                fingerprints.root, os.path.dirname(path), fingerprints.base_path
            )
            imports: dict[str, None] = {}
            with suppress(_StopScanning):
                for name in self._iter_imports(all_steps, path_to_module_name(path), False, search_path, set()):
                    imports[name] = None
            self._results[key] = tuple(imports)
        return self._results[key]

    def _iter_imports(
        self, steps: Iterable[_Step], importer: str, is_package: bool, search_path: list[str], visited: set[str]
    ) -> Iterator[str]:
        resolver, packages = self._fingerprints.resolver, self._fingerprints.packages
        for step in steps:
            if step is None:
                raise _StopScanning
            module_name = resolve_relative_import(step[0], step[1], importer, is_package=is_package)
            if (top_name := module_name.partition(".")[0]) in sys.stdlib_module_names or top_name == "claimbook":
                continue
            if not (location := resolver.find_module(module_name, search_path)):
                raise _StopScanning
            submodules = [name for name in step[2] if resolver.find_module(f"{module_name}.{name}", search_path)]
            if location.file and packages.find_owner(location.file):
                yield module_name
                yield from (f"{module_name}:{name}" for name in submodules)
                continue
            parts = module_name.split(".")
            parents = [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
            for name in [*parents, *(f"{module_name}.{submodule}" for submodule in submodules)]:
                location = resolver.find_module(name, search_path)
                if location and location.file and location.file not in visited:
                    visited.add(location.file)
                    inner_steps = self._get_steps(location.file).get(_TOP_LEVEL, [None])
                    yield from self._iter_imports(inner_steps, name, bool(location.directories), search_path, visited)

    def _get_steps(self, path: str) -> dict[str, Any]:
        if path not in self._steps:
            try:
                self._steps[path] = self._fingerprints.hasher.get_or_compute("imports", path, _parse_steps)
            except OSError:
                self._steps[path] = {}
        return self._steps[path]


def _parse_steps(path: str) -> dict[str, list[_Step]]:
    """Return the steps of the file's top level, and the imports with which each top-level function begins."""
    try:
        tree = parse_source(Path(path).read_bytes())
    except FormatError:
        return {}
    steps = {_TOP_LEVEL: [step for statement in tree.body for step in _list_steps(statement)]}
    for function in tree.body:
        if isinstance(function, FunctionNode):
            for statement in function.body[ast.get_docstring(function) is not None :]:
                if not isinstance(statement, ast.Import | ast.ImportFrom):
                    break
                steps.setdefault(function.name, []).extend(_list_steps(statement))
    return steps


def _list_steps(statement: ast.stmt) -> list[_Step]:
    match statement:
        case ast.Import(names=aliases):
            return [(alias.name, 0, []) for alias in aliases]
        case ast.ImportFrom(module=module, level=level, names=aliases):
            return [(module or "", level, [alias.name for alias in aliases])]
        case ast.If(test=test, orelse=[]) if get_dotted_name(test).endswith("TYPE_CHECKING"):
            return []
    for node in iter_import_time_nodes(statement):
        # A call whose result is discarded is made for its effect, and a conditional import can do anything.
        is_effect = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
        name = node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")
        is_state = name in _IMPORT_STATE_NAMES or (name == "path" and get_dotted_name(node) == "sys.path")
        if is_effect or is_state or isinstance(node, ast.Import | ast.ImportFrom):
            return [None]
    return []
