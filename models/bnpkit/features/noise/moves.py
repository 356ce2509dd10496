"""The Gibbs update of the noise model, given Z."""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.features.cell_state import CellState
from bnpkit.features.constants import EXPONENTIAL, SCALE
from bnpkit.features.kernels import additive
from bnpkit.features.linalg import Bits
from bnpkit.features.noise.covariance import compute_directions, sample_covariance
from bnpkit.features.noise.state import INTERCEPT_PRIOR_SD, MIN_DOF, SCALE_PRIOR_RATE, VARIANCE_PRIOR_RATE, NoiseState
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.validation import Floats, Ints


def update_columns(
    rng: Generator, noise: NoiseState, cells: CellState, z: Bits, weights: Floats, intercept_count: int
) -> None:
    """Resample Σ and the intercept given `noise.x`, and whiten `cells` and `weights` to match.

    If `intercept_count` is 1, the intercept is the first feature. If it is 0, it is subtracted from `cells.x`.
    """
    if cells.kind == EXPONENTIAL:
        _update_exponential_columns(rng, noise, cells, z, weights)
    else:
        _update_gaussian_columns(rng, noise, cells, z, weights, intercept_count)
    cells.x[:] = noise.whiten_rows(noise.x if intercept_count else noise.x - noise.intercept)
    np.matmul(z.T.astype(np.float64), weights, out=cells.mean)
    if not noise.is_correlated:
        noise.log_determinant = 2 * float(cells.observed.sum(axis=0) @ np.log(noise.root))
        return
    noise.log_determinant = 2 * np.count_nonzero(noise.observed_counts) * float(np.log(noise.root.diagonal()).sum())
    if len(columns := noise.direction_columns):
        noise.log_determinant += compute_directions(noise.whitening, columns, cells.direction_starts, cells.directions)


def _update_gaussian_columns(
    rng: Generator, noise: NoiseState, cells: CellState, z: Bits, weights: Floats, intercept_count: int
) -> None:
    """Sample Σ with the weights integrated out, then the intercept and the weights jointly, then ρ."""
    is_used, scale = z[intercept_count:].any(axis=1), cells.parameters[SCALE]
    design = np.ones((1 + np.count_nonzero(is_used), z.shape[1]))
    design[1:] = z[intercept_count:][is_used]
    weighted_design = design * cells.row_precisions
    inverse_root = np.linalg.inv(np.linalg.cholesky(weighted_design @ design.T + np.eye(len(design)) / scale**2))
    posterior_mean = inverse_root.T @ (inverse_root @ (weighted_design @ noise.x))
    # The scatter is formed from residuals, since XᵀWX − BᵀGB would lose a small noise to cancellation.
    errors = (noise.x - design.T @ posterior_mean) * np.sqrt(cells.row_precisions)[:, None]
    errors = np.concatenate([errors, posterior_mean / scale])
    if noise.is_correlated:
        scatter = errors.T @ errors + np.diag(noise.rounding_squares)
        sample_covariance(rng, scatter, len(noise.x), noise.log_hyperparameters, noise.root, noise.whitening)
    else:
        noise.root = _sample_deviations(rng, noise, errors, len(noise.x))

    coefficients = noise.whiten_rows(posterior_mean) + inverse_root.T @ rng.standard_normal(posterior_mean.shape)
    rate = SCALE_PRIOR_RATE + 0.5 * np.vdot(coefficients, coefficients)
    cells.parameters[SCALE] = scale = math.sqrt(rate / rng.standard_gamma(1.0 + 0.5 * coefficients.size))
    noise.intercept = noise.unwhiten_rows(coefficients[0])
    weights[:intercept_count], feature_weights = coefficients[:intercept_count], weights[intercept_count:]
    feature_weights[is_used] = coefficients[1:]
    if not is_used.all():
        feature_weights[~is_used] = scale * rng.standard_normal((np.count_nonzero(~is_used), weights.shape[1]))


def _update_exponential_columns(rng: Generator, noise: NoiseState, cells: CellState, z: Bits, weights: Floats) -> None:
    """Sample the intercept, then take a Metropolis step on each column's noise with the unwhitened weights fixed."""
    is_used, row_precisions = z.any(axis=1), cells.row_precisions
    used_weights = noise.unwhiten_rows(weights[is_used])
    residuals = noise.x - z[is_used].T @ used_weights
    precisions = row_precisions.sum() / noise.root**2 + INTERCEPT_PRIOR_SD**-2
    noise.intercept = rng.normal(row_precisions @ residuals / noise.root**2 / precisions, precisions**-0.5)
    errors = (residuals - noise.intercept) * np.sqrt(row_precisions)[:, None]
    deviations = _sample_deviations(rng, noise, errors, len(errors) + len(used_weights))
    log_ratios = used_weights.sum(axis=0) / cells.parameters[SCALE] * (1 / noise.root - 1 / deviations)
    noise.root = np.where(-rng.standard_exponential(len(deviations)) < log_ratios, deviations, noise.root)
    weights[is_used] = noise.whiten_rows(used_weights)


def _sample_deviations(rng: Generator, noise: NoiseState, errors: Floats, count: int) -> Floats:
    """Sample each column's noise deviation σ from its prior times σ^(−`count`)·exp(−‖errors‖²/2σ²)."""
    rates = VARIANCE_PRIOR_RATE + 0.5 * (np.einsum("nd,nd->d", errors, errors) + noise.rounding_squares)
    return np.asarray(np.sqrt(rates / rng.standard_gamma(1.0 + 0.5 * count, len(rates))))


def update_rows(rng: Generator, noise: NoiseState, cells: CellState, intercept_count: int) -> None:
    """Take random-walk steps on ν with the row precisions integrated out, then sample those and missing values."""
    noise.dof = _sample_rows(rng, cells, noise.observed_counts, noise.dof)
    if noise.is_missing.any():
        intercept = 0.0 if intercept_count else noise.intercept
        np.copyto(noise.x, noise.unwhiten_rows(cells.x) + intercept, where=noise.is_missing)


@jit_fastmath
def _compute_squared_norms(cells: CellState) -> Floats:
    """Return the squared Mahalanobis norm of each row's observed residuals."""
    squared_norms = np.empty(len(cells.x))
    for n in range(len(cells.x)):
        squared_norms[n] = -2.0 * additive.score_row(cells, n, cells.mean[n]) / cells.row_precisions[n]
    return squared_norms


@jit_fastmath
def _sample_rows(rng: Generator, cells: CellState, observed_counts: Ints, dof: float) -> float:
    squared_norms = _compute_squared_norms(cells)
    log_density = _compute_student_log_density(squared_norms, observed_counts, dof)
    for step_size in (1.5, 0.4):
        step = step_size * rng.standard_normal()
        new_dof = MIN_DOF + (dof - MIN_DOF) * math.exp(step)
        new_log_density = _compute_student_log_density(squared_norms, observed_counts, new_dof)
        if -rng.standard_exponential() < new_log_density - log_density + step - 2.0 * math.log(new_dof / dof):
            dof, log_density = new_dof, new_log_density
    for n in range(len(cells.x)):
        cells.row_precisions[n] = 2.0 * rng.standard_gamma(0.5 * (dof + observed_counts[n])) / (dof + squared_norms[n])
        additive.impute_directions(rng, cells, n)
    additive.impute_missing_cells(rng, cells)
    return dof


@jit_no_alloc_fastmath
def _compute_student_log_density(squared_norms: Floats, counts: Ints, dof: float) -> float:
    """Return the log density of standard multivariate Student's t rows with `counts` entries and `squared_norms`."""
    total, count, normalizer = 0.0, 0, 0.0
    for n in range(len(counts)):
        if counts[n] != count:
            count = counts[n]
            normalizer = (
                math.lgamma(0.5 * (dof + count)) - math.lgamma(0.5 * dof) - 0.5 * count * math.log(math.pi * dof)
            )
        total += normalizer - 0.5 * (dof + count) * math.log(1.0 + squared_norms[n] / dof)
    return total


@jit_fastmath
def sum_row_log_densities(cells: CellState, observed_counts: Ints, dof: float) -> float:
    """Return the log density of the whitened observed data, with the row precisions integrated out."""
    return _compute_student_log_density(_compute_squared_norms(cells), observed_counts, dof)
