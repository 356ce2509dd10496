"""The initial sticks and processes for a given Z."""

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri_exp

from bnpkit.dependent.moves.processes import MoveProbabilities, update_processes
from bnpkit.dependent.state import DependentState, get_shared_variance, set_mix
from bnpkit.features.linalg import Bits
from bnpkit.inference.draws import order_by_usage
from bnpkit.validation import Floats

ANNEALING_ROUNDS = 20


def pad_features(z: Bits, weights: Floats, truncation: int) -> tuple[Bits, Floats]:
    """Return the most used features first, cut or padded with empty features to `truncation`."""
    order = order_by_usage(z)[:truncation]
    padding = ((0, truncation - len(order)), (0, 0))
    return np.ascontiguousarray(np.pad(z[order], padding)), np.pad(weights[order], padding)


def estimate_levels(z: Bits, alpha: float) -> Floats:
    """Start each stick at its column's frequency. The unused sticks follow at the prior's mean spacing."""
    ranks, used_count = np.arange(1, len(z) + 1), np.count_nonzero(z.any(axis=1))
    log_sticks = np.log((z.sum(axis=1) + 0.5) / (z.shape[1] + 1)) - 1e-3 * ranks
    return np.asarray(ndtri_exp(log_sticks - np.maximum(ranks - used_count, 0) / alpha))


def anneal_processes(rng: Generator, state: DependentState) -> None:
    """Fit the processes to a fixed Z, while the white noise shrinks to its true fraction of the variance."""
    latent, shared = state.latent, get_shared_variance(state.latent)
    for progress in np.linspace(0.0, 1.0, ANNEALING_ROUNDS):
        set_mix(latent.mix, shared**progress if shared > 1 else shared, latent.nugget ** (0.1 + 0.9 * progress))
        update_processes(rng, latent, state.z, state.alpha, MoveProbabilities(hamiltonian_scale=0.6), True)
