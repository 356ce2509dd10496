"""Remove the evidence and caches that nothing depends on."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from claimbook.database import checks, currency, gc_queries, revision_queries
from claimbook.database.access import run_query
from claimbook.database.connection import Database
from claimbook.database.evaluate import evaluate_runs
from claimbook.evidence.reinstated import read_reinstated_runs
from claimbook.evidence.store import EVIDENCE_DIRECTORY
from claimbook.fingerprints.current import Fingerprints
from claimbook.runner.caches import list_unused_caches
from claimbook.services.authoring.confirmed_files import compact_confirmed, list_update_files, read_confirmed
from claimbook.services.diff.revision import Revision
from claimbook.utils import files, git
from claimbook.utils.parallel import disable_gc
from claimbook.verdicts.evaluation import Evaluation, StoredRun

_FIGURE_NAME = re.compile(r"[0-9a-f]{32}\.svg")

Evaluate = Callable[[list[StoredRun]], Evaluation]


@dataclass(frozen=True)
class Collected:
    """The root-relative paths that `gc` removed, or would remove, and their total size."""

    evidence: list[str]
    caches: list[str]
    confirmations: list[str]
    """Files under record/confirmed.d/ that are merged into confirmed.tsv."""
    byte_count: int
    dry_run: bool


@disable_gc()
def collect_garbage(root: Path, *, dry_run: bool = False) -> Collected:
    """Remove unused caches, and the evidence that no verdict, risk or change in a check's history depends on.

    Args:
        root: The record's root.
        dry_run: Only list the files.

    Raises:
        InvalidFileError: A line of confirmed.tsv is malformed. Nothing is removed.
    """
    with files.acquire_lock(root, "verify"), files.acquire_lock(root, "write"):
        read_confirmed(root)
        evidence_paths = run_query(root, partial(_list_unused_evidence, root))
        cache_paths = [str(path.relative_to(root)) for path in list_unused_caches(root)]
        # If two branches edited confirmed.tsv, their merge could conflict.
        update_paths = [] if git.is_on_topic_branch(root) else list_update_files(root)
        byte_count = sum((root / path).lstat().st_size for path in evidence_paths + cache_paths)
        if not dry_run:
            for path in evidence_paths + cache_paths:
                (root / path).unlink(missing_ok=True)
            for directory in sorted({posixpath.dirname(path) for path in evidence_paths}, reverse=True):
                with suppress(OSError):
                    (root / directory).rmdir()
            if update_paths:
                compact_confirmed(root)
    return Collected(evidence_paths, cache_paths, update_paths, byte_count, dry_run)


def _list_unused_evidence(root: Path, db: Database) -> list[str]:
    runs = gc_queries.load_all_runs(db, read_reinstated_runs(root))
    definitions = checks.list_check_definitions(db)
    fingerprints = Fingerprints(root)
    # A co-author's runs are stale on a machine with other packages, but they still decide the verdicts on theirs.
    state_sets = [
        set(currency.list_current_states(db, fingerprints)),
        revision_queries.list_recorded_states(db, Revision(fingerprints).matches_inputs),
    ]
    evaluators = [partial(evaluate_runs, db, definitions, current_states=states) for states in state_sets]
    kept_paths = {run.path for run in runs if run.reinstated}
    kept_paths.update(_select_history(runs, {check.id for check in definitions}))
    kept_paths.update(run_path for path, run_path in gc_queries.list_output_runs(db) if (root / path).exists())
    evaluations = [evaluate(runs) for evaluate in evaluators]
    repeated_paths = set(_select_repetitions(runs))
    for evaluation in evaluations:
        kept_paths.update(
            {path for claim in evaluation.claims.values() for path in claim.deciding_runs} - repeated_paths
        )
        kept_paths.update(
            {run.path for check in evaluation.checks.values() for run in check.current_runs} - repeated_paths
        )
        kept_paths.update(check.run for check in evaluation.checks.values())
    kept_paths.update(_select_contradictions(runs, kept_paths) - repeated_paths)
    for evaluate, evaluation in zip(evaluators, evaluations, strict=True):
        kept_paths.update(_select_runs_of_changed_claims(runs, kept_paths, evaluate, evaluation))
    unused_runs = [run.path for run in runs if run.path not in kept_paths]
    return unused_runs + _list_unused_figures(root, db, kept_paths) + gc_queries.list_superseded_audits(db)


def _summarize_run(run: StoredRun) -> tuple[object, ...]:
    """Return the verdicts of a run, without its numbers."""
    return tuple(
        (
            outcome.regime,
            bool(outcome.error),
            frozenset((f.claim, f.verdict, bool(f.fails_count)) for f in outcome.findings if f.verdict),
        )
        for outcome in run.evidence.outcomes
    )


def _select_history(runs: list[StoredRun], check_ids: set[str]) -> Iterator[str]:
    """Yield each existing check's first and last run, and each run whose verdicts differ from its predecessor's."""
    previous_runs: dict[str, StoredRun] = {}
    for run in runs:
        if (check_id := run.evidence.check) in check_ids:
            if check_id not in previous_runs or _summarize_run(previous_runs[check_id]) != _summarize_run(run):
                yield run.path
            previous_runs[check_id] = run
    yield from (run.path for run in previous_runs.values())


def _select_repetitions(runs: list[StoredRun]) -> Iterator[str]:
    """Yield each run that a newer one repeats, with the same inputs, seed and verdicts."""
    newer_keys = set()
    for run in reversed(runs):
        key = run.evidence.check, run.state, run.evidence.seed, run.evidence.format, _summarize_run(run)
        if key in newer_keys:
            yield run.path
        newer_keys.add(key)


def _select_contradictions(runs: list[StoredRun], kept_paths: set[str]) -> set[str]:
    """Return all runs on inputs where a failure counts against another run, as it would again if an edit is undone."""
    groups = defaultdict(list)
    for run in runs:
        groups[run.evidence.check, run.state].append(run)
    return {
        run.path
        for group in groups.values()
        if any(map(_has_failure, group)) and any(run.path in kept_paths or not _has_failure(run) for run in group)
        for run in group
    }


def _has_failure(run: StoredRun) -> bool:
    findings = (finding for outcome in run.evidence.outcomes for finding in outcome.findings)
    return any(finding.verdict == "fails" or finding.fails_count for finding in findings)


def _select_runs_of_changed_claims(
    runs: list[StoredRun], kept_paths: set[str], evaluate: Evaluate, evaluation: Evaluation
) -> set[str]:
    """Evaluate again without the other runs, and return every run for a claim whose verdict or risk would change."""
    remaining = evaluate([run for run in runs if run.path in kept_paths])
    if changed_claims := {address for address, *_ in _summarize_claims(evaluation) ^ _summarize_claims(remaining)}:
        check_ids = {
            check_id
            for address in changed_claims & evaluation.claims.keys()
            for check_id in evaluation.claims[address].results
        }
        # The runs of a deleted check can hold a claim's last wording, or belong to a broken file that replaced it.
        return {
            run.path for run in runs if run.evidence.check in check_ids or run.evidence.check not in evaluation.checks
        }
    return set()


def _summarize_claims(evaluation: Evaluation) -> set[tuple[str, str, str | None, str, bool]]:
    return {
        (address, claim.verdict, claim.basis, claim.risk_cause, claim.is_reworded)
        for address, claim in evaluation.claims.items()
    }


def _list_unused_figures(root: Path, db: Database, kept_paths: set[str]) -> list[str]:
    used_paths = {figure for figure, run_path in gc_queries.list_figure_runs(db) if run_path in kept_paths}
    # Evidence that this version cannot read may show any figure beside it.
    unknown_directories = set(map(posixpath.dirname, gc_queries.list_unreadable_paths(db, EVIDENCE_DIRECTORY)))
    return [
        path
        for path, _ in files.walk_files(root, EVIDENCE_DIRECTORY, ".svg")
        if _FIGURE_NAME.fullmatch(posixpath.basename(path))
        and path not in used_paths
        and posixpath.dirname(path) not in unknown_directories
    ]
