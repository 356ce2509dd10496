"""The base class of the feature models' samplers."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from bnpkit import validation
from bnpkit.features.columns import require_feature_limit
from bnpkit.features.constants import EXPONENTIAL
from bnpkit.features.data import FeatureData
from bnpkit.features.likelihoods import require_feature_likelihood
from bnpkit.features.noise import predictive
from bnpkit.features.noise.moves import sum_row_log_densities, update_columns, update_rows
from bnpkit.features.state import FeatureState
from bnpkit.inference.draws import build_feature_draw, order_by_usage
from bnpkit.inference.predictive import Predictive
from bnpkit.inference.protocol import Draw, Sampler
from bnpkit.validation import Bools, Floats, Ints

State = TypeVar("State", bound=FeatureState)


class FeatureSampler(Sampler[State]):
    """A sampler whose state is a feature matrix Z and its weights. A subclass supplies the moves of its prior.

    Args:
        likelihood: A `FeatureLikelihood`.
        x: The data. The last axis is the dimensions, and the others are flattened into rows.
        start: "search", "prior", or a matrix Z.
        ndim: The allowed numbers of axes of `x`.

    Raises:
        TypeError: If `likelihood` is not a feature likelihood.
        ValueError: If `x` or `start` is invalid.
    """

    def __init__(
        self, likelihood: object, x: ArrayLike, *, start: str | ArrayLike, ndim: int | tuple[int, ...] = 2
    ) -> None:
        self.likelihood = require_feature_likelihood(likelihood)
        self.x = self.likelihood.validate_data(x, ndim=ndim)
        self.row_count = self.x.size // self.x.shape[-1]
        self.start_option = _require_start(start, self.row_count)

    @cached_property
    def data(self) -> FeatureData:
        """The rows in the order of the state."""
        return FeatureData(self.likelihood, self.x.reshape(self.row_count, -1))

    def sweep(self, rng: Generator, state: State, sweep_count: int) -> None:
        self.warm_up(rng, state, sweep_count, 1.0)

    def warm_up(self, rng: Generator, state: State, sweep_count: int, progress: float) -> None:
        if state.noise is None:
            self._run_sweeps(rng, state, sweep_count, progress)
            return
        for _ in range(sweep_count):
            self._run_sweeps(rng, state, 1, progress)
            update_rows(rng, state.noise, state.cells, state.intercept_count)
            self._run_noise_moves(rng, state)
            update_columns(rng, state.noise, state.cells, *state.get_features(), state.intercept_count)

    def predict(self, rng: Generator, draw: Draw) -> Predictive:
        if predictive.has_noise_model(draw):
            return predictive.create_conditional_predictive(draw, draw.z, self.x)
        return self.likelihood.create_predictive(draw, draw.z)

    def sample_replicate(self, rng: Generator, draw: Draw) -> Floats | None:
        if predictive.has_noise_model(draw):
            return predictive.sample_rows(rng, draw, draw.z)
        return super().sample_replicate(rng, draw)

    @abstractmethod
    def _run_sweeps(self, rng: Generator, state: State, sweep_count: int, progress: float) -> None:
        """Run the prior's sweeps on `state.cells`. They must preserve the posterior if `progress` is 1."""

    def _run_noise_moves(self, rng: Generator, state: State) -> None:
        """Run moves that change Z together with Σ. They may invalidate the weights and Σ, which are sampled next."""

    def _build_draw(self, state: State, log_prior: float, order: Ints | None = None, **parts: Any) -> Draw:
        """Build a draw of the features in `order`; by default the non-empty ones, most used first."""
        z, weights = state.get_features()
        is_modeled = np.asarray(z.any(axis=1))
        if order is None:
            order = order_by_usage(z)[state.intercept_count : np.count_nonzero(is_modeled)]
        is_modeled[order] = True
        if (noise := state.noise) is None:
            log_joint = log_prior + self.likelihood.compute_log_joint(state.cells, weights[is_modeled])
            parts |= self.likelihood.get_parameters(state.cells)
            return build_feature_draw(z, weights, log_joint=log_joint, order=order, **parts)
        log_likelihood = (
            sum_row_log_densities(state.cells, noise.observed_counts, noise.dof) - 0.5 * noise.log_determinant
        )
        log_joint = log_prior + log_likelihood + noise.compute_log_prior(state.cells, weights[order])
        parts |= noise.get_parameters(state.cells) | {"log_likelihood": log_likelihood}
        return build_feature_draw(z, noise.restore_weights(weights), log_joint=log_joint, order=order, **parts)

    def _predict_new_rows(self, draw: Draw, z: NDArray[Any], extra_weights: Floats | None = None) -> Predictive:
        """Return the distribution of new rows, whose `z` has the draw's features and then those of `extra_weights`."""
        if extra_weights is not None:
            parts: dict[str, Any] = vars(draw) | {"weights": np.vstack([draw.weights, extra_weights])}
            draw = Draw(**parts)
        if predictive.has_noise_model(draw):
            return predictive.create_marginal_predictive(draw, z)
        return self.likelihood.create_predictive(draw, z)

    def _sample_new_weights(self, rng: Generator, draw: Draw, feature_count: int) -> Floats:
        """Sample the weights of `feature_count` new features from their prior under the parameters of `draw`."""
        if predictive.has_noise_model(draw) and self.likelihood.kind == EXPONENTIAL:
            return np.asarray(draw.column_scale * rng.standard_exponential((feature_count, self.x.shape[-1])))
        if predictive.has_noise_model(draw):
            return np.asarray(draw.column_scale * predictive.sample_correlated_normals(rng, draw, feature_count))
        likelihood: Any = self.likelihood
        values = {name: getattr(draw, name) for name in likelihood.parameter_names}
        return np.asarray(type(likelihood)(**values).sample_weights(feature_count, self.x.shape[-1], rng))


def _require_start(start: str | ArrayLike, row_count: int) -> str | Bools:
    """Return the name of a method, or the non-empty columns of a matrix."""
    if isinstance(start, str):
        return validation.require_choice("start", start, ("search", "prior"))
    z = validation.require_binary_matrix("start", start)
    if len(z) != row_count:
        raise ValueError(f"start must have one row for each of x's {row_count}, got shape {z.shape}")
    require_feature_limit(int(z.any(axis=0).sum()))
    return z[:, z.any(axis=0)]
