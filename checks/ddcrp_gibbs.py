"""The ddCRP's Gibbs sampler against a posterior that can be written out in full."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from bnpkit import DDCRP, DirichletMultinomial, fit
from bnpkit.partitions import exact
from bnpkit.partitions.exact_gibbs import ExactMixture, law_of_tables
from bnpkit.validation import Bools, Floats, Ints
from claimbook import Run, check
from plotting import create_axes

COUNTS = [[3, 0, 1], [2, 1, 0], [0, 2, 2], [1, 2, 0]]
TIMES = np.array([0.0, 1, 2, 4])
GENERAL = np.abs(TIMES[:, None] - TIMES)
SEQUENTIAL = np.where(np.tri(4), GENERAL, np.inf)

PRIOR = DDCRP(0.5, lambda distances: 2**-distances)
LIKELIHOOD, DIRICHLET = DirichletMultinomial(concentration=3, base=(1, 1, 1)), [Fraction(1)] * 3
SWEEP_COUNT, TOLERANCE, POOL_BATCH_SIZE = 5, 0.01, 8192


def sample_partitions(distances: Floats, rng: np.random.Generator, n: int) -> Ints:
    """Return the last partition of each of `n` chains. Copies that cannot reach each other are independent chains."""
    copies = sparse.kron(sparse.eye(n), distances, format="coo")
    options: dict[str, Any] = {"sweeps": SWEEP_COUNT, "warmup": SWEEP_COUNT - 1, "chains": 1, "diagnose": False}
    labels = fit(PRIOR, LIKELIHOOD, np.tile(COUNTS, (n, 1)), distances=copies, rng=rng, **options).best.labels
    return np.asarray(labels.reshape(n, 4) - labels[::4, None])


def make_indicator(partition: exact.Partition, distances: Floats, pool: list[Ints]) -> Callable[..., Bools]:
    """Return a `draw` of whether a chain ends at `partition`. All of them read the same chains, from `pool`."""
    offset = 0

    def draw_indicators(rng: np.random.Generator, n: int) -> Bools:
        nonlocal offset
        while len(pool) * POOL_BATCH_SIZE < offset + n:
            pool.append(sample_partitions(distances, rng, POOL_BATCH_SIZE))
        offset += n
        return np.asarray((np.concatenate(pool)[offset - n : offset] == partition).all(axis=1))

    return draw_indicators


@check(
    "NOTE-001#C4",
    regimes={"sequential": SEQUENTIAL, "general": GENERAL},
    descriptions={
        "sequential": "A customer can link only to earlier customers.",
        "general": "A customer can link to anyone.",
    },
    # The partitions share one pool of independent chains, so each exact binomial interval covers all the randomness.
    replicates=1,
)
def targets_the_posterior(run: Run, distances: Floats) -> None:
    """Four short documents, with α and the decay fixed: first the rule in exact arithmetic, then the compiled sampler.

    Redrawing any one link by the rule must leave the posterior over all links exactly as it is, and a sweep from
    everyone alone must be able to reach all of them. Then independent chains of the compiled sampler, five sweeps from
    everyone alone, must give each of the 15 partitions its posterior probability to within 0.01. This is one small
    problem: it says nothing of how fast the sampler mixes on a large one.
    """
    model = ExactMixture(PRIOR.exact_weights(distances), COUNTS, DIRICHLET)
    posterior = model.posterior()
    run.value("states", len(posterior))
    run.expect("stationary", all(model.resample(posterior, i) == posterior for i in range(4)))
    reached = {tuple(range(4)): Fraction(1)}
    for i in range(4):
        reached = model.resample(reached, i)
    run.expect("reaches every state", reached.keys() == posterior.keys())

    distribution, prior = dict(sorted(law_of_tables(posterior).items())), PRIOR.partition_law(distances)
    # A control: were the posterior near the prior, a sampler that ignored the data would pass.
    run.value(
        "moved_by_data", float(max(abs(distribution[key] - prior[key]) for key in distribution)), above=3 * TOLERANCE
    )
    names, estimates, pool = (
        ["".join("ABCD"[label] for label in partition) for partition in distribution],
        [],
        list[Ints](),
    )
    for name, (partition, probability) in zip(names, distribution.items(), strict=True):
        draw = make_indicator(partition, distances, pool)
        estimates.append(run.mean(name, draw, equals=float(probability), within=TOLERANCE).estimate)

    axes = create_axes(7, 3.5)
    axes.bar(
        names,
        [float(probability) for probability in distribution.values()],
        color="lightsteelblue",
        label="exact posterior",
    )
    axes.plot(names, np.array(estimates), "k.", label="sampler")
    axes.plot(names, [float(prior[key]) for key in distribution], "_", color="firebrick", markersize=12, label="prior")
    axes.set(xlabel="each customer's table", ylabel="probability")
    axes.tick_params(axis="x", labelsize="x-small")
    axes.legend(frameon=False)
    run.figure("partitions", axes)
