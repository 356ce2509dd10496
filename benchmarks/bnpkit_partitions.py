"""Speed of the CRP and ddCRP mixtures beside pylace, and of `fit` itself.

python benchmarks/bnpkit_partitions.py [--pylace PYTHON]

PYTHON is an interpreter that has pylace. Without it, the targets that are ratios to pylace are skipped.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tracemalloc
from typing import Any

import numpy as np

from bnpkit import CRP, DDCRP, DirichletMultinomial, Euclidean, Gaussian, WindowDecay, fit, hold_out
from bnpkit.inference.protocol import Prior
from bnpkit.validation import Floats
from timing import measure_median_seconds, show_target, show_time

WINDOW = DDCRP(decay=WindowDecay(20))
DIAGONAL = Gaussian(covariance="diagonal")

# pylace is timed on moving rows alone, from a state after a warm-up. bnpkit's sweeps also update their parameters.
PYLACE = """
import json, statistics, sys, time
import lace, pandas
frame = pandas.DataFrame(json.load(sys.stdin), columns=["a", "b"]).rename_axis("ID")
engine = lace.Engine.from_df(frame, n_states=1, rng_seed=0, flat_columns=True)
step = lace.StateTransition
gibbs, slices = (step.row_assignment(kernel) for kernel in (lace.RowKernel.gibbs(), lace.RowKernel.slice()))
engine.update(300, transitions=[gibbs, step.feature_priors(), step.view_prior_process_params()], quiet=True)
def seconds(move):
    start = time.process_time()
    engine.update(500, transitions=[move], quiet=True)
    return (time.process_time() - start) / 500
times = [statistics.median(seconds(move) for _ in range(5)) for move in (gibbs, slices)]
print(json.dumps([*times, len(set(engine.row_assignments(0)[0]))]))
"""


def make_clusters(n: int, spacing: float = 6) -> Floats:
    """Points in the plane from five Gaussians of unit variance, in runs of 100."""
    centers = spacing * np.array([[0, 0], [1, 1], [-1, 1], [1, -1], [-1, -1]])
    return np.asarray(centers[np.arange(n) // 100 % 5] + np.random.default_rng(0).normal(size=(n, 2)))


def time_sweep(label: str, prior: Prior, likelihood: object, x: Floats, *, warmup: int = 50, **options: Any) -> float:
    """Show and return the time of a sweep after a warm-up from a cold start."""
    sampler, rng = prior.sampler(likelihood, x, **options), np.random.default_rng(0)
    state, batch = sampler.start(rng), 50 if x.size <= 2000 else 1
    for index in range(warmup):
        sampler.warm_up(rng, state, 1, index / warmup)
    seconds = measure_median_seconds(lambda: sampler.sweep(rng, state, batch), min_seconds=0.2) / batch
    show_time(f"{label} ({sampler.draw(rng, state).n_clusters} clusters)", seconds)
    return seconds


def compare_with_pylace(python: str | None, spacing: float) -> list[bool]:
    x, line = make_clusters(1000, spacing), Euclidean(np.arange(1000))
    print(f"Five clusters, N = 1,000, centres {spacing:g} apart in each column")
    crp = time_sweep("CRP", CRP(), DIAGONAL, x, warmup=300)
    time_sweep("CRP, full covariance", CRP(), Gaussian(), x, warmup=300)
    window = time_sweep("ddCRP, window 20", WINDOW, DIAGONAL, x)
    bidirectional = time_sweep("ddCRP, window 20 both ways", WINDOW, DIAGONAL, x, distances=line)
    time_sweep("ddCRP, learned exponential decay, all 499,500 links", DDCRP(), DIAGONAL, x)
    if python is None:
        return []
    environment = os.environ | {"RAYON_NUM_THREADS": "1"}
    output = subprocess.check_output([python, "-c", PYLACE], input=json.dumps(x.tolist()), text=True, env=environment)
    gibbs, slices, tables = json.loads(output)
    show_time("pylace, Gibbs", gibbs)
    show_time(f"pylace, slice ({tables} clusters)", slices)
    return [
        show_target("pylace Gibbs / CRP", gibbs / crp, at_least=2),
        show_target("pylace slice / CRP", slices / crp, at_least=1),
        show_target("ddCRP window / pylace Gibbs", window / gibbs, at_most=3),
        show_target("ddCRP window both ways / pylace Gibbs", bidirectional / gibbs, at_most=3),
    ]


def measure_scaling() -> list[bool]:
    time_sweep("CRP, N = 100,000", CRP(), DIAGONAL, make_clusters(100_000))
    times, peaks = [], []
    for n in (1000, 10_000, 100_000):
        times.append(time_sweep(f"ddCRP, window 20, N = {n:,}", WINDOW, DIAGONAL, make_clusters(n), warmup=20) / n)
        tracemalloc.start()
        fit(WINDOW, DIAGONAL, make_clusters(n), sweeps=2, chains=1, diagnose=False, rng=0)
        peaks.append(tracemalloc.get_traced_memory()[1] / n)
        tracemalloc.stop()
    blob = np.random.default_rng(0).normal(size=(100_000, 2))
    time_sweep("ddCRP, window 20, N = 100,000 from one Gaussian", WINDOW, DIAGONAL, blob, warmup=20)
    print(f"peak bytes per row: {', '.join(f'{peak:.0f}' for peak in peaks)}")
    return [
        show_target("ddCRP time per row, N = 100,000 / N = 1,000", times[-1] / times[0], at_most=1.5),
        show_target("ddCRP memory per row, N = 100,000 / N = 1,000", peaks[-1] / peaks[0], at_most=1.5),
    ]


def measure_wide_data() -> None:
    rng, labels = np.random.default_rng(0), np.arange(2000) // 50
    x = rng.normal(size=(40, 500))[labels] + rng.normal(size=(2000, 500))
    text = rng.multinomial(100, rng.dirichlet(np.full(2000, 0.1), 40)[labels]).astype(float)
    for name, prior in (("CRP", CRP()), ("ddCRP", WINDOW)):
        time_sweep(f"{name}, N = 2,000, D = 500, K = 40", prior, DIAGONAL, x, warmup=15)
        time_sweep(f"{name}, the same, half missing", prior, DIAGONAL, hold_out(x, 0.5, rng=0), warmup=15)
        time_sweep(f"{name}, 2,000 texts of 100 words out of 2,000", prior, DirichletMultinomial(), text, warmup=15)


def measure_startup() -> list[bool]:
    def measure_seconds(call: str) -> float:
        script = f"import time, bnpkit; bnpkit.{call}; print(time.process_time())"
        return statistics.median(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3))

    calls = ("CRP(1).sample(100)", "DDCRP(1, lambda d: d < 20).sample(100)")
    return [show_target(f"seconds from start to {call}", measure_seconds(call), at_most=1) for call in calls]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pylace", metavar="PYTHON")
    python = parser.parse_args().pylace
    results = compare_with_pylace(python, 6) + measure_scaling() + measure_startup()
    print("Other data, on which the targets are shown but not required")
    compare_with_pylace(python, 3)
    measure_wide_data()
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
