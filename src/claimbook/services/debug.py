"""Run one regime of a check in the foreground, without saving evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from claimbook.database.access import run_query
from claimbook.database.checks import list_check_definitions
from claimbook.database.connection import Database
from claimbook.database.lookup import find_checks
from claimbook.errors import CheckError, NotFoundError, UsageError
from claimbook.evidence.definition import CheckDefinition
from claimbook.evidence.model import Finding
from claimbook.fingerprints.current import Fingerprints
from claimbook.runner.local import LocalExecutor
from claimbook.runner.task import Task
from claimbook.services.verify import BLOCKED_MESSAGE
from claimbook.utils import files
from claimbook.verdicts.rules import evaluate_outcome


@dataclass(frozen=True)
class DebugResult:
    """What one regime gave under one seed. `reason` has the full message of an exception."""

    check: str
    regime: str
    seed: int
    verdict: str
    reason: str
    findings: list[Finding]
    traceback: str


def debug_check(
    root: Path, target: str, *, seed: int = 0, pdb: bool = False, notify: Callable[[str], None]
) -> DebugResult:
    """Run a check as `verify` would, but with this process's standard streams and no timeout or replicates.

    Args:
        root: The record's root.
        target: `CHECK` or `CHECK/REGIME`. The check may be named by its file or its claim, if that selects only one.
        seed: As for `verify`.
        pdb: Whether an exception opens the debugger.
        notify: Receives a message if the check must wait for another command.

    Raises:
        UsageError: If `target` does not select exactly one regime of one check.
        CheckError: If the check cannot run, as after a syntax error.
    """
    check, regime = run_query(root, lambda db: _find_check(db, root, target))
    if check.broken:
        raise CheckError(f"{check.path}:{check.line}: {check.id} cannot run: {check.broken}")
    if check.regimes:
        regime = _select_regime(check, regime, check.regimes)
    elif regime and check.kind != "pytest":
        raise NotFoundError(f"{check.id} has no regimes, got {regime!r}.")
    with (
        files.acquire_lock(root, "verify", on_blocked=lambda: notify(BLOCKED_MESSAGE)),
        Fingerprints(root) as fingerprints,
        LocalExecutor(fingerprints, 1, is_foreground=True) as executor,
    ):
        report = executor.run_task(Task(check, regime, seed, use_debugger=pdb, render_figures=False), lambda: False)
        if report.regimes:
            regime = _select_regime(check, regime, report.regimes)
            report = executor.run_task(Task(check, regime, seed, use_debugger=pdb, render_figures=False), lambda: False)
    result = evaluate_outcome(report.outcome, has_claims=bool(check.claims))
    reason = report.details.message or result.reason
    findings = list(report.outcome.findings)
    return DebugResult(check.id, regime, seed, result.verdict.value, reason, findings, report.details.output)


def _find_check(db: Database, root: Path, target: str) -> tuple[CheckDefinition, str]:
    checks = {check.id: check for check in list_check_definitions(db)}
    is_path = (root / target).is_file()
    name, _, regime = (target, "", "") if is_path else target.partition("/")
    matches = [name] if name in checks else find_checks(db, name)
    if len(matches) != 1:
        raise UsageError(f"{name} must select one check, but selects {', '.join(matches) or 'none'}.")
    return checks[matches[0]], regime


def _select_regime(check: CheckDefinition, requested: str, regimes: tuple[str, ...]) -> str:
    if requested in regimes or (not requested and len(regimes) == 1):
        return requested or regimes[0]
    raise UsageError(f"name one regime of {check.id}, as in '{check.id}/{regimes[0]}'. It has {', '.join(regimes)}.")
