"""The update of a feature given its column: truncated Gaussians, length scales, stick and processes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bnpkit.dependent import regression
from bnpkit.dependent.moves import sticks
from bnpkit.dependent.moves.gaussians import propose_trajectories, sample_gaussians
from bnpkit.dependent.moves.whitening import propose_whitened_scales
from bnpkit.dependent.state import MAX_LOG_SCALE, OWN, SHARED, LatentProcesses, compute_basis
from bnpkit.features.linalg import Bits, count_overlap
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.jit_numerics import accept_proposal
from bnpkit.validation import Floats

LEAPFROG_STEPS = 2
# Forces are differences over this step in ln(length scale). The Metropolis test makes any force valid.
DIFFERENCE_STEP = 1e-3
# While warming up, a step grows or shrinks by these factors, which balance at an acceptance rate of 0.7.
STEP_GROWTH, STEP_SHRINKAGE = 1.1, 0.8


class MoveProbabilities(NamedTuple):
    """The probability with which `update_processes` makes each of its costly moves on a feature."""

    hamiltonian_scale: float = 0.0
    whitened_scale: float = 0.0
    trajectory: float = 0.0


@jit_fastmath
def update_processes(
    rng: Generator, latent: LatentProcesses, z: Bits, alpha: float, probabilities: MoveProbabilities, is_adapting: bool
) -> tuple[int, float]:
    """Update every used feature. Return the number of shared weights sampled, and their sum of squares."""
    values, rank, squares = np.empty(z.shape[1]), 0, 0.0
    for k in range(len(z)):
        if not count_overlap(z[k], z[k]):
            continue
        sample_gaussians(rng, latent, k, z[k], values)
        shared = compute_basis(latent, SHARED, latent.scales[SHARED, k])
        own = compute_basis(latent, OWN, latent.scales[OWN, k])
        if rng.random() < probabilities.trajectory:
            propose_trajectories(rng, latent, OWN if len(own) else SHARED, k, own if len(own) else shared, z[k], values)
        if rng.random() < probabilities.whitened_scale and latent.step_sizes[SHARED, k] + latent.step_sizes[OWN, k]:
            shared, own = propose_whitened_scales(rng, latent, k, shared, own, z[k], values)
        if latent.step_sizes[SHARED, k] and rng.random() < probabilities.hamiltonian_scale:
            shared = _propose_length_scale(rng, latent, SHARED, k, shared, own, values, is_adapting)
        if latent.step_sizes[OWN, k] and rng.random() < probabilities.hamiltonian_scale:
            own = _propose_length_scale(rng, latent, OWN, k, own, shared, values, is_adapting)
        gram, _ = regression.integrate_processes(latent, shared, own, values)
        _propose_level(rng, latent, k, alpha, gram[-2, -1] / gram[-2, -2], gram[-2, -2])
        squares += regression.sample_paths(rng, latent, k, gram, shared, own, values)
        rank += len(shared)
    return rank, squares


@jit_no_alloc_fastmath
def _propose_level(
    rng: Generator, latent: LatentProcesses, k: int, alpha: float, mean: float, precision: float
) -> None:
    """Metropolis–Hastings for the stick, proposing from its likelihood with the processes integrated out."""
    level = mean + rng.standard_normal() / math.sqrt(precision)
    log_prior = sticks.compute_log_level_prior(latent, k, alpha, latent.levels[k])
    if accept_proposal(rng, sticks.compute_log_level_prior(latent, k, alpha, level) - log_prior):
        latent.levels[k] = level


@jit_fastmath
def _propose_length_scale(
    rng: Generator,
    latent: LatentProcesses,
    process: int,
    k: int,
    current: Floats,
    other: Floats,
    values: Floats,
    is_adapting: bool,
) -> Floats:
    """Hamiltonian Monte Carlo on one ln(length scale), with the processes integrated out. Returns its basis."""
    step = latent.step_sizes[process, k] * (0.5 + rng.random())
    log_scale, momentum = math.log(latent.scales[process, k] / latent.typical_length), rng.standard_normal()
    energy, force = _compute_energy(latent, process, k, log_scale, current, other, values)
    initial_energy, scale, proposed = energy + 0.5 * momentum * momentum, latent.scales[process, k], current
    for _ in range(LEAPFROG_STEPS):
        momentum += 0.5 * step * force
        log_scale += step * momentum
        if not abs(log_scale) < MAX_LOG_SCALE:
            energy = np.inf
            break
        scale = latent.typical_length * math.exp(log_scale)
        proposed = compute_basis(latent, process, scale)
        energy, force = _compute_energy(latent, process, k, log_scale, proposed, other, values)
        momentum += 0.5 * step * force
    is_accepted = accept_proposal(rng, initial_energy - energy - 0.5 * momentum * momentum)
    if is_adapting:
        latent.step_sizes[process, k] *= STEP_GROWTH if is_accepted else STEP_SHRINKAGE
    if not is_accepted:
        return current
    latent.scales[process, k] = scale
    return proposed


@jit_fastmath
def _compute_energy(
    latent: LatentProcesses, process: int, k: int, log_scale: float, basis: Floats, other: Floats, values: Floats
) -> tuple[float, float]:
    """Return the potential energy and the force at `log_scale`, whose basis is `basis`."""
    shifted_basis = compute_basis(latent, process, latent.typical_length * math.exp(log_scale + DIFFERENCE_STEP))
    log_marginal = shifted_log_marginal = 0.0
    for candidate in (basis, shifted_basis):
        shared, own = (candidate, other) if process == SHARED else (other, candidate)
        log_marginal = shifted_log_marginal
        shifted_log_marginal = regression.compute_log_marginal(latent, shared, own, values, latent.levels[k])
    force = (shifted_log_marginal - log_marginal) / DIFFERENCE_STEP - log_scale
    return 0.5 * log_scale * log_scale - log_marginal, force
