"""Queries for the commands that add or edit entries."""

from claimbook.database.connection import Database
from claimbook.entries import ids


def get_entry_title(db: Database, entry_id: str) -> str:
    """Return the title of the existing entry `entry_id`."""
    return str(db.execute("SELECT title FROM entries WHERE id = ?", (entry_id,)).fetchone()[0])


def get_claim_text(db: Database, claim_id: str) -> str:
    """Return the text of the existing claim `claim_id`."""
    return str(db.execute("SELECT text FROM claims WHERE id = ?", (claim_id,)).fetchone()[0])


def get_first_entry_path(db: Database, kind: str) -> str | None:
    """Return the path of the lowest-numbered entry of `kind`, or None if there is no such entry."""
    row = db.execute("SELECT path FROM entries WHERE kind = ? ORDER BY position LIMIT 1", (kind,)).fetchone()
    return row[0] if row else None


def list_used_ids(db: Database, kind: str) -> list[str]:
    """Return the current and former entry ids of `kind`."""
    query = "SELECT id FROM entries WHERE kind = ?1 UNION ALL SELECT name FROM aliases WHERE name GLOB ?2"
    return [entry_id for (entry_id,) in db.execute(query, (kind, f"{kind}-[0-9]*"))]


def list_former_ids(db: Database, entry_id: str) -> list[str]:
    """Return the ids that the entry `entry_id` lists under `formerly`."""
    return [name for (name,) in db.execute("SELECT name FROM aliases WHERE entry = ?", (entry_id,))]


def get_confirmable_wordings(db: Database, address: str) -> dict[str, str]:
    """Return the wording hash of the claim `address`, or of the claims of the entry `address` that need one."""
    query = """
        SELECT id, wording FROM claims WHERE id = ?1 OR entry = ?1 AND (
            id IN (SELECT claim FROM claim_checks) OR id IN (SELECT claim FROM confirmations)
            OR EXISTS (SELECT 1 FROM dependencies WHERE target = ?1 AND dependencies.row IN ('', claims.row))
        ) ORDER BY line"""
    return dict(db.execute(query, (address,)))


def get_premise_wordings(db: Database, source_id: str) -> dict[str, str]:
    """Return the wording hash, by address, of each claim in a dependency that the entry `source_id` declares."""
    query = """
        SELECT id, wording FROM dependencies CROSS JOIN claims
        ON claims.entry = target AND dependencies.row IN ('', claims.row) WHERE source = ?"""
    return dict(db.execute(query, (source_id,)))


def list_named_addresses(db: Database, kind: str) -> set[ids.Address]:
    """Return each missing entry or claim of `kind` that a link, check, confirmation or run names."""
    query = """
        SELECT DISTINCT target FROM links WHERE target GLOB ?1 EXCEPT SELECT id FROM entries WHERE id GLOB ?1
        UNION SELECT target || '#' || row FROM links INDEXED BY links_to_rows WHERE row != ''
        UNION SELECT address FROM acceptances
        UNION SELECT claim FROM confirmations
        UNION SELECT value FROM checks, json_each(declared, '$.claims')
        UNION SELECT value FROM (SELECT DISTINCT claims FROM runs), json_each(claims)
        EXCEPT SELECT id FROM claims"""
    addresses = (ids.parse_address(name) for (name,) in db.execute(query, (f"{kind}-*",)))
    return {address for address in addresses if address and address.kind == kind}


def list_confirmed_entry_paths(db: Database) -> set[str]:
    """Return the path of each entry that a confirmation names, by its current or a former id."""
    query = """
        WITH names (name) AS (SELECT substr(claim, 1, instr(claim || '#', '#') - 1) FROM confirmations)
        SELECT path FROM entries
        WHERE id IN (SELECT name FROM names UNION SELECT entry FROM names JOIN aliases USING (name))"""
    return {path for (path,) in db.execute(query)}
