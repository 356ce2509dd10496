"""Give an entry a new id.

The steps are ordered so that repeating the command completes an interrupted rename: the old id is added to `formerly`
before the file moves, so that it always resolves, and each later step is idempotent.
"""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from claimbook.database.access import run_query
from claimbook.database.authoring_queries import list_confirmed_entry_paths, list_former_ids
from claimbook.database.connection import Database
from claimbook.database.lookup import find_entry
from claimbook.database.names import resolve_address
from claimbook.database.sync import SyncLevel
from claimbook.database.wording_upgrades import get_wording_upgrades
from claimbook.entries import edits, frontmatter, ids
from claimbook.entries.retarget import NewLocation, ReferenceRewriter, rebase_links
from claimbook.errors import NotFoundError, UsageError
from claimbook.services.authoring.allocation import allocate_ids, get_kind_directory
from claimbook.services.authoring.confirm import upgrade_confirmations
from claimbook.services.authoring.confirmed_files import edit_confirmed
from claimbook.services.authoring.entry_files import (
    add_path_to_errors,
    encode_with_size_limit,
    preserve_bom,
    read_entry_bytes,
)
from claimbook.services.authoring.references import (
    Rewrite,
    list_referring_files,
    map_wordings,
    replace_own_id,
    rewrite_references,
)
from claimbook.settings import read_settings
from claimbook.utils import files
from claimbook.utils.parallel import disable_gc, map_batches

PathsById = dict[str, list[str]]


@dataclass(frozen=True)
class Renamed:
    """The result of a rename. `rewritten` lists the other files that were changed.

    If two files had the old id, `shared` is true and references are ambiguous. None is changed, and `review` lists
    each as `path:line`.
    """

    id: str
    old: str
    path: str
    shared: bool = False
    rewritten: list[str] = field(default_factory=list)
    review: list[str] = field(default_factory=list)


class _RenamePlan(NamedTuple):
    old_id: str
    source_path: str
    location: NewLocation
    rewriter: ReferenceRewriter
    is_id_shared: bool
    has_wording_upgrades: bool
    confirmed_paths: set[str]


@disable_gc()
def rename_entry(root: Path, old: str, new: str) -> Renamed:
    """Move an entry to a new id, and rewrite the references to it.

    Args:
        root: The record's root.
        old: The entry's id, or the path of its file.
        new: The new id.

    Raises:
        UsageError: `old` does not exist or is ambiguous, or `new` is malformed or in use.
        InvalidFileError: A file with a reference cannot be parsed. Nothing is changed.
        ConcurrentEditError: Another program kept changing a file. Repeating the call completes the rename.
    """
    address = ids.parse_address(new)
    if not address or address.row:
        raise UsageError(f"the new id must be an entry id such as NOTE-012, got {new!r}.")
    rewritten_paths: dict[str, None] = {}

    def apply_rename() -> Renamed:
        paths = list_referring_files(root)
        for directory in {path.rpartition("/")[0] for path in paths} | {"record"}:
            files.remove_temporary_files(root / directory)
        plan = run_query(root, lambda db: _plan_rename(db, root, paths, old, address.entry), SyncLevel.FILES)
        new_id, new_path = plan.location
        own_rewrite, rewrites = _rewrite_renamed_entry(root, plan), _rewrite_referring_files(root, paths, plan)
        if plan.is_id_shared:
            _move_entry(root, own_rewrite, new_path)
            locations = [location for rewrite in rewrites for location in _list_changed_lines(rewrite)]
            return Renamed(new_id, plan.old_id, new_path, shared=True, review=locations)
        rewritten_paths.update((rewrite.path, None) for rewrite in rewrites)
        if plan.has_wording_upgrades:
            run_query(root, lambda db: upgrade_confirmations(db, root), SyncLevel.FILES)
        # Until its entry is rewritten too, such a claim is stale, which is the safe intermediate state.
        confirmed_rewrites = [rewrite for rewrite in (own_rewrite, *rewrites) if rewrite.path in plan.confirmed_paths]
        wordings = map_wordings(confirmed_rewrites, read_settings(root))
        edit_confirmed(root, lambda pairs: [(pair[0], wordings.get(pair, pair[1])) for pair in pairs])
        _move_entry(root, own_rewrite, new_path)
        _save_rewrites(root, rewrites)
        edit_confirmed(
            root, lambda pairs: [(plan.rewriter.rewrite_address(claim), wording) for claim, wording in pairs]
        )
        return Renamed(new_id, plan.old_id, new_path, rewritten=list(rewritten_paths))

    with files.acquire_lock(root, "write"):
        return files.retry_concurrent_edit(apply_rename)


def _plan_rename(db: Database, root: Path, paths: list[str], old: str, new_id: str) -> _RenamePlan:
    paths_by_id: PathsById = {}
    for path in paths:
        if path.startswith("record/"):
            paths_by_id.setdefault(ids.parse_file_id(path.rpartition("/")[2]), []).append(path)
    if old.endswith(".md"):
        old_id, source_path = _find_source_by_path(db, root, old, new_id, paths_by_id)
    else:
        old_id, source_path = _find_source_by_id(db, old, paths_by_id)
    if old_id == new_id:
        raise UsageError(f"{source_path} already has the id {new_id}.")
    current_id, new_kind = ids.parse_file_id(posixpath.basename(source_path)), ids.Address(new_id).kind
    is_id_shared = len(paths_by_id[current_id]) > 1
    owner_id = resolve_address(db, new_id)
    if owner_id in paths_by_id and (owner_id != current_id or is_id_shared):
        free_id = next(allocate_ids(db, root, new_kind)[1])
        raise UsageError(f"{new_id} is taken: it resolves to {paths_by_id[owner_id][0]}. {free_id} is free.")
    old_ids = {current_id}
    if not is_id_shared:
        old_ids |= {alias for alias in list_former_ids(db, current_id) if resolve_address(db, alias) == current_id}
    is_same_kind = ids.Address(current_id).kind == new_kind
    directory = posixpath.dirname(source_path) if is_same_kind else get_kind_directory(db, root, new_kind)
    new_path = source_path if current_id == new_id else f"{directory}/{new_id}.md"
    location = NewLocation(new_id, new_path)
    rewriter = ReferenceRewriter(dict.fromkeys(old_ids - {new_id}, location))
    return _RenamePlan(
        old_id,
        source_path,
        location,
        rewriter,
        is_id_shared,
        bool(get_wording_upgrades(db)),
        list_confirmed_entry_paths(db),
    )


def _find_source_by_id(db: Database, requested_id: str, paths_by_id: PathsById) -> tuple[str, str]:
    entry_id, path = find_entry(db, requested_id)
    if entry_id not in paths_by_id:
        raise UsageError(f"{entry_id} is a journal entry, whose id is its timestamp, so it cannot be renamed.")
    if len(paths := paths_by_id[entry_id]) > 1:
        raise UsageError(f"{' and '.join(paths)} share the id {entry_id}. Name one of them by its path.")
    return str(ids.parse_address(requested_id)), path


def _find_source_by_path(
    db: Database, root: Path, requested_path: str, new_id: str, paths_by_id: PathsById
) -> tuple[str, str]:
    """Resolve `requested_path` against the record's root, as `lint` prints it, or the working directory."""
    old_id = ids.parse_file_id(os.path.basename(requested_path))
    for base_directory in root, Path.cwd():
        for path in paths_by_id.get(old_id, ()) if old_id else ():
            if os.path.realpath(base_directory / requested_path) == os.path.realpath(root / path):
                return old_id, path
    if old_id and resolve_address(db, old_id) == new_id and new_id in paths_by_id:
        return old_id, paths_by_id[new_id][0]
    raise NotFoundError(f"{requested_path} is not an entry's file in this record.")


def _rewrite_renamed_entry(root: Path, plan: _RenamePlan) -> Rewrite:
    before = read_entry_bytes(root, plan.source_path)
    old_directory, new_directory = posixpath.dirname(plan.source_path), posixpath.dirname(plan.location.path)
    with add_path_to_errors(plan.source_path):
        text = replace_own_id(files.decode_text(before), plan.old_id, plan.location.entry_id)
        if old_directory != new_directory:
            text = rebase_links(text, old_directory, new_directory, lambda path: os.path.exists(root / path))
        if not plan.is_id_shared:
            text = _add_former_id(plan.rewriter.rewrite_markdown(text, new_directory), plan)
    return Rewrite(plan.source_path, before, preserve_bom(before, encode_with_size_limit(text)))


def _add_former_id(text: str, plan: _RenamePlan) -> str:
    current_id, new_id = ids.parse_file_id(posixpath.basename(plan.source_path)), plan.location.entry_id
    former_ids = frontmatter.to_string_list(edits.read_fields(text).get("formerly", ""))
    kept_ids = [former_id for former_id in former_ids if str(ids.parse_address(former_id)) != new_id]
    if kept_ids != former_ids or not former_ids:
        text = edits.set_field(text, "formerly", [*kept_ids])
    is_recorded = current_id == new_id or any(str(ids.parse_address(kept_id)) == current_id for kept_id in kept_ids)
    return text if is_recorded else edits.add_to_field(text, "formerly", current_id)


def _rewrite_referring_files(root: Path, paths: list[str], plan: _RenamePlan) -> list[Rewrite]:
    other_paths = [path for path in paths if path != plan.source_path]
    return [
        rewrite for batch in map_batches(partial(_rewrite_batch, root, plan.rewriter), other_paths) for rewrite in batch
    ]


def _rewrite_batch(root: Path, rewriter: ReferenceRewriter, paths: Sequence[str]) -> list[Rewrite]:
    rewrites = []
    for path in paths:
        with open(f"{root}/{path}", "rb", buffering=0) as stream:
            before = stream.readall()
        if (after := rewrite_references(path, before, rewriter)) != before:
            rewrites.append(Rewrite(path, before, after))
    return rewrites


def _list_changed_lines(rewrite: Rewrite) -> list[str]:
    line_pairs = zip(rewrite.before.splitlines(), rewrite.after.splitlines(), strict=True)
    return [f"{rewrite.path}:{number}" for number, (before, after) in enumerate(line_pairs, 1) if before != after]


def _save_rewrites(root: Path, rewrites: list[Rewrite]) -> None:
    contents = [(root / path, after) for path, before, after in rewrites if after != before]
    files.write_files(contents, expected={root / path: before for path, before, _ in rewrites})


def _move_entry(root: Path, rewrite: Rewrite, new_path: str) -> None:
    _save_rewrites(root, [rewrite])
    if rewrite.path != new_path:
        files.move_file(root / rewrite.path, root / new_path)
