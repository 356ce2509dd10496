"""Queries that list entries, claims, quotes and problems."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import orjson

from claimbook.database.audit_queries import get_claim_audit_statuses
from claimbook.database.claims import load_dependency_graph
from claimbook.database.connection import Database, to_json
from claimbook.database.manuscript_queries import list_manuscript_dependents
from claimbook.database.views import ClaimView, Dependent, EntryView, QuoteView
from claimbook.errors import Problem, UsageError
from claimbook.verdicts.dependence import Risk
from claimbook.verdicts.rules import Verdict

_KIND_ALIASES = {"PAPER": "LIT", "READING": "NOTE"}
_EFFECTIVE_STATUS = """iif(kind = 'QUESTION', (SELECT state FROM questions WHERE questions.id = entries.id), status)"""


@dataclass(frozen=True)
class Filter:
    """Selects entries, or the claims of entries. A field that is None does not restrict the selection."""

    kind: str | None = None
    status: str | None = None
    tag: str | None = None
    verdict: str | None = None
    at_risk: bool = False


def _compile_filter(selection: Filter, verdict_condition: str) -> tuple[str, dict[str, str]]:
    """Return the SQL condition for `selection` on `entries` joined with `risks`, and its parameters."""
    parameters = {name: value for name, value in vars(selection).items() if isinstance(value, str)}
    if selection.kind is not None:
        parameters["kind"] = _KIND_ALIASES.get(selection.kind.upper(), selection.kind.upper())
    if selection.verdict is not None and selection.verdict.lower() not in list(Verdict):
        raise UsageError(f"`{selection.verdict}` is not a verdict. Choose from {', '.join(Verdict)}.")
    conditions = {
        "kind": "kind = :kind",
        "status": f"{_EFFECTIVE_STATUS} = :status COLLATE NOCASE",
        "tag": "entries.id IN (SELECT entry FROM tags WHERE tag = :tag COLLATE NOCASE)",
        "verdict": verdict_condition,
    }
    clauses = [conditions[name] for name in parameters] + ["root IS NOT NULL"] * selection.at_risk
    return " AND ".join(clauses) or "1", parameters


def list_entries(db: Database, selection: Filter) -> list[EntryView]:
    """Return the entries in `selection`, in record order. Its `verdict` selects those that have such a claim.

    Raises:
        UsageError: If `selection.verdict` is not a verdict.
    """
    condition, parameters = _compile_filter(
        selection, "id IN (SELECT entry FROM claims WHERE verdict = lower(:verdict))"
    )
    query = f"""SELECT id, kind, title, {_EFFECTIVE_STATUS}, path, root FROM entries LEFT JOIN risks ON entry = id
        WHERE {condition} ORDER BY position"""
    return [
        EntryView(entry, kind, title, status, path, bool(root))
        for entry, kind, title, status, path, root in db.execute(query, parameters)
    ]


def list_claims(db: Database, selection: Filter) -> list[ClaimView]:
    """Return the claims in `selection`, in record order.

    Raises:
        UsageError: If `selection.verdict` is not a verdict.
    """
    return _select_claims(db, *_compile_filter(selection, "verdict = lower(:verdict)"))


def list_claims_at(db: Database, address: str) -> list[ClaimView]:
    """Return the one claim at `address` or, if that is an entry's id, all claims of the entry."""
    return _select_claims(db, "claims.id = ?1 OR claims.entry = ?1", (address,))


def list_claims_of_checks(db: Database, checks: Sequence[str]) -> list[ClaimView]:
    """Return the claims that one of the `checks` names."""
    condition = "claims.id IN (SELECT claim FROM claim_checks WHERE check_id IN (SELECT value FROM json_each(?)))"
    return _select_claims(db, condition, (to_json(checks),))


def _select_claims(db: Database, condition: str, parameters: Any) -> list[ClaimView]:
    checks = defaultdict(list)
    for claim, check in db.execute("SELECT claim, check_id FROM claim_checks ORDER BY claim, check_id"):
        checks[claim].append(check)
    query = f"""SELECT claims.id, text, strength, support, verdict, reason, regimes, step, root, cause,
            basis, explanation, status, retired
        FROM claims JOIN entries ON entries.id = claims.entry LEFT JOIN risks ON risks.entry = claims.entry
        WHERE {condition} ORDER BY position, line"""
    views, audit_statuses = [], get_claim_audit_statuses(db)
    for *columns, regimes, step, root, cause, basis, explanation, status, retired in db.execute(query, parameters):
        address, text, strength, support, verdict, reason = columns
        risk = Risk(step, root, cause) if root else None
        views.append(
            ClaimView(
                *(address, text, strength, support, verdict, reason, orjson.loads(regimes), checks.get(address, [])),
                *(bool(risk), risk, basis, explanation, status, bool(retired), audit_statuses.get(address)),
            )
        )
    return views


def sort_by_dependent_count(db: Database, claims: list[ClaimView]) -> list[ClaimView]:
    """Return `claims` with `dependents` filled in, those with the most dependents first."""
    counts = load_dependency_graph(db).count_dependents(claim.id for claim in claims)
    return [replace(claim, dependents=counts[claim.id]) for claim in sorted(claims, key=lambda c: -counts[c.id])]


def list_dependents(db: Database, address: str) -> list[Dependent]:
    """Return all that rests on the entry or claim at `address`, nearest first."""
    dependents = []
    for entry, step, _, depth in load_dependency_graph(db).find_dependents([address]):
        kind, title = db.execute("SELECT kind, title FROM entries WHERE id = ?", (entry,)).fetchone()
        dependents.append(Dependent(entry, kind, title, step, depth))
    return sorted([*dependents, *list_manuscript_dependents(db, address, dependents)], key=lambda item: item.depth)


def list_quotes(db: Database, *, entry: str | None = None, checks: Sequence[str] | None = None) -> list[QuoteView]:
    """Return quotes in record order: all of them, those in `entry`, or those of the values of `checks`."""
    query = """SELECT entry, line, text, target, quotes.status, reason, estimate
        FROM quotes CROSS JOIN entries ON id = entry
        WHERE (?1 IS NULL OR entry = ?1) AND (?2 = 'null' OR check_id IN (SELECT value FROM json_each(?2)))
        ORDER BY position, number"""
    return [QuoteView(*row) for row in db.execute(query, (entry, to_json(checks)))]


def list_problems(db: Database) -> list[Problem]:
    """Return every problem, ordered by path and line."""
    query = """SELECT path, line, severity, message FROM problems
        UNION SELECT path, line, severity, message FROM manuscript_problems ORDER BY path, line, message"""
    return [Problem(*row) for row in db.execute(query)]


def count_verdicts(db: Database) -> dict[str, int]:
    """Return the number of claims with each verdict."""
    counts = dict(db.execute("SELECT verdict, count(*) FROM claims GROUP BY verdict"))
    return {verdict.value: counts.get(verdict, 0) for verdict in Verdict}
