"""Escape the pipes inside table cells, since the Markdown parser discards the surplus cells of a row."""

import re
from collections.abc import Iterator

from claimbook.entries.scanner import UNCOUNTED_NEWLINE

_PIPE = re.compile(r"(?<!\\)\|")
DELIMITER_ROW = re.compile(r"[ \t>]*\|?(?:[ \t]*:?-+:?[ \t]*\|)+(?:[ \t]*:?-+:?)?[ \t]*")
_VERBATIM = re.compile(r"`[^`]+`|\$(?![\s|])[^$]+(?<![\s|])\$(?!\d)")
_ENCLOSING_CHARACTER = re.compile(r"[`$(\[{⟨]")
_PIPE_OR_BRACKET = re.compile(r"(?<!\\)\||[(\[{⟨)\]}⟩]")


def escape_cell_pipes(table: str) -> tuple[str, list[int]]:
    """Escape the pipes inside the cells of the Markdown `table`, and separate it from text on the next line.

    Returns:
        The table, and the index of each ambiguous line. Such a row keeps its first cell, and its remaining text
        becomes the second cell.
    """
    lines = table.split("\n")
    ambiguous_indices = []
    column_count = 0
    for index, line in enumerate(lines):
        if index and DELIMITER_ROW.fullmatch(line):
            column_count = len(find_inner_pipes(line)) + 1
        elif column_count and line.strip():
            pipes = find_inner_pipes(line)
            separators = _choose_separators(line, pipes, column_count - 1)
            if separators == [] and not line.lstrip(" \t>").startswith("|"):
                lines[index], column_count = UNCOUNTED_NEWLINE + line, 0
                continue
            if separators is None:
                ambiguous_indices.append(index)
                separators = pipes[:1] if column_count > 1 else []
            if separators is not pipes:
                lines[index] = _escape_pipes(line, sorted(set(pipes) - set(separators)))
    return "\n".join(lines), ambiguous_indices


def find_inner_pipes(line: str) -> list[int]:
    """Return the positions of the unescaped pipes in `line`, except a leading and a trailing one."""
    first, last = len(line) - len(line.lstrip(" \t>")), len(line.rstrip()) - 1
    return [pipe.start() for pipe in _PIPE.finditer(line, first + 1, max(last, 0))]


def _choose_separators(line: str, pipes: list[int], expected_count: int) -> list[int] | None:
    """Return the `pipes` that separate cells, by the strictest rule that gives `expected_count`; None if ambiguous."""
    # The count is right, and either the author escapes literal pipes or nothing could contain one.
    if len(pipes) == expected_count and ("\\|" in line or not _ENCLOSING_CHARACTER.search(line)):
        return pipes
    verbatim = {
        pipe.start() for span in _VERBATIM.finditer(line) for pipe in _PIPE.finditer(line, span.start(), span.end())
    }
    unpadded = {position for position in pipes if not (line[position - 1].isspace() and line[position + 1].isspace())}
    has_padded_pipes = len(unpadded) < len(pipes)
    bracketed = dict(_iter_bracketed_pipes(line))
    literal_pipes = verbatim | {
        position for position, is_call in bracketed.items() if is_call or (has_padded_pipes and position in unpadded)
    }
    candidates = [position for position in pipes if position not in literal_pipes]
    if len(candidates) <= expected_count:
        return pipes if len(candidates) < expected_count - 1 and len(pipes) == expected_count else candidates
    content_end = len(line.rstrip(" \t|"))
    if candidates[expected_count] >= content_end:
        return candidates
    for inner in (set(bracketed), unpadded, unpadded | set(bracketed)):
        if len(separators := [position for position in candidates if position not in inner]) == expected_count:
            return separators
    return None


def _iter_bracketed_pipes(line: str) -> Iterator[tuple[int, bool]]:
    """Yield the position of each pipe between brackets, and whether the brackets follow a name, as in `p(x|y)`."""
    bracket_stack: list[tuple[bool, list[int]]] = []
    for token in _PIPE_OR_BRACKET.finditer(line):
        position = token.start()
        if token[0] in "([{⟨":
            bracket_stack.append((position > 0 and line[position - 1] not in " \t|:;", []))
        elif bracket_stack and token[0] == "|":
            bracket_stack[-1][1].append(position)
        elif bracket_stack:
            is_call, pipes = bracket_stack.pop()
            yield from ((pipe, is_call) for pipe in pipes)


def _escape_pipes(line: str, pipes: list[int]) -> str:
    return "\\".join(line[start:end] for start, end in zip([0, *pipes], [*pipes, len(line)], strict=True))
