"""List the changes to checks between two revisions, and detect loosened targets."""

import ast
import math
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import NamedTuple

from claimbook.fingerprints.keys import VERSION_KINDS, parse_key
from claimbook.services.diff.load import Side
from claimbook.services.diff.model import Change
from claimbook.services.diff.revision import join_labels
from claimbook.verdicts.evaluation import CheckStatus

_MAX_CHANGED_LINES = 12
_MAX_COMPARED_LINES = 2000


class _Target(NamedTuple):
    """The interval of values that a finding accepts, and the probability with which it may decide wrongly."""

    low: float = -math.inf
    high: float = math.inf
    level: float | None = None

    def __str__(self) -> str:
        if self.low == -math.inf:
            text = "true" if self.high == math.inf else f"below {self.high:.12g}"
        elif self.high == math.inf:
            text = f"above {self.low:.12g}"
        else:
            text = f"{self.low:.12g}" if self.low == self.high else f"{self.low:.12g} to {self.high:.12g}"
        return f"{text} at level {self.level:g}" if self.level else text

    def is_looser_than(self, other: "_Target") -> bool:
        if self.level and other.level and self.level > other.level:
            return True
        width, other_width = self.high - self.low, other.high - other.low
        if math.isinf(other_width):
            return self.low < other.low or self.high > other.high
        return width > other_width * (1 + 1e-6)


def compare_checks(old: Side, new: Side, translate: Callable[[str], str]) -> Iterator[Change]:
    """Yield the changes to checks from `old` to `new`. `translate` maps an address of `old` to that of `new`."""
    old_bindings, new_bindings = _list_claims_by_check(old, translate), _list_claims_by_check(new, str)
    for check_id in sorted(old_bindings.keys() | new_bindings.keys()):
        before, after = old.snapshot.evaluation.checks.get(check_id), new.snapshot.evaluation.checks.get(check_id)
        old_claims, new_claims = old_bindings.get(check_id), new_bindings.get(check_id)
        if not (before and after):
            yield Change(check_id, "check", old_claims, new_claims, "check added" if after else "check removed")
            continue
        if old_claims != new_claims:
            yield Change(check_id, "check", old_claims, new_claims, "the claims that it tests changed")
        if not (before.current_runs and after.current_runs and before.run == after.run):
            old_source, new_source = _read_source(old, before), _read_source(new, after)
            if _has_results(before) and _has_results(after):
                yield from _compare_targets(check_id, _list_recorded_targets(before), _list_recorded_targets(after))
            else:
                old_targets, new_targets = _parse_literal_targets(old_source), _parse_literal_targets(new_source)
                old_targets = {name: target for name, target in old_targets.items() if name in new_targets}
                yield from _compare_targets(check_id, old_targets, new_targets)
            old_lines, new_lines = select_changed_lines(old_source, new_source)
            if old_lines or new_lines:
                yield Change(check_id, "check", "\n".join(old_lines), "\n".join(new_lines), "its code changed")
            elif change := _compare_inputs(old, new, check_id):
                yield change


def select_changed_lines(old_lines: list[str], new_lines: list[str]) -> tuple[list[str], list[str]]:
    """Return the first few lines that only `old_lines` has and that only `new_lines` has, ignoring blank lines."""
    old_lines, new_lines = ([line.rstrip() for line in lines if line.strip()] for lines in (old_lines, new_lines))
    if max(len(old_lines), len(new_lines)) > _MAX_COMPARED_LINES:
        # SequenceMatcher is quadratic, so long files are compared as sets of lines.
        shared_lines = set(old_lines) & set(new_lines)
        removed, added = ([line for line in lines if line not in shared_lines] for lines in (old_lines, new_lines))
    else:
        opcodes = [code for code in SequenceMatcher(None, old_lines, new_lines).get_opcodes() if code[0] != "equal"]
        removed = [line for _, start, end, _, _ in opcodes for line in old_lines[start:end]]
        added = [line for _, _, _, start, end in opcodes for line in new_lines[start:end]]
    return _truncate_lines(removed), _truncate_lines(added)


def _truncate_lines(lines: list[str]) -> list[str]:
    extra_count = len(lines) - _MAX_CHANGED_LINES
    return [line.strip() for line in lines[:_MAX_CHANGED_LINES]] + [f"… and {extra_count} more"] * (extra_count > 0)


def _list_claims_by_check(side: Side, translate: Callable[[str], str]) -> dict[str, str]:
    """Return the comma-separated claims of each check, by its id."""
    addresses: dict[str, list[str]] = {check_id: [] for check_id in side.snapshot.evaluation.checks}
    for address, claim in side.snapshot.evaluation.claims.items():
        for check_id in claim.results:
            addresses[check_id].append(translate(address))
    return {check_id: ", ".join(sorted(claims)) or "no claim" for check_id, claims in addresses.items()}


def _read_source(side: Side, status: CheckStatus) -> list[str]:
    return side.revision.read_text(status.check.path).splitlines()[status.check.line - 1 : status.check.end_line]


def _has_results(status: CheckStatus) -> bool:
    return status.state == "current"


def _list_recorded_targets(status: CheckStatus) -> dict[str, _Target]:
    return {
        f"{outcome.regime}/{finding.name}" if outcome.regime else finding.name: _Target(
            -math.inf if finding.target_low is None else finding.target_low,
            math.inf if finding.target_high is None else finding.target_high,
            finding.level,
        )
        for outcome in status.current_runs[0].evidence.outcomes
        for finding in outcome.findings
        if finding.verdict
    }


def _parse_literal_targets(lines: list[str]) -> dict[str, _Target]:
    """Return the targets that Python source `lines` give as literals. They stand in for a side without evidence."""
    try:
        tree = ast.parse(textwrap.dedent("\n".join(lines)))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    targets = {}
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and call.args and isinstance(call.args[0], ast.Constant):
            keywords = {keyword.arg: keyword.value for keyword in call.keywords}
            with suppress(ValueError, TypeError, OverflowError):
                names = keywords.keys() & {"equals", "within", "above", "below"}
                numbers = {name: float(ast.literal_eval(keywords[name])) for name in names}
                if numbers.keys() & {"above", "below"}:
                    low, high = numbers.get("above", -math.inf), numbers.get("below", math.inf)
                    targets[str(call.args[0].value)] = _Target(low, high)
                elif numbers:
                    centre, margin = numbers.get("equals", 0), numbers.get("within", 0)
                    targets[str(call.args[0].value)] = _Target(centre - margin, centre + margin)
    return targets


def _compare_targets(check_id: str, old: dict[str, _Target], new: dict[str, _Target]) -> Iterator[Change]:
    for name, before in old.items():
        if (after := new.get(name)) is None:
            # A finding whose name alone changed is matched by a new finding with the same target.
            if not any(target == before for other_name, target in new.items() if other_name not in old):
                yield Change(check_id, "check", str(before), None, f"loosened: {name} is no longer tested", True)
        elif after.is_looser_than(before):
            yield Change(check_id, "check", str(before), str(after), f"tolerance loosened for {name}", True)
        elif str(after) != str(before):
            verb = "tightened" if before.is_looser_than(after) else "moved"
            yield Change(check_id, "check", str(before), str(after), f"target {verb} for {name}")


def _compare_inputs(old: Side, new: Side, check_id: str) -> Change | None:
    """Describe a change to what an unchanged check uses: other code, data, or the environment that it ran in."""
    before, after = old.snapshot.evaluation.checks[check_id], new.snapshot.evaluation.checks[check_id]
    old_inputs, new_inputs = old.snapshot.inputs[check_id], new.snapshot.inputs[check_id]
    if before.current_runs and not after.current_runs and (result := after.blocking_result):
        return Change(check_id, "check", before.state, after.state, result.reason)
    changed_keys = [key for key, value in new_inputs.items() if old_inputs.get(key, value) != value]
    if not (after.current_runs and changed_keys):
        return None
    # CI often reruns every check under other package versions, which matters only if a verdict moves.
    has_same_verdicts = [result[:2] for result in before.results] == [result[:2] for result in after.results]
    if has_same_verdicts and old.revision.matches_inputs(new_inputs):
        return None
    version_keys = [key for key in changed_keys if parse_key(key).kind in VERSION_KINDS]
    old_versions, new_versions = (
        ", ".join(f"{parse_key(key).label} {inputs[key]}" for key in version_keys)
        for inputs in (old_inputs, new_inputs)
    )
    detail = f"it ran again after {join_labels(changed_keys)} changed"
    return Change(check_id, "check", old_versions or before.state, new_versions or after.state, detail)
