"""How every benchmark times its work and reports its targets."""

import statistics
import time
from collections.abc import Callable


def measure_median_seconds(
    work: Callable[[], object],
    *,
    repeats: int = 5,
    min_seconds: float = 0.05,
    clock: Callable[[], float] = time.process_time,
) -> float:
    """Return the median CPU time of one call to `work`, over `repeats` batches of at least `min_seconds` each.

    A first call is left out, so that compilation is. To time threads, pass `clock=time.perf_counter`.
    """
    work()
    times = []
    for _ in range(repeats):
        calls, start = 0, clock()
        while (elapsed := clock() - start) < min_seconds or not calls:
            work()
            calls += 1
        times.append(elapsed / calls)
    return statistics.median(times)


def show_time(label: str, seconds: float) -> None:
    """Print one time, in a unit that suits it."""
    scale, unit = (1.0, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    print(f"{label:<68} {seconds * scale:9.2f} {unit}", flush=True)


def show_target(label: str, value: float, *, at_least: float | None = None, at_most: float | None = None) -> bool:
    """Print a figure beside its target, and return whether the target holds."""
    holds = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    target = " and ".join(f"{sign} {bound:g}" for sign, bound in (("≥", at_least), ("≤", at_most)) if bound is not None)
    print(f"{label:<68} {value:9.2f}    target {target}: {'holds' if holds else 'MISSED'}", flush=True)
    return holds
