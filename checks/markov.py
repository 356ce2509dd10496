"""How many features the Markov IBP has: in all, and at each step."""

from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.stats import poisson

from bnpkit import IBP, MarkovIBP
from bnpkit.validation import Bools, Ints
from claimbook import Run, check
from plotting import create_axes

ALPHA = 3
# γ and δ are at the means of the priors that the paper gives them.
PAPER = MarkovIBP(ALPHA, gamma=10, delta=1)
FLICKERING = MarkovIBP(ALPHA, gamma=1, delta=4)


def count_active_at(prior: MarkovIBP, step: int, rng: Generator, n: int) -> Ints:
    """Sample the number of features that are on at `step`, in each of `n` sequences."""
    return prior.count_active(step, n, rng)[:, -1]


@check("NOTE-004#C1")
def total_is_poisson(run: Run) -> None:
    """Draw 2,000 chains by the definition, count those that are ever on in 10 steps, and compare with Poisson(α·H₁₀).

    The distribution functions may differ by 0.02. With finitely many chains the count is binomial, and is 0.003 from
    the limit. As a control, 20 chains must be too few. A chain's first turning on does not involve γ or δ, so one
    setting covers them all. bnpkit's usual sampler is not used, since it draws these very Poisson counts.
    """
    step_count = 10
    limit = poisson(IBP(ALPHA).expected_features(step_count))

    def count_total(chain_count: int, rng: Generator, n: int) -> Ints:
        return PAPER.count_features(step_count, n, rng, chains=chain_count)

    run.compare_distribution("total", partial(count_total, 2000), limit, within=0.02)
    run.mean("at most 8 of 20 chains", lambda rng, n: count_total(20, rng, n) <= 8, above=limit.cdf(8) + 0.1)

    counts, axes = np.bincount(count_total(2000, run.rng, 4000)), create_axes()
    axes.bar(range(len(counts)), limit.pmf(range(len(counts))), color="0.8", label="Poisson(α·H₁₀)")
    axes.plot(counts / counts.sum(), "o", label="2,000 chains, 4,000 draws")
    axes.set(xlabel="features ever on", ylabel="probability")
    axes.legend()
    run.figure("total features", axes)


@check("NOTE-004#C2")
def active_features_rise(run: Run) -> None:
    """With α = 3, γ = 10 and δ = 1, the closed form of THEORY-005 must rise at each of a million steps, to 9.04.

    The limit is too slow to simulate. At steps 1, 10 and 100, the simulated number of features must be Poisson with
    the closed form's mean: the distribution functions may differ by 0.012, which is what a shift of 0.05 to 0.1 in the
    mean would cause. Other values of γ and δ need not give a steady rise.
    """
    exact, steps = PAPER.expected_active(10**6), [1, 10, 100]
    run.value("limit", PAPER.limiting_active(), printed="9.04")
    run.value("first step", exact[0], equals=ALPHA, within=1e-9)
    run.value("after a million steps", exact[-1], printed="9.04")
    run.expect("rises at every step", (np.diff(exact) > 0).all())
    run.value("exact_at_10", exact[9])
    run.value("exact_at_100", exact[99])
    for step in steps:
        draw = partial(count_active_at, PAPER, step)
        run.compare_distribution(f"step {step}", draw, poisson(exact[step - 1]), within=0.012)

    axes = create_axes()
    axes.semilogx(np.arange(1, 3001), exact[:3000], label="exact")
    axes.plot(steps, [count_active_at(PAPER, step, run.rng, 5000).mean() for step in steps], "o", label="simulated")
    axes.axhline(PAPER.limiting_active(), color="0.6", linestyle="--", label="limit")
    axes.axhline(ALPHA, color="0.6", linestyle=":", label="α")
    axes.set(xlabel="step", ylabel="mean number of features on", ylim=(0, 10))
    axes.legend(loc="center right")
    run.figure("active features", axes)


@check("NOTE-004#C3")
def later_steps_are_not_the_ibp(run: Run) -> None:
    """A row of an IBP with α = 3 has at most three features with probability 0.647. Compare steps 2, 5 and 20.

    At each, that probability must be lower by more than 0.1. As a control, step 1 must be Poisson(α). This is for
    γ = 10 and δ = 1. It does not rule out an IBP with another α at each step, and by THEORY-005 there is one.
    """
    steps, ibp_row = (1, 2, 5, 20), poisson(ALPHA)

    def has_few_features(step: int, rng: Generator, n: int) -> Bools:
        return count_active_at(PAPER, step, rng, n) <= ALPHA

    for step in steps[1:]:
        run.mean(f"at most 3 at step {step}", partial(has_few_features, step), below=ibp_row.cdf(ALPHA) - 0.1)
    run.compare_distribution("step 1", partial(count_active_at, PAPER, 1), ibp_row, within=0.011)

    active, axes = PAPER.count_active(steps[-1], 20_000, run.rng), create_axes()
    axes.bar(range(17), ibp_row.pmf(range(17)), color="0.8", label="a row of the IBP")
    for step in steps:
        axes.plot(np.bincount(active[:, step - 1])[:17] / len(active), "o-", markersize=3, label=f"step {step}")
    axes.set(xlabel="features on", ylabel="probability", xticks=range(0, 17, 2))
    axes.legend()
    run.figure("marginals", axes)


@check(
    "THEORY-005",
    regimes={"persistent": PAPER, "flickering": FLICKERING},
    descriptions={
        "persistent": "Features tend to stay on (γ = 10, δ = 1), as in the paper.",
        "flickering": "Features tend to turn off at once (γ = 1, δ = 4).",
    },
)
def active_count_is_poisson(run: Run, prior: MarkovIBP) -> None:
    """Simulate the number of features on at steps 2, 3 and 12, and compare it with a Poisson of the stated mean.

    The distribution functions may differ by 0.01. The partial sums must also come within 0.001 of the stated limit in
    a million steps. Two settings of γ and δ are tried.
    """
    exact = prior.expected_active(10**6)
    run.value("limit", prior.limiting_active(), equals=exact[-1], within=0.001)
    for step in (2, 3, 12):
        draw = partial(count_active_at, prior, step)
        run.compare_distribution(f"step {step}", draw, poisson(exact[step - 1]), within=0.01)

    steps, axes = np.arange(1, 21), create_axes()
    axes.plot(steps, exact[:20], label="formula")
    axes.plot(steps, prior.count_active(20, 50_000, run.rng).mean(axis=0), "o", label="simulated")
    axes.set(xlabel="step", ylabel="mean number of features on", xticks=steps[1::2])
    axes.legend()
    run.figure("mean active", axes)
