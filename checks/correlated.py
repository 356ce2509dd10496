"""How many features the correlated priors have."""

import math
from functools import partial

import numpy as np
from numpy.random import Generator

from bnpkit import DPIBP, IBP, IBPIBP, NoisyOrIBP
from bnpkit.numerics import harmonic
from bnpkit.validation import Ints
from claimbook import Run, check
from plotting import create_axes

ALPHA_C, ALPHA_M = 2, 3
EXCLUSIVE, OVERLAPPING, NOISY = DPIBP(ALPHA_C, ALPHA_M), IBPIBP(ALPHA_C, ALPHA_M), NoisyOrIBP(ALPHA_C, ALPHA_M, 0.5)
Model = DPIBP | IBPIBP | NoisyOrIBP
REGIME_DESCRIPTIONS = {
    "dp_ibp": "Each row is in exactly one category.",
    "ibp_ibp": "A row can be in any number of categories.",
    "noisy_or": "A row can be in any number of categories, and each can fail to pass a feature on.",
}


@check(
    "NOTE-003#C1",
    regimes={"dp_ibp": EXCLUSIVE, "ibp_ibp": OVERLAPPING, "noisy_or": NOISY},
    descriptions=REGIME_DESCRIPTIONS,
)
def features_stay_finite(run: Run, prior: Model) -> None:
    """Give five rows room for ever more features, and count how many they occupy.

    With 400 columns on offer, the mean must be within 0.5 of the unbounded model's finite mean. The control is a link
    that leaks, turning any entry on with probability 0.01: there the mean must be over three times that, and over twice
    what it is with 100 columns. A simulation cannot reach infinitely many columns; the argument is THEORY-007.
    """
    row_count, leak = 5, 0.01
    limit = prior.expected_features(row_count)

    def count_occupied(column_count: int, leak: float, rng: Generator, n: int) -> Ints:
        return prior.count_features(row_count, n, rng, truncation=column_count, leak=leak)

    def sample_growth(rng: Generator, n: int) -> Ints:
        return count_occupied(400, leak, rng, n) - 2 * count_occupied(100, leak, rng, n)

    run.value("limit", limit)
    run.mean("occupied", partial(count_occupied, 400, 0.0), equals=limit, within=0.5)
    run.mean("leaky", partial(count_occupied, 400, leak), above=3 * limit, precision=0.5)
    run.mean("leaky growth", sample_growth, above=0)

    sizes = [10, 25, 50, 100, 200, 400, 800]
    axes = create_axes()
    for probability, label in ((0.0, "no leak"), (leak, f"leak of {leak}")):
        axes.plot(sizes, [count_occupied(size, probability, run.rng, 300).mean() for size in sizes], "o-", label=label)
    axes.axhline(limit, color="black", linewidth=0.8, label="unbounded model")
    axes.set(xlabel="columns on offer", ylabel="occupied columns, mean of 300", ylim=(0, None))
    axes.legend()
    run.figure("growth", axes)


@check(
    "NOTE-003#C2",
    regimes={"dp_ibp": EXCLUSIVE, "ibp_ibp": OVERLAPPING},
    descriptions={
        "dp_ibp": "Each row is in exactly one category.",
        "ibp_ibp": "A row can be in any number of categories.",
    },
)
def growth_is_log_log(run: Run, prior: Model) -> None:
    """Compute the expected number of features exactly, for α_C = 2, α_M = 3 and N from 1 to a million.

    It must stay below α_M·H(α_C·H_N). Growth like α_M·ln ln N means that squaring N adds α_M·ln 2, so from a thousand
    rows to a million it must add that, within a tenth. As a control, the IBP must add over five times as much.
    An order of growth cannot be proved on a finite range; the bound in THEORY-007 does that.
    """
    sizes = [int(n) for n in np.unique(np.geomspace(1, 1e6, 25).round())]
    expected = np.array([prior.expected_features(n) for n in sizes])
    bound = ALPHA_M * harmonic(ALPHA_C * harmonic(np.array(sizes)))
    flat, step = IBP(ALPHA_M), ALPHA_M * math.log(2)
    for name, n in (("ten", 10), ("thousand", 1000), ("million", 10**6)):
        run.value(name, prior.expected_features(n))
        run.value(f"ibp_{name}", flat.expected_features(n))
    run.value("bound_million", bound[-1])
    run.value("smallest gap to the bound", (bound - expected).min(), above=0)
    run.value("added", prior.expected_features(10**6) - prior.expected_features(1000), equals=step, within=step / 10)
    run.value("ibp_added", flat.expected_features(10**6) - flat.expected_features(1000), above=5 * step)

    axes = create_axes(6, 3.4)
    axes.semilogx(sizes, [flat.expected_features(n) for n in sizes], label="IBP")
    axes.semilogx(sizes, expected, label="with categories")
    axes.semilogx(sizes, bound, "k--", linewidth=0.8, label="bound")
    axes.set(xlabel="rows N", ylabel="expected features", ylim=(0, None))
    axes.legend()
    run.figure("curves", axes)


@check(
    "THEORY-007",
    regimes={"dp_ibp": EXCLUSIVE, "ibp_ibp": OVERLAPPING, "noisy_or": NOISY},
    descriptions=REGIME_DESCRIPTIONS,
)
def closed_forms_match_simulation(run: Run, prior: Model) -> None:
    """Build C, M and Z in full for 3 and for 30 rows, and count Z's occupied columns.

    The mean must be within 0.15 of the closed form, and that below Jensen's bound. One setting of each model is tried.
    """

    def count_occupied(row_count: int, rng: Generator, n: int) -> Ints:
        return prior.count_features(row_count, n, rng)

    for row_count in (3, 30):
        run.value(f"exact, {row_count} rows", prior.expected_features(row_count), below=prior.feature_bound(row_count))
    for row_count in (3, 30):
        run.mean(
            f"{row_count} rows",
            partial(count_occupied, row_count),
            equals=prior.expected_features(row_count),
            within=0.15,
        )

    sizes, axes = [1, 2, 3, 6, 10, 20, 30], create_axes()
    axes.plot(
        sizes,
        [count_occupied(row_count, run.rng, 1000).mean() for row_count in sizes],
        "o",
        label="mean of 1,000 draws",
    )
    axes.plot(sizes, [prior.expected_features(row_count) for row_count in sizes], label="closed form")
    axes.plot(sizes, [prior.feature_bound(row_count) for row_count in sizes], "k--", linewidth=0.8, label="bound")
    axes.set(xlabel="rows N", ylabel="occupied columns", ylim=(0, None))
    axes.legend()
    run.figure("means", axes)
