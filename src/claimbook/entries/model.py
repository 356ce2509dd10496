"""The data model of a parsed entry."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from claimbook.errors import Problem

MAX_BYTES = 10_000_000
CITES = "cites"
"""The `field` of a Link that is a citation in prose rather than a typed link."""
CITATION_PREFIX = "@"
"""Starts the `target` of a Link that names a paper by its citation key, in lower case, rather than by its id."""
IMPORTED_PREFIXES = ("bib_", "csl_", "ris_")
"""The prefixes of keys that hold a bibliography's other fields, so that these cannot collide with reserved keys."""
CLAIM_COLUMNS = ("id", "claim", "strength", "support")


class Link(NamedTuple):
    """A reference to the entry `target`, or to its claim `row`. `field` is a front-matter key or CITES."""

    field: str
    target: str
    row: str
    line: int


class AnchorLink(NamedTuple):
    """A link to the heading `anchor` in the entry `target`."""

    target: str
    anchor: str
    line: int


class FileLink(NamedTuple):
    """An image, or a link to a file that is not an entry. `path` is relative to the record's root."""

    path: str
    is_image: bool
    line: int


class Quote(NamedTuple):
    """A `value:` link, or a `table:` or `figure:` image. `tolerance` is its title: a margin or a format."""

    text: str
    target: str
    tolerance: str
    line: int
    kind: str = "quote"
    """`quote` for a typed number, or else what is generated: `value`, `table` or `figure`."""


class Heading(NamedTuple):
    level: int
    anchor: str
    text: str


class Note(NamedTuple):
    """A dated note."""

    date: str
    title: str
    anchor: str


class Cell(NamedTuple):
    """A table cell as Markdown, as plain text and as HTML."""

    source: str
    text: str
    html: str


class Row(NamedTuple):
    line: int
    cells: list[Cell]


class Claim(NamedTuple):
    """A row of a claims table or, with `row` empty, an entry that is a claim itself. `wording` is a hash."""

    row: str
    line: int
    text: str
    strength: str
    support: str
    wording: str
    text_html: str
    strength_html: str
    support_html: str


@dataclass
class ClaimsTable:
    roles: list[str]
    """Each column's role: one of CLAIM_COLUMNS, or "". Roles that the source lacks are appended as empty columns."""
    header: list[str]
    last_line: int
    column_count: int
    """The number of columns in the source."""
    rows: list[tuple[str, list[str]]] = field(default_factory=list)
    """Each row's id ("" if invalid or repeated) and the HTML of its cells."""


@dataclass
class Entry:
    """Everything that is read from one entry file. No attribute contains the file's comments."""

    id: str
    path: str
    title: str = ""
    status: str = ""
    is_private: bool = False
    """Whether the entry is a draft or is marked private. Such an entry is never published."""
    date: str = ""
    tags: list[str] = field(default_factory=list)
    formerly: list[str] = field(default_factory=list)
    accepts: dict[str, str] = field(default_factory=dict)
    fields: dict[str, Any] = field(default_factory=dict)
    fields_html: dict[str, Any] = field(default_factory=dict)
    """The HTML of each front-matter key that may be published."""
    html: str = ""
    text: str = ""
    """The body and the published front matter as plain text."""
    headings: list[Heading] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    tables: list[ClaimsTable] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    rows: set[str] = field(default_factory=set)
    """The row ids in `claims`."""
    links: list[Link] = field(default_factory=list)
    anchor_links: list[AnchorLink] = field(default_factory=list)
    file_links: list[FileLink] = field(default_factory=list)
    quotes: list[Quote] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @property
    def kind(self) -> str:
        """The prefix of the id."""
        return self.id.partition("-")[0]

    def add_error(self, line: int, message: str) -> None:
        """Record an error with `message` at `line` of the entry's file."""
        self.problems.append(Problem(self.path, line, "error", message))

    def add_warning(self, line: int, message: str) -> None:
        """Record a warning with `message` at `line` of the entry's file."""
        self.problems.append(Problem(self.path, line, "warning", message))
