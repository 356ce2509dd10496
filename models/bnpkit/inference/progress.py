"""The progress bar of `fit`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def show_progress(title: str, total: int, is_enabled: bool | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that sets the completed count of a progress bar on standard error.

    Args:
        title: The text before the bar.
        total: The count at which the bar is full.
        is_enabled: Whether to show the bar. If None, it is shown in a terminal or a notebook.
    """
    if is_enabled is None:
        is_enabled = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not is_enabled:
        yield lambda completed: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True) as progress_bar:
        task = progress_bar.add_task(title, total=total)
        yield lambda completed: progress_bar.update(task, completed=completed, refresh=True)
