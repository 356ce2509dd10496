"""Map the version 1 hashes in a confirmed.tsv to the current version, which also covers an entry's formulas.

A version 1 hash cannot show that a formula was edited. So the first time that one matches its claim, the claim's
current hash is stored in its place, and any later edit is a rewording. `verify` then writes that hash to the file.
"""

from contextlib import suppress
from functools import cache
from pathlib import Path

from claimbook.database.connection import Database, insert_rows
from claimbook.database.names import load_address_resolver
from claimbook.entries.model import MAX_BYTES


def store_wording_upgrades(db: Database, root: Path) -> None:
    """Store the current hash for each confirmation that is the version 1 hash of its claim's text under `root`."""

    @cache
    def hash_file(path: str) -> dict[str, str]:
        from claimbook.entries.wording_v1 import hash_v1_wordings

        with suppress(OSError), open(root / path, "rb") as stream:
            return hash_v1_wordings(path, stream.read(MAX_BYTES + 1))
        return {}

    db.execute("DELETE FROM wording_upgrades WHERE old_wording NOT IN (SELECT wording FROM confirmations)")
    mismatches = db.execute(
        """SELECT DISTINCT claim, wording FROM confirmations
        WHERE NOT EXISTS (SELECT 1 FROM claims WHERE id = claim AND claims.wording = confirmations.wording)"""
    ).fetchall()
    if not mismatches:
        return
    resolve_address, upgrades = load_address_resolver(db), get_wording_upgrades(db)
    query = "SELECT path, row, wording FROM claims JOIN entries ON entries.id = entry WHERE claims.id = ?"
    rows = []
    for claim, old_wording in mismatches:
        for path, row, wording in db.execute(query, (resolve_address(claim),)):
            is_new = wording != old_wording and (claim, old_wording) not in upgrades
            if is_new and hash_file(path).get(row) == old_wording:
                rows.append((claim, old_wording, wording))
    insert_rows(db, "wording_upgrades (claim, old_wording, wording)", rows)


def get_wording_upgrades(db: Database) -> dict[tuple[str, str], str]:
    """Return the current hash for each pair of address and version 1 hash in confirmed.tsv."""
    rows = db.execute("SELECT claim, old_wording, wording FROM wording_upgrades")
    return {(claim, old_wording): wording for claim, old_wording, wording in rows}
