"""The correlated models' moves against the joint distribution and against enumeration."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bnpkit import DPIBP, IBP, IBPIBP, InhibitoryIBP, LinearGaussian, NoisyOrIBP, fit
from bnpkit.correlated.moves import exclusive, links, overlapping, redundant
from bnpkit.correlated.moves.sweep import run_sweep, update_alphas
from bnpkit.correlated.state import ALPHA_M, PARAMETER_NAMES, CorrelatedState
from feature_simulation import LIKELIHOODS, compute_cell_statistics, sample_buffet, simulate_cells
from joint import NotInvariant, assert_invariant

ROW_COUNT = 4
FIXED_GAUSSIAN = LinearGaussian(1.0, 1.0, unit=1.0)
LEARNED = [DPIBP(), IBPIBP(), NoisyOrIBP(), InhibitoryIBP()]
SHORT_FIT_OPTIONS = {"sweeps": 60, "chains": 1, "rng": 0, "diagnose": False}


def sample_crp_membership(rng, alpha):
    labels = []
    for n in range(ROW_COUNT):
        labels.append(n if rng.random() * (n + alpha) < alpha else labels[rng.integers(n)])
    return np.equal.outer(labels, rng.permutation(np.unique(labels)))


def create_simulator(prior, likelihood):
    def simulate(rng):
        alpha_c = rng.exponential() / (rng.exponential() if prior.is_exclusive else 1)
        drawn = zip(PARAMETER_NAMES, (alpha_c, rng.exponential(), rng.random(), rng.beta(1, 9)), strict=True)
        parameters = [value if getattr(prior, name, 0) is None else getattr(prior, name, 0) for name, value in drawn]
        c = (
            sample_crp_membership(rng, parameters[0])
            if prior.is_exclusive
            else sample_buffet(rng, parameters[0], ROW_COUNT)
        )
        carried = sample_buffet(rng, parameters[1], c.shape[1]).astype(int)
        vetoed = (carried == 0) & (rng.random(carried.shape) < parameters[3])
        z = (rng.random((ROW_COUNT, carried.shape[1])) >= parameters[2] ** (c @ carried)) & ~(c @ vetoed)
        cells, weights = simulate_cells(rng, likelihood, z)
        state = CorrelatedState(
            cells,
            c.T,
            carried - vetoed,
            z.T,
            weights,
            fixed_values=[getattr(prior, name, 0.0) for name in PARAMETER_NAMES],
            is_exclusive=prior.is_exclusive,
        )
        state.layer.parameters[:] = parameters
        return state

    return simulate


def create_statistics(likelihood):
    def compute_statistics(state):
        members, m, z, weights = state.get_arrays()
        assert np.allclose(state.cells.mean, z.T @ weights)
        assert np.array_equal(state.layer.features.sizes, (state.layer.categories.weights > 0).sum(axis=0))
        assert np.array_equal(state.layer.categories.sizes, state.layer.categories.z.sum(axis=1))
        return {
            **compute_cell_statistics(likelihood, state.cells, z.T, weights),
            **dict(zip(PARAMETER_NAMES, state.layer.parameters, strict=True)),
            "categories": len(members),
            "features": len(z),
            "squared category sizes": (members.sum(axis=1) ** 2).sum(),
            "carried": (m > 0).sum(),
            "vetoed": (m < 0).sum(),
            "parents": (members.T @ (m > 0)).sum(),
        }

    return compute_statistics


def create_row_move(step):
    def move(rng, state):
        row_counts = np.empty((3, len(state.layer.features.z)))
        for n in [*range(ROW_COUNT)] * 2:
            overlapping.count_row_links(rng, state.layer, row_counts, n)
            step(rng, state.cells, state.layer, row_counts, n)

    return move


def create_exclusive_move(step):
    def move(rng, state):
        means = np.empty((len(state.layer.categories.z), 2))
        exclusive.compute_category_means(state.layer, means)
        for n in [*range(ROW_COUNT)] * 2:
            step(rng, state.cells, state.layer, means, n)
        exclusive.write_back_features(rng, state.cells, state.layer, means)

    return move


def create_category_move(with_births):
    def move(rng, state):
        layer, is_free = state.layer, np.empty(ROW_COUNT, dtype=np.uint8)
        all_row_counts = np.empty((ROW_COUNT, 3, len(layer.features.z)))
        for n in range(ROW_COUNT):
            overlapping.count_row_links(rng, layer, all_row_counts[n], n)
        for step in range(8 if with_births else layer.categories.used[0]):
            if with_births:
                redundant.propose_redundant_category(rng, layer, all_row_counts, is_free)
            else:
                redundant.resample_free_members(rng, layer, all_row_counts, is_free, step)

    return move


def move_by_births(rng, state):
    for category in [*range(min(4, state.layer.categories.used[0]))] * 2:
        links.propose_feature_birth_or_death(rng, state.cells, state.layer, category)


def move_links(rng, state):
    links.update_links(rng, state.cells, state.layer, np.empty((3, ROW_COUNT)), np.empty(3))


EXCLUSIVE, NOISY, VETOING = DPIBP(1.5, 1.5), NoisyOrIBP(1.5, 1.5, 0.4), InhibitoryIBP(1.5, 1.5, 0.4)
MOVES = {
    "category": (
        EXCLUSIVE,
        create_exclusive_move(lambda *a: exclusive.resample_category(*a[:-1], np.empty(ROW_COUNT), a[-1])),
    ),
    "singleton category": (EXCLUSIVE, create_exclusive_move(exclusive.propose_singleton_category)),
    "split or merge": (EXCLUSIVE, create_exclusive_move(lambda *a: exclusive.propose_split_or_merge(*a[:-1]))),
    "shared categories": (NOISY, create_row_move(overlapping.update_shared_categories)),
    "exchange": (NOISY, create_row_move(overlapping.propose_category_swap)),
    "own categories": (VETOING, create_row_move(overlapping.propose_singleton_category)),
    "free members": (NOISY, create_category_move(with_births=False)),
    "redundant categories": (VETOING, create_category_move(with_births=True)),
    "feature births": (VETOING, move_by_births),
    "links and q": (replace(NOISY, q=None), move_links),
    "links and veto": (replace(VETOING, veto=None), move_links),
    "alphas": (DPIBP(), update_alphas),
}


@pytest.mark.parametrize(("prior", "move"), MOVES.values(), ids=MOVES)
def test_each_move_preserves_the_joint(prior, move):
    assert_invariant(create_simulator(prior, FIXED_GAUSSIAN), move, create_statistics(FIXED_GAUSSIAN))


@pytest.mark.parametrize(
    ("prior", "name"), list(zip(LEARNED, ["exponential", "detection", "gaussian", "gaussian"], strict=True)), ids=str
)
def test_sweeps_that_learn_everything_preserve_the_joint(prior, name):
    likelihood = LIKELIHOODS[name]
    assert_invariant(create_simulator(prior, likelihood), run_sweep, create_statistics(likelihood), steps=6)


def test_a_sampler_with_the_wrong_feature_rate_is_detected():
    def move_incorrectly(rng, state):
        state.layer.parameters[ALPHA_M] *= 2
        run_sweep(rng, state)
        state.layer.parameters[ALPHA_M] /= 2

    with pytest.raises(NotInvariant):
        assert_invariant(
            create_simulator(EXCLUSIVE, FIXED_GAUSSIAN), move_incorrectly, create_statistics(FIXED_GAUSSIAN), steps=3
        )


def test_the_dp_ibp_matches_enumeration_on_two_rows():
    x, masses = np.array([[2.0, -1.0], [0.2, 1.5]]), np.zeros(2)
    for alone, other, shared in itertools.product(range(9), repeat=3):
        z = np.repeat([[1, 0, 1], [0, 1, 1]], [alone, other, shared], axis=1)
        likelihood = stats.multivariate_normal(cov=z @ z.T + np.eye(2)).pdf(x.T).prod()
        masses += likelihood * np.exp([IBP(1).log_prob(z[:1]) if alone + other == 0 else -np.inf, IBP(1).log_prob(z)])
    posterior = fit(
        DPIBP(1, 1),
        FIXED_GAUSSIAN,
        x,
        start="prior",
        **SHORT_FIT_OPTIONS | {"sweeps": 15_000, "warmup": 50, "thin": 10},
    )
    apart = posterior.trace("n_categories")[0] == 2
    assert stats.binomtest(int(apart.sum()), len(apart), masses[1] / masses.sum()).pvalue > 1e-5
