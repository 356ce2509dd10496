"""Kriging a draw's processes at new covariate values."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bnpkit.dependent.kernels import NEGLECTED_VARIANCE, square_root
from bnpkit.validation import Floats

# The noise variance of known values. It covers the difference between two square roots of one matrix.
JITTER_VARIANCE = 10 * NEGLECTED_VARIANCE


def extend_paths(
    rng: Generator, known_points: Floats, paths: NDArray[np.float32], new_points: Floats, nu: float, scales: Floats
) -> Floats:
    """Sample new points × features: each unit process at `new_points`, given its row of `paths` at `known_points`."""
    known_points, first_indices = np.unique(known_points, axis=0, return_index=True)
    points, result = np.vstack([known_points, new_points]), np.empty((len(new_points), len(paths)))
    for k, scale in enumerate(scales):
        root = square_root(points, nu, scale)
        known_basis, weights = root[:, : len(known_points)], rng.standard_normal(len(root))
        # Matheron's rule: correct a draw from the prior by the regression on its residual.
        residual = (
            paths[k, first_indices]
            - weights @ known_basis
            + np.sqrt(JITTER_VARIANCE) * rng.standard_normal(len(known_points))
        )
        weights += np.linalg.solve(
            known_basis @ known_basis.T + JITTER_VARIANCE * np.eye(len(root)), known_basis @ residual
        )
        result[:, k] = weights @ root[:, len(known_points) :]
    return result
