"""Find what a user named, or suggest the nearest name."""

from collections.abc import Iterable
from typing import NoReturn

from claimbook.database.connection import Database
from claimbook.database.names import resolve_address
from claimbook.entries.ids import Address
from claimbook.errors import NotFoundError, UsageError

CHECK_SEARCH_ADVICE = "Scripts and notebooks are found under checks/ and the directories in the setting `check_paths`."
_MAX_CANDIDATES = 20_000


def find_address(db: Database, raw_id: str) -> str:
    """Return the canonical address of the entry or claim `raw_id`, given in any case and padding or by a former id.

    Raises:
        NotFoundError: If the record has no such entry or claim.
    """
    address = resolve_address(db, raw_id)
    entry, row = Address.from_string(address)
    if not db.execute("SELECT 1 FROM entries WHERE id = ?", (entry,)).fetchone():
        rows = db.execute("SELECT id FROM entries ORDER BY position DESC")
        _raise_not_found(raw_id, "an entry", entry or raw_id.upper(), rows, "list")
    if row and not _has_claim(db, address):
        rows = db.execute("SELECT id FROM claims WHERE entry = ? ORDER BY line DESC", (entry,))
        _raise_not_found(raw_id, "a claim", address, rows, f"show {entry}")
    return address


def find_entry(db: Database, raw_id: str) -> tuple[str, str]:
    """Return the id and the path of the entry `raw_id`.

    Raises:
        UsageError: If `raw_id` names nothing, or a row of a claims table.
    """
    entry, row = Address.from_string(find_address(db, raw_id))
    if row:
        raise UsageError(f"{raw_id} is one claim, and this needs a whole entry. Did you mean {entry}?")
    return entry, db.execute("SELECT path FROM entries WHERE id = ?", (entry,)).fetchone()[0]


def find_claim(db: Database, raw_id: str) -> str:
    """Return the canonical address of the claim `raw_id`.

    Raises:
        UsageError: If `raw_id` names nothing, or an entry that is not a claim itself.
    """
    address = find_address(db, raw_id)
    if not _has_claim(db, address):
        raise UsageError(f"{address} is not itself a claim. Name a row of its table, as in '{address}#C1'.")
    return address


def find_checks(db: Database, target: str) -> list[str]:
    """Return the ids of the checks that `target` selects: a check's id or file, a claim, or an entry with its claims.

    Raises:
        NotFoundError: If `target` names nothing.
    """
    query = "SELECT id FROM checks WHERE id = ?1 OR path = ?1 OR substr(id, 1, length(?1) + 1) = ?1 || '.'"
    if checks := [check for (check,) in db.execute(query, (target,))]:
        return checks
    if "/" in target:
        raise NotFoundError(f"there is no check at {target}. {CHECK_SEARCH_ADVICE}")
    if not resolve_address(db, target):
        _raise_not_found(target, "a check or a claim", target, db.execute("SELECT id FROM checks"), "claims")
    query = "SELECT DISTINCT check_id FROM claim_checks JOIN claims ON id = claim WHERE ?1 IN (id, entry)"
    return [check for (check,) in db.execute(query, (find_address(db, target),))]


def _has_claim(db: Database, address: str) -> bool:
    return bool(db.execute("SELECT 1 FROM claims WHERE id = ?", (address,)).fetchone())


def _raise_not_found(raw_id: str, noun: str, requested_id: str, rows: Iterable[tuple[str]], command: str) -> NoReturn:
    from difflib import get_close_matches

    # Comparing only the ids with the same prefix keeps this fast on a large record.
    all_ids = [name for (name,) in rows]
    candidates = [name for name in all_ids if name[:2] == requested_id[:2]] or all_ids
    matches = get_close_matches(requested_id[:80], candidates[:_MAX_CANDIDATES], n=1)
    advice = f"Did you mean {matches[0]}?" if matches else f"See `claimbook {command}`."
    raise NotFoundError(f"{raw_id} is not {noun} in this record. {advice}")
