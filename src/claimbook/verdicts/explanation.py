"""Explain a verdict in one sentence, with the deciding number and its target."""

import math
from collections.abc import Sequence

from claimbook.evidence.model import Finding
from claimbook.utils.formatting import format_count
from claimbook.verdicts.rules import RUNS_DISAGREE, Result, Verdict

UNCHECKED_EXPLANATION = "unchecked: no check tests this claim"
_MAX_REGIME_NAMES = 3


def explain_verdict(verdict: Verdict, results: Sequence[Result]) -> str:
    """Return a sentence such as "fails: win share 0.6, expected above 0.8".

    Args:
        verdict: The verdict of a claim, or of one regime.
        results: The results that decide `verdict`.
    """
    if verdict == Verdict.UNCHECKED:
        return UNCHECKED_EXPLANATION
    if verdict == Verdict.PARTIAL:
        holding = _join_regimes([result for result in results if result.verdict == Verdict.HOLDS])
        failing = [result for result in results if result.verdict == Verdict.FAILS]
        return f"partial: holds in {holding}; fails in {_join_regimes(failing)}: {_describe_results(failing)}"
    return f"{verdict}: {_describe_results(results)}"


def _join_regimes(results: Sequence[Result]) -> str:
    names = list(dict.fromkeys(result.regime for result in results))
    extra_count = len(names) - _MAX_REGIME_NAMES
    return ", ".join(names[:_MAX_REGIME_NAMES]) + (f" and {extra_count} more" if extra_count > 0 else "")


def _describe_results(results: Sequence[Result]) -> str:
    pairs = [(result, finding) for result in results for finding in result.findings]
    if not pairs:
        return results[0].reason if results and results[0].reason else "its values were recorded"
    # A number says more than a condition does. Otherwise the check's own order decides.
    result, finding = min(pairs, key=lambda pair: not _has_number(pair[1]))
    text = describe_finding(finding)
    if result.reason == RUNS_DISAGREE:
        return f"{RUNS_DISAGREE} ({text})"
    remarks = [f"in {result.regime}"] if len({result.regime for result, _ in pairs}) > 1 and result.regime else []
    if len(pairs) > 1:
        remarks.append(f"{format_count(len(pairs) - 1, 'more finding')} with this verdict")
    return f"{text} ({'; '.join(remarks)})" if remarks else text


def _has_number(finding: Finding) -> bool:
    return finding.estimate is not None and finding.kind not in ("expect", "example")


def describe_finding(finding: Finding) -> str:
    """Return the name, value and target of `finding`, and the reason if it is undecided."""
    if finding.holds_count and finding.fails_count:
        value = f" {format_estimate(finding)}, expected {format_target(finding)}," if _has_number(finding) else ""
        return f"{finding.name}{value} held under {finding.holds_count} of {finding.seed_count} seeds"
    if not _has_number(finding):
        if finding.kind == "example":
            return f"an example of “{finding.name}” was {'seen' if finding.verdict == 'holds' else 'not seen'}"
        state = {"holds": "is true", "fails": "is false"}.get(finding.verdict or "", "was not decided")
        return f"“{finding.name}” {state}"
    name = f"“{finding.name}”" if finding.name[-1].isdigit() else finding.name
    text = f"{name} {format_estimate(finding)}, expected {format_target(finding)}"
    if finding.verdict != "inconclusive":
        return text
    if finding.low is None or finding.high is None or finding.low == finding.high:
        return f"{text}, but the evidence does not bound it"
    interval = " to ".join(_format_number(end, _count_digits(finding)) for end in (finding.low, finding.high))
    return f"{text}, but its interval is {interval}"


def format_estimate(finding: Finding) -> str:
    """Return the estimate of `finding`, with enough digits to distinguish it from the ends of its target."""
    return _format_number(finding.estimate or 0, _count_digits(finding))


def format_target(finding: Finding) -> str:
    """Return the target of `finding` as "above 0", "below 1", "2" or "1.9 to 2.1", or "" if it has none."""
    digit_count = max(_count_digits(finding), 4)
    low, high = (
        None if end is None else _format_number(end, digit_count) for end in (finding.target_low, finding.target_high)
    )
    if low is None:
        return "" if high is None else f"below {high}"
    if high is None:
        return f"above {low}"
    return low if low == high else f"{low} to {high}"


def _count_digits(finding: Finding) -> int:
    """Return the fewest significant digits, at least 3, at which the estimate and the target's ends all differ."""
    values = {value for value in (finding.estimate, finding.target_low, finding.target_high) if value is not None}
    return next((count for count in range(3, 17) if len({f"{v:.{count}g}" for v in values}) == len(values)), 17)


def _format_number(value: float, digit_count: int) -> str:
    if 1 <= abs(value) < 1e7:
        digit_count = max(digit_count, math.floor(math.log10(abs(value))) + 1)
    return f"{value:.{digit_count}g}".replace("-", "−", value < 0)
