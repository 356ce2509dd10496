"""Print text, columns and JSON. Users' text is never read as markup, and cannot send escape sequences."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from claimbook.errors import Problem

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_GREEN, _RED, _YELLOW, _MAGENTA, _FAINT = "32", "31", "33", "35", "2"
_COLORS = {"holds": _GREEN, "agrees": _GREEN, "fails": _RED, "off": _RED, "partial": _YELLOW, "error": _MAGENTA}
_COLORS |= {"inconclusive": "36", "stale": _FAINT, "unchecked": _FAINT, "at risk": _YELLOW, "single-run": _YELLOW}
_COLORS |= {"sensitive": _GREEN, "insensitive": _RED, "seed-dependent": _RED, "incomplete": _FAINT}


def _replace_control_characters(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def _supports_color(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def is_interactive() -> bool:
    """Return whether a user at a terminal can answer a prompt."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def print_stdout(text: str = "") -> None:
    """Print `text`, a result, to standard output."""
    print(_replace_control_characters(text))


def print_stderr(text: str) -> None:
    """Print `text`, a message, to standard error."""
    sys.stdout.flush()
    print(_replace_control_characters(text), file=sys.stderr)


@contextmanager
def redirect_stdout_to_stderr(is_enabled: bool) -> Iterator[None]:
    """If `is_enabled`, send what child processes print to standard error, so that it cannot corrupt JSON."""
    saved_descriptor = os.dup(1)
    try:
        if is_enabled:
            os.dup2(2, 1)
        yield
    finally:
        os.dup2(saved_descriptor, 1)
        os.close(saved_descriptor)


def print_json(value: Any) -> None:
    """Print `value` to standard output as indented JSON."""
    import orjson

    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    sys.stdout.write(orjson.dumps(value, _serialize_value, options).decode())


def _serialize_value(value: Any) -> Any:
    if isinstance(value, Problem):
        return value._asdict()
    return value.hex() if isinstance(value, bytes) else str(value)


def print_columns(rows: Iterable[Sequence[str]], *, indent: str = "") -> None:
    """Print `rows` in aligned columns after `indent`. On a terminal, colour verdicts and truncate long lines."""
    table = [[_replace_control_characters(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 60) for column in zip(*table, strict=True)]
    limit = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    has_color = _supports_color(sys.stdout)
    lines = []
    for row in table:
        line = indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width).rstrip()
        line = line if len(line) <= limit else line[: limit - 1] + "…"
        if has_color:
            for word in _COLORS.keys() & set(row):
                line = re.sub(rf"(?<!\S){word}(?!\S)", f"\x1b[{_COLORS[word]}m{word}\x1b[0m", line, count=1)
        lines.append(line + "\n")
    sys.stdout.write("".join(lines))
