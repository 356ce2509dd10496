"""How data arise from a feature matrix Z. Every feature prior fits with every one of these.

A sampler calls `validate_data` on the data once and `bind` for each chain, works on the result through
`bnpkit.features.cells`, and uses `get_parameters`, `compute_log_joint` and `create_predictive` to record and to
predict.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from bnpkit import validation
from bnpkit.features import constants
from bnpkit.inference.predictive import Bernoulli, Normal, Predictive
from bnpkit.inference.protocol import Draw
from bnpkit.validation import Floats, Seed, require_positive, require_value, validate_fields

if TYPE_CHECKING:
    from bnpkit.features.cell_state import CellState

MIN_UNIT = 1e-100
# Below this ratio of noise to scale, ZᵀZ + ratio²·I rounds to ZᵀZ, which may be singular.
MIN_NOISE_RATIO = 1e-6


class FeatureLikelihood(ABC):
    """The base class of the feature likelihoods."""

    kind: ClassVar[int]
    parameter_names: ClassVar[tuple[str, ...]]

    @property
    def has_separate_columns(self) -> bool:
        """Whether `fit` learns an intercept, and a scale and a noise for each column."""
        return False

    def validate_data(self, x: ArrayLike, *, ndim: int | tuple[int, ...] = 2) -> Floats:
        """Return `x` as a float array with NaN for missing values. Raise ValueError if its values are invalid."""
        return validation.require_observations("x", x, ndim=ndim)

    def bind(self, x: Floats) -> CellState:
        """Create the state of one chain, with no features, for validated data `x` (rows × dimensions).

        The state has one value of each parameter for all columns, and no intercept.
        """
        from bnpkit.features.cell_state import CELL_TYPES

        values = np.array([getattr(self, name) for name in self.parameter_names], dtype=float)
        initial_values, rates = self._get_priors(x)
        return CELL_TYPES[self.kind](
            x=np.nan_to_num(np.ascontiguousarray(x)),
            observed=np.ascontiguousarray(~np.isnan(x), dtype=np.float64),
            mean=np.zeros(x.shape),
            parameters=np.where(np.isnan(values), initial_values, values),
            prior_rates=np.where(np.isnan(values), rates, 0.0),
            row_precisions=np.ones(len(x)),
            directions=np.empty((0, x.shape[1])),
            direction_starts=np.zeros(len(x) + 1, dtype=np.int64),
            scratch=np.empty((2, x.shape[1])),
        )

    def get_parameters(self, cells: CellState) -> dict[str, Any]:
        """Return the current parameters by name, for a `Draw`."""
        return dict(zip(self.parameter_names, cells.parameters.tolist(), strict=True))

    def compute_log_joint(self, cells: CellState, weights: Floats) -> float:
        """Return log p(observed data, weights, learned parameters | Z), given the active features' `weights`.

        Weights are measured in units of their scale. Otherwise the units of the data would decide whether another
        feature raises or lowers the density.
        """
        from bnpkit.features.cells import compute_log_likelihood

        return (
            compute_log_likelihood(cells)
            + self._compute_log_weight_prior(cells.parameters, weights)
            + self.compute_log_hyperprior(cells)
        )

    def compute_log_hyperprior(self, cells: CellState) -> float:
        """Return the log prior density of the learned parameters."""
        pairs = enumerate(zip(cells.parameters.tolist(), cells.prior_rates.tolist(), strict=True))
        return sum(self._compute_log_parameter_prior(index, value, rate) for index, (value, rate) in pairs if rate)

    def sample(self, z: ArrayLike, weights: ArrayLike, rng: Seed = None) -> Floats:
        """Sample data, rows × dimensions.

        Args:
            z: A binary matrix, rows × features.
            weights: Features × dimensions.
            rng: A seed or a NumPy Generator.

        Raises:
            ValueError: If the shapes do not match, or a parameter of the noise was left out.
        """
        z, weights = validation.require_binary_matrix("z", z), validation.to_float_array("weights", weights)
        if weights.ndim != 2 or len(weights) != z.shape[1]:
            raise ValueError(f"weights must have one row for each of z's {z.shape[1]} columns, got {weights.shape}")
        validation.require_all("weights", weights, np.isfinite(weights), "be finite")
        return self._sample_observations(z @ weights, validation.create_rng(rng))

    def sample_weights(self, features: int, dimensions: int, rng: Seed = None) -> Floats:
        """Sample weights from their prior.

        Args:
            features: The number of rows of the result.
            dimensions: The number of columns of the result.
            rng: A seed or a NumPy Generator.

        Raises:
            ValueError: If `scale` or `density` was left out.
        """
        shape = (
            validation.require_integer("features", features, minimum=0),
            validation.require_integer("dimensions", dimensions),
        )
        return self._sample_prior_weights(shape, validation.create_rng(rng))

    @abstractmethod
    def create_predictive(self, draw: Draw, z: NDArray[Any]) -> Predictive:
        """Return the distribution of the data for feature rows `z` (… × features), given `draw`."""

    @abstractmethod
    def _get_priors(self, x: Floats) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Return the initial value and the prior rate of each parameter."""

    @abstractmethod
    def _compute_log_parameter_prior(self, index: int, value: float, rate: float) -> float: ...

    @abstractmethod
    def _compute_log_weight_prior(self, parameters: Floats, weights: Floats) -> float: ...

    @abstractmethod
    def _sample_prior_weights(self, shape: tuple[int, int], rng: Generator) -> Floats: ...

    @abstractmethod
    def _sample_observations(self, mean: Floats, rng: Generator) -> Floats: ...


@dataclass(frozen=True)
class _AdditiveLikelihood(FeatureLikelihood):
    """X = Z·weights + Gaussian noise."""

    noise: float | None = None
    scale: float | None = None
    unit: float | None = field(default=None, kw_only=True)
    columns: Literal["separate", "shared"] | None = field(default=None, kw_only=True)

    parameter_names: ClassVar[tuple[str, ...]] = ("noise", "scale")

    def __post_init__(self) -> None:
        validate_fields(self, noise=_require_magnitude, scale=_require_magnitude, unit=_require_magnitude)
        if self.columns is not None:
            validation.require_choice("columns", self.columns, ("separate", "shared"))
        if self.columns == "separate" and (self.noise or self.scale or self.unit):
            raise ValueError(
                "columns='separate' learns a noise and a scale for each column; omit noise, scale and unit"
            )
        if self.noise and self.scale and self.noise < MIN_NOISE_RATIO * self.scale:
            raise ValueError(f"noise must be at least {MIN_NOISE_RATIO:g} of scale ({self.scale}), got {self.noise}")

    @property
    def has_separate_columns(self) -> bool:
        return self.columns != "shared" and not (self.noise or self.scale or self.unit)

    def validate_data(self, x: ArrayLike, *, ndim: int | tuple[int, ...] = 2) -> Floats:
        values = super().validate_data(x, ndim=ndim)
        max_abs_value = float(np.nanmax(np.abs(values)))
        if 0 < max_abs_value < MIN_UNIT:
            raise ValueError(f"x must reach {MIN_UNIT:g} in size, but its largest is {max_abs_value:g}; rescale it")
        if self.noise and self.noise < MIN_NOISE_RATIO * max_abs_value:
            raise ValueError(
                f"noise must be at least {MIN_NOISE_RATIO:g} of x's size ({max_abs_value:g}), got {self.noise}"
            )
        return values

    def create_predictive(self, draw: Draw, z: NDArray[Any]) -> Predictive:
        return Normal(z @ draw.weights, draw.noise)

    def _compute_units(self, x: Floats) -> tuple[float, float]:
        """Return the root mean square of `x` about the column means, and about zero."""
        if self.unit is not None:
            return self.unit, self.unit
        size = math.sqrt(np.nanmean(x * x)) or 1.0
        means = np.nansum(x, axis=0) / np.maximum((~np.isnan(x)).sum(axis=0), 1)
        spread = math.sqrt(np.nanmean((x - means) ** 2))
        # Constant columns, or a single row, have zero spread.
        return (max(spread, 1e-4 * size) if spread > 1e-12 * size else size), size

    def _get_priors(self, x: Floats) -> tuple[tuple[float, ...], tuple[float, ...]]:
        spread, size = self._compute_units(x)
        return (spread, size), ((spread / 10) ** 2, (size / 2) ** 2)

    def _compute_log_parameter_prior(self, index: int, value: float, rate: float) -> float:
        return math.log(2 * rate) - 3 * math.log(value) - rate / value**2

    def _sample_observations(self, mean: Floats, rng: Generator) -> Floats:
        return rng.normal(mean, require_value("noise", self.noise))


@dataclass(frozen=True)
class LinearGaussian(_AdditiveLikelihood):
    """X = Z·weights + noise, with centred Gaussian weights (Griffiths and Ghahramani 2011).

    Args:
        noise: The standard deviation of the errors. If learned, 1/noise² is exponential with mean (10/unit)².
        scale: The standard deviation of the weights. If learned, 1/scale² is exponential with mean (2/unit)².
        unit: By default the data's spread about the column means for `noise`, and their root mean square for `scale`.
        columns: "shared" is the paper's model, with one `noise` and one `scale` for all columns. "separate" learns an
            intercept, a scale and a noise for each column, and lets the noise be correlated and heavy-tailed. It is the
            default unless `noise`, `scale` or `unit` is given.

    Raises:
        ValueError: If a value is out of range, or if `columns` is "separate" and another argument is given.
    """

    kind: ClassVar[int] = constants.GAUSSIAN

    def weight_covariance(self, z: ArrayLike) -> Floats:
        """Return the posterior covariance of the features' weights in any one fully observed dimension.

        Args:
            z: A binary matrix, rows × features.

        Raises:
            ValueError: If `noise` or `scale` was left out.
        """
        columns = validation.require_binary_matrix("z", z).astype(np.float64)
        precision = columns.T @ columns / require_value("noise", self.noise) ** 2
        return np.asarray(np.linalg.inv(precision + np.eye(len(precision)) / require_value("scale", self.scale) ** 2))

    def _compute_log_weight_prior(self, parameters: Floats, weights: Floats) -> float:
        return -0.5 * float(
            np.vdot(weights, weights) / parameters[constants.SCALE] ** 2 + weights.size * math.log(2 * math.pi)
        )

    def _sample_prior_weights(self, shape: tuple[int, int], rng: Generator) -> Floats:
        return rng.normal(0.0, require_value("scale", self.scale), shape)


@dataclass(frozen=True)
class ExponentialWeights(_AdditiveLikelihood):
    """As `LinearGaussian`, but the weights are exponential with mean `scale`, so a feature can only add.

    If `scale` is learned, its inverse is Gamma(2, rate = unit) a priori. The noise is never correlated.
    """

    kind: ClassVar[int] = constants.EXPONENTIAL

    def _get_priors(self, x: Floats) -> tuple[tuple[float, ...], tuple[float, ...]]:
        initial_values, rates = super()._get_priors(x)
        return initial_values, (rates[constants.NOISE], initial_values[constants.SCALE])

    def _compute_log_parameter_prior(self, index: int, value: float, rate: float) -> float:
        if index == constants.NOISE:
            return super()._compute_log_parameter_prior(index, value, rate)
        return 2 * math.log(rate) - 3 * math.log(value) - rate / value

    def _compute_log_weight_prior(self, parameters: Floats, weights: Floats) -> float:
        return float(-weights.sum() / parameters[constants.SCALE])

    def _sample_prior_weights(self, shape: tuple[int, int], rng: Generator) -> Floats:
        return rng.exponential(require_value("scale", self.scale), shape)


@dataclass(frozen=True)
class NoisyDetection(FeatureLikelihood):
    """Binary data. Each feature covers each dimension with probability `density`, and a cell is present if any of its
    row's features covers it. A present cell reads 0 with probability `miss`; an absent one, 1 with `false_alarm`.

    If left out, the two error rates are Beta(1, 9) a priori, and the density is uniform.
    """

    false_alarm: float | None = None
    miss: float | None = None
    density: float | None = None

    kind: ClassVar[int] = constants.DETECTION
    parameter_names: ClassVar[tuple[str, ...]] = ("false_alarm", "miss", "density")

    def __post_init__(self) -> None:
        require_open_interval = partial(validation.require_probability, zero=False, one=False)
        validate_fields(
            self, false_alarm=require_open_interval, miss=require_open_interval, density=require_open_interval
        )

    def validate_data(self, x: ArrayLike, *, ndim: int | tuple[int, ...] = 2) -> Floats:
        values = super().validate_data(x, ndim=ndim)
        validation.require_all("x", values, (values == 0) | (values == 1) | np.isnan(values), "hold only 0, 1 and NaN")
        return values

    def create_predictive(self, draw: Draw, z: NDArray[Any]) -> Predictive:
        return Bernoulli(np.where(z @ draw.weights > 0, 1 - draw.miss, draw.false_alarm))

    def _get_priors(self, x: Floats) -> tuple[tuple[float, ...], tuple[float, ...]]:
        return (0.1, 0.1, 0.25), (9.0, 9.0, 1.0)

    def _compute_log_parameter_prior(self, index: int, value: float, rate: float) -> float:
        return math.log(rate) + (rate - 1) * math.log1p(-value)

    def _compute_log_weight_prior(self, parameters: Floats, weights: Floats) -> float:
        ones, density = float(weights.sum()), parameters[constants.DENSITY]
        return ones * math.log(density) + (weights.size - ones) * math.log1p(-density)

    def _sample_prior_weights(self, shape: tuple[int, int], rng: Generator) -> Floats:
        return (rng.random(shape) < require_value("density", self.density)).astype(np.float64)

    def _sample_observations(self, mean: Floats, rng: Generator) -> Floats:
        probability = np.where(
            mean > 0, 1 - require_value("miss", self.miss), require_value("false_alarm", self.false_alarm)
        )
        return (rng.random(mean.shape) < probability).astype(np.float64)


def require_feature_likelihood(likelihood: object) -> FeatureLikelihood:
    """Return `likelihood`. Raise TypeError unless it is a `FeatureLikelihood`."""
    if not isinstance(likelihood, FeatureLikelihood):
        raise TypeError(
            "likelihood must be LinearGaussian(), ExponentialWeights() or NoisyDetection() for a feature prior; "
            f"got {likelihood!r}"
        )
    return likelihood


def _require_magnitude(name: str, value: object) -> float:
    if not MIN_UNIT <= (number := require_positive(name, value)) <= validation.MAX_ABS_VALUE:
        raise ValueError(f"{name} must lie between {MIN_UNIT:g} and {validation.MAX_ABS_VALUE:g}, got {value}")
    return number
