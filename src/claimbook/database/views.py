"""What queries return. With `--json`, commands print these same fields."""

from dataclasses import dataclass, field
from typing import Any

from claimbook.database.audit_queries import AuditView
from claimbook.evidence.model import Finding
from claimbook.verdicts.dependence import Risk


@dataclass(frozen=True, slots=True)
class EntryView:
    id: str
    kind: str
    title: str
    status: str
    path: str
    at_risk: bool


@dataclass(frozen=True, slots=True)
class SearchHit:
    id: str
    kind: str
    title: str
    snippet: str


@dataclass(frozen=True, slots=True)
class Dependent:
    """An entry that rests on something, `depth` steps away; `via` is what it rests on directly."""

    id: str
    kind: str
    title: str
    via: str
    depth: int


@dataclass(frozen=True, slots=True)
class ClaimView:
    id: str
    text: str
    strength: str
    support: str
    verdict: str
    reason: str
    regimes: dict[str, str]
    checks: list[str]
    at_risk: bool
    risk: Risk | None
    basis: str | None
    """The weakest basis among the findings that decide the verdict."""
    explanation: str
    """One sentence with the deciding number and its target."""
    status: str
    """The status of the claim's entry."""
    is_retired: bool
    """Whether that status is Rejected, Superseded or another that puts dependents at risk."""
    audit: str | None = None
    """The worst audit status among its checks, if any of them is audited."""
    dependents: int | None = None
    """How many entries rest on it; counted only when claims are ordered by that."""


@dataclass(frozen=True, slots=True)
class QuoteView:
    entry: str
    line: int
    text: str
    target: str
    status: str
    reason: str
    estimate: float | None


@dataclass(frozen=True, slots=True)
class LinkView:
    """The other end of a link. `title` is None if it is not in the record."""

    field: str
    id: str
    title: str | None


@dataclass(frozen=True, slots=True)
class NoteView:
    date: str
    title: str


@dataclass(frozen=True, slots=True)
class RegimeView:
    name: str
    verdict: str
    reason: str
    findings: list[Finding]
    output: str
    basis: str | None
    explanation: str


@dataclass(frozen=True, slots=True)
class CheckView:
    """A check with its findings. Those of a stale check are left out, since they do not describe the current code."""

    id: str
    path: str
    line: int
    doc: str
    state: str
    started: str | None
    volatile: str | None
    code: list[str]
    regimes: list[RegimeView]
    audit: AuditView | None = None


@dataclass(frozen=True, slots=True)
class Detail:
    """An entry, one claim of it, or a check (with the kind `CHECK`)."""

    id: str
    kind: str
    title: str
    path: str
    fields: dict[str, Any]
    claims: list[ClaimView]
    checks: list[CheckView]
    risk: Risk | None = None
    sections: list[str] = field(default_factory=list)
    notes: list[NoteView] = field(default_factory=list)
    quotes: list[QuoteView] = field(default_factory=list)
    links: list[LinkView] = field(default_factory=list)
    backlinks: list[LinkView] = field(default_factory=list)
    text: str = ""
    """An entry's Markdown, or a check's docstring."""


@dataclass(frozen=True, slots=True)
class QueryResult:
    """The result of a user's SQL."""

    columns: list[str]
    rows: list[tuple[Any, ...]]
