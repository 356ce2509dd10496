"""Marginal invariance of the distance-dependent CRP. Every distribution here is enumerated in rational arithmetic."""

import itertools
import math
from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np

from bnpkit import DDCRP, ExponentialDecay, LogisticDecay, Sequential, WindowDecay
from bnpkit.partitions import exact, invariance
from bnpkit.partitions.decays import Decay
from bnpkit.validation import Bools, Floats
from claimbook import Run, check
from plotting import create_axes

Membership = Callable[[Floats], Bools]

# A decay a·1[d ∈ A] sees only whether a distance is zero, positive or infinite, so these three values cover every case.
DISTANCE_VALUES = (0, 1, np.inf)
CUSTOMER_COUNTS = (2, 3, 4, 5)
ALPHAS_AND_HEIGHTS = ((1, 2), (5, 3), (2, 7))
REGIME_DESCRIPTIONS = {
    "empty": "No customer can link to another.",
    "zero": "Customers can link only at distance zero.",
    "finite": "Customers can link at any finite distance.",
}


def is_negative(distances: Floats) -> Bools:
    return distances < 0


def is_zero(distances: Floats) -> Bools:
    return np.equal(distances, 0)


def is_finite(distances: Floats) -> Bools:
    return distances < np.inf


def make_step_decay(is_in_set: Membership, height: float) -> Callable[[Floats], Floats]:
    return lambda distances: np.where(is_in_set(distances), height, 0.0)


def list_admissible_distances(n: int, values: tuple[float, ...] = DISTANCE_VALUES) -> Floats:
    """Return all sequential distances among n customers that obey the relaxed triangle inequality."""
    matrices = invariance.sequential_matrices(n, values)
    return matrices[invariance.obeys_triangle(matrices)]


def iter_cases() -> Iterator[tuple[Floats, int, int]]:
    """Yield each admissible pattern of distances with each α and height."""
    for n in CUSTOMER_COUNTS:
        for distances, (alpha, height) in itertools.product(list_admissible_distances(n), ALPHAS_AND_HEIGHTS):
            yield distances, alpha, height


@check(
    "NOTE-001#C1",
    regimes={"empty": is_negative, "zero": is_zero, "finite": is_finite},
    descriptions=REGIME_DESCRIPTIONS,
)
def equals_independent_crps(run: Run, is_in_set: Membership) -> None:
    """With f = a·1[d ∈ A], the distribution summed over links equals Ewens's formula at α/a within each group.

    Tried on every admissible pattern of distances among two to five customers, for three pairs of α and a. That is
    exhaustive at those sizes and values, and no proof beyond them. The figure shows each partition's two probabilities.
    """
    gaps, pairs = [], set()
    for distances, alpha, height in iter_cases():
        linked = DDCRP(alpha, make_step_decay(is_in_set, height)).partition_law(distances)
        groups = invariance.groups(is_in_set(invariance.either_way(distances)))
        separate = exact.crp_law(groups.tolist(), Fraction(alpha, height))
        gaps.append(exact.total_variation(linked, separate))
        pairs |= {(float(separate.get(labels, 0)), float(probability)) for labels, probability in linked.items()}
    run.value("patterns", len(gaps) // len(ALPHAS_AND_HEIGHTS))
    run.expect("same distribution", not any(gaps))

    axes = create_axes(4.5, 4)
    axes.axline((0, 0), slope=1, color="lightgray")
    axes.plot(*np.transpose(sorted(pairs)), ".")
    axes.set(xlabel="probability under independent CRPs", ylabel="probability under the ddCRP")
    run.figure("probabilities", axes)


@check(
    "NOTE-001#C2",
    "THEORY-001",
    regimes={"empty": is_negative, "zero": is_zero, "finite": is_finite},
    descriptions=REGIME_DESCRIPTIONS,
)
def steps_are_invariant(run: Run, is_in_set: Membership) -> None:
    """With f = a·1[d ∈ A], summing any one customer out gives exactly the distribution of the others alone.

    The cases are those of `equals_independent_crps`, so nothing is shown beyond five customers.
    """
    gaps = [
        DDCRP(alpha, make_step_decay(is_in_set, height)).distance_from_invariance(d)
        for d, alpha, height in iter_cases()
    ]
    run.value("cases", len(gaps))
    run.expect("invariant", not any(gaps))


@check(
    "NOTE-001#C3",
    regimes={"window": WindowDecay(2), "exponential": ExponentialDecay(1 / math.log(2)), "logistic": LogisticDecay(2)},
    descriptions={
        "window": "Customers nearer than 2 have weight 1, and others 0.",
        "exponential": "The weight halves with each unit of distance.",
        "logistic": "The weight falls smoothly around a distance of 2.",
    },
)
def decays_are_not_invariant(run: Run, decay: Decay) -> None:
    """Three customers at times 0, 1 and 2, with α = 1, are a counterexample, and none is smaller.

    The gap is the total variation between the distribution with a customer summed out and the distribution without that
    customer. It must pass 1e-9, far above the rounding of the weights. One counterexample says nothing of the gap's
    size in real data; the figure shows only how it varies with the decay's parameter on evenly spaced times.
    """
    prior = DDCRP(1, decay)
    run.value("gap", float(prior.distance_from_invariance(Sequential([0, 1, 2]))), above=1e-9)
    run.expect(
        "two customers are too few", not any(prior.distance_from_invariance(d) for d in list_admissible_distances(2))
    )

    summed_out = exact.marginalise(prior.partition_law(Sequential([0, 1, 2])), 1)
    absent = prior.partition_law(Sequential([0, 2]))
    rows = [
        [name, float(distribution.get((0, 0), 0))]
        for name, distribution in (("summed out", summed_out), ("never came", absent))
    ]
    run.table("counterexample", rows, columns=["the middle customer", "probability that the other two share a table"])

    axes, parameters = create_axes(6, 3.5), np.geomspace(0.2, 30, 60)
    for n in (3, 4, 5):
        gaps = [float(DDCRP(1, type(decay)(a)).distance_from_invariance(n)) for a in parameters]
        axes.plot(parameters, gaps, label=f"{n} customers")
    axes.set(xscale="log", xlabel="decay parameter a", ylabel="distance from marginal invariance")
    axes.legend(frameon=False)
    run.figure("gaps", axes)


@check("NOTE-001#C3")
def assumptions_matter(run: Run) -> None:
    """Controls: even a constant decay loses invariance without the triangle inequality, or with general distances.

    Each has three customers and α = 1. In the first, the last customer can reach two who cannot reach each other. In
    the second, everyone can reach everyone. They show that the assumptions cannot simply be dropped, and no more.
    """
    prior = DDCRP(1, make_step_decay(is_finite, 1))
    bridged = np.array([[0, np.inf, np.inf], [np.inf, 0, np.inf], [1, 1, 0]])
    assert not invariance.obeys_triangle(bridged)
    run.value("broken_triangle", float(prior.distance_from_invariance(bridged)), above=0)
    run.value("general", float(prior.distance_from_invariance(np.ones((3, 3)))), above=0)


@check("THEORY-001")
def only_steps_are_invariant(run: Run) -> None:
    """The gaps of three customers follow their closed form, and single out the decays a·1[d ∈ A].

    The formula is compared with enumeration on a grid of weights. Then every decay from the distances 0, 1 and 2 to
    the weights 0 to 3 is tried on every admissible pattern of three customers. The derivation covers other values.
    """
    agreements = []
    for alpha, x, y, z in itertools.product((1, 3), *[(0, 0.25, 1, 2, 5)] * 3):
        weights = np.array([[0, 0, 0], [x, 0, 0], [y, z, 0]])
        gaps = exact.invariance_gaps(DDCRP(alpha, lambda d: d).exact_weights(weights))
        agreements.append(gaps == invariance.three_customer_gaps(*map(Fraction, (alpha, x, y, z))))
    run.expect("closed form", all(agreements))

    def is_invariant(table: tuple[int, ...]) -> bool:
        prior = DDCRP(1, lambda d: np.take(table, d.astype(int)))
        return not any(prior.distance_from_invariance(d) for d in list_admissible_distances(3, (0, 1, 2, np.inf)))

    tables = list(itertools.product(range(4), repeat=3))
    invariant = list(filter(is_invariant, tables))
    steps = {table for a in range(4) for table in ((a, 0, 0), (a, a, a))}
    run.expect("only steps", set(invariant) == steps)
    run.value("tried", len(tables))
    run.value("invariant", len(invariant))
    run.table("invariant decays", invariant, columns=["f(0)", "f(1)", "f(2)"])
