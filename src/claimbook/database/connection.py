"""Open the database, and create a new one when it is missing, corrupt or was written by other code."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from claimbook.database.schema import load_schema
from claimbook.utils.files import STATE_DIRECTORY
from claimbook.utils.resources import list_package_sources

Database = sqlite3.Connection
# All the code that decides what the database holds.
_SOURCE_PATTERNS = (
    "database/*.py",
    "entries/*.py",
    "evidence/*.py",
    "manuscripts/*.py",
    "verdicts/*.py",
    "checks/collectors/*.py",
    "fingerprints/*.py",
    "settings.py",
    "luria.py",
)


def get_database_path(root: Path) -> Path:
    """Return the path of the database of the record at `root`."""
    return root / STATE_DIRECTORY / "record.db"


@cache
def compute_schema_version() -> int:
    """Return a hash of the code that fills the database, so that changed code is never served old rows."""
    return zlib.crc32(b"".join(path.read_bytes() for path in list_package_sources(*_SOURCE_PATTERNS))) % 0x7FFFFFFF + 1


def connect_database(root: Path, *, read_only: bool = False) -> Database:
    """Return a connection, in autocommit mode, to the database of the record at `root`."""
    db = sqlite3.connect(get_database_path(root), timeout=600, isolation_level=None)
    db.execute("PRAGMA cache_size = -32000")
    if read_only:
        db.execute("PRAGMA query_only = ON")
    return db


def open_snapshot(root: Path) -> Database:
    """Return a connection that keeps seeing the present revision of the database until it is closed."""
    db = connect_database(root)
    db.execute("BEGIN")
    db.execute("SELECT 1 FROM meta").fetchall()  # The first read fixes the snapshot.
    return db


def is_corruption_error(error: sqlite3.Error) -> bool:
    """Return whether `error` says that the file is corrupt, in which case a rebuild fixes it."""
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


@contextmanager
def open_write_transaction(root: Path, *, rebuild: bool = False) -> Iterator[Database]:
    """Yield a transaction on a database of the current version. The caller holds the `database` lock.

    Args:
        rebuild: Start from an empty database even if the existing one has the current version.
    """
    existing = None if rebuild else _open_if_current(root)
    with closing(existing or _create_database(root)) as db:
        db.execute("BEGIN")
        yield db
        db.execute("COMMIT")
        if existing is None:
            # The version is set last, so that an interrupted first fill is discarded.
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            db.execute(f"PRAGMA user_version = {compute_schema_version()}")


def _open_if_current(root: Path) -> Database | None:
    db = connect_database(root)
    if db.execute("PRAGMA user_version").fetchone()[0] != compute_schema_version():
        db.close()
        return None
    db.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL")
    return db


def _create_database(root: Path) -> Database:
    for suffix in ("", "-wal", "-shm", "-journal"):
        Path(f"{get_database_path(root)}{suffix}").unlink(missing_ok=True)
    db = connect_database(root)
    db.executescript("PRAGMA page_size = 8192; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
    db.executescript(load_schema())
    return db


def get_meta(db: Database, key: str) -> str:
    """Return the value of `key` in the table `meta`, or "" if it is not set."""
    row = db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return str(row[0]) if row else ""


def set_meta(db: Database, key: str, value: str) -> None:
    """Set `key` to `value` in the table `meta`."""
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))


def to_json(value: Any) -> str:
    """Serialize `value` for a JSON column or for `json_each`. Any iterable becomes an array."""
    return orjson.dumps(value, default=list).decode()


def insert_rows(db: Database, table: str, rows: list[Any]) -> None:
    """Insert `rows` into `table`, which is named with its columns, as in `tags (entry, tag)`."""
    db.executemany(f"INSERT INTO {table} VALUES ({'?, ' * table.count(',')}?)", rows)
