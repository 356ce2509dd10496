"""Find the files of a record's manuscripts, by following includes from the setting `manuscripts`."""

import glob
import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from claimbook.errors import FormatError, Problem
from claimbook.manuscripts.model import EXPORT_COMMAND, Include, Scan
from claimbook.utils.files import decode_text

MAX_BYTES = 10_000_000
_MARKDOWN_SUFFIXES = (".md", ".markdown", ".rmd", ".qmd")
_LATEX_SUFFIXES = (".tex", ".ltx", ".rnw")
# Files that TeX finds in its own distribution.
_DISTRIBUTION_FILES = frozenset(
    ["glyphtounicode", "xy", "xypic", "epsf", "psfig", "amssym", "amssym.def", "pdfcolor", "ushyphex", "insbox"]
)


@dataclass
class SourceTree:
    """The files that the manuscripts consist of. All paths start at the record's root."""

    paths: list[str] = field(default_factory=list)
    """Each file once, in reading order."""
    included_paths: dict[tuple[str, int], str] = field(default_factory=dict)
    """The file that each include names, by the path and the start offset of the include."""
    exports: list[tuple[str, int, str]] = field(default_factory=list)
    """The path and line of each command that loads an existing export, and the path of that package or filter."""
    problems: list[Problem] = field(default_factory=list)

    def list_main_paths(self) -> list[str]:
        """Return the files that no other file includes."""
        included_paths = set(self.included_paths.values())
        return [path for path in self.paths if path not in included_paths]


@dataclass
class Manuscripts:
    """The text and the scan of each file in `tree`, by its path. An unreadable file is empty, with a problem."""

    tree: SourceTree
    sources: dict[str, str]
    scans: dict[str, Scan]

    def list_problems(self) -> list[Problem]:
        """Return the problems of syntax and includes."""
        return sorted([*self.tree.problems, *(problem for scan in self.scans.values() for problem in scan.problems)])


def load_manuscripts(root: Path, patterns: Sequence[str]) -> Manuscripts:
    """Read and scan every file of the manuscripts that match the glob `patterns` under `root`."""
    sources, scans = {}, {}

    def load_file(path: str) -> list[Include]:
        try:
            sources[path] = read_source(root, path)
            scans[path] = scan_source(path, sources[path])
        except FormatError as error:
            sources[path], scans[path] = "", Scan(path, problems=[Problem(path, error.line, "error", error.message)])
        return scans[path].includes

    return Manuscripts(walk_sources(root, patterns, load_file), sources, scans)


def is_markdown_path(path: str) -> bool:
    """Return whether the file at `path` is read as Markdown. Any other file is read as LaTeX."""
    return path.lower().endswith(_MARKDOWN_SUFFIXES)


def is_prose_path(path: str) -> bool:
    """Return whether the file at `path` is a manuscript, and not a drawing, a style or a bibliography."""
    return path.lower().endswith(_MARKDOWN_SUFFIXES + _LATEX_SUFFIXES)


def read_source(root: Path, path: str) -> str:
    """Return the text of the file at `path` under `root`, with its own line endings.

    Raises:
        FormatError: If the file is unreadable, is not UTF-8, or is longer than MAX_BYTES.
    """
    try:
        with open(root / path, "rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise FormatError(1, f"this file cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise FormatError(1, "a manuscript file over 10 MB is refused. Split it into files that it includes.")
    return decode_text(data)


def scan_source(path: str, source: str) -> Scan:
    """Return the ties, includes and syntax problems in `source`, the text of the manuscript file at `path`."""
    if is_markdown_path(path):
        from claimbook.manuscripts.markdown_scanner import MarkdownDocument

        return MarkdownDocument(path, source).scan
    from claimbook.manuscripts.latex_scanner import scan_latex

    return scan_latex(path, source)


def walk_sources(root: Path, patterns: Sequence[str], list_includes: Callable[[str], list[Include]]) -> SourceTree:
    """Visit each file that matches one of the glob `patterns`, and each file that it includes.

    Args:
        root: The record's root.
        patterns: The setting `manuscripts`.
        list_includes: Returns the includes of the file at a path. It is called once for each file.
    """
    tree, visited_paths = SourceTree(), set()
    for main_path in _match_patterns(root, patterns, tree.problems):
        if main_path in visited_paths:
            continue
        visited_paths.add(main_path)
        tree.paths.append(main_path)
        stack = {main_path: iter(list_includes(main_path))}
        while stack:
            path = next(reversed(stack))
            if (include := next(stack[path], None)) is None:
                del stack[path]
            elif include.command == EXPORT_COMMAND:
                if export_path := _resolve_include(root, main_path, path, include):
                    tree.exports.append((path, include.line, export_path))
            elif not (included_path := _resolve_include(root, main_path, path, include)):
                if (
                    include.command != "InputIfFileExists"
                    and include.name.removesuffix(".tex") not in _DISTRIBUTION_FILES
                ):
                    message = (
                        f"the included file `{include.name[:200]}` does not exist. Create it, or correct its name."
                    )
                    tree.problems.append(Problem(path, include.line, "error", message))
            elif included_path in stack:
                cycle = [*list(stack)[list(stack).index(included_path) :], included_path]
                tree.problems.append(Problem(path, include.line, "error", f"include cycle: {' → '.join(cycle)}."))
            else:
                tree.included_paths[path, include.start] = included_path
                if included_path not in visited_paths:
                    visited_paths.add(included_path)
                    tree.paths.append(included_path)
                    stack[included_path] = iter(list_includes(included_path))
    return tree


def _match_patterns(root: Path, patterns: Sequence[str], problems: list[Problem]) -> list[str]:
    """Return the manuscripts that match `patterns`, those nearest to the root first."""
    paths: set[str] = set()
    for pattern in patterns:
        matches = [path for path in glob.glob(pattern, root_dir=root, recursive=True) if is_prose_path(path)]
        paths.update(_normalize_path(root, path) for path in matches if (root / path).is_file())
        if not matches and not glob.has_magic(pattern):
            message = f"`manuscripts` names `{pattern}`, which is not an existing .tex, .Rnw, .md, .Rmd or .qmd file."
            problems.append(Problem("pyproject.toml", 1, "error", message))
    if patterns and not paths and not problems:
        message = f"no manuscript matches `manuscripts`: {', '.join(patterns)}. Patterns start at the record's root."
        problems.append(Problem("pyproject.toml", 1, "warning", message))
    return sorted(paths, key=lambda path: (path.count("/"), path))


def _normalize_path(root: Path, path: str) -> str:
    return os.path.relpath(root / path, root)


def _resolve_include(root: Path, main_path: str, path: str, include: Include) -> str:
    """Return the path of the file that `include` names in the file at `path`, or "" if there is none."""
    names = [include.name.lstrip("/")] if is_markdown_path(path) else [f"{include.name}.tex", include.name]
    is_relative_to_file = include.command.startswith("sub") or include.command == "child"
    for directory in _list_search_directories(path if is_relative_to_file else main_path, path, main_path):
        for name in names:
            if os.path.isfile(root / directory / name):
                return _normalize_path(root, posixpath.join(directory, name))
    return ""


def _list_search_directories(*paths: str) -> Iterator[str]:
    """Yield the directory of each of `paths`, then the parents of the last, where a compiler may have been started."""
    yield from map(posixpath.dirname, paths)
    yield from map(str, Path(paths[-1]).parents)
