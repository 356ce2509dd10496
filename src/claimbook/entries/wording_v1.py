"""Compute the wording hashes of version 1, which a confirmed.tsv written by claimbook 0.1 contains.

They are needed only to migrate such a file. The parser options and the rules here are frozen: any change would make
unchanged claims appear reworded.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyromark

from claimbook.entries import frontmatter, ids
from claimbook.entries.cell_pipes import escape_cell_pipes
from claimbook.entries.claims import hash_claim_text, parse_row_id
from claimbook.entries.comments import HTML_COMMENT
from claimbook.entries.model import CLAIM_COLUMNS
from claimbook.entries.reader import TITLE_ID_PREFIX, decode_entry_text
from claimbook.errors import FormatError

_PARSER = pyromark.Markdown(
    options=pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_MATH
    | pyromark.Options.ENABLE_WIKILINKS
)
# Version 1 shortened absolute paths in a title that came from a heading, and then hashed it.
_NAME, _SLASH = r"""[^\s/\\<>"'`]++""", r"[/\\]++"
_DIRECTORIES = re.compile(
    rf"""(?<![\w.…/~)\]-]) (?: file:/++ (?:[A-Z]:/)? | [A-Z]:{_SLASH} | /(?=(?:home|Users|root|tmp|var|private|opt|srv
    |mnt|media|Volumes|data|scratch|work|workspace|project|projects|net|nfs|afs|gpfs|lustre|cluster)/) )
    (?: (?:home|Users){_SLASH}{_NAME}[/\\]*+ | {_NAME}{_SLASH} ) (?:{_NAME}{_SLASH})*""",
    re.VERBOSE,
)


class _Element(NamedTuple):
    """A heading, table, row or cell, with its plain text and its byte offsets."""

    name: str
    level: int
    text: str
    start: int
    end: int


def hash_v1_wordings(path: str, data: bytes) -> dict[str, str]:
    """Return the version 1 hash of each claim in an entry, by row id. The entry's own claim has the row id "".

    Args:
        path: The entry's path.
        data: The entry's content.
    """
    try:
        text = decode_entry_text(data)
        start, end, body_start = frontmatter.locate_front_matter(text)
        front = frontmatter.parse_front_matter(text[start:end])
    except FormatError:
        return {}
    source = _escape_tables(text[body_start:].encode())
    elements = list(_iter_elements(source))
    headings = [element for element in elements if element.name == "Heading"]
    is_title = (
        headings and headings[0].level == 1 and not HTML_COMMENT.sub("", source[: headings[0].start].decode()).strip()
    )
    title_heading = headings[0] if is_title and headings[0].text else None
    title = front.get_text("title") or TITLE_ID_PREFIX.sub("", title_heading.text if title_heading else "")
    statement = _extract_statement(source, headings[1:] if title_heading else headings, title_heading)
    wording = hash_claim_text(title or ids.parse_path_id(path), front.get_text("statement"), statement)
    return _hash_rows(source, elements) | {"": wording}


def _escape_tables(source: bytes) -> bytes:
    parts: list[bytes] = []
    offset = 0
    for table in _iter_elements(source):
        if table.name == "Table":
            parts += (
                source[offset : table.start],
                escape_cell_pipes(source[table.start : table.end].decode())[0].encode(),
            )
            offset = table.end
    return b"".join(parts) + source[offset:]


def _iter_elements(source: bytes) -> Iterator[_Element]:
    """Yield each element when it ends."""
    texts: list[str] = []
    is_in_text = False
    events: Any = _PARSER.events_with_range(source.decode(), merge_text=True)
    for event, span in events:
        ((kind, value),) = event.items() if isinstance(event, dict) else [("Text", "\n")]
        name, detail = next(iter(value.items())) if isinstance(value, dict) else (value, None)
        if kind == "Start" and name in ("Heading", "TableCell"):
            texts, is_in_text = [], True
        elif kind == "End" and name in ("Heading", "TableCell", "TableHead", "TableRow", "Table"):
            level = int(detail[1]) if name == "Heading" and detail else 0
            yield _Element(name, level, "".join(texts).strip(), span["start"], span["end"])
            is_in_text = False
        elif is_in_text and kind in ("InlineMath", "DisplayMath"):
            texts.append(value)
        elif is_in_text and kind in ("Text", "Code", "InlineHtml"):
            texts.append(_DIRECTORIES.sub("…/", HTML_COMMENT.sub("", value) if kind == "InlineHtml" else value))


def _extract_statement(source: bytes, headings: list[_Element], title_heading: _Element | None) -> str:
    """Return the section headed Statement or, without one, the text before the first section."""
    statement = next((heading for heading in headings if heading.text.casefold() == "statement"), None)
    start, level = (statement.end, statement.level) if statement else (title_heading.end if title_heading else 0, 6)
    end = next((heading.start for heading in headings if heading.start >= start and heading.level <= level), None)
    return HTML_COMMENT.sub("", source[start:end].decode())


def _hash_rows(source: bytes, elements: list[_Element]) -> dict[str, str]:
    wordings: dict[str, str] = {}
    cells: list[_Element] = []
    roles: list[str] = []
    for element in elements:
        if element.name == "TableCell":
            cells.append(element)
            continue
        if element.name == "TableHead":
            roles = [cell.text.casefold() for cell in cells]
        elif element.name == "TableRow" and set(CLAIM_COLUMNS) <= set(roles):
            claim = cells[roles.index("claim")]
            claim_source = HTML_COMMENT.sub("", source[claim.start : claim.end].decode()).replace("\\|", "|")
            wordings.setdefault(parse_row_id(cells[roles.index("id")].text), hash_claim_text(claim_source))
        cells = []
    return wordings
