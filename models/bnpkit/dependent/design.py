"""The covariate value and the item of each row of data."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bnpkit import validation
from bnpkit.validation import Floats, Ints

# A rough or short kernel needs a square matrix of this side.
MAX_POINTS = 10_000


class Design(NamedTuple):
    """Rows sorted by item, then covariate: item i has those from `starts[i]` up to `starts[i + 1]`."""

    points: Floats  # the distinct covariate values, one per row
    point_indices: Ints  # for each sorted row, its index in `points`
    starts: Ints
    sorted_indices: Ints  # for each row as it was given, its index among the sorted rows


def require_covariate_matrix(covariates: ArrayLike) -> Floats:
    """Return `covariates`, numbers or vectors, as a matrix with one covariate value per row."""
    values = validation.require_array("covariates", covariates, ndim=(1, 2))
    return values.reshape(len(values), -1)


def create_design(covariates: ArrayLike, items: ArrayLike | None) -> Design:
    """Sort rows by their `items` and `covariates`. If `items` is None, all rows belong to one item."""
    values = require_covariate_matrix(covariates)
    points, point_indices = np.unique(values, axis=0, return_inverse=True)
    if len(points) > MAX_POINTS:
        raise ValueError(f"covariates must take at most {MAX_POINTS:,} values, got {len(points):,}; round them")
    item_indices = np.unique(require_item_labels(items, len(values)), return_inverse=True)[1]
    starts = np.concatenate([[0], np.cumsum(np.bincount(item_indices))])
    order = np.lexsort((point_indices.ravel(), item_indices))
    return Design(np.ascontiguousarray(points), point_indices.ravel()[order], starts, np.argsort(order))


def require_item_labels(items: ArrayLike | None, row_count: int) -> np.ndarray:
    """Return one label, a number or a string, per row. Raise ValueError if one is missing."""
    labels = np.zeros(row_count, dtype=np.int64) if items is None else np.asarray(items)
    if labels.shape != (row_count,):
        raise ValueError(f"items must hold one label for each of the {row_count} covariates, got shape {labels.shape}")
    is_present = np.array([label is not None and label == label for label in labels.tolist()])
    validation.require_all("items", labels, is_present, "not be missing")
    return labels
