"""Shared state for the passes that rewrite Markdown source before it is parsed: code regions and line numbers."""

import re
from bisect import bisect_right
from functools import cached_property
from typing import Any

import pyromark

HIDDEN_NEWLINE = "\x1e"
"""Replaces a removed line feed. It counts for line numbers, but the parser does not end a line at it."""
UNCOUNTED_NEWLINE = "\r"
"""An inserted line ending. The parser ends a line at it, but it does not count for line numbers."""
BLANK_LINE = re.compile(r"\n[ \t>]*(?:\n|\Z)")
BLOCK_BOUNDARY = re.compile(r"\n[ \t>]*(?:[\n\r|]|\Z|(?:[-*+]|[0-9]{1,9}[.)]|#{1,6})[ \t]|```|~~~|<!--|%%)")
"""A line feed that inline markup cannot span."""

_CODE_DELIMITER = re.compile(r"``*|~~~~*")
_CONTAINER_PREFIX = re.compile(r"(?:[ \t>]|(?:[-*+]|[0-9]{1,9}[.)])[ \t])*+")
_FENCE_INFO = re.compile(r"[^`\n]*+(?:\n|\Z)")
_INDENTATION = re.compile(r"(?: {0,3}> ?)*+(?: {4}| {0,3}\t)")
_MAX_PREFIX_LENGTH = 200


class SourceScanner:
    """Answers queries about one Markdown source. Offsets must not decrease between calls of one method."""

    def __init__(self, source: str, first_line: int) -> None:
        """Start at the beginning of `source`, whose line number in its file is `first_line`."""
        self.source = source
        self._line, self._line_offset = first_line, 0
        self._code_offset = 0 if "`" in source or "~" in source else len(source)
        self._code_end = 0
        self._matches: dict[re.Pattern[str], tuple[int, re.Match[str] | None]] = {}

    def get_line(self, offset: int) -> int:
        """Return the line number at `offset`."""
        if offset > self._line_offset:
            self._line += self.source.count("\n", self._line_offset, offset)
            self._line += self.source.count(HIDDEN_NEWLINE, self._line_offset, offset)
            self._line_offset = offset
        return self._line

    def find_match(self, pattern: re.Pattern[str], offset: int) -> re.Match[str] | None:
        """Return the first match of `pattern` at or after `offset`.

        The match is cached, so that many opening delimiters with no closing one take linear time.
        """
        searched_from, match = self._matches.get(pattern, (len(self.source) + 1, None))
        if offset < searched_from or (match and match.start() < offset):
            match = pattern.search(self.source, offset)
            self._matches[pattern] = offset, match
        return match

    def find_offset(self, pattern: re.Pattern[str], offset: int) -> int:
        """Return where `pattern` next matches at or after `offset`, or else the length of the source."""
        match = self.find_match(pattern, offset)
        return match.start() if match else len(self.source)

    def get_line_prefix(self, offset: int) -> str:
        """Return the text of the line before `offset`, truncated to its last characters if it is long."""
        return self.source[max(offset - _MAX_PREFIX_LENGTH, 0) : offset].rpartition("\n")[2]

    def is_escaped(self, offset: int) -> bool:
        """Return whether an odd number of backslashes precedes `offset`."""
        start = offset
        while start and self.source[start - 1] == "\\":
            start -= 1
        return (offset - start) % 2 == 1

    def is_in_url(self, offset: int) -> bool:
        """Return whether the character at `offset` continues a URL."""
        _, separator, tail = self.get_line_prefix(offset).rpartition("://")
        return bool(separator) and not re.search(r"[\s)>|]", tail)

    def skip_to(self, offset: int) -> None:
        """Ignore code delimiters before `offset`, because they are inside a comment or a formula."""
        self._code_offset = max(self._code_offset, offset)

    def is_in_code(self, offset: int) -> bool:
        """Return whether `offset` is in a code span or a code block."""
        while self._code_offset < offset:
            delimiter = self.find_match(_CODE_DELIMITER, self._code_offset)
            if not delimiter or delimiter.start() >= offset:
                break
            self._code_end = self._find_code_end(delimiter)
            self._code_offset = max(self._code_end, delimiter.end())
        return offset < self._code_end or self.is_in_indented_code(offset)

    def is_in_indented_code(self, offset: int) -> bool:
        """Return whether `offset` is in an indented code block."""
        line_start = offset - len(self.get_line_prefix(offset))
        # Only the parser can tell indented code from the content of a list item.
        return bool(_INDENTATION.match(self.source, line_start)) and (
            bisect_right(self._indented_code_bounds, offset) % 2 == 1
        )

    def _find_code_end(self, delimiter: re.Match[str]) -> int:
        """Return the end offset of the code that `delimiter` opens, or 0 if it opens none."""
        start, end = delimiter.span()
        run, prefix = delimiter[0], self.get_line_prefix(start)
        is_fence = len(run) >= 3 and _CONTAINER_PREFIX.fullmatch(prefix)
        if is_fence and (run[0] == "~" or _FENCE_INFO.match(self.source, end)):
            closing = self.find_match(re.compile(rf"\n[ \t>]*{run[0]}{{{len(run)},}}[ \t]*(?=\n|\Z)"), end)
            return closing.end() if closing else 0 if prefix else len(self.source)
        if run[0] == "~" or self.is_escaped(start):
            return 0
        closing = self.find_match(re.compile(rf"(?<!`)`{{{len(run)}}}(?!`)"), end)
        return closing.end() if closing and closing.start() < self.find_offset(BLOCK_BOUNDARY, end) else 0

    @cached_property
    def _indented_code_bounds(self) -> list[int]:
        """The start and end offsets of each indented code block, in one sorted list."""
        # With one byte for each character, the parser's byte offsets are also character offsets.
        ascii_source = self.source.encode("ascii", "replace").decode()
        events: Any = pyromark.events_with_range(ascii_source, options=pyromark.Options.ENABLE_FOOTNOTES)
        opening = {"Start": {"CodeBlock": "Indented"}}
        return [offset for event, span in events if event == opening for offset in (span["start"], span["end"])]
