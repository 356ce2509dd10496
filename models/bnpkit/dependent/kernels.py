"""Correlation functions for the Gaussian processes, and square roots of their matrices."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bnpkit import validation
from bnpkit.features.linalg import add_scaled, assign_scaled
from bnpkit.jit import jit_fastmath
from bnpkit.validation import Floats

# The fraction of a process's variance that `square_root` may omit at any point.
NEGLECTED_VARIANCE = 1e-7


def _require_length_scales(name: str, value: Any) -> float | tuple[float, ...]:
    if np.ndim(value) == 0:
        return validation.require_positive(name, value)
    return tuple(
        validation.require_positive(name, scale) for scale in validation.require_array(name, value, ndim=1).tolist()
    )


@dataclass(frozen=True)
class _StationaryKernel:
    length_scale: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        validation.validate_fields(self, length_scale=_require_length_scales)

    def get_length_scales(self, feature_count: int) -> Floats:
        """Return the length scales of the first `feature_count` features, most common first."""
        scales = np.atleast_1d(validation.require_value("length_scale", self.length_scale))
        return scales[np.minimum(np.arange(feature_count), scales.size - 1)]


@dataclass(frozen=True)
class SquaredExponential(_StationaryKernel):
    """Correlation exp(−d² / 2ℓ²) at Euclidean distance d.

    `length_scale` is one ℓ for all features, or a sequence with one for each, commonest feature first, whose last entry
    serves for the rest. Left out, `fit` learns one for each feature.
    """

    nu: ClassVar[float] = math.inf


@dataclass(frozen=True)
class Matern(_StationaryKernel):
    """The Matérn correlation of smoothness `nu`: 0.5, 1.5 or 2.5. `length_scale` is as in `SquaredExponential`."""

    nu: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "nu", float(validation.require_choice("nu", self.nu, (0.5, 1.5, 2.5))))


Kernel: TypeAlias = SquaredExponential | Matern


def compute_correlations(kernel: Kernel, distance: ArrayLike, *, feature: int = 0) -> Floats:
    """Return the correlation of `kernel` at each `distance`, for one `feature` (0 is the most common)."""
    scale = kernel.get_length_scales(validation.require_integer("feature", feature, minimum=0) + 1)[-1]
    distances = validation.require_array("distance", np.atleast_1d(distance), ndim=(1, 2))
    values = [
        _compute_correlation(kernel.nu, squared_distance) for squared_distance in (distances.ravel() / scale) ** 2
    ]
    return np.reshape(values, np.shape(distance))


@jit_fastmath
def _compute_correlation(nu: float, squared_distance: float) -> float:
    """Return the correlation at `squared_distance`, in units of the length scale."""
    if squared_distance > 1e4 or (
        nu == math.inf and squared_distance > 200.0
    ):  # below 1e-43, where products turn subnormal and slow
        return 0.0
    if nu == math.inf:
        return math.exp(-0.5 * squared_distance)
    d = math.sqrt(2.0 * nu * squared_distance)
    return math.exp(-d) * (1.0 if nu == 0.5 else 1.0 + d if nu == 1.5 else 1.0 + d + d * d / 3.0)


@jit_fastmath
def square_root(points: Floats, nu: float, length_scale: float) -> Floats:
    """Return a rank × points matrix L whose LᵀL is the correlation matrix of the rows of `points`.

    Cholesky with pivoting, stopped at `NEGLECTED_VARIANCE`. Smooth kernels have nearly singular matrices, so this needs
    no jitter and takes time linear in the number of points.
    """
    size = points.shape[0]
    root = np.empty((min(size, 32), size))
    residual_variance = np.empty(size)
    for t in range(size):
        residual_variance[t] = 1.0
    rank, pivot = 0, 0
    while residual_variance[pivot] > NEGLECTED_VARIANCE:
        if rank == root.shape[0]:
            root = _resize_rows(root, min(size, 2 * rank))
        row = root[rank]
        for t in range(size):
            squared_distance = 0.0
            for p in range(points.shape[1]):
                difference = (points[t, p] - points[pivot, p]) / length_scale
                squared_distance += difference * difference
            row[t] = _compute_correlation(nu, squared_distance)
        for j in range(rank):
            add_scaled(row, -root[j, pivot], root[j])
        scale = 1.0 / math.sqrt(residual_variance[pivot])
        for t in range(size):
            row[t] *= scale
            residual_variance[t] -= row[t] * row[t]
        residual_variance[pivot] = 0.0
        for t in range(size):
            if residual_variance[t] > residual_variance[pivot]:
                pivot = t
        rank += 1
    return root[:rank]


@jit_fastmath
def _resize_rows(matrix: Floats, row_count: int) -> Floats:
    resized = np.empty((row_count, matrix.shape[1]))
    for i in range(matrix.shape[0]):
        assign_scaled(resized[i], 1.0, matrix[i])
    return resized
