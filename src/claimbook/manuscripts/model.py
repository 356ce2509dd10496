"""The data model of a scanned manuscript file. Offsets count characters of the decoded text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from claimbook.errors import Problem
from claimbook.utils.files import hash_bytes

TieKind = Literal["quote", "value", "table", "figure", "claim", "ignore"]
Span = tuple[int, int]

MASK = "\x01"
"""Replaces each character that is not prose, so that offsets and line numbers are preserved."""
EXPORT_COMMAND = "export"
"""The `command` of an Include that loads the exported package or filter, which is not part of the manuscript."""
_NOT_NEWLINE = re.compile(r"[^\n]+")


class Tie(NamedTuple):
    """A `\\cb…` macro, or a link with the scheme `value:`, `table:`, `figure:` or `claim:`."""

    kind: TieKind
    line: int
    target: str
    """The name of a value, table, figure or claim, without escapes."""
    text: str
    """The source of the typed number, or of the link's text or the image's caption."""
    option: str
    """The tolerance of a quote, the format of a value or table, or the options of a figure."""
    start: int
    end: int
    text_start: int
    source_target: str
    """`target` as the source spells it."""


class Include(NamedTuple):
    """A command that inserts the file `name`. `command` is a LaTeX macro's name, `shortcode`, `child` or `export`."""

    line: int
    name: str
    command: str
    start: int
    end: int


class NumberToken(NamedTuple):
    """A number in prose that has no tie or, if `is_generated`, inline code that prints a value."""

    start: int
    text: str
    is_generated: bool = False


@dataclass
class Scan:
    """The ties, includes and syntax problems of the file at `path`."""

    path: str
    ties: list[Tie] = field(default_factory=list)
    includes: list[Include] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def hash_generated_content(items: Iterable[tuple[str, str, str]]) -> str:
    """Return the hash that an export records of `items`: the kind, target and text of each generated tie."""
    return hash_bytes(repr(sorted(set(items))).encode())


class LineCounter:
    """Converts offsets to line numbers, in linear total time if the offsets are nearly sorted."""

    def __init__(self, source: str) -> None:
        self._source, self._offset, self._line = source, 0, 1

    def get_line(self, offset: int) -> int:
        """Return the line number of the character at `offset`."""
        if offset >= self._offset:
            self._line += self._source.count("\n", self._offset, offset)
        else:
            self._line -= self._source.count("\n", offset, self._offset)
        self._offset = offset
        return self._line


def replace_spans(source: str, replacements: Iterable[tuple[int, int, str]]) -> str:
    """Return `source` with each `(start, end, text)` of `replacements` applied. A nested replacement is dropped."""
    parts: list[str] = []
    offset = 0
    for start, end, text in sorted(replacements, key=lambda replacement: (replacement[0], -replacement[1])):
        if start >= offset:
            parts += source[offset:start], text
            offset = end
    return "".join(parts) + source[offset:]


def compile_alternatives(start: str, alternatives: Iterable[str], flags: int = 0) -> re.Pattern[str]:
    """Return a pattern for any of `alternatives`, which tries them only where the cheaper `start` matches."""
    return re.compile(f"(?={start})(?:{'|'.join(alternatives)})", flags)


def mask_spans(source: str, spans: Iterable[Span], filler: str = MASK) -> str:
    """Return `source` with `filler` for each character in `spans`, which may overlap. Line feeds are kept."""
    parts: list[str] = []
    offset = 0
    for start, end in sorted(spans):
        start = max(start, offset)
        if end > start:
            parts += source[offset:start], _NOT_NEWLINE.sub(lambda run: filler * len(run[0]), source[start:end])
            offset = end
    return "".join(parts) + source[offset:]
