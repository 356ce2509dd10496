"""Default IBP fits on raw public data: imputation error against `IterativeImputer`, and convergence.

OPENBLAS_NUM_THREADS=1 python benchmarks/bnpkit_imputation.py [--seeds N] [DATASET…]

A tenth of the cells are hidden. Errors are root mean squares in units of each column's standard deviation.
`IterativeImputer` gets standardised columns, and bnpkit gets raw ones.
"""

import argparse
import time
import warnings
from importlib import import_module
from typing import NamedTuple

import numpy as np

from bnpkit import IBP, ConvergenceWarning, LinearGaussian, fit, hold_out
from bnpkit.validation import Floats
from bnpkit_datasets import DEVELOPMENT_SETS, EVALUATION_SETS
from timing import show_target


class Result(NamedTuple):
    error: float
    peer_error: float
    is_converged: bool


def impute_with_peer(x: Floats, seed: int) -> Floats:
    import_module("sklearn.experimental.enable_iterative_imputer")
    imputer = import_module("sklearn.impute").IterativeImputer(random_state=seed)
    center, unit = np.nanmean(x, axis=0), np.nanstd(x, axis=0)
    with warnings.catch_warnings(action="ignore"):  # it warns if its ten rounds do not converge
        return np.asarray(imputer.fit_transform((x - center) / unit) * unit + center)


def measure_dataset(name: str, x: Floats, seed: int) -> Result:
    hidden, start = hold_out(x, 0.1, rng=seed), time.process_time()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        posterior = fit(IBP(), LinearGaussian(), hidden, rng=seed, threads=1, progress=False)
    seconds, summary = time.process_time() - start, posterior.summary().values()
    error, peer_error = (
        float(np.sqrt(np.mean(((predictions - x) / x.std(axis=0))[np.isnan(hidden)] ** 2)))
        for predictions in (posterior.predict(), impute_with_peer(hidden, seed))
    )
    print(
        f"{name:<14} seed {seed}: error {error:.3f} against {peer_error:.3f}; converged: {posterior.converged}; "
        f"R-hat {max(row.rhat for row in summary):.2f}, ESS {min(row.ess for row in summary):.0f}; "
        f"{posterior.schedule.sweeps:,} sweeps, {seconds:.0f} s",
        flush=True,
    )
    return Result(error, peer_error, posterior.converged)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("datasets", nargs="*")
    arguments = parser.parse_args()
    fit(IBP(), LinearGaussian(), hold_out(np.eye(8), rng=0), sweeps=2, diagnose=False)  # compilation is not timed
    for group, loaders in (("development", DEVELOPMENT_SETS), ("evaluation", EVALUATION_SETS)):
        tables = {name: load().x for name, load in loaders.items() if name in (arguments.datasets or loaders)}
        results = [measure_dataset(name, x, seed) for name, x in tables.items() for seed in range(arguments.seeds)]
        if results:
            error, peer_error, converged_fraction = np.mean(results, axis=0)
            show_target(f"{group} sets: mean error over IterativeImputer's", error / peer_error, at_most=1)
            show_target(f"{group} sets: fraction of default fits that converge", converged_fraction, at_least=0.75)


if __name__ == "__main__":
    main()
