"""A whitened update of a feature's length scales.

Under a small nugget the Gaussians determine a length scale much more precisely than their signs, the column, do. A move
that keeps the Gaussians fixed therefore takes small steps. This move keeps their quantiles fixed instead: each
Gaussian's quantile in its truncated distribution given the previous rows, with the processes integrated out, as in the
GHK simulator. The quantiles are uniform for every length scale and never violate a sign, so the Metropolis ratio is the
ratio of the products of the truncation probabilities.
"""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.dependent.normal import compute_normal_log_cdf, compute_normal_quantile_of_log
from bnpkit.dependent.state import MAX_LOG_SCALE, OWN, SHARED, WHITE, LatentProcesses, compute_basis
from bnpkit.features.distributions import sample_index
from bnpkit.features.linalg import Bits, add_scaled, assign_scaled, compute_dot_product, fill_zeros
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.jit_numerics import accept_proposal
from bnpkit.validation import Floats, Ints

# The standard deviation of a step in ln(length scale) is log-uniform between these.
MIN_STEP, MAX_STEP = 0.15, 1.2


@jit_fastmath
def propose_whitened_scales(
    rng: Generator, latent: LatentProcesses, k: int, shared: Floats, own: Floats, column: Bits, values: Floats
) -> tuple[Floats, Floats]:
    """Propose each learned length scale of feature `k` together with `values`. Return the two current bases.

    The caller must then resample both processes.
    """
    order = _sample_row_order(rng, latent.starts, column)
    log_quantiles, new_values = np.empty(len(values)), np.empty(len(values))
    log_weight = _filter_rows(latent, k, shared, own, column, order, values, log_quantiles, False)
    for process in range(2):
        log_scale = math.log(latent.scales[process, k] / latent.typical_length)
        step_size = MIN_STEP * math.exp(math.log(MAX_STEP / MIN_STEP) * rng.random())
        new_log_scale = log_scale + step_size * rng.standard_normal()
        if latent.step_sizes[process, k] == 0.0 or abs(new_log_scale) >= MAX_LOG_SCALE:
            continue
        scale = latent.typical_length * math.exp(new_log_scale)
        basis = compute_basis(latent, process, scale)
        new_shared, new_own = (basis, own) if process == SHARED else (shared, basis)
        new_log_weight = _filter_rows(latent, k, new_shared, new_own, column, order, new_values, log_quantiles, True)
        log_prior_ratio = 0.5 * (log_scale * log_scale - new_log_scale * new_log_scale)
        if accept_proposal(rng, new_log_weight - log_weight + log_prior_ratio):
            shared, own, log_weight, latent.scales[process, k] = new_shared, new_own, new_log_weight, scale
            assign_scaled(values, 1.0, new_values)
    return shared, own


@jit_fastmath
def _sample_row_order(rng: Generator, starts: Ints, column: Bits) -> Ints:
    """Order each item's rows: first those next to a switch, which the signs constrain most, then the rest at random."""
    order = np.empty(len(column), dtype=np.int64)
    for item in range(len(starts) - 1):
        start, stop = starts[item], starts[item + 1]
        front, back = start, stop
        for r in range(start, stop):
            if (r > start and column[r] != column[r - 1]) or (r + 1 < stop and column[r] != column[r + 1]):
                order[front] = r
                front += 1
            else:
                back -= 1
                order[back] = r
                index = back + sample_index(rng, stop - back)
                order[back], order[index] = order[index], order[back]
    return order


@jit_fastmath
def _filter_rows(
    latent: LatentProcesses,
    k: int,
    shared: Floats,
    own: Floats,
    column: Bits,
    order: Ints,
    values: Floats,
    log_quantiles: Floats,
    is_inverse: bool,
) -> float:
    """Fill `log_quantiles` from `values`, or the reverse. Return the sum of the log truncation probabilities.

    This is a Kalman filter over the weights of the two bases. An item's own weights are reset for the next item.
    """
    mix, starts, size = latent.mix, latent.starts, len(shared) + len(own)
    covariance, vectors = np.empty((size, size)), np.empty((3, size))
    mean, loadings, gain = vectors[0], vectors[1], vectors[2]
    log_weight = 0.0
    for item in range(len(starts) - 1):
        _reset_weights(mean, covariance, len(shared) if item else 0)
        for position in range(starts[item], starts[item + 1]):
            r = order[position]
            for j in range(size):
                loadings[j] = mix[SHARED] * shared[j, r] if j < len(shared) else mix[OWN] * own[j - len(shared), r]
            for j in range(size):
                gain[j] = compute_dot_product(covariance[j], loadings)
            variance = abs(compute_dot_product(gain, loadings)) + mix[WHITE] * mix[WHITE]
            prediction = latent.levels[k] + compute_dot_product(mean, loadings)
            signed_deviation = (2.0 * column[r] - 1.0) * math.sqrt(variance)
            log_probability = compute_normal_log_cdf(prediction / signed_deviation)
            if is_inverse:
                values[r] = prediction - signed_deviation * compute_normal_quantile_of_log(
                    log_quantiles[r] + log_probability
                )
            else:
                log_quantiles[r] = compute_normal_log_cdf((prediction - values[r]) / signed_deviation) - log_probability
            log_weight += log_probability
            add_scaled(mean, (values[r] - prediction) / variance, gain)
            for j in range(size):
                add_scaled(covariance[j], -gain[j] / variance, gain)
    return log_weight


@jit_no_alloc_fastmath
def _reset_weights(mean: Floats, covariance: Floats, start: int) -> None:
    """Give the weights from index `start` their standard normal prior."""
    fill_zeros(mean[start:])
    for j in range(len(mean)):
        fill_zeros(covariance[j, start if j < start else 0 :])
        if j >= start:
            covariance[j, j] = 1.0
