"""Queries for `verify --fail-on` and `--junit`."""

from collections.abc import Iterable

from claimbook.database.connection import Database, to_json
from claimbook.verdicts.dependence import Risk


def get_claim_locations(db: Database, addresses: Iterable[str]) -> dict[str, tuple[str, int]]:
    """Return the path and the line of each claim in `addresses`."""
    query = """SELECT claims.id, path, line FROM claims JOIN entries ON entries.id = entry
        WHERE claims.id IN (SELECT value FROM json_each(?))"""
    return {address: (path, line) for address, path, line in db.execute(query, (to_json(addresses),))}


def list_entries_at_risk(db: Database) -> list[tuple[str, str, Risk]]:
    """Return the id, the path and the risk of each entry that is at risk, in record order."""
    query = "SELECT id, path, step, root, cause FROM risks JOIN entries ON id = entry ORDER BY position"
    return [(entry_id, path, Risk(*risk)) for entry_id, path, *risk in db.execute(query)]
