"""Remove comments from Markdown source, so that no later stage can publish them."""

import re

from claimbook.entries.model import Entry
from claimbook.entries.scanner import BLANK_LINE, BLOCK_BOUNDARY, HIDDEN_NEWLINE, SourceScanner

HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)

_LINE_END = re.compile(r"(?=\n|\Z)")
_CLOSING_PATTERNS = {
    "<!--": re.compile("-->"),
    "<!–": re.compile("(?:[–—]|--)>"),  # A word processor replaces two hyphens with a dash.
    "<!—": re.compile("(?:[–—]|--)>"),
    "%%": re.compile("%%"),  # Obsidian
    "{>>": re.compile("<<}"),  # CriticMarkup
    "[//]:": _LINE_END,  # An unused link definition
    "[comment]:": _LINE_END,
}
_OPENING = re.compile(r"<!(?:--|[–—])|%%|\{>>|\[(?://|comment)\]:(?= *(?:#|<>))|\$\$")
_MARKERS = (("!", "<!"), ("%", "%%"), ("{", "{>>"), (":", "]:"))
"""A part of each opening delimiter, after one of its characters."""
_MAX_DELIMITER_LENGTH = 20
_DISPLAY_DELIMITER = re.compile(r"\$\$")
_BLANK_LINE_END = re.compile(r"[ \t]*(?:\n|\Z)")


def find_last_delimiter(source: str) -> int:
    """Return the last offset in `source` near which a comment may start, or -1. This is fast."""
    # A search for one character is many times faster than a search for two.
    return max([source.rfind(marker, 0, source.rfind(character) + 3) for character, marker in _MARKERS])


def remove_comments(entry: Entry, source: str, first_line: int) -> str:
    """Return `source` without the comments that are outside code. Line numbers are preserved.

    Args:
        entry: Receives a warning for each comment whose extent is doubtful.
        source: Markdown.
        first_line: The line number of `source` in its file.
    """
    if (last_offset := find_last_delimiter(source)) < 0:
        return source
    scanner = SourceScanner(source, first_line)
    parts: list[str] = []
    copied_to = offset = display_math_end = 0
    while opening := _OPENING.search(source, offset, last_offset + _MAX_DELIMITER_LENGTH):
        start, offset = opening.span()
        if scanner.is_in_code(start) or scanner.is_escaped(start):
            continue
        is_in_math = start < display_math_end
        if opening[0] == "$$":
            closing = scanner.find_match(_DISPLAY_DELIMITER, offset)
            if not is_in_math and closing and closing.start() < scanner.find_offset(BLANK_LINE, offset):
                display_math_end = closing.end()
            continue
        if opening[0] == "%%" and _is_literal_percent(scanner, start, is_in_math=is_in_math):
            continue
        starts_line = not scanner.get_line_prefix(start).strip(" \t>")
        offset = _find_comment_end(entry, scanner, opening, starts_line=starts_line)
        line_end = _BLANK_LINE_END.match(source, offset) if starts_line else None
        if line_end and is_in_math:  # A blank line would end the formula.
            offset = line_end.end()
        newline = "\n" if line_end and not is_in_math else HIDDEN_NEWLINE
        parts += source[copied_to:start], newline * source.count("\n", start, offset)
        copied_to = offset
        scanner.skip_to(offset)
    return "".join(parts) + source[copied_to:]


def _is_literal_percent(scanner: SourceScanner, start: int, *, is_in_math: bool) -> bool:
    """Return whether the `%%` at `start` follows a digit or is in a formula, and has no partner on its line."""
    if not is_in_math and not scanner.source[start - 1 : start].isdigit():
        return False
    return scanner.find_offset(_CLOSING_PATTERNS["%%"], start + 2) >= scanner.find_offset(_LINE_END, start)


def _find_comment_end(entry: Entry, scanner: SourceScanner, opening: re.Match[str], *, starts_line: bool) -> int:
    delimiter, (start, end) = opening[0], opening.span()
    advice = f"Close it, or put `{delimiter}` in backticks if it is text."
    if not (closing := scanner.find_match(_CLOSING_PATTERNS[delimiter], end)):
        hidden_part = "text" if starts_line else "paragraph"
        message = f"the comment that starts with `{delimiter}` is not closed, and hides the rest of the {hidden_part}."
        entry.add_warning(scanner.get_line(start), f"{message} {advice}")
        return len(scanner.source) if starts_line else scanner.find_offset(BLOCK_BOUNDARY, end)
    if delimiter == "%%" and not starts_line and closing.start() > scanner.find_offset(BLOCK_BOUNDARY, end):
        message = "`%%` starts a comment that hides more than this paragraph."
        advice = "Start the comment on a new line, or put `%%` in backticks if it is text."
        entry.add_warning(scanner.get_line(start), f"{message} {advice}")
    return closing.end()
