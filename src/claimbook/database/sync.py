"""Synchronize the database with the files: read those that changed, then evaluate again if anything did."""

import os
from collections.abc import Collection, Iterator, Sequence
from enum import Enum
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from claimbook.checks.collectors.registry import collect_check_file, scan_check_files
from claimbook.database.connection import Database, get_meta, insert_rows, open_write_transaction, set_meta
from claimbook.database.duplicate_checks import insert_checks, list_duplicate_check_paths
from claimbook.database.evaluate import evaluate_if_changed
from claimbook.database.manuscript_queries import sync_manuscripts
from claimbook.database.names import resolve_links
from claimbook.database.reference_problems import resolve_citations
from claimbook.database.rows import RowBatch
from claimbook.database.search import update_index
from claimbook.database.wording_upgrades import store_wording_upgrades
from claimbook.entries import confirmed, ids
from claimbook.entries.model import MAX_BYTES
from claimbook.errors import FormatError, Problem
from claimbook.evidence import store
from claimbook.evidence.audit import is_audit_path, load_audit
from claimbook.settings import RecordRules, parse_settings, read_settings_files
from claimbook.utils import files
from claimbook.utils.parallel import map_batches

_DUPLICATE_PREFIX = "duplicate of "


class SyncLevel(Enum):
    """How much of the database must be current. Each level includes those before it."""

    FILES = 1
    VERDICTS = 2
    FULL_TEXT = 3


class _Candidate(NamedTuple):
    """A file that may have changed, with its present stat signature and the content hash that is stored for it."""

    path: str
    signature: str
    stored_hash: str


class _BatchResult(NamedTuple):
    rows: RowBatch
    replaced_paths: list[str]
    new_signatures: list[tuple[str, str]]
    """The signature and path of each file whose content is unchanged."""


def sync_database(root: Path, level: SyncLevel, *, rebuild: bool = False) -> None:
    """Bring the database of the record at `root` up to `level`. The caller holds the `database` lock.

    Args:
        rebuild: Discard the existing database first.

    Raises:
        SettingsError: If the record's settings are invalid.
    """
    with open_write_transaction(root, rebuild=rebuild) as db:
        rules = _sync_rules(db, root)
        if _sync_files(db, root, rules):
            resolve_links(db)
            resolve_citations(db, root)
            store_wording_upgrades(db, root)
            set_meta(db, "inputs", "")
        if level is not SyncLevel.FILES:
            evaluate_if_changed(db, root, rules)
            sync_manuscripts(db, root, rules.manuscripts)
        if level is SyncLevel.FULL_TEXT:
            update_index(db)


def overlay_files(db: Database, root: Path, directory: Path, paths: Collection[str]) -> None:
    """Replace the rows of `paths` with those of another revision's files. The caller rolls the transaction back.

    Args:
        db: A connection in a write transaction.
        root: The record's root, which holds the files that do not differ.
        directory: Holds the revision's settings files, and its version of each of `paths` that it has.
        paths: The root-relative paths at which the revision differs from the files in `db`.
    """
    rules = _sync_rules(db, directory)
    _delete_file_rows(db, list(paths))
    candidates = []
    for path, signature in _scan_files(directory, rules):
        query = "SELECT path FROM entries WHERE id = ?"
        if owner := db.execute(query, (ids.parse_path_id(path),)).fetchone():
            signature = _DUPLICATE_PREFIX + owner[0]
        candidates.append(_Candidate(path, signature, ""))
    for batch in map_batches(partial(_read_batch, directory, rules), candidates):
        for table, rows in batch.rows.tables.items():
            _insert_file_rows(db, table, rows)
    resolve_links(db)
    resolve_citations(db, root)
    store_wording_upgrades(db, directory)
    store_wording_upgrades(db, root)


def list_duplicate_paths(db: Database) -> list[str]:
    """Return the paths of the files that are not read because another file has their id."""
    return [path for (path,) in db.execute("SELECT path FROM files WHERE stamp GLOB ?", (f"{_DUPLICATE_PREFIX}*",))]


def _sync_rules(db: Database, root: Path) -> RecordRules:
    """Return the record's rules. If they changed, delete every row that was read under the old ones."""
    rules = _parse_rules(*read_settings_files(root))
    if repr(rules) != get_meta(db, "rules"):
        db.execute("DELETE FROM files")
        db.execute("DELETE FROM dependency_fields")
        insert_rows(db, "dependency_fields (name)", [(name,) for name in rules.list_dependency_fields()])
        set_meta(db, "rules", repr(rules))
        set_meta(db, "decimal_separator", rules.decimal_separator)
        set_meta(db, "inputs", "")
    return rules


@cache
def _parse_rules(pyproject: bytes, luria_config: bytes) -> RecordRules:
    return parse_settings(pyproject, luria_config).get_rules()


def _scan_files(root: Path, rules: RecordRules) -> Iterator[tuple[str, str]]:
    """Yield the path and stat signature of each file to read. For a second file with one id, it names the first."""
    first_paths: dict[str, str] = {}
    for path, item in files.walk_files(root, "record", ".md", skip=store.EVIDENCE_DIRECTORY):
        if entry := ids.parse_path_id(path):
            is_first = first_paths.setdefault(entry, path) == path
            yield path, _read_signature(item) if is_first else _DUPLICATE_PREFIX + first_paths[entry]
        elif ids.is_misnamed_entry(path, rules.kinds, rules.luria.journal_directories):
            yield path, _read_signature(item)
    for path, item in chain(scan_check_files(root).items(), files.walk_files(root, store.EVIDENCE_DIRECTORY, ".json")):
        yield path, _read_signature(item)
    if (root / confirmed.PATH).exists():
        yield confirmed.PATH, _read_signature(root / confirmed.PATH)
    for path, item in files.walk_files(root, confirmed.UPDATE_DIRECTORY, ".tsv"):
        yield path, _read_signature(item)


def _read_signature(file: os.DirEntry[str] | Path) -> str:
    try:
        return files.get_stat_signature(file.stat())
    except OSError:
        return ""


def _sync_files(db: Database, root: Path, rules: RecordRules) -> bool:
    """Replace the rows of each file whose content changed, and return whether there was any."""
    removed_paths, candidates = list_duplicate_check_paths(db), []
    _delete_file_rows(db, removed_paths)
    stored_signatures = dict(db.execute("SELECT path, stamp FROM files"))
    for path, signature in _scan_files(root, rules):
        stored_signature = stored_signatures.pop(path, None)
        if signature and signature == stored_signature:
            continue
        stored_hash = ""
        if stored_signature is not None and signature.startswith(_DUPLICATE_PREFIX):
            removed_paths.append(path)
        elif stored_signature is not None:
            (stored_hash,) = db.execute("SELECT digest FROM files WHERE path = ?", (path,)).fetchone()
        candidates.append(_Candidate(path, signature, stored_hash))
    removed_paths += stored_signatures
    _delete_file_rows(db, removed_paths)
    has_changed = bool(removed_paths)
    for batch in map_batches(partial(_read_batch, root, rules), candidates):
        _delete_file_rows(db, batch.replaced_paths)
        db.executemany("UPDATE files SET stamp = ? WHERE path = ?", batch.new_signatures)
        for table, rows in batch.rows.tables.items():
            _insert_file_rows(db, table, rows)
            has_changed = True
    return has_changed


def _insert_file_rows(db: Database, table: str, rows: list[Any]) -> None:
    (insert_checks if table.startswith("checks ") else insert_rows)(db, table, rows)


def _delete_file_rows(db: Database, paths: list[str]) -> None:
    db.executemany("DELETE FROM files WHERE path = ?", [(path,) for path in paths])


def _read_batch(root: Path, rules: RecordRules, candidates: Sequence[_Candidate]) -> _BatchResult:
    batch = _BatchResult(RowBatch(), [], [])
    for path, signature, stored_hash in candidates:
        content = _read_content(root, path, signature)
        content_hash = files.hash_bytes(content if isinstance(content, bytes) else content.message.encode())
        if content_hash == stored_hash:
            if signature:
                batch.new_signatures.append((signature, path))
            continue
        if stored_hash:
            batch.replaced_paths.append(path)
        batch.rows.add_file(path, signature, content_hash)
        if isinstance(content, Problem):
            batch.rows.add_problems([content])
        else:
            _parse_file(batch.rows, root, path, content, content_hash, rules)
    return batch


def _read_content(root: Path, path: str, signature: str) -> bytes | Problem:
    name = path.rpartition("/")[2]
    if signature.startswith(_DUPLICATE_PREFIX):
        message = f"duplicate id {ids.parse_path_id(path)}: {signature.removeprefix(_DUPLICATE_PREFIX)} has it too."
        return Problem(path, 1, "error", f"{message} Run `claimbook rename {path} NEW-ID`.")
    if name.endswith(".md") and not ids.parse_path_id(path):
        message = "this file is not read as an entry. Name it like NOTE-002.md or, in a journal, 2026/10/27/093000.md."
        return Problem(path, 1, "warning", message)
    try:
        with open(f"{root}/{path}", "rb") as stream:
            is_oversized = name.endswith(".md") and os.fstat(stream.fileno()).st_size > MAX_BYTES
            return stream.read(MAX_BYTES + 1 if is_oversized else -1)
    except OSError as error:
        return Problem(path, 1, "error", f"this file cannot be read: {error.strerror}. Fix it or remove it.")


def _parse_file(rows: RowBatch, root: Path, path: str, data: bytes, content_hash: str, rules: RecordRules) -> None:
    """Add the rows of one file. Each parser is imported on demand, since most commands find nothing to parse."""
    if path.startswith("record/") and path.endswith(".md"):
        from claimbook.entries.reader import read_entry

        rows.add_entry(read_entry(path, data, rules), content_hash, rules)
    elif confirmed.is_confirmed_path(path):
        try:
            rows.add_confirmations(path, confirmed.parse_confirmed(data))
        except FormatError as error:
            rows.add_problems([Problem(path, error.line, "error", error.message)])
    elif is_audit_path(path):
        try:
            rows.add_audit(path, load_audit(data))
        except FormatError as error:
            rows.add_problems([Problem(path, error.line, "warning", f"this audit is not used: {error.message}")])
    elif path.startswith(f"{store.EVIDENCE_DIRECTORY}/"):
        try:
            rows.add_run(path, store.load_evidence(data))
        except FormatError as error:
            message = f"this evidence is not used: {error.message} `claimbook verify` runs its check again."
            rows.add_problems([Problem(path, error.line, "warning", message)])
    else:
        rows.add_checks(collect_check_file(root, path, data))
