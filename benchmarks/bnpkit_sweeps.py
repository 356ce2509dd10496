"""CPU time of one sweep of every model, beside the first release's on the same model and data.

OPENBLAS_NUM_THREADS=1 python benchmarks/bnpkit_sweeps.py [--baseline PYTHON] [--rounds N]

PYTHON is an interpreter with the first release of bnpkit. The two alternate, and each reports its fastest round.
"""

import argparse
import inspect
import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import bnpkit
from bnpkit.features.blocks import COMBINATIONS, blocks
from timing import measure_median_seconds, show_target, show_time

WARMUP_SWEEPS, BATCH_SWEEPS = 30, 10


def create_samplers() -> Iterator[tuple[str, Any]]:
    """Yield a label and a sampler for each model, using only calls that the first release has too."""
    rng, diagonal = np.random.default_rng(0), bnpkit.Gaussian(dof=4)
    options: Any = {"columns": "shared"} if "columns" in inspect.signature(bnpkit.LinearGaussian).parameters else {}
    shared = bnpkit.LinearGaussian(**options)

    centers = 6 * np.array([[0, 0], [1, 1], [-1, 1], [1, -1], [-1, -1]])
    points = rng.normal(centers[np.arange(1000) // 100 % 5])
    yield "CRP, 1,000 × 2", bnpkit.CRP().sampler(diagonal, points)
    yield "ddCRP, window 20, 1,000 × 2", bnpkit.DDCRP(decay=bnpkit.WindowDecay(20)).sampler(diagonal, points)

    images = blocks(1000, rng=0)
    yield "IBP, 1,000 × 36", bnpkit.IBP().sampler(shared, images.x, start=images.z)
    z = rng.random((1000, 40)) < 0.2
    yield "IBP, 1,000 × 500", bnpkit.IBP().sampler(shared, rng.normal(z @ rng.normal(size=(40, 500))), start=z)

    images = blocks(700, rng=0, combinations=COMBINATIONS)
    for prior in (bnpkit.DPIBP(), bnpkit.IBPIBP(), bnpkit.NoisyOrIBP(), bnpkit.InhibitoryIBP()):
        yield f"{type(prior).__name__}, 700 × 36", prior.sampler(shared, images.x, start=images.z)

    z = np.cumsum(rng.random((1000, 8)) < 0.03, axis=0) % 2 == 1
    x = rng.normal(z @ rng.normal(size=(8, 64)), 0.5)
    yield "MarkovIBP, 1,000 × 64", bnpkit.MarkovIBP().sampler(shared, x, start=z)
    x, options = x[:100], {"covariates": np.arange(100), "truncation": 20, "start": z[:100]}
    yield "dependent, collapsed, 100 × 64", bnpkit.DependentIBP(regime="collapsed").sampler(shared, x, **options)

    phases = rng.uniform(0, 2 * np.pi, 8) + rng.normal(0, 0.7, (20, 8))
    z = np.sin(np.arange(40)[:, None, None] / 3 + phases) > 0.5
    x = rng.normal(z @ rng.normal(size=(8, 64)), 0.5)
    options = {"covariates": np.arange(40), "truncation": 20, "start": z}
    for regime in ("exchangeable", "hierarchical"):
        yield f"dependent, {regime}, 40 × 20 × 64", bnpkit.DependentIBP(regime=regime).sampler(shared, x, **options)


def measure_sweep(sampler: Any) -> float:
    rng = np.random.default_rng(0)
    state = sampler.start(rng)
    sampler.warm_up(rng, state, WARMUP_SWEEPS, 0.0)
    return measure_median_seconds(partial(sampler.sweep, rng, state, BATCH_SWEEPS), repeats=3) / BATCH_SWEEPS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--baseline", metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true", help="print one round of this interpreter's times as JSON")
    arguments, targets = parser.parse_args(), []
    if arguments.json:
        print(json.dumps({label: measure_sweep(sampler) for label, sampler in create_samplers()}))
        return
    pythons = [sys.executable, *filter(None, [arguments.baseline])]
    rounds = [
        [json.loads(subprocess.check_output([python, "-B", __file__, "--json"])) for python in pythons]
        for _ in range(arguments.rounds)
    ]
    for label in rounds[0][0]:
        seconds, *baseline_seconds = np.min([[times[label] for times in results] for results in rounds], axis=0)
        show_time(label, seconds)
        for baseline in baseline_seconds:
            targets.append(show_target(f"  ratio to {baseline * 1e3:.2f} ms", seconds / baseline, at_most=1))
    sys.exit(not all(targets))


if __name__ == "__main__":
    main()
