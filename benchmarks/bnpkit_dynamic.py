"""The dependent and Markov IBPs: `python benchmarks/bnpkit_dynamic.py [prior] [fits] [growth] [recovery]`."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from bnpkit import DependentIBP, LinearGaussian, MarkovIBP, SquaredExponential, fit
from bnpkit.features.compare import recovered
from bnpkit.inference.diagnostics import effective_size
from bnpkit.validation import Bools, Floats, Ints
from timing import measure_median_seconds, show_target, show_time

Problem = tuple[Any, Floats, dict[str, Any]]  # a prior, data, and options for `fit`
RECOVERY_SEEDS = range(100, 120)


def count_features_with_numpy(rng: Generator, shared_variance: float, draws: int) -> Ints:
    """The peer: occupied columns for 12 rows and α = 3, vectorised over 60 sticks."""
    sticks = np.cumprod(rng.random((draws, 60)) ** (1 / 3), axis=1)
    least = rng.standard_normal((12, draws, 60)).min(axis=0)
    if shared_variance:
        least += np.sqrt(shared_variance) * rng.standard_normal((draws, 60))
    return np.asarray((least < np.sqrt(1 + shared_variance) * ndtri(sticks)).sum(axis=1))


def measure_prior() -> None:
    rng, draws = np.random.default_rng(0), 4000
    for shared in (0.0, 1.0, 4.0):
        own_seconds = measure_median_seconds(
            partial(DependentIBP(3, shared_variance=shared).count_features, 12, draws, rng)
        )
        peer_seconds = measure_median_seconds(partial(count_features_with_numpy, rng, shared, draws))
        show_time(f"count of occupied features, N = 12, Σ = {shared:g}: a draw", own_seconds / draws)
        show_target("  times faster than NumPy over 60 sticks", peer_seconds / own_seconds, at_least=10)


def simulate_data(
    rng: Generator, model: str, steps: int, items: int, features: int = 8, dimensions: int = 64, missing: float = 0
) -> tuple[Bools, Floats]:
    """Z and data. The length scale is a sixteenth of the steps, weights are standard normal, and the noise is 0.5."""
    regime: Any = "collapsed" if model == "markov" else model
    shared = 0 if regime == "collapsed" else 1
    truth = DependentIBP(regime=regime, shared_variance=shared, kernel=SquaredExponential(steps / 16))
    z = truth.sample_columns(np.full(features, 0.3), items, np.arange(steps), rng).transpose(1, 2, 0)
    x = rng.normal(z @ rng.standard_normal((features, dimensions)), 0.5)
    x[rng.random(x.shape) < missing] = np.nan
    return z, x


def create_problem(model: Any, *sizes: Any) -> Problem:
    z, x = simulate_data(np.random.default_rng(0), model, *sizes)
    if model == "markov":
        return MarkovIBP(), x[:, 0], {}
    return DependentIBP(regime=model), x, {"covariates": np.arange(len(x)), "truncation": 2 * z.shape[2] + 4}


def measure_fits() -> None:
    """Four chains of 500 sweeps at the papers' sizes, search for a start included."""
    for model, steps, items in (
        ("exchangeable", 40, 20),
        ("hierarchical", 40, 20),
        ("collapsed", 100, 1),
        ("markov", 100, 1),
    ):
        prior, x, options = create_problem(model, steps, items)
        run = partial(
            fit, prior, LinearGaussian(columns="shared"), x, threads=1, rng=0, diagnose=False, progress=False, **options
        )
        run(sweeps=4, chains=1)
        start = time.process_time()
        posterior = run()
        seconds = time.process_time() - start
        show_time(f"{model}, {steps} steps × {items}: a default fit", seconds)
        traces = {name: posterior.trace(name) for name in ("log_joint", "noise", "alpha")}
        if model != "markov":
            traces["length scale"] = np.array([[draw.length_scales[0] for draw in chain] for chain in posterior.chains])
        rates = ", ".join(f"{name} {effective_size(trace) / seconds:.1f}" for name, trace in traces.items())
        print(f"  {posterior.best.n_features} features of 8; effective samples a second: {rates}")


def measure_growth() -> None:
    """One sweep, after 30 to warm up."""
    sizes: list[tuple[Any, ...]] = [
        *((model, 40, items) for model in ("exchangeable", "hierarchical") for items in (5, 50, 500)),
        *((model, steps, 1) for model in ("collapsed", "markov") for steps in (100, 1000, 10_000)),
        *((model, 1000, 1, 40, 500, 0.5) for model in ("exchangeable", "markov")),
    ]
    for model, steps, items, *rest in sizes:
        prior, x, options = create_problem(model, steps, items, *rest)
        sampler, rng = prior.sampler(LinearGaussian(columns="shared"), x, **options), np.random.default_rng(0)
        state = sampler.start(rng)
        sampler.warm_up(rng, state, 30, 0.0)
        label = f"{model}, {steps:,} steps × {items}" + ", K = 40, D = 500, half missing" * bool(rest)
        show_time(f"{label}: a sweep", measure_median_seconds(partial(sampler.sweep, rng, state, 5), repeats=3) / 5)


def measure_recovery() -> None:
    """How often one short chain of the Markov IBP finds the true features from a cold start."""
    for steps, features, dimensions, missing in (
        (100, 8, 64, 0),
        (1000, 8, 64, 0),
        (1000, 8, 64, 0.3),
        (1000, 16, 100, 0),
    ):
        recovered_count = 0
        for seed in RECOVERY_SEEDS:
            rng = np.random.default_rng(seed)
            z, x = (part[:, 0] for part in simulate_data(rng, "markov", steps, 1, features, dimensions, missing))
            best = fit(
                MarkovIBP(), LinearGaussian(columns="shared"), x, sweeps=60, chains=1, rng=rng, diagnose=False
            ).best
            recovered_count += recovered(best.z, z[:, z.any(axis=0)])
        label = f"{steps:,} steps, K = {features}, D = {dimensions}, {missing:.0%} missing"
        print(f"{label}: {recovered_count} of {len(RECOVERY_SEEDS)} recovered")


PARTS: dict[str, Callable[[], None]] = {
    "prior": measure_prior,
    "fits": measure_fits,
    "growth": measure_growth,
    "recovery": measure_recovery,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
