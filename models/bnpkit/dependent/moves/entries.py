"""Moves that change Z: entry by entry, a process together with its column, and a whole feature."""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.dependent.moves import sticks
from bnpkit.dependent.normal import CDF_SATURATION, compute_normal_cdf, compute_normal_log_cdf
from bnpkit.dependent.simulation import add_sampled_path
from bnpkit.dependent.state import (
    MAX_LOG_SCALE,
    MIN_EXPECTED_ONES,
    OWN,
    SHARED,
    WHITE,
    LatentProcesses,
    compute_basis,
    compute_margin,
)
from bnpkit.features import cells as likelihood
from bnpkit.features.cell_state import CellState
from bnpkit.features.distributions import sample_bernoulli_logit
from bnpkit.features.linalg import Bits, add_scaled, assign_scaled, count_overlap, fill_zeros, scale_in_place
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.jit_numerics import accept_proposal
from bnpkit.validation import Floats

# The probability of resampling a column with a very short stick. Most sticks are, and their columns seldom change.
RARE_COLUMN_PROBABILITY = 0.25


@jit_fastmath
def resample_entries(
    rng: Generator, latent: LatentProcesses, cells: CellState, z: Bits, weights: Floats, slice_count: int
) -> None:
    """Resample each column, after `slice_count` elliptical slice steps on its processes with the column summed out.

    If the white noise is small, a column and its processes are strongly coupled and must be updated jointly.
    """
    log_odds, scratch = np.empty(z.shape[1]), np.empty((4, z.shape[1]))
    for k in range(len(z)):
        is_rare = compute_normal_cdf(latent.levels[k]) * len(log_odds) < MIN_EXPECTED_ONES
        if is_rare and rng.random() >= RARE_COLUMN_PROBABILITY:
            continue
        likelihood.compute_column_log_odds(cells, z[k], weights[k], log_odds)
        if slice_count and not is_rare:
            _slice_processes(rng, latent, k, log_odds, slice_count, scratch)
        shared, own = latent.paths[SHARED, k], latent.paths[OWN, k]
        for r in range(len(log_odds)):
            is_on = _sample_entry(rng, compute_margin(latent.levels[k], shared[r], own[r], latent.mix), log_odds[r])
            likelihood.set_entry(cells, r, weights[k], z[k], is_on)


@jit_no_alloc_fastmath
def _sample_entry(rng: Generator, margin: float, log_odds: float) -> bool:
    """Sample an entry with prior probability Φ(`margin`) and `log_odds` from the data."""
    prior_mode, magnitude = margin > 0.0, abs(margin)
    opposing_log_odds = -log_odds if prior_mode else log_odds
    if 0.5 * magnitude * magnitude - opposing_log_odds > 37.0:  # the prior's log odds are at least margin²/2
        return prior_mode
    if magnitude > 25.0:
        return sample_bernoulli_logit(rng, opposing_log_odds + compute_normal_log_cdf(-magnitude)) != prior_mode
    tail = compute_normal_cdf(-magnitude)
    return (rng.random() * (tail + (1.0 - tail) * math.exp(-opposing_log_odds)) < tail) != prior_mode


@jit_fastmath
def _slice_processes(
    rng: Generator, latent: LatentProcesses, k: int, log_odds: Floats, slice_count: int, scratch: Floats
) -> None:
    mix, starts = latent.mix, latent.starts
    offset, slope, likelihood_floor = scratch[0], scratch[1], scratch[2]
    for process in range(2):
        if mix[process] == 0.0:
            continue
        functions, path = compute_basis(latent, process, latent.scales[process, k]), latent.paths[process, k]
        for r in range(len(log_odds)):  # Margins are signed so that the data favour positive ones.
            unit = math.copysign(1.0 / mix[WHITE], log_odds[r])
            offset[r] = unit * (latent.levels[k] + mix[1 - process] * latent.paths[1 - process, k, r])
            slope[r], likelihood_floor[r] = unit * mix[process], math.exp(-abs(log_odds[r]))
        for item in range(1 if process == SHARED else len(starts) - 1):
            first, last = starts[item], starts[-1 if process == SHARED else item + 1]
            log_likelihood = _compute_slice_log_likelihood(scratch, path, first, last, 0.0, -np.inf)
            for _ in range(slice_count):
                fill_zeros(scratch[3, first:last])
                add_sampled_path(rng, functions, first, last, scratch[3])
                log_likelihood = _take_slice_step(rng, scratch, path, first, last, log_likelihood)


@jit_no_alloc_fastmath
def _take_slice_step(
    rng: Generator, scratch: Floats, path: Floats, first: int, last: int, log_likelihood: float
) -> float:
    """Take one step of Murray, Adams and MacKay (2010) on the ellipse through `path` and `scratch[3]`."""
    threshold = log_likelihood - rng.standard_exponential()
    angle = 2.0 * math.pi * rng.random()
    low, high = angle - 2.0 * math.pi, angle
    while high - low > 1e-9:
        new_log_likelihood = _compute_slice_log_likelihood(scratch, path, first, last, angle, threshold)
        if new_log_likelihood > threshold:
            scale_in_place(path[first:last], math.cos(angle))
            add_scaled(path[first:last], math.sin(angle), scratch[3, first:last])
            return new_log_likelihood
        low, high = (angle, high) if angle < 0.0 else (low, angle)
        angle = low + (high - low) * rng.random()
    return log_likelihood


@jit_no_alloc_fastmath
def _compute_slice_log_likelihood(
    scratch: Floats, path: Floats, first: int, last: int, angle: float, threshold: float
) -> float:
    """Return the log-likelihood at `angle` with the entries summed out. The sum stops below `threshold`."""
    cos, sin = math.cos(angle), math.sin(angle)
    total, product = 0.0, 1.0
    for r in range(first, last):
        margin = scratch[0, r] + scratch[1, r] * (cos * path[r] + sin * scratch[3, r])
        if margin < CDF_SATURATION:
            product *= scratch[2, r] + (1.0 - scratch[2, r]) * compute_normal_cdf(margin)
            if product < 1e-4:
                total, product = total + math.log(product), 1.0
                if total < threshold:
                    break
    return total + math.log(product)


@jit_fastmath
def propose_from_prior(
    rng: Generator,
    latent: LatentProcesses,
    cells: CellState,
    z: Bits,
    weights: Floats,
    alpha: float,
    probability: float,
) -> None:
    """With `probability`, propose each whole feature from the prior, with its weights integrated out.

    This move creates and deletes features, and updates the unused ones.
    """
    scales, paths, column = np.empty(2), np.empty((2, z.shape[1])), np.empty(z.shape[1], dtype=np.uint8)
    for k in range(len(z)):
        if rng.random() >= probability:
            continue
        level = sticks.sample_level(rng, latent, k, alpha)
        _sample_prior_processes(rng, latent, k, scales, paths)
        for r in range(len(column)):
            column[r] = compute_margin(level, paths[SHARED, r], paths[OWN, r], latent.mix) > rng.standard_normal()
        is_used = count_overlap(column, column) + count_overlap(z[k], z[k]) > 0
        likelihood.add_column(cells, z[k], weights[k], -1.0)
        if not is_used or accept_proposal(
            rng, likelihood.compute_log_evidence(cells, column) - likelihood.compute_log_evidence(cells, z[k])
        ):
            latent.levels[k] = level
            for process in range(2):
                latent.scales[process, k] = scales[process]
                assign_scaled(latent.paths[process, k], 1.0, paths[process])
            for r in range(len(column)):
                z[k, r] = column[r]
        likelihood.sample_column_weights(rng, cells, z[k], weights[k])


@jit_fastmath
def _sample_prior_processes(rng: Generator, latent: LatentProcesses, k: int, scales: Floats, paths: Floats) -> None:
    """Sample length scales and processes for feature `k` from the prior."""
    starts = latent.starts
    for process in range(2):
        scales[process] = latent.scales[process, k]
        if latent.step_sizes[process, k] > 0.0:
            log_scale = MAX_LOG_SCALE
            while abs(log_scale) >= MAX_LOG_SCALE:
                log_scale = rng.standard_normal()
            scales[process] = latent.typical_length * math.exp(log_scale)
        functions = compute_basis(latent, process, scales[process])
        fill_zeros(paths[process])
        for item in range(1 if process == SHARED else len(starts) - 1):
            add_sampled_path(
                rng, functions, starts[item], starts[-1 if process == SHARED else item + 1], paths[process]
            )


@jit_no_alloc_fastmath
def sample_unused_weights(rng: Generator, cells: CellState, z: Bits, weights: Floats) -> None:
    """Sample the weights of the unused features from their prior."""
    for k in range(len(z)):
        if not count_overlap(z[k], z[k]):
            likelihood.sample_column_weights(rng, cells, z[k], weights[k])
