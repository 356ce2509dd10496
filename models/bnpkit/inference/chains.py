"""Running chains on threads, so that no draw depends on the number of threads or on their timing."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from numpy.random import Generator

from bnpkit.inference.protocol import Draw, Sampler

# Compiled code cannot be interrupted, so one call covers at most this many data entries, or one sweep.
MAX_ENTRIES_PER_CALL = 200_000
# A sampler receives the warm-up's progress once per call.
MIN_WARMUP_CALLS = 50
# Chains are scheduled round-robin with this time slice, so that all have draws if the fit is interrupted.
TIME_SLICE_SECONDS = 0.1


@dataclass(frozen=True)
class Schedule:
    """The length of each chain. `sweeps` includes `warmup`; after that, a draw is kept every `thin` sweeps."""

    sweeps: int
    warmup: int
    thin: int

    def keeps_sweep(self, sweep: int) -> bool:
        """Return whether a draw is kept after `sweep` sweeps."""
        return sweep > self.warmup and (sweep - self.warmup) % self.thin == 0

    def extend(self, max_sweeps: int, max_draws: int) -> "Schedule":
        """Return a schedule half as long again, up to `max_sweeps`, that discards about its first fifth or more.

        Of the sweeps so far, it keeps a subset of those that this schedule keeps. Above `max_draws`, `thin` doubles.
        """
        sweeps = min(self.sweeps * 3 // 2, max_sweeps)
        warmup = self.warmup + max(sweeps // 5 - self.warmup, 0) // self.thin * self.thin
        return Schedule(sweeps, warmup, self.thin * (2 if (sweeps - warmup) // self.thin > max_draws else 1))


class Chain:
    """One chain's state, its random streams and the draws that it has kept."""

    def __init__(self, sampler: Sampler[Any], schedule: Schedule, rng: Generator) -> None:
        self.sampler, self.schedule = sampler, schedule
        # Recording has its own stream, so that thinning does not change the chain's path.
        self.rng, self.recording_rng = rng.spawn(2)
        self.state: Any = None
        self.sweep_count = 0
        self._draw_by_sweep: dict[int, Draw] = {}
        self._max_sweeps_per_call = max(1, MAX_ENTRIES_PER_CALL // sampler.x.size)

    @property
    def draws(self) -> list[Draw]:
        return list(self._draw_by_sweep.values())

    @property
    def is_finished(self) -> bool:
        return self.sweep_count >= self.schedule.sweeps

    def set_schedule(self, schedule: Schedule) -> None:
        """Continue under `schedule`, and drop the draws that it does not keep."""
        self.schedule = schedule
        self._draw_by_sweep = {
            sweep: draw for sweep, draw in self._draw_by_sweep.items() if schedule.keeps_sweep(sweep)
        }

    def advance(self) -> None:
        """Make one short call to the sampler, and record a draw if one is due."""
        sweeps, warmup, thin, completed = (
            self.schedule.sweeps,
            self.schedule.warmup,
            self.schedule.thin,
            self.sweep_count,
        )
        if completed == 0:
            self.state = self.sampler.start(self.rng)
        if completed < warmup:
            batch_size = min(self._max_sweeps_per_call, max(1, warmup // MIN_WARMUP_CALLS), warmup - completed)
            self.sampler.warm_up(self.rng, self.state, batch_size, completed / warmup)
        else:
            batch_size = min(self._max_sweeps_per_call, thin - (completed - warmup) % thin, sweeps - completed)
            self.sampler.sweep(self.rng, self.state, batch_size)
        self.sweep_count += batch_size
        if self.schedule.keeps_sweep(self.sweep_count):
            self.record_draw()

    def record_draw(self) -> None:
        """Keep a draw of the current state.

        Raises:
            FloatingPointError: If its joint density is NaN.
        """
        draw = self.sampler.draw(self.recording_rng, self.state)
        if math.isnan(draw.log_joint):
            raise FloatingPointError(f"the joint density is NaN after {self.sweep_count} sweeps, in {draw}")
        self._draw_by_sweep[self.sweep_count] = draw


def run_chains(chains: Sequence[Chain], thread_count: int, report_progress: Callable[[int], None]) -> None:
    """Run `chains` to the end of their schedules, and periodically pass their total sweeps to `report_progress`.

    Raises:
        KeyboardInterrupt: After Ctrl-C, once every thread has stopped.
    """
    queue, start_event, stop_event = deque(chains), threading.Event(), threading.Event()
    with ThreadPoolExecutor(thread_count, thread_name_prefix="bnpkit") as pool:
        workers = []
        try:
            for _ in range(thread_count):
                workers.append(pool.submit(_run_worker, queue, start_event, stop_event))
            start_event.set()  # not earlier: Ctrl-C inside `submit` can leave a thread that the pool does not join
            while wait(workers, TIME_SLICE_SECONDS, FIRST_EXCEPTION).not_done and not stop_event.is_set():
                report_progress(sum(chain.sweep_count for chain in chains))
        finally:
            stop_event.set()
            start_event.set()
    for worker in workers:
        worker.result()


def _run_worker(queue: deque[Chain], start_event: threading.Event, stop_event: threading.Event) -> None:
    start_event.wait()
    while not stop_event.is_set():
        try:
            chain = queue.popleft()
        except IndexError:
            return
        deadline = time.monotonic() + TIME_SLICE_SECONDS
        try:
            while not (chain.is_finished or stop_event.is_set() or time.monotonic() > deadline):
                chain.advance()
        except BaseException:
            stop_event.set()
            raise
        if not chain.is_finished:
            queue.append(chain)
