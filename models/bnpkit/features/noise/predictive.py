"""Predictions from a draw of the noise model, in the data's units."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bnpkit.inference.predictive import StudentT
from bnpkit.inference.protocol import Draw
from bnpkit.validation import Bools, Floats


def has_noise_model(draw: Draw) -> bool:
    """Return whether `draw` comes from a fit with `columns="separate"`."""
    return hasattr(draw, "intercept")


def create_marginal_predictive(draw: Draw, z: NDArray[Any]) -> StudentT:
    """Return the distribution of each entry of new rows with features `z`."""
    return StudentT(draw.intercept + z @ draw.weights, draw.column_noise, np.asarray(draw.noise_dof))


def create_conditional_predictive(draw: Draw, z: NDArray[Any], x: Floats) -> StudentT:
    """Return the distribution of each entry of `x` given `z` and the other observed entries of its row."""
    mean = draw.intercept + z @ draw.weights
    residuals = ((x - mean) / draw.column_noise).reshape(-1, x.shape[-1])
    is_observed = ~np.isnan(residuals) & (draw.column_scale > 0)
    residuals = np.where(is_observed, residuals, 0.0)
    precision = get_noise_precision(draw)
    if precision is None:
        shifts, variances, gradients = np.zeros_like(residuals), np.ones_like(residuals), residuals
    else:
        shifts, variances, gradients = _condition_entries(precision, residuals, is_observed)
    squared_norms = (residuals * gradients).sum(axis=1, keepdims=True) - is_observed * gradients**2 * variances
    dofs = draw.noise_dof + is_observed.sum(axis=1, keepdims=True) - is_observed
    scales = np.sqrt(variances * (draw.noise_dof + np.maximum(squared_norms, 0.0)) / dofs)
    return StudentT(
        mean + shifts.reshape(x.shape) * draw.column_noise,
        scales.reshape(x.shape) * draw.column_noise,
        dofs.reshape(x.shape),
    )


def get_noise_precision(draw: Draw) -> Floats | None:
    """Return the inverse of the noise correlation matrix, or None if the noise is uncorrelated."""
    return np.asarray(np.linalg.inv(draw.noise_correlation)) if hasattr(draw, "noise_correlation") else None


def sample_correlated_normals(rng: Generator, draw: Draw, row_count: int) -> Floats:
    """Sample `row_count` rows of standard normals with the correlation of the noise."""
    normals = rng.standard_normal((row_count, len(draw.intercept)))
    return normals @ np.linalg.cholesky(draw.noise_correlation).T if hasattr(draw, "noise_correlation") else normals


def sample_rows(rng: Generator, draw: Draw, z: NDArray[Any]) -> Floats:
    """Sample data for the feature rows `z` (… × features)."""
    mean = draw.intercept + z @ draw.weights
    row_count = mean.size // mean.shape[-1]
    deviations = np.sqrt(draw.noise_dof / rng.chisquare(draw.noise_dof, (row_count, 1))) * draw.column_noise
    return np.asarray(mean + (deviations * sample_correlated_normals(rng, draw, row_count)).reshape(mean.shape))


def _condition_entries(precision: Floats, residuals: Floats, is_observed: Bools) -> tuple[Floats, Floats, Floats]:
    """Return each entry's Gaussian mean and variance given the row's other observed entries, and P·residuals.

    P is the inverse of the observed block of the covariance. Rows with equally many missing entries form one batch.
    """
    completed, observed_precisions = residuals.copy(), np.tile(precision.diagonal(), (len(residuals), 1))
    variances, missing_counts = np.zeros_like(residuals), (~is_observed).sum(axis=1)
    for count in np.unique(missing_counts[missing_counts > 0]):
        rows = np.flatnonzero(missing_counts == count)
        columns = np.nonzero(~is_observed[rows])[1].reshape(len(rows), count)
        covariances = np.linalg.inv(precision[columns[:, :, None], columns[:, None, :]])
        gains = covariances @ precision[columns]
        completed[rows[:, None], columns] = -(gains @ residuals[rows, :, None])[..., 0]
        variances[rows[:, None], columns] = covariances.diagonal(axis1=1, axis2=2)
        observed_precisions[rows] -= (gains * precision[columns]).sum(axis=1)
    gradients = is_observed * (completed @ precision)
    np.divide(1.0, observed_precisions, out=variances, where=is_observed)
    return completed - gradients * variances, variances, gradients
