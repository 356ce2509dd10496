"""Choose the directory and the id of a new entry."""

import posixpath
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from claimbook.database.authoring_queries import get_first_entry_path, list_named_addresses, list_used_ids
from claimbook.database.connection import Database
from claimbook.entries import ids
from claimbook.errors import UsageError
from claimbook.settings import read_settings
from claimbook.utils import git


def allocate_ids(db: Database, root: Path, kind: str) -> tuple[str, Iterator[str]]:
    """Return the directory for new entries of `kind`, and an endless iterator of free ids that outlives `db`.

    An id is free if its number exceeds those of all current and former ids, no entry, check, confirmation or evidence
    file names it, and no git branch has an entry with it. The caller must hold the `write` lock.
    """
    first_number = max((ids.get_id_number(entry_id) or 0 for entry_id in list_used_ids(db, kind)), default=0) + 1
    named_ids = {address.entry for address in list_named_addresses(db, kind)}
    branch_numbers = _list_branch_numbers(root, kind)
    candidates = (ids.format_entry_id(kind, str(n)) for n in count(first_number) if b"%d" % n not in branch_numbers)
    return get_kind_directory(db, root, kind), (entry_id for entry_id in candidates if entry_id not in named_ids)


def get_kind_directory(db: Database, root: Path, kind: str) -> str:
    """Return the root-relative directory for entries of `kind`: from the settings, its first entry, or its name.

    Raises:
        UsageError: `kind` is that of a journal.
    """
    rules = read_settings(root).kinds.get(kind)
    if rules and rules.directory:
        return posixpath.normpath(f"record/{rules.directory}")
    if first_path := get_first_entry_path(db, kind):
        if not ids.parse_file_id(posixpath.basename(first_path)):
            raise UsageError(
                f"{kind} is a journal, whose files are named by date and time. Create one like {first_path}."
            )
        return posixpath.dirname(first_path)
    return f"record/{ids.KIND_DIRECTORIES.get(kind, kind.lower() + '.d')}"


def _list_branch_numbers(root: Path, kind: str) -> set[bytes]:
    """Return the numbers, without leading zeros, of the entries of `kind` on every branch."""
    paths = git.search_trees(root, (branch.tree for branch in git.list_branches(root)), f"record/*{kind}-*.md")
    return set(re.findall(rb"/%s-0*([0-9]+)\.md\x00" % kind.encode(), paths))
