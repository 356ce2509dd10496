"""Queries for audits: which are current, what they found, and what `audit` needs to plan its work."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from claimbook.database.connection import Database, to_json
from claimbook.errors import Problem
from claimbook.evidence.audit import STATUSES_WORST_FIRST, Audit

AUDITS_TABLE = (
    "audits (path, state, input_list, inputs, is_current, check_id, status, reason, mutant_count, killed_count,"
    " crashed_count, available_count, survivors, started)"
)
_VIEW_COLUMNS = (
    "check_id, status, reason, mutant_count, killed_count, crashed_count, available_count, survivors, started"
)


@dataclass(frozen=True, slots=True)
class Survivor:
    """A mutant on which every finding that held still holds."""

    path: str
    line: int
    change: str


@dataclass(frozen=True, slots=True)
class AuditView:
    """The result of auditing one check. `mutant_count` mutants ran, out of `available_count` that exist."""

    check: str
    status: str
    """`sensitive`, `insensitive`, `seed-dependent` or `incomplete`."""
    reason: str
    mutant_count: int
    killed_count: int
    crashed_count: int
    """The mutants that ended in an error or a timeout. They are neither killed nor survivors."""
    available_count: int
    survivors: list[Survivor]
    started: str


class AuditContext(NamedTuple):
    """What is already known about a check that is to be audited."""

    seed: int
    """The seed of the run that the check shows, or 0."""
    seconds: float
    """The duration of that run, or 0."""
    audit_path: str | None
    """The file of the check's current audit."""


def summarize_audit(audit: Audit) -> AuditView:
    """Return the counts and the survivors of `audit`."""
    counts = Counter(trial.result for trial in audit.trials)
    survivors = sorted((trial.path, trial.line, trial.change) for trial in audit.trials if trial.result == "survived")
    return AuditView(
        *(audit.check, audit.status, audit.reason, len(audit.trials), counts["killed"], counts["crashed"]),
        *(audit.available_count, [Survivor(*survivor) for survivor in survivors], audit.started),
    )


def build_audit_row(path: str, audit: Audit, state: str, input_list: str) -> tuple[Any, ...]:
    """Return the row of `AUDITS_TABLE` for the file at `path`. `state` and `input_list` are as for a run."""
    view = summarize_audit(audit)
    return (
        *(path, state, input_list, to_json(audit.inputs), False, view.check, view.status, view.reason),
        *(view.mutant_count, view.killed_count, view.crashed_count, view.available_count),
        *(to_json(view.survivors), view.started),
    )


def mark_current_audits(db: Database, current_states: Iterable[str]) -> None:
    """Mark, for each existing check, its newest audit whose state is one of `current_states`."""
    db.execute("UPDATE audits SET is_current = 0 WHERE is_current")
    db.execute(
        """UPDATE audits SET is_current = 1 WHERE path IN (SELECT path FROM (
            SELECT path, max(started) FROM audits
            WHERE state IN (SELECT value FROM json_each(?)) AND check_id IN (SELECT id FROM checks) GROUP BY check_id
        ))""",
        (to_json(list(current_states)),),
    )


def find_audit_problems(db: Database) -> Iterator[Problem]:
    """Yield a warning for each check that is insensitive or seed-dependent."""
    query = """SELECT id, checks.path, line, status, current_audits.reason FROM current_audits
        JOIN checks ON id = check_id WHERE status IN ('insensitive', 'seed-dependent')"""
    for check, path, line, status, reason in db.execute(query).fetchall():
        yield Problem(path, line, "warning", f"check {check} is {status}: {reason}. See `claimbook audit {check}`.")


def get_audit(db: Database, check: str) -> AuditView | None:
    """Return the current audit of the check with the id `check`, or None if it has none."""
    row = db.execute(f"SELECT {_VIEW_COLUMNS} FROM current_audits WHERE check_id = ?", (check,)).fetchone()
    if row is None:
        return None
    values: list[Any] = [*row[:-2], [Survivor(**survivor) for survivor in orjson.loads(row[-2])], row[-1]]
    return AuditView(*values)


def get_claim_audit_statuses(db: Database) -> dict[str, str]:
    """Return the worst audit status among the checks of each claim that has an audited check.

    A check without a current audit counts as `incomplete`.
    """
    query = """SELECT claim, coalesce(status, 'incomplete') FROM claim_checks LEFT JOIN current_audits USING (check_id)
        WHERE claim IN (SELECT claim FROM current_audits CROSS JOIN claim_checks USING (check_id))"""
    statuses = defaultdict(list)
    for claim, status in db.execute(query):
        statuses[claim].append(status)
    return {claim: min(values, key=STATUSES_WORST_FIRST.index) for claim, values in statuses.items()}


def get_audit_contexts(db: Database) -> dict[str, AuditContext]:
    """Return the context of every check, by id."""
    query = """SELECT id, coalesce(seed, 0), coalesce(seconds, 0), current_audits.path
        FROM checks LEFT JOIN runs ON runs.path = run LEFT JOIN current_audits ON current_audits.check_id = id"""
    return {check: AuditContext(int(seed), seconds, path) for check, seed, seconds, path in db.execute(query)}
