"""The dependent IBP's sampler."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import ndtr

from bnpkit import validation
from bnpkit.dependent.design import create_design, require_covariate_matrix, require_item_labels
from bnpkit.dependent.initialization import anneal_processes, estimate_levels, pad_features
from bnpkit.dependent.kernels import Kernel
from bnpkit.dependent.moves.sweep import run_sweep
from bnpkit.dependent.prediction import extend_paths
from bnpkit.dependent.state import (
    OWN,
    SHARED,
    WHITE,
    DependentState,
    LatentProcesses,
    compute_matrix_log_probability,
    get_shared_variance,
    set_mix,
)
from bnpkit.features.data import FeatureData
from bnpkit.features.sampler import FeatureSampler
from bnpkit.ibp.closed_forms import compute_required_stick_count
from bnpkit.ibp.initialization import InitialFeatures, initialize_features
from bnpkit.inference.diagnostics import ConvergenceWarning
from bnpkit.inference.draws import order_by_usage
from bnpkit.inference.predictive import Predictive
from bnpkit.inference.protocol import Draw
from bnpkit.markov.initialization import refine_initial_features
from bnpkit.validation import Floats

TRUNCATION_ERROR = 0.01
MAX_LIKELY_ALPHA = 5.0  # the 99th percentile of its prior is 4.6
MAX_STICKS = 2000
# Beyond these limits, rounding errors exceed the white noise in the regression on the processes.
MIN_NUGGET, MAX_SHARED_VARIANCE = 1e-4, 1e5
INITIAL_STEP_SIZE = 0.3
# The key of each process in a draw's `hidden`.
PATH_KEYS = {SHARED: "shared_paths", OWN: "item_paths"}


class DependentSampler(FeatureSampler[DependentState]):
    """Truncated Gibbs sampling. `DependentIBP` and its `sampler` method describe the arguments."""

    def __init__(
        self,
        likelihood: object,
        x: ArrayLike,
        *,
        alpha: float | None,
        is_exchangeable: bool,
        shared_variance: float | None,
        white_variance: float,
        kernels: tuple[Kernel, Kernel],
        covariates: ArrayLike | None,
        items: ArrayLike | None,
        truncation: int | None,
        typical_length: float | None,
        start: str | ArrayLike,
    ) -> None:
        if covariates is None:
            raise TypeError("a DependentIBP needs covariates: write fit(prior, likelihood, x, covariates=t)")
        if is_exchangeable and items is not None:
            raise ValueError("items has no use in the exchangeable regime; choose regime='hierarchical' or 'collapsed'")
        _require_fittable_variances(shared_variance, white_variance)
        if np.ndim(start) == 3:
            start = np.reshape(start, (-1, np.shape(start)[-1]))
        super().__init__(likelihood, x, start=start, ndim=(2, 3))
        self.alpha, self.shared_variance, self.white_variance = alpha, shared_variance, white_variance
        self.kernels = kernels
        self.processes = [SHARED] * (shared_variance != 0) + [OWN] * (white_variance < 1)
        self.covariates, self.items = _flatten_rows(self.x, covariates, items)
        self.design = create_design(self.covariates, None if is_exchangeable else self.items)
        self._row_order = np.argsort(self.design.sorted_indices)
        if truncation is None:
            truncation = compute_required_stick_count(alpha or MAX_LIKELY_ALPHA, self.row_count, TRUNCATION_ERROR)
            if truncation > MAX_STICKS:
                raise ValueError(f"alpha = {alpha:g} needs {truncation:,} sticks; the maximum is {MAX_STICKS:,}")
        self.truncation = validation.require_integer("truncation", truncation, maximum=MAX_STICKS)
        if typical_length is None:
            typical_length = (float(np.linalg.norm(np.ptp(self.design.points, axis=0))) or 1.0) / 5
        self.typical_length = validation.require_positive("typical_length", typical_length)

    @cached_property
    def data(self) -> FeatureData:
        return FeatureData(self.likelihood, self.x.reshape(self.row_count, -1)[self._row_order])

    def start(self, rng: Generator) -> DependentState:
        cells, z, weights, noise = self._initialize_features(rng)
        z, weights = pad_features(z, weights, self.truncation)
        np.matmul(z.T, weights, out=cells.mean)
        alpha = self.alpha or max(float(z.sum()) / self.row_count, 0.5)
        latent = self.create_latent(estimate_levels(z, alpha))
        state = DependentState(latent, cells, z, weights, alpha, self.alpha is None, self.shared_variance is None)
        state.noise = noise
        anneal_processes(rng, state)
        return state

    def create_latent(self, levels: Floats) -> LatentProcesses:
        """Create zero processes with `levels`, and each learned parameter at its prior median."""
        shape, mix = (2, self.truncation), np.empty(3)
        set_mix(mix, 1.0 if self.shared_variance is None else self.shared_variance, self.white_variance)
        scales, step_sizes = np.full(shape, self.typical_length), np.zeros(shape)
        for process in self.processes:
            if self.kernels[process].length_scale is None:
                step_sizes[process] = INITIAL_STEP_SIZE
            else:
                scales[process] = self.kernels[process].get_length_scales(self.truncation)
        return LatentProcesses(
            points=self.design.points,
            point_indices=self.design.point_indices,
            starts=self.design.starts,
            nu=np.array([kernel.nu for kernel in self.kernels]),
            typical_length=self.typical_length,
            nugget=self.white_variance,
            is_ordered=bool(np.ptp(scales, axis=1).any()),
            mix=mix,
            levels=levels,
            scales=scales,
            step_sizes=step_sizes,
            paths=np.zeros((*shape, self.row_count)),
        )

    def draw(self, rng: Generator, state: DependentState) -> Draw:
        """Record the used features, most used first. `hidden` has all the sticks and processes, for predictions."""
        latent, order = state.latent, order_by_usage(state.z)
        used, unused = np.split(order, [np.count_nonzero(state.z.any(axis=1))])
        if not len(unused):
            message = f"all {len(used)} features are in use, so the data may need more; raise truncation"
            warnings.warn(message, ConvergenceWarning, stacklevel=1)
        spare_weights = state.noise.restore_weights(state.weights[unused]) if state.noise else state.weights[unused]
        return self._build_draw(
            state,
            compute_matrix_log_probability(latent, state.z, latent.mix),
            used,
            row_index=self.design.sorted_indices.reshape(self.x.shape[:-1]),
            sticks=ndtr(latent.levels[used]),
            alpha=state.alpha,
            shared_variance=get_shared_variance(latent),
            hidden={
                "mix": latent.mix.copy(),
                "levels": latent.levels[order],
                "scales": latent.scales[:, order],
                "spare_weights": spare_weights,
                **{PATH_KEYS[process]: latent.paths[process, order].astype(np.float32) for process in self.processes},
            },
            **self._get_length_scales(state, used),
        )

    def predict(
        self, rng: Generator, draw: Draw, covariates: ArrayLike | None = None, items: ArrayLike | None = None
    ) -> Predictive:
        """Return the distribution of the data, or of a new row for each of `covariates` and `items`."""
        if covariates is None and items is None:
            return super().predict(rng, draw)
        probabilities = self._sample_probabilities(rng, draw, covariates, items, self.truncation)
        # One uniform per feature leaves each row's marginal unchanged, and keeps a predicted curve smooth.
        z = rng.random(self.truncation) < probabilities
        return self._predict_new_rows(draw, z, draw.hidden["spare_weights"])

    def probabilities(
        self,
        draw: Draw,
        covariates: ArrayLike | None = None,
        items: ArrayLike | None = None,
        rng: validation.Seed = None,
    ) -> Floats:
        """Return the probability of each feature of `draw` given its processes.

        Args:
            draw: A draw of this sampler.
            covariates: The covariate of each new row. By default the result is for the data, in the shape of `draw.z`.
            items: The item of each new row.
            rng: A seed or a NumPy Generator, for the processes at new covariates.

        Raises:
            ValueError: If `covariates` or `items` has the wrong shape.
        """
        if covariates is not None or items is not None:
            return self._sample_probabilities(validation.create_rng(rng), draw, covariates, items, draw.n_features)
        hidden, used = draw.hidden, slice(draw.n_features)
        margins = hidden["levels"][used, None] + np.zeros(self.row_count)
        margins += sum(hidden["mix"][process] * hidden[PATH_KEYS[process]][used] for process in self.processes)
        return np.asarray(ndtr(margins.T[self.design.sorted_indices] / hidden["mix"][WHITE]).reshape(draw.z.shape))

    def _run_sweeps(self, rng: Generator, state: DependentState, sweep_count: int, progress: float) -> None:
        for _ in range(sweep_count):
            run_sweep(rng, state, is_adapting=progress < 1)

    def _initialize_features(self, rng: Generator) -> InitialFeatures:
        start = self.start_option if isinstance(self.start_option, str) else self.start_option[self._row_order]
        points = self.design.points
        is_sequence = points.shape[1] == 1 and np.diff(self.design.starts).max() <= len(points)
        return initialize_features(rng, self.data, self.alpha, start, refine_initial_features if is_sequence else None)

    def _get_length_scales(self, state: DependentState, used: validation.Ints) -> dict[str, Any]:
        """Return the `used` features' length scales and, if learned, their geometric mean weighted by usage."""
        sizes, parts = state.z.sum(axis=1, dtype=np.int64), {}
        usage = sizes / sizes.sum() if len(used) else np.full(len(sizes), 1 / len(sizes))
        for process in self.processes:
            name = "item_length_scale" if process == OWN and SHARED in self.processes else "length_scale"
            parts[f"{name}s"] = state.latent.scales[process, used]
            if self.kernels[process].length_scale is None:
                parts[f"mean_{name}"] = float(np.exp(usage @ np.log(state.latent.scales[process])))
        return parts

    def _sample_probabilities(
        self, rng: Generator, draw: Draw, covariates: ArrayLike | None, items: ArrayLike | None, feature_count: int
    ) -> Floats:
        if covariates is None:
            raise ValueError("items needs covariates: give one for each new row")
        new_points, hidden = require_covariate_matrix(covariates), draw.hidden
        if new_points.shape[1] != (expected := self.covariates.shape[1]):
            raise ValueError(f"covariates must have {expected} components each, got {new_points.shape[1]}")
        margins = np.tile(hidden["levels"][:feature_count], (len(new_points), 1))
        known_points, labels = self.covariates[self._row_order], self.items[self._row_order]
        for process in self.processes:
            groups = [(np.ones(len(known_points), bool), np.ones(len(new_points), bool))]
            if process == OWN and (items is not None or len(self.design.starts) > 2):
                new_labels = require_item_labels(items, len(new_points))
                groups = [
                    ((labels == label) & (items is not None), new_labels == label) for label in np.unique(new_labels)
                ]
            nu, scales = self.kernels[process].nu, hidden["scales"][process, :feature_count]
            for old_rows, new_rows in groups:
                paths = hidden[PATH_KEYS[process]][:feature_count, old_rows]
                values = extend_paths(rng, known_points[old_rows], paths, new_points[new_rows], nu, scales)
                margins[new_rows] += hidden["mix"][process] * values
        return np.asarray(ndtr(margins / hidden["mix"][WHITE]))


def _require_fittable_variances(shared_variance: float | None, white_variance: float) -> None:
    if white_variance < MIN_NUGGET:
        raise ValueError(f"nugget must be at least {MIN_NUGGET:g} to fit, got {white_variance}")
    if (shared_variance or 0) > MAX_SHARED_VARIANCE:
        raise ValueError(f"shared_variance must be at most {MAX_SHARED_VARIANCE:g} to fit, got {shared_variance}")


def _flatten_rows(x: Floats, covariates: ArrayLike, items: ArrayLike | None) -> tuple[Floats, np.ndarray]:
    """Return the covariate and the item of each row of `x`, with the leading axes flattened."""
    values = require_covariate_matrix(covariates)
    if len(values) != len(x):
        raise ValueError(
            f"covariates must have one entry for each of the {len(x)} along x's first axis, got {len(values)}"
        )
    if x.ndim == 2:
        return values, require_item_labels(items, len(x))
    if items is not None:
        raise ValueError("items has no use when x is covariates × items × dimensions; leave it out")
    return np.repeat(values, x.shape[1], axis=0), np.tile(np.arange(x.shape[1]), len(x))
