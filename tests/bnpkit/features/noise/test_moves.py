"""The model of `columns="separate"` against the joint distribution, under each kind of sampler."""

import numpy as np
import pytest
from scipy import stats

from bnpkit import DPIBP, IBP, IBPIBP, ExponentialWeights, LinearGaussian, MarkovIBP, fit, hold_out
from bnpkit.correlated.state import CorrelatedState
from bnpkit.features.noise.moves import update_columns, update_rows
from bnpkit.ibp.moves.sweep import run_noise_moves
from bnpkit.ibp.state import IBPState
from bnpkit.markov.state import MarkovState
from feature_simulation import sample_buffet, simulate_noise_model
from joint import NotInvariant, assert_invariant

ROW_COUNT, ALPHA = 6, 1.0


def simulate_state(rng, prior, likelihood, is_correlated):
    intercept_count = int(isinstance(prior, IBP) and isinstance(likelihood, LinearGaussian))
    if isinstance(prior, IBP):
        z = sample_buffet(rng, ALPHA, ROW_COUNT)
    elif isinstance(prior, MarkovIBP):
        z = rng.permutation(prior.sample(ROW_COUNT, rng).T).T
    else:
        members, links, z = prior.sample_layers(ROW_COUNT, rng)
        category_order, order = rng.permutation(len(links)), rng.permutation(z.shape[1])
        members, links, z = members[:, category_order], links[category_order][:, order], z[:, order]
    options = {"is_correlated": is_correlated, "intercept_count": intercept_count}
    cells, weights, noise = simulate_noise_model(rng, z, likelihood, **options)
    z = np.ascontiguousarray(np.vstack([np.ones((intercept_count, ROW_COUNT)), z.T]), dtype=np.uint8)
    if isinstance(prior, IBP):
        state = IBPState(cells, z, weights, ALPHA, is_collapsed=bool(intercept_count), intercept_count=intercept_count)
    elif isinstance(prior, MarkovIBP):
        state = MarkovState(cells, z, weights, (prior.alpha, prior.gamma, prior.delta))
    else:
        options = {"fixed_values": (prior.alpha_c, prior.alpha_m, 0.0, 0.0), "is_exclusive": prior.is_exclusive}
        state = CorrelatedState(cells, members.T, links, z, weights, **options)
    state.noise = noise
    return state


def compute_statistics(state):
    noise, cells, (z, weights) = state.noise, state.cells, state.get_features()
    z, weights = z[state.intercept_count :], weights[state.intercept_count :]
    root = noise.root if noise.is_correlated else np.diag(noise.root)
    errors = (noise.x - noise.intercept - z.T @ weights @ root) @ np.linalg.inv(root)
    squares, scale = cells.row_precisions * (errors**2).sum(axis=1), cells.parameters[1]
    return {
        "log_likelihood": -0.5 * squares.sum() - ROW_COUNT * np.log(root.diagonal()).sum(),
        "squares": squares.sum(),
        "incomplete squares": squares @ noise.is_missing.any(axis=1),
        "missing values": noise.x[noise.is_missing].sum(),
        "features": len(z),
        "ones": z.sum(),
        "weights": np.sum((weights / scale) ** 2) - weights.size,
        "intercept": np.sum((noise.intercept @ np.linalg.inv(root) / scale) ** 2),
        "scale": scale,
        "dof": noise.dof,
        "precisions": np.log(cells.row_precisions).var() * noise.dof,
        "correlation": root[0, 2] / root[2, 2],
        "variance ratio": 2 * np.log(root.diagonal()).sum() - noise.log_hyperparameters[:-1].sum(),
        "concentration": noise.log_hyperparameters[-1],
    }


def assert_move_invariant(move, prior, likelihood=None, is_correlated=True):
    def simulate(rng):
        return simulate_state(rng, prior, likelihood or LinearGaussian(), is_correlated)

    assert_invariant(simulate, move, compute_statistics, restarts=600, steps=3)


def update_noise_model(rng, state, move_features=None):
    update_rows(rng, state.noise, state.cells, state.intercept_count)
    if move_features:
        move_features(rng, state)
    update_columns(rng, state.noise, state.cells, *state.get_features(), state.intercept_count)


@pytest.mark.parametrize("move_features", [None, run_noise_moves], ids=["noise", "marginal moves"])
def test_each_move_preserves_the_joint(move_features):
    assert_move_invariant(lambda rng, state: update_noise_model(rng, state, move_features), IBP(ALPHA))


def test_marginal_moves_with_the_wrong_birth_rate_are_detected():
    def move_incorrectly(rng, state):
        state.alpha[0] = 2 * ALPHA
        run_noise_moves(rng, state)

    with pytest.raises(NotInvariant):
        assert_move_invariant(lambda rng, state: update_noise_model(rng, state, move_incorrectly), IBP(ALPHA))


@pytest.mark.parametrize(
    ("prior", "likelihood", "is_correlated"),
    [
        (IBP(ALPHA), LinearGaussian(), True),
        (IBP(ALPHA), LinearGaussian(), False),
        (IBP(ALPHA), ExponentialWeights(), False),
        (MarkovIBP(1, 2, 1), LinearGaussian(), True),
        (DPIBP(1.5, 1), LinearGaussian(), True),
        (IBPIBP(1, 1), LinearGaussian(), True),
    ],
    ids=["ibp", "uncorrelated", "exponential", "markov", "dp-ibp", "ibp-ibp"],
)
def test_a_sweep_preserves_the_joint(prior, likelihood, is_correlated):
    sampler = prior.sampler(likelihood, np.eye(ROW_COUNT))
    assert_move_invariant(lambda rng, state: sampler.sweep(rng, state, 1), prior, likelihood, is_correlated)


def test_the_traced_log_likelihood_is_the_student_density_of_the_observed_values():
    x = hold_out(np.random.default_rng(0).normal(size=(12, 3)) @ np.triu(np.ones((3, 3))), 0.3, rng=0)
    x[0] = np.nan
    draw = fit(IBP(), LinearGaussian(), x, sweeps=4, chains=1, rng=0, diagnose=False).best
    shape = draw.noise_correlation * np.outer(draw.column_noise, draw.column_noise)
    expected = np.log(np.nanstd(x, axis=0)) @ (~np.isnan(x)).sum(axis=0)
    for row in x - draw.intercept - draw.z @ draw.weights:
        if (mask := ~np.isnan(row)).any():
            expected += stats.multivariate_t(shape=shape[np.ix_(mask, mask)], df=draw.noise_dof).logpdf(row[mask])
    assert draw.log_likelihood == pytest.approx(expected)
