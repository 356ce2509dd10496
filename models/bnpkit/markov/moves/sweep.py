"""Whole sweeps under the two Markov priors."""

import numpy as np
from numpy.random import Generator

from bnpkit.features.cells import update_weights
from bnpkit.markov.closed_forms import count_transitions
from bnpkit.markov.moves.chains import propose_births_and_deaths, resample_chains
from bnpkit.markov.moves.parameters import (
    propose_pi_swap,
    sample_transition_log_odds,
    update_markov_parameters,
    update_sticky_parameters,
)
from bnpkit.markov.state import MarkovState, StickyState

JUMPS_PER_SWEEP = 20


def run_markov_sweep(rng: Generator, state: MarkovState) -> None:
    """Update the prior's parameters, the set of chains, each chain, and the weights."""
    update_markov_parameters(rng, state.z, state.parameters, state.prior_rates, state.harmonic_number)
    alpha, gamma, delta = state.parameters.tolist()
    state.z, state.weights = propose_births_and_deaths(
        rng, state.cells, state.z, state.weights, alpha, gamma, delta, JUMPS_PER_SWEEP
    )
    transition_log_odds = sample_transition_log_odds(rng, count_transitions(state.z), gamma, delta)
    resample_chains(rng, state.cells, state.z, state.weights, transition_log_odds, True)
    update_weights(rng, state.cells, state.z, state.weights)


def run_sticky_sweep(rng: Generator, state: StickyState) -> None:
    """Update the prior's parameters, each chain, and the weights."""
    update_sticky_parameters(rng, state)
    if not state.is_pi_learned:
        propose_pi_swap(rng, state)
    resample_chains(rng, state.cells, state.z, state.weights, np.add.outer(state.logits, (0.0, state.rho)), False)
    update_weights(rng, state.cells, state.z, state.weights)
