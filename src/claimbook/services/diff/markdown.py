"""Format a diff as GitHub-flavoured Markdown, for a pull request or a job summary."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from claimbook.services.diff.model import Change, format_value
from claimbook.utils.formatting import format_count

NO_CHANGES_MESSAGE = "No claim, verdict, quoted value, risk or check changed."
# With these limits the text fits in a pull request comment, which holds 65,536 characters.
_MAX_SECTION_LENGTH = 7000
_MAX_CELL_LENGTH = 600


class Section(NamedTuple):
    """A group of changes under one heading. `subject` names the first column."""

    title: str
    subject: str
    includes: Callable[[Change], bool]


_SECTIONS = (
    Section("Loosened tolerances", "check", lambda change: change.loosened),
    Section("Verdicts", "claim", lambda change: change.change == "verdict"),
    Section("Risk", "entry", lambda change: change.change == "risk"),
    Section("Reworded claims", "claim", lambda change: change.change == "reworded"),
    Section("Added claims", "claim", lambda change: change.change == "added"),
    Section("Removed claims", "claim", lambda change: change.change == "removed"),
    Section("Bases", "claim", lambda change: change.change == "basis"),
    Section("Quoted values", "value", lambda change: change.change == "value" and not change.loosened),
    Section("Checks", "check", lambda change: change.change == "check" and not change.loosened),
)


def group_changes(changes: Sequence[Change]) -> list[tuple[Section, list[Change]]]:
    """Return the sections that have any of `changes`, those that most need a reviewer first."""
    groups = ((section, list(filter(section.includes, changes))) for section in _SECTIONS)
    return [(section, members) for section, members in groups if members]


def format_markdown(changes: Sequence[Change]) -> str:
    """Return `changes` as one table for each section. A long section ends with a count of its omitted rows."""
    blocks = ["## Changes to the claims"]
    for section, members in group_changes(changes):
        blocks += f"### {section.title} ({len(members):,})", _format_table(section.subject, members)
    return "\n\n".join(blocks if changes else [*blocks, NO_CHANGES_MESSAGE])


def _format_table(subject: str, changes: Sequence[Change]) -> str:
    rows = [(change.id, format_value(change.before), format_value(change.after), change.detail) for change in changes]
    indices = [index for index in range(4) if any(row[index] for row in rows)]
    header = subject, "before", "after", "detail"
    text = f"| {' | '.join(header[index] for index in indices)} |\n|{'---|' * len(indices)}"
    for row_count, row in enumerate(rows):
        line = f"\n| {' | '.join(_format_cell(row[index]) for index in indices)} |"
        if len(text) + len(line) > _MAX_SECTION_LENGTH:
            return f"{text}\n\n`claimbook diff` lists {format_count(len(rows) - row_count, 'more change')}."
        text += line
    return text


def _format_cell(text: str) -> str:
    """Put each line in a code span, where GitHub renders no markup, mention, issue reference, emoji or link."""
    text = text if len(text) <= _MAX_CELL_LENGTH else f"{text[:_MAX_CELL_LENGTH]}…"
    return "<br>".join(_format_code_span(line.strip()) for line in text.splitlines() if line.strip())


def _format_code_span(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if len(fence) > 1 else ""
    # A backslash keeps a pipe in its cell, and is not displayed even in a code span.
    escaped_text = text.replace("|", r"\|")
    return f"{fence}{padding}{escaped_text}{padding}{fence}"
