"""Replace the formulas in Markdown source with tokens, so that the Markdown parser cannot misread their content."""

import re
from bisect import bisect_right
from typing import NamedTuple

from claimbook.entries.model import Entry
from claimbook.entries.references import is_wiki_link
from claimbook.entries.scanner import BLANK_LINE, BLOCK_BOUNDARY, HIDDEN_NEWLINE, SourceScanner

TOKEN = re.compile(r"\x02([0-9]{1,7})\x03")
BRACKET_SEPARATOR = "\x1d"
"""Inserted in `[[` to keep the parser from reading a matrix or an index as a wiki link."""

_ENVIRONMENT = r"(?:equation|align|alignat|gather|multline|eqnarray|displaymath)\*?"
_OPENING = re.compile(rf"\$\$?|\\(?:[(\[]|begin\{{({_ENVIRONMENT})\}}|eqref\{{[^{{}}\s|]+\}})|\[(?=\[)")
_CLOSING_PATTERNS = {"$$": re.compile(r"\$\$"), r"\(": re.compile(r"\\\)"), r"\[": re.compile(r"(?<!\\)\\\]")}
# Pandoc's rule: no space inside either dollar sign, and no digit after the closing one.
_DOLLAR_CONTENT = re.compile(
    r"(?!\s)((?:[^$\\`]|\\(?:text[a-z]*|mbox)\{(?:[^{}]|\{[^{}]*+\})*+\}|\\.)++)(?<!\s)\$(?![0-9])", re.DOTALL
)
# A wrapped formula can have `+` at the start of a line, and few lists use it as their marker.
_INLINE_END = re.compile(BLOCK_BOUNDARY.pattern.replace("[-*+]", "[-*]"))
_CELL_END = re.compile(r"(?<!\\)\||\n")
_PLAIN_TEXT = re.compile(r"(?!\s)(?=[^\\]*?[^\W\d_]{3})(?:[^\W_]|[\s,;:.@#'’\"!?–-])++")
_NUMBER_LIST = re.compile(r"[0-9][0-9\s,.–-]*|\.\.\.|…")
_QUOTE_PREFIX = re.compile(r"\n[ \t]*(?:> ?)+")
_TEX_COMMENT = re.compile(r"(?<![\\0-9])%[^\n]*+(?=\n)")


class Formula(NamedTuple):
    """A formula. `source` includes its delimiters, and `latex` does not."""

    source: str
    latex: str
    is_display: bool
    line: int


def extract_formulas(entry: Entry, source: str, first_line: int, table_bounds: list[int]) -> tuple[str, list[Formula]]:
    """Replace each formula with a TOKEN that has its index, and disable each `[[` that is not a wiki link.

    Args:
        entry: Receives a warning for a display formula that is not closed.
        source: Markdown without comments.
        first_line: The line number of `source` in its file. Line numbers are preserved.
        table_bounds: The start and end offsets of the tables in `source`. A formula cannot span cells.
    """
    if "$" not in source and "\\" not in source and "[[" not in source:
        return source, []
    scanner = SourceScanner(source, first_line)
    formulas: list[Formula] = []
    parts: list[str] = []
    copied_to = offset = 0
    while opening := _OPENING.search(source, offset):
        start, offset = opening.span()
        if scanner.is_in_code(start) or scanner.is_escaped(start):
            continue
        if opening[0] == "[":
            if not is_wiki_link(source, start):
                parts += source[copied_to:offset], BRACKET_SEPARATOR
                copied_to = offset
            continue
        is_in_table = bisect_right(table_bounds, start) % 2 == 1
        if scanner.is_in_url(start) or not (span := _find_content(entry, scanner, opening, is_in_table=is_in_table)):
            continue
        content_start, content_end, offset = span
        is_display = opening[0] in ("$$", r"\[") or bool(opening[1])
        content = source[content_start:content_end]
        newline_count = content.count("\n") + content.count(HIDDEN_NEWLINE)
        content = content.replace(HIDDEN_NEWLINE, "")
        if newline_count and scanner.get_line_prefix(start).lstrip().startswith(">"):
            content = _QUOTE_PREFIX.sub("\n", content)
        if newline_count and is_display:
            content = _TEX_COMMENT.sub("", content)
        parts += source[copied_to:start], f"\x02{len(formulas)}\x03", HIDDEN_NEWLINE * newline_count
        formula_source = source[start:content_start] + content + source[content_end:offset]
        latex = content.replace("\\|", "|") if is_in_table else content
        formulas.append(Formula(formula_source, latex, is_display, scanner.get_line(start)))
        copied_to = offset
        scanner.skip_to(offset)
    return "".join(parts) + source[copied_to:], formulas


def _find_content(
    entry: Entry, scanner: SourceScanner, opening: re.Match[str], *, is_in_table: bool
) -> tuple[int, int, int] | None:
    """Return the start and end of the LaTeX that `opening` begins, and the formula's end; None if it is text."""
    delimiter, environment, (start, end) = opening[0], opening[1], opening.span()
    if delimiter.startswith(r"\eqref"):
        return start, end, end
    boundary = _CELL_END if is_in_table else _INLINE_END if delimiter in ("$", r"\(") else BLANK_LINE
    limit = scanner.find_offset(boundary, end)
    if delimiter == "$":
        content = _DOLLAR_CONTENT.match(scanner.source, end, limit)
        return (end, content.end(1), content.end()) if content else None
    pattern = re.compile(re.escape(rf"\end{{{environment}}}")) if environment else _CLOSING_PATTERNS[delimiter]
    closing = scanner.find_match(pattern, end)
    if not closing or closing.start() > limit:
        if (environment or delimiter == "$$") and not scanner.get_line_prefix(start).strip(" \t>"):
            message = f"the formula that starts with `{delimiter}` is not closed before the next blank line."
            entry.add_warning(scanner.get_line(start), f"{message} Close it, or delete the blank line.")
        return None
    if environment:
        return start, closing.end(), closing.end()
    if delimiter != "$$" and _is_escaped_text(scanner.source, delimiter, end, closing.start()):
        return None
    return end, closing.start(), closing.end()


def _is_escaped_text(source: str, delimiter: str, start: int, end: int) -> bool:
    r"""Return whether the brackets around `source[start:end]` are Markdown escapes, as in `\[sic\]` or `\[12\]`."""
    if source.startswith(r"\[", start):
        return True
    return bool(
        _PLAIN_TEXT.fullmatch(source, start, end) or (delimiter == r"\[" and _NUMBER_LIST.fullmatch(source, start, end))
    )
