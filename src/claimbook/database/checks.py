"""Load checks and their runs, and store the results of each check."""

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from claimbook.database.connection import Database, insert_rows, to_json
from claimbook.evidence.definition import CheckDefinition
from claimbook.evidence.model import Evidence
from claimbook.evidence.reinstated import write_reinstated_runs
from claimbook.verdicts.evaluation import CheckStatus, StoredRun
from claimbook.verdicts.explanation import explain_verdict
from claimbook.verdicts.rules import Result

RESULT_COLUMNS = "check_id, number, regime, verdict, reason, run, basis, explanation"


def list_check_definitions(db: Database) -> list[CheckDefinition]:
    """Return every check, in the order of the source files."""
    import msgspec

    decoder = msgspec.json.Decoder(CheckDefinition)
    return [decoder.decode(text) for (text,) in db.execute("SELECT declared FROM checks ORDER BY path, line, id")]


def load_relevant_runs(
    db: Database, current_states: Collection[str], checks: Iterable[CheckDefinition], reinstated: Mapping[str, str]
) -> list[StoredRun]:
    """Return the runs that can affect a verdict or a risk. Evaluating all runs gives the same result more slowly.

    Args:
        current_states: The states that current runs have.
        reinstated: The time at which each run, by its path, became current again.
    """
    import msgspec

    query = """SELECT state FROM (SELECT state, max(started) FROM runs GROUP BY check_id)
        UNION SELECT state FROM runs WHERE path IN (SELECT value FROM json_each(?))"""
    states = {*current_states, *(state for (state,) in db.execute(query, (to_json(list(reinstated)),)))}
    # A check with no usable current run also needs the last runs that ended without an error.
    query = """SELECT check_id FROM runs JOIN outcomes ON run = path WHERE state IN (SELECT value FROM json_each(?))
        GROUP BY check_id HAVING NOT max(verdict = 'error')"""
    usable = {check for (check,) in db.execute(query, (to_json(current_states),))}
    usable &= {check.id for check in checks if not check.broken}
    query = """SELECT state, max(started) FROM runs WHERE check_id NOT IN (SELECT value FROM json_each(?))
        AND NOT EXISTS (SELECT 1 FROM outcomes WHERE run = path AND verdict = 'error') GROUP BY check_id
        UNION ALL
        SELECT state, max(started) FROM runs CROSS JOIN outcomes ON run = path
        WHERE check_id NOT IN (SELECT value FROM json_each(?)) AND verdict != 'error' GROUP BY check_id, regime"""
    states.update(state for state, _ in db.execute(query, [to_json(usable)] * 2))
    decoder = msgspec.json.Decoder(Evidence)
    query = "SELECT path, state, summary FROM runs WHERE state IN (SELECT value FROM json_each(?))"
    return [
        StoredRun(path, state, decoder.decode(summary), reinstated.get(path, ""))
        for path, state, summary in db.execute(query, (to_json(states),))
    ]


def record_reinstated_runs(root: Path, statuses: Mapping[str, CheckStatus], runs: list[StoredRun]) -> None:
    """Store the present time for each current run that another of `runs` had superseded."""
    last_runs = {run.evidence.check: run for run in sorted(runs, key=lambda r: max(r.evidence.started, r.reinstated))}
    times = {run.path: run.reinstated for run in last_runs.values() if run.reinstated}
    has_changed = False
    for check_id, status in statuses.items():
        if status.current_runs and last_runs[check_id].state != status.current_runs[0].state:
            times[status.run] = datetime.now(UTC).isoformat(timespec="microseconds")
            has_changed = True
    if has_changed:
        write_reinstated_runs(root, times)


def store_check_statuses(db: Database, statuses: Mapping[str, CheckStatus]) -> None:
    """Store the state of each check, and the result of each of its regimes."""
    db.executemany(
        "UPDATE checks SET state = ?, reason = ?, run = ? WHERE id = ?",
        [
            (status.state, result.reason if (result := status.blocking_result) else "", status.run, check_id)
            for check_id, status in statuses.items()
        ],
    )
    db.execute("DELETE FROM results")
    rows = [row for check_id, status in statuses.items() for row in build_result_rows(check_id, status.results)]
    insert_rows(db, f"results ({RESULT_COLUMNS})", rows)


def build_result_rows(check_id: str, results: Iterable[Result]) -> list[tuple[object, ...]]:
    """Return the values of RESULT_COLUMNS for each of the `results` of one check."""
    return [
        (check_id, index, *result[:4], result.basis, explain_verdict(result.verdict, [result]))
        for index, result in enumerate(results)
    ]
