"""The dependent IBP's prior: single entries, whole matrices, and what each covariance ties together."""

from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.stats import poisson

from bnpkit import IBP, DependentIBP, Matern, SquaredExponential
from bnpkit.validation import Bools, Floats, Ints
from claimbook import Run, check
from plotting import create_axes

ALPHA, ROW_COUNT = 3, 12

HIERARCHICAL = DependentIBP(
    ALPHA, "hierarchical", shared_variance=1, kernel=SquaredExponential(1), item_kernel=Matern(2)
)
EXCHANGEABLE = DependentIBP(ALPHA, "exchangeable", shared_variance=1, kernel=SquaredExponential(1))
COLLAPSED = DependentIBP(ALPHA, "collapsed", kernel=SquaredExponential(1))
REGIME_DESCRIPTIONS = {
    "hierarchical": "The items share a trend, and each has its own path over t.",
    "exchangeable": "The items share a trend, and are otherwise new at each t.",
    "collapsed": "The items share no process, and move independently.",
}


@check(
    "NOTE-002#C1",
    regimes={"hierarchical": HIERARCHICAL, "exchangeable": EXCHANGEABLE, "collapsed": COLLAPSED},
    descriptions=REGIME_DESCRIPTIONS,
)
def entries_keep_their_sticks(run: Run, prior: DependentIBP) -> None:
    """Draw the Gaussian processes for two items, threshold them, and count how often the second item has the feature.

    A rare, a middling and a common stick are each tried at three covariate values, and the frequency must be within
    0.005 of the stick. This tries one pair of kernels; the argument that covers them all is THEORY-002.
    """
    sticks, times = (0.025, 0.2, 0.7), (0.0, 0.5, 3.0)

    def is_on(stick: float, index: int, rng: Generator, n: int) -> Bools:
        return prior.sample_columns(np.full(n, stick), 2, times, rng)[:, index, 1]

    axes = create_axes()
    for stick in sticks:
        estimates = [
            run.mean(f"stick {stick} at t = {t:g}", partial(is_on, stick, index), equals=stick, within=0.005).estimate
            for index, t in enumerate(times)
        ]
        (dots,) = axes.plot(times, np.array(estimates), "o", label=f"stick {stick}")
        axes.axhline(stick, color=dots.get_color(), linewidth=0.8)
    axes.set(xlabel="covariate t", ylabel="frequency (dots) and stick (line)", ylim=(0, 1))
    axes.legend(ncols=3, loc="upper center")
    run.figure("frequencies", axes)


@check(
    "NOTE-002#C2",
    regimes={"collapsed": 0.0, "shared": 1.0},
    descriptions={
        "collapsed": "The items share no process, and move independently.",
        "shared": "All items share a process, so they tend to hold the same features.",
    },
)
def matrix_is_ibp(run: Run, shared_variance: float) -> None:
    """Draw Z(t) for 12 items with α = 3, and compare it with the IBP of the same α.

    In the IBP the number of occupied columns is Poisson(α·H₁₂), and the number with m ones is Poisson(α/m). Whole
    matrices from `sample` must match the first to 0.04 in their distribution function. A faster sampler of the counts
    alone must match it to 0.007, and five column sizes to 0.012. In `shared`, the process that all items share has the
    same variance as an item's own. Matching these does not prove that two distributions of matrices are equal, but
    missing one proves that they differ.
    """
    prior = DependentIBP(ALPHA, "exchangeable" if shared_variance else "collapsed", shared_variance=shared_variance)
    ibp, sizes = IBP(ALPHA), np.arange(1, ROW_COUNT + 1)
    total, by_size = ibp.expected_features(ROW_COUNT), ibp.expected_column_counts(ROW_COUNT)

    def count_occupied(rng: Generator, n: int) -> Ints:
        return prior.count_features(ROW_COUNT, n, rng)

    def count_in_matrices(rng: Generator, n: int) -> Ints:
        return np.array([prior.sample(ROW_COUNT, [0.0], rng).shape[2] for _ in range(n)])

    def count_columns_of_size(size: int, rng: Generator, n: int) -> Ints:
        return prior.column_counts(ROW_COUNT, n, rng)[:, size - 1]

    run.value("ibp", total)
    run.compare_distribution("distance of the column count", count_occupied, poisson(total), within=0.007)
    run.compare_distribution("distance in whole matrices", count_in_matrices, poisson(total), within=0.04)
    for size in (1, 2, 4, 8, 12):
        draw = partial(count_columns_of_size, size)
        run.compare_distribution(
            f"columns of size {size}", draw, poisson(by_size[size - 1]), within=0.012, budget=2**19
        )
    run.mean("occupied", count_occupied, precision=0.02)
    run.mean("per_row", lambda rng, n: prior.column_counts(ROW_COUNT, n, rng) @ sizes / ROW_COUNT, precision=0.045)

    axes = create_axes()
    axes.bar(sizes, by_size, color="0.8", label="IBP, exact")
    axes.plot(
        sizes, prior.column_counts(ROW_COUNT, 20_000, run.rng).mean(axis=0), "o", label="dependent IBP, simulated"
    )
    axes.set(xlabel="ones in the column", ylabel="mean number of columns", xticks=sizes)
    axes.legend()
    run.figure("columns by size", axes)


@check(
    "NOTE-002#C3",
    regimes={"hierarchical": HIERARCHICAL, "exchangeable": EXCHANGEABLE, "collapsed": COLLAPSED},
    descriptions=REGIME_DESCRIPTIONS,
)
def covariance_sets_the_structure(run: Run, prior: DependentIBP) -> None:
    """Take a feature with stick 0.2, and see which entries go with the first item's entry at t = 0.

    Two items should go together unless the regime is collapsed. Swapping them at one t alone should change nothing
    if, and only if, it is exchangeable. Far apart in t, entries should be independent. "None" means a covariance
    within 0.002 of zero and "some" means one above 0.01. Nearby, the probability that both are on must also be within
    0.002 of the bivariate normal probability that the kernels give. Only pairs of entries are compared.
    """
    stick = 0.2

    def are_both_on(lag: float, item: int, rng: Generator, n: int) -> Bools:
        z = prior.sample_columns(np.full(n, stick), 2, [0.0, lag], rng)
        return np.asarray(z[:, 0, 0] & z[:, 1, item])

    def sample_swap_difference(rng: Generator, n: int) -> Floats:
        z = prior.sample_columns(np.full(n, stick), 2, [0.0, 0.5], rng).astype(float)
        return np.asarray(z[:, 0, 0] * (z[:, 1, 0] - z[:, 1, 1]))

    if prior.regime == "collapsed":
        run.mean("items are independent", partial(are_both_on, 0.0, 1), equals=stick**2, within=0.002)
    else:
        run.mean("items go together", partial(are_both_on, 0.0, 1), above=stick**2 + 0.01)
    if prior.regime == "exchangeable":
        run.mean("a swap at one t changes nothing", sample_swap_difference, equals=0, within=0.002, bounds=(-1, 1))
    else:
        run.mean("a swap at one t shows", sample_swap_difference, above=0.01, bounds=(-1, 1))
    run.mean("distant entries are independent", partial(are_both_on, 50.0, 0), equals=stick**2, within=0.002)

    lags, grid = (0.25, 1.0, 2.0), np.linspace(0, 3, 61)
    axes = create_axes()
    for item, name in enumerate(("same item", "other item")):
        exact = [stick * prior.keep_probability(stick, r) for r in prior.correlation(grid, same_item=item == 0)]
        estimates = [
            run.mean(f"{name} at lag {lag:g}", partial(are_both_on, lag, item), equals=both, within=0.002).estimate
            for lag, both in zip(lags, np.interp(lags, grid, exact), strict=True)
        ]
        (line,) = axes.plot(grid, exact, ("-", "--")[item], label=name)
        axes.plot(lags, np.array(estimates), "o", color=line.get_color())
    axes.axhline(stick**2, color="0.6", linestyle=":", label="independence")
    axes.set(xlabel="distance in t", ylabel="P(both on): exact, and simulated", ylim=(0, stick))
    axes.legend()
    run.figure("dependence", axes)
