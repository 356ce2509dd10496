"""Two chains on two threads against one after the other, by the wall clock. It needs two idle cores.

OPENBLAS_NUM_THREADS=1 python benchmarks/bnpkit_threads.py [NAME …]
"""

import statistics
import sys
import time
from collections.abc import Callable

from bnpkit import CRP, DPIBP, IBP, LinearGaussian, NoisyOrIBP, fit
from bnpkit.features.blocks import COMBINATIONS, blocks
from bnpkit_dynamic import Problem, create_problem
from bnpkit_partitions import DIAGONAL, WINDOW, make_clusters
from timing import show_target

PAIRS = 7
PROBLEMS: dict[str, Callable[[], Problem]] = {
    "CRP": lambda: (CRP(), make_clusters(10_000), {"sweeps": 300}),
    "ddCRP": lambda: (WINDOW, make_clusters(10_000), {"sweeps": 300}),
    "IBP": lambda: (IBP(), blocks(1000, rng=0).x, {}),
    "dependent": lambda: create_problem("exchangeable", 40, 20),
    "Markov": lambda: create_problem("markov", 1000, 1),
    "DP-IBP": lambda: (DPIBP(), blocks(700, rng=0, combinations=COMBINATIONS).x, {}),
    "noisy-or": lambda: (NoisyOrIBP(), blocks(700, rng=0, combinations=COMBINATIONS).x, {}),
}


def report_speedup(name: str) -> bool:
    prior, x, options = PROBLEMS[name]()
    likelihood = DIAGONAL if name.endswith("CRP") else LinearGaussian()

    def measure_seconds(threads: int) -> float:
        start = time.perf_counter()
        fit(prior, likelihood, x, chains=2, threads=threads, diagnose=False, progress=False, rng=0, **options)
        return time.perf_counter() - start

    measure_seconds(1)  # so that compilation is not timed
    pairs = [(measure_seconds(1), measure_seconds(2)) for _ in range(PAIRS)]
    speedups, serial_seconds = [one / two for one, two in pairs], statistics.median(one for one, _ in pairs)
    label = f"{name}: {serial_seconds:.2f} s on one thread; gain on two ({min(speedups):.2f} to {max(speedups):.2f})"
    return show_target(label, statistics.median(speedups), at_least=1.8)


if __name__ == "__main__":
    sys.exit(not all(list(map(report_speedup, sys.argv[1:] or PROBLEMS))))
