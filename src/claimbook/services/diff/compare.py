"""List the changes to claims, quotes and risks between two revisions."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, get_args
from urllib.parse import unquote

from claimbook.database.revision_queries import QuoteRow, Snapshot
from claimbook.entries.ids import Address, get_sort_key
from claimbook.services.diff.checks import compare_checks, select_changed_lines
from claimbook.services.diff.load import Side, load_sides
from claimbook.services.diff.model import Change, ChangeKind, format_value
from claimbook.utils import git
from claimbook.utils.parallel import disable_gc
from claimbook.verdicts.dependence import Risk
from claimbook.verdicts.evaluation import ClaimStatus
from claimbook.verdicts.explanation import UNCHECKED_EXPLANATION
from claimbook.verdicts.quotes import parse_quote_range
from claimbook.verdicts.rules import Verdict

Translate = Callable[[str], str]


class _ClaimResult(NamedTuple):
    verdict: str
    basis: str | None
    explanation: str


@disable_gc()
def diff_revisions(root: Path, base: str = "HEAD", head: str | None = None) -> list[Change]:
    """Return what changes in the record's claims from one git revision to another. No check is run.

    Args:
        root: The record's root.
        base: The older revision. `A..B` gives both revisions, and `A...B` compares B with their merge base.
        head: The newer revision. None is the work tree.

    Raises:
        UsageError: `root` is not in a git repository, or a revision does not exist.
        ExternalProgramError: git is missing or fails.
    """
    git.require_repository(root, "`diff` compares git revisions")
    with load_sides(root, *_resolve_commits(root, base, head)) as (old, new):
        translate = _make_translator(old.snapshot, new.snapshot)
        changes = [
            *_compare_claims(old, new, translate),
            *_compare_quotes(old.snapshot, new.snapshot, translate),
            *_compare_risks(old.snapshot, new.snapshot, translate),
            *compare_checks(old, new, translate),
        ]
    return sorted(changes, key=lambda change: get_args(ChangeKind).index(change.change))


def _resolve_commits(root: Path, base: str, head: str | None) -> tuple[str, str | None]:
    if head is None and "..." in base:
        base, head = base.split("...", 1)
        head_commit = git.resolve_commit(root, head) if head else None
        return git.find_merge_base(root, git.resolve_commit(root, base or "HEAD"), head_commit or "HEAD"), head_commit
    if head is None and ".." in base:
        base, head = base.split("..", 1)
    return git.resolve_commit(root, base or "HEAD"), git.resolve_commit(root, head) if head else None


def _make_translator(old: Snapshot, new: Snapshot) -> Translate:
    """Return a function from an address in `old` to the address in `new`, which differs after a rename."""
    added_ids = new.entry_paths.keys() - old.entry_paths.keys()
    new_ids = new.former_ids | {old.former_ids.get(entry_id, ""): entry_id for entry_id in added_ids}
    removed_ids = old.entry_paths.keys() - new.entry_paths.keys()
    renames = {entry_id: new_ids[entry_id] for entry_id in removed_ids if new_ids.get(entry_id) in added_ids}

    def translate_address(address: str) -> str:
        if not renames:
            return address
        entry_id, row = Address.from_string(address)
        return str(Address(renames.get(entry_id, entry_id), row))

    return translate_address


def _get_address_sort_key(address: str) -> tuple[str, int, str]:
    entry_id, row = Address.from_string(address)
    return get_sort_key(entry_id), len(row), row


def _compare_claims(old: Side, new: Side, translate: Translate) -> Iterator[Change]:
    old_texts, new_texts = old.snapshot.claim_texts, new.snapshot.claim_texts
    old_statuses, new_statuses = old.snapshot.evaluation.claims, new.snapshot.evaluation.claims
    old_addresses = {translate(address): address for address in (*old_texts, *old_statuses)}
    for address in sorted({*old_addresses, *new_texts, *new_statuses}, key=_get_address_sort_key):
        old_address = old_addresses.get(address, "")
        old_text, new_text = old_texts.get(old_address), new_texts.get(address)
        before, after = _get_result(old_statuses.get(old_address)), _get_result(new_statuses.get(address))
        if new_text and not old_text:
            yield Change(address, "added", None, new_text.text, after.explanation)
        elif old_text and not new_text:
            yield Change(address, "removed", old_text.text, None, f"its verdict was {before.verdict}")
        else:
            if old_text and new_text and old_text.wording != new_text.wording:
                yield Change(address, "reworded", *_get_wordings(old, old_address, new, address))
            yield from _compare_verdicts(address, before, after)


def _get_result(status: ClaimStatus | None) -> _ClaimResult:
    if not status:
        return _ClaimResult(Verdict.UNCHECKED.value, None, UNCHECKED_EXPLANATION)
    return _ClaimResult(status.verdict.value, status.basis, status.explanation)


def _get_wordings(old: Side, old_address: str, new: Side, new_address: str) -> tuple[str, str]:
    """Return the claim's two texts. The wording of a whole entry includes its statement, so add its changed lines."""
    old_text, new_text = old.snapshot.claim_texts[old_address].text, new.snapshot.claim_texts[new_address].text
    if Address.from_string(new_address).row:
        return old_text, new_text
    old_lines, new_lines = select_changed_lines(
        old.revision.read_text(old.snapshot.entry_paths[old_address]).splitlines(),
        new.revision.read_text(new.snapshot.entry_paths[new_address]).splitlines(),
    )
    return (
        "\n".join([old_text, *(line for line in old_lines if not line.startswith("title:"))]),
        "\n".join([new_text, *(line for line in new_lines if not line.startswith("title:"))]),
    )


def _compare_verdicts(address: str, before: _ClaimResult, after: _ClaimResult) -> Iterator[Change]:
    if before.verdict != after.verdict:
        reason = after.explanation.removeprefix(f"{after.verdict}: ")
        yield Change(address, "verdict", before.verdict, after.verdict, reason)
    if before.basis and after.basis and before.basis != after.basis:
        yield Change(address, "basis", before.basis, after.basis)


def _compare_quotes(old: Snapshot, new: Snapshot, translate: Translate) -> Iterator[Change]:
    old_quotes = {(target, translate(entry_id)): rows for (target, entry_id), rows in old.quotes.items()}
    for (target, entry_id), new_rows in sorted(new.quotes.items()):
        if not (old_rows := old_quotes.get((target, entry_id))):
            continue
        old_value, new_value = _get_value(old_rows[0]), _get_value(new_rows[0])
        # A quote that one side alone has is paired with one that the other side alone has, in order.
        old_texts, new_texts = ({_format_quote(row): row for row in rows} for rows in (old_rows, new_rows))
        removed = [row for text, row in old_texts.items() if text not in new_texts]
        added = [row for text, row in new_texts.items() if text not in old_texts]
        has_moved = format_value(old_value) != format_value(new_value)
        if has_moved:
            statuses = ", ".join(f"{text} ({row.status})" for text, row in new_texts.items())
            yield Change(unquote(target), "value", old_value, new_value, f"{entry_id} quotes {statuses}")
        for before, after in zip(removed, added, strict=False):
            is_loosened = _is_quote_loosened(before, old.decimal_separator, after, new.decimal_separator)
            if is_loosened or not has_moved:
                detail = f"{'tolerance loosened' if is_loosened else 'quote edited'} in {entry_id} ({after.status})"
                yield Change(unquote(target), "value", _format_quote(before), _format_quote(after), detail, is_loosened)


def _get_value(quote: QuoteRow) -> float | str:
    return quote.status if quote.estimate is None else quote.estimate


def _format_quote(quote: QuoteRow) -> str:
    return f"{quote.text} {quote.tolerance}".strip()


def _is_quote_loosened(before: QuoteRow, old_separator: str, after: QuoteRow, new_separator: str) -> bool:
    with suppress(ValueError):
        old_low, old_high = parse_quote_range(before.text, before.tolerance, old_separator)
        new_low, new_high = parse_quote_range(after.text, after.tolerance, new_separator)
        # The range includes a rounding allowance that is proportional to the number.
        return (new_high - new_low) > (old_high - old_low) * 1.001
    return False


def _compare_risks(old: Snapshot, new: Snapshot, translate: Translate) -> Iterator[Change]:
    old_risks = {translate(entry_id): _describe_risk(risk, translate) for entry_id, risk in old.risks.items()}
    removed_ids = old.entry_paths.keys() - new.entry_paths.keys()
    for entry_id in sorted((old_risks.keys() | new.risks.keys()) - removed_ids, key=get_sort_key):
        before, risk = old_risks.get(entry_id), new.risks.get(entry_id)
        if not risk:
            yield Change(entry_id, "risk", before, None, "no longer at risk")
        elif (after := _describe_risk(risk, str)) != before:
            detail = f"{'still' if before else 'newly'} at risk, since it rests on {risk.step}"
            yield Change(entry_id, "risk", before, after, detail)


def _describe_risk(risk: Risk, translate: Translate) -> str:
    return f"{translate(risk.root)} {risk.cause}"
