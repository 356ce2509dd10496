"""Queries for `verify`: which checks must run, which wordings they run for, and what they last showed."""

from collections import defaultdict
from collections.abc import Sequence

from claimbook.database.claims import get_confirmed_wordings
from claimbook.database.connection import Database, to_json
from claimbook.database.wording_upgrades import get_wording_upgrades


def get_rerun_reasons(db: Database, seed: int | None) -> dict[str, str]:
    """Return the reason why each check must run. The longest come first, so that several cores finish sooner.

    Args:
        seed: If given, a check that has no current run with this seed must run too.
    """
    query = """SELECT id, checks.state, reason, volatile,
            EXISTS (SELECT 1 FROM runs AS other WHERE other.state = runs.state AND check_id = id AND seed = ?)
        FROM checks LEFT JOIN runs ON runs.path = run ORDER BY seconds DESC NULLS FIRST, checks.path, line"""
    reasons = {}
    for check, state, reason, volatile, has_seed in db.execute(query, (str(seed),)):
        if state != "current":
            reasons[check] = reason if state == "stale" else "its last run ended in an error"
        elif volatile:
            reasons[check] = f"it {volatile.removeprefix('it ')}, so its inputs are unknown"
        elif seed is not None and not has_seed:
            reasons[check] = f"it has not run with seed {seed}"
    return reasons


def get_run_wordings(db: Database, checks: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return, for each of `checks`, the confirmed wording of each claim that it names, for `Evidence.wordings`."""
    query = """SELECT check_id, id, confirmed_wording FROM claims JOIN claim_checks ON claim = id
        WHERE check_id IN (SELECT value FROM json_each(?))"""
    wordings: dict[str, dict[str, str]] = defaultdict(dict)
    for check, claim, wording in db.execute(query, (to_json(checks),)):
        wordings[check][claim] = wording
    return wordings


def get_unconfirmed_wordings(db: Database, checks: Sequence[str]) -> dict[str, str]:
    """Return the wording to confirm for each claim that one of `checks` names or that an entry rests on.

    Claims that are in confirmed.tsv are omitted, unless their hash there must be upgraded. If evidence records a
    wording, that one is returned.
    """
    query = """SELECT id, coalesce(confirmed_wording, wording) FROM claims
        WHERE id IN (
            SELECT claim FROM claim_checks WHERE check_id IN (SELECT value FROM json_each(?))
            UNION SELECT id FROM dependencies CROSS JOIN claims
            ON claims.entry = target AND dependencies.row IN ('', claims.row)
            EXCEPT SELECT claim FROM confirmations GROUP BY claim HAVING min(wording) != '-'
        )"""
    wordings = dict(db.execute(query, (to_json(checks),)))
    known = get_confirmed_wordings(db) if wordings else {}
    upgraded = {claim: wording for (claim, _), wording in get_wording_upgrades(db).items()}
    return {claim: wording for claim, wording in wordings.items() if claim not in known} | upgraded


def get_verdicts_and_estimates(db: Database) -> dict[str, str]:
    """Return the verdict of each checked claim, and each computed number by the name under which it is quoted."""
    verdicts = db.execute("SELECT id, verdict FROM claims WHERE id IN (SELECT claim FROM claim_checks)").fetchall()
    query = """SELECT check_id || iif(regime = '', '', '/' || regime) || '/' || name, estimate
        FROM results JOIN findings USING (run, regime)
        WHERE results.verdict != 'stale' AND estimate IS NOT NULL AND kind != 'expect'"""
    return dict(verdicts) | {name: f"{estimate:.6g}" for name, estimate in db.execute(query)}


def get_check_durations(db: Database) -> dict[str, float]:
    """Return the duration in seconds of the last run of each check that has one."""
    return dict(db.execute("SELECT id, seconds FROM checks JOIN runs ON runs.path = run"))
