"""The coordinates in which the mixed likelihood models continuous columns.

Columns are standardised. If there are too many for a full covariance matrix, they are projected onto their leading
principal components, and the residual is noise that all clusters share.
"""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.numerics import LOG_2PI
from bnpkit.validation import Floats

# Up to MIN_DIMENSION columns are never projected. Beyond that, a full covariance needs MIN_ROWS_PER_DIMENSION.
MIN_DIMENSION, MAX_DIMENSION, MIN_ROWS_PER_DIMENSION = 12, 50, 4
# The standard deviation of the noise that keeps collinear columns from making a covariance singular.
NOISE_FLOOR = 1e-5
# Values closer than this, in standardised units, are tied.
TIE_TOLERANCE = 1e-9
IMPUTATION_ITERATIONS = 8
# A value this many interquartile ranges from its column's median does not count towards the origin.
OUTLIER_DISTANCE = 50
MIN_ORIGIN_ROWS = 20


class Coordinates:
    """A standardisation of the columns of `x`, none of which is constant, and a projection if one is needed."""

    def __init__(self, x: Floats) -> None:
        self.origin = _find_origin(x) if x.size else np.zeros(0)
        counts = (~np.isnan(x)).sum(axis=0)
        self.unit = np.hypot.reduce(np.nan_to_num(x - self.origin), axis=0, initial=0.0) / np.sqrt(counts)
        self.dimension = x.shape[1]
        self.loadings: Floats | None = None
        """Columns × `dimension`, orthonormal; None if there is no projection."""
        max_dimension = max(1, min(len(x) // MIN_ROWS_PER_DIMENSION, MAX_DIMENSION))
        if x.shape[1] > max(max_dimension, MIN_DIMENSION):
            self._fit_projection(self.standardize(x), max_dimension)

    def standardize(self, x: Floats) -> Floats:
        """Return `x` in standardised units."""
        return np.asarray((x - self.origin) / self.unit)

    def dequantize(self, x: Floats, rng: Generator) -> Floats:
        """Return `x` with tied values spread over the interval to which they appear to have been rounded.

        A Gaussian cluster could otherwise collapse onto a repeated value, where its density is unbounded.
        """
        noise = np.empty_like(x)
        for index, column in enumerate(self.standardize(x).T):
            observed = np.sort(column[~np.isnan(column)])
            gaps = np.diff(observed)
            is_tie = gaps <= TIE_TOLERANCE
            spacing = np.median(gaps[~is_tie]) if is_tie.any() and not is_tie.all() else 0.0
            # An outlier inflates the unit, so the floor follows the median absolute deviation, within limits.
            floor = NOISE_FLOOR * np.clip(np.median(np.abs(observed)), 0.01, 1.0)
            noise[:, index] = spacing * rng.uniform(-0.5, 0.5, len(x)) + floor * rng.standard_normal(len(x))
        return np.asarray(x + noise * self.unit)

    def encode(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the coordinates of each row of `x`, and what its log density adds to theirs.

        Without a projection, missing values stay NaN. With one, they are first imputed by `fill_missing`.
        """
        values, is_observed = self.standardize(x), ~np.isnan(x)
        log_jacobians = -(is_observed @ np.log(self.unit))
        if self.loadings is None:
            return values, log_jacobians
        values = self.fill_missing(values)
        scores = values @ self.loadings
        squared_residuals = ((values - scores @ self.loadings.T) ** 2).sum(axis=1)
        residual_dimensions = is_observed.sum(axis=1) - self.dimension
        log_normalizer = LOG_2PI + math.log(self.residual_variance)
        log_residuals = -0.5 * (squared_residuals / self.residual_variance + residual_dimensions * log_normalizer)
        return scores / self._score_unit, log_jacobians + log_residuals - self.dimension * math.log(self._score_unit)

    def decode(self, coordinates: Floats) -> Floats:
        """Return the expected values, in the user's units, of rows with these `coordinates`."""
        values = coordinates if self.loadings is None else (coordinates * self._score_unit) @ self.loadings.T
        return np.asarray(self.origin + self.unit * values)

    def decode_covariances(self, covariances: Floats, *, diagonal: bool = False) -> Floats:
        """Return a stack of `covariances` of coordinates in the user's units; with `diagonal`, only the variances."""
        if self.loadings is None:
            result = covariances * self.unit * self.unit[:, None]
            return np.diagonal(result, axis1=-2, axis2=-1) if diagonal else result
        basis, residual_basis = (
            self.unit[:, None] * self.loadings * self._score_unit,
            self.unit[:, None] * self.loadings,
        )
        if diagonal:
            residual = self.unit**2 - (residual_basis**2).sum(axis=1)
            return np.asarray((basis @ covariances * basis).sum(axis=-1) + self.residual_variance * residual)
        residual = np.diag(self.unit**2) - residual_basis @ residual_basis.T
        return np.asarray(basis @ covariances @ basis.T + self.residual_variance * residual)

    def sample_rows(self, rng: Generator, coordinates: Floats) -> Floats:
        """Sample rows in the user's units, given their `coordinates`."""
        rows = self.decode(coordinates)
        if self.loadings is not None:
            noise = rng.normal(0, math.sqrt(self.residual_variance), rows.shape)
            rows += self.unit * (noise - noise @ self.loadings @ self.loadings.T)
        return rows

    def fill_missing(self, values: Floats) -> Floats:
        """Replace NaN in standardised `values` by its conditional mean under probabilistic PCA."""
        assert self.loadings is not None
        filled, basis = values.copy(), self.loadings * self._score_sds
        for row in np.flatnonzero(np.isnan(values).any(axis=1)):
            is_missing = np.isnan(values[row])
            observed_basis = basis[~is_missing]
            precision = observed_basis.T @ observed_basis + self.residual_variance * np.eye(self.dimension)
            scores = np.linalg.solve(precision, values[row, ~is_missing] @ observed_basis)
            filled[row, is_missing] = basis[is_missing] @ scores
        return filled

    def _fit_projection(self, values: Floats, max_dimension: int) -> None:
        filled, is_missing = np.nan_to_num(values), np.isnan(values)
        for iteration in range(IMPUTATION_ITERATIONS if is_missing.any() else 1):
            if iteration:
                filled = self.fill_missing(values)
            _, singular_values, directions = np.linalg.svd(filled, full_matrices=False)
            if iteration == 0:
                self.dimension = min(max(_estimate_rank(singular_values, values.shape), 2), max_dimension)
            rank = self.dimension
            # The sign of a singular vector is arbitrary, and saved draws depend on it.
            signs = np.sign(directions[np.arange(rank), np.abs(directions[:rank]).argmax(axis=1)])
            self.loadings = directions[:rank].T * signs
            residual_dof = max(len(values) - 1 - rank, 1) * (values.shape[1] - rank) * (1 - is_missing.mean())
            self.residual_variance = max(float((singular_values[rank:] ** 2).sum() / residual_dof), NOISE_FLOOR**2)
            self._score_sds = singular_values[:rank] / math.sqrt(len(values))
        self._score_unit = float(np.sqrt(np.mean(self._score_sds**2)))


def _estimate_rank(singular_values: Floats, shape: tuple[int, ...]) -> int:
    """Count the `singular_values` above the optimal hard threshold for unknown noise (Gavish and Donoho 2014)."""
    factor = np.polyval([0.56, -0.95, 1.82, 1.43], min(shape) / max(shape))
    return int((singular_values > max(factor * np.median(singular_values), NOISE_FLOOR * singular_values[0])).sum())


def _find_origin(x: Floats) -> Floats:
    """Return the mean of the complete rows without an outlier. Unlike a median, it obeys their linear constraints."""
    lower, median, upper = np.nanquantile(x, [0.25, 0.5, 0.75], axis=0)
    is_typical = np.abs(x - median) <= np.where(upper > lower, OUTLIER_DISTANCE * (upper - lower), np.inf)
    if (is_typical_row := is_typical.all(axis=1)).sum() >= MIN_ORIGIN_ROWS:
        is_typical &= is_typical_row[:, None]
    return np.asarray(median + np.mean(x - median, axis=0, where=is_typical))
