"""The problems that follow from verdicts: checks in error, reworded claims, and refuted claims of the record's own."""

import shlex
from collections.abc import Iterator

from claimbook.database.connection import Database
from claimbook.errors import Problem
from claimbook.verdicts.dependence import DependencyGraph
from claimbook.verdicts.evaluation import CheckStatus, ClaimStatus, Evaluation
from claimbook.verdicts.rules import REFUTED_VERDICTS, Verdict

_MAX_LISTED_DEPENDENTS = 5


def find_verdict_problems(db: Database, evaluation: Evaluation, graph: DependencyGraph) -> Iterator[Problem]:
    """Yield each problem in `evaluation` that the author must fix."""
    for status in evaluation.checks.values():
        yield from _find_check_errors(db, status)
    for check, raw_address in evaluation.unknown_claims:
        message = f"check {check.id} names `{raw_address}`, which is not a claim. `claimbook claims` lists them."
        yield Problem(check.path, check.line, "error", message)
    for address, claim in evaluation.claims.items():
        yield from _find_claim_problems(db, address, claim, graph)
        for check_id, (result, *_) in claim.results.items():
            if result.verdict == Verdict.ERROR and (status := evaluation.checks[check_id]).state == "current":
                message = f"check {check_id} does not test {address}: {result.reason}."
                yield Problem(status.check.path, status.check.line, "error", message)


def _find_check_errors(db: Database, status: CheckStatus) -> Iterator[Problem]:
    """Yield a problem if the run ended in an error. A check that cannot run at all is reported with its file."""
    check, result = status.check, status.blocking_result
    if result and result.verdict == Verdict.ERROR and not check.broken:
        query = "SELECT line, seed FROM outcomes JOIN runs ON path = run WHERE run = ? AND regime = ?"
        line, seed = db.execute(query, (result.run, result.regime)).fetchone()
        target = shlex.quote(f"{check.id}/{result.regime}" if result.regime else check.id)
        command = f"claimbook debug {target}" + (f" --seed {seed}" if seed != "0" else "")
        label = f"{check.id} ({result.regime})" if result.regime else check.id
        advice = f"`claimbook show {check.id}` has the details, and `{command}` runs it again."
        message = f"check {label} is in error: {result.reason.rstrip('.')}. {advice}"
        yield Problem(check.path, line or check.line, "error", message)


def _find_claim_problems(db: Database, address: str, claim: ClaimStatus, graph: DependencyGraph) -> Iterator[Problem]:
    if not claim.is_reworded and claim.verdict not in REFUTED_VERDICTS:
        return
    query = "SELECT path, line, row, retired FROM claims JOIN entries ON entries.id = entry WHERE claims.id = ?"
    path, line, row, retired = db.execute(query, (address,)).fetchone()
    if claim.is_reworded:
        dependents = [dependent.entry for dependent in graph.find_dependents([address])]
        conditions = ["its checks still test it"] if claim.results else []
        if dependents:
            names = ", ".join(dependents[:_MAX_LISTED_DEPENDENTS]) + ", …" * (len(dependents) > _MAX_LISTED_DEPENDENTS)
            conditions.append(f"it still supports what rests on it ({names})")
        if conditions:
            advice = f"If {' and '.join(conditions)}, run `claimbook confirm '{address}'`."
            yield Problem(path, line, "error", f"{address} was reworded. {advice}")
    elif not row and not retired:
        advice = f"Narrow it, or run `claimbook set {address} status Rejected`."
        yield Problem(path, line, "error", f"{address} has the verdict `{claim.verdict}` ({claim.reason}). {advice}")
