"""The read-only use cases. `Record` documents their arguments."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from claimbook.database import detail, listing, lookup, runner_queries, search, user_sql
from claimbook.database.access import run_query
from claimbook.database.connection import connect_database
from claimbook.database.listing import Filter
from claimbook.database.sync import SyncLevel
from claimbook.database.views import ClaimView, Dependent, Detail, EntryView, QueryResult, SearchHit
from claimbook.errors import NotFoundError, Problem, UsageError

if TYPE_CHECKING:
    from sqlmodel import Session


def find_record_root(directory: str | PathLike[str]) -> Path:
    """Return the nearest directory, at or above `directory`, that holds `record/`.

    Raises:
        NotFoundError: If there is none.
    """
    start = Path(directory).resolve()
    if not start.is_dir():
        raise NotFoundError(f"{directory} is not a directory.")
    for candidate in start, *start.parents:
        if (candidate / "record").is_dir():
            return candidate
    raise NotFoundError(f"there is no record/ in {start} or above it. Create one with `claimbook init`.")


def list_entries(root: Path, selection: Filter) -> list[EntryView]:
    """Return the entries in `selection`."""
    return run_query(root, lambda db: listing.list_entries(db, selection))


def list_claims(root: Path, selection: Filter, *, unchecked: bool = False) -> list[ClaimView]:
    """Return the claims in `selection` or, with `unchecked`, those that have no check, most dependents first.

    Raises:
        UsageError: If `unchecked` contradicts `selection.verdict`.
    """
    if not unchecked:
        return run_query(root, lambda db: listing.list_claims(db, selection))
    if selection.verdict not in (None, "unchecked"):
        raise UsageError(f"no claim is both unchecked and `{selection.verdict}`. Ask for one or the other.")
    selection = replace(selection, verdict="unchecked")
    return run_query(root, lambda db: listing.sort_by_dependent_count(db, listing.list_claims(db, selection)))


def get_detail(root: Path, raw_id: str) -> Detail:
    """Return everything about the entry, claim or check `raw_id`."""
    return run_query(root, lambda db: detail.get_detail(db, root, raw_id))


def search_entries(root: Path, words: str, limit: int) -> list[SearchHit]:
    """Return up to `limit` entries that hold all the `words`, best match first."""
    return run_query(root, lambda db: search.search_entries(db, words, limit), SyncLevel.FULL_TEXT)


def list_dependents(root: Path, raw_id: str) -> list[Dependent]:
    """Return all that rests on the entry or claim `raw_id`, nearest first."""
    return run_query(root, lambda db: listing.list_dependents(db, lookup.find_address(db, raw_id)))


def list_problems(root: Path) -> list[Problem]:
    """Return every problem in the record."""
    return run_query(root, lambda db: runner_queries.add_error_messages(db, root, listing.list_problems(db)))


def run_sql(root: Path, statement: str) -> QueryResult:
    """Run one read-only SQL `statement`."""
    level = SyncLevel.FULL_TEXT if "full_text" in statement.lower() else SyncLevel.VERDICTS
    return run_query(root, lambda db: user_sql.run_user_query(db, statement), level)


@contextmanager
def open_session(root: Path) -> Iterator["Session"]:
    """Yield a read-only SQLModel session on the synchronized database."""
    from sqlalchemy import NullPool
    from sqlmodel import Session, create_engine

    run_query(root, lambda _: None)
    engine = create_engine("sqlite://", creator=partial(connect_database, root, read_only=True), poolclass=NullPool)
    with Session(engine) as session:
        yield session
