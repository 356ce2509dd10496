"""Queries for importing, adding and exporting papers."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from claimbook.bibliography.citation_keys import KeyAllocator, KeyRequest, read_exported_keys
from claimbook.database.connection import Database, to_json

_SELECT_PAPERS = "SELECT id, path, entries.title, fields FROM entries JOIN bodies ON entry = id WHERE kind = 'LIT'"


class PaperRow(NamedTuple):
    """A LIT entry. `fields` is its front matter, which is empty if it cannot be parsed."""

    id: str
    path: str
    title: str
    fields: dict[str, Any]


def list_papers(db: Database, entry_ids: Collection[str] | None = None) -> list[PaperRow]:
    """Return the papers in record order.

    Args:
        entry_ids: If given, return only the papers with these ids.
    """
    if entry_ids is None:
        return _select_papers(db, "1")
    return _select_papers(db, "id IN (SELECT value FROM json_each(?))", to_json(list(entry_ids)))


def list_papers_containing(db: Database, text: str) -> list[PaperRow]:
    """Return the papers whose title or front matter contains the lower-case string `text`, in record order."""
    return _select_papers(db, "(instr(lower(fields), ?1) OR instr(lower(entries.title), ?1))", text)


def get_paper_titles(db: Database) -> dict[str, str]:
    """Return the title of each paper by entry id."""
    return dict(db.execute("SELECT id, title FROM entries WHERE kind = 'LIT'"))


def list_private_entry_ids(db: Database) -> set[str]:
    """Return the ids of the entries, of any kind, that are drafts or are marked private."""
    return {entry_id for (entry_id,) in db.execute("SELECT id FROM entries WHERE is_private")}


def get_citation_keys(db: Database, root: Path) -> dict[str, str]:
    """Return the citation key of each paper of the record at `root`, by entry id. `export` writes the same keys.

    Raises:
        InvalidFileError: The file of exported keys is invalid.
    """
    return load_key_allocator(db, root, list_papers(db)).keys


def load_key_allocator(db: Database, root: Path, papers: Sequence[PaperRow]) -> KeyAllocator:
    """Return an allocator that has assigned the citation keys of `papers`, which are in record order.

    Raises:
        InvalidFileError: The file of exported keys is invalid.
    """
    aliases = dict(db.execute("SELECT name, entry FROM aliases WHERE name NOT IN (SELECT id FROM entries)"))
    requests = [KeyRequest(paper.id, paper.title, paper.fields) for paper in papers]
    return KeyAllocator(requests, read_exported_keys(root), aliases)


def _select_papers(db: Database, condition: str, *parameters: str) -> list[PaperRow]:
    rows = db.execute(f"{_SELECT_PAPERS} AND {condition} ORDER BY position", parameters)
    return [PaperRow(entry_id, path, title, orjson.loads(fields)) for entry_id, path, title, fields in rows]
