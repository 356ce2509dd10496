"""Hide unpublished rows from a connection, so that no query on it can return them."""

from typing import NamedTuple

from claimbook.database.connection import Database, to_json
from claimbook.database.names import load_address_resolver
from claimbook.database.site_queries.snapshot import fetch_column

_UNPUBLISHED_TABLES = "hidden_entries", "hidden_checks", "excluded_files", "restricted_checks"
_RESTRICTED = "temp.restricted_checks"
_ENTRY = "{} NOT IN temp.hidden_entries"
_CHECK = "{} NOT IN temp.hidden_checks"
_CLAIM = "claim NOT IN temp.hidden_claims"
# Links to a hidden entry remain, as links to a missing entry do: they are part of their source's text.
_ROW_FILTERS = {
    "entries": _ENTRY.format("id"),
    "links": _ENTRY.format("source"),
    **dict.fromkeys(("bodies", "aliases", "tags", "notes", "claims", "risks", "quotes"), _ENTRY.format("entry")),
    **dict.fromkeys(("claim_checks", "claim_results"), _CLAIM),
    **dict.fromkeys(("check_code", "results", "runs", "audits"), _CHECK.format("check_id")),
}
# A warning about a private path quotes part of that path, which could then no longer be recognised and removed.
_PROBLEMS_VIEW = """CREATE TEMP VIEW problems AS SELECT * FROM main.problems AS problem
    WHERE (EXISTS (SELECT 1 FROM entries WHERE path = problem.path) AND message NOT LIKE '%a private path%')
    OR (path IN (SELECT path FROM checks) AND path NOT IN temp.excluded_files AND NOT EXISTS (
        SELECT 1 FROM main.checks WHERE (id IN temp.hidden_checks OR id IN temp.restricted_checks)
        AND path = problem.path AND problem.line BETWEEN line AND end_line))"""
_PUBLISHED_DOC = f"iif(path IN temp.excluded_files OR id IN {_RESTRICTED}, '', doc)"
_PUBLISHED_DEFINITION = f"""iif(id IN {_RESTRICTED} AND id NOT IN (SELECT check_id FROM claim_checks),
    json_set(declared, '$.claims', json('[]')), declared)"""
# A worse verdict has a lower rank.
_VERDICT_RANK = "instr('stale error fails inconclusive holds', verdict)"
_IS_PUBLISHED_FINDING = """iif(claim = '', run IN (SELECT path FROM restricted_runs WHERE has_published_claim),
    resolve_address(claim) NOT IN temp.hidden_claims)"""
_COPY_PUBLISHED_EVIDENCE = (
    f"""CREATE TEMP TABLE restricted_runs AS SELECT path, EXISTS (SELECT 1 FROM json_each(claims)
        WHERE resolve_address(value) NOT IN temp.hidden_claims) AS has_published_claim
        FROM main.runs WHERE check_id IN {_RESTRICTED}""",
    f"""CREATE TEMP TABLE published_findings AS SELECT * FROM main.findings
        WHERE run IN (SELECT path FROM restricted_runs) AND ({_IS_PUBLISHED_FINDING} OR (run, regime, name) IN (
            SELECT run, regime, name FROM main.quotes WHERE {_ENTRY.format("entry")}))""",
    # A quote publishes a finding's value, but not what it says about an unpublished claim.
    f"""UPDATE published_findings SET claim = '', verdict = NULL, target_low = NULL, target_high = NULL,
        holds_count = NULL, fails_count = NULL WHERE NOT {_IS_PUBLISHED_FINDING}""",
    """CREATE TEMP TABLE published_outcomes AS SELECT * FROM main.outcomes
        WHERE run IN (SELECT path FROM restricted_runs)
        AND (verdict = 'error' OR (run, regime) IN (SELECT run, regime FROM published_findings))""",
    f"""UPDATE published_outcomes AS outcome SET reason = '', verdict = coalesce((SELECT verdict FROM published_findings
        WHERE run = outcome.run AND regime = outcome.regime AND verdict IS NOT NULL ORDER BY {_VERDICT_RANK}), 'holds')
        WHERE verdict != 'error'""",
    f"""CREATE TEMP TABLE published_results AS SELECT * FROM main.results WHERE check_id IN {_RESTRICTED}
        AND (verdict IN ('stale', 'error') OR (run, regime) IN (SELECT run, regime FROM published_findings))""",
    """UPDATE published_results SET verdict = 'holds', reason = '', basis = NULL, explanation = ''
        WHERE verdict NOT IN ('stale', 'error')""",
    f"""UPDATE published_results AS result SET verdict = worst.verdict, reason = worst.reason, basis = worst.basis,
        explanation = worst.explanation FROM (SELECT *, min({_VERDICT_RANK}) FROM main.claim_results
            WHERE check_id IN {_RESTRICTED} AND {_CLAIM} GROUP BY check_id, regime) AS worst
        WHERE worst.check_id = result.check_id AND worst.regime = result.regime""",
)


class Unpublished(NamedTuple):
    entry_ids: list[str]
    check_ids: list[str]
    check_files: list[str]
    """Files whose checks are published without their source and docstrings."""
    restricted_check_ids: list[str]
    """Published checks that name an unpublished claim. Their source and their findings for it are hidden."""


def list_entry_files(db: Database) -> list[tuple[str, str, bool]]:
    """Return the id, the path and `is_private` of every entry."""
    return db.execute("SELECT id, path, is_private FROM main.entries").fetchall()


def list_check_files(db: Database) -> list[str]:
    """Return the paths of the files that define checks."""
    return fetch_column(db, "SELECT DISTINCT path FROM main.checks ORDER BY 1")


def list_checks_only_for(db: Database, entry_ids: list[str]) -> list[str]:
    """Return the checks that `entry_ids` name, by a claim or a quote, and that no other entry does."""
    query = """SELECT check_id FROM (
            SELECT check_id, entry FROM main.claim_checks CROSS JOIN main.claims ON id = claim
            UNION ALL SELECT check_id, entry FROM main.quotes WHERE check_id IS NOT NULL)
        GROUP BY check_id HAVING min(entry IN (SELECT value FROM json_each(?)))"""
    return fetch_column(db, query, to_json(entry_ids)) if entry_ids else []


def list_checks_for_claims_of(db: Database, entry_ids: list[str]) -> list[str]:
    """Return the checks that name a claim of one of `entry_ids`, or that are stale and last ran for such a claim."""
    if not entry_ids:
        return []
    db.create_function("resolve_address", 1, load_address_resolver(db))
    query = """SELECT DISTINCT check_id FROM (
            SELECT check_id, claim FROM main.claim_checks
            UNION ALL SELECT check_id, resolve_address(named.value) FROM main.checks
            CROSS JOIN main.runs ON runs.path = run, json_each(claims) AS named WHERE checks.state != 'current')
        CROSS JOIN main.claims ON id = claim WHERE entry IN (SELECT value FROM json_each(?)) ORDER BY 1"""
    return fetch_column(db, query, to_json(entry_ids))


def list_check_locations(db: Database, check_ids: list[str]) -> list[tuple[str, int, int]]:
    """Return the path, first line and last line of each of `check_ids`, even if it is hidden."""
    query = "SELECT path, line, end_line FROM main.checks WHERE id IN (SELECT value FROM json_each(?))"
    return db.execute(query, (to_json(check_ids),)).fetchall()


def restrict_snapshot(db: Database, unpublished: Unpublished) -> None:
    """Shadow the tables and views of `db` with temporary views that omit `unpublished`, and unpublished problems."""
    for table, values in zip(_UNPUBLISHED_TABLES, unpublished, strict=True):
        db.execute(f"CREATE TEMP TABLE {table} (name TEXT PRIMARY KEY) WITHOUT ROWID")
        db.execute(f"INSERT INTO {table} SELECT value FROM json_each(?)", (to_json(values),))
    db.execute(_PROBLEMS_VIEW)
    if not any(unpublished):
        return
    db.execute("CREATE TEMP TABLE hidden_claims (name TEXT PRIMARY KEY) WITHOUT ROWID")
    db.execute("INSERT INTO hidden_claims SELECT id FROM main.claims WHERE entry IN temp.hidden_entries")
    views = {table: f"SELECT * FROM main.{table} WHERE {condition}" for table, condition in _ROW_FILTERS.items()}
    checks = _select_columns(db, "checks", doc=_PUBLISHED_DOC, declared=_PUBLISHED_DEFINITION)
    views["checks"] = f"{checks} WHERE {_CHECK.format('id')}"
    if unpublished.restricted_check_ids:
        views |= _restrict_evidence(db, views)
    for table, query in views.items():
        db.execute(f"CREATE TEMP VIEW {table} AS {query}")
    # A stored view reads the stored tables. A temporary copy of it reads the views above.
    for statement in fetch_column(db, "SELECT sql FROM main.sqlite_master WHERE type = 'view'"):
        db.execute(statement.replace("CREATE VIEW", "CREATE TEMP VIEW", 1))


def _select_columns(db: Database, table: str, **expressions: str) -> str:
    """Return a query for the stored `table`, with the SQL in `expressions` in place of the columns that they name."""
    names = fetch_column(db, "SELECT name FROM pragma_table_info(?, 'main')", table)
    columns = (f"{expressions[name]} AS {name}" if name in expressions else name for name in names)
    return f"SELECT {', '.join(columns)} FROM main.{table}"


def _restrict_evidence(db: Database, views: dict[str, str]) -> dict[str, str]:
    """Copy the published part of the restricted checks' evidence, and return replacements for some of `views`."""
    db.create_function("resolve_address", 1, load_address_resolver(db))
    for statement in _COPY_PUBLISHED_EVIDENCE:
        db.execute(statement)
    audits = _select_columns(db, "audits", reason=f"iif(check_id IN {_RESTRICTED}, '', reason)")
    return {
        **{
            table: f"SELECT * FROM main.{table} WHERE run NOT IN (SELECT path FROM restricted_runs)"
            f" UNION ALL SELECT * FROM published_{table}"
            for table in ("findings", "outcomes")
        },
        "results": f"{views['results']} AND check_id NOT IN {_RESTRICTED} UNION ALL SELECT * FROM published_results",
        "runs": f"{views['runs']} AND (check_id NOT IN {_RESTRICTED} OR path IN (SELECT run FROM published_outcomes))",
        "audits": f"{audits} WHERE {_ROW_FILTERS['audits']}",
    }
