"""Print the events of `serve`."""

import sys
from contextlib import AbstractContextManager

from claimbook.cli import reports
from claimbook.cli.output import print_stderr, print_stdout
from claimbook.cli.progress import show_progress
from claimbook.errors import ClaimbookError, Problem
from claimbook.services.serve import Watcher
from claimbook.services.verify import Progress, Verification
from claimbook.utils.formatting import format_count


class ServeReporter(Watcher):
    """Prints the site's URL and verdicts to stdout, and progress and new problems to stderr."""

    def __init__(self) -> None:
        self._printed_problems: set[Problem] = set()

    def on_ready(self, url: str) -> None:
        print_stdout(f"Site: {url}")
        print_stderr("Watching for changes. Ctrl-C stops.")

    def on_published(self, files: int, problems: list[Problem]) -> None:
        reports.print_problems([problem for problem in problems if problem not in self._printed_problems])
        self._printed_problems = set(problems)
        if files:
            print_stderr(f"Updated {format_count(files, 'file')}.")

    def track_verification(self) -> AbstractContextManager[Progress]:
        return show_progress()

    def on_verified(self, verification: Verification) -> None:
        if verification.ran:
            reports.print_verification(verification)
            sys.stdout.flush()

    def on_cancelled(self, check_ids: list[str]) -> None:
        print_stderr(f"Cancelled {', '.join(check_ids)}.")

    def on_failed(self, error: ClaimbookError) -> None:
        print_stderr(f"error: {error}")
