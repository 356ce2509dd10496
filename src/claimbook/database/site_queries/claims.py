"""Queries on claims and quotes."""

from typing import Any

from claimbook.database.connection import Database
from claimbook.database.site_queries.snapshot import Row, fetch_column, fetch_rows


def list_checked_claims(db: Database) -> list[tuple[Any, ...]]:
    """Return the id, the entry, the verdict and the other computed columns of each checked claim."""
    # Unlike `!=`, two comparisons can use the index on verdict.
    query = """SELECT id, entry, verdict, reason, regimes, basis, explanation FROM claims
        WHERE verdict < 'unchecked' OR verdict > 'unchecked'"""
    return sorted(db.execute(query))


def list_entry_claims(db: Database, entry_id: str) -> list[tuple[Any, ...]]:
    """Return the id, row, three HTML cells, verdict, reason, regimes, basis and explanation of claims in `entry_id`."""
    query = """SELECT id, row, text_html, strength_html, support_html, verdict, reason, regimes, basis, explanation
        FROM claims WHERE entry = ? ORDER BY row != '', line"""
    return db.execute(query, (entry_id,)).fetchall()


def get_claim_html(db: Database, claim_id: str) -> str | None:
    """Return the HTML of the text of `claim_id`, or None if there is no such claim."""
    return next(iter(fetch_column(db, "SELECT text_html FROM claims WHERE id = ?", claim_id)), None)


def count_entry_claims(db: Database, entry_id: str) -> int:
    """Return the number of claims of `entry_id`."""
    return int(db.execute("SELECT count(*) FROM claims WHERE entry = ?", (entry_id,)).fetchone()[0])


def count_claims_by_entry(db: Database) -> dict[str, int]:
    """Return the number of claims of each entry that has any."""
    return dict(db.execute("SELECT entry, count(*) FROM claims GROUP BY entry"))


def list_table_claim_ids(db: Database) -> list[str]:
    """Return the addresses of all rows of claims tables."""
    return fetch_column(db, "SELECT id FROM claims WHERE row != ''")


def list_claim_check_ids(db: Database, claim_id: str) -> list[str]:
    """Return the ids of the checks that name `claim_id`, sorted."""
    return fetch_column(db, "SELECT check_id FROM claim_checks WHERE claim = ? ORDER BY 1", claim_id)


def list_claim_results(db: Database, claim_id: str) -> list[Row]:
    """Return the result of each regime of each check, as it counts for `claim_id`."""
    return fetch_rows(db, "SELECT * FROM claim_results WHERE claim = ? ORDER BY check_id, number", claim_id)


def list_all_claim_results(db: Database) -> list[tuple[str, str, str, str, str]]:
    """Return the entry, claim, check, regime and verdict of every result."""
    query = """SELECT entry, claim, check_id, regime, claim_results.verdict
        FROM claim_results CROSS JOIN claims ON id = claim ORDER BY claim, check_id, number"""
    return db.execute(query).fetchall()


def list_searchable_rows(db: Database, entry_id: str) -> list[tuple[str, str, str, str, str]]:
    """Return the id, text as HTML, strength with support, verdict and explanation of each table row of `entry_id`."""
    query = """SELECT id, text_html, strength || ' ' || support, verdict, explanation
        FROM claims WHERE entry = ? AND row != '' ORDER BY line"""
    return db.execute(query, (entry_id,)).fetchall()


def count_checked_claims_by_basis(db: Database) -> dict[str, int]:
    """Return the number of claims with each basis."""
    query = """SELECT basis, count(*) FROM claims
        WHERE (verdict < 'unchecked' OR verdict > 'unchecked') AND basis IS NOT NULL GROUP BY basis"""
    return dict(db.execute(query))


def list_claims_as_json(db: Database, audit_statuses: dict[str, str]) -> list[bytes]:
    """Return each claim as a JSON object, in record order, with its value in `audit_statuses` if it has one."""
    db.create_function("get_audit_status", 1, audit_statuses.get)
    query = """SELECT CAST(json_object('id', claims.id, 'text', text, 'strength', strength, 'support', support,
        'verdict', verdict, 'basis', basis, 'explanation', explanation, 'regimes', json(regimes),
        'audit', iif(verdict = 'unchecked', NULL, get_audit_status(claims.id)),
        'checks', iif(verdict = 'unchecked', json('[]'),
            (SELECT json_group_array(check_id) FROM claim_checks WHERE claim = claims.id)),
        'at_risk', json(iif(entry IN (SELECT entry FROM risks), 'true', 'false')),
        'status', status, 'is_retired', json(iif(retired = '', 'false', 'true'))) AS BLOB)
        FROM entries CROSS JOIN claims ON entry = entries.id ORDER BY position, row != '', line"""
    return fetch_column(db, query)


def list_quotes(db: Database) -> list[Row]:
    """Return all columns of all quotes, ordered by entry and number."""
    return fetch_rows(db, "SELECT * FROM quotes ORDER BY entry, number")


def get_quote(db: Database, entry_id: str, number: int) -> Row:
    """Return all columns of the quote with index `number` in `entry_id`."""
    return fetch_rows(db, "SELECT * FROM quotes WHERE entry = ? AND number = ?", entry_id, number)[0]


def list_quote_texts(db: Database, entry_id: str) -> list[tuple[int, str]]:
    """Return the index and the text of each quote in `entry_id`."""
    return db.execute("SELECT number, text FROM quotes WHERE entry = ?", (entry_id,)).fetchall()


def list_off_quotes(db: Database) -> list[Row]:
    """Return the entry, number and text of each quote whose status is `off`."""
    return fetch_rows(db, "SELECT entry, number, text FROM quotes WHERE status = 'off' ORDER BY 1, 2")


def list_check_quotes(db: Database, check_id: str) -> list[Row]:
    """Return all columns of the quotes of findings of `check_id`."""
    return fetch_rows(db, "SELECT * FROM quotes WHERE check_id = ? ORDER BY entry, number", check_id)
