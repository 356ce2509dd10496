"""Run the checks that have no current evidence, and report the results."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import orjson

from claimbook.database import listing, runner_queries, verify_queries
from claimbook.database.access import run_query
from claimbook.database.checks import list_check_definitions
from claimbook.database.connection import Database, to_json
from claimbook.database.lookup import find_checks
from claimbook.database.sync import SyncLevel
from claimbook.database.views import ClaimView, QuoteView
from claimbook.errors import Problem
from claimbook.evidence.definition import CheckDefinition
from claimbook.evidence.model import Evidence
from claimbook.fingerprints.keys import InputKey, parse_key
from claimbook.utils import files

BLOCKED_MESSAGE = "Waiting for another claimbook verify, build or serve to finish running checks."
# Compiled code can round differently when it comes from numba's cache.
_ESTIMATE_TOLERANCE = 1e-9


class Progress:
    """A listener for the steps of a verification. This one ignores them. An exception cancels the running checks."""

    def on_blocked(self) -> None:
        """Another process is verifying this record. `on_waiting` is called until it has finished."""

    def on_published(self, index: Path) -> None:
        """`build` has written a first version of the site, whose front page is `index`."""

    def on_planned(self, reasons: dict[str, str]) -> None:
        """The checks in `reasons` will run, each for its reason."""

    def on_estimated(self, durations: dict[str, float]) -> None:
        """Each check in `durations` took that many seconds when it last ran."""

    def on_added(self, check: CheckDefinition, reason: str) -> None:
        """`check` will run too, or run again, because of a file that one check writes for another."""

    def on_started(self, check: CheckDefinition, regime: str) -> None:
        """A regime of `check` has started."""

    def on_finished(self, run: Evidence) -> None:
        """All the regimes of a check have ended, and its evidence is saved."""

    def on_waiting(self) -> None:
        """Checks are running, and none has ended for a quarter of a second."""


@dataclass(frozen=True)
class ResultChange:
    """A claim's verdict, or a computed number, that differs from the last verification here."""

    name: str
    before: str
    after: str


@dataclass(frozen=True)
class Verification:
    """`claims` and `quotes` are those of the selected checks, or of all by default; `counts` covers all claims."""

    claims: list[ClaimView]
    quotes: list[QuoteView]
    counts: dict[str, int]
    problems: list[Problem]
    ran: list[str] = field(default_factory=list)
    reused: list[str] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    moved: list[ResultChange] = field(default_factory=list)


@dataclass
class _Plan:
    definitions: dict[str, CheckDefinition]
    selected: list[str]
    has_targets: bool
    reasons: dict[str, str]
    """The checks to run, in order."""
    unconfirmed_wordings: dict[str, str]
    warnings: list[Problem] = field(default_factory=list)


def verify_record(
    root: Path,
    targets: Sequence[str],
    *,
    rerun: bool,
    seed: int | None,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress,
    shortest_first: bool = False,
) -> Verification:
    """Run the selected checks that need it. `Record.verify` documents the arguments.

    Args:
        shortest_first: Whether to start with the quickest checks. By default the longest start first, which lets
            several cores finish sooner.

    Raises:
        NotFoundError: If a target does not exist.
        UsageError: If an option is out of range.
        ClusterError: If the cluster cannot run the checks.
    """

    def plan_or_report(db: Database) -> tuple[_Plan, Verification | None]:
        plan = _make_plan(db, targets, rerun, seed, shortest_first)
        return plan, None if plan.reasons or plan.unconfirmed_wordings else _build_verification(root, plan, db)

    with files.acquire_lock(root, "verify", on_blocked=progress.on_blocked, on_wait=progress.on_waiting):
        plan, verification = run_query(root, plan_or_report)
        if plan.unconfirmed_wordings:
            from claimbook.services.authoring.confirm import confirm_new_wordings

            confirm_new_wordings(root, plan.unconfirmed_wordings)
        if plan.reasons:
            _run_plan(root, plan, progress, seed=seed or 0, jobs=jobs, scheduler=scheduler, rerun=rerun)
        return verification or run_query(root, partial(_build_verification, root, plan))


def get_current_results(db: Database, checks: list[str] | None = None) -> Verification:
    """Return the present verdicts of the claims and quotes of `checks`, or of all, without running anything."""
    if checks is None:
        claims, quotes = listing.list_claims(db, listing.Filter()), listing.list_quotes(db)
    else:
        claims, quotes = listing.list_claims_of_checks(db, checks), listing.list_quotes(db, checks=checks)
    return Verification(claims, quotes, listing.count_verdicts(db), listing.list_problems(db))


def _make_plan(db: Database, targets: Sequence[str], rerun: bool, seed: int | None, shortest_first: bool) -> _Plan:
    targeted = {check for target in targets for check in find_checks(db, target)}
    all_checks = list_check_definitions(db)
    definitions = {check.id: check for check in all_checks if not check.broken}
    selected = {check.id: None for check in all_checks if check.id in targeted or not targets}
    runnable = [check for check in selected if check in definitions]
    reasons = verify_queries.get_rerun_reasons(db, seed)
    reasons |= {check: "a rerun was requested" for check in runnable if rerun and check not in reasons}
    order = [check for check in reasons if check in selected and check in definitions]
    if shortest_first:
        durations = verify_queries.get_check_durations(db)
        order.sort(
            key=lambda check: durations.get(check, definitions[check].timeout * len(definitions[check].regimes or [""]))
        )
    unconfirmed = verify_queries.get_unconfirmed_wordings(db, runnable)
    return _Plan(definitions, list(selected), bool(targets), {check: reasons[check] for check in order}, unconfirmed)


def _run_plan(
    root: Path, plan: _Plan, progress: Progress, *, seed: int, jobs: int | None, scheduler: str | None, rerun: bool
) -> None:
    from claimbook.runner.provenance import WriterRun
    from claimbook.runner.scheduler import RunHistory, RunOptions, run_checks

    def load_inputs() -> dict[str, dict[InputKey, str]]:
        stored = run_query(root, lambda db: runner_queries.get_shown_inputs(db, plan.selected), SyncLevel.FILES)
        return {check: {parse_key(key): value for key, value in inputs.items()} for check, inputs in stored.items()}

    # The wordings that were confirmed a moment ago reach the claims only when the verdicts are evaluated.
    level = SyncLevel.VERDICTS if plan.unconfirmed_wordings else SyncLevel.FILES
    wordings, output_runs, durations, earlier_findings = run_query(
        root,
        lambda db: (
            verify_queries.get_run_wordings(db, list(plan.definitions)),
            runner_queries.list_runs_with_outputs(db),
            verify_queries.get_check_durations(db),
            runner_queries.get_current_findings(db, list(plan.reasons) if rerun else [], seed),
        ),
        level,
    )
    writer_runs = [
        WriterRun(
            run.check,
            {parse_key(key).name: digest for key, digest in run.outputs.items()},
            run.inputs,
            bool(run.volatile),
            run.randomness,
        )
        for run in output_runs
    ]
    history = RunHistory(plan.definitions, writer_runs, load_inputs, wordings)
    progress.on_planned(dict(plan.reasons))
    progress.on_estimated(durations)
    checks = [plan.definitions[check] for check in plan.reasons]
    run_checks(
        root, checks, RunOptions(seed, jobs, scheduler, rerun), history, _PlanListener(plan, progress, earlier_findings)
    )


class _PlanListener:
    """Passes each event on to `progress`, and keeps `plan` up to date."""

    def __init__(
        self, plan: _Plan, progress: Progress, earlier_findings: dict[str, runner_queries.FindingResults]
    ) -> None:
        self._plan, self._progress, self._earlier_findings = plan, progress, earlier_findings

    def on_started(self, check: CheckDefinition, regime: str) -> None:
        self._progress.on_started(check, regime)

    def on_waiting(self) -> None:
        self._progress.on_waiting()

    def on_added(self, check: CheckDefinition, reason: str) -> None:
        self._plan.reasons.setdefault(check.id, reason)
        self._earlier_findings.pop(check.id, None)
        self._progress.on_added(check, reason)

    def on_finished(self, run: Evidence) -> None:
        if names := _list_changed_findings(run, self._earlier_findings.pop(run.check, {})):
            check = self._plan.definitions[run.check]
            message = (
                f"check {check.id} gave another result for {', '.join(names[:3])} under the same seed and inputs, so it"
                " depends on an input that claimbook missed, such as the time. The new run replaces the old one."
            )
            self._plan.warnings.append(Problem(check.path, check.line, "warning", message))
        self._progress.on_finished(run)


def _list_changed_findings(run: Evidence, earlier: runner_queries.FindingResults) -> list[str]:
    """Return the names of the findings of `run` whose verdict or estimate differs from that in `earlier`."""
    names = []
    for outcome in () if run.volatile else run.outcomes:
        for finding in outcome.findings:
            verdict, estimate = earlier.get((outcome.regime, finding.name), (finding.verdict, finding.estimate))
            is_close = math.isclose(estimate or 0, finding.estimate or 0, rel_tol=_ESTIMATE_TOLERANCE, abs_tol=1e-13)
            names += [] if is_close and verdict == finding.verdict else [finding.name]
    return list(dict.fromkeys(names))


def _build_verification(root: Path, plan: _Plan, db: Database) -> Verification:
    current = get_current_results(db, sorted(plan.selected) if plan.has_targets else None)
    return Verification(
        current.claims,
        current.quotes,
        current.counts,
        plan.warnings + runner_queries.add_error_messages(db, root, current.problems),
        ran=sorted(plan.reasons),
        reused=sorted(check for check in plan.selected if check in plan.definitions and check not in plan.reasons),
        reasons=plan.reasons,
        moved=_update_shown_results(root, verify_queries.get_verdicts_and_estimates(db)),
    )


def _update_shown_results(root: Path, results: dict[str, str]) -> list[ResultChange]:
    """Return how `results` differ from those that the last verification showed, and store them for the next."""
    path = files.get_state_directory(root) / "shown.json"
    try:
        previous = dict(orjson.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        previous = {}
    results = {name: value for name, value in results.items() if value != "stale"}
    if not results.items() <= previous.items():
        files.write_file(path, to_json(previous | results), durable=False)
    return [
        ResultChange(name, previous[name], value)
        for name, value in results.items()
        if previous.get(name, value) != value
    ]
