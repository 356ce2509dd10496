"""The one function from claims, checks and runs to verdicts. The database, `diff`, `gc` and `audit` all call it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from claimbook.entries.ids import parse_address
from claimbook.evidence.definition import CheckDefinition
from claimbook.evidence.model import FORMAT, Basis, Evidence
from claimbook.verdicts.explanation import explain_verdict
from claimbook.verdicts.rules import (
    REFUTED_VERDICTS,
    Result,
    RunResults,
    Verdict,
    combine_results,
    combine_runs,
    evaluate_outcome,
    select_deciding_results,
    select_weakest_basis,
    select_worst_verdict,
)

REWORDED = "reworded"
"""The cause of risk for what rests on a claim whose new wording is not confirmed."""
_NOT_CURRENT = (Verdict.STALE, Verdict.ERROR)


class StoredRun(NamedTuple):
    """An evidence file. Evaluation reads neither `evidence.inputs` nor the data of its tables."""

    path: str
    state: str
    """A hash of the run's inputs. Runs with the same state are combined."""
    evidence: Evidence
    reinstated: str = ""
    """The time at which the run became current again after a newer one, as when an edit is undone."""


@dataclass
class CheckStatus:
    """The current results of one check."""

    check: CheckDefinition
    results: list[Result]
    run: str = ""
    """The path of the newest current run, or else of the newest run."""
    current_runs: list[StoredRun] = field(default_factory=list)
    earlier_runs: list[list[StoredRun]] = field(default_factory=list)
    """Unless the check is current, its runs grouped by inputs, the most recently current group first."""

    @property
    def state(self) -> str:
        """`stale`, `error` or `current`."""
        verdict = select_worst_verdict(result.verdict for result in self.results)
        return verdict.value if verdict in _NOT_CURRENT else "current"

    @property
    def blocking_result(self) -> Result | None:
        """The first result that makes the check stale or in error."""
        state = self.state
        return next((result for result in self.results if result.verdict == state), None)


@dataclass
class ClaimStatus:
    """The verdict of one claim, and what it follows from."""

    verdict: Verdict
    regimes: dict[str, Verdict]
    reason: str
    explanation: str
    basis: Basis | None
    results: dict[str, list[Result]]
    """The results for this claim, by the id of each check that names it."""
    is_reworded: bool
    confirmed_wording: str
    """The wording that its checks test: the present one unless the claim is reworded."""
    risk_cause: str
    """`fails`, `partial` or `reworded` if what rests on the claim is at risk, or else ""."""
    deciding_runs: set[str]
    """The paths of the runs that the verdict and the risk depend on."""


class Evaluation(NamedTuple):
    """`claims` omits each claim that has no check and is not reworded, since it is simply unchecked."""

    claims: dict[str, ClaimStatus]
    checks: dict[str, CheckStatus]
    unknown_claims: list[tuple[CheckDefinition, str]]
    """Each check that names something other than a claim, with the name as it is spelled."""


def normalize_address(raw_address: str) -> str:
    """Return the canonical spelling of `raw_address`, or "" if it is no address."""
    return str(parse_address(raw_address) or "")


def evaluate_claims(
    wordings: Mapping[str, str],
    confirmed: Mapping[str, Collection[str]] | None,
    checks: Iterable[CheckDefinition],
    runs: Iterable[StoredRun],
    is_current: Callable[[StoredRun], bool],
    *,
    resolve_address: Callable[[str], str] = normalize_address,
    describe_staleness: Callable[[StoredRun], str] = lambda run: "its inputs changed",
) -> Evaluation:
    """Compute the verdict of every claim and the results of every check, without any side effect.

    Args:
        wordings: The hash of the present wording of each claim, by address.
        confirmed: The confirmed wordings by address, or None if they cannot be read, which leaves no verdict standing.
        checks: The definitions of all checks.
        runs: The stored runs, in any order.
        is_current: Whether the inputs of a run match the present ones.
        resolve_address: Maps an address as a check spells it, perhaps with a former id, to the claim's address.
        describe_staleness: Gives the reason why a run is not current.
    """
    runs_by_check = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.evidence.started, run.path), reverse=True):
        runs_by_check[run.evidence.check].append(run)
    definitions = {check.id: check for check in checks}
    statuses = {}
    for check in definitions.values():
        if check.broken:
            statuses[check.id] = _evaluate_broken_check(check, runs_by_check, definitions.keys())
        else:
            statuses[check.id] = _evaluate_check(check, runs_by_check.get(check.id, []), is_current, describe_staleness)

    statuses_by_claim: dict[str, dict[str, CheckStatus]] = defaultdict(dict)
    unknown_claims = []
    for check_id, status in sorted(statuses.items()):
        for raw_address in status.check.claims:
            if (address := resolve_address(raw_address)) in wordings:
                statuses_by_claim[address][check_id] = status
            elif not status.check.broken:
                unknown_claims.append((status.check, raw_address))

    baselines = _collect_run_wordings(runs_by_check, resolve_address) | dict(confirmed or {})
    reworded = {
        address for address, known in baselines.items() if address in wordings and wordings[address] not in known
    }
    claims = {}
    for address in sorted(statuses_by_claim.keys() | reworded):
        claim = _evaluate_claim(address, wordings[address], statuses_by_claim.get(address, {}), resolve_address)
        if confirmed is None and claim.results:
            _mark_stale(claim, "record/confirmed.tsv cannot be read")
        elif address in reworded:
            claim.is_reworded, claim.risk_cause = True, claim.risk_cause or REWORDED
            if claim.results:
                _mark_stale(claim, "it was reworded after its checks were written")
        if address in reworded:
            claim.confirmed_wording = min(baselines[address])
        claims[address] = claim
    return Evaluation(claims, statuses, unknown_claims)


def _collect_run_wordings(
    runs_by_check: Mapping[str, list[StoredRun]], resolve_address: Callable[[str], str]
) -> dict[str, Collection[str]]:
    """Return the wording that the newest run for each claim recorded. It stands in for a missing confirmation."""
    newest_runs = [runs[0].evidence for runs in runs_by_check.values()]
    return {
        resolve_address(address): [wording]
        for evidence in sorted(newest_runs, key=lambda evidence: evidence.started)
        for address, wording in evidence.wordings.items()
    }


def _evaluate_check(
    check: CheckDefinition,
    runs: list[StoredRun],
    is_current: Callable[[StoredRun], bool],
    describe_staleness: Callable[[StoredRun], str],
) -> CheckStatus:
    if current_runs := [run for run in runs if run.evidence.format == FORMAT and is_current(run)]:
        status = CheckStatus(check, _combine_stored_runs(current_runs), current_runs[0].path, current_runs)
        if status.state != "current":
            status.earlier_runs = _group_by_inputs(runs)
        return status
    if not runs:
        return CheckStatus(check, _repeat_in_regimes(check, Verdict.STALE, "it has not run yet"))
    groups = _group_by_inputs(runs)
    last_run = groups[0][0]
    is_old_format = last_run.evidence.format != FORMAT
    reason = "its evidence is from an earlier version of claimbook" if is_old_format else describe_staleness(last_run)
    return CheckStatus(
        check, _repeat_in_regimes(check, Verdict.STALE, reason, last_run.path), last_run.path, [], groups
    )


def _evaluate_broken_check(
    check: CheckDefinition, runs_by_check: Mapping[str, list[StoredRun]], check_ids: Collection[str]
) -> CheckStatus:
    """A check that cannot run keeps the claims that it last named, and those of checks that its file has lost."""
    module = check.id.rpartition(".")[0]
    predecessors = [
        runs
        for check_id, runs in runs_by_check.items()
        if check_id == check.id or (check_id not in check_ids and check_id.rpartition(".")[0] in (module, check.id))
    ]
    claims = (*check.claims, *(claim for runs in predecessors for claim in runs[0].evidence.claims))
    groups = _group_by_inputs([run for runs in predecessors for run in runs])
    results = _repeat_in_regimes(check, Verdict.ERROR, check.broken)
    return CheckStatus(replace(check, claims=claims), results, earlier_runs=groups)


def _repeat_in_regimes(check: CheckDefinition, verdict: Verdict, reason: str, run: str = "") -> list[Result]:
    return [Result(regime, verdict, reason, run) for regime in check.regimes or ("",)]


def _group_by_inputs(runs: list[StoredRun]) -> list[list[StoredRun]]:
    groups = defaultdict(list)
    for run in runs:
        groups[run.evidence.check, run.state].append(run)
    return sorted(
        groups.values(), key=lambda group: max(max(run.evidence.started, run.reinstated) for run in group), reverse=True
    )


def _combine_stored_runs(
    runs: Sequence[StoredRun], is_applicable: Callable[[str], bool] = lambda claim: True
) -> list[Result]:
    """Combine `runs`, counting a finding that is limited to one claim only if `is_applicable(finding.claim)`."""
    return combine_runs([_evaluate_run(run, is_applicable) for run in runs])


def _evaluate_run(run: StoredRun, is_applicable: Callable[[str], bool]) -> RunResults:
    evidence, results = run.evidence, []
    for outcome in evidence.outcomes:
        findings = tuple(finding for finding in outcome.findings if not finding.claim or is_applicable(finding.claim))
        if len(findings) < len(outcome.findings):
            if not outcome.error and not any(finding.verdict for finding in findings):
                continue  # This regime tests only other claims.
            outcome = replace(outcome, findings=findings)
        results.append(evaluate_outcome(outcome, has_claims=bool(evidence.claims), run=run.path))
    no_finding = Result("", Verdict.ERROR, "each of its findings has claim= for another claim", run.path)
    return RunResults(results or [no_finding], bool(evidence.volatile), evidence.seed)


def _evaluate_claim(
    address: str, wording: str, checks: Mapping[str, CheckStatus], resolve_address: Callable[[str], str]
) -> ClaimStatus:
    def is_applicable(raw_address: str) -> bool:
        return resolve_address(raw_address) == address

    results = {
        check_id: _combine_stored_runs(status.current_runs, is_applicable) if status.current_runs else status.results
        for check_id, status in checks.items()
    }
    all_results = [result for check_results in results.values() for result in check_results]
    verdict, regimes = combine_results(all_results)
    deciding = select_deciding_results(verdict, regimes, all_results)
    standing = [
        result
        for check_id, status in checks.items()
        for result in _find_last_results(status, results[check_id], is_applicable)
    ]
    last_verdict, _ = combine_results(standing)
    return ClaimStatus(
        verdict,
        regimes,
        _format_reason(verdict, results),
        explain_verdict(verdict, deciding),
        select_weakest_basis(result.basis for result in deciding),
        results,
        is_reworded=False,
        confirmed_wording=wording,
        risk_cause=last_verdict.value if last_verdict in REFUTED_VERDICTS else "",
        deciding_runs={result.run for result in standing}
        | {run.path for status in checks.values() for run in status.current_runs},
    )


def _find_last_results(
    status: CheckStatus, results: list[Result], is_applicable: Callable[[str], bool]
) -> list[Result]:
    """Return `results`, with each that is stale or in error replaced by the result that last stood in its regime."""
    last = {(status.check.id, result.regime): result for result in results if result.verdict not in _NOT_CURRENT}
    settled_checks = set()
    for group in status.earlier_runs:
        check_id = group[0].evidence.check
        # A run that ended in an error hides the older runs of its group, which still stood before it.
        for start, run in enumerate(group):
            if check_id in settled_checks:
                break
            earlier = (
                _combine_stored_runs(group[start:], is_applicable)
                if any(map(is_applicable, run.evidence.claims))
                else []
            )
            standing = [result for result in earlier if result.verdict != Verdict.ERROR]
            last = {(check_id, result.regime): result for result in standing} | last
            if len(standing) == len(earlier):
                settled_checks.add(check_id)
    return list(last.values())


def _mark_stale(claim: ClaimStatus, reason: str) -> None:
    claim.verdict, claim.regimes = Verdict.STALE, dict.fromkeys(claim.regimes, Verdict.STALE)
    claim.reason, claim.explanation, claim.basis = reason, f"stale: {reason}", None
    claim.results = {
        check_id: [Result(result.regime, Verdict.STALE, reason, result.run) for result in results]
        for check_id, results in claim.results.items()
    }


def _format_reason(verdict: Verdict, results: Mapping[str, list[Result]]) -> str:
    """Name the results behind a verdict other than `holds`. Regimes with the same reason are named together."""
    deciding_verdict = Verdict.FAILS if verdict == Verdict.PARTIAL else verdict
    regimes = defaultdict(list)
    for check_id, check_results in results.items():
        for result in check_results:
            if result.verdict == deciding_verdict and result.reason:
                regimes[check_id, result.reason].append(result.regime)
    return "; ".join(
        f"{check_id} ({', '.join(names)}): {reason}" if any(names) else f"{check_id}: {reason}"
        for (check_id, reason), names in regimes.items()
    )
