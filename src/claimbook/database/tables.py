"""The tables. Deleting a row of `files` deletes all that was read from that file.

Importing SQLModel takes longer than most commands, so this module loads only to compile schema.sql and for
`Record.session`. Commands reach the same tables through sqlite3.
"""

from typing import Any

from sqlalchemy import JSON, Index
from sqlalchemy import text as sql
from sqlalchemy.orm import registry
from sqlmodel import Field, Relationship, SQLModel

_WITHOUT_ROWID = {"sqlite_with_rowid": False}


def _make_foreign_key(column: str, **options: Any) -> Any:
    return Field(foreign_key=column, ondelete="CASCADE", **options)


def _make_json_field() -> Any:
    return Field(sa_type=JSON)


class Table(SQLModel, registry=registry()):
    """The base of claimbook's tables, kept apart from any that the caller defines."""


class Meta(Table, table=True):
    """`revision` changes whenever anything in the database does."""

    __tablename__ = "meta"
    key: str = Field(primary_key=True)
    value: str


class File(Table, table=True):
    """A file that has been read. Here and everywhere, paths start at the record's root."""

    __tablename__ = "files"
    __table_args__ = _WITHOUT_ROWID
    path: str = Field(primary_key=True)
    stamp: str
    digest: str


class Problem(Table, table=True):
    """What `lint` reports. A problem is `derived` if it depends on more than its own file."""

    __tablename__ = "problems"
    number: int = Field(primary_key=True)
    path: str = _make_foreign_key("files.path", index=True)
    line: int
    severity: str
    message: str
    derived: bool


class Entry(Table, table=True):
    """An entry. Sort by `position` for kind and number; `digest` is a hash of its file."""

    __tablename__ = "entries"
    __table_args__ = (Index("retired_entries", "retired", sqlite_where=sql("retired != ''")),)
    id: str = Field(primary_key=True)
    kind: str = Field(index=True)
    position: str = Field(index=True)
    path: str = _make_foreign_key("files.path", index=True)
    digest: str
    status: str
    date: str
    title: str
    is_private: bool
    retired: str
    """Why dependents are at risk: the status in lower case, or `retracted`. Empty if they are not."""
    claims: list["Claim"] = Relationship(sa_relationship_kwargs={"order_by": "Claim.line"})


class Body(Table, table=True):
    """An entry's content. `number` only grows: an entry gets a new one each time it is read.

    The HTML holds placeholders (see entries.placeholders). `headings` lists level, anchor and text. Each of
    `tables` has `roles`, `header`, and `rows` of a row id and cells.
    """

    __tablename__ = "bodies"
    __table_args__ = ({"sqlite_autoincrement": True},)
    number: int = Field(primary_key=True)
    entry: str = _make_foreign_key("entries.id", unique=True)
    title: str
    fields: dict[str, Any] = _make_json_field()
    fields_html: dict[str, Any] = _make_json_field()
    headings: list[Any] = _make_json_field()
    tables: list[Any] = _make_json_field()
    html: str
    text: str


class Alias(Table, table=True):
    """An id under `formerly`. It leads to the entry unless another entry now has that id."""

    __tablename__ = "aliases"
    __table_args__ = _WITHOUT_ROWID
    name: str = Field(primary_key=True)
    entry: str = _make_foreign_key("entries.id", primary_key=True, index=True)


class Tag(Table, table=True):
    __tablename__ = "tags"
    __table_args__ = _WITHOUT_ROWID
    entry: str = _make_foreign_key("entries.id", primary_key=True)
    tag: str = Field(primary_key=True, index=True)


class Note(Table, table=True):
    """A dated note."""

    __tablename__ = "notes"
    entry: str = _make_foreign_key("entries.id", primary_key=True)
    anchor: str = Field(primary_key=True)
    date: str
    title: str


class Link(Table, table=True):
    """A typed link or, with the field `cites`, a citation. `target` is `written` with any former id resolved.

    Whatever looks like an id is here, `GPT-4` too: join with `entries` for the links that lead somewhere.
    """

    __tablename__ = "links"
    __table_args__ = (
        Index("typed_links", "field", sqlite_where=sql("field != 'cites'")),
        Index("links_to_rows", "row", sqlite_where=sql("row != ''")),
        Index("links_to_former_ids", "written", sqlite_where=sql("written != target")),
        _WITHOUT_ROWID,
    )
    source: str = _make_foreign_key("entries.id", primary_key=True)
    field: str = Field(primary_key=True)
    written: str = Field(primary_key=True)
    row: str = Field(primary_key=True)
    target: str = Field(index=True)
    line: int


class DependencyField(Table, table=True):
    """A front-matter key whose links carry risk."""

    __tablename__ = "dependency_fields"
    name: str = Field(primary_key=True)


class AnchorLink(Table, table=True):
    """A link to a heading of another entry. `target` may be a former id."""

    __tablename__ = "anchor_links"
    entry: str = _make_foreign_key("entries.id", primary_key=True)
    target: str = Field(primary_key=True)
    anchor: str = Field(primary_key=True)
    line: int = Field(primary_key=True)


class FileLink(Table, table=True):
    """An image, or a link to a file that is not an entry."""

    __tablename__ = "file_links"
    entry: str = _make_foreign_key("entries.id", primary_key=True)
    path: str = Field(primary_key=True, index=True)
    is_image: bool = Field(primary_key=True)
    line: int = Field(primary_key=True)


class Acceptance(Table, table=True):
    """A verdict or status that an entry has allowed for."""

    __tablename__ = "acceptances"
    entry: str = _make_foreign_key("entries.id", primary_key=True)
    address: str = Field(primary_key=True)
    cause: str


class ClaimCheck(Table, table=True):
    """Which checks name which claims."""

    __tablename__ = "claim_checks"
    claim: str = _make_foreign_key("claims.id", primary_key=True)
    check_id: str = _make_foreign_key("checks.id", primary_key=True, index=True)


class Claim(Table, table=True):
    """A row of a claims table or, with `row` empty, a THEORY or CLAIM entry. `regimes` maps names to verdicts."""

    __tablename__ = "claims"
    __table_args__ = (
        Index("evaluated_claims", "confirmed_wording", sqlite_where=sql("confirmed_wording IS NOT NULL")),
    )
    id: str = Field(primary_key=True)
    entry: str = _make_foreign_key("entries.id", index=True)
    row: str
    line: int
    verdict: str = Field(index=True)
    reason: str
    regimes: dict[str, str] = _make_json_field()
    basis: str | None
    explanation: str
    wording: str
    confirmed_wording: str | None
    """The wording that its checks and dependents are for. None if it has no check and is not reworded."""
    text: str
    strength: str
    support: str
    text_html: str
    strength_html: str
    support_html: str
    checks: list["Check"] = Relationship(link_model=ClaimCheck, back_populates="claims")


class Confirmation(Table, table=True):
    """A line of confirmed.tsv, or of a file in confirmed.d/, which overrides earlier lines for its claim."""

    __tablename__ = "confirmations"
    claim: str = Field(primary_key=True)
    wording: str = Field(primary_key=True)
    path: str = _make_foreign_key("files.path", primary_key=True, index=True)


class WordingUpgrade(Table, table=True):
    """The hash that replaces a version 1 hash in confirmed.tsv, until `verify` writes it there."""

    __tablename__ = "wording_upgrades"
    claim: str = Field(primary_key=True)
    old_wording: str = Field(primary_key=True)
    wording: str


class Risk(Table, table=True):
    """An entry at risk: it depends on `step`, and through it on `root`, whose verdict or status is `cause`."""

    __tablename__ = "risks"
    entry: str = _make_foreign_key("entries.id", primary_key=True)
    step: str
    root: str
    cause: str


class Quote(Table, table=True):
    """A number in prose, and the finding that it is tied to (by `run`, `regime` and `name`), if there is one.

    `kind` is `quote` for a typed number. For a generated `value`, `table` or `figure`, `tolerance` is the format, and
    `text` is the formatted value or the caption.
    """

    __tablename__ = "quotes"
    entry: str = _make_foreign_key("entries.id", primary_key=True)
    number: int = Field(primary_key=True)
    line: int
    text: str
    target: str
    tolerance: str
    kind: str
    status: str | None
    reason: str | None
    check_id: str | None
    run: str | None
    regime: str | None
    name: str | None
    estimate: float | None
    low: float | None
    high: float | None


class Manuscript(Table, table=True):
    """A file of a manuscript, as evaluated at the database's `revision`. The site never reads it."""

    __tablename__ = "manuscripts"
    path: str = Field(primary_key=True)
    stamp: str
    digest: str
    revision: str
    includes: list[Any] = _make_json_field()


class ManuscriptTie(Table, table=True):
    """A `quote`, `value`, `table`, `figure` or `claim` in a manuscript. `start` is a character offset."""

    __tablename__ = "manuscript_ties"
    __table_args__ = _WITHOUT_ROWID
    path: str = Field(primary_key=True)
    start: int = Field(primary_key=True)
    line: int
    kind: str
    target: str
    text: str
    status: str


class ManuscriptProblem(Table, table=True):
    """What `lint` reports in a manuscript. A problem is `derived` if it is about the includes between files."""

    __tablename__ = "manuscript_problems"
    number: int = Field(primary_key=True)
    path: str = Field(index=True)
    line: int
    severity: str
    message: str
    derived: bool


class Check(Table, table=True):
    """A check. `state` is `current`, `stale` or `error`; `run` is its newest current run, or else its newest."""

    __tablename__ = "checks"
    id: str = Field(primary_key=True)
    path: str = _make_foreign_key("files.path", index=True)
    line: int
    end_line: int
    doc: str
    declared: dict[str, Any] = _make_json_field()
    state: str | None
    reason: str | None
    run: str | None
    claims: list[Claim] = Relationship(link_model=ClaimCheck, back_populates="checks")
    code: list["CheckCode"] = Relationship()
    results: list["Result"] = Relationship()


class CheckCode(Table, table=True):
    """Code that a check loaded when it ran: `code:PATH` in the record, or `module:NAME` outside it."""

    __tablename__ = "check_code"
    __table_args__ = _WITHOUT_ROWID
    check_id: str = _make_foreign_key("checks.id", primary_key=True)
    code: str = Field(primary_key=True, index=True)


class Result(Table, table=True):
    """The result of a regime ("" if the check has none), and the run that it is from. A stale one names an old run."""

    __tablename__ = "results"
    check_id: str = _make_foreign_key("checks.id", primary_key=True)
    regime: str = Field(primary_key=True)
    number: int
    verdict: str
    reason: str
    run: str
    basis: str | None
    explanation: str


class ClaimResult(Table, table=True):
    """A row of `results` as it counts for one claim. The two differ if a finding is limited with `claim=`."""

    __tablename__ = "claim_results"
    claim: str = _make_foreign_key("claims.id", primary_key=True)
    check_id: str = _make_foreign_key("checks.id", primary_key=True, index=True)
    regime: str = Field(primary_key=True)
    number: int
    verdict: str
    reason: str
    run: str
    basis: str | None
    explanation: str


class Run(Table, table=True):
    """An evidence file. `state` is a hash of `inputs`, and `input_list` of their keys alone."""

    __tablename__ = "runs"
    __table_args__ = (Index("runs_of_checks", "check_id", "started"),)
    path: str = _make_foreign_key("files.path", primary_key=True)
    check_id: str
    started: str
    seed: str
    seconds: float
    volatile: str
    state: str = Field(index=True)
    input_list: str = Field(index=True)
    claims: list[str] = _make_json_field()
    inputs: dict[str, str] = _make_json_field()
    outputs: dict[str, str] = _make_json_field()
    summary: dict[str, Any] = _make_json_field()
    """The evidence without its inputs and its tables' data."""
    findings: list["Finding"] = Relationship()


class Audit(Table, table=True):
    """An audit file. The view `current_audits` has the one that applies to each check."""

    __tablename__ = "audits"
    path: str = _make_foreign_key("files.path", primary_key=True)
    check_id: str = Field(index=True)
    started: str
    status: str
    reason: str
    mutant_count: int
    killed_count: int
    crashed_count: int
    available_count: int
    survivors: list[dict[str, Any]] = _make_json_field()
    is_current: bool
    state: str
    input_list: str
    inputs: dict[str, str] = _make_json_field()


class Outcome(Table, table=True):
    """What one regime gave in one run."""

    __tablename__ = "outcomes"
    run: str = _make_foreign_key("runs.path", primary_key=True)
    regime: str = Field(primary_key=True)
    number: int
    verdict: str
    reason: str
    line: int
    seconds: float
    output: str


class Finding(Table, table=True):
    """One thing that a run recorded; evidence.model.Finding describes the columns."""

    __tablename__ = "findings"
    run: str = _make_foreign_key("runs.path", primary_key=True)
    regime: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    name: str
    kind: str
    verdict: str | None
    estimate: float | None
    low: float | None
    high: float | None
    target_low: float | None
    target_high: float | None
    draws: int | None
    level: float | None
    method: str
    approximate: bool
    note: str
    basis: str | None
    claim: str
    seed_count: int | None
    holds_count: int | None
    fails_count: int | None
    range_low: float | None
    range_high: float | None
    data: Any = _make_json_field()


# What SQLModel cannot declare. The full-text index is filled on demand, up to the body numbered `meta.indexed`.
EXTRA_SCHEMA = """
CREATE VIEW dependencies (entry, field, target, row, source, line) AS
    SELECT source, field, target, row, source, line FROM links
    WHERE field != 'cites' AND field IN (SELECT name FROM dependency_fields)
    UNION ALL
    SELECT target, 'answered_by', source, '', source, line FROM links
    WHERE field != 'cites' AND field = 'answers' AND target IN (SELECT id FROM entries WHERE kind = 'QUESTION');
CREATE VIEW answers (question, answer) AS
    SELECT target, source FROM links CROSS JOIN entries ON id = source
    WHERE field != 'cites' AND field = 'answers' AND retired = '';
CREATE VIEW questions (id, state) AS
    SELECT id, CASE
        WHEN lower(status) NOT IN ('', 'open') THEN status
        WHEN EXISTS (SELECT 1 FROM answers WHERE question = entries.id) THEN 'Answered'
        ELSE 'Open' END
    FROM entries WHERE kind = 'QUESTION';
CREATE VIEW open_questions AS SELECT entries.* FROM questions JOIN entries USING (id) WHERE state = 'Open';
CREATE VIEW current_audits AS SELECT * FROM audits WHERE is_current;
CREATE VIRTUAL TABLE full_text USING fts5(
    entry, title, text, content=bodies, content_rowid=number, tokenize='{tokenizer}'
);
-- Gathering 16 MB before each write, rather than 1 MB, nearly halves the time of a first search.
INSERT INTO full_text (full_text, rank) VALUES ('hashsize', 16000000);
CREATE TRIGGER delete_full_text AFTER DELETE ON bodies
WHEN old.number <= (SELECT CAST(value AS INTEGER) FROM meta WHERE key = 'indexed') BEGIN
    INSERT INTO full_text (full_text, rowid, entry, title, text)
    VALUES ('delete', old.number, old.entry, old.title, old.text);
END;
"""
