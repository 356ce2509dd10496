"""From findings to a regime's verdict, from runs to a check's results, and from those to a claim's verdict."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple, get_args

from claimbook.evidence.model import Basis, Finding, Outcome


class Verdict(StrEnum):
    HOLDS = "holds"
    PARTIAL = "partial"
    FAILS = "fails"
    INCONCLUSIVE = "inconclusive"
    STALE = "stale"
    ERROR = "error"
    UNCHECKED = "unchecked"


REFUTED_VERDICTS = (Verdict.FAILS, Verdict.PARTIAL)
RUNS_DISAGREE = "runs on the same inputs disagree: one holds and another fails"
_WORST_FIRST = (Verdict.STALE, Verdict.ERROR, Verdict.FAILS, Verdict.INCONCLUSIVE, Verdict.HOLDS)
_STRONGEST_FIRST = get_args(Basis)


class Result(NamedTuple):
    """The verdict of one regime of one check, with the path of the run that it comes from."""

    regime: str
    verdict: Verdict
    reason: str = ""
    run: str = ""
    findings: tuple[Finding, ...] = ()
    """The findings that decide the verdict."""

    @property
    def basis(self) -> Basis | None:
        return select_weakest_basis(finding.basis for finding in self.findings)

    @property
    def has_failure(self) -> bool:
        """Whether a finding failed, even under only some of its seeds."""
        return self.verdict == Verdict.FAILS or any(finding.fails_count for finding in self.findings)


class RunResults(NamedTuple):
    """The results of one run of a check, in all its regimes."""

    results: list[Result]
    volatile: bool = False
    seed: int = 0

    @property
    def has_error(self) -> bool:
        return any(result.verdict == Verdict.ERROR for result in self.results)


def select_worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the first of stale, error, fails and inconclusive that is among `verdicts`, or else holds."""
    return min(verdicts, key=_WORST_FIRST.index, default=Verdict.HOLDS)


def select_weakest_basis(bases: Iterable[Basis | None]) -> Basis | None:
    """Return the weakest of `bases`, or None if none is known."""
    return max((basis for basis in bases if basis), key=_STRONGEST_FIRST.index, default=None)


def evaluate_outcome(outcome: Outcome, *, has_claims: bool, run: str = "") -> Result:
    """Return the result of one regime, which fails if any finding fails and holds if all hold.

    Args:
        has_claims: Whether the check names a claim. If not, it only has to record a value, a table or a figure.
        run: The path of the run that `outcome` belongs to.
    """
    if outcome.error:
        return Result(outcome.regime, Verdict.ERROR, outcome.error, run)
    verdicts = [(finding, Verdict(finding.verdict)) for finding in outcome.findings if finding.verdict]
    if has_claims and not verdicts:
        reason = "it recorded no finding. Call run.expect, or give a value or a mean a target"
        return Result(outcome.regime, Verdict.ERROR, reason, run)
    if not outcome.findings:
        return Result(outcome.regime, Verdict.ERROR, "it recorded no value. Call run.value or run.mean", run)
    verdict = select_worst_verdict(verdict for _, verdict in verdicts)
    deciding = tuple(finding for finding, finding_verdict in verdicts if finding_verdict == verdict)
    names = ", ".join(finding.name for finding in deciding)
    reason = {Verdict.FAILS: f"not met: {names}", Verdict.INCONCLUSIVE: f"undecided: {names}"}.get(verdict, "")
    return Result(outcome.regime, verdict, reason, run, deciding)


def combine_runs(runs: Sequence[RunResults]) -> list[Result]:
    """Return a check's results from `runs`, which had the same inputs and are ordered newest first."""
    newest = runs[0]
    if newest.has_error or len(runs) == 1:
        return newest.results
    candidates: dict[str, list[Result]] = {result.regime: [] for result in newest.results}
    newer_seeds = set()
    for run in runs:
        for result in run.results:
            if result.verdict == Verdict.ERROR or result.regime not in candidates:
                continue
            # A repetition that should be deterministic replaces the older run: any difference is a missed input.
            is_repeated = (run.seed, result.regime) in newer_seeds
            is_repeated |= run is not newest and run.volatile and result.basis in ("exact", None)
            if not is_repeated or (result.has_failure and result.basis == "single-run"):
                candidates[result.regime].append(result)
            newer_seeds.add((run.seed, result.regime))
    return [_combine_regime(results) for results in candidates.values()]


def _combine_regime(results: list[Result]) -> Result:
    """Prefer a decided result to an undecided one, but let no result hide one that contradicts it."""
    decided = [result for result in results if result.verdict != Verdict.INCONCLUSIVE]
    failures = [result for result in results if result.has_failure]
    # An undecided result with a failure is one whose replicates disagree.
    has_success = any(result.verdict != Verdict.FAILS for result in decided + failures)
    if decided and failures and has_success:
        return failures[0]._replace(verdict=Verdict.INCONCLUSIVE, reason=RUNS_DISAGREE)
    return (decided or results)[0]


def combine_results(results: Iterable[Result]) -> tuple[Verdict, dict[str, Verdict]]:
    """Return a claim's verdict, and that of each named regime, from the `results` of all the checks that name it."""
    regimes: dict[str, Verdict] = {}
    for result in results:
        regimes[result.regime] = select_worst_verdict([result.verdict, regimes.get(result.regime, Verdict.HOLDS)])
    if not regimes:
        return Verdict.UNCHECKED, {}
    verdict = select_worst_verdict(regimes.values())
    unnamed = regimes.pop("", None)
    if verdict == Verdict.FAILS and unnamed != Verdict.FAILS and Verdict.HOLDS in regimes.values():
        verdict = Verdict.PARTIAL
    return verdict, regimes


def select_deciding_results(verdict: Verdict, regimes: dict[str, Verdict], results: Iterable[Result]) -> list[Result]:
    """Return those of `results` that give a claim its `verdict`. `regimes` is as `combine_results` returns it."""
    if verdict != Verdict.PARTIAL:
        return [result for result in results if result.verdict == verdict]
    return [
        result for result in results if result.verdict == Verdict.FAILS or regimes.get(result.regime) == Verdict.HOLDS
    ]
