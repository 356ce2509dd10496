"""Synchronize the tables of manuscripts with their files, and query them.

These tables are separate from `files` and `problems`, so that the site cannot publish them, and so that an edit to a
manuscript evaluates that file alone.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import orjson

from claimbook.database.connection import Database, get_meta, insert_rows, to_json
from claimbook.database.names import load_address_resolver
from claimbook.database.quotes import QuoteEvaluator
from claimbook.database.views import Dependent
from claimbook.entries.ids import Address
from claimbook.errors import FormatError, Problem
from claimbook.manuscripts.model import Include, Scan, Tie, hash_generated_content
from claimbook.manuscripts.sources import SourceTree, is_markdown_path, read_source, scan_source, walk_sources
from claimbook.utils import files
from claimbook.utils.formatting import format_count
from claimbook.verdicts.rules import REFUTED_VERDICTS

_PROBLEMS_TABLE = "manuscript_problems (path, line, severity, message, derived)"
_CONTEXT_LENGTH = 200
_NOT_CURRENT_STATUSES = ("stale", "error")
_WARNING_STATUSES = ("at-risk", "stale")


def sync_manuscripts(db: Database, root: Path, patterns: Sequence[str]) -> None:
    """Scan and evaluate each manuscript file that changed, or all of them if the verdicts did.

    Args:
        db: A connection in a write transaction, with current verdicts.
        root: The record's root.
        patterns: The setting `manuscripts`.
    """
    synchronizer = _Synchronizer(db, root)
    tree = walk_sources(root, patterns, synchronizer.sync_file)
    for path in synchronizer.stored_rows.keys() - set(tree.paths):
        _delete_manuscript(db, path)
    db.execute("DELETE FROM manuscript_problems WHERE derived")
    problems = [*tree.problems, *_find_outdated_exports(db, root, tree)]
    insert_rows(db, _PROBLEMS_TABLE, [(*problem, True) for problem in problems])


def _find_outdated_exports(db: Database, root: Path, tree: SourceTree) -> Iterator[Problem]:
    """Yield a warning for each loaded package or filter that would print other content than the current results."""
    query = "SELECT DISTINCT path, kind, target, text, status FROM manuscript_ties WHERE kind NOT IN ('quote', 'claim')"
    ties = db.execute(query).fetchall() if tree.exports else []
    for path, line, export_path in tree.exports:
        is_markdown = is_markdown_path(path)
        own_ties = [tie[1:] for tie in ties if is_markdown_path(tie[0]) == is_markdown]
        if any(status != "generated" for *_, status in own_ties):
            continue
        with suppress(FormatError):
            if hash_generated_content(tie[:3] for tie in own_ties) not in read_source(root, export_path):
                options = f"--format {'quarto' if is_markdown else 'latex'} --out {Path(export_path).parent}"
                yield Problem(path, line, "warning", f"{export_path} is out of date. Run `claimbook export {options}`.")


def _delete_manuscript(db: Database, path: str) -> None:
    for table in "manuscript_ties", "manuscript_problems", "manuscripts":
        db.execute(f"DELETE FROM {table} WHERE path = ?", (path,))


class _Synchronizer:
    def __init__(self, db: Database, root: Path) -> None:
        self._db, self._root, self._revision = db, root, get_meta(db, "revision")
        query = "SELECT path, stamp, digest, revision, includes FROM manuscripts"
        self.stored_rows = {row[0]: row[1:] for row in db.execute(query)}

    @cached_property
    def _evaluator(self) -> QuoteEvaluator:
        return QuoteEvaluator(self._db)

    def sync_file(self, path: str) -> list[Include]:
        """Bring the rows of the file at `path` up to date, and return its includes."""
        stored_signature, stored_hash, revision, includes = self.stored_rows.get(path, ("", "", "", "[]"))
        stored_includes = [Include(*fields) for fields in orjson.loads(includes)]
        try:
            signature = files.get_stat_signature(os.stat(self._root / path))
        except OSError:
            signature = ""
        if signature and signature == stored_signature and revision == self._revision:
            return stored_includes
        try:
            source = read_source(self._root, path)
        except FormatError as error:
            self._store_scan(Scan(path, problems=[Problem(path, error.line, "error", error.message)]), "", "", "")
            return []
        content_hash = files.hash_bytes(source.encode())
        if content_hash == stored_hash and revision == self._revision:
            self._db.execute("UPDATE manuscripts SET stamp = ? WHERE path = ?", (signature, path))
            return stored_includes
        scan = scan_source(path, source)
        self._store_scan(scan, source, signature, content_hash)
        return scan.includes

    def _store_scan(self, scan: Scan, source: str, signature: str, content_hash: str) -> None:
        db, path, problems = self._db, scan.path, list(scan.problems)
        rows: list[tuple[object, ...]] = []
        unchecked_lines: defaultdict[str, list[int]] = defaultdict(list)
        claim_ties = [tie for tie in scan.ties if tie.kind == "claim"]
        resolve_address = load_address_resolver(db) if claim_ties else str
        for tie in scan.ties:
            if tie.kind == "claim":
                address = resolve_address(tie.target)
                status, *messages = _evaluate_claim(db, address, tie.target)
                problems += [
                    Problem(path, tie.line, "warning" if status in _WARNING_STATUSES else "error", m) for m in messages
                ]
                rows.append((path, tie.start, tie.line, tie.kind, address, _get_context(source, tie), status))
            elif tie.kind != "ignore":
                resolution = self._evaluator.evaluate_tie(tie.kind, tie.target, tie.text, tie.option)
                if resolution.error:
                    problems.append(Problem(path, tie.line, "error", " ".join(resolution.error.split())))
                elif resolution.check_id and resolution.status in _NOT_CURRENT_STATUSES:
                    unchecked_lines[resolution.check_id].append(tie.line)
                text = resolution.text or tie.text
                rows.append((path, tie.start, tie.line, tie.kind, tie.target, text, str(resolution.status)))
        problems += [self._report_unchecked_ties(path, *item) for item in unchecked_lines.items()]
        _delete_manuscript(db, path)
        row = path, signature, content_hash, self._revision, to_json(scan.includes)
        insert_rows(db, "manuscripts (path, stamp, digest, revision, includes)", [row])
        insert_rows(db, "manuscript_ties (path, start, line, kind, target, text, status)", rows)
        insert_rows(db, _PROBLEMS_TABLE, [(*problem, False) for problem in problems])

    def _report_unchecked_ties(self, path: str, check_id: str, lines: list[int]) -> Problem:
        """Return one warning for all the ties on `lines`, whose check `check_id` has no current results."""
        is_stale = self._evaluator.index.states[check_id].state == "stale"
        cause = "is stale. Run `claimbook verify`" if is_stale else "is in error"
        message = f"{format_count(len(lines), 'tie')} in this file cannot be checked, since {check_id} {cause}."
        return Problem(path, min(lines), "warning", message)


def _get_context(source: str, tie: Tie) -> str:
    """Return the text of a claim link, or else the end of the sentence before the macro."""
    before = source[max(tie.start - _CONTEXT_LENGTH, 0) : tie.start].rstrip()
    return " ".join((tie.text or re.split(r"\n\s*\n|\\cbclaim\{.*?\}|[.!?]\s+(?=[A-Z])", before)[-1]).split())


def _evaluate_claim(db: Database, address: str, raw_address: str) -> tuple[str, ...]:
    """Return the status of a tie to the claim or entry at `address`, followed by a message if it has a problem."""
    query = "SELECT retired, root, cause FROM entries LEFT JOIN risks ON entry = id WHERE id = ?"
    entry_id, row_id = Address.from_string(address)
    entry = db.execute(query, (entry_id,)).fetchone()
    query = """SELECT id, verdict, coalesce(confirmed_wording, wording) != wording FROM claims
        WHERE entry = ?1 AND ?2 IN ('', row) ORDER BY line"""
    claims = db.execute(query, (entry_id, row_id)).fetchall()
    if not entry or (row_id and not claims):
        return "error", f"`{raw_address[:60]}` is not a claim in this record. `claimbook claims` lists them."
    retirement_cause, risk_root, risk_cause = entry
    for claim_id, verdict, _ in claims:
        if verdict in REFUTED_VERDICTS:
            return verdict, f"this text depends on {claim_id}, whose verdict is `{verdict}`."
    if retirement_cause:
        return "retired", f"this text depends on {address}, which is {retirement_cause}."
    if risk_root:
        return "at-risk", f"this text depends on {address}, which is at risk from {risk_root} ({risk_cause})."
    for claim_id, _, is_reworded in claims:
        if is_reworded:
            return "at-risk", f"this text depends on {claim_id}, which was reworded."
    for claim_id, verdict, _ in claims:
        if verdict == "stale":
            return verdict, f"this text depends on {claim_id}, which is stale. Run `claimbook verify`."
    return (claims[0][1] if len(claims) == 1 else "current",)


def list_manuscript_dependents(db: Database, address: str, dependents: Sequence[Dependent]) -> Iterator[Dependent]:
    """Yield each line of a manuscript that depends on the claim or entry at `address`, or on one of `dependents`."""
    source, depths = Address.from_string(address), {dependent.id: dependent.depth for dependent in dependents}
    query = "SELECT DISTINCT path, line, target, text FROM manuscript_ties WHERE kind = 'claim' ORDER BY path, line"
    for path, line, target, text in db.execute(query):
        entry_id, row_id = Address.from_string(target)
        if entry_id == source.entry and (not row_id or source.row in ("", row_id)):
            yield Dependent(f"{path}:{line}", "MANUSCRIPT", text, target, 1)
        elif entry_id in depths:
            yield Dependent(f"{path}:{line}", "MANUSCRIPT", text, target, depths[entry_id] + 1)


def list_entry_paths(db: Database) -> list[str]:
    """Return the path of each entry, in record order."""
    return [path for (path,) in db.execute("SELECT path FROM entries ORDER BY position")]


def get_quoting_entry_paths(db: Database) -> set[str]:
    """Return the paths of the entries that quote a check."""
    return {path for (path,) in db.execute("SELECT path FROM entries WHERE id IN (SELECT entry FROM quotes)")}
