"""Bulk work on several cores, with the garbage collector disabled."""

import gc
import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def count_cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def disable_gc() -> Iterator[None]:
    """Disable the garbage collector. A large record allocates millions of small objects and almost no cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def map_batches(work: Callable[[Sequence[Item]], Result], items: Sequence[Item], size: int = 100) -> Iterator[Result]:
    """Yield `work(batch)` for each batch of `items`, in order, with only a few results in memory at a time.

    Large jobs run in forked processes, so `work` must not use the caller's database connection.
    """
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    worker_count = min(count_cores(), len(batches) // 2, 8)
    if worker_count < 2:
        yield from map(work, batches)
        return

    from concurrent.futures import Future, ProcessPoolExecutor
    from multiprocessing import get_context

    with ProcessPoolExecutor(worker_count, get_context("fork"), _prepare_worker) as pool:
        running: deque[Future[Result]] = deque()
        for batch in batches:
            running.append(pool.submit(work, batch))
            if len(running) > 3 * worker_count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _prepare_worker() -> None:
    """Ignore SIGINT, which the parent handles, and exit when the parent does."""
    from multiprocessing import parent_process
    from threading import Thread

    def exit_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()
    Thread(target=exit_with_parent, daemon=True).start()
