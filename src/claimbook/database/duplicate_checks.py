"""Insert checks, and turn two checks that have one id into one broken check with the claims of both."""

from typing import Any

import orjson

from claimbook.database.connection import Database, insert_rows
from claimbook.database.rows import PROBLEMS_TABLE

_DUPLICATE_DIGEST = "duplicate check id"


def insert_checks(db: Database, table: str, rows: list[Any]) -> None:
    """Insert `rows`, each of which starts with an id, a path and a line, and ends with a definition, into `table`."""
    for row in rows:
        check_id, path, line = row[:3]
        if not (other := db.execute("SELECT path, declared FROM checks WHERE id = ?", (check_id,)).fetchone()):
            insert_rows(db, table, [row])
            continue
        definition, paths = orjson.loads(other[1]), sorted([other[0], path])
        definition["broken"] = f"{' and '.join(paths)} both declare the check {check_id}. Rename one of them."
        definition["claims"] = sorted({*definition["claims"], *orjson.loads(row[-1])["claims"]})
        db.execute("UPDATE checks SET declared = ? WHERE id = ?", (orjson.dumps(definition).decode(), check_id))
        insert_rows(db, PROBLEMS_TABLE, [(path, line, "error", definition["broken"], False)])
        db.executemany("UPDATE files SET digest = ? WHERE path = ?", [(_DUPLICATE_DIGEST, name) for name in paths])


def list_duplicate_check_paths(db: Database) -> list[str]:
    """Return the files whose checks share an id. Their rows depend on each other, so they are read again together."""
    return [path for (path,) in db.execute("SELECT path FROM files WHERE digest = ?", (_DUPLICATE_DIGEST,))]
