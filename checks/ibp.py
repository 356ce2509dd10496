"""The plain IBP: how many features it has, and what truncating it loses."""

from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.stats import poisson

from bnpkit import IBP
from bnpkit.validation import Ints
from claimbook import Run, check
from plotting import create_axes

ALPHA, ROW_COUNT = 3, 12


@check(
    "THEORY-006",
    regimes={"sticks": "sticks", "finite": "finite"},
    descriptions={
        "sticks": "The longest sticks of the stick-breaking construction are kept.",
        "finite": "A finite number of columns, each with a beta-distributed probability.",
    },
)
def truncations_reach_the_ibp(run: Run, construction: str) -> None:
    """Draw matrices of 12 rows with α = 3, truncated where the bound promises a total-variation error of 0.001.

    The number of occupied columns must be Poisson(α·H₁₂), and the number with a single one Poisson(α): their
    distribution functions may differ by 0.007 and 0.011, which is what a shift of 0.05 in the mean would cause. On a
    grid of α and N, the mean number of columns lost must be below the bound. These follow from the bounds, and do not
    prove them.
    """
    prior = IBP(ALPHA)
    column_count, mean = (
        prior.truncation(ROW_COUNT, 1e-3, construction=construction),
        prior.expected_features(ROW_COUNT),
    )

    def count_occupied(rng: Generator, n: int) -> Ints:
        return prior.count_features(ROW_COUNT, n, rng, construction=construction, truncation=column_count)

    def count_singletons(rng: Generator, n: int) -> Ints:
        return prior.column_counts(ROW_COUNT, n, rng, construction=construction, truncation=column_count)[:, 0]

    run.value("columns", column_count)
    losses = [_compute_expected_loss(IBP(alpha), n, construction) for alpha in (0.3, 3, 30) for n in (1, 12, 1000)]
    run.value("largest loss", max(losses), below=1e-3)
    run.compare_distribution("occupied", count_occupied, poisson(mean), within=0.007)
    run.compare_distribution("singletons", count_singletons, poisson(ALPHA), within=0.011)

    counts, axes = np.bincount(count_occupied(run.rng, 20_000)), create_axes()
    axes.bar(range(len(counts)), counts / counts.sum(), label="truncated, 20,000 draws")
    axes.plot(poisson.pmf(range(len(counts)), mean), "o", color="C1", label="Poisson(α·H₁₂)")
    axes.set(xlabel="occupied columns", ylabel="probability")
    axes.legend()
    run.figure("counts", axes)


def _compute_expected_loss(prior: IBP, row_count: int, construction: str) -> float:
    """Return the mean number of columns that truncation at an error of 0.001 removes."""
    column_count = prior.truncation(row_count, 1e-3, construction=construction)
    truncated = prior.expected_features(row_count, construction=construction, truncation=column_count)
    return prior.expected_features(row_count) - truncated


@check()
def truncation_at_16(run: Run) -> None:
    """The expected number of occupied columns in 12 rows with α = 3, as each truncation grows.

    The curves are closed forms. At 16 columns each is also simulated, and must agree within 0.05. This is about the
    prior alone: with enough data, a fit needs only room for the features that are there.
    """
    prior, sizes = IBP(ALPHA), np.unique(np.geomspace(2, 2000, 40).astype(int))
    exact = prior.expected_features(ROW_COUNT)

    def count_occupied(construction: str, rng: Generator, n: int) -> Ints:
        return prior.count_features(ROW_COUNT, n, rng, construction=construction, truncation=16)

    run.value("ibp", exact)
    axes = create_axes(height=3.4)
    for construction, label in (("sticks", "longest sticks"), ("finite", "finite beta–Bernoulli")):
        compute_mean = partial(prior.expected_features, ROW_COUNT, construction=construction)
        mean = compute_mean(truncation=16)
        run.value(construction, mean)
        run.value(f"{construction}_lost", 1 - mean / exact)
        run.value(
            f"{construction}_needed", next(k for k in range(1, 2000) if compute_mean(truncation=k) > 0.99 * exact)
        )
        draw = partial(count_occupied, construction)
        run.mean(f"{construction}_simulated", draw, equals=mean, within=0.05, bounds=(0, 16))
        axes.semilogx(sizes, [compute_mean(truncation=int(k)) for k in sizes], label=label)
    axes.axhline(exact, color="black", linewidth=0.8, label="IBP")
    axes.axvline(16, color="grey", linewidth=0.8, linestyle=":")
    axes.set(xlabel="columns kept", ylabel="expected occupied columns")
    axes.legend()
    run.figure("truncations", axes)
