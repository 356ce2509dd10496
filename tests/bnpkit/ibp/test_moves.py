"""The IBP's samplers target the posterior: every move on its own, whole sweeps, and against enumeration."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from bnpkit import IBP, LinearGaussian, fit
from bnpkit.features import linalg
from bnpkit.features.cells import update_weights
from bnpkit.features.columns import get_active_columns
from bnpkit.features.kernels.additive import impute_missing_cells
from bnpkit.ibp.moves import collapsed, recoding, uncollapsed
from bnpkit.ibp.moves.sweep import run_sweeps
from bnpkit.ibp.state import IBPState
from feature_simulation import LIKELIHOODS, compute_cell_statistics, sample_buffet, simulate_cells
from joint import NotInvariant, assert_invariant

FIXED_GAUSSIAN = LinearGaussian(0.7, 1.0, unit=1.0)


def create_simulator(is_collapsed, likelihood, alpha):
    def simulate(rng):
        value = alpha or rng.exponential()
        z = sample_buffet(rng, value, 4)
        cells, weights = simulate_cells(rng, likelihood, z)
        state = IBPState(cells, z.T, weights, alpha, is_collapsed=is_collapsed)
        state.alpha[0] = value
        return state

    return simulate


def create_statistics(likelihood):
    def compute_statistics(state):
        z, weights = get_active_columns(state.columns)
        assert np.array_equal(state.columns.z.sum(axis=1), state.columns.sizes) and z.any(axis=1).all()
        shape = {"features": len(z), "singletons": (z.sum(axis=1) == 1).sum(), "pairs": (z.sum(axis=0) ** 2).sum()}
        return {**compute_cell_statistics(likelihood, state.cells, z.T, weights), **shape, "alpha": state.alpha[0]}

    return compute_statistics


def create_collapsed_move(kind, assumed_alpha=1.5):
    """Eight attempts of one collapsed move, and then the weights that it integrated out."""

    def move(rng, state):
        arrays = state.cells, state.columns, state.statistics
        cells, statistics = state.cells, state.statistics
        impute_missing_cells(rng, cells)
        linalg.compute_cross_products(
            state.columns.z, cells.x, cells.row_precisions, state.columns.used[0], statistics.gram, statistics.cross
        )
        if kind == "scan":
            collapsed.prepare_scan(*arrays)
            assert collapsed.scan_rows(rng, *arrays, assumed_alpha, 0) == 4
        else:
            score = recoding.compute_log_score(*arrays, assumed_alpha)
            for _ in range(8):
                score = recoding.propose_column_move(
                    rng, *arrays, state.proposal, assumed_alpha, score, int(rng.choice(kind))
                )
        z, weights = get_active_columns(state.columns)
        complete_cells = state.cells._replace(observed=np.ones_like(state.cells.observed))
        update_weights(rng, complete_cells, z, weights)

    return move


MOVES = {"scan": "scan", "recode": [recoding.RECODE], "split and merge": [recoding.CREATE, recoding.DISSOLVE]}


@pytest.mark.parametrize("kind", MOVES.values(), ids=MOVES)
def test_each_collapsed_move_preserves_the_joint(kind):
    assert_invariant(
        create_simulator(True, FIXED_GAUSSIAN, 1.5), create_collapsed_move(kind), create_statistics(FIXED_GAUSSIAN)
    )


@pytest.mark.parametrize("kind", ["scan", "split and merge"])
def test_a_move_with_the_wrong_birth_rate_is_detected(kind):
    with pytest.raises(NotInvariant):
        assert_invariant(
            create_simulator(True, FIXED_GAUSSIAN, 1.5),
            create_collapsed_move(MOVES[kind], 3.0),
            create_statistics(FIXED_GAUSSIAN),
        )


@pytest.mark.parametrize("part", ["shared", "own", "whole column"])
def test_each_uncollapsed_move_preserves_the_joint(part):
    def move(rng, state):
        for n in (0, 1, 2, 3, 0, 1):
            if part == "shared":
                uncollapsed.update_shared_features(rng, state.cells, state.columns, n)
            elif part == "own":
                uncollapsed.propose_singleton(rng, state.cells, state.columns, n, 1.5)
            else:
                uncollapsed.propose_birth_or_death(rng, state.cells, state.columns, 1.5)

    assert_invariant(create_simulator(False, FIXED_GAUSSIAN, 1.5), move, create_statistics(FIXED_GAUSSIAN))


@pytest.mark.parametrize(("is_collapsed", "name"), [(True, "gaussian"), *((False, name) for name in LIKELIHOODS)])
def test_sweeps_that_learn_everything_preserve_the_joint(is_collapsed, name):
    likelihood = LIKELIHOODS[name]
    assert_invariant(
        create_simulator(is_collapsed, likelihood, None),
        lambda rng, c: run_sweeps(rng, c, 20),
        create_statistics(likelihood),
    )


@pytest.fixture(scope="module")
def enumerated_posterior():
    """Data, and the exact posterior of the number of features and of the missing cell's mean."""
    x = np.array([[1.5, -0.4], [1.2, np.nan], [-0.3, 1.9]])
    patterns = np.array(list(itertools.product([0, 1], repeat=3))[1:])
    mass, prediction = np.zeros(8), 0.0
    for k in range(8):
        for chosen in itertools.combinations_with_replacement(range(7), k):
            z = patterns[list(chosen)].T
            full = z @ z.T + 0.7**2 * np.eye(3)
            part = full[::2, ::2]
            quadratic = x[:, 0] @ np.linalg.solve(full, x[:, 0]) + x[::2, 1] @ np.linalg.solve(part, x[::2, 1])
            weight = np.exp(IBP(0.5).log_prob(z) - quadratic / 2) / np.sqrt(np.linalg.det(full) * np.linalg.det(part))
            mass[k] += weight
            prediction += weight * full[1, ::2] @ np.linalg.solve(part, x[::2, 1])
    return x, mass / mass.sum(), prediction / mass.sum()


@pytest.mark.parametrize("method", ["collapsed", "uncollapsed"])
def test_the_posterior_matches_enumeration(enumerated_posterior, method):
    x, mass, prediction = enumerated_posterior
    options = {"sweeps": 200_100, "warmup": 100, "thin": 40, "chains": 1, "diagnose": False, "start": "prior"}
    posterior = fit(IBP(0.5), FIXED_GAUSSIAN, x, method=method, rng=0, **options)
    counts = np.bincount(np.minimum(posterior.trace("n_features")[0].astype(int), 5))
    assert stats.chisquare(counts, counts.sum() * np.append(mass[:5], mass[5:].sum())).pvalue > 1e-5
    assert posterior.predict()[1, 1] == approx(prediction, abs=0.06)
