"""The IBP's collapsed sampler: speed against sta-663-ibp, growth with N, recovery from a cold start, and larger data.

pip install sta-663-ibp        # the peer; without it, that comparison is skipped
OPENBLAS_NUM_THREADS=1 python benchmarks/bnpkit_ibp.py
"""

import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from bnpkit import IBP, LinearGaussian, fit, hold_out
from bnpkit.features.blocks import blocks
from bnpkit.features.compare import count_mismatched_columns, recovered
from bnpkit.validation import Bools, Floats
from timing import measure_median_seconds, show_target, show_time

COLD_SIZES = (100, 1_000, 10_000)
COLD_SEEDS = range(40)


def time_sweep(x: Floats, z: Bools) -> float:
    """One whole sweep from the true state: rows, column moves, weights, noise, scale and alpha."""
    rng, sampler, sweeps = (
        np.random.default_rng(0),
        IBP().sampler(LinearGaussian(columns="shared"), x, start=z),
        1 + 400_000 // x.size,
    )
    state = sampler.start(rng)
    return measure_median_seconds(lambda: sampler.sweep(rng, state, sweeps), min_seconds=0.3) / sweeps


def create_peer_sweeps() -> Callable[[], object] | None:
    """Ten of the peer's sweeps. It draws its own first Z, so its prior is replaced by the true state."""
    try:
        peer: Any = import_module("IBP_Sampler_Package.IBP_Sampler")
    except ImportError:
        return None
    data = blocks(100, rng=0)
    peer.IBP = lambda alpha, n: data.z.astype(float)
    return lambda: peer.sampler(data.x, 1, 10, 0.05, 0.5, 0.5, 1, 1, 4)


def measure_speed() -> None:
    seconds = {}
    for n in (100, 1_000, 10_000, 100_000):
        data = blocks(n, rng=0)
        seconds[n] = time_sweep(data.x, data.z)
        show_time(f"sweep, blocks, N = {n:,}", seconds[n])
        if n == 100 and (work := create_peer_sweeps()):
            show_time("sta-663-ibp's sweep, N = 100", peer_seconds := measure_median_seconds(work, repeats=3) / 10)
            show_target("times faster than sta-663-ibp", peer_seconds / seconds[n], at_least=1000)
        elif n == 100:
            print("sta-663-ibp is not installed, so it was not timed")
    show_target("time per row, N = 100,000 over N = 100", seconds[100_000] / seconds[100] / 1000, at_most=1.5)


def measure_recovery() -> None:
    """One chain a run, with `fit`'s other defaults."""
    total = 0
    for n in COLD_SIZES:
        recovered_count, start = 0, time.process_time()
        for seed in COLD_SEEDS:
            rng = np.random.default_rng([n, seed])
            data = blocks(n, rng)
            recovered_count += recovered(
                fit(IBP(), LinearGaussian(columns="shared"), data.x, chains=1, rng=rng, diagnose=False).best.z, data.z
            )
        show_time(
            f"cold fit, N = {n:,}: {recovered_count} of 40 recovered", (time.process_time() - start) / len(COLD_SEEDS)
        )
        total += recovered_count
    show_target("runs recovered, of 120", total, at_least=114)


def measure_larger_data() -> None:
    rng = np.random.default_rng(0)
    z = rng.random((1_000, 40)) < 0.2
    complete = rng.normal(z @ rng.normal(size=(40, 500)))
    for label, x in (("complete", complete), ("half missing", hold_out(complete, 0.5, rng=rng))):
        show_time(f"sweep, N = 1,000, D = 500, K = 40, {label}", time_sweep(x, z))
        start = time.process_time()
        best = fit(IBP(), LinearGaussian(columns="shared"), x, sweeps=100, chains=1, rng=rng, diagnose=False).best
        missed, extra = count_mismatched_columns(best.z, z)
        show_time(f"  cold fit of 100 sweeps: {missed} features missed, {extra} extra", time.process_time() - start)


if __name__ == "__main__":
    measure_speed()
    measure_recovery()
    measure_larger_data()
