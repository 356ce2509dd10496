"""Comparing feature matrices, whose columns have no order. A column is common if it is 1 in over 5% of rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bnpkit import validation
from bnpkit.validation import Bools

MAX_RARE_FRACTION = 0.05
MIN_MATCH_FRACTION = 0.9
REPLICA_COSINE = 0.7


class Surplus(NamedTuple):
    """The numbers of common columns beyond the true number: near copies of another (`replicas`), and the rest."""

    replicas: int
    ghosts: int


def count_mismatched_columns(z: ArrayLike, truth: ArrayLike) -> tuple[int, int]:
    """Count the true features that no column matches in 90% of rows, and the other common columns.

    Args:
        z: The fitted binary matrix, rows × features.
        truth: The true binary matrix.

    Raises:
        ValueError: If a matrix is not binary, or the row counts differ.
    """
    z, truth = _require_matrix_pair(z, "truth", truth)
    is_unmatched = np.ones(z.shape[1], dtype=np.bool_)
    for feature in truth.T:
        scores = (z == feature[:, None]).mean(axis=0) * is_unmatched
        if scores.max(initial=0) >= MIN_MATCH_FRACTION:
            is_unmatched[scores.argmax()] = False
    return truth.shape[1] - int((~is_unmatched).sum()), int((is_unmatched & _is_common_column(z)).sum())


def recovered(z: ArrayLike, truth: ArrayLike) -> bool:
    """Return whether each true feature matches a column in 90% of rows, and no other column is common.

    The arguments and errors are those of `count_mismatched_columns`.
    """
    return count_mismatched_columns(z, truth) == (0, 0)


def agreement(z: ArrayLike, other: ArrayLike) -> float:
    """Return the mean Jaccard index of common columns under the best matching. An unmatched column scores 0.

    Args:
        z: A binary matrix, rows × features.
        other: Another binary matrix.

    Raises:
        ValueError: If a matrix is not binary, or the row counts differ.
    """
    from scipy.optimize import linear_sum_assignment

    first, second = (
        part[:, _is_common_column(part)].astype(np.float64) for part in _require_matrix_pair(z, "other", other)
    )
    intersections = first.T @ second
    jaccard = intersections / (np.add.outer(first.sum(axis=0), second.sum(axis=0)) - intersections)
    return float(jaccard[linear_sum_assignment(-jaccard)].sum() / max(jaccard.shape)) if any(jaccard.shape) else 1.0


def surplus(z: ArrayLike, weights: ArrayLike, true_count: int) -> Surplus:
    """Count the common columns beyond `true_count`.

    One is a replica for each column whose weights have a cosine beyond ±0.7 with an earlier column's. The rest are
    ghosts.

    Args:
        z: A binary matrix, rows × features.
        weights: Features × dimensions.
        true_count: The true number of features.

    Raises:
        ValueError: If `z` is not binary, or the shapes do not match.
    """
    z, weights = validation.require_binary_matrix("z", z), validation.to_float_array("weights", weights)
    if weights.ndim != 2 or len(weights) != z.shape[1]:
        raise ValueError(f"weights must have one row for each of z's {z.shape[1]} columns, got {weights.shape}")
    weights = weights[_is_common_column(z)]
    extra_count, norms = max(0, len(weights) - true_count), np.linalg.norm(weights, axis=1)
    is_similar = np.tril(np.abs(weights @ weights.T) > REPLICA_COSINE * np.outer(norms, norms), -1)
    replicas = min(extra_count, int(is_similar.any(axis=1).sum()))
    return Surplus(replicas, extra_count - replicas)


def _is_common_column(z: Bools) -> Bools:
    return np.asarray(z.mean(axis=0) > MAX_RARE_FRACTION)


def _require_matrix_pair(z: ArrayLike, name: str, other: ArrayLike) -> tuple[Bools, Bools]:
    z, other = validation.require_binary_matrix("z", z), validation.require_binary_matrix(name, other)
    if len(z) != len(other):
        raise ValueError(f"z and {name} must have the same number of rows, got {len(z)} and {len(other)}")
    return z, other
