"""Rewrite tables as people type them into the strict form that the Markdown parser requires."""

import re

from claimbook.entries import claims
from claimbook.entries.cell_pipes import DELIMITER_ROW, escape_cell_pipes, find_inner_pipes
from claimbook.entries.model import Entry
from claimbook.entries.scanner import HIDDEN_NEWLINE, UNCOUNTED_NEWLINE, SourceScanner

_BORDER = re.compile(r"(?=[^|+]*+[|+])(?=[^-–—−=─]*+[-–—−=─])[ \t>]*+[-–—−=─|+:\s]++")
"""A delimiter row in any style: Markdown, Org mode, a grid table, or with dashes from a word processor."""
_OTHER_BLOCK = re.compile(r"[ \t>]*(?:(?:[-*+]|[0-9]{1,9}[.)]|#{1,6})[ \t](?![ \t]*\|)|```|~~~)")
_ID_CELL = re.compile(r"(?:^|\|)[\s>*_`]*+[A-Za-z][0-9]+[a-z]?[\s*_`.:]*+(?:\||$)")
_CLAIM_ROW = re.compile(r"[ \t>]*+(?:\||(?=(?:[^|]*+\|){3}))[\s*_`]*+(C[0-9]+[a-z]?)[\s*_`.:]*+\|")


def normalize_tables(entry: Entry, source: str, first_line: int) -> tuple[str, list[int]]:
    """Repair the delimiter rows, gaps between rows and unescaped pipes of each table. Line numbers are preserved.

    Args:
        entry: Receives an error for each ambiguous row, and a warning for a claim's row outside any table.
        source: Markdown without comments.
        first_line: The line number of `source` in its file.

    Returns:
        The new source, and the start and end offsets of its tables in one sorted list.
    """
    scanner = SourceScanner(source, first_line)
    parts: list[str] = []
    table_bounds: list[int] = []
    copied_to = offset = output_length = 0
    while (pipe_offset := source.find("|", offset)) >= 0:
        start = source.rfind("\n", 0, pipe_offset) + 1
        line, offset = _read_line(source, start)
        next_line, _ = _read_line(source, offset)
        is_header = _is_header(line, next_line)
        claim_row = None if is_header else _CLAIM_ROW.match(line)
        if not is_header and not claim_row:
            continue
        content_start = start + len(line) - len(line.lstrip(" \t>"))
        if scanner.is_in_code(content_start):
            if is_header and scanner.is_in_indented_code(content_start) and claims.is_claims_header(line):
                message = "this claims table is indented, so it is read as code. Remove the indentation."
                entry.add_warning(scanner.get_line(start), message)
        elif claim_row:
            message = f"the row of {claim_row[1]} is outside a table, so it is not read as a claim."
            advice = "Put it under a table's other rows, or under the header `| id | claim | strength | support |`."
            entry.add_warning(scanner.get_line(start), f"{message} {advice}")
        else:
            table, offset = _normalize_table(entry, scanner, start)
            parts += source[copied_to:start], table
            output_length += start - copied_to + len(table)
            table_bounds += output_length - len(table), output_length
            copied_to = offset
            scanner.skip_to(offset)
    return "".join(parts) + source[copied_to:], table_bounds


def _read_line(source: str, start: int) -> tuple[str, int]:
    """Return the line at `start` without its line feed, and the offset of the next line."""
    end = source.find("\n", start)
    return (source[start:], len(source)) if end < 0 else (source[start:end], end + 1)


def _is_header(line: str, next_line: str) -> bool:
    if _BORDER.fullmatch(line) or _OTHER_BLOCK.match(line):
        return False
    if _BORDER.fullmatch(next_line):
        is_valid = DELIMITER_ROW.fullmatch(next_line) and _count_cells(line) == _count_cells(next_line)
        return bool(is_valid) or line.lstrip(" \t>").startswith("|") or claims.is_claims_header(line)
    return "|" in next_line and bool(_ID_CELL.search(next_line)) and claims.is_claims_header(line)


def _count_cells(line: str) -> int:
    return len(find_inner_pipes(line)) + 1


def _normalize_table(entry: Entry, scanner: SourceScanner, start: int) -> tuple[str, int]:
    """Return the table whose header is at `start` in strict form, and its end offset in the source."""
    source = scanner.source
    header, offset = _read_line(source, start)
    delimiter_row, body_start = _read_line(source, offset)
    has_delimiter_row = bool(_BORDER.fullmatch(delimiter_row))
    if has_delimiter_row:
        header = _add_hidden_newlines(header, delimiter_row.count(HIDDEN_NEWLINE))
    if not DELIMITER_ROW.fullmatch(delimiter_row) or _count_cells(delimiter_row) != _count_cells(header):
        prefix = header[: len(header) - len(header.lstrip(" \t>"))]
        delimiter_row = prefix + "|" + "---|" * _count_cells(header)
    rows, end = _read_rows(source, body_start if has_delimiter_row else offset, claims.is_claims_header(header))

    table, ambiguous_indices = escape_cell_pipes("\n".join([header, delimiter_row, *(row for row, _, _ in rows)]))
    for index in ambiguous_indices:
        message = "this row is ambiguous: it has more cells than its table has columns."
        entry.add_error(scanner.get_line(rows[index - 2][1]), rf"{message} Write each pipe inside a cell as \|.")

    header, delimiter_row, *escaped_rows = table.split("\n")
    lines = [header, *escaped_rows]
    for index, (_, _, skipped_line_count) in enumerate(rows):
        lines[index] = _add_hidden_newlines(lines[index], skipped_line_count)
    lines[0] += ("\n" if has_delimiter_row else UNCOUNTED_NEWLINE) + delimiter_row
    # Without blank lines around it, the parser can join the table to adjacent text.
    opening = "" if header.lstrip(" \t>").startswith("|") else UNCOUNTED_NEWLINE
    closing = UNCOUNTED_NEWLINE if _read_line(source, end)[0].strip(" \t>") else ""
    return opening + "\n".join(lines) + "\n" + closing, end


def _add_hidden_newlines(row: str, count: int) -> str:
    """Append `count` hidden newlines to the last cell of `row`."""
    content = row.rstrip().removesuffix("|")
    return content + HIDDEN_NEWLINE * count + row[len(content) :]


def _read_rows(source: str, start: int, is_claims_table: bool) -> tuple[list[tuple[str, int, int]], int]:
    """Return the body rows at `start`, and their end offset.

    Each row has its text, its offset, and the number of border lines and blank lines skipped before it.
    """
    rows: list[tuple[str, int, int]] = []
    offset = end = start
    skipped_line_count, follows_blank_line = 0, False
    while offset < len(source):
        line, next_offset = _read_line(source, offset)
        is_blank = not line.strip(" \t>")
        if is_claims_table and (is_blank or _BORDER.fullmatch(line)):
            skipped_line_count += 1 + line.count(HIDDEN_NEWLINE)
            follows_blank_line |= is_blank
        elif "|" not in line or _OTHER_BLOCK.match(line) or (follows_blank_line and not _is_claim_row(source, offset)):
            break
        else:
            rows.append((line, offset, skipped_line_count))
            skipped_line_count, follows_blank_line, end = 0, False, next_offset
        offset = next_offset
    return rows, end


def _is_claim_row(source: str, start: int) -> bool:
    """Return whether the line at `start` has a cell with a row id, and is not the header of another table."""
    line, next_start = _read_line(source, start)
    return bool(_ID_CELL.search(line)) and not _is_header(line, _read_line(source, next_start)[0])
