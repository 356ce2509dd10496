"""The state of one check's audit: which mutants remain, and which status the results so far imply."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from claimbook.evidence.audit import AuditStatus, Trial
from claimbook.runner.mutation.mutant import Mutant
from claimbook.runner.mutation.selection import Selection
from claimbook.utils.formatting import format_count

DEFAULT_MUTANT_COUNT = 50
_SENSITIVE_SECONDS = 10.0


class Budget(NamedTuple):
    """How many mutants to run for each check."""

    mutant_count: int | None
    """None is no limit."""
    stops_early: bool
    """Whether a check that is known to be sensitive skips its remaining mutants once they prove slow."""


@dataclass
class AuditState:
    """The mutants of one check, and the trials that have finished."""

    selection: Selection
    budget: Budget
    trials: dict[str, Trial] = field(default_factory=dict)
    """By mutant id, including those of an earlier audit of the same inputs."""
    has_failure: bool = False
    has_holding_regime: bool = True
    seed_dependence: str = ""
    seconds: float = 0.0
    """The total duration of this audit's trials."""

    def __post_init__(self) -> None:
        mutants = self.selection.mutants[: self.budget.mutant_count]
        self.pending_mutants = deque(mutant for mutant in mutants if mutant.id not in self.trials)

    def pop_mutant(self) -> Mutant | None:
        """Return the next mutant to run, or None if no more are needed."""
        is_sensitive = self.has_failure or any(trial.result == "killed" for trial in self.trials.values())
        if not self.has_holding_regime or (
            self.budget.stops_early and is_sensitive and self.seconds > _SENSITIVE_SECONDS
        ):
            self.pending_mutants.clear()
        return self.pending_mutants.popleft() if self.pending_mutants else None

    def decide_status(self) -> tuple[AuditStatus, str]:
        """Return the status and its reason."""
        counts = Counter(trial.result for trial in self.trials.values())
        mutants = format_count(len(self.trials), "mutant")
        if self.seed_dependence:
            return "seed-dependent", self.seed_dependence
        if counts["killed"]:
            return "sensitive", f"{counts['killed']:,} of {mutants} killed"
        if self.has_failure:
            return "sensitive", "it already fails"
        if not self.has_holding_regime:
            return "incomplete", "it has no finding that holds or fails"
        if len(self.trials) < min(len(self.selection.mutants), DEFAULT_MUTANT_COUNT):
            return "incomplete", f"none of {mutants} was killed, but {len(self.selection.mutants):,} exist"
        if self.selection.unsupported_paths and not counts["survived"]:
            return "incomplete", f"{self.selection.unsupported_paths[0]} has a format or size that cannot be mutated"
        if not self.trials:
            return "insensitive", "it uses no code or data that could change its findings"
        if not counts["survived"]:
            return "insensitive", f"each of its {mutants} crashed or timed out, and none changed a finding"
        return "insensitive", f"none of {mutants} changed a verdict"
