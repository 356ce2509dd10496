"""Decide whether a regime must run under several seeds, merge the findings of those runs, and assign each a basis.

`Finding.randomness` lists the sources of randomness that were consumed before a finding was recorded:

- "seeded": a generator whose stream differs between replicates;
- "fixed": a generator with a seed in the user's code, which repeats in each replicate;
- "unobserved": a process whose use of randomness cannot be observed.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from claimbook.evidence.model import Basis, Decision, Finding

_POINT_KINDS = ("expect", "value", "example")
_FIXED_SAMPLE_KINDS = ("paired", "bootstrap")


def needs_replicates(findings: Sequence[Finding]) -> bool:
    """Return whether another seed could change a verdict in `findings`, which are those of a regime's first seed."""
    return any(
        finding.verdict and {"seeded", "unobserved"} & {*finding.randomness} and not _is_seen_example(finding)
        for finding in findings
    )


def get_single_run_basis(finding: Finding) -> Basis | None:
    """Return the basis that `finding` has if its regime runs under one seed only."""
    if finding.kind in _POINT_KINDS:
        return "single-run" if finding.randomness and not _is_seen_example(finding) else "exact"
    if finding.kind in _FIXED_SAMPLE_KINDS and "seeded" in finding.randomness:
        # The pairs may share a random quantity, such as one trained model, which only replicates would reveal.
        return "approximate"
    return _get_interval_basis(finding)


def merge_replicates(replicates: Sequence[Sequence[Finding]]) -> tuple[Finding, ...]:
    """Merge the findings of one regime under independent seeds, and assign each its basis.

    The estimates, figures and tables are those of the first seed. A finding that only later seeds recorded is
    included unless it holds in all of them.

    Args:
        replicates: The findings under each seed, in order. There is at least one seed.
    """
    if len(replicates) == 1:
        return tuple(replace(finding, basis=get_single_run_basis(finding)) for finding in replicates[0])
    findings_by_name: dict[str, list[Finding]] = {}
    for findings in replicates:
        for finding in findings:
            findings_by_name.setdefault(finding.name, []).append(finding)
    first_names = {finding.name for finding in replicates[0]}
    has_varied = any(len({(f.verdict, f.estimate) for f in group}) > 1 for group in findings_by_name.values())
    return tuple(
        _merge_group(group, len(replicates), has_varied)
        for name, group in findings_by_name.items()
        if name in first_names or any(finding.verdict not in (None, "holds") for finding in group)
    )


def _merge_group(group: list[Finding], seed_count: int, regime_has_varied: bool) -> Finding:
    """Merge the findings that have one name. `regime_has_varied` is whether any result differs between the seeds."""
    first = group[0]
    if first.kind in ("figure", "table"):
        return first
    has_varied = len({(finding.verdict, finding.estimate) for finding in group}) > 1
    randomness = {source for finding in group for source in finding.randomness}
    counts = Counter(finding.verdict for finding in group)
    is_incomplete = len(group) < seed_count
    if not (randomness or is_incomplete or (has_varied and first.kind in _POINT_KINDS) or _is_contradictory(group)):
        return replace(first, basis=get_single_run_basis(first))

    if first.kind not in _POINT_KINDS:
        verdict, basis = _merge_interval_verdicts(group), _get_interval_basis(first)
    elif first.kind == "example" and counts["holds"]:
        verdict, basis = "holds", "exact"
    else:
        verdict = first.verdict if len(counts) == 1 else "inconclusive"
        # Equal results show nothing if they may be repetitions of a fixed seed, or of a process that ignores the seed.
        is_independent = "fixed" not in randomness and ("seeded" in randomness or regime_has_varied)
        basis = "replicated" if has_varied or (is_independent and len(group) > 1) else "single-run"
    if is_incomplete and verdict == "fails":
        verdict = "inconclusive"

    note = first.note
    if first.kind == "example":
        note = f"Seen under {counts['holds']} of {seed_count} seeds."
    elif verdict == "inconclusive" and (len(counts) > 1 or is_incomplete):
        parts = [f"{count} {name or 'without a target'}" for name, count in counts.most_common()]
        parts += [f"{seed_count - len(group)} not recorded"] * is_incomplete
        note = f"The {seed_count} seeds disagree: {', '.join(parts)}. {note}".rstrip()
    estimates = [finding.estimate for finding in group if finding.estimate is not None]
    return replace(
        first,
        verdict=verdict,
        basis=basis,
        note=note,
        seed_count=seed_count,
        holds_count=counts["holds"],
        fails_count=counts["fails"],
        range_low=min(estimates, default=None),
        range_high=max(estimates, default=None),
    )


def _merge_interval_verdicts(group: list[Finding]) -> Decision | None:
    """Keep the first seed's verdict unless the seeds vary more than its interval allows.

    Unanimity is not required, since an undecided seed only shows a lack of power.
    """
    is_unanimous = len({finding.verdict for finding in group}) == 1
    return group[0].verdict if is_unanimous or not _is_contradictory(group) else "inconclusive"


def _is_contradictory(group: list[Finding]) -> bool:
    """Return whether the intervals have no point in common, so that they cannot all estimate one quantity."""
    lows, highs = [f.low for f in group if f.low is not None], [f.high for f in group if f.high is not None]
    has_opposite_verdicts = {"holds", "fails"} <= {finding.verdict for finding in group}
    return has_opposite_verdicts or bool(lows and highs and max(lows) > min(highs))


def _get_interval_basis(finding: Finding) -> Basis | None:
    if finding.kind in ("figure", "table"):
        return None
    return "approximate" if finding.approximate else "guaranteed"


def _is_seen_example(finding: Finding) -> bool:
    return finding.kind == "example" and finding.verdict == "holds"
