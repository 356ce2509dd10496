"""Results about the dependent IBP that the record derives for itself, and the numbers in the persistence case."""

import math
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.stats import poisson

from bnpkit import IBP, DependentIBP, SquaredExponential, StickyLogistic
from bnpkit.validation import Bools, Ints
from claimbook import Run, check
from plotting import create_axes

ALPHA, ROW_COUNT = 3, 12
RARE, COMMON = 0.025, 0.2


def create_collapsed_prior(correlation: float) -> DependentIBP:
    """Return a collapsed model whose Gaussians have this correlation one step apart."""
    return DependentIBP(ALPHA, "collapsed", kernel=SquaredExponential((-2 * math.log(correlation)) ** -0.5), nugget=0)


@check("THEORY-002")
def sharing_empties_columns(run: Run) -> None:
    """By quadrature, compare the expected number of occupied columns with the IBP's, over a grid of N and Σ.

    They must be equal if Σ = 0 or N = 1, and the first must be smaller otherwise. By simulation, one row's number of
    features must be Poisson(α), to 0.005 in its distribution function. A grid illustrates the proof; it is not one.
    """
    sizes, variances = (1, 2, 5, 12, 100, 1000), (0.0, 0.01, 0.25, 1.0, 4.0, 100.0)
    share = np.array(
        [
            [
                DependentIBP(ALPHA, shared_variance=v).expected_features(n) / IBP(ALPHA).expected_features(n)
                for n in sizes
            ]
            for v in variances
        ]
    )
    run.value("largest gap without sharing", np.abs(share[0] - 1).max(), below=1e-8)
    run.value("largest gap for one row", np.abs(share[:, 0] - 1).max(), below=1e-8)
    run.value("largest share otherwise", share[1:, 1:].max(), below=1 - 1e-8)

    prior = DependentIBP(ALPHA, shared_variance=4)
    run.compare_distribution(
        "features in a row", lambda rng, n: prior.count_features(1, n, rng), poisson(ALPHA), within=0.005
    )

    axes = create_axes()
    for variance, shares in zip(variances, share, strict=True):
        axes.semilogx(sizes, shares, "o-", label=f"Σ = {variance:g}")
    axes.set(xlabel="items N", ylabel="share of the IBP's columns", ylim=(0, 1.05))
    axes.legend(ncols=2)
    run.figure("share of the IBP's columns", axes)


@check(
    "THEORY-003",
    regimes={"equal": 1.0, "dominant": 4.0},
    descriptions={
        "equal": "The shared process has the same variance as an item's own.",
        "dominant": "The shared process has four times the variance of an item's own.",
    },
)
def law_with_a_shared_process(run: Run, shared_variance: float) -> None:
    """Simulate Z(t) for 12 items with α = 3 and Σ = 1 or 4, and compare it with the stated result, by quadrature.

    The number of occupied columns must be Poisson with the stated mean, to 0.005 in its distribution function, and so
    must the number of each of five sizes, to 0.012. Having none of the smallest and none of the largest columns must
    be independent. Growth is checked on the formula alone: from N = 10¹⁴ to 10¹⁵ its slope in ln N must be within a
    tenth of the limit, which it nears only as 1/ln N.
    """
    prior = DependentIBP(ALPHA, shared_variance=shared_variance)
    total, by_size = prior.expected_features(ROW_COUNT), prior.expected_column_counts(ROW_COUNT)

    def count_occupied(rng: Generator, n: int) -> Ints:
        return prior.count_features(ROW_COUNT, n, rng)

    def count_columns_of_size(size: int, rng: Generator, n: int) -> Ints:
        return prior.column_counts(ROW_COUNT, n, rng)[:, size - 1]

    def lacks_extreme_sizes(rng: Generator, n: int) -> Bools:
        return np.asarray(~prior.column_counts(ROW_COUNT, n, rng)[:, [0, -1]].any(axis=1))

    run.value("exact", total)
    limit = ALPHA / (1 + shared_variance)
    slope = (prior.expected_features(10**15) - prior.expected_features(10**14)) / math.log(10)
    run.value("slope", slope, equals=limit, within=limit / 10)
    run.compare_distribution("distance of the column count", count_occupied, poisson(total), within=0.005)
    for size in (1, 2, 4, 8, 12):
        draw = partial(count_columns_of_size, size)
        run.compare_distribution(f"columns of size {size}", draw, poisson(by_size[size - 1]), within=0.012)
    run.mean("neither size 1 nor 12", lacks_extreme_sizes, equals=math.exp(-by_size[0] - by_size[-1]), within=0.003)
    run.mean("occupied", count_occupied, precision=0.02)

    sizes, simulated = [10**power for power in range(7)], [1, 10, 100, 1000, 10_000]
    axes = create_axes()
    axes.semilogx(sizes, [IBP(ALPHA).expected_features(n) for n in sizes], color="0.6", label="IBP")
    axes.semilogx(sizes, [prior.expected_features(n) for n in sizes], label=f"Σ = {shared_variance:g}, exact")
    axes.semilogx(simulated, [prior.count_features(n, 1000, run.rng).mean() for n in simulated], "o", label="simulated")
    axes.set(xlabel="items N", ylabel="mean number of occupied columns")
    axes.legend()
    run.figure("growth", axes)


@check("THEORY-004")
def persistence(run: Run) -> None:
    """Simulate one item at two covariate values whose Gaussians have correlation 0.9, and count the features kept.

    For a rare and a common feature, the probability of being on at both must be within 1% of the stick from the
    formula's. That the formula rises with the stick is checked on a grid of sticks and correlations, which is not a
    proof.
    """
    prior, compute_retention = create_collapsed_prior(0.9), DependentIBP.keep_probability

    def is_on_at_both(stick: float, rng: Generator, n: int) -> Bools:
        return np.asarray(prior.sample_columns(np.full(n, stick), 1, [0, 1], rng).all(axis=(1, 2)))

    sticks, correlations = np.geomspace(1e-4, 0.99, 80), (0.1, 0.5, 0.9, 0.99)
    curves = np.array([[compute_retention(stick, r) for stick in sticks] for r in correlations])
    run.expect("rises with the stick", (np.diff(curves) > 0).all())
    run.value("rare", compute_retention(RARE, 0.9))
    run.value("common", compute_retention(COMMON, 0.9))
    for name, stick in (("rare", RARE), ("common", COMMON)):
        expected = stick * compute_retention(stick, 0.9)
        run.mean(f"{name} on at both", partial(is_on_at_both, stick), equals=expected, within=stick / 100, budget=10**8)

    axes = create_axes()
    axes.semilogx(sticks, curves.T, label=[f"r = {r}" for r in correlations])
    axes.set(xlabel="stick b", ylabel="P(a held feature is kept)", ylim=(0, 1))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    run.figure("persistence", axes)


@check()
def sticky_beside_dependent(run: Run) -> None:
    """The numbers in CASE-001: a sticky logistic chain with ρ = 2, and a collapsed dependent IBP with correlation 0.9.

    Both are meant to have a prevalence of 0.2. The values are closed forms, but for the dependent IBP's prevalence at
    the last of 15 steps, and the figure, which are simulated.
    """
    sticky, dependent, steps = StickyLogistic([RARE, COMMON], 2), create_collapsed_prior(0.9), np.arange(1, 16)

    def sample_paths(rng: Generator, n: int) -> Bools:
        return dependent.sample_columns(np.full(n, COMMON), 1, steps, rng)[:, :, 0]

    run.value("sticky_prevalence", sticky.stationary_prevalence()[1])
    run.value("sticky_keeps_rare", sticky.keep_probability()[0])
    run.value("sticky_keeps_common", sticky.keep_probability()[1])
    expected = dependent.keep_probability(COMMON, 0.9)
    run.value("matching_correlation", brentq(lambda r: dependent.keep_probability(RARE, r) - expected, 0, 1))
    run.mean("dependent_prevalence", lambda rng, n: sample_paths(rng, n)[:, -1], precision=0.004)

    axes = create_axes()
    axes.axhline(COMMON, color="0.6", linestyle=":", label="intended")
    axes.plot(
        steps, StickyLogistic(COMMON, 2).count_active(15, 100_000, run.rng).mean(axis=0), "o-", label="sticky logistic"
    )
    axes.plot(steps, sample_paths(run.rng, 100_000).mean(axis=0), "s-", label="dependent IBP")
    axes.set(xlabel="step", ylabel="prevalence", ylim=(0, 0.45), xticks=steps[::2])
    axes.legend(loc="lower right")
    run.figure("prevalence", axes)
