"""Evaluate quoted numbers and generated values, tables and figures, in entries and manuscripts alike."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from claimbook.database.connection import Database, get_meta
from claimbook.database.targets import Target, TargetIndex
from claimbook.errors import Problem
from claimbook.manuscripts.formats import convert_to_unicode, format_table, format_value
from claimbook.utils.files import hash_bytes
from claimbook.verdicts.evaluation import CheckStatus
from claimbook.verdicts.quotes import QuoteStatus, evaluate_quote, explain_notation_mismatch, parse_quote_range

UNKNOWN_TEXT = "??"
"""Stands for a generated value that has no current result."""


class QuoteResolution(NamedTuple):
    """The status of one tie. `error` is the message for `lint`."""

    status: QuoteStatus
    check_id: str | None = None
    target: Target | None = None
    text: str = ""
    """A generated value in plain form, or a hash of a generated table or figure."""
    error: str = ""
    cause: str = ""
    """Why there is no `target`."""

    @property
    def reason(self) -> str:
        """The computed value as a predicate, such as `is 0.11`, or why there is none."""
        return _describe_target(self.target) if self.target else self.cause


class QuoteEvaluator:
    """Compares ties with the findings of one revision of the database."""

    def __init__(self, db: Database, statuses: Mapping[str, CheckStatus] | None = None) -> None:
        """Use the runs that `statuses` selects or, by default, those of the stored results."""
        self.index = TargetIndex(db, statuses)
        self.decimal_separator = get_meta(db, "decimal_separator") or "."

    def evaluate_tie(self, kind: str, name: str, text: str, option: str) -> QuoteResolution:
        """Return the status of a tie.

        Args:
            kind: `quote`, `value`, `table` or `figure`.
            name: The name of the target, without escapes.
            text: The typed number of a quote.
            option: The tolerance of a quote, or the format of a value or a table.
        """
        try:
            return self._resolve_tie(kind, name, text, option)
        except ValueError as error:
            message = f"unknown quote of {name}" if kind == "quote" else f"cannot generate the {kind} {name}"
            return QuoteResolution(QuoteStatus.ERROR, error=f"{message}: {error}.", cause=str(error))

    def _resolve_tie(self, kind: str, name: str, text: str, option: str) -> QuoteResolution:
        quoted = parse_quote_range(text, option, self.decimal_separator) if kind == "quote" else None
        check_id = self.index.get_check_id(name)
        if (check := self.index.states[check_id]).state != "current":
            return QuoteResolution(QuoteStatus(check.state), check_id, cause=check.reason)
        target = self.index.find_target("value" if quoted else kind, name)
        if target.estimate is None:
            content = format_table(target.data, option, self.decimal_separator) if kind == "table" else target.data
            return QuoteResolution(QuoteStatus.GENERATED, check_id, target, hash_bytes(repr(content).encode()))
        if quoted is None:
            generated_text = format_value(target.estimate, option, self.decimal_separator)
            return QuoteResolution(QuoteStatus.GENERATED, check_id, target, generated_text)
        status, message = evaluate_quote(quoted, target.low, target.high), ""
        if status is QuoteStatus.OFF:
            advice = (
                explain_notation_mismatch(quoted, target.estimate) or "Correct it, or run `claimbook numbers --update`."
            )
            message = f"the quote {text} is off: {name} {_describe_target(target)}. {advice}"
        return QuoteResolution(status, check_id, target, "", message)


def evaluate_quotes(db: Database, statuses: Mapping[str, CheckStatus]) -> list[Problem]:
    """Store the status of every quote in an entry, given the `statuses` of the checks, and return the errors."""
    query = """SELECT entry, number, path, line, quotes.kind, text, target, tolerance
        FROM quotes CROSS JOIN entries ON id = entry"""
    evaluator, problems, rows = QuoteEvaluator(db, statuses), [], []
    for entry, number, path, line, kind, text, name, option in db.execute(query):
        resolution = evaluator.evaluate_tie(kind, unquote(name), text, option)
        if resolution.error:
            problems.append(Problem(path, line, "error", resolution.error))
        if kind == "value":
            text = convert_to_unicode(resolution.text) or UNKNOWN_TEXT
        finding = resolution.target[:6] if resolution.target else [None] * 6
        rows.append((text, resolution.status, resolution.reason, resolution.check_id, *finding, entry, number))
    statement = """UPDATE quotes SET (text, status, reason, check_id, run, regime, name, estimate, low, high)
        = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE entry = ? AND number = ?"""
    db.executemany(statement, rows)
    return problems


def _describe_target(target: Target) -> str:
    if target.estimate is None:
        return f"is a {target.kind}"
    if target.low is not None and target.low == target.high:
        return f"is {target.estimate:.6g}"
    low = "−∞" if target.low is None else f"{target.low:.6g}"
    high = "∞" if target.high is None else f"{target.high:.6g}"
    return f"is {target.estimate:.6g}, between {low} and {high}"
