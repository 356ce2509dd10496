"""The correlated models on the blocks in nine combinations: effective samples per second, and growth with N.

OPENBLAS_NUM_THREADS=1 python benchmarks/bnpkit_correlated.py
"""

import time

import numpy as np

from bnpkit import DPIBP, IBPIBP, InhibitoryIBP, LinearGaussian, NoisyOrIBP, fit
from bnpkit.correlated.prior import CategoryPrior
from bnpkit.features.blocks import COMBINATIONS, blocks
from bnpkit.features.compare import recovered
from timing import measure_median_seconds, show_target, show_time


def time_sweep(prior: CategoryPrior, n: int) -> float:
    data, rng = blocks(n, rng=0, combinations=COMBINATIONS), np.random.default_rng(0)
    sampler = prior.sampler(LinearGaussian(columns="shared"), data.x, start=data.z)
    state = sampler.start(rng)
    sampler.sweep(rng, state, 20)
    return measure_median_seconds(lambda: sampler.sweep(rng, state, 1))


def measure_prior(prior: CategoryPrior) -> None:
    name = type(prior).__name__
    for n in (700, 7_000, 70_000):
        show_time(f"{name}: sweep, N = {n:,}", time_sweep(prior, n))
    data = blocks(700, rng=0, combinations=COMBINATIONS)
    fit(
        prior, LinearGaussian(columns="shared"), data.x, sweeps=2, chains=1, diagnose=False
    )  # so that compilation is not timed
    start = time.process_time()
    posterior = fit(
        prior, LinearGaussian(columns="shared"), data.x, sweeps=1000, chains=3, threads=1, rng=0, diagnose=False
    )
    seconds = time.process_time() - start
    show_target(f"{name}: seconds for the paper's 3 chains of 1,000 sweeps", seconds, at_most=10)
    print(f"  features recovered: {recovered(posterior.best.z, data.z)}")
    for trace in ("noise", "n_features", "n_categories", "log_joint"):
        print(f"  {trace}: {posterior.ess(trace) / seconds:.1f} effective samples/s, R-hat {posterior.rhat(trace):.2f}")


if __name__ == "__main__":
    for model in (DPIBP(), IBPIBP(), NoisyOrIBP(), InhibitoryIBP()):
        measure_prior(model)
