"""Open an executor, and run a changing set of tasks on it. Nothing here saves evidence."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from pathlib import Path
from threading import Event
from typing import Self

from claimbook.errors import UsageError
from claimbook.evidence.definition import CheckDefinition
from claimbook.fingerprints.current import Fingerprints
from claimbook.runner.local import LocalExecutor
from claimbook.runner.task import Executor, Report, Task

_IDLE_SECONDS = 0.25
_MAX_THREADS = 4096


def open_executor(
    root: Path,
    checks: Sequence[CheckDefinition],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    extra_paths: Sequence[str] = (),
) -> AbstractContextManager[Executor]:
    """Return a context manager for an executor of tasks of `checks`.

    Args:
        root: The record's root.
        jobs: The number of tasks to run at once. By default, one for each core or worker thread.
        scheduler: The address of a Dask scheduler. By default, tasks run on this machine.
        extra_paths: Files, relative to `root`, to send to a cluster besides code and declared inputs.

    Raises:
        UsageError: If `jobs` is below 1, or `scheduler` is no address.
        ClusterError: If the scheduler cannot be reached.
    """
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs must be at least 1, got {jobs}.")
    if scheduler is None:
        return LocalExecutor(Fingerprints(root), jobs)
    from claimbook.runner.cluster.client import connect_cluster

    return connect_cluster(Fingerprints(root, allows_absolute_paths=True), checks, scheduler, jobs, extra_paths)


class TaskQueue:
    """Runs tasks on `executor` in order. Leaving the context cancels those that are running, and waits for them."""

    def __init__(self, executor: Executor, tasks: Iterable[Task] = ()) -> None:
        self.cancelled_reports: list[tuple[Task, Report]] = []
        """After the context has been left, what the cancelled tasks had done."""
        self._executor = executor
        self._waiting = deque(tasks)
        self._running: dict[Future[Report], Task] = {}
        self._cancellation = Event()
        self._threads = ThreadPoolExecutor(_MAX_THREADS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cancellation.set()
        self._threads.shutdown()
        self.cancelled_reports = [
            (task, future.result()) for future, task in self._running.items() if not future.exception()
        ]

    def prepend_tasks(self, tasks: Sequence[Task]) -> None:
        """Run `tasks` before those that are waiting."""
        self._waiting.extendleft(reversed(tasks))

    def remove_tasks(self, predicate: Callable[[Task], bool]) -> int:
        """Drop the waiting tasks for which `predicate` is true, and return their number."""
        count = len(self._waiting)
        self._waiting = deque(task for task in self._waiting if not predicate(task))
        return count - len(self._waiting)

    def iter_reports(
        self, on_start: Callable[[Task], None] = lambda task: None, on_idle: Callable[[], None] = lambda: None
    ) -> Iterator[tuple[Task, Report]]:
        """Yield each task with its report as it ends. The callbacks are made on the calling thread.

        Args:
            on_start: Called before a task starts.
            on_idle: Called four times a second while no task ends.
        """
        while self._waiting or self._running:
            self._start_tasks(on_start)
            if not (finished := wait(self._running, _IDLE_SECONDS, FIRST_COMPLETED).done):
                on_idle()
            for future in finished:
                task, report = self._running.pop(future), future.result()
                # The freed slot is filled before the caller spends time on the report.
                if self._executor.count_slots() > 1:
                    self._start_tasks(on_start)
                yield task, report

    def _start_tasks(self, on_start: Callable[[Task], None]) -> None:
        while self._waiting and len(self._running) < self._executor.count_slots():
            on_start(task := self._waiting.popleft())
            self._running[self._threads.submit(self._executor.run_task, task, self._cancellation.is_set)] = task
