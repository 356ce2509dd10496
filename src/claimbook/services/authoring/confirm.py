"""Record the wording of a claim that its checks test and that its dependents rest on."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from claimbook.database.access import run_query
from claimbook.database.authoring_queries import get_confirmable_wordings, get_premise_wordings
from claimbook.database.connection import Database
from claimbook.database.lookup import find_address
from claimbook.database.names import resolve_address
from claimbook.database.sync import SyncLevel
from claimbook.database.wording_upgrades import get_wording_upgrades
from claimbook.errors import InvalidFileError, UsageError
from claimbook.services.authoring.confirmed_files import Pairs, edit_confirmed
from claimbook.settings import read_settings
from claimbook.utils import files


def confirm_wording(root: Path, requested_id: str) -> list[str]:
    """Confirm the current wording of a claim, or of an entry's claims, and return their addresses.

    Args:
        root: The record's root.
        requested_id: A claim's address or an entry's id, in any spelling. An entry stands for each of its claims that
            has a check, a dependent or an earlier confirmation.

    Raises:
        UsageError: `requested_id` does not exist, or has no claim to confirm.
        InvalidFileError: A line of confirmed.tsv is malformed.
    """

    def replace_wordings(db: Database) -> list[str]:
        address = find_address(db, requested_id)
        wordings = get_confirmable_wordings(db, address)
        if not wordings:
            raise UsageError(f"{address} has no claim with a check or a dependent, so there is nothing to confirm.")
        edit_confirmed(
            root,
            lambda pairs: (
                [pair for pair in pairs if resolve_address(db, pair[0]) not in wordings] + [*wordings.items()]
            ),
        )
        return list(wordings)

    with files.acquire_lock(root, "write"):
        return run_query(root, replace_wordings)


def confirm_new_wordings(root: Path, wordings: Mapping[str, str]) -> None:
    """Confirm each claim of `wordings`, a map from address to wording hash, that was never confirmed."""
    with files.acquire_lock(root, "write"):
        run_query(root, lambda db: _add_first_confirmations(db, root, wordings), SyncLevel.FILES)


def confirm_new_premises(root: Path, entry_id: str, keys: Collection[str]) -> None:
    """Confirm each claim that an entry rests on and that was never confirmed.

    Args:
        root: The record's root.
        entry_id: The entry that was just written.
        keys: The front-matter keys that were written. Unless one is a dependency, nothing is read.
    """
    if any(key in keys for key in (*read_settings(root).list_dependency_fields(), "answers")):
        with files.acquire_lock(root, "write"):
            run_query(
                root, lambda db: _add_first_confirmations(db, root, get_premise_wordings(db, entry_id)), SyncLevel.FILES
            )


def _add_first_confirmations(db: Database, root: Path, wordings: Mapping[str, str]) -> None:
    def append_wordings(pairs: Pairs) -> Pairs:
        confirmed_claims = {resolve_address(db, claim) for claim, _ in pairs}
        return pairs + [pair for pair in wordings.items() if pair[0] not in confirmed_claims]

    # While a line is malformed, every checked claim is stale and `lint` reports the line.
    with suppress(InvalidFileError):
        upgrade_confirmations(db, root)
        if wordings:
            edit_confirmed(root, append_wordings)


def upgrade_confirmations(db: Database, root: Path) -> None:
    """Replace each version 1 hash in the confirmed.tsv of `root`. The caller holds the `write` lock.

    Raises:
        InvalidFileError: A line of confirmed.tsv is malformed.
    """
    if upgrades := get_wording_upgrades(db):
        edit_confirmed(root, lambda pairs: [(pair[0], upgrades.get(pair, pair[1])) for pair in pairs])
