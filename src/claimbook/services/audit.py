"""Audit checks: show whether each can fail, and store the result beside its evidence."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from threading import Event

from claimbook.database import audit_queries
from claimbook.database.access import run_query
from claimbook.database.audit_queries import AuditContext, AuditView
from claimbook.database.checks import list_check_definitions
from claimbook.database.connection import Database
from claimbook.database.lookup import find_checks
from claimbook.errors import FormatError, UsageError
from claimbook.evidence.audit import Audit, Trial, load_audit, save_audit
from claimbook.evidence.definition import CheckDefinition
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import parse_key
from claimbook.runner.assembly import build_stored_inputs
from claimbook.runner.executors import open_executor
from claimbook.runner.mutation.audit_state import DEFAULT_MUTANT_COUNT, AuditState, Budget
from claimbook.runner.mutation.mutant import Mutant
from claimbook.runner.mutation.selection import InputFile, read_input_files, select_mutants
from claimbook.runner.mutation.trials import TrialRunner
from claimbook.runner.provenance import Provenance
from claimbook.runner.task import Executor
from claimbook.site.gitignore import IgnoreRules
from claimbook.utils import files

_POLL_SECONDS = 0.25
_MAX_THREAD_COUNT = 1024

_Job = Callable[[], Callable[[], None]]
"""Runs in a worker thread, and returns the function with which the calling thread records its result."""


class AuditProgress:
    """A listener for the steps of an audit, called on the caller's thread. This base class ignores them."""

    def on_planned(self, checks: Sequence[str], reused_count: int) -> None:
        """The `checks` will be audited, and `reused_count` others have a current audit."""

    def on_mutant_finished(self, check: str, finished_count: int, total_count: int) -> None:
        """A mutant of `check` has run, out of at most `total_count`."""

    def on_check_finished(self, audit: AuditView) -> None:
        """The audit of one of the planned checks has ended."""


class _CheckAudit:
    """The audit of one check, as a sequence of jobs: first the baseline, then the seeds and the mutants in parallel."""

    def __init__(
        self, fingerprints: Fingerprints, check: CheckDefinition, context: AuditContext, budget: Budget
    ) -> None:
        self.check, self._fingerprints, self._context, self._budget = check, fingerprints, context, budget
        self._previous = _load_previous_audit(fingerprints.root, context.audit_path)
        started = datetime.now(UTC).isoformat(timespec="microseconds")
        reason = f"it cannot run: {check.broken}" if check.broken else "it was interrupted"
        self._audit = Audit(check.id, (self._previous or context).seed, started, "incomplete", reason)
        self._runner: TrialRunner | None = None
        self._state: AuditState | None = None
        self._files: list[InputFile] = []
        self._seed_job: _Job | None = None
        self.has_varied_seeds = False
        self.running_count = 0

    def reuse_audit(self, ignore_rules: IgnoreRules) -> AuditView | None:
        """Return the result if no process has to run. Line numbers that have moved are updated."""
        if self.check.broken:
            return audit_queries.summarize_audit(self._audit)
        if not (previous := self._previous):
            return None
        state = self._create_state(previous.inputs)
        self._files = []
        is_settled = previous.status != "incomplete" and self._budget.stops_early
        if state.pending_mutants and not is_settled:
            return None
        return self._save_audit(replace(previous, trials=_locate_trials(self._fingerprints.root, state, ignore_rules)))

    def pop_job(self, executor: Executor, is_cancelled: Callable[[], bool], progress: AuditProgress) -> _Job | None:
        """Return the next job that can start now, if any."""
        if not self._runner:
            self._runner = TrialRunner(executor, self.check, self._audit.seed, self._context.seconds, is_cancelled)
            return partial(self._run_baseline, self._runner)
        if seed_job := self._seed_job:
            self._seed_job = None
            return seed_job
        if self._state and (mutant := self._state.pop_mutant()):
            return partial(self._run_mutant, self._runner, self._state, mutant, progress)
        return None

    def finish_audit(self, ignore_rules: IgnoreRules) -> AuditView:
        """Decide the status, and save the audit unless the baseline gave nothing to compare with."""
        state, self._state, self._files = self._state, None, []
        if not state:
            return audit_queries.summarize_audit(self._audit)
        self._fingerprints.forget_files()
        if any(self._fingerprints.get_fingerprint(key) != value for key, value in self._audit.inputs.items()):
            return audit_queries.summarize_audit(replace(self._audit, reason="an input changed during the audit"))
        status, reason = state.decide_status()
        trials = _locate_trials(self._fingerprints.root, state, ignore_rules)
        available_count = len(state.selection.mutants)
        return self._save_audit(
            replace(self._audit, status=status, reason=reason, trials=trials, available_count=available_count)
        )

    def _run_baseline(self, runner: TrialRunner) -> Callable[[], None]:
        return partial(self._record_baseline, runner, runner.run_baseline())

    def _record_baseline(self, runner: TrialRunner, error: str) -> None:
        volatile = next((report.volatile for report in runner.reports.values() if report.volatile), "")
        if error or volatile:
            reason = f"it is in error: {error}" if error else f"it cannot be repeated safely: {volatile}"
            self._audit = replace(self._audit, reason=reason)
            return
        self._audit = replace(self._audit, inputs=build_stored_inputs(self._fingerprints, runner.reports.values()))
        self._state = state = self._create_state(self._audit.inputs)
        state.has_failure, state.has_holding_regime = runner.has_failure, bool(runner.list_holding_regimes())
        if previous := self._previous:
            seed_dependence = previous.reason if previous.status == "seed-dependent" else ""
            self._record_seed_variations(state, previous.seed_variation_count, seed_dependence)
        else:
            self._seed_job = lambda: partial(self._record_seed_variations, state, *runner.vary_fixed_seeds(self._files))

    def _record_seed_variations(self, state: AuditState, variation_count: int, seed_dependence: str) -> None:
        self._audit = replace(self._audit, seed_variation_count=variation_count)
        state.seed_dependence, self.has_varied_seeds = seed_dependence, True

    def _run_mutant(
        self, runner: TrialRunner, state: AuditState, mutant: Mutant, progress: AuditProgress
    ) -> Callable[[], None]:
        start_time = time.perf_counter()
        result, finding = runner.run_mutant(mutant)
        seconds = time.perf_counter() - start_time

        def record_trial() -> None:
            state.trials[mutant.id] = Trial(mutant.id, mutant.path, 0, "", result, finding)
            state.seconds += seconds
            total_count = len(state.trials) + len(state.pending_mutants) + self.running_count
            progress.on_mutant_finished(self.check.id, len(state.trials), total_count)

        return record_trial

    def _create_state(self, inputs: dict[str, str]) -> AuditState:
        self._files = read_input_files(self._fingerprints, map(parse_key, inputs))
        selection = select_mutants(self.check, self._files)
        previous_trials = {trial.mutant_id: trial for trial in self._previous.trials} if self._previous else {}
        trials = {mutant.id: previous_trials[mutant.id] for mutant in selection.mutants if mutant.id in previous_trials}
        return AuditState(selection, self._budget, trials)

    def _save_audit(self, audit: Audit) -> AuditView:
        root, previous_path = self._fingerprints.root, self._context.audit_path
        if audit != self._previous and save_audit(root, audit) != previous_path and previous_path:
            (root / previous_path).unlink(missing_ok=True)
        return audit_queries.summarize_audit(audit)


def audit_record(
    root: Path,
    targets: Sequence[str],
    *,
    budget: int | None,
    all_mutants: bool,
    jobs: int | None,
    scheduler: str | None,
    progress: AuditProgress,
) -> list[AuditView]:
    """Audit the checks that `targets` select, or all that name a claim. `Record.audit` documents the arguments.

    Raises:
        UsageError: If `budget` or `jobs` is less than 1, or `budget` is combined with `all_mutants`.
        NotFoundError: If a target names nothing.
        ClusterError: If `scheduler` cannot run the checks.
    """
    for name, value in (("budget", budget), ("jobs", jobs)):
        if value is not None and value < 1:
            raise UsageError(f"{name} must be at least 1, not {value}.")
    if all_mutants and budget is not None:
        raise UsageError("give either --budget or --all, not both.")
    limits = Budget(None if all_mutants else budget or DEFAULT_MUTANT_COUNT, not all_mutants and budget is None)
    root = Path(os.path.realpath(root))
    with files.acquire_lock(root, "audit"), Fingerprints(root) as fingerprints:
        selected = run_query(root, partial(_select_checks, targets))
        audits = [_CheckAudit(fingerprints, check, context, limits) for check, context in selected]
        ignore_rules = IgnoreRules(root)
        results = {audit.check.id: view for audit in audits if (view := audit.reuse_audit(ignore_rules))}

        def finish_audit(audit: _CheckAudit) -> None:
            results[audit.check.id] = audit.finish_audit(ignore_rules)
            progress.on_check_finished(results[audit.check.id])

        if pending := [audit for audit in audits if audit.check.id not in results]:
            progress.on_planned([audit.check.id for audit in pending], len(results))
            checks, output_paths = [audit.check for audit in pending], list(Provenance(fingerprints, ()).paths)
            with open_executor(root, checks, jobs=jobs, scheduler=scheduler, extra_paths=output_paths) as executor:
                _run_audits(pending, executor, progress, finish_audit)
    return [results[check.id] for check, _ in selected]


def _select_checks(targets: Sequence[str], db: Database) -> list[tuple[CheckDefinition, AuditContext]]:
    check_ids = {check for target in targets for check in find_checks(db, target)}
    contexts = audit_queries.get_audit_contexts(db)
    checks = [check for check in list_check_definitions(db) if (check.id in check_ids if targets else check.claims)]
    return [(check, contexts[check.id]) for check in sorted(checks, key=lambda check: check.id)]


def _run_audits(
    audits: list[_CheckAudit], executor: Executor, progress: AuditProgress, finish_audit: Callable[[_CheckAudit], None]
) -> None:
    """Keep the executor's slots full, preferring earlier checks. An interruption saves the trials that have ended."""
    unfinished, running, stop_event = list(audits), dict[Future[Callable[[], None]], _CheckAudit](), Event()
    with ThreadPoolExecutor(_MAX_THREAD_COUNT) as threads:
        try:
            while unfinished:
                slot_count = max(executor.count_slots(), 1)
                for audit in list(unfinished):
                    while len(running) < slot_count and (job := audit.pop_job(executor, stop_event.is_set, progress)):
                        running[threads.submit(job)] = audit
                        audit.running_count += 1
                    if len(running) >= slot_count:
                        break
                    if not audit.running_count:
                        unfinished.remove(audit)
                        finish_audit(audit)
                for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    running.pop(future).running_count -= 1
                    future.result()()
        except KeyboardInterrupt:
            stop_event.set()
            for audit in unfinished:
                if audit.has_varied_seeds:
                    finish_audit(audit)
            raise
        finally:
            stop_event.set()


def _load_previous_audit(root: Path, path: str | None) -> Audit | None:
    with suppress(OSError, FormatError):
        return load_audit((root / path).read_bytes()) if path else None
    return None


def _locate_trials(root: Path, state: AuditState, ignore_rules: IgnoreRules) -> tuple[Trial, ...]:
    """Return the trials in the mutants' order, with current line numbers, and without the source of private files."""
    mutants = [mutant for mutant in state.selection.mutants if mutant.id in state.trials]
    public_paths = {
        path
        for path, absolute_path in {(mutant.path, mutant.absolute_path) for mutant in mutants}
        if (not ignore_rules.is_ignored(path) if absolute_path == str(root / path) else path.startswith("bnpkit/"))
    }
    return tuple(
        replace(
            state.trials[mutant.id],
            line=mutant.mutation.line,
            change=mutant.mutation.change if mutant.path in public_paths else mutant.mutation.operator,
        )
        for mutant in mutants
    )
