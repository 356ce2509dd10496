"""The state of the noise model in one chain."""

import math
from typing import Any

import numpy as np

from bnpkit.features.cell_state import CellState
from bnpkit.features.constants import EXPONENTIAL, SCALE
from bnpkit.features.noise.covariance import compute_covariance_log_prior
from bnpkit.features.noise.scaling import ColumnScaling
from bnpkit.numerics import LOG_2PI
from bnpkit.validation import Floats

# The rates of the exponential priors on 1/ρ² and, if the noise is uncorrelated, on each column's noise precision.
SCALE_PRIOR_RATE, VARIANCE_PRIOR_RATE = 1.0, 0.01
# The prior standard deviation of the intercept under exponential weights.
INTERCEPT_PRIOR_SD = 10.0
# MIN_DOF/ν is uniform a priori, so the noise has a finite variance.
MIN_DOF = 2.0


class NoiseState:
    """The noise covariance, its hyperparameters and the intercept, in standardised units.

    Args:
        x: The standardised data, with NaN for missing values.
        variances: The initial noise variance of each column.
        is_correlated: Whether Σ is a full matrix; otherwise it is diagonal.
    """

    def __init__(self, x: Floats, scaling: ColumnScaling, variances: Floats, *, is_correlated: bool) -> None:
        self.scaling, self.is_correlated = scaling, is_correlated
        # Rounding errors add this much to each column's sum of squares, so tied values cannot have zero noise.
        self.rounding_squares = len(x) * scaling.min_variances
        self.is_missing = np.isnan(x)
        self.x = np.nan_to_num(x)  # with the missing values sampled
        self.observed_counts = x.shape[1] - self.is_missing.sum(axis=1)
        # The cells that whitening turns into directions. A wholly missing row stays missing cell by cell.
        self.is_direction = self.is_missing & (self.observed_counts > 0)[:, None] & is_correlated
        self.direction_columns = np.ascontiguousarray(np.nonzero(self.is_direction)[1])
        # A square root of Σ: Σ = rootᵀ·root, or for uncorrelated noise the vector of standard deviations.
        self.root = np.diag(np.sqrt(variances)) if is_correlated else np.sqrt(variances)
        # ln ψ for each column and then ln κ, where Σ is inverse Wishart with scale κ·diag(ψ) and κ + D − 1 degrees.
        self.log_hyperparameters = np.log(np.append(np.clip(variances, 1e-5, 10.0), len(x)))
        self.whitening = np.zeros_like(self.root)  # for correlated noise, the inverse of `root`
        self.dof = 30.0
        self.intercept = np.zeros(x.shape[1])
        self.log_determinant = 0.0  # the sum over rows of the log determinant of Σ's observed block

    def create_cells(self, cells: CellState) -> CellState:
        """Return `cells` with this model's missing values and a fixed noise of 1."""
        return cells._replace(
            x=np.zeros_like(self.x),
            observed=(~self.is_missing | self.is_direction).astype(np.float64),
            mean=np.zeros_like(self.x),
            parameters=np.ones(2),
            # A Gaussian scale is also that of the intercept, so only `moves.update_columns` may update it.
            prior_rates=np.array([0.0, SCALE_PRIOR_RATE * (cells.kind == EXPONENTIAL)]),
            directions=np.zeros((len(self.direction_columns), self.x.shape[1])),
            direction_starts=np.append(0, np.cumsum(self.is_direction.sum(axis=1))),
        )

    def whiten_rows(self, values: Floats) -> Floats:
        """Convert standardised `values` (… × columns) to units in which the noise is white."""
        return np.asarray(values @ self.whitening if self.is_correlated else values / self.root)

    def unwhiten_rows(self, values: Floats) -> Floats:
        """Convert whitened `values` (… × columns) to standardised units."""
        return np.asarray(values @ self.root if self.is_correlated else values * self.root)

    def restore_weights(self, weights: Floats) -> Floats:
        """Convert whitened `weights` to the data's units and columns."""
        return self.scaling.restore_units(self.unwhiten_rows(weights))

    def get_whitened_prior(self) -> tuple[Floats, float]:
        """Return R and m such that the prior of a correlated Σ is proportional to |Σ|^(−m/2)·exp(−‖R‖²/2)."""
        values = np.exp(self.log_hyperparameters)
        scales = values[-1] * values[:-1] + self.rounding_squares
        return np.sqrt(scales)[:, None] * self.whitening, float(values[-1] + 2 * len(scales))

    def compute_log_prior(self, cells: CellState, weights: Floats) -> float:
        """Return the log density of the whitened `weights` and of all parameters, up to a constant.

        As in `FeatureLikelihood.compute_log_joint`, weights are measured in units of their scale.
        """
        scale, penalties = cells.parameters[SCALE], self.rounding_squares
        total = -3 * math.log(scale)
        if cells.kind == EXPONENTIAL:
            total -= (weights.sum() + SCALE_PRIOR_RATE) / scale + 0.5 * np.sum(
                (self.intercept / INTERCEPT_PRIOR_SD) ** 2
            )
        else:
            squares = np.vdot(weights, weights) + np.sum(self.whiten_rows(self.intercept) ** 2)
            total -= (0.5 * squares + SCALE_PRIOR_RATE) / scale**2 + 0.5 * weights.size * LOG_2PI
        if self.is_correlated:
            return float(total + compute_covariance_log_prior(self.root, self.log_hyperparameters, penalties))
        return float(total - np.sum(3 * np.log(self.root) + (VARIANCE_PRIOR_RATE + 0.5 * penalties) / self.root**2))

    def get_parameters(self, cells: CellState) -> dict[str, Any]:
        """Return the parameters in the data's units, for a `Draw`."""
        scaling, scale = self.scaling, float(cells.parameters[SCALE])
        deviations = np.linalg.norm(self.root, axis=0) if self.is_correlated else self.root
        column_noise = np.where(scaling.is_varying, scaling.restore_units(deviations), scaling.units)
        noise = float(np.exp(np.log(column_noise[scaling.is_varying]).mean()))
        parameters = {
            "noise": noise,
            "scale": scale * noise,
            "noise_dof": self.dof,
            "intercept": scaling.centers + scaling.restore_units(self.intercept),
            "column_noise": column_noise,
            "column_scale": scale * scaling.restore_units(deviations),
        }
        if self.is_correlated:
            correlation, unit_root = np.eye(len(column_noise)), self.root / deviations
            correlation[np.ix_(scaling.is_varying, scaling.is_varying)] = unit_root.T @ unit_root
            parameters["noise_correlation"] = correlation
        return parameters
