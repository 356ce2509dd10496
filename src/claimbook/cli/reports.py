"""Format claims, findings, trees and verifications as text."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

from claimbook.cli.output import print_columns, print_stderr, print_stdout
from claimbook.entries.ids import Address
from claimbook.errors import Problem
from claimbook.utils.formatting import format_count

if TYPE_CHECKING:
    from claimbook.database.views import CheckView, ClaimView, Dependent, Detail, LinkView
    from claimbook.evidence.model import Finding
    from claimbook.services.verify import Verification
    from claimbook.verdicts.dependence import Risk

_MAX_WARNINGS = 10
_MAX_CHANGES = 40
_MAX_INDENT_DEPTH = 24


def print_claims(claims: list[ClaimView], *, indent: str = "") -> None:
    """Print a row for each of `claims`, and under it the explanation of a refuted or undecided verdict."""
    rows: list[tuple[str, ...]] = []
    for claim in claims:
        dependent_count = "" if claim.dependents is None else format_count(claim.dependents, "dependent")
        marks = claim.status * claim.is_retired, "at risk" * claim.at_risk
        rows.append(
            (claim.id, claim.verdict, claim.basis or "", claim.audit or "", *marks, dependent_count, claim.text)
        )
        if claim.verdict == "partial":
            rows.append((*[""] * 7, f"↳ {_format_regimes(claim)}"))
        if claim.verdict in ("fails", "partial", "inconclusive"):
            rows.append((*[""] * 7, f"↳ {claim.explanation}"))
    print_columns(rows, indent=indent)


def _format_regimes(claim: ClaimView) -> str:
    names = defaultdict(list)
    for name, verdict in claim.regimes.items():
        names[verdict].append(name)
    return "; ".join(f"{verdict}: {', '.join(regimes)}" for verdict, regimes in names.items())


def print_verification(verification: Verification) -> None:
    """Print what changed, the checked claims, and the totals of `verification`."""
    for change in verification.moved[:_MAX_CHANGES]:
        print_stderr(f"moved: {change.name}: {change.before} → {change.after}")
    if len(verification.moved) > _MAX_CHANGES:
        print_stderr(f"moved: {len(verification.moved) - _MAX_CHANGES} more, which --json lists")
    print_claims([claim for claim in verification.claims if claim.checks])
    print_stdout(f"\nClaims: {_format_counts(verification.counts) or 'none yet'}.")
    if verification.quotes:
        print_stdout(f"Quotes: {_format_counts(Counter(quote.status for quote in verification.quotes))}.")
    if verification.ran or verification.reused:
        print_stdout(f"Checks: {len(verification.ran):,} run, {len(verification.reused):,} reused.")


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{word} {number:,}" for word, number in counts.items() if number)


def print_problems(problems: list[Problem]) -> None:
    """Print every error among `problems`, and the first few warnings."""
    warnings = [problem for problem in problems if problem.severity == "warning"]
    for problem in warnings[:_MAX_WARNINGS]:
        print_stderr(str(problem))
    if len(warnings) > _MAX_WARNINGS:
        print_stderr(f"{format_count(len(warnings) - _MAX_WARNINGS, 'more warning')}: see `claimbook lint`.")
    for problem in problems:
        if problem.severity == "error":
            print_stderr(str(problem))


def get_exit_code(problems: list[Problem]) -> int:
    """Return 1 if any of `problems` is an error, or else 0."""
    return int(any(problem.severity == "error" for problem in problems))


def print_tree(dependents: list[Dependent]) -> None:
    """Print `dependents` as a tree, each under what it rests on directly."""
    children = defaultdict(list)
    for dependent in dependents:
        children[Address.from_string(dependent.via).entry if dependent.depth > 1 else ""].append(dependent)
    pending = [(dependent, "") for dependent in reversed(children[""])]
    rows = []
    while pending:
        dependent, prefix = pending.pop()
        is_last = not pending or pending[-1][0].depth < dependent.depth
        via = f" (on {dependent.via})" if "#" in dependent.via or dependent.depth > _MAX_INDENT_DEPTH else ""
        rows.append((f"{prefix}{'└─' if is_last else '├─'} {dependent.id}{via}  {dependent.title}",))
        prefix += "" if dependent.depth > _MAX_INDENT_DEPTH else "   " if is_last else "│  "
        pending += [(child, prefix) for child in reversed(children[dependent.id])]
    print_columns(rows)


def print_detail(detail: Detail) -> None:
    """Print an entry, a claim or a check, with its verdicts, findings and links."""
    print_stdout(f"{detail.id}  {detail.title}\n{detail.path}")
    if "#" in detail.id:
        claim = detail.claims[0]
        facts = {
            "verdict": claim.explanation,
            "basis": claim.basis or "",
            "audit": claim.audit or "",
            "regimes": _format_regimes(claim),
            "reason": claim.reason,
        }
        facts |= {"strength": claim.strength, "support": claim.support}
    else:
        facts = {key: _format_field(value) for key, value in detail.fields.items() if key != "title"}
    if detail.risk:
        facts["at risk"] = _format_risk(detail.risk)
    print_stdout()
    print_columns((key, value) for key, value in facts.items() if value)
    if detail.text:
        print_stdout(f"\n{detail.text}")
    if detail.claims and "#" not in detail.id:
        print_stdout("\nVerdicts")
        print_claims(detail.claims, indent="  ")
    for check in detail.checks:
        _print_check(check)
    _print_section("Quotes", [(quote.text, quote.status, quote.target, quote.reason) for quote in detail.quotes])
    _print_section("Links", [_format_link(link) for link in detail.links])
    _print_section("Backlinks", [_format_link(link) for link in detail.backlinks])


def _print_section(heading: str, rows: list[Any]) -> None:
    if rows:
        print_stdout(f"\n{heading}")
        print_columns(rows, indent="  ")


def _format_field(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_format_field(item)}" for key, item in value.items())
    return "; ".join(map(_format_field, value)) if isinstance(value, list) else " ".join(value.split())


def _format_risk(risk: Risk) -> str:
    through = "" if risk.step == risk.root else f"{risk.step}, and through it on "
    return f"it rests on {through}{risk.root} ({risk.cause})"


def _format_link(link: LinkView) -> tuple[str, str, str]:
    return link.field, link.id, "(not in the record)" if link.title is None else link.title


def _print_check(check: CheckView) -> None:
    when = f", last run {check.started[:10]}" if check.started else ""
    print_stdout(f"\nCheck {check.id}  {check.path}:{check.line}{when}")
    for regime in check.regimes:
        print_columns([(regime.name, regime.verdict, regime.basis or "", regime.reason)], indent="  ")
        print_findings(regime.findings, indent="    ")
        for line in regime.output.splitlines():
            print_stdout(f"    {line}")
    if check.audit:
        print_stdout(f"  audit: {check.audit.status}: {check.audit.reason}")
    if check.code:
        print_stdout(textwrap.fill(", ".join(check.code), 100, initial_indent="  code: ", subsequent_indent=" " * 8))


def print_findings(findings: list[Finding], *, indent: str) -> None:
    """Print a row for each of `findings`, after `indent`."""
    print_columns(map(_format_finding, findings), indent=indent)


def _format_finding(finding: Finding) -> tuple[str, ...]:
    value = "" if finding.estimate is None or finding.kind == "expect" else f"{finding.estimate:.6g}"
    if value and (finding.low is None or finding.low != finding.high):
        value += f" in {_format_interval(finding.low, finding.high)}"
    remarks = [
        finding.kind if finding.kind in ("figure", "table") else "",
        format_count(finding.draws, "draw") if finding.draws else "",
        finding.basis or "",
        format_count(finding.seed_count, "seed") if finding.seed_count else "",
        "" if finding.range_low is None else f"range {_format_interval(finding.range_low, finding.range_high)}",
        f"for {finding.claim}" if finding.claim else "",
        finding.note,
    ]
    return (
        finding.name,
        finding.verdict or "",
        value,
        _format_target(finding.target_low, finding.target_high),
        ", ".join(filter(None, remarks)),
    )


def _format_target(low: float | None, high: float | None) -> str:
    if low is None:
        return "" if high is None else f"target below {high:.6g}"
    if high is None:
        return f"target above {low:.6g}"
    return f"target {low:.6g}" if low == high else f"target {low:.6g} to {high:.6g}"


def _format_interval(low: float | None, high: float | None) -> str:
    return f"[{'−∞' if low is None else f'{low:.6g}'}, {'∞' if high is None else f'{high:.6g}'}]"
