"""Queries on checks, their runs and their findings."""

from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from claimbook.database.connection import Database
from claimbook.database.site_queries.snapshot import Row, fetch_column, fetch_rows


def get_check_paths(db: Database) -> dict[str, str]:
    """Return the path of each check, in source order."""
    return dict(db.execute("SELECT id, path FROM checks ORDER BY path, line, id"))


def iter_check_state_rows(db: Database) -> Iterator[tuple[Any, ...]]:
    """Yield the rows that define each check's current state. The first column of each is the check's id."""
    yield from db.execute("SELECT id, declared, doc, state, reason, run FROM checks")
    yield from db.execute("SELECT * FROM results ORDER BY check_id, number")
    yield from db.execute("SELECT check_id, claim FROM claim_checks ORDER BY 1, 2")
    yield from db.execute("SELECT check_id, path FROM current_audits")


def get_check(db: Database, check_id: str) -> Row | None:
    """Return all columns of `check_id` with its `claim_count` and `audit` status, or None if there is no such check."""
    query = """SELECT *, json_array_length(declared, '$.claims') AS claim_count,
        coalesce((SELECT status FROM current_audits WHERE check_id = id), '') AS audit FROM checks WHERE id = ?"""
    return next(iter(fetch_rows(db, query, check_id)), None)


def get_regime_descriptions(db: Database, check_id: str) -> dict[str, str]:
    """Return the description of each regime of `check_id` that has one."""
    (declared,) = db.execute("SELECT declared FROM checks WHERE id = ?", (check_id,)).fetchone()
    definition = orjson.loads(declared)
    return dict(zip(definition["regimes"], definition.get("regime_descriptions", ()), strict=False))


def get_check_states(db: Database) -> dict[str, str]:
    """Return the state of each check: `current`, `stale` or `error`."""
    return dict(db.execute("SELECT id, state FROM checks"))


def list_check_claim_ids(db: Database, check_id: str) -> list[str]:
    """Return the claims that `check_id` names."""
    return fetch_column(db, "SELECT claim FROM claim_checks WHERE check_id = ?", check_id)


def list_check_code(db: Database) -> Iterable[tuple[str, str]]:
    """Return each check with the input key of each source file that it loaded."""
    return db.execute("SELECT check_id, code FROM check_code ORDER BY 1, 2")


def list_executed_functions(db: Database) -> Iterable[tuple[str, str]]:
    """Return each check with the input key of each function that its last run executed, ordered by check."""
    query = """SELECT checks.id, key FROM checks CROSS JOIN runs ON runs.path = checks.run, json_each(inputs)
        WHERE key GLOB 'function:*' ORDER BY 1, 2"""
    return db.execute(query)


def list_results(db: Database, check_id: str) -> list[Row]:
    """Return all columns of the current result of each regime of `check_id`."""
    return fetch_rows(db, "SELECT * FROM results WHERE check_id = ? ORDER BY number", check_id)


def get_run_paths(db: Database) -> dict[str, str]:
    """Return the paths of each check's evidence files, joined by commas."""
    return dict(db.execute("SELECT check_id, group_concat(path) FROM runs GROUP BY check_id"))


def get_run(db: Database, run_path: str) -> Row | None:
    """Return all columns of the run at `run_path`, or None if there is none."""
    return next(iter(fetch_rows(db, "SELECT * FROM runs WHERE path = ?", run_path)), None)


def get_run_inputs(db: Database, run_path: str) -> dict[str, str]:
    """Return the fingerprint of each input of the run at `run_path`."""
    return dict(orjson.loads(db.execute("SELECT inputs FROM runs WHERE path = ?", (run_path,)).fetchone()[0]))


def list_findings(db: Database, run_path: str, regime: str) -> list[Row]:
    """Return all columns of the findings of `regime` in the run at `run_path`."""
    return fetch_rows(db, "SELECT * FROM findings WHERE run = ? AND regime = ? ORDER BY number", run_path, regime)


def get_finding_data(db: Database, run_path: str, regime: str, name: str, kind: str) -> Any:
    """Return the data of the finding `name`, a table or figure according to `kind`, of `regime` in `run_path`."""
    query = "SELECT data FROM findings WHERE run = ? AND regime = ? AND name = ? AND kind = ?"
    return orjson.loads(db.execute(query, (run_path, regime, name, kind)).fetchone()[0])


def get_finding_basis(db: Database, run_path: str, regime: str, name: str) -> str | None:
    """Return the basis of the finding `name` of `regime` in the run at `run_path`."""
    query = "SELECT max(basis) FROM findings WHERE run = ? AND regime = ? AND name = ?"
    return next(iter(fetch_column(db, query, run_path, regime, name)), None)


def list_run_verdicts(db: Database, check_id: str, limit: int) -> Iterable[tuple[str, str, str]]:
    """Return the start time, path and outcomes of the `limit` newest runs of `check_id` (all if -1), newest first.

    Outcomes are separated by commas. Each is a verdict, a space, 1 or 0 for a named or unnamed regime, and its index.
    """
    query = """SELECT started, path, (SELECT group_concat(verdict || ' ' || (regime != '') || number) FROM outcomes
        WHERE run = path) FROM runs WHERE check_id = ? ORDER BY started DESC, path LIMIT ?"""
    return db.execute(query, (check_id, limit))


def list_recently_run_checks(db: Database, limit: int) -> list[str]:
    """Return the `limit` checks with claims that ran last, newest first."""
    query = """SELECT check_id FROM runs WHERE check_id IN (SELECT check_id FROM claim_checks)
        GROUP BY 1 ORDER BY max(started) DESC, 1 LIMIT ?"""
    return fetch_column(db, query, limit)
