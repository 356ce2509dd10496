"""The compiled updates of the parameters that the clusters of the mixed likelihood share.

The priors, for D continuous columns in standardised units:

    Ψ / dof                  Wishart with D + 1 degrees of freedom, whose mean is the identity
    dof − D − 1              Lomax with median D + 2, truncated at `max_excess_dof`
    κ                        density proportional to κ^(−1/2), up to MAX_KAPPA
    concentration per level  Lomax with median 1
"""

import math

from numba import uint64
from numpy.random import Generator

from bnpkit.jit import jit_no_alloc
from bnpkit.jit_numerics import accept_proposal
from bnpkit.partitions.components.mixed_scores import (
    BASE,
    CONCENTRATION,
    DOF,
    VARIABLE,
    MixedArrays,
    compute_gaussian_term,
)
from bnpkit.partitions.components.packed import add_outer_product, factorize_cholesky, invert_triangular
from bnpkit.partitions.mixture.state import PartitionState
from bnpkit.validation import Floats

# With a larger κ, clusters could have nearly equal parameters, and one Gaussian would not be one cluster.
MAX_KAPPA = 0.5
# Metropolis steps per sweep, which update dof and κ in turn.
METROPOLIS_STEP_COUNT = 5


@jit_no_alloc
def resample_parameters(rng: Generator, arrays: MixedArrays, partition: PartitionState) -> None:
    """Apply each of the moves below. The sums must be current, and the slots are no longer prepared afterwards."""
    if arrays.y.shape[1] > 1:
        resample_scale_matrix(rng, arrays, partition)
        resample_scalars(rng, arrays, partition)
    resample_concentrations(rng, arrays, partition)


@jit_no_alloc
def resample_scale_matrix(rng: Generator, arrays: MixedArrays, partition: PartitionState) -> None:
    """Sample each cluster's precision matrix, resample Ψ given those, and discard them."""
    prior, matrix, precision_sum, size = arrays.prior, arrays.scratch[0], arrays.scratch[1], arrays.y.shape[1]
    width, cluster_count = len(prior) - 1, partition.cluster_count[0]
    for index in range(width):
        precision_sum[index] = 0.0
    for m in range(cluster_count):
        sums = arrays.sums[partition.order[m]]
        for index in range(width):
            matrix[index] = prior[index] + sums[index]
        _add_wishart_sample(rng, matrix, size, prior[DOF] + sums[0], precision_sum, arrays.scratch[2])
    for index in range(1, width):
        prior[index] = 0.0
    for i in range(size):
        precision_sum[i * (i + 1) // 2] = 0.0
        precision_sum[i * (i + 3) // 2] += size / prior[DOF]
    _add_wishart_sample(rng, precision_sum, size, size + cluster_count * prior[DOF], prior, arrays.scratch[2])


@jit_no_alloc
def resample_scalars(rng: Generator, arrays: MixedArrays, partition: PartitionState) -> None:
    """Make Metropolis steps on κ, and on dof at fixed Ψ / dof, given only the partition."""
    prior, saved_prior, size = arrays.prior, arrays.scratch[1], arrays.y.shape[1]
    log_density, cluster_count = 0.0, partition.cluster_count[0]
    for step_index in range(-1, METROPOLIS_STEP_COUNT):  # step -1 evaluates the current state
        for index in range(len(prior)):
            saved_prior[index] = prior[index]
        # Each cluster informs κ through D means, and dof through at most D(D + 1)/2 covariances.
        step = 3.0 * rng.standard_normal() / math.sqrt(cluster_count * (size - 1))
        if step_index % 2 == 0:
            prior[DOF] = size + (prior[DOF] - size) * math.exp(step * size ** (-0.5 * rng.random()))
            for index in range(1, len(prior) - 1):
                prior[index] *= prior[DOF] / saved_prior[len(prior) - 1]
        elif step_index > 0:
            prior[0] *= math.exp(step)
        proposed = compute_log_gaussian_prior(prior, size, arrays.max_excess_dof, arrays.scratch[0])
        for m in range(cluster_count + 1 if proposed > -math.inf else 0):
            slot = partition.order[m]
            proposed += compute_gaussian_term(arrays, slot, slot, 0.0) * (1 if m < cluster_count else -cluster_count)
        if step_index < 0 or accept_proposal(rng, proposed - log_density):
            log_density = proposed
            continue
        for index in range(len(prior)):
            prior[index] = saved_prior[index]


@jit_no_alloc
def compute_log_gaussian_prior(prior: Floats, size: int, max_excess_dof: float, buffer: Floats) -> float:
    """Return the log prior density of log κ, log(dof − `size`) and Ψ / dof, in a measure invariant to scaling Ψ."""
    excess_dof, trace = prior[DOF] - size, 0.0
    if prior[0] > MAX_KAPPA or excess_dof > max_excess_dof:
        return -math.inf
    for index in range(len(prior) - 1):
        buffer[index] = prior[index] / prior[DOF]
    buffer[0] = 1.0
    for i in range(1, size):
        trace += buffer[i * (i + 3) // 2]
    log_wishart = 0.5 * size * (factorize_cholesky(buffer, size) - trace)
    return log_wishart + 0.5 * math.log(prior[0]) + math.log(excess_dof) - 2.0 * math.log(size + 1.0 + excess_dof)


@jit_no_alloc
def resample_concentrations(rng: Generator, arrays: MixedArrays, partition: PartitionState) -> None:
    """Make a Metropolis step on the log concentration of each categorical variable."""
    sums, table, offset, start = arrays.sums, arrays.level_table, len(arrays.prior) - 1, 0
    for variable in range(arrays.levels.shape[1]):
        end = start
        while end < len(table) and table[end, VARIABLE] == variable:
            end += 1
        old, step = table[start, CONCENTRATION], 1.5 * rng.standard_normal()
        new = old * math.exp(step)
        log_ratio = step - 2.0 * math.log((end - start + new) / (end - start + old))
        for m in range(partition.cluster_count[0]):
            slot = partition.order[m]
            log_ratio -= _compute_log_rising_ratio(new, old, sums[slot, offset + len(table) + variable])
            for level in range(start, end):
                base = table[level, BASE]
                log_ratio += _compute_log_rising_ratio(new * base, old * base, sums[slot, offset + level])
        if accept_proposal(rng, log_ratio):
            for level in range(start, end):
                table[level, CONCENTRATION] = new
        start = end


@jit_no_alloc
def _compute_log_rising_ratio(new: float, old: float, count: float) -> float:
    if count == 0.0:
        return 0.0
    return math.lgamma(new + count) - math.lgamma(new) - math.lgamma(old + count) + math.lgamma(old)


@jit_no_alloc
def _add_wishart_sample(rng: Generator, matrix: Floats, size: int, dof: float, total: Floats, buffer: Floats) -> None:
    """Add a Wishart sample, by the Bartlett decomposition, to all but the first row and column of `total`.

    Its scale matrix is the inverse of the Schur complement of the first entry of `matrix`, which is overwritten.
    """
    factorize_cholesky(matrix, size)
    invert_triangular(matrix, size)
    for i in range(1, size):
        for j in range(i + 1):
            buffer[j] = 0.0
        for k in range(1, i + 1):
            weight = rng.standard_normal() if k < i else math.sqrt(2.0 * rng.standard_gamma(0.5 * (dof - size + 1 + i)))
            for j in range(1, k + 1):
                buffer[uint64(j)] += weight * matrix[uint64(k * (k + 1) // 2 + j)]
        add_outer_product(total, buffer, i + 1, 1.0)
