"""Queries about earlier runs: what they read, wrote and found, and the private details of their errors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import orjson

from claimbook.database.connection import Database, to_json
from claimbook.errors import Problem
from claimbook.evidence.error_details import ErrorDetails, load_error_details

FindingResults = dict[tuple[str, str], tuple[str | None, float | None]]
"""The verdict and estimate of each finding, by its regime and name."""


class RunWithOutputs(NamedTuple):
    """The fields of `Evidence` that describe the files that a run wrote."""

    check: str
    outputs: dict[str, str]
    inputs: dict[str, str]
    volatile: str
    randomness: str


def list_runs_with_outputs(db: Database) -> list[RunWithOutputs]:
    """Return the runs that wrote files, newest first."""
    query = """SELECT check_id, outputs, inputs, volatile, coalesce(json_extract(summary, '$.randomness'), '')
        FROM runs WHERE outputs != '{}' ORDER BY started DESC"""
    return [
        RunWithOutputs(check, orjson.loads(outputs), orjson.loads(inputs), volatile, randomness)
        for check, outputs, inputs, volatile, randomness in db.execute(query)
    ]


def get_shown_inputs(db: Database, checks: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return the inputs of the run that each of `checks` shows, for those that have run."""
    query = """SELECT id, inputs FROM checks JOIN runs ON runs.path = run
        WHERE id IN (SELECT value FROM json_each(?))"""
    return {check: orjson.loads(inputs) for check, inputs in db.execute(query, (to_json(checks),))}


def get_current_findings(db: Database, checks: Sequence[str], seed: int) -> dict[str, FindingResults]:
    """Return the findings of each check's newest current run.

    Only a run with `seed` that is reusable and has no error is considered.
    """
    query = """SELECT check_id, regime, name, verdict, estimate FROM findings JOIN (
            SELECT runs.check_id, runs.path, max(runs.started) FROM checks
            JOIN runs AS shown ON shown.path = checks.run
            JOIN runs ON runs.check_id = checks.id AND runs.state = shown.state
            WHERE checks.id IN (SELECT value FROM json_each(?)) AND checks.state = 'current' AND runs.seed = ?
            AND runs.volatile = '' AND NOT EXISTS (SELECT 1 FROM outcomes WHERE run = runs.path AND verdict = 'error')
            GROUP BY runs.check_id
        ) ON run = path"""
    findings: dict[str, FindingResults] = defaultdict(dict)
    for check, regime, name, verdict, estimate in db.execute(query, (to_json(checks), str(seed))):
        findings[check][regime, name] = verdict, estimate
    return findings


def find_error_details(db: Database, root: Path, run: str, regime: str) -> ErrorDetails | None:
    """Return the private details of the error of `regime` in the run with the path `run`, if they are here."""
    row = db.execute("SELECT check_id, started FROM runs WHERE path = ?", (run,)).fetchone()
    return load_error_details(root, row[0], row[1], regime) if row else None


def add_error_messages(db: Database, root: Path, problems: list[Problem]) -> list[Problem]:
    """Return `problems` with each exception's private message in place of its type. They are not for publication."""
    replacements = dict(_iter_message_replacements(db, root))

    def add_message(problem: Problem) -> Problem:
        for public_text, private_text in replacements.items():
            if problem.message.startswith(public_text):
                return problem._replace(message=private_text + problem.message.removeprefix(public_text))
        return problem

    return list(map(add_message, problems)) if replacements else problems


def _iter_message_replacements(db: Database, root: Path) -> Iterator[tuple[str, str]]:
    query = "SELECT check_id, regime, reason, run FROM results WHERE verdict = 'error' AND run != ''"
    for check, regime, reason, run in db.execute(query).fetchall():
        if (details := find_error_details(db, root, run, regime)) and details.message:
            prefix = f"check {check}{f' ({regime})' if regime else ''} is in error: "
            yield prefix + reason.rstrip("."), prefix + details.message.rstrip(".")
