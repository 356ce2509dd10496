"""Moves on a feature's weights and prevalence with its column summed out, under correlated noise.

A weakly separated feature and extra noise along its weights explain the data almost equally well. Given the column,
the weights are known to about 1/√N, so Gibbs needs on the order of N sweeps to exchange one for the other. These moves
make the exchange directly. A feature with prevalence π and weights b keeps the total mean, intercept + π·b, and the
total covariance, Σ + π(1 − π)·b·bᵀ, fixed. That change of variables has unit Jacobian, also for a birth or a death.

The arrays are whitened: by Σ between moves, and by the total covariance while a feature is absorbed into the noise.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bnpkit.features.columns import Columns, delete_column, swap_columns
from bnpkit.features.distributions import sample_bernoulli_logit, sample_index, sample_probability
from bnpkit.features.linalg import add_scaled, assign_scaled, compute_dot_product
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath, pass_by_reference
from bnpkit.numerics import LOG_2PI
from bnpkit.validation import Floats

RANDOM_WALK_STEPS = 6
# The rows of `MarginalProblem.vectors`.
ORIGINAL, CURRENT, PROPOSED = 0, 1, 2


@pass_by_reference
class MarginalProblem(NamedTuple):
    """What the moves condition on. They overwrite the arrays, and the weights, whose first row is the intercept."""

    residuals: Floats  # rows × dimensions
    row_precisions: Floats
    prior_rows: Floats  # Σ's prior is proportional to |Σ|^(−prior_count/2)·exp(−‖prior_rows‖²/2)
    prior_count: float
    scale: float  # the standard deviation of the weights
    alpha: float
    log_odds: Floats  # scratch, for each row
    vectors: Floats  # scratch, 3 × dimensions


@jit_fastmath
def run_marginal_moves(rng: Generator, problem: MarginalProblem, columns: Columns, move_count: int) -> int:
    """Attempt births, deaths and random walks. Return the number of moves left if the capacity is exhausted."""
    for remaining_count in range(move_count, 0, -1):
        used, uniform = columns.used[0], rng.random()
        if used == len(columns.z):
            return remaining_count
        if uniform < 0.4:
            _propose_birth(rng, problem, columns)
        elif used > 1:
            _propose_change(rng, problem, columns, 1 + sample_index(rng, used - 1), uniform < 0.8)
    return 0


@jit_no_alloc_fastmath
def _propose_birth(rng: Generator, problem: MarginalProblem, columns: Columns) -> None:
    """Propose a uniform logit of π, a uniform direction, and a uniform fraction of the variance in that direction."""
    k, weight = columns.used[0], problem.vectors[CURRENT]
    prevalence = 1.0 / (1.0 + math.exp((2.0 * rng.random() - 1.0) * math.log(1.0 * len(problem.residuals))))
    for d in range(len(weight)):
        weight[d] = rng.standard_normal()
    squared_norm = rng.random() / (prevalence * (1.0 - prevalence))
    assign_scaled(weight, math.sqrt(squared_norm / compute_dot_product(weight, weight)), weight)
    log_ratio = _compute_log_gain(problem, columns, k, weight, prevalence) - _compute_log_proposal(
        problem, weight, prevalence
    )
    if -rng.standard_exponential() < log_ratio - math.log(1.0 * k) and _sample_column(rng, problem, columns, k):
        columns.used[0] = k + 1
        _exchange_with_noise(problem, columns, k, weight, prevalence, -1.0)
        swap_columns(columns, k, 1 + sample_index(rng, k))


@jit_no_alloc_fastmath
def _propose_change(rng: Generator, problem: MarginalProblem, columns: Columns, k: int, is_death: bool) -> None:
    """Propose to delete feature `k`, or else to move its weights and prevalence by a random walk."""
    original, weight, size = problem.vectors[ORIGINAL], problem.vectors[CURRENT], columns.sizes[k]
    prevalence = sample_probability(rng, size - 1.0, len(problem.residuals) - size + 1.0)
    assign_scaled(original, 1.0, columns.weights[k])
    _exchange_with_noise(problem, columns, k, original, prevalence, 1.0)
    assign_scaled(original, 1.0, columns.weights[k])
    log_gain = _compute_log_gain(problem, columns, k, original, prevalence)
    if is_death:
        log_ratio = _compute_log_proposal(problem, original, prevalence) + math.log(columns.used[0] - 1.0) - log_gain
        if -rng.standard_exponential() < log_ratio:
            delete_column(columns, k)
            return
    else:
        assign_scaled(weight, 1.0, original)
        new_prevalence = _run_random_walk(rng, problem, columns, k, prevalence, log_gain)
        _compute_log_gain(problem, columns, k, weight, new_prevalence)
        if _sample_column(rng, problem, columns, k):
            original, prevalence = weight, new_prevalence
    _exchange_with_noise(problem, columns, k, original, prevalence, -1.0)


@jit_no_alloc_fastmath
def _run_random_walk(
    rng: Generator, problem: MarginalProblem, columns: Columns, k: int, prevalence: float, log_gain: float
) -> float:
    """Take Metropolis steps from the current vector, which is updated, and `prevalence`, which is returned."""
    weight, proposed = problem.vectors[CURRENT], problem.vectors[PROPOSED]
    for _ in range(RANDOM_WALK_STEPS):
        step_size, new_prevalence, log_jacobian = math.exp(-3.0 * rng.random()), prevalence, 0.0
        if rng.random() < 0.6:  # the prevalence, and the fraction of the variance that the feature explains
            new_prevalence = prevalence / (
                prevalence + (1.0 - prevalence) * math.exp(2.0 * step_size * rng.standard_normal())
            )
            log_variance_ratio = math.log(new_prevalence * (1.0 - new_prevalence) / (prevalence * (1.0 - prevalence)))
            log_factor = 0.5 * (step_size * rng.standard_normal() - log_variance_ratio)
            assign_scaled(proposed, math.exp(log_factor), weight)
            log_jacobian = log_variance_ratio + len(weight) * log_factor
        else:
            deviation = 0.5 * step_size / math.sqrt(len(weight) * prevalence * (1.0 - prevalence))
            for d in range(len(weight)):
                proposed[d] = weight[d] + deviation * rng.standard_normal()
        new_log_gain = _compute_log_gain(problem, columns, k, proposed, new_prevalence)
        if -rng.standard_exponential() < new_log_gain - log_gain + log_jacobian:
            assign_scaled(weight, 1.0, proposed)
            prevalence, log_gain = new_prevalence, new_log_gain
    return prevalence


@jit_no_alloc_fastmath
def _compute_log_gain(problem: MarginalProblem, columns: Columns, k: int, weight: Floats, prevalence: float) -> float:
    """Return the log posterior density of `weight` and `prevalence` as feature `k`, relative to no such feature.

    Sets `problem.log_odds` to the posterior log odds of the feature's entries.
    """
    variance, squared_norm = prevalence * (1.0 - prevalence), compute_dot_product(weight, weight)
    noise_fraction = 1.0 - variance * squared_norm
    if not noise_fraction > 0.0:
        return -math.inf
    gain = variance / noise_fraction  # Σ⁻¹ = I + gain·b·bᵀ
    prior_log_odds, precision = math.log(prevalence / (1.0 - prevalence)), 1.0 / (problem.scale * problem.scale)
    total, product = 0.0, 1.0
    for n in range(len(problem.residuals)):
        projection, row_precision = compute_dot_product(problem.residuals[n], weight), problem.row_precisions[n]
        log_odds = prior_log_odds + row_precision * (projection + (prevalence - 0.5) * squared_norm) / noise_fraction
        total += max(log_odds, 0.0) - 0.5 * row_precision * _compute_excess(projection, prevalence, squared_norm, gain)
        problem.log_odds[n], product = log_odds, product * (1.0 + math.exp(-abs(log_odds)))
        if product > 1e200:
            total, product = total + math.log(product), 1.0
    total += (
        math.log(product) + len(problem.residuals) * math.log(1.0 - prevalence) + math.log(problem.alpha / prevalence)
    )

    count = len(problem.residuals) + problem.prior_count + 1.0
    for i in range(len(problem.prior_rows)):
        projection = compute_dot_product(problem.prior_rows[i], weight)
        total -= 0.5 * gain * projection * projection
    for j in range(columns.used[0]):
        if j != k:
            projection, count = compute_dot_product(columns.weights[j], weight), count + 1.0
            total -= 0.5 * precision * _compute_excess(projection, 0.0 if j else -prevalence, squared_norm, gain)
    total -= 0.5 * (precision * squared_norm / noise_fraction + len(weight) * (LOG_2PI - math.log(precision)))
    return total - 0.5 * count * math.log(noise_fraction)


@jit_no_alloc_fastmath
def _compute_excess(projection: float, factor: float, squared_norm: float, gain: float) -> float:
    """Return the squared Mahalanobis norm of y + `factor`·b less ‖y‖², where y·b = `projection`."""
    shifted = projection + factor * squared_norm
    return factor * (projection + shifted) + gain * shifted * shifted


@jit_no_alloc_fastmath
def _compute_log_proposal(problem: MarginalProblem, weight: Floats, prevalence: float) -> float:
    """Return the log density with which `_propose_birth` proposes `weight` and `prevalence`."""
    log_rows, half_size = math.log(1.0 * len(problem.residuals)), 0.5 * len(weight)
    if abs(math.log(prevalence / (1.0 - prevalence))) > log_rows:
        return -math.inf
    log_radial = (1.0 - half_size) * math.log(compute_dot_product(weight, weight))
    return log_radial + math.lgamma(half_size) - half_size * math.log(math.pi) - math.log(2.0 * log_rows)


@jit_no_alloc_fastmath
def _sample_column(rng: Generator, problem: MarginalProblem, columns: Columns, k: int) -> bool:
    """Sample column `k` from `problem.log_odds`. If the draw is empty, leave the column unchanged and return False."""
    entries, size = problem.log_odds, 0
    for n in range(len(entries)):
        entries[n] = sample_bernoulli_logit(rng, entries[n])
        size += entries[n] > 0.0
    if size:
        columns.sizes[k] = size
        for n in range(len(entries)):
            columns.z[k, n] = entries[n] > 0.0
    return size > 0


@jit_no_alloc_fastmath
def _exchange_with_noise(
    problem: MarginalProblem, columns: Columns, k: int, weight: Floats, prevalence: float, sign: float
) -> None:
    """Absorb feature `k` into the noise (`sign` 1) or extract it with `weight` (`sign` −1), and whiten again."""
    variance = sign * prevalence * (1.0 - prevalence)
    root = math.sqrt(1.0 + variance * compute_dot_product(weight, weight))
    factor = -variance / (root * (1.0 + root))
    for n in range(len(problem.residuals)):
        row, shift = problem.residuals[n], sign * (columns.z[k, n] - prevalence)
        add_scaled(row, shift / root + factor * compute_dot_product(row, weight), weight)
    assign_scaled(columns.weights[k], 1.0, weight)
    add_scaled(columns.weights[0], sign * prevalence, weight)
    for rows in (problem.prior_rows, columns.weights[: columns.used[0]]):
        for i in range(len(rows)):
            add_scaled(rows[i], factor * compute_dot_product(rows[i], weight), weight)
