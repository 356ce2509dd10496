"""Moves on the parameters of the transitions, given Z."""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.features.linalg import Bits
from bnpkit.jit import jit_fastmath
from bnpkit.jit_numerics import accept_proposal
from bnpkit.markov.closed_forms import compute_log_density, count_transitions
from bnpkit.markov.state import RHO_PRIOR_SD, StickyState
from bnpkit.validation import Floats, Ints


@jit_fastmath
def sample_transition_log_odds(rng: Generator, counts: Ints, gamma: float, delta: float) -> Floats:
    """Sample features × 2: each chain's log odds of being on after off and after on, given its `counts`."""
    log_odds = np.empty((len(counts), 2))
    for k in range(len(counts)):
        log_odds[k, 0] = _sample_log_gamma(rng, 1.0 * counts[k, 0, 1]) - _sample_log_gamma(rng, counts[k, 0, 0] + 1.0)
        log_odds[k, 1] = _sample_log_gamma(rng, gamma + counts[k, 1, 1]) - _sample_log_gamma(
            rng, delta + counts[k, 1, 0]
        )
    return log_odds


@jit_fastmath
def _sample_log_gamma(rng: Generator, shape: float) -> float:
    """Sample the log of a Gamma variable, which would itself underflow for a small `shape`."""
    return math.log(rng.standard_gamma(shape + 1.0)) - rng.standard_exponential() / shape


@jit_fastmath
def update_markov_parameters(
    rng: Generator, z: Bits, parameters: Floats, prior_rates: Floats, harmonic_number: float
) -> None:
    """Sample α, then take random-walk steps on ln γ and ln δ with the transition probabilities integrated out."""
    if prior_rates[0]:
        parameters[0] = rng.standard_gamma(1.0 + len(z)) / (prior_rates[0] + harmonic_number)
    counts, alpha, gamma, delta = count_transitions(z), parameters[0], parameters[1], parameters[2]
    current_density = compute_log_density(counts, alpha, gamma, delta)
    for step_size in (1.2, 0.6, 0.6, 0.3):
        common_step = step_size * rng.standard_normal()  # the data fix the ratio of the two better than their sum
        gamma_step = (common_step + 0.5 * step_size * rng.standard_normal()) * (prior_rates[1] > 0.0)
        delta_step = (common_step + 0.5 * step_size * rng.standard_normal()) * (prior_rates[2] > 0.0)
        new_gamma, new_delta = gamma * math.exp(gamma_step), delta * math.exp(delta_step)
        new_density = compute_log_density(counts, alpha, new_gamma, new_delta)
        log_prior_ratio = (
            gamma_step + delta_step - prior_rates[1] * (new_gamma - gamma) - prior_rates[2] * (new_delta - delta)
        )
        if accept_proposal(rng, new_density - current_density + log_prior_ratio):
            gamma, delta, current_density = new_gamma, new_delta, new_density
    parameters[1], parameters[2] = gamma, delta


def update_sticky_parameters(rng: Generator, state: StickyState) -> None:
    """Take random-walk Metropolis steps on each learned logit of π, and on a learned ρ."""
    counts = count_transitions(state.z)
    step_sizes = 2.0 / np.sqrt(1.0 + counts[:, 0, 1])
    log_density = state.compute_chain_log_density(counts, state.logits, state.rho)
    if state.is_pi_learned:
        logits = state.logits + step_sizes * rng.standard_normal(len(step_sizes))
        new_log_density = state.compute_chain_log_density(counts, logits, state.rho)
        is_accepted = new_log_density - log_density > -rng.standard_exponential(len(step_sizes))
        state.logits = np.where(is_accepted, logits, state.logits)
        log_density = np.where(is_accepted, new_log_density, log_density)
    if state.is_rho_learned:
        rho = state.rho + 3.0 / math.sqrt(1.0 + counts[:, 0, 1].sum()) * rng.standard_normal()
        log_ratio = np.sum(state.compute_chain_log_density(counts, state.logits, rho) - log_density)
        if accept_proposal(rng, log_ratio + 0.5 * (state.rho**2 - rho**2) / RHO_PRIOR_SD**2):
            state.rho = rho


def propose_pi_swap(rng: Generator, state: StickyState) -> None:
    """Propose that two chains swap their π. If π is fixed, this is the only way for a feature to change it."""
    pair = rng.integers(len(state.z), size=2)
    counts, logits = count_transitions(state.z[pair]), state.logits[pair]
    log_ratio = state.compute_chain_log_density(counts, logits[::-1], state.rho)
    log_ratio -= state.compute_chain_log_density(counts, logits, state.rho)
    if accept_proposal(rng, log_ratio.sum()):
        state.z[pair], state.weights[pair] = state.z[pair[::-1]], state.weights[pair[::-1]]
