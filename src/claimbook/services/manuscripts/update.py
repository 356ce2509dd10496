"""Rewrite the tied numbers that are off."""

import codecs
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from claimbook.database.access import run_query
from claimbook.database.connection import Database
from claimbook.database.manuscript_queries import get_quoting_entry_paths
from claimbook.database.quotes import QuoteEvaluator
from claimbook.errors import ConcurrentEditError, StaleEvidenceError
from claimbook.manuscripts.latex_scanner import is_siunitx_argument
from claimbook.manuscripts.model import Tie, replace_spans
from claimbook.manuscripts.notation import parse_number, rewrite_number
from claimbook.services.manuscripts.source_files import SourceFile, iter_entry_files, select_source_files
from claimbook.utils import files
from claimbook.verdicts.quotes import QuoteStatus

_MAX_LISTED_CHECKS = 5
_PRECEDING_BOUND = re.compile(r"(?:[<>≤≥]|\\[lg]eq?)[\s$~{}]*\Z")
_MARKUP_BRACKET = re.compile(r"\n[ >]*>|</?[a-z]+>")
_PRECEDING_SIGN = re.compile(r"(?:\A|[\s$({=&])(?:[-+−]|\$[-+]\$|\{[-+]\})\Z")
_FOLLOWING_PERCENT = re.compile(r"(?:[\s$~{}]|\\,)*(?:\\?%|\\percent)")


@dataclass(frozen=True, slots=True)
class NumberUpdate:
    """A tied number that was off. Its `status` is now `agrees` or `inconclusive`, or still `off` with a `reason`."""

    path: str
    line: int
    target: str
    before: str
    text: str
    status: str
    reason: str = ""


def require_current_checks(evaluator: QuoteEvaluator, ties: Sequence[Tie], consequence: str) -> None:
    """Check that the evidence behind each of `ties` is current.

    Raises:
        StaleEvidenceError: If a check is stale or in error. The message ends with `consequence`.
    """
    states = evaluator.index.states
    check_ids = sorted({tie.target.partition("/")[0] for tie in ties} & states.keys())
    if names := [f"{name} ({states[name].state})" for name in check_ids if states[name].state != "current"]:
        listing = ", ".join(names[:_MAX_LISTED_CHECKS]) + ", …" * (len(names) > _MAX_LISTED_CHECKS)
        raise StaleEvidenceError(
            f"there is no current evidence for {listing}, so {consequence}. Run `claimbook verify`."
        )


def update_numbers(root: Path, paths: Sequence[str], notify: Callable[[str], None]) -> list[NumberUpdate]:
    """Rewrite each tied number that is off, in its own notation and digits. No other byte changes.

    Args:
        root: The record's root.
        paths: If not empty, only files at or under these paths are changed.
        notify: Receives each problem that may hide numbers.

    Raises:
        StaleEvidenceError: If a tied number's check is stale or in error. No file has changed.
        ConcurrentEditError: If another program changed a file meanwhile.
    """

    def plan_updates(db: Database) -> list[tuple[SourceFile, dict[Tie, NumberUpdate]]]:
        evaluator = QuoteEvaluator(db)
        manuscripts, entry_paths = select_source_files(db, root, paths, notify)
        quoting_paths = get_quoting_entry_paths(db)
        entries = iter_entry_files(root, [path for path in entry_paths if path in quoting_paths], notify)
        quotes = [(file, [tie for tie in file.scan.ties if tie.kind == "quote"]) for file in (*manuscripts, *entries)]
        require_current_checks(evaluator, [tie for _, ties in quotes for tie in ties], "no number was changed")
        return [
            (file, {tie: update for tie in ties if (update := _plan_update(evaluator, file, tie))})
            for file, ties in quotes
        ]

    with files.acquire_lock(root, "write"):
        plans = run_query(root, plan_updates)
        old_contents, new_contents = {}, []
        for file, updates in plans:
            edits = [(tie.text_start, tie.text_start + len(tie.text), update.text) for tie, update in updates.items()]
            if (new_source := replace_spans(file.source, edits)) != file.source:
                path = root / file.scan.path
                data = old_contents[path] = path.read_bytes()
                if data.removeprefix(codecs.BOM_UTF8) != file.source.encode():
                    raise ConcurrentEditError(f"{path} changed while it was being read. Run the command again.")
                new_contents.append((path, codecs.BOM_UTF8 * data.startswith(codecs.BOM_UTF8) + new_source.encode()))
        files.write_files(new_contents, expected=old_contents)
    return [update for _, updates in plans for update in updates.values()]


def _plan_update(evaluator: QuoteEvaluator, file: SourceFile, tie: Tie) -> NumberUpdate | None:
    resolution = evaluator.evaluate_tie("quote", tie.target, tie.text, tie.option)
    if resolution.status is not QuoteStatus.OFF or not resolution.target or resolution.target.estimate is None:
        return None
    value, location = resolution.target.estimate, (file.scan.path, tie.line, tie.target, tie.text)
    try:
        if file.source[tie.text_start : tie.text_start + len(tie.text)] != tie.text:
            raise ValueError("there is a comment inside the number")
        _require_plain_context(file.source, tie, value, evaluator.decimal_separator)
        text = rewrite_number(tie.text, value, evaluator.decimal_separator, minus_sign=_choose_minus_sign(file, tie))
        status = evaluator.evaluate_tie("quote", tie.target, text, tie.option).status
        if status in (QuoteStatus.OFF, QuoteStatus.ERROR):
            raise ValueError(f"its notation cannot express {value:.6g}")
    except ValueError as error:
        return NumberUpdate(*location, tie.text, QuoteStatus.OFF.value, str(error).rstrip("."))
    return NumberUpdate(*location, text, status.value)


def _choose_minus_sign(file: SourceFile, tie: Tie) -> str:
    """Return a hyphen where TeX reads it as a minus sign, and in Markdown, which may be compiled with pdflatex."""
    if file.document:
        return "−" if file.is_entry else "-"
    before = file.source[max(tie.start - 2000, 0) : tie.start].rpartition("\n\n")[2]
    is_math = len(re.findall(r"(?<!\\)\$", before)) % 2 == 1 or before.rfind("\\(") > before.rfind("\\)")
    return "-" if is_math or is_siunitx_argument(file.source, tie.start) else r"\ensuremath{-}"


def _require_plain_context(source: str, tie: Tie, value: float, decimal_separator: str) -> None:
    """Raise ValueError if the text around `tie` changes what its number means, so that `value` would mislead."""
    before, number = source[max(tie.start - 20, 0) : tie.start], parse_number(tie.text, decimal_separator)
    if _FOLLOWING_PERCENT.match(source, tie.end) and abs(value) <= 1 < abs(number.value):
        raise ValueError("the value looks like a proportion. Put the percent sign inside the tie")
    if number.scale != 1 and abs(number.value) <= 1 and abs(value) > max(1, 20 * abs(float(number.value))):
        raise ValueError("the value looks like a percentage already. Put the percent sign after the tie")
    if _PRECEDING_BOUND.search(_MARKUP_BRACKET.sub("", before)):
        raise ValueError("it follows an inequality sign. If it is a bound, put the sign inside the tie")
    if value < 0 and _PRECEDING_SIGN.search(before):
        raise ValueError("it follows a sign. Put the sign inside the tie")
