"""List the numbers in manuscripts and entries, with their status."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from claimbook.database.access import run_query
from claimbook.database.connection import Database
from claimbook.database.quotes import QuoteEvaluator
from claimbook.errors import FormatError, Problem
from claimbook.manuscripts.markdown_numbers import find_markdown_numbers
from claimbook.manuscripts.model import LineCounter, Tie
from claimbook.manuscripts.sources import is_prose_path
from claimbook.services.manuscripts.source_files import SourceFile, iter_entry_files, select_source_files
from claimbook.utils.parallel import map_batches
from claimbook.verdicts.quotes import parse_quote_range

_MAX_CANDIDATES = 5


@dataclass(frozen=True, slots=True)
class NumberView:
    """One number in a manuscript or an entry."""

    path: str
    line: int
    text: str
    status: str
    """A quote's status, `generated` or `untied`."""
    target: str | None = None
    candidates: list[str] = field(default_factory=list)
    """For an untied number, the current findings that round to it, the nearest first."""
    reason: str = ""
    is_entry: bool = False


class _FileNumbers(NamedTuple):
    """The numbers of one file, before they are compared with the findings."""

    path: str
    is_entry: bool
    ties: list[Tie]
    tokens: list[tuple[int, int, str, bool]]
    """The offset, line and text of each number with no tie, and whether inline code generates it."""


def list_numbers(root: Path, paths: Sequence[str], *, untied: bool, notify: Callable[[str], None]) -> list[NumberView]:
    """Return the numbers in the manuscripts and then in the entries, in reading order.

    Args:
        root: The record's root.
        paths: If not empty, only files at or under these paths are read.
        untied: Whether to return only the numbers that have no tie.
        notify: Receives each problem that may hide numbers.

    Raises:
        NotFoundError: If one of `paths` selects no file.
    """

    def query_numbers(db: Database) -> list[NumberView]:
        lister = _NumberLister(evaluator := QuoteEvaluator(db))
        manuscripts, entry_paths = select_source_files(db, root, paths, notify)
        files = [_find_numbers(file, evaluator.decimal_separator, notify) for file in manuscripts]
        for entries, messages in map_batches(partial(_read_entries, root, evaluator.decimal_separator), entry_paths):
            files += entries
            for message in messages:
                notify(message)
        return [number for file in files for number in lister.list_numbers(file)]

    return [number for number in run_query(root, query_numbers) if not untied or number.status == "untied"]


def _read_entries(root: Path, decimal_separator: str, paths: Sequence[str]) -> tuple[list[_FileNumbers], list[str]]:
    """Return the numbers of the entries at `paths`, and a message for each entry that cannot be read."""
    messages: list[str] = []
    files = iter_entry_files(root, paths, messages.append)
    return [_find_numbers(file, decimal_separator, messages.append) for file in files], messages


def _find_numbers(file: SourceFile, decimal_separator: str, notify: Callable[[str], None]) -> _FileNumbers:
    tokens, lines, path = [], LineCounter(file.source), file.scan.path
    if file.document:
        tokens = find_markdown_numbers(file.document, decimal_separator)
    elif is_prose_path(path):
        from claimbook.manuscripts.latex_numbers import find_latex_numbers

        try:
            tokens = find_latex_numbers(file.source, file.scan, decimal_separator)
        except FormatError as error:
            notify(str(Problem(path, error.line, "error", error.message)))
    located_tokens = [(start, lines.get_line(start), text, is_generated) for start, text, is_generated in tokens]
    return _FileNumbers(path, file.is_entry, file.scan.ties, located_tokens)


@dataclass
class _NumberLister:
    evaluator: QuoteEvaluator
    candidates: dict[str, list[str]] = field(default_factory=dict)
    sorted_values: dict[bool, list[tuple[float, str]]] = field(default_factory=dict)

    def list_numbers(self, file: _FileNumbers) -> list[NumberView]:
        numbers, create_view = [], partial(NumberView, file.path, is_entry=file.is_entry)
        for tie in file.ties:
            if tie.kind in ("quote", "value"):
                resolution = self.evaluator.evaluate_tie(tie.kind, tie.target, tie.text, tie.option)
                text, status = resolution.text or tie.text.strip(), resolution.status.value
                numbers.append((tie.start, create_view(tie.line, text, status, tie.target, reason=resolution.reason)))
        for start, line, text, is_generated in file.tokens:
            status, candidates = ("generated", []) if is_generated else ("untied", self._find_candidates(text))
            numbers.append((start, create_view(line, text, status, candidates=candidates)))
        return [number for _, number in sorted(numbers, key=itemgetter(0))]

    def _get_sorted_values(self, include_cells: bool) -> list[tuple[float, str]]:
        if include_cells not in self.sorted_values:
            values = self.evaluator.index.iter_values(include_cells=include_cells)
            self.sorted_values[include_cells] = sorted((value, name) for name, value in values)
        return self.sorted_values[include_cells]

    def _find_candidates(self, text: str) -> list[str]:
        if text not in self.candidates:
            self.candidates[text] = []
            with suppress(ValueError):
                names = self._find_nearest_values(text)
                if text.endswith("%"):  # The check may have recorded the percentage itself.
                    names += self._find_nearest_values(text.rstrip("\\%"))
                self.candidates[text] = list(dict.fromkeys(names))[:_MAX_CANDIDATES]
        return self.candidates[text]

    def _find_nearest_values(self, text: str) -> list[str]:
        """Return the names of the values that round to `text`. An inequality has none, since too many satisfy it."""
        low, high = parse_quote_range(text, "", self.evaluator.decimal_separator)
        if high - low == float("inf"):
            return []
        # A single digit matches some cell of nearly any table.
        values, center = self._get_sorted_values(include_cells=len(text.strip()) > 1), (low + high) / 2
        start, end = bisect_left(values, (low, "")), bisect_right(values, high, key=lambda item: item[0])
        middle = bisect_left(values, (center, ""), start, end)
        nearby = values[max(start, middle - _MAX_CANDIDATES) : min(end, middle + _MAX_CANDIDATES)]
        return [name for _, name in sorted(nearby, key=lambda item: abs(item[0] - center))]
