"""Resolve former ids to the entries that had them."""

from collections.abc import Callable

from claimbook.database.connection import Database
from claimbook.entries import ids

_FORMER_IDS = "SELECT name, min(entry) AS entry FROM aliases WHERE name NOT IN (SELECT id FROM entries) GROUP BY name"


def load_address_resolver(db: Database) -> Callable[[str], str]:
    """Return a function that does what `resolve_address` does, with no further query."""
    current_ids = dict(db.execute(_FORMER_IDS))

    def resolve_loaded(raw_address: str) -> str:
        address = ids.parse_address(raw_address)
        return str(ids.Address(current_ids.get(address.entry, address.entry), address.row)) if address else ""

    return resolve_loaded


def resolve_address(db: Database, raw_address: str) -> str:
    """Return the present, canonical form of `raw_address`, whether or not it exists, or "" if it is no address."""
    if not (address := ids.parse_address(raw_address)):
        return ""
    current_id = db.execute(f"SELECT entry FROM ({_FORMER_IDS}) WHERE name = ?", (address.entry,)).fetchone()
    return str(ids.Address(current_id[0], address.row) if current_id else address)


def resolve_links(db: Database) -> None:
    """Point each link that names a former id to the entry that had it."""
    db.execute("UPDATE links INDEXED BY links_to_former_ids SET target = written WHERE written != target")
    db.execute(f"UPDATE links SET target = former.entry FROM ({_FORMER_IDS}) AS former WHERE target = former.name")


def list_kinds(db: Database) -> set[str]:
    """Return the prefixes that make an id a reference: the standard ones, and those that the record has or had."""
    query = "SELECT DISTINCT kind FROM entries UNION SELECT substr(name, 1, instr(name, '-') - 1) FROM aliases"
    return {kind for (kind,) in db.execute(query)} | set(ids.KIND_DIRECTORIES)
