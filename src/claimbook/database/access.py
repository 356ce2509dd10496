"""Run a query once the database is synchronized with the files."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from claimbook.database.connection import Database, is_corruption_error, open_snapshot
from claimbook.database.sync import SyncLevel, sync_database
from claimbook.errors import DatabaseError
from claimbook.utils import files
from claimbook.utils.parallel import disable_gc

Result = TypeVar("Result")
_STORAGE_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")


def run_query(root: Path, query: Callable[[Database], Result], level: SyncLevel = SyncLevel.VERDICTS) -> Result:
    """Call `query` on one revision of the database. If that is corrupt, rebuild it and call `query` once more.

    Args:
        root: The record's root.
        level: How much of the database must be current.

    Raises:
        DatabaseError: If SQLite reports any other error.
        SettingsError: If the record's settings are invalid.
    """
    try:
        try:
            return _sync_and_query(root, query, level, rebuild=False)
        except sqlite3.DatabaseError as error:
            if not is_corruption_error(error):
                raise
            return _sync_and_query(root, query, level, rebuild=True)
    except sqlite3.DatabaseError as error:
        message = f"cannot use the database in {root / files.STATE_DIRECTORY}: {error}."
        if getattr(error, "sqlite_errorname", "").startswith(_STORAGE_ERRORS):
            message += " Check that the directory is writable and the disk is not full."
        raise DatabaseError(message) from error


@disable_gc()
def _sync_and_query(root: Path, query: Callable[[Database], Result], level: SyncLevel, *, rebuild: bool) -> Result:
    with files.acquire_lock(root, "database"):
        sync_database(root, level, rebuild=rebuild)
        db = open_snapshot(root)
    with closing(db):
        return query(db)
