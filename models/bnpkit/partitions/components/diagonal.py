"""The diagonal Gaussian likelihood bound to data. It converts between the user's units and standardised ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import gammaln

from bnpkit.inference.predictive import StudentT
from bnpkit.inference.protocol import Draw
from bnpkit.partitions.components import diagonal_statistics as layout
from bnpkit.partitions.components.diagonal_statistics import (
    MAX_PRODUCT_COLUMNS,
    SHRINKAGE_RATE,
    SHRINKAGE_SHAPE,
    DiagonalStatistics,
)
from bnpkit.partitions.mixture.likelihood import BoundMixtureLikelihood, SharedParameters, require_rows
from bnpkit.partitions.mixture.statistics import score_rows
from bnpkit.validation import Floats, Ints

# Sums of squares cannot resolve a cluster that is narrower than this, in units of its column's spread.
MIN_SCALE = 1e-6


@dataclass(frozen=True)
class ColumnUnits:
    """For each column: the origin and unit of standardisation, and the minimum learned `scale` in those units."""

    origin: Floats
    unit: Floats
    min_scale: Floats


class DiagonalLikelihood(BoundMixtureLikelihood[DiagonalStatistics]):
    """See `BoundMixtureLikelihood`."""

    lazy_parts = ("means", "sds")

    def __init__(
        self,
        x: ArrayLike,
        *,
        mean: Any = None,
        scale: Any = None,
        shrinkage: Any = None,
        dof: float = 4.0,
        units: ColumnUnits | None = None,
    ) -> None:
        self.x = x = require_rows(x)
        for name, value in (("mean", mean), ("scale", scale), ("shrinkage", shrinkage)):
            if np.shape(value) not in ((), x.shape[1:]):
                raise ValueError(f"{name} must be one number or one for each of {x.shape[1]} columns, got {value}")
        self.mean, self.scale, self.shrinkage = mean, scale, shrinkage
        self.units = units = units or compute_units(x, mean, scale)
        self._values, self._is_observed = self._standardize_rows(x)
        self._shape = dof / 2
        self._log_gammas = gammaln(self._shape + np.arange(len(x) + 2) / 2)
        self._is_learned = (mean is None, shrinkage is None, scale is None)
        self._log_jacobian = -float(self._is_observed.sum(axis=0) @ np.log(units.unit))
        self.row_offsets = -(self._is_observed @ np.log(units.unit))
        self.slot_size, self.row_cost = 7 * x.shape[1], x.shape[1] / 4
        self._is_low_dimensional = x.shape[1] <= MAX_PRODUCT_COLUMNS and bool(self._is_observed.all())

    def initialize_statistics(self, rng: Generator, slot_count: int) -> DiagonalStatistics:
        units, initial_scale = self.units, rng.uniform(0.3, 0.7)
        return self.build_statistics(
            slot_count,
            mean=units.origin if self.mean is None else self.mean,
            scale=units.unit * np.maximum(initial_scale, units.min_scale) if self.scale is None else self.scale,
            shrinkage=initial_scale**2 if self.shrinkage is None else self.shrinkage,
        )

    def restore_statistics(self, draw: Draw, slot_count: int) -> DiagonalStatistics:
        return self.build_statistics(slot_count, mean=draw.mean, scale=draw.scale, shrinkage=draw.shrinkage)._replace(
            is_low_dimensional=False
        )

    def build_statistics(
        self, slot_count: int, *, mean: ArrayLike, scale: ArrayLike, shrinkage: ArrayLike
    ) -> DiagonalStatistics:
        """Return empty slots with these shared parameters, which are in the user's units."""
        units, column_count = self.units, self.x.shape[1]
        shared = np.empty((4, column_count))
        shared[layout.MEAN] = (np.asarray(mean) - units.origin) / units.unit
        shared[layout.SHRINKAGE] = shrinkage
        shared[layout.RATE] = self._shape * (np.asarray(scale) / units.unit) ** 2
        shared[layout.MIN_RATE] = self._shape * units.min_scale**2
        sums, student = np.zeros((slot_count, 3 * column_count)), np.zeros((slot_count, 4, column_count))
        return DiagonalStatistics(
            self._values,
            self._is_observed,
            sums,
            student,
            shared,
            self._log_gammas,
            self._shape,
            self._is_learned,
            self._is_low_dimensional,
        )

    def get_shared_parameters(self, statistics: DiagonalStatistics) -> SharedParameters:
        mean, shrinkage, rate, _ = statistics.shared
        variance, units = rate / self._shape, self.units
        log_priors = (
            -0.5 * mean**2,
            SHRINKAGE_SHAPE * np.log(shrinkage) - SHRINKAGE_RATE * shrinkage,
            np.log(variance) - variance,
        )
        log_prior = sum(
            float(terms.sum()) for terms, is_learned in zip(log_priors, self._is_learned, strict=True) if is_learned
        )
        scale = units.unit * np.sqrt(variance)
        parts = {"mean": units.origin + units.unit * mean, "scale": scale, "shrinkage": shrinkage.copy()}
        return SharedParameters(parts, log_prior, self._log_jacobian)

    def compute_lazy_part(self, draw: Draw, name: str) -> Floats:
        predictive = self._compute_cluster_predictives(draw, np.arange(draw.n_clusters))
        return predictive.mean if name == "means" else predictive.scale

    def predict(self, draw: Draw) -> StudentT:
        return self._compute_cluster_predictives(draw, draw.labels)

    def sample_rows(self, rng: Generator, draw: Draw, labels: Ints) -> Floats:
        return self._compute_cluster_predictives(draw, labels).sample(rng)

    def score_new(self, draw: Draw, rows: Floats) -> Floats:
        values, is_observed = self._standardize_rows(rows)
        scores = np.empty((len(rows), draw.n_clusters + 1))
        score_rows(
            self.compute_statistics(draw)._replace(x=values, is_observed=is_observed),
            np.arange(scores.shape[1]),
            scores,
        )
        return np.asarray(scores - (is_observed @ np.log(self.units.unit))[:, None])

    def _compute_cluster_predictives(self, draw: Draw, labels: Ints) -> StudentT:
        """Return the distribution of a new row in the cluster of each of `labels`."""
        student = self.compute_statistics(draw).student[labels]
        dof = 2 * student[:, layout.POWER] - 1
        mean = self.units.origin + self.units.unit * student[:, layout.CENTER]
        return StudentT(mean, self.units.unit / np.sqrt(student[:, layout.INVERSE_WIDTH] * dof), dof)

    def _standardize_rows(self, x: Floats) -> tuple[Floats, Floats]:
        is_observed = ~np.isnan(x)
        return np.where(is_observed, (x - self.units.origin) / self.units.unit, 0.0), is_observed.astype(float)


def compute_units(x: Floats, mean: Any = None, scale: Any = None) -> ColumnUnits:
    """Return the units of each column of `x`, given any fixed `mean` and `scale`."""
    counts = np.maximum((~np.isnan(x)).sum(axis=0), 1)
    sorted_x = np.sort(x, axis=0)
    minimum = np.nan_to_num(sorted_x[0])  # measured from here, a constant column has a spread of exactly zero
    center = minimum + np.nansum(x - minimum, axis=0) / counts
    origin = center if mean is None else np.full(x.shape[1], mean)
    spread = np.hypot.reduce(np.nan_to_num(x - origin), axis=0, initial=0.0) / np.sqrt(counts)
    if scale is not None:
        if (scale < MIN_SCALE * spread).any():
            raise ValueError(f"scale must be at least {MIN_SCALE:g} of each column's spread about its mean, {spread}")
        return ColumnUnits(origin, np.maximum(spread, scale), np.full(x.shape[1], MIN_SCALE))
    unit = np.where(spread > 0, spread, 1.0)
    # Tied values would let a learned scale shrink to zero, so its minimum is the error of rounding to their grid.
    differences = np.diff(sorted_x, axis=0)
    grid = np.min(differences, axis=0, where=differences > 0, initial=np.inf)
    rounding = np.where((differences == 0).any(axis=0), np.where(grid < np.inf, grid / unit, 1.0) / np.sqrt(12), 0.0)
    return ColumnUnits(origin, unit, np.maximum(rounding, MIN_SCALE))
