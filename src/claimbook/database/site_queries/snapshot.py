"""Open a read transaction on one revision of the database."""

from pathlib import Path
from typing import Any

from claimbook.database.connection import Database, connect_database, get_meta

Row = dict[str, Any]


def open_snapshot(root: Path) -> Database:
    """Return a connection on which every query sees the same revision. The caller closes it.

    Args:
        root: The record's root directory.
    """
    db = connect_database(root)
    db.executescript("PRAGMA cache_size = -12000; PRAGMA temp_store = MEMORY; BEGIN")
    get_revision(db)  # The first read fixes the revision.
    return db


def get_revision(db: Database) -> str:
    """Return a token that changes whenever the database's content does."""
    return get_meta(db, "revision")


def fetch_rows(db: Database, query: str, *parameters: Any) -> list[Row]:
    """Run `query` with `parameters`, and return each row as a dictionary keyed by column name."""
    cursor = db.execute(query, parameters)
    columns = [column[0] for column in cursor.description]
    return [dict(zip(columns, row, strict=True)) for row in cursor]


def fetch_column(db: Database, query: str, *parameters: Any) -> list[Any]:
    """Run a one-column `query` with `parameters`, and return its values."""
    return [value for (value,) in db.execute(query, parameters)]
