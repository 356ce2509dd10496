"""The two questions that the reading of the correlated models leaves open: inhibition, and identification."""

from collections.abc import Iterator
from functools import partial
from itertools import count, islice

import numpy as np
from numpy.random import Generator
from scipy.linalg import null_space

from bnpkit import DPIBP, IBP, IBPIBP, InhibitoryIBP, LinearGaussian
from bnpkit.correlated.laws import feature_covariance
from bnpkit.validation import Bools, Floats, Ints
from claimbook import Run, check
from plotting import create_axes

VETOING, PLAIN = InhibitoryIBP(2, 3, veto=0.3), InhibitoryIBP(2, 3, veto=0)
LIKELIHOOD = LinearGaussian(noise=0.5, scale=1)


@check("THEORY-008")
def vetoes_give_negative_correlation(run: Run) -> None:
    """Compare the inhibitory model (α_C = 2, α_M = 3, veto 0.3) with the same model without vetoes.

    With vetoes, ten rows must hold fewer features on average than the IBP-IBP's finite mean, and one row must hold
    what the closed form says, within 0.05. Then draw 1,000 rows, and ask whether two features that are each in 10% to
    90% of them have a correlation below −0.2: with vetoes over a quarter of draws must, and without them under 2%.
    Last, the exact covariance given the drawn links must be negative in under 2% of draws without vetoes.
    This is about the prior. It does not show that a fit can tell a veto from another explanation.
    """

    def count_occupied(rows: int, rng: Generator, n: int) -> Ints:
        return VETOING.count_features(rows, n, rng)

    def has_opposed_features(prior: InhibitoryIBP, rng: Generator, n: int) -> Bools:
        return np.array([_find_min_correlation(prior.sample(1000, rng)) < -0.2 for _ in range(n)])

    def has_negative_covariance(rng: Generator, n: int) -> Bools:
        layers = (PLAIN.sample_layers(50, rng) for _ in range(n))
        return np.array(
            [links.size > 0 and feature_covariance(c.mean(0), links).min() < -1e-12 for c, links, _ in layers]
        )

    run.value("example", feature_covariance([0.5, 0.5], [[1, -1], [0, 1]])[0, 1], equals=-1 / 8, within=1e-12)
    run.mean("occupied", partial(count_occupied, 10), below=IBPIBP(2, 3).expected_features(10))
    run.mean("in a row", partial(count_occupied, 1), equals=VETOING.expected_in_row(), within=0.05)
    run.mean("opposed", partial(has_opposed_features, VETOING), above=0.25, precision=0.06)
    run.mean("opposed_without", partial(has_opposed_features, PLAIN), below=0.02, budget=2048)
    run.mean("negative covariance without", has_negative_covariance, below=0.02, budget=2048)

    axes = create_axes()
    for prior, label in ((VETOING, "with vetoes"), (PLAIN, "without")):
        lowest = [_find_min_correlation(prior.sample(1000, run.rng)) for _ in range(300)]
        axes.hist(lowest, bins=np.linspace(-1, 1, 41).tolist(), alpha=0.6, label=label)
    axes.set(xlabel="lowest correlation between two features, in 1,000 rows", ylabel="draws, of 300")
    axes.legend()
    run.figure("correlations", axes)


def _find_min_correlation(z: Bools) -> float:
    """Return the lowest correlation among features in 10% to 90% of the rows, or 1 if there are not two."""
    common = z[:, np.abs(z.mean(axis=0) - 0.5) <= 0.4]
    return float(np.corrcoef(common.T).min()) if common.shape[1] > 1 else 1.0


@check("THEORY-009")
def twins_are_known_by_their_sum(run: Run) -> None:
    """Two features share half of the rows; weights have standard deviation 1 and noise 0.5. Compute their posterior.

    Up to 100,000 rows, the difference of their weights must keep its prior standard deviation, √2, while the sum's
    falls below 0.01. As a control, if one of them is absent from a fiftieth of its rows, the difference's must fall
    below 0.05. All of this is exact for a known Z. It says nothing of how a sampler behaves.
    """
    sizes = [100, 300, 1000, 3000, 10_000, 30_000, 100_000]
    together, apart = (np.array([_compute_deviations(n, absent) for n in sizes]) for absent in (0, 1 / 50))
    run.value("sum", together[-1, 0], below=0.01)
    run.value("difference", together[-1, 1], equals=np.sqrt(2), within=1e-6)
    run.value("difference_if_apart", apart[-1, 1], below=0.05)
    run.value("most learned about the difference", np.abs(together[:, 1] - np.sqrt(2)).max(), below=1e-6)

    axes = create_axes(6, 3.4)
    axes.loglog(sizes, together[:, 1], "o-", label="difference, always together")
    axes.loglog(sizes, apart[:, 1], "o-", label="difference, apart in 2% of their rows")
    axes.loglog(sizes, together[:, 0], "o-", label="sum")
    axes.set(xlabel="rows N", ylabel="posterior standard deviation", ylim=(3e-4, None))
    axes.legend(loc="lower left")
    run.figure("deviations", axes)


def _compute_deviations(rows: int, absent: float) -> Floats:
    """Return the posterior standard deviations of the sum and of the difference of two features' weights."""
    z = np.arange(rows)[:, None] < [rows // 2, round(rows // 2 * (1 - absent))]
    contrasts = np.array([[1, 1], [1, -1]])
    return np.asarray(np.sqrt(np.diag(contrasts @ LIKELIHOOD.weight_covariance(z) @ contrasts.T)))


@check("THEORY-009")
def categories_identify_only_sums(run: Run) -> None:
    """Draw 200 rows from the DP-IBP (α_C = 2, α_M = 3), and compute the weights' posterior covariance given Z.

    With noise 0.5, the summed weights of a category of n rows must have a posterior variance of at most 0.25/n. Every
    combination of weights that changes no category's sum must keep its prior variance of 1. Each must be so in over
    98% of draws, and over half of the draws must have such a combination. This is exact for a known Z, so it shows
    what can be known, and not what a sampler finds.
    """

    def sample_posteriors(rng: Generator, n: int) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Yield the categories' sizes, the links and the covariance, for `n` draws that have a feature."""
        layers = (DPIBP(2, 3).sample_layers(200, rng) for _ in count())
        for categories, links, z in islice((layer for layer in layers if layer.z.size), n):
            yield categories.sum(axis=0), links.astype(float), LIKELIHOOD.weight_covariance(z)

    def are_sums_learned(rng: Generator, n: int) -> Bools:
        posteriors = sample_posteriors(rng, n)
        return np.array([(np.diag(m @ covariance @ m.T) <= 0.25 / sizes).all() for sizes, m, covariance in posteriors])

    def keeps_prior(rng: Generator, n: int) -> Bools:
        pairs = ((null_space(links), covariance) for _, links, covariance in sample_posteriors(rng, n))
        return np.array([np.abs(covariance @ basis - basis).max(initial=0) < 1e-8 for basis, covariance in pairs])

    def has_free_direction(rng: Generator, n: int) -> Bools:
        return np.array([null_space(links).size > 0 for _, links, _ in sample_posteriors(rng, n)])

    run.mean("sums are learned", are_sums_learned, above=0.98)
    run.mean("other directions keep their prior", keeps_prior, above=0.98)
    run.mean("other directions exist", has_free_direction, above=0.5)

    axes = create_axes()
    variances = [np.linalg.eigvalsh(covariance) for *_, covariance in sample_posteriors(run.rng, 200)]
    axes.hist(np.sqrt(np.concatenate(variances)), bins=np.linspace(0, 1.02, 52).tolist())
    axes.set(xlabel="posterior standard deviation along a principal axis (prior: 1)", ylabel="axes, in 200 draws")
    run.figure("deviations", axes)


@check()
def twins_under_the_prior(run: Run) -> None:
    """How often the DP-IBP and the IBP give twenty rows a pair of equal columns."""

    def has_twins(prior: DPIBP | IBP, rng: Generator, n: int) -> Bools:
        matrices = (prior.sample(20, rng) for _ in range(n))
        return np.array([len({column.tobytes() for column in z.T}) < z.shape[1] for z in matrices])

    run.mean("twins", partial(has_twins, DPIBP(2, 3)), precision=0.05)
    run.mean("twins_ibp", partial(has_twins, IBP(3)), precision=0.05)
