"""Queries for `gc`."""

from collections.abc import Mapping

import orjson

from claimbook.database.connection import Database
from claimbook.evidence.model import Evidence
from claimbook.fingerprints.keys import parse_key
from claimbook.verdicts.evaluation import StoredRun


def load_all_runs(db: Database, reinstated: Mapping[str, str]) -> list[StoredRun]:
    """Return every run, oldest first. `reinstated` has the time at which a run, by path, became current again."""
    import msgspec

    decoder = msgspec.json.Decoder(Evidence)
    rows = db.execute("SELECT path, state, summary FROM runs ORDER BY started, path")
    return [StoredRun(path, state, decoder.decode(summary), reinstated.get(path, "")) for path, state, summary in rows]


def list_figure_runs(db: Database) -> list[tuple[str, str]]:
    """Return the path of each figure with the path of a run that shows it."""
    rows = db.execute("SELECT data, run FROM findings WHERE kind = 'figure'")
    return [(orjson.loads(data), run_path) for data, run_path in rows]


def list_output_runs(db: Database) -> list[tuple[str, str]]:
    """Return the path of each file that a check wrote, with the path of the newest run that wrote each version."""
    query = "SELECT key, runs.path, max(started) FROM runs, json_each(outputs) GROUP BY key, value"
    return [(parse_key(key).name, run_path) for key, run_path, _ in db.execute(query)]


def list_unreadable_paths(db: Database, directory: str) -> list[str]:
    """Return the paths under `directory` that could not be parsed."""
    query = "SELECT DISTINCT path FROM problems WHERE NOT derived AND path GLOB ?"
    return [path for (path,) in db.execute(query, (f"{directory}/*",))]


def list_superseded_audits(db: Database) -> list[str]:
    """Return the path of each audit that is neither current nor the newest of an existing check."""
    query = """SELECT path FROM audits WHERE NOT is_current AND path NOT IN (
        SELECT path FROM (
            SELECT path, max(started) FROM audits WHERE check_id IN (SELECT id FROM checks) GROUP BY check_id
        )
    ) ORDER BY path"""
    return [path for (path,) in db.execute(query)]
