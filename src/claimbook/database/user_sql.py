"""Run a user's SQL, which may only read."""

import sqlite3

from claimbook.database.connection import Database, is_corruption_error
from claimbook.database.views import QueryResult
from claimbook.errors import UsageError

_READ_ACTIONS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_SCHEMA_PRAGMAS = ("table_info", "table_list", "table_xinfo", "index_list", "foreign_key_list", "data_version")


def _authorize_action(action: int, subject: str | None, *_: str | None) -> int:
    # Opening a table-valued function such as json_each asks to update the schema table, and then does not.
    opens_function = action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master"
    describes = action == sqlite3.SQLITE_PRAGMA and subject in _SCHEMA_PRAGMAS
    return sqlite3.SQLITE_OK if action in _READ_ACTIONS or opens_function or describes else sqlite3.SQLITE_DENY


def run_user_query(db: Database, query: str) -> QueryResult:
    """Run the SQL statement `query`.

    Raises:
        UsageError: If `query` is invalid, or would write.
    """
    db.execute("PRAGMA query_only = ON")
    db.set_authorizer(_authorize_action)
    db.set_progress_handler(lambda: False, 100_000)  # Returning to Python lets Ctrl-C through.
    try:
        cursor = db.execute(query)
        return QueryResult([column[0] for column in cursor.description or ()], cursor.fetchall())
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        if is_corruption_error(error):
            raise
        if name in ("SQLITE_AUTH", "SQLITE_READONLY"):
            raise UsageError("`sql` only reads. To change the record, edit its files.") from None
        raise UsageError(f"the query failed: {error}. `claimbook sql 'PRAGMA table_list'` lists the tables.") from None
