"""The result of `diff`."""

from dataclasses import dataclass
from typing import Literal

ChangeKind = Literal["added", "removed", "reworded", "verdict", "basis", "value", "risk", "check"]


@dataclass(frozen=True)
class Change:
    """One difference between two revisions. `before` or `after` is None if that revision has no such thing.

    | `change` | `id` | `before` and `after` |
    |---|---|---|
    | `added`, `removed`, `reworded` | a claim | its text |
    | `verdict`, `basis` | a claim | its verdict or basis |
    | `value` | a quoted finding, as `CHECK/NAME` | its estimate, `stale` or `error`, or the quote's text |
    | `risk` | an entry | the cause of its risk, such as `NOTE-002#C1 fails` |
    | `check` | a check | a target, the claims that it names, or its changed lines |
    """

    id: str
    change: ChangeKind
    before: str | float | None
    after: str | float | None
    detail: str = ""
    """A phrase that explains the change."""
    loosened: bool = False
    """Whether a check or a quote became easier to satisfy: a wider target, a higher level or a dropped finding."""


def format_value(value: str | float | None) -> str:
    """Return the `before` or `after` of a change as text."""
    return f"{value:.10g}" if isinstance(value, float | int) else value or ""
