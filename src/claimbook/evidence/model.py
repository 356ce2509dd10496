"""The data that one run of a check stores."""

from dataclasses import dataclass, field
from typing import Any, Literal

FORMAT = 2
"""The version of the evidence format that is written. Every earlier version is still read."""

Decision = Literal["holds", "fails", "inconclusive"]
FindingKind = Literal["expect", "value", "mean", "paired", "distribution", "bootstrap", "example", "figure", "table"]
Basis = Literal["exact", "guaranteed", "approximate", "replicated", "single-run"]
"""The kind of evidence behind a verdict, strongest first."""


@dataclass(frozen=True)
class Finding:
    """One result that a check recorded. Without a target it has no verdict, and only supplies a value."""

    name: str
    kind: FindingKind
    verdict: Decision | None = None
    estimate: float | None = None
    low: float | None = None
    """With `high`, the interval. Both equal `estimate` for an exact value, and None is unbounded."""
    high: float | None = None
    target_low: float | None = None
    target_high: float | None = None
    draws: int | None = None
    level: float | None = None
    method: str = ""
    approximate: bool = False
    note: str = ""
    data: Any = None
    """A figure's SVG file, as a path from the record's root, or a table's `{"columns": […], "rows": [[…]]}`."""
    basis: Basis | None = None
    """None for a figure or a table, and in format 1."""
    claim: str = ""
    """The one claim that this finding decides, as the check spells it. If empty, it decides all the check's claims."""
    randomness: tuple[str, ...] = ()
    """The sources of randomness consumed before it was recorded: "seeded", "fixed" or "unobserved"."""
    seed_count: int | None = None
    """The number of seeds under which it was replicated. This and the next four fields are None without replicates."""
    holds_count: int | None = None
    fails_count: int | None = None
    range_low: float | None = None
    """With `range_high`, the range of the estimate over the seeds."""
    range_high: float | None = None


@dataclass(frozen=True)
class Outcome:
    """The findings of one regime. `regime` is "" for a check without regimes."""

    regime: str
    findings: tuple[Finding, ...] = ()
    error: str = ""
    """One line with the cause, if the check raised, crashed, timed out or gave NaN."""
    line: int = 0
    """The line of the check's file at which it raised, or 0 if unknown."""
    output: str = ""
    """After an error, the end of the traceback and of the printed output."""
    seconds: float = 0.0


@dataclass(frozen=True)
class Evidence:
    """One run of a check, in all its regimes."""

    check: str
    claims: tuple[str, ...]
    seed: int
    started: str
    """The start time in UTC, in ISO 8601 with microseconds, so that runs sort by it."""
    outcomes: tuple[Outcome, ...]
    inputs: dict[str, str] = field(default_factory=dict)
    """The fingerprint of each input, by a key such as `code:models/kettle.py` or `package:numpy`."""
    volatile: str = ""
    """The reason why this run cannot be reused, if there is one."""
    wordings: dict[str, str] = field(default_factory=dict)
    """The hash of the confirmed wording of each claim at the time of the run, by the claim's address."""
    outputs: dict[str, str] = field(default_factory=dict)
    """The content hash of each file that the run wrote, by its `file:` key."""
    randomness: str = ""
    """`seeded`, `fixed` or `unobserved` if the content of those files may be random."""
    format: int = FORMAT
