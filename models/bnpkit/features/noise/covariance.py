"""The hierarchical inverse-Wishart prior of the noise covariance Σ, and compiled updates that involve it.

Σ has scale matrix κ·diag(ψ) and κ + D − 1 degrees of freedom. A large κ makes Σ nearly diag(ψ), and a small one allows
any correlations. ln κ and each ln ψ are uniform a priori.
"""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.features import linalg
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.validation import Floats, Ints

MIN_LOG_VARIANCE, MAX_LOG_VARIANCE = math.log(1e-6), math.log(100.0)
MIN_LOG_CONCENTRATION, MAX_LOG_CONCENTRATION = 0.0, math.log(1e5)


def compute_covariance_log_prior(root: Floats, log_hyperparameters: Floats, penalties: Floats) -> float:
    """Return log p(Σ | ψ, κ) − tr(Σ⁻¹·diag(`penalties`))/2, where Σ = rootᵀ·root.

    The density is with respect to the invariant measure on covariances, and Σ's `root` is upper triangular.
    """
    size, concentration = len(root), math.exp(log_hyperparameters[-1])
    scales, dof = concentration * np.exp(log_hyperparameters[:-1]), concentration + size - 1
    precisions = (np.linalg.inv(root) ** 2).sum(axis=1)
    log_gamma = sum(math.lgamma(0.5 * (concentration + d)) for d in range(size))
    return float(
        0.5 * (dof * np.log(0.5 * scales / root.diagonal() ** 2).sum() - (scales + penalties) @ precisions) - log_gamma
    )


@jit_fastmath
def sample_covariance(
    rng: Generator, scatter: Floats, row_count: int, log_hyperparameters: Floats, root: Floats, whitening: Floats
) -> None:
    """Update the hyperparameters with Σ integrated out, then sample Σ given `scatter`, the residual sum of squares.

    Sets the upper triangular `root` so that Σ = rootᵀ·root, and `whitening` to its inverse.
    """
    size = len(scatter)
    lower, inverse = np.empty((size, size)), np.empty((size, size))
    _propose_concentration(rng, scatter, row_count, log_hyperparameters, lower)
    _compute_log_marginal(scatter, row_count, log_hyperparameters, lower)
    _set_identity(inverse)
    linalg.solve_lower(lower, size, inverse)
    linalg.solve_upper(lower, size, inverse)
    _propose_variances(rng, inverse, row_count, log_hyperparameters)
    _compute_log_marginal(scatter, row_count, log_hyperparameters, lower)

    # Bartlett's decomposition in reverse order: Σ⁻¹ = lower⁻ᵀ·Bᵀ·B·lower⁻¹ for a random lower triangular B.
    bartlett, dof = inverse, math.exp(log_hyperparameters[size]) + row_count
    for i in range(size):
        for j in range(size):
            bartlett[i, j] = rng.standard_normal() if j < i else 0.0
        bartlett[i, i] = math.sqrt(2.0 * rng.standard_gamma(0.5 * (dof + i)))
    for i in range(size):
        for j in range(size):
            root[i, j], whitening[i, j] = lower[j, i] if i <= j else 0.0, bartlett[j, i]
    linalg.solve_upper(bartlett, size, root)
    linalg.solve_upper(lower, size, whitening)


@jit_no_alloc_fastmath
def _set_identity(matrix: Floats) -> None:
    for i in range(len(matrix)):
        linalg.fill_zeros(matrix[i])
        matrix[i, i] = 1.0


@jit_no_alloc_fastmath
def _compute_log_marginal(scatter: Floats, row_count: int, log_hyperparameters: Floats, lower: Floats) -> float:
    """Return log p(`scatter` | ψ, κ) up to a constant, and set `lower` to the factor of scatter + κ·diag(ψ)."""
    size = len(scatter)
    concentration, total = math.exp(log_hyperparameters[size]), 0.0
    dof = concentration + size - 1
    for d in range(size):
        log_scale = log_hyperparameters[size] + log_hyperparameters[d]
        linalg.assign_scaled(lower[d], 1.0, scatter[d])
        lower[d, d] += math.exp(log_scale)
        total += 0.5 * dof * log_scale
        total += math.lgamma(0.5 * (concentration + d + row_count)) - math.lgamma(0.5 * (concentration + d))
    return float(total - (dof + row_count) * linalg.factorize_cholesky(lower, 0.0, size, lower))


@jit_no_alloc_fastmath
def _propose_concentration(
    rng: Generator, scatter: Floats, row_count: int, log_hyperparameters: Floats, lower: Floats
) -> None:
    """Take two random-walk steps on ln κ: one with ψ fixed, and one with (κ/(κ + D))·ψ fixed."""
    size = len(scatter)
    log_marginal = _compute_log_marginal(scatter, row_count, log_hyperparameters, lower)
    for is_coupled in range(2):
        old_value = log_hyperparameters[size]
        new_value = old_value + 1.5 * math.exp(-2.0 * rng.random()) * rng.standard_normal()
        shift = is_coupled * math.log((1.0 + size * math.exp(-new_value)) / (1.0 + size * math.exp(-old_value)))
        is_valid = MIN_LOG_CONCENTRATION < new_value < MAX_LOG_CONCENTRATION
        for d in range(size):
            is_valid &= MIN_LOG_VARIANCE < log_hyperparameters[d] + shift < MAX_LOG_VARIANCE
        if not is_valid:
            continue
        _shift_hyperparameters(log_hyperparameters, shift, new_value)
        new_log_marginal = _compute_log_marginal(scatter, row_count, log_hyperparameters, lower)
        if -rng.standard_exponential() < new_log_marginal - log_marginal:
            log_marginal = new_log_marginal
        else:
            _shift_hyperparameters(log_hyperparameters, -shift, old_value)


@jit_no_alloc_fastmath
def _shift_hyperparameters(log_hyperparameters: Floats, shift: float, log_concentration: float) -> None:
    for d in range(len(log_hyperparameters)):
        log_hyperparameters[d] += shift
    log_hyperparameters[-1] = log_concentration


@jit_no_alloc_fastmath
def _propose_variances(rng: Generator, inverse: Floats, row_count: int, log_hyperparameters: Floats) -> None:
    """Take a random-walk step on each ln ψ. `inverse` is (scatter + κ·diag(ψ))⁻¹, and is overwritten."""
    size = len(inverse)
    concentration = math.exp(log_hyperparameters[size])
    dof = concentration + size - 1
    for d in range(size):
        step = 2.4 * math.sqrt(2.0 / dof + 2.0 / row_count) * rng.standard_normal()
        if not MIN_LOG_VARIANCE < log_hyperparameters[d] + step < MAX_LOG_VARIANCE:
            continue
        change = concentration * math.exp(log_hyperparameters[d]) * (math.exp(step) - 1.0)
        determinant_ratio = 1.0 + change * inverse[d, d]
        if -rng.standard_exponential() < 0.5 * (dof * step - (dof + row_count) * math.log(determinant_ratio)):
            log_hyperparameters[d] += step
            for i in range(d + 1, size):  # the Sherman–Morrison update of the rows that are still needed
                linalg.add_scaled(inverse[i], -change * inverse[d, i] / determinant_ratio, inverse[d])


@jit_no_alloc_fastmath
def compute_directions(whitening: Floats, columns: Ints, starts: Ints, directions: Floats) -> float:
    """Orthonormalise, row by row, the whitened directions of the missing `columns`.

    Returns the sum over rows of the log determinant of the missing block of Σ⁻¹.
    """
    log_determinant = 0.0
    for n in range(len(starts) - 1):
        for j in range(starts[n], starts[n + 1]):
            direction = directions[j]
            linalg.assign_scaled(direction, 1.0, whitening[columns[j]])
            for i in range(starts[n], j):
                linalg.add_scaled(direction, -linalg.compute_dot_product(direction, directions[i]), directions[i])
            squared_norm = linalg.compute_dot_product(direction, direction)
            linalg.scale_in_place(direction, 1.0 / math.sqrt(squared_norm))
            log_determinant += math.log(squared_norm)
    return log_determinant
