"""Select and read the manuscripts and entries that `numbers` works on."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from claimbook.database.connection import Database
from claimbook.database.manuscript_queries import list_entry_paths
from claimbook.errors import FormatError, NotFoundError, Problem
from claimbook.manuscripts.markdown_scanner import MarkdownDocument
from claimbook.manuscripts.model import Scan
from claimbook.manuscripts.sources import is_markdown_path, load_manuscripts, read_source
from claimbook.settings import read_settings


class SourceFile(NamedTuple):
    """A manuscript file or an entry. `document` is None for LaTeX."""

    source: str
    scan: Scan
    document: MarkdownDocument | None
    is_entry: bool


def select_source_files(
    db: Database, root: Path, paths: Sequence[str], notify: Callable[[str], None]
) -> tuple[list[SourceFile], list[str]]:
    """Return the files of the manuscripts in reading order, and the paths of the entries in record order.

    Args:
        db: The synchronized database.
        root: The record's root.
        paths: If not empty, only files at or under these paths are returned. Each is absolute or starts at `root`.
        notify: Receives a message for each error in the structure of a manuscript.

    Raises:
        NotFoundError: If one of `paths` selects no file.
    """
    manuscripts, entry_paths = load_manuscripts(root, read_settings(root).manuscripts), list_entry_paths(db)
    all_paths = [*manuscripts.tree.paths, *entry_paths]
    selected_paths = {path for requested in paths for path in _select_paths(root, all_paths, requested)} or {*all_paths}
    for problem in manuscripts.list_problems():
        if problem.path in selected_paths or not paths:
            notify(str(problem))
    files, manuscript_paths = [], selected_paths.difference(entry_paths)
    for path in dict.fromkeys(manuscripts.tree.paths):
        if path in manuscript_paths:
            source = manuscripts.sources[path]
            document = MarkdownDocument(path, source) if is_markdown_path(path) else None
            files.append(SourceFile(source, manuscripts.scans[path], document, False))
    return files, [path for path in entry_paths if path in selected_paths]


def iter_entry_files(root: Path, paths: Sequence[str], notify: Callable[[str], None]) -> Iterator[SourceFile]:
    """Yield the entry at each of `paths` under `root`. `notify` receives a message for each that cannot be read."""
    for path in paths:
        try:
            document = MarkdownDocument(path, read_source(root, path), is_entry=True)
        except FormatError as error:
            notify(str(Problem(path, error.line, "error", error.message)))
        else:
            yield SourceFile(document.source, document.scan, document, True)


def _select_paths(root: Path, all_paths: list[str], requested_path: str) -> list[str]:
    prefix = os.path.relpath(root / requested_path, root)
    if matches := [path for path in all_paths if prefix in (".", path) or path.startswith(f"{prefix}/")]:
        return matches
    advice = f'List manuscripts under [tool.claimbook] in pyproject.toml, as in manuscripts = ["{prefix}"].'
    raise NotFoundError(f"there is no manuscript or entry at {prefix}. {advice}")
