"""Queries on the links and dependencies between entries."""

from collections.abc import Iterable, Iterator

from claimbook.database.connection import Database, to_json
from claimbook.database.site_queries.snapshot import fetch_column

_IS_DEPENDENCY = "field != 'cites' AND field IN (SELECT name FROM dependency_fields)"


def list_links_to_former_ids(db: Database) -> list[tuple[str, str, str]]:
    """Return the source, the former id and the current id of each link that uses a former id."""
    query = """SELECT source, written, target FROM main.links INDEXED BY links_to_former_ids
        WHERE written != target AND EXISTS (SELECT 1 FROM entries WHERE id = source) ORDER BY 1, 2"""
    return db.execute(query).fetchall()


def list_former_ids(db: Database) -> list[tuple[str, str]]:
    """Return each former id, with the current id of the entry that had it."""
    query = "SELECT name, min(entry) FROM aliases GROUP BY name"
    return db.execute(query).fetchall()


def list_outgoing_links(db: Database, entry_id: str) -> Iterable[tuple[str, str, str]]:
    """Return the field, the target entry and the target row of each link from `entry_id`."""
    return db.execute("SELECT field, target, row FROM links WHERE source = ?", (entry_id,))


def list_incoming_links(db: Database, entry_id: str) -> Iterable[tuple[str, str]]:
    """Return the field and the source of each link to `entry_id` from another entry."""
    return db.execute("SELECT field, source FROM links WHERE target = ?1 AND source != ?1", (entry_id,))


def list_readings(db: Database, paper_id: str) -> list[str]:
    """Return the entries whose `paper` field names `paper_id`."""
    return fetch_column(db, "SELECT DISTINCT source FROM links WHERE target = ? AND field = 'paper'", paper_id)


def list_premises(db: Database, entry_id: str) -> list[str]:
    """Return the addresses that `entry_id` depends on directly. A question depends on its answers."""
    query = f"""SELECT target || iif(row = '', '', '#' || row) FROM links WHERE source = ?1 AND {_IS_DEPENDENCY}
        UNION SELECT source FROM links WHERE ?1 GLOB 'QUESTION-*' AND target = ?1 AND field = 'answers'"""
    return fetch_column(db, query, entry_id)


def list_dependents(db: Database, entry_id: str) -> list[str]:
    """Return the entries that depend directly on `entry_id` or on one of its claims."""
    query = f"""SELECT source FROM links WHERE target = ?1 AND {_IS_DEPENDENCY}
        UNION SELECT target FROM links WHERE source = ?1 AND field = 'answers' AND target GLOB 'QUESTION-*'"""
    return fetch_column(db, query, entry_id)


def list_top_premises(db: Database, limit: int) -> list[tuple[str, int]]:
    """Return the `limit` entries with the most direct dependents, each with that count."""
    query = """SELECT target, count(DISTINCT entry) FROM dependencies WHERE target IN (SELECT id FROM entries)
        GROUP BY target ORDER BY 2 DESC, 1 LIMIT ?"""
    return db.execute(query, (limit,)).fetchall()


def count_nodes_and_edges(db: Database) -> tuple[int, int]:
    """Return the size of the graph of all entries, claims and checks."""
    query = """SELECT (SELECT count(*) FROM entries) + (SELECT count(*) FROM claims WHERE row != '')
        + (SELECT count(*) FROM checks), (SELECT count(*) FROM dependencies) + (SELECT count(*) FROM claim_checks)"""
    node_count, edge_count = db.execute(query).fetchone()
    return node_count, edge_count


def get_risks(db: Database) -> dict[str, list[str]]:
    """Return the direct premise, the root and the cause of the risk of each entry at risk."""
    return {entry_id: risk for entry_id, *risk in db.execute("SELECT entry, step, root, cause FROM risks")}


def list_papers_of_entries(db: Database, entry_ids: list[str]) -> list[str]:
    """Return the paper of each of `entry_ids`, or the entry itself if it names none."""
    query = """SELECT coalesce((SELECT min(target) FROM links JOIN entries ON id = target
        WHERE source = value AND field = 'paper'), value) FROM json_each(?)"""
    return fetch_column(db, query, to_json(entry_ids))


def iter_papers(db: Database, limit: int) -> Iterator[str]:
    """Yield up to `limit` each of: papers whose readings have claims, readings of no paper, and any papers.

    A query runs only once the results of those before it are exhausted.
    """
    with_claims = """SELECT id FROM entries WHERE position < '1' AND EXISTS (
        SELECT 1 FROM links CROSS JOIN claims ON entry = source WHERE target = entries.id AND field = 'paper')
        ORDER BY position LIMIT ?"""
    without_paper = """SELECT id FROM entries WHERE position > '1' AND position < '2'
        AND id IN (SELECT entry FROM claims)
        AND NOT EXISTS (SELECT 1 FROM links CROSS JOIN entries AS paper ON paper.id = target
            WHERE source = entries.id AND field = 'paper') ORDER BY position LIMIT ?"""
    any_paper = "SELECT id FROM entries WHERE position < '1' ORDER BY position LIMIT ?"
    for query in (with_claims, without_paper, any_paper):
        yield from fetch_column(db, query, limit)
