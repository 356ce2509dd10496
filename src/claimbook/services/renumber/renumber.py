"""Find the ids that both sides of a merge took, and choose new ones for the incoming entries."""

import posixpath
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from claimbook.database.access import run_query
from claimbook.database.connection import Database
from claimbook.database.sync import SyncLevel
from claimbook.entries import ids
from claimbook.entries.retarget import NewLocation
from claimbook.errors import UsageError
from claimbook.evidence.store import EVIDENCE_DIRECTORY
from claimbook.services.authoring.allocation import allocate_ids
from claimbook.services.authoring.references import list_referring_files
from claimbook.services.renumber import remerge
from claimbook.services.renumber.incoming import IncomingRewriter
from claimbook.settings import read_settings
from claimbook.utils import files, git

_PLAN_FILE = "renumber.json"
_PROSE_SUFFIXES = (".md", ".qmd", ".rmd", ".tex")


@dataclass(frozen=True)
class Renumbered:
    """An incoming entry's id `before` and `after`, and the root-relative `path` of its new file."""

    before: str
    after: str
    path: str


def renumber_entries(root: Path) -> list[Renumbered]:
    """Give a free id to each entry that the merge in progress brings under an id that HEAD also added.

    The incoming references, checks, confirmations and evidence follow. The result is staged but not committed.

    Raises:
        UsageError: `root` is not in a git repository, or no merge is in progress.
        ConcurrentEditError: Lines that must change were edited after the merge began.
        InvalidFileError: An incoming file with a reference cannot be parsed.
        ExternalProgramError: git is missing, too old or fails.
    """
    git.require_repository(root, "`renumber` resolves a git merge")
    if not (incoming_commit := git.find_commit(root, "MERGE_HEAD")):
        raise UsageError(
            "`renumber` resolves a git merge, but none is in progress. Abort a rebase, and merge instead. "
            "If a merge is already committed, use `claimbook rename PATH NEW-ID`."
        )
    remerge.require_merge_tree(root)
    with files.acquire_lock(root, "write"):
        head_commit = git.resolve_commit(root, "HEAD")
        base_commit = git.find_merge_base(root, head_commit, incoming_commit)
        base, ours, theirs = (git.list_tree(root, commit) for commit in (base_commit, head_commit, incoming_commit))
        if not (paths_by_id := _find_collisions(root, base, ours, theirs)):
            return []
        new_ids = _choose_ids(root, f"{head_commit} {incoming_commit}", list(paths_by_id))
        locations = {
            old_id: NewLocation(new_ids[old_id], f"{posixpath.dirname(path)}/{new_ids[old_id]}.md")
            for old_id, path in paths_by_id.items()
        }
        referring_paths = set(list_referring_files(root))
        changed_paths = [
            path
            for path, blob in theirs.items()
            if blob != base.get(path) and (path in referring_paths or _may_name_entry(path))
        ]
        contents = remerge.read_files(root, theirs, changed_paths)
        rewriter = IncomingRewriter(contents, contents.keys() - base.keys(), locations, read_settings(root))
        remerge.redo_merge(root, incoming_commit, rewriter.rewrite_files())
        (files.get_state_directory(root) / _PLAN_FILE).unlink()
    return [Renumbered(old_id, *location) for old_id, location in locations.items()]


def _may_name_entry(path: str) -> bool:
    """Return whether `path` is evidence, a table of the record, or prose, which a manuscript may include."""
    is_record_table = path.startswith("record/") and path.endswith(".tsv")
    return is_record_table or path.startswith(f"{EVIDENCE_DIRECTORY}/") or path.lower().endswith(_PROSE_SUFFIXES)


def _map_entry_paths(paths: Iterable[str]) -> dict[str, str]:
    record_paths = (path for path in paths if path.startswith("record/"))
    return {entry_id: path for path in record_paths if (entry_id := ids.parse_file_id(posixpath.basename(path)))}


def _find_collisions(root: Path, base: dict[str, str], ours: dict[str, str], theirs: dict[str, str]) -> dict[str, str]:
    """Return the incoming path by id of each different entry that both sides added, unless it is already resolved."""
    base_paths, our_paths, their_paths = map(_map_entry_paths, (base, ours, theirs))
    unmerged_paths = remerge.list_unmerged_paths(root)
    index_paths = set(git.split_paths(git.run_git(root, "ls-files", "-z", "--", "record")))
    collisions = {}
    for entry_id in sorted((our_paths.keys() & their_paths.keys()) - base_paths.keys(), key=ids.get_sort_key):
        our_path, their_path = our_paths[entry_id], their_paths[entry_id]
        is_unresolved = our_path in unmerged_paths if our_path == their_path else {our_path, their_path} <= index_paths
        if ours[our_path] != theirs[their_path] and is_unresolved:
            collisions[entry_id] = their_path
    return collisions


def _choose_ids(root: Path, merge_key: str, old_ids: list[str]) -> dict[str, str]:
    """Return a free id for each of `old_ids`. The choice is stored, so that an interrupted run resumes with it."""
    path = files.get_state_directory(root) / _PLAN_FILE
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored_ids = orjson.loads(path.read_bytes())[merge_key]
        return {old_id: str(stored_ids[old_id]) for old_id in old_ids}

    def allocate_all(db: Database) -> dict[str, str]:
        free_ids = {kind: allocate_ids(db, root, kind)[1] for kind in {ids.Address(old_id).kind for old_id in old_ids}}
        return {old_id: next(free_ids[ids.Address(old_id).kind]) for old_id in old_ids}

    new_ids = run_query(root, allocate_all, SyncLevel.FILES)
    files.write_file(path, orjson.dumps({merge_key: new_ids}))
    return new_ids
