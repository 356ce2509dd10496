"""Whole sweeps of the dependent IBP."""

from numpy.random import Generator

from bnpkit.dependent.moves import sticks
from bnpkit.dependent.moves.entries import propose_from_prior, resample_entries, sample_unused_weights
from bnpkit.dependent.moves.processes import MoveProbabilities, update_processes
from bnpkit.dependent.moves.singletons import resample_singletons
from bnpkit.dependent.state import WHITE, DependentState
from bnpkit.features.cells import update_weights

# Below this standard deviation of the white noise, Z, the Gaussians and the processes need joint moves.
LOW_NOISE_THRESHOLD = 0.4
HIGH_NOISE_MOVES = MoveProbabilities(hamiltonian_scale=0.3)
ONE_PROCESS_MOVES = MoveProbabilities(hamiltonian_scale=0.1, whitened_scale=0.8, trajectory=1.0)
# With both processes, a whitened move costs about six times as much.
TWO_PROCESS_MOVES = MoveProbabilities(hamiltonian_scale=0.05, whitened_scale=0.3, trajectory=1.0)
SLICE_COUNT = 3
SLICE_PROBABILITY = 0.3
PRIOR_PROPOSAL_PROBABILITY = 0.3
SINGLETON_PROBABILITY = 0.5


def run_sweep(rng: Generator, state: DependentState, *, is_adapting: bool = False) -> None:
    """Update every variable once. With `is_adapting`, which only a warm-up may set, also tune the step sizes."""
    latent, cells, z, weights = state.latent, state.cells, state.z, state.weights
    is_low_noise = latent.mix[WHITE] < LOW_NOISE_THRESHOLD
    slice_count = SLICE_COUNT if is_low_noise and rng.random() < SLICE_PROBABILITY else 0
    resample_entries(rng, latent, cells, z, weights, slice_count)
    propose_from_prior(rng, latent, cells, z, weights, state.alpha, PRIOR_PROPOSAL_PROBABILITY)
    if rng.random() < SINGLETON_PROBABILITY:
        resample_singletons(rng, latent, cells, z, weights)
    update_all_weights(rng, state)
    probabilities = HIGH_NOISE_MOVES
    if is_low_noise:
        probabilities = TWO_PROCESS_MOVES if latent.mix.all() else ONE_PROCESS_MOVES
    shared_weights = update_processes(rng, latent, z, state.alpha, probabilities, is_adapting)
    if state.is_shared_variance_learned:
        sticks.propose_rescaled_shared_variance(rng, latent, z, state.alpha, *shared_weights)
        sticks.propose_shared_variance(rng, latent, z)
    state.alpha = sticks.propose_tail_sticks(rng, latent, z, state.alpha, state.is_alpha_learned)
    if state.is_alpha_learned:
        state.alpha = sticks.sample_alpha_given_sticks(rng, latent)


def update_all_weights(rng: Generator, state: DependentState) -> None:
    """Resample the weights and the likelihood's parameters, with the unused features' weights integrated out."""
    is_used = state.z.any(axis=1)
    weights = state.weights[is_used]
    update_weights(rng, state.cells, state.z[is_used], weights)
    state.weights[is_used] = weights
    sample_unused_weights(rng, state.cells, state.z, state.weights)
