"""Moves on the truncated sticks, on α and on the shared variance.

The logs of the K longest sticks have density α^K·exp(α·minimum). Unless `latent.is_ordered`, their order may change.
"""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.dependent.normal import compute_normal_log_cdf, compute_normal_quantile, compute_normal_quantile_of_log
from bnpkit.dependent.state import (
    MIN_EXPECTED_ONES,
    SHARED,
    WHITE,
    LatentProcesses,
    compute_column_log_probability,
    compute_matrix_log_probability,
    get_shared_variance,
    set_mix,
)
from bnpkit.features.linalg import Bits, assign_scaled, count_overlap, scale_in_place
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.jit_numerics import accept_proposal
from bnpkit.validation import Floats

# The prior standard deviation of ln(shared variance), whose mean is 0.
LOG_SHARED_VARIANCE_SD = 2.0


@jit_no_alloc_fastmath
def _get_stick_bounds(latent: LatentProcesses, k: int) -> tuple[float, float, bool]:
    """Return the interval on which ln b_k is uniform given the others, and whether it has an exponential tail below."""
    levels = latent.levels
    if latent.is_ordered:
        upper = compute_normal_log_cdf(levels[k - 1]) if k else 0.0
        return (upper, upper, True) if k == len(levels) - 1 else (compute_normal_log_cdf(levels[k + 1]), upper, False)
    minimum = np.inf
    for other in range(len(levels)):
        if other != k and levels[other] < minimum:
            minimum = levels[other]
    return compute_normal_log_cdf(minimum), 0.0, True


@jit_no_alloc_fastmath
def sample_level(rng: Generator, latent: LatentProcesses, k: int, alpha: float) -> float:
    """Sample the level of feature `k` from its prior given the other sticks."""
    lower, upper, has_tail = _get_stick_bounds(latent, k)
    position = rng.random() * (upper - lower + has_tail / alpha)
    return compute_normal_quantile_of_log(
        lower + position if position < upper - lower else lower - rng.standard_exponential() / alpha
    )


@jit_no_alloc_fastmath
def compute_log_level_prior(latent: LatentProcesses, k: int, alpha: float, level: float) -> float:
    """Return the log density that `sample_level` samples, up to a constant."""
    lower, upper, has_tail = _get_stick_bounds(latent, k)
    log_stick = compute_normal_log_cdf(level)
    if log_stick > upper or (log_stick < lower and not has_tail):
        return -np.inf
    return (alpha * (log_stick - lower) if log_stick < lower else 0.0) - 0.5 * level * level - log_stick


@jit_fastmath
def propose_tail_sticks(
    rng: Generator, latent: LatentProcesses, z: Bits, alpha: float, is_alpha_learned: bool
) -> float:
    """Propose α given the sticks that Z constrains, with new sticks below those. Return the resulting α.

    A draw of α given all K sticks would be strongly coupled to those that the data do not constrain.
    """
    levels, cutoff, head_count = latent.levels, compute_normal_quantile(MIN_EXPECTED_ONES / z.shape[1]), 0
    for k in range(len(z)):
        if levels[k] < cutoff and count_overlap(z[k], z[k]):
            cutoff = levels[k]
    proposed = np.empty(len(z))
    for k in range(len(z)):
        proposed[k] = levels[k]
        head_count += levels[k] >= cutoff
    if head_count == len(z):
        return alpha
    log_stick, log_ratio = compute_normal_log_cdf(cutoff), 0.0
    new_alpha = rng.standard_gamma(1.0 + head_count) / (1.0 - log_stick) if is_alpha_learned else alpha
    for _ in range(len(z) - head_count):
        longest = -1
        for k in range(len(z)):
            if levels[k] < cutoff and (longest < 0 or levels[k] > levels[longest]):
                longest = k
        if longest < 0:  # two levels are equal
            return alpha
        cutoff = levels[longest]
        log_stick -= rng.standard_exponential() / new_alpha
        proposed[longest] = compute_normal_quantile_of_log(log_stick)
        log_ratio += compute_column_log_probability(latent, longest, z[longest], proposed[longest], latent.mix)
        log_ratio -= compute_column_log_probability(latent, longest, z[longest], cutoff, latent.mix)
    if not accept_proposal(rng, log_ratio):
        return alpha
    assign_scaled(levels, 1.0, proposed)
    return new_alpha


def sample_alpha_given_sticks(rng: Generator, latent: LatentProcesses) -> float:
    """Sample α given all the sticks, under its Gamma(1, 1) prior."""
    return rng.standard_gamma(1.0 + len(latent.levels)) / (1.0 - compute_normal_log_cdf(latent.levels.min()))


@jit_fastmath
def propose_shared_variance(rng: Generator, latent: LatentProcesses, z: Bits) -> None:
    """Take a random-walk step on ln(shared variance) with the unit processes fixed. It suits an uninformative Z."""
    mix = np.empty(3)
    _, log_ratio = _propose_mix(rng, latent, 0.5 * 0.15 ** rng.random(), mix)
    log_ratio += compute_matrix_log_probability(latent, z, mix) - compute_matrix_log_probability(latent, z, latent.mix)
    if accept_proposal(rng, log_ratio):
        assign_scaled(latent.mix, 1.0, mix)


@jit_fastmath
def propose_rescaled_shared_variance(
    rng: Generator, latent: LatentProcesses, z: Bits, alpha: float, rank: int, squares: float
) -> None:
    """Take a step on the shared variance that rescales levels and paths, keeping the used features' probabilities.

    It suits an informative Z. `rank` and `squares` are the number of those features' shared weights and their sum of
    squares, as `update_processes` has just sampled them.
    """
    mix, levels = np.empty(3), latent.levels
    step, log_ratio = _propose_mix(rng, latent, 2.0 / math.sqrt(1.0 + rank), mix)
    factor = mix[WHITE] / latent.mix[WHITE]
    log_ratio += len(z) * math.log(factor) - 0.5 * (rank * step + squares * math.expm1(-step))
    log_ratio += _compute_log_levels_prior(levels, factor, alpha) - _compute_log_levels_prior(levels, 1.0, alpha)
    for k in range(len(z)):
        if not count_overlap(z[k], z[k]):
            log_ratio += compute_column_log_probability(latent, k, z[k], factor * levels[k], mix)
            log_ratio -= compute_column_log_probability(latent, k, z[k], levels[k], latent.mix)
    if accept_proposal(rng, log_ratio):
        assign_scaled(latent.mix, 1.0, mix)
        scale_in_place(levels, factor)
        for k in range(len(z)):
            if count_overlap(z[k], z[k]):
                scale_in_place(latent.paths[SHARED, k], math.exp(-0.5 * step))


@jit_no_alloc_fastmath
def _propose_mix(rng: Generator, latent: LatentProcesses, size: float, mix: Floats) -> tuple[float, float]:
    """Fill `mix` for a random step in ln(shared variance). Returns the step and its log prior ratio."""
    log_variance, step = math.log(get_shared_variance(latent)), size * rng.standard_normal()
    set_mix(mix, math.exp(log_variance + step), latent.nugget)
    return step, -step * (log_variance + 0.5 * step) / (LOG_SHARED_VARIANCE_SD * LOG_SHARED_VARIANCE_SD)


@jit_no_alloc_fastmath
def _compute_log_levels_prior(levels: Floats, factor: float, alpha: float) -> float:
    """Return the log prior density at `factor`·`levels`, up to a constant."""
    total, minimum = 0.0, 0.0
    for k in range(len(levels)):
        level = factor * levels[k]
        log_stick = compute_normal_log_cdf(level)
        total -= 0.5 * level * level + log_stick
        minimum = log_stick if log_stick < minimum else minimum
    return total + alpha * minimum
