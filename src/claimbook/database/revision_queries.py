"""Evaluate another revision of the record inside a transaction that is rolled back, for `diff`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import orjson

from claimbook.database import checks, claims
from claimbook.database.connection import Database, open_write_transaction, to_json
from claimbook.database.evaluate import evaluate_runs
from claimbook.database.quotes import UNKNOWN_TEXT, QuoteEvaluator, evaluate_quotes
from claimbook.database.rows import hash_inputs
from claimbook.manuscripts.formats import convert_to_unicode
from claimbook.manuscripts.model import Tie
from claimbook.utils import files
from claimbook.verdicts.dependence import Risk
from claimbook.verdicts.evaluation import Evaluation, StoredRun

Inputs = dict[str, str]
"""The fingerprint of each input of a run, by its stored key."""


class ClaimText(NamedTuple):
    wording: str
    text: str


class QuoteRow(NamedTuple):
    text: str
    tolerance: str
    status: str
    estimate: float | None


class Snapshot(NamedTuple):
    """What one revision of the record says. The first three fields cover only the entries that may differ."""

    entry_paths: dict[str, str]
    former_ids: dict[str, str]
    """The entry that lists each id under `formerly`."""
    claim_texts: dict[str, ClaimText]
    evaluation: Evaluation
    risks: dict[str, Risk]
    quotes: dict[tuple[str, str], list[QuoteRow]]
    """The quotes by their percent-encoded target, and their entry's id or their manuscript's path."""
    inputs: dict[str, Inputs]
    """The inputs of the run that each check shows, by the check's id."""
    decimal_separator: str


@contextmanager
def open_scratch_transaction(root: Path) -> Iterator[Database]:
    """Yield the synchronized database of the record at `root`, and discard every change to it afterwards."""
    with files.acquire_lock(root, "database"), open_write_transaction(root) as db:
        db.execute("SAVEPOINT scratch")
        yield db
        db.execute("ROLLBACK TO scratch")


def list_file_paths(db: Database, directory: str = "") -> list[str]:
    """Return the root-relative path of each file that the database has read from under `directory`."""
    return [path for (path,) in db.execute("SELECT path FROM files WHERE path GLOB ?", (f"{directory}*",))]


def list_recorded_states(db: Database, matches_revision: Callable[[Inputs], bool]) -> set[str]:
    """Return the states of the runs that are current in the environment that last ran each check.

    That environment is the one of the newest run whose inputs `matches_revision` accepts. An older run counts if it
    is accepted too, and has the same fingerprint for every input that the two share.
    """
    states = set()
    for (check_id,) in db.execute("SELECT DISTINCT check_id FROM runs").fetchall():
        query = "SELECT inputs, max(started) AS newest FROM runs WHERE check_id = ? GROUP BY state ORDER BY newest DESC"
        candidates = filter(matches_revision, (orjson.loads(inputs) for inputs, _ in db.execute(query, (check_id,))))
        if (reference := next(candidates, None)) is None:
            continue
        states.add(hash_inputs(reference))
        query = "SELECT inputs FROM runs WHERE check_id = ? GROUP BY input_list"
        for (text,) in db.execute(query, (check_id,)).fetchall():
            if (keys := orjson.loads(text).keys()) != reference.keys():
                states.update(_list_compatible_states(db, check_id, keys, reference, matches_revision))
    return states


def _list_compatible_states(
    db: Database, check_id: str, keys: Collection[str], reference: Inputs, matches_revision: Callable[[Inputs], bool]
) -> Iterator[str]:
    query = "SELECT state, inputs FROM runs WHERE check_id = ? AND input_list = ? GROUP BY state"
    for state, text in db.execute(query, (check_id, hash_inputs(dict.fromkeys(keys, "")))):
        inputs = orjson.loads(text)
        if all(reference.get(key, value) == value for key, value in inputs.items()) and matches_revision(inputs):
            yield state


def get_run_inputs(db: Database, run_path: str) -> Inputs:
    """Return the inputs of the run at `run_path`, or none if there is no such run."""
    row = db.execute("SELECT inputs FROM runs WHERE path = ?", (run_path,)).fetchone()
    return dict(orjson.loads(row[0])) if row else {}


def take_snapshot(
    db: Database,
    paths: Collection[str],
    current_states: set[str],
    describe_staleness: Callable[[Inputs], str],
    manuscript_ties: Mapping[str, Sequence[Tie]],
) -> Snapshot:
    """Evaluate the files that `db` holds, and return the result. This overwrites the stored risks and quotes.

    Args:
        db: A connection from `open_scratch_transaction`.
        paths: The root-relative paths that may differ between the revisions. Only their claims' texts are loaded.
        current_states: The states of the runs that count as current.
        describe_staleness: Gives the reason why a run with the given inputs is not current.
        manuscript_ties: The ties in each of the revision's manuscript files, by path.
    """

    def describe_run(run: StoredRun) -> str:
        return describe_staleness(get_run_inputs(db, run.path))

    definitions = checks.list_check_definitions(db)
    runs = checks.load_relevant_runs(db, current_states, definitions, {})
    evaluation = evaluate_runs(db, definitions, runs, current_states, describe_run)
    claims.store_risks(db, claims.load_dependency_graph(db), evaluation.claims)
    evaluate_quotes(db, evaluation.checks)
    quotes = defaultdict(list)
    for target, entry_id, *row in db.execute("SELECT target, entry, text, tolerance, status, estimate FROM quotes"):
        quotes[target, entry_id].append(QuoteRow(*row))
    evaluator = QuoteEvaluator(db, evaluation.checks)
    for path, ties in manuscript_ties.items():
        for tie in ties:
            if tie.kind in ("quote", "value"):
                quotes[quote(tie.target), path].append(_evaluate_tie(evaluator, tie))
    query = "SELECT id, path FROM entries WHERE path IN (SELECT value FROM json_each(?))"
    entry_paths = dict(db.execute(query, (to_json(paths),)))
    query = "SELECT id, wording, text FROM claims WHERE entry IN (SELECT value FROM json_each(?))"
    claim_texts = {address: ClaimText(*row) for address, *row in db.execute(query, (to_json(list(entry_paths)),))}
    query = "SELECT name, entry FROM aliases WHERE entry IN (SELECT value FROM json_each(?))"
    return Snapshot(
        entry_paths,
        dict(db.execute(query, (to_json(list(entry_paths)),))),
        claim_texts,
        evaluation,
        {entry_id: Risk(*row) for entry_id, *row in db.execute("SELECT entry, step, root, cause FROM risks")},
        quotes,
        {check_id: get_run_inputs(db, status.run) for check_id, status in evaluation.checks.items()},
        evaluator.decimal_separator,
    )


def _evaluate_tie(evaluator: QuoteEvaluator, tie: Tie) -> QuoteRow:
    resolution = evaluator.evaluate_tie(tie.kind, tie.target, tie.text, tie.option)
    text = tie.text or convert_to_unicode(resolution.text) or UNKNOWN_TEXT
    estimate = resolution.target.estimate if resolution.target else None
    return QuoteRow(text, tie.option if tie.kind == "quote" else "", str(resolution.status), estimate)
