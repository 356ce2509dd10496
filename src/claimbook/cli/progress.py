"""Show checks as they run: a line for each with the count and the time left, and on a terminal a bar as well."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from claimbook.cli.output import print_stderr
from claimbook.evidence.definition import CheckDefinition
from claimbook.evidence.model import Evidence
from claimbook.services.verify import BLOCKED_MESSAGE, Progress
from claimbook.utils.formatting import format_count
from claimbook.utils.parallel import count_cores
from claimbook.verdicts.rules import combine_results, evaluate_outcome

if TYPE_CHECKING:
    import rich.progress


class TimeEstimator:
    """Estimates the time left from how long each check took before, and from how long those that ended took now."""

    def __init__(self, checks: list[str], previous_durations: dict[str, float]) -> None:
        self._previous_durations = previous_durations
        self._pending: dict[str, float | None] = dict.fromkeys(checks)
        self._finished_seconds: list[float] = []
        self._max_running_count = 0

    def add_check(self, check: str) -> None:
        """Add a check that has yet to start."""
        self._pending[check] = None

    def mark_started(self, check: str, now: float) -> None:
        """Record that `check` started at the time `now`."""
        self._pending[check] = now
        self._max_running_count = max(
            self._max_running_count, sum(start is not None for start in self._pending.values())
        )

    def mark_finished(self, check: str, seconds: float) -> None:
        """Record that `check` has ended, after `seconds` in all its tasks."""
        self._pending.pop(check, None)
        self._finished_seconds.append(seconds)

    def estimate_seconds(self, now: float) -> float | None:
        """Return the seconds left at the time `now`, or None if no duration is known yet."""
        known = self._finished_seconds or [
            self._previous_durations[check] for check in self._pending if check in self._previous_durations
        ]
        if not known:
            return None
        default = sum(known) / len(known)
        remaining = (
            max(self._previous_durations.get(check, default) - (0 if start is None else now - start), 0)
            for check, start in self._pending.items()
        )
        return sum(remaining) / max(min(self._max_running_count or count_cores(), len(self._pending)), 1)


class _TerminalProgress(Progress):
    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._bar: rich.progress.Progress | None = None
        self._reasons: dict[str, str] = {}
        self._estimator = TimeEstimator([], {})
        self._running: dict[str, None] = {}
        self._finished: set[str] = set()

    def on_blocked(self) -> None:
        print_stderr(BLOCKED_MESSAGE)

    def on_published(self, index: Path) -> None:
        print_stderr(f"Site: {index} (updated as checks finish)")

    def on_planned(self, reasons: dict[str, str]) -> None:
        self._reasons, self._finished = reasons, set()
        print_stderr(f"Running {format_count(len(reasons), 'check')}.")
        if sys.stderr.isatty() and not self._bar:
            self._bar = self._stack.enter_context(_create_bar())
            self._bar.add_task("", total=len(reasons))

    def on_estimated(self, durations: dict[str, float]) -> None:
        self._estimator = TimeEstimator(list(self._reasons), durations)

    def on_added(self, check: CheckDefinition, reason: str) -> None:
        self._reasons[check.id] = reason
        self._finished.discard(check.id)
        self._running.pop(check.id, None)
        self._estimator.add_check(check.id)

    def on_started(self, check: CheckDefinition, regime: str) -> None:
        if check.id not in self._running:
            self._running[check.id] = None
            self._estimator.mark_started(check.id, time.monotonic())
            print_stderr(f"  start {check.id}: {self._reasons[check.id]}")
            self._update_bar()

    def on_finished(self, run: Evidence) -> None:
        seconds = sum(outcome.seconds for outcome in run.outcomes)
        self._running.pop(run.check, None)
        self._finished.add(run.check)
        self._estimator.mark_finished(run.check, seconds)
        verdict, _ = combine_results(evaluate_outcome(outcome, has_claims=bool(run.claims)) for outcome in run.outcomes)
        word = "done" if verdict == "holds" and not run.claims else verdict
        count = f"{len(self._finished)}/{len(self._reasons)}"
        print_stderr(
            ", ".join(filter(None, [f"  {count} {run.check}: {word} in {seconds:.1f} s", self._describe_time_left()]))
        )
        self._update_bar()

    def on_waiting(self) -> None:
        self._update_bar()

    def _describe_time_left(self) -> str:
        seconds = self._estimator.estimate_seconds(time.monotonic())
        if seconds is None or len(self._finished) == len(self._reasons):
            return ""
        return f"about {seconds / 60:.0f} min left" if seconds >= 90 else f"about {max(seconds, 1):.0f} s left"

    def _update_bar(self) -> None:
        if self._bar:
            description = "; ".join(filter(None, [self._describe_time_left(), ", ".join(self._running)]))
            self._bar.update(
                self._bar.task_ids[0], total=len(self._reasons), completed=len(self._finished), description=description
            )


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Yield a listener that prints the progress of a verification to standard error."""
    with ExitStack() as stack:
        yield _TerminalProgress(stack)


def _create_bar() -> "rich.progress.Progress":
    from rich import console, progress

    columns = (
        progress.BarColumn(20),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    return progress.Progress(*columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False)
