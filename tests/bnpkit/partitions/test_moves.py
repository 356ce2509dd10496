"""Every move of the partition samplers, and every whole sweep, preserves the joint distribution.

The models are simulated here from their definitions, without the library's samplers.
"""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from bnpkit import CRP, DDCRP, Gaussian
from bnpkit.partitions.components.counts import CountLikelihood
from bnpkit.partitions.components.diagonal import ColumnUnits, DiagonalLikelihood
from bnpkit.partitions.crp import moves as crp_moves
from bnpkit.partitions.crp.sampler import CRPSampler
from bnpkit.partitions.crp.state import CRPState
from bnpkit.partitions.ddcrp.initialization import initialize_state
from bnpkit.partitions.ddcrp.sampler import DDCRPSampler
from bnpkit.partitions.decays import ExponentialDecay, WindowDecay
from bnpkit.partitions.distances import Sequential
from bnpkit.partitions.labels import canonicalize_labels, label_components
from bnpkit.partitions.language import LanguageState
from bnpkit.partitions.likelihoods import Words, bind_likelihood
from bnpkit.partitions.link_prior import LinkPrior
from bnpkit.partitions.mixture.state import PartitionState
from bnpkit.partitions.mixture.statistics import compute_log_likelihood, recompute_statistics, resample_shared
from joint import NotInvariant, assert_invariant

N, SLOT_COUNT = 6, 15
TIMES = np.array([0, 1, 1, 2.5, 3, 4.5])
SEQUENTIAL = np.where(np.tri(N, k=-1, dtype=bool), TIMES[:, None] - TIMES, np.inf)
GENERAL = np.abs(TIMES[:, None] - TIMES) + np.tri(N) * 0.5 + np.where(np.eye(N) + np.eye(N, k=2), np.inf, 0)
BASE = np.array([0.5, 0.3, 0.2])
IS_MISSING = np.arange(N * 3).reshape(N, 3) % 5 == 0


def sample_lomax(rng):
    """A draw from the density 1/(1 + x)²."""
    return 1 / rng.random() - 1


def simulate_gaussian(rng, labels, *, has_missing=False):
    min_scale = np.array([1e-6, 0.7, 2.0])  # the floor on the scale is inactive, mild and binding
    mean, scale = rng.normal(size=3), np.sqrt(min_scale**2 + rng.exponential(size=3))
    shrinkage = rng.gamma(0.5, 10, size=3)
    sds = scale * np.sqrt(4 / rng.chisquare(4, size=(N, 3)))
    x = rng.normal(rng.normal(mean, sds / np.sqrt(shrinkage))[labels], sds[labels])
    likelihood = DiagonalLikelihood(
        np.where(IS_MISSING & has_missing, np.nan, x), units=ColumnUnits(np.zeros(3), np.ones(3), min_scale)
    )
    return likelihood, likelihood.build_statistics(SLOT_COUNT, mean=mean, scale=scale, shrinkage=shrinkage)


def simulate_counts(rng, labels):
    concentration = 3 * sample_lomax(rng)
    x = np.array([rng.multinomial(4, proportions) for proportions in rng.dirichlet(concentration * BASE, N)[labels]])
    likelihood = CountLikelihood(x, concentration=None, base=BASE)
    return likelihood, likelihood.build_statistics(SLOT_COUNT, concentration=concentration, imputed=0)


def simulate_counts_with_missing(rng, labels):
    x = np.zeros((N, 3))
    for row, proportions in enumerate(rng.dirichlet(6 * BASE, N)[labels]):
        while x[row, ~IS_MISSING[row]].sum() < 3:
            x[row, np.searchsorted(np.cumsum(proportions), rng.random())] += 1
    likelihood = CountLikelihood(np.where(IS_MISSING, np.nan, x), concentration=6, base=BASE)
    return likelihood, likelihood.build_statistics(SLOT_COUNT, concentration=6, imputed=x[IS_MISSING])


DATA = {
    "gaussian": simulate_gaussian,
    "gaussian with missing values": partial(simulate_gaussian, has_missing=True),
    "counts": simulate_counts,
    "counts with missing values": simulate_counts_with_missing,
}


def get_mixture_statistics(model):
    cluster_statistics, partition = model.state.statistics, model.state.partition
    recompute_statistics(cluster_statistics, partition)
    labels = partition.labels
    actual = {
        "log_likelihood": compute_log_likelihood(cluster_statistics, partition),
        "clusters": partition.cluster_count[0],
        "pairs": (labels[:, None] == labels).sum(),
        "first two together": labels[0] == labels[1],
    }
    if hasattr(cluster_statistics, "shared"):
        return actual | {f"shared {k}": value for k, value in enumerate(cluster_statistics.shared[:3].flat)}
    return actual | {
        "concentration": cluster_statistics.concentration[0],
        "imputed": cluster_statistics.values[cluster_statistics.is_imputed].sum(),
    }


def simulate_crp(data, rng):
    alpha, labels = sample_lomax(rng), []
    for i in range(N):
        labels.append(labels[int(rng.random() * i)] if rng.random() * (i + alpha) < i else i)
    likelihood, cluster_statistics = DATA[data](rng, canonicalize_labels(labels))
    state = CRPState(
        cluster_statistics, PartitionState.from_labels(canonicalize_labels(labels)), alpha, np.zeros(N, dtype=np.int64)
    )
    return SimpleNamespace(sampler=CRPSampler(likelihood, alpha=None), state=state)


def get_crp_statistics(model):
    actual = get_mixture_statistics(model)
    return actual | {"alpha": model.state.alpha, "alpha by clusters": model.state.alpha / actual["clusters"] ** 2}


def reassign_rows(rng, model, bias=1.0):
    recompute_statistics(model.state.statistics, model.state.partition)
    crp_moves.reassign_rows(rng, model.state.statistics, model.state.partition, bias * model.state.alpha)


def split_or_merge(rng, model, bias=1.0):
    state = model.state
    recompute_statistics(state.statistics, state.partition)
    crp_moves.split_or_merge(rng, state.statistics, state.partition, bias * state.alpha, state.members, 4)


def resample_shared_parameters(rng, model):
    recompute_statistics(model.state.statistics, model.state.partition)
    resample_shared(rng, model.state.statistics, model.state.partition)


def resample_alpha(rng, model):
    model.state.alpha = crp_moves.resample_alpha(rng, model.state.alpha, model.state.partition.cluster_count[0], N)


def run_sweep(rng, model):
    model.sampler.sweep(rng, model.state, 1)


@pytest.mark.parametrize(
    ("data", "move"),
    [
        *(
            (data, move)
            for data in DATA
            for move in (reassign_rows, split_or_merge, resample_shared_parameters, run_sweep)
        ),
        ("counts", resample_alpha),
    ],
)
def test_crp_moves(data, move):
    assert_invariant(partial(simulate_crp, data), move, get_crp_statistics, steps=4)


def test_reassignment_in_clusters_large_enough_to_use_the_odds_bound():
    def simulate(rng):
        labels = CRP(0.7).sample(25, rng)
        sds = np.sqrt(4 / rng.chisquare(4, size=25))
        x = rng.normal(rng.normal(0, 3 * sds)[labels], sds[labels])
        cluster_statistics = bind_likelihood(Gaussian(mean=0, scale=1, shrinkage=1 / 9), x).initialize_statistics(
            rng, 28
        )
        return SimpleNamespace(
            state=CRPState(cluster_statistics, PartitionState.from_labels(labels), 0.7, np.zeros(25, dtype=np.int64))
        )

    assert_invariant(simulate, reassign_rows, get_mixture_statistics, steps=20)


@pytest.mark.parametrize("move", [reassign_rows, split_or_merge])
def test_a_crp_move_with_the_wrong_concentration_is_caught(move):
    with pytest.raises(NotInvariant):
        assert_invariant(partial(simulate_crp, "gaussian"), partial(move, bias=1.5), get_crp_statistics, steps=4)


def sample_links(rng, decay, distances):
    """α, the decay parameter and the links, from their priors."""
    usable = distances[(distances > 0) & (distances < np.inf)]
    alpha, a = sample_lomax(rng), np.exp(rng.uniform(np.log(usable.min() / 10), np.log(usable.max() * 10)))
    weights = np.cumsum(decay(a)(distances) + alpha * np.eye(N), axis=1)
    return alpha, a, (weights < rng.random((N, 1)) * weights[:, -1:]).sum(axis=1)


def build_ddcrp_simulator(data, decay, distances):
    sampler = DDCRPSampler(
        DATA[data](np.random.default_rng(0), np.arange(N))[0], alpha=None, decay=decay(), distances=distances
    )

    def simulate(rng):
        alpha, a, links = sample_links(rng, decay, distances)
        _, cluster_statistics = DATA[data](rng, label_components(links))
        return SimpleNamespace(
            sampler=sampler, state=initialize_state(cluster_statistics, links, sampler.prior.build_parameters(alpha, a))
        )

    return simulate


def get_ddcrp_statistics(model):
    links, parameters = model.state.links, model.state.parameters
    assert (canonicalize_labels(model.state.partition.labels) == label_components(links)).all()
    span, self_link_count = np.abs(TIMES - TIMES[links]).sum(), (links == np.arange(N)).sum()
    joint = {
        "span by decay": span / parameters.a,
        "alpha by self-links": parameters.alpha / (0.5 + self_link_count) ** 2,
    }
    return (
        get_mixture_statistics(model)
        | joint
        | {"alpha": parameters.alpha, "decay": parameters.a, "span": span, "self-links": self_link_count}
    )


def resample_links(rng, model):
    model.sampler.resample_links(rng, model.state)


def resample_prior(rng, model):
    model.state.parameters.step = 2.0
    model.sampler.resample_prior(rng, model.state)


@pytest.mark.parametrize("distances", [SEQUENTIAL, GENERAL], ids=["sequential", "general"])
@pytest.mark.parametrize(
    ("data", "decay", "move"),
    [
        ("gaussian with missing values", ExponentialDecay, resample_links),
        ("counts", WindowDecay, resample_links),
        ("counts", ExponentialDecay, resample_prior),
        ("gaussian", WindowDecay, resample_prior),
        ("gaussian", WindowDecay, run_sweep),
        ("counts with missing values", ExponentialDecay, run_sweep),
    ],
)
def test_ddcrp_moves(data, decay, move, distances):
    assert_invariant(build_ddcrp_simulator(data, decay, distances), move, get_ddcrp_statistics, steps=3)


def test_relinking_with_the_wrong_decay_is_caught():
    def resample_with_wrong_decay(rng, model):
        correct_parameters = model.state.parameters
        model.state.parameters = replace(correct_parameters, weights=np.sqrt(correct_parameters.weights))
        resample_links(rng, model)
        model.state.parameters = correct_parameters

    with pytest.raises(NotInvariant):
        assert_invariant(
            build_ddcrp_simulator("gaussian", ExponentialDecay, GENERAL),
            resample_with_wrong_decay,
            get_ddcrp_statistics,
        )


def test_a_switch_of_decay_that_omits_its_normalisers_is_caught(monkeypatch):
    monkeypatch.setattr(LinkPrior, "compute_log_density_without_links", lambda self, parameters: 0.0)
    with pytest.raises(NotInvariant):
        assert_invariant(
            build_ddcrp_simulator("counts", WindowDecay, GENERAL), resample_prior, get_ddcrp_statistics, steps=3
        )


@pytest.mark.parametrize("has_times", [False, True], ids=["CRP", "ddCRP"])
def test_language_model(has_times):
    def simulate(rng):
        alpha, a, links = sample_links(rng, ExponentialDecay if has_times else lambda a: np.isfinite, SEQUENTIAL)
        words = rng.choice(3, N, p=BASE)[label_components(links)]
        if has_times:
            sampler = DDCRP().sampler(Words(BASE), words, distances=Sequential(TIMES))
            parameters = replace(sampler.link_prior.build_parameters(alpha, a), step=2.0)
            state = LanguageState(
                parameters, sampler.link_prior.compute_sums(parameters.weights, BASE[words], words, words)
            )
        else:
            sampler = CRP().sampler(Words(BASE), words)
            state = sampler.start(rng)
            state.parameters.alpha = alpha
        return SimpleNamespace(sampler=sampler, state=state)

    def statistics(model):
        return model.sampler.draw(None, model.state).get_scalars()

    assert_invariant(simulate, run_sweep, statistics, steps=4)
