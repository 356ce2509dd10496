"""Resolve citation keys, and find references from entries to missing files, headings and papers."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import orjson

from claimbook.database.connection import Database
from claimbook.database.names import load_address_resolver
from claimbook.entries.model import CITATION_PREFIX
from claimbook.errors import InvalidFileError, Problem

_IS_UNRESOLVED_CITATION = f"target GLOB '{CITATION_PREFIX}*'"


def resolve_citations(db: Database, root: Path) -> None:
    """Point each link that names a citation key to its paper in the record at `root`. Call `resolve_links` first."""
    if targets := db.execute(f"SELECT DISTINCT target FROM links WHERE {_IS_UNRESOLVED_CITATION}").fetchall():
        from claimbook.database.paper_queries import get_citation_keys

        with suppress(InvalidFileError):  # The keys stay unresolved, and each gets a warning.
            papers = {CITATION_PREFIX + key.lower(): paper for paper, key in get_citation_keys(db, root).items()}
            rows = [(papers[target], target) for (target,) in targets if target in papers]
            db.executemany("UPDATE links SET target = ? WHERE target = ?", rows)


def list_missing_files(db: Database, root: Path) -> list[str]:
    """Return the paths that entries link to or show as images, and that do not exist under `root`."""
    paths = db.execute("SELECT DISTINCT path FROM file_links ORDER BY path")
    return [path for (path,) in paths if not os.path.exists(os.path.join(root, path))]


def find_reference_problems(db: Database, missing_files: list[str]) -> Iterator[Problem]:
    """Yield a warning for each link to one of `missing_files`, to an unknown citation key or to a missing heading."""
    query = """SELECT entries.path, line, is_image FROM file_links JOIN entries ON id = entry
        WHERE file_links.path = ?"""
    for missing_path in missing_files:
        # The site lists these warnings, and must not reveal directories outside the record.
        shown_path = (
            missing_path.rpartition("/")[2]
            if missing_path.startswith(("/", "../")) or "/~" in missing_path
            else missing_path
        )
        for path, line, is_image in db.execute(query, (missing_path,)):
            message = f"the {'image' if is_image else 'linked file'} `{shown_path[:200]}` does not exist."
            yield Problem(path, line, "warning", f"{message} Correct the path, which is relative to the entry.")
    query = f"SELECT path, line, target FROM links CROSS JOIN entries ON id = source WHERE {_IS_UNRESOLVED_CITATION}"
    for path, line, target in db.execute(query):
        message = f"this cites `{target[:80]}`, which is not the `citekey` of any paper. Correct it, or add the paper."
        yield Problem(path, line, "warning", message)
    yield from _find_dead_anchors(db)


def _find_dead_anchors(db: Database) -> Iterator[Problem]:
    @cache
    def load_anchors(entry: str) -> set[str] | None:
        row = db.execute("SELECT headings FROM bodies WHERE entry = ?", (entry,)).fetchone()
        return {"top", *(anchor for _, anchor, _ in orjson.loads(row[0]))} if row else None

    links = db.execute(
        "SELECT path, line, target, anchor FROM anchor_links CROSS JOIN entries ON id = entry"
    ).fetchall()
    resolve_address = load_address_resolver(db) if links else str
    for path, line, raw_target, anchor in links:
        target = resolve_address(raw_target)
        anchors = load_anchors(target)
        # GitHub also gives an anchor to the title heading, which starts with the id.
        if anchors is not None and anchor not in anchors and not anchor.startswith(raw_target.lower()):
            message = f"this links to `#{anchor[:80]}`, which is not a heading of {target}."
            yield Problem(path, line, "warning", f"{message} `claimbook show {target}` lists its sections.")
