"""The Markov samplers' moves against the joint distribution and against enumeration."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from bnpkit import LinearGaussian, MarkovIBP, StickyLogistic, fit
from bnpkit.markov.closed_forms import count_transitions
from bnpkit.markov.moves.chains import propose_births_and_deaths, resample_chains, sample_chain
from bnpkit.markov.moves.parameters import (
    propose_pi_swap,
    sample_transition_log_odds,
    update_markov_parameters,
    update_sticky_parameters,
)
from bnpkit.markov.moves.sweep import JUMPS_PER_SWEEP, run_markov_sweep, run_sticky_sweep
from bnpkit.markov.state import MarkovState, StickyState
from feature_simulation import LIKELIHOODS, compute_cell_statistics, simulate_cells
from joint import NotInvariant, assert_invariant

STEPS = 5
FIXED_GAUSSIAN = LinearGaussian(0.7, 1.0)


def simulate_markov_state(rng, likelihood):
    parameters = rng.exponential([1.0, 10.0, 1.0])
    z = rng.permutation(MarkovIBP(*parameters).sample(STEPS, rng).T)
    cells, weights = simulate_cells(rng, likelihood, z.T)
    state = MarkovState(cells, np.ascontiguousarray(z, np.uint8), weights)
    state.parameters[:] = parameters
    return state


def simulate_sticky_state(rng, likelihood, pi=None):
    truth = StickyLogistic(pi or tuple(rng.random(3)), rng.normal(0, 3))
    z = truth.sample(STEPS, rng)
    cells, weights = simulate_cells(rng, likelihood, z)
    state = StickyState(cells, z.T[:0], weights[:0], pi=pi, rho=None, feature_count=3)
    state.z[:], state.weights[:], state.cells.mean[:] = z.T, weights, z @ weights
    state.logits, state.rho = logit(truth.pi), truth.rho
    return state


def assert_move_invariant(simulate, move, likelihood=FIXED_GAUSSIAN):
    def compute_statistics(state):
        z = state.z.astype(int)
        values = {name: np.sum(value) for name, value in state.get_parameters().items()}
        values |= {"features": len(z), "switches": np.abs(np.diff(z)).sum(), "first step": z[:, 0].sum()}
        values |= {"last step": z[:, -1].sum(), "first feature": z[:1].sum(), "log prior": state.compute_log_prior()}
        return values | compute_cell_statistics(likelihood, state.cells, z.T, state.weights)

    assert_invariant(lambda rng: simulate(rng, likelihood), move, compute_statistics, steps=3)


def move_whole_chains(rng, state, reject_empty=True):
    log_odds = sample_transition_log_odds(rng, count_transitions(state.z), *state.parameters[1:])
    resample_chains(rng, state.cells, state.z, state.weights, log_odds, reject_empty)


def move_parameters(rng, state):
    update_markov_parameters(rng, state.z, state.parameters, state.prior_rates, state.harmonic_number)


def move_sticky_chains(rng, state):
    resample_chains(rng, state.cells, state.z, state.weights, np.add.outer(state.logits, (0.0, state.rho)), False)


def move_by_jumps(rng, state):
    state.z, state.weights = propose_births_and_deaths(
        rng, state.cells, state.z, state.weights, *state.parameters, JUMPS_PER_SWEEP
    )


@pytest.mark.parametrize("move", [move_whole_chains, move_by_jumps, move_parameters])
def test_each_markov_move_preserves_the_joint(move):
    assert_move_invariant(simulate_markov_state, move)


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_a_markov_sweep_preserves_the_joint(likelihood):
    assert_move_invariant(simulate_markov_state, run_markov_sweep, LIKELIHOODS[likelihood])


@pytest.mark.parametrize(
    ("move", "pi"),
    [
        (update_sticky_parameters, None),
        (move_sticky_chains, None),
        (propose_pi_swap, (0.1, 0.4, 0.8)),
        (run_sticky_sweep, None),
    ],
)
def test_each_sticky_move_preserves_the_joint(move, pi):
    assert_move_invariant(lambda rng, likelihood: simulate_sticky_state(rng, likelihood, pi), move)


def test_a_sampler_that_deletes_empty_chains_without_correction_is_detected():
    def move_incorrectly(rng, state):
        move_whole_chains(rng, state, reject_empty=False)
        is_nonempty = state.z.any(axis=1)
        state.z, state.weights = state.z[is_nonempty], state.weights[is_nonempty]

    with pytest.raises(NotInvariant):
        assert_move_invariant(simulate_markov_state, move_incorrectly)


def test_posterior_of_one_chain_matches_enumeration():
    x, prior = np.array([0.1, 1.2, np.nan, 0.9]), StickyLogistic(0.3, 1.5)
    observed, histories, weights = ~np.isnan(x), np.array(list(product((0, 1), repeat=4))), []
    for z in histories:
        on = expit(logit(0.3) + 1.5 * np.append(0, z[:-1]))
        evidence = stats.multivariate_normal(cov=np.outer(z[observed], z[observed]) + 0.49 * np.eye(3)).pdf(x[observed])
        weights.append(np.where(z, on, 1 - on).prod() * evidence)
    posterior = fit(
        prior,
        FIXED_GAUSSIAN,
        x[:, None],
        sweeps=10_000,
        warmup=100,
        thin=1,
        chains=1,
        start="prior",
        rng=0,
        diagnose=False,
    )
    visits = np.bincount([draw.z[:, 0] @ [8, 4, 2, 1] for draw in posterior.draws]) / len(posterior.draws)
    assert np.abs(visits - weights / np.sum(weights)).max() < 0.02


def test_filtering_survives_overwhelming_evidence():
    column = np.empty(4, dtype=np.uint8)
    sample_chain(np.random.default_rng(0), np.array([1e6, -1e6, 1e6, -1e6]), -900.0, 900.0, column)
    assert column.tolist() == [1, 0, 1, 0]
