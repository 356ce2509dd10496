"""Show an audit's progress on standard error: a line for each check, and on a terminal a bar as well."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from claimbook.cli.output import print_stderr
from claimbook.database.audit_queries import AuditView
from claimbook.services.audit import AuditProgress
from claimbook.utils.formatting import format_count

if TYPE_CHECKING:
    import rich.progress

_LOG_INTERVAL_SECONDS = 10.0


class _Reporter(AuditProgress):
    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._bar: rich.progress.Progress | None = None
        self._check_count = self._finished_count = 0
        self._last_log_time = time.monotonic()

    def on_planned(self, checks: Sequence[str], reused_count: int) -> None:
        self._check_count = len(checks)
        print_stderr(
            f"Auditing {format_count(len(checks), 'check')}{f'; {reused_count:,} reused' * bool(reused_count)}."
        )
        if sys.stderr.isatty():
            from rich import console, progress

            text_column = progress.TextColumn("{task.description}", markup=False)
            columns = progress.BarColumn(20), progress.TimeElapsedColumn(), text_column
            bar = progress.Progress(
                *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._bar = self._stack.enter_context(bar)
            bar.add_task("", total=len(checks))

    def on_mutant_finished(self, check: str, finished_count: int, total_count: int) -> None:
        description = f"{check}: mutant {finished_count:,} of {total_count:,}"
        if self._bar:
            completed = self._finished_count + finished_count / total_count
            self._bar.update(self._bar.task_ids[0], completed=completed, description=description)
        elif time.monotonic() - self._last_log_time > _LOG_INTERVAL_SECONDS:
            self._last_log_time = time.monotonic()
            print_stderr(f"  {description}")

    def on_check_finished(self, audit: AuditView) -> None:
        self._finished_count += 1
        print_stderr(f"  {self._finished_count}/{self._check_count} {audit.check}: {audit.status}")


@contextmanager
def show_audit_progress() -> Iterator[AuditProgress]:
    """Yield a listener that prints the progress of an audit, and remove its bar afterwards."""
    with ExitStack() as stack:
        yield _Reporter(stack)
