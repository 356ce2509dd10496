"""Compare the stored inputs of runs with their present fingerprints."""

import orjson

from claimbook.database.connection import Database
from claimbook.database.rows import hash_inputs
from claimbook.fingerprints.current import Fingerprints, describe_change
from claimbook.fingerprints.keys import InputKind, parse_key
from claimbook.verdicts.evaluation import StoredRun

_MAX_LISTED_CHANGES = 3


def list_current_states(db: Database, fingerprints: Fingerprints) -> list[str]:
    """Return the `state` that a run has if it is current: one for each list of inputs, however many runs share it."""
    rows = db.execute(
        """SELECT inputs FROM runs WHERE rowid IN (SELECT min(rowid) FROM runs GROUP BY input_list)
        UNION ALL SELECT inputs FROM audits WHERE input_list NOT IN (SELECT input_list FROM runs) GROUP BY input_list"""
    )
    return sorted(
        hash_inputs({key: fingerprints.get_fingerprint(key) for key in orjson.loads(inputs)}) for (inputs,) in rows
    )


def describe_staleness(db: Database, fingerprints: Fingerprints, run: StoredRun) -> str:
    """Return a description of the first few inputs of `run` that have changed."""
    (inputs,) = db.execute("SELECT inputs FROM runs WHERE path = ?", (run.path,)).fetchone()
    # A changed file is more informative than a changed import resolution, so imports come last.
    ordered = sorted(orjson.loads(inputs).items(), key=lambda item: parse_key(item[0]).kind is InputKind.IMPORT)
    triples = ((key, stored, fingerprints.get_fingerprint(key)) for key, stored in ordered)
    changes = list(dict.fromkeys(describe_change(key, stored, now) for key, stored, now in triples if stored != now))
    extra_count = len(changes) - _MAX_LISTED_CHANGES
    return "; ".join(changes[:_MAX_LISTED_CHANGES]) + (f"; and {extra_count} more" if extra_count > 0 else "")


def store_check_code(db: Database) -> None:
    """Fill `check_code` from the inputs of the run that each check shows."""
    db.execute("DELETE FROM check_code")
    db.execute(
        """INSERT INTO check_code (check_id, code) SELECT checks.id, key
        FROM checks JOIN runs ON runs.path = checks.run, json_each(inputs)
        WHERE (key GLOB 'code:*' OR key GLOB 'module:*') AND key != 'code:' || checks.path"""
    )
