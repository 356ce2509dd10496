"""The source files that the site shows, and the checks that executed each of their classes and functions."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from claimbook.database.connection import Database
from claimbook.database.site_queries import checks as check_queries
from claimbook.database.site_queries import visibility
from claimbook.errors import FormatError
from claimbook.fingerprints.imports import path_to_module_name
from claimbook.fingerprints.keys import ALL_MEMBERS, InputKey, InputKind, parse_key
from claimbook.fingerprints.notebooks import parse_notebook
from claimbook.site.publication import PublicationPolicy
from claimbook.utils import files

_OMITTED_CHECK = b"# A check that is not published is omitted here."


class Module(NamedTuple):
    name: str
    """The import name of a Python file, with `checks.` before it in checks/. Other files keep their suffix."""
    path: str
    """Relative to the record's root or, for an installed module, to the directory that it is installed in."""
    data: bytes
    digest: str
    outline: dict[str, Any]
    """See `outline.parse_outline`."""
    is_installed: bool
    is_check_file: bool
    cells: list[tuple[str, str]]
    """For a notebook, the language and source of each cell. Its `data` has only the code."""


def list_source_paths(root: Path) -> list[str]:
    """Return the paths of the Python files in models/ and checks/ under `root`."""
    python_files = [
        *files.walk_files(root, "models", ".py"),
        *files.walk_files(root, "checks", ".py", skip="checks/data"),
    ]
    return [path for path, _ in python_files]


class SourceIndex:
    """The published source files.

    Args:
        db: A snapshot of the database.
        root: The record's root directory.
        policy: The allow-list.
        hidden_check_ids: The checks whose lines are omitted.
        cached_outlines: The outlines from the previous build, by digest.
    """

    def __init__(
        self,
        db: Database,
        root: Path,
        policy: PublicationPolicy,
        hidden_check_ids: list[str],
        cached_outlines: dict[str, Any],
    ) -> None:
        self.outlines: dict[str, Any] = {}
        self.stat_signatures: dict[str, str] = {}
        self.by_name: dict[str, Module] = {}
        self.by_key: dict[InputKey, Module] = {}
        self.importers: defaultdict[str, list[str]] = defaultdict(list)
        """By module name, the checks that loaded it in their last run."""
        self.callers: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
        """By module name and top-level name, the checks that executed a function, or a method of a class."""
        self._root, self._policy, self._cached_outlines = root, policy, cached_outlines
        self.hidden_check_ids = set(hidden_check_ids)
        check_paths = check_queries.get_check_paths(db)
        self._check_paths = {path for check_id, path in check_paths.items() if check_id not in self.hidden_check_ids}
        self._hidden_lines: defaultdict[str, list[range]] = defaultdict(list)
        for path, first_line, last_line in visibility.list_check_locations(db, hidden_check_ids):
            self._hidden_lines[path].append(range(first_line - 1, last_line))

        loaded = [(check_id, parse_key(key)) for check_id, key in check_queries.list_check_code(db)]
        own_files = {
            (key, InputKey(InputKind.CODE, check_paths[key])) for key in self.hidden_check_ids & {*check_paths}
        }
        loaded = [item for item in loaded if item not in own_files]
        paths = set(list_source_paths(root)).difference(self._hidden_lines) | self._check_paths
        for key in sorted({InputKey(InputKind.CODE, path) for path in paths} | {key for _, key in loaded}):
            self._add_module(key)
        self.by_path = {module.path: module for module in self.by_name.values() if not module.is_installed}
        for check_id, key in loaded:
            if module := self.by_key.get(key):
                self.importers[module.name].append(check_id)
        for check_id, name in check_queries.list_executed_functions(db):
            self._add_caller(check_id, parse_key(name))

    def is_line_omitted(self, path: str, line: int) -> bool:
        """Return whether `line` of the file at `path` belongs to a check whose source is not published."""
        return any(line - 1 in indices for indices in self._hidden_lines.get(path, ()))

    def _add_caller(self, check_id: str, function: InputKey) -> None:
        module = self.by_key.get(function.source or function)
        # After a crash every function of a file is an input, whether it ran or not.
        if module and function.member != ALL_MEMBERS:
            check_ids = self.callers[module.name].setdefault(function.member.partition(".")[0], [])
            if check_id not in check_ids[-1:]:
                check_ids.append(check_id)

    def _add_module(self, key: InputKey) -> None:
        path, is_installed = key.name, key.kind is InputKind.MODULE
        if not is_installed:
            self.stat_signatures[path] = self._policy.get_file_signature(path)
        if not self._policy.allows_source(key):
            return
        file = _locate_installed_module(self._root, key) if is_installed else self._root / path
        if not file or not file.is_file():
            return
        if is_installed:
            self.stat_signatures[str(file)] = self._policy.get_file_signature(str(file))
            path = key.name.replace(".", "/") + ("/__init__.py" if file.name == "__init__.py" else ".py")
        try:
            data = self._policy.remove_local_paths(file.read_bytes())
        except OSError:
            return
        cells = []
        if path.lower().endswith(".ipynb"):
            cells = [(language, self._policy.remove_local_paths(source)) for language, source in _read_cells(data)]
            data = "\n".join(source for language, source in cells if language != "markdown").encode(errors="replace")
        elif path in self._hidden_lines:
            data = _omit_lines(data, self._hidden_lines[path])
        is_python = path.endswith(".py")
        name = path_to_module_name(path.removeprefix("models/")) if is_python else path.replace("/", ".")
        digest = files.hash_bytes(ascii((path, cells)).encode() + data)
        if digest not in self._cached_outlines:
            from claimbook.site.outline import parse_outline

            self._cached_outlines[digest] = parse_outline(data if is_python else b"")
        outline = self.outlines[digest] = self._cached_outlines[digest]
        is_check_file = not is_installed and (path.startswith("checks/") or path in self._check_paths)
        module = Module(name, path, data, digest, outline, is_installed, is_check_file, cells)
        self.by_key[key] = self.by_name.setdefault(name, module)


def _locate_installed_module(root: Path, key: InputKey) -> Path | None:
    from claimbook.fingerprints.current import locate_source

    return locate_source(root, str(key))


def _read_cells(data: bytes) -> list[tuple[str, str]]:
    """Return the language and source of each cell of the notebook `data`. Its stored outputs can hold private data."""
    try:
        notebook = parse_notebook(data)
    except FormatError:
        return []
    languages = {"code": notebook.language, "markdown": "markdown"}
    return [(languages.get(cell.kind, "text"), cell.source) for cell in notebook.cells if cell.source.strip()]


def _omit_lines(data: bytes, ranges: list[range]) -> bytes:
    """Blank the lines of `data` whose indices are in `ranges`, so that the other lines keep their numbers."""
    replacements = {index: b"" if index > indices.start else _OMITTED_CHECK for indices in ranges for index in indices}
    return b"".join(replacements.get(index, line) + b"\n" for index, line in enumerate(data.splitlines()))
