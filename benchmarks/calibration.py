"""Measure how often a false claim holds, how often a clear claim is decided, and what a finding costs.

python benchmarks/calibration.py [REPEATS] [WORD]

Each case is tried with REPEATS narrowly false claims on each side of its true value, and a quarter as many clear
claims on each side, half of them true. `value` and `paired` are fast, and get ten times as many.
Held-out cases get half. WORD selects the cases whose call or description contains it.
"""

import statistics
import sys
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from calibration_cases import DEVELOPMENT_CASES, HELD_OUT_CASES, INDEPENDENT_CASES, RARE_EVENT_CASES, Case
from claimbook import Run
from claimbook.checks.replicates import merge_replicates, needs_replicates
from claimbook.checks.run import derive_seed
from claimbook.evidence.model import Finding
from timing import show_target

REPLICATE_COUNT = 10
FAST_CALL_FACTOR = 10
LOOSE_LEVEL = 0.05
# A claim this close to the truth would spend any budget.
NARROW_BUDGET = 2**16


class Measurement(NamedTuple):
    case: Case
    false_count: int
    wrong_rate: float
    """The fraction of narrowly false claims that hold, on the worse side of the true value."""
    decided_rate: float
    """The fraction of clear claims that get the right verdict."""
    wrong_clear_count: int
    median_draws: float
    seconds_per_claim: float
    """The mean CPU time of a clear claim, replicates included."""


def decide_claim(case: Case, options: dict[str, Any], seed: int) -> Finding:
    """Return the finding for the target in `options`, replicated as `verify` would."""

    def run_replicate(index: int) -> list[Finding]:
        return [case.record_finding(Run(seed=derive_seed(case.description, sorted(options), seed, index)), options)]

    replicates = [run_replicate(0)]
    if needs_replicates(replicates[0]):
        replicates += map(run_replicate, range(1, REPLICATE_COUNT))
    return merge_replicates(replicates)[0]


def measure_wrong_rate(case: Case, repeat_count: int, **options: Any) -> float:
    """Return the fraction of narrowly false claims that hold, on the worse side of the true value."""
    targets = {"above": case.true_value + case.narrow_distance}, {"below": case.true_value - case.narrow_distance}
    return max(
        sum(decide_claim(case, target | options, seed).verdict == "holds" for seed in range(repeat_count))
        for target in targets
    ) / float(repeat_count)


def measure_case(case: Case, repeat_count: int, **narrow_options: Any) -> Measurement:
    """Try `case` on narrowly false claims with `narrow_options`, and on clear claims with the default options."""
    start_time, outcomes = time.process_time(), []
    for seed in range(max(repeat_count // 2, 4)):
        side, sign = ("above", -1) if seed % 2 else ("below", 1)
        is_true = seed % 4 < 2
        limit = case.true_value + sign * case.clear_distance * (1 if is_true else -1)
        outcomes.append((decide_claim(case, {side: limit}, -1 - seed), "holds" if is_true else "fails"))
    seconds_per_claim = (time.process_time() - start_time) / len(outcomes)
    return Measurement(
        case,
        2 * repeat_count,
        measure_wrong_rate(case, repeat_count, **narrow_options),
        statistics.fmean(finding.verdict == expected for finding, expected in outcomes),
        sum(finding.verdict not in (expected, "inconclusive") for finding, expected in outcomes),
        statistics.median(finding.draws or 1 for finding, _ in outcomes),
        seconds_per_claim,
    )


def measure_group(title: str, cases: Iterable[Case], repeat_count: int, **narrow_options: Any) -> list[Measurement]:
    """Measure each of `cases`, and print a Markdown table under `title`."""
    print(f"\n{title}\n\n| call | data | false claims | wrongly hold | clear claims decided | draws | CPU ms |")
    print("|---|---|--:|--:|--:|--:|--:|")
    measurements = []
    for case in cases:
        case_repeat_count = repeat_count * (FAST_CALL_FACTOR if case.call in ("value", "paired") else 1)
        measurements.append(result := measure_case(case, case_repeat_count, **narrow_options))
        cells = (
            *(f"`{case.call}`", case.description, f"{result.false_count:,}", f"{result.wrong_rate:.1%}"),
            f"{result.decided_rate:.0%}" + f" ({result.wrong_clear_count} wrong)" * bool(result.wrong_clear_count),
            *(f"{result.median_draws:,.0f}", f"{1000 * result.seconds_per_claim:.0f}"),
        )
        print(f"| {' | '.join(cells)} |", flush=True)
    return measurements


def run_benchmark(repeat_count: int, word: str) -> bool:
    """Print the tables and the targets for the cases that match `word`, and return whether all targets are met."""

    def select_cases(cases: list[Case]) -> list[Case]:
        return [case for case in cases if word in f"{case.call} {case.description}"]

    independent = measure_group("Independent", select_cases(INDEPENDENT_CASES), repeat_count, budget=NARROW_BUDGET)
    development = measure_group("Development", select_cases(DEVELOPMENT_CASES), repeat_count)
    held_out = measure_group("Held out", select_cases(HELD_OUT_CASES), repeat_count // 2)
    print()
    for case, budget, count in RARE_EVENT_CASES:
        if select_cases([case]):
            print(f"{case.description}: {measure_wrong_rate(case, count, budget=budget):.0%} wrongly hold", flush=True)
    loose_rates = [
        measure_wrong_rate(result.case, repeat_count, level=LOOSE_LEVEL, budget=NARROW_BUDGET)
        for result in independent
        if result.case.is_guaranteed
    ]
    decided_rates = [result.decided_rate for result in (*independent, *development)]
    print()
    results = [
        show_target("worst wrong rate, independent", max((m.wrong_rate for m in independent), default=0), at_most=0),
        show_target("worst wrong rate at level=0.05, guaranteed", max(loose_rates, default=0), at_most=LOOSE_LEVEL),
        show_target("worst wrong rate, development", max((m.wrong_rate for m in development), default=0), at_most=0.01),
        show_target("clear claims decided, not held out", statistics.fmean(decided_rates or [1]), at_least=0.9),
    ]
    print(
        f"held-out cases above 1%: {', '.join(m.case.description for m in held_out if m.wrong_rate > 0.01) or 'none'}"
    )
    return all(results)


if __name__ == "__main__":
    arguments = sys.argv[1:]
    sys.exit(not run_benchmark(int(arguments[0]) if arguments else 100, arguments[1] if arguments[1:] else ""))
