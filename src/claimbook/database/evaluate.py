"""Load the inputs of the pure verdict function from the database, and store its result."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from claimbook.database import audit_queries, checks, claims, currency
from claimbook.database.connection import Database, get_meta, insert_rows, set_meta
from claimbook.database.links import find_link_problems
from claimbook.database.luria_problems import find_luria_problems, read_template_texts
from claimbook.database.names import load_address_resolver
from claimbook.database.quotes import evaluate_quotes
from claimbook.database.reference_problems import find_reference_problems, list_missing_files
from claimbook.database.rows import PROBLEMS_TABLE
from claimbook.database.verdict_problems import find_verdict_problems
from claimbook.evidence.definition import CheckDefinition
from claimbook.evidence.reinstated import read_reinstated_runs
from claimbook.fingerprints.current import Fingerprints
from claimbook.settings import RecordRules
from claimbook.utils import files
from claimbook.verdicts.evaluation import Evaluation, StoredRun, evaluate_claims


def evaluate_if_changed(db: Database, root: Path, rules: RecordRules) -> None:
    """Recompute verdicts, risk, quotes and the problems that follow, if a file or an input of a run has changed."""
    with Fingerprints(root) as fingerprints:
        states = currency.list_current_states(db, fingerprints)
        missing_files, template_texts = list_missing_files(db, root), read_template_texts(root, rules.luria)
        inputs_hash = files.hash_bytes(f"{''.join(states)}{missing_files}{template_texts}".encode())
        if inputs_hash != get_meta(db, "inputs"):
            _evaluate_record(db, root, rules, set(states), fingerprints)
            problems = [
                *find_reference_problems(db, missing_files),
                *find_luria_problems(db, root, rules.luria, template_texts),
            ]
            insert_rows(db, PROBLEMS_TABLE, [(*problem, True) for problem in problems])
            set_meta(db, "inputs", inputs_hash)
            set_meta(db, "revision", os.urandom(8).hex())


def evaluate_runs(
    db: Database,
    definitions: list[CheckDefinition],
    runs: list[StoredRun],
    current_states: set[str],
    describe_staleness: Callable[[StoredRun], str] = lambda run: "",
) -> Evaluation:
    """Call `evaluate_claims` on the claims in `db`, storing nothing. A run is current if its state is in the set."""
    return evaluate_claims(
        claims.get_present_wordings(db),
        claims.get_confirmed_wordings(db) if claims.is_confirmed_file_readable(db) else None,
        definitions,
        runs,
        lambda run: run.state in current_states,
        resolve_address=load_address_resolver(db),
        describe_staleness=describe_staleness,
    )


def _evaluate_record(
    db: Database, root: Path, rules: RecordRules, current_states: set[str], fingerprints: Fingerprints
) -> None:
    db.execute("DELETE FROM problems WHERE derived")
    definitions = checks.list_check_definitions(db)
    runs = checks.load_relevant_runs(db, current_states, definitions, read_reinstated_runs(root))
    describe_staleness = partial(currency.describe_staleness, db, fingerprints)
    evaluation = evaluate_runs(db, definitions, runs, current_states, describe_staleness)
    checks.record_reinstated_runs(root, evaluation.checks, runs)
    checks.store_check_statuses(db, evaluation.checks)
    currency.store_check_code(db)
    claims.store_claim_statuses(db, evaluation.claims)
    graph = claims.load_dependency_graph(db)
    claims.store_risks(db, graph, evaluation.claims)
    audit_queries.mark_current_audits(db, current_states)
    problems = [
        *audit_queries.find_audit_problems(db),
        *find_verdict_problems(db, evaluation, graph),
        *evaluate_quotes(db, evaluation.checks),
        *find_link_problems(db, graph, rules),
    ]
    insert_rows(db, PROBLEMS_TABLE, [(*problem, True) for problem in problems])
