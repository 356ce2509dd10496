"""Partitions as arrays of labels, and the partition that links between rows produce."""

import numpy as np
from numpy.typing import ArrayLike

from bnpkit.validation import Ints, require_all, require_array


def canonicalize_labels(labels: ArrayLike) -> Ints:
    """Renumber `labels`, which may be of any type, as 0, 1, 2, … in order of first appearance.

    Raises:
        ValueError: If `labels` is empty, is not one-dimensional or contains NaN.
    """
    values = np.asarray(labels)
    if values.ndim != 1 or values.size == 0:
        raise ValueError(f"labels must be a non-empty sequence with one label for each row, got shape {values.shape}")
    require_all("labels", values, values == values, "not be NaN")
    _, first_indices, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_indices))[inverse]


def require_indices(name: str, values: ArrayLike, limit: int) -> Ints:
    """Return `values` as an array, if they are a non-empty sequence of integers from 0 to `limit` - 1."""
    numbers = require_array(name, values, ndim=1)
    require_all(name, numbers, (numbers % 1 == 0) & (numbers >= 0) & (numbers < limit), f"be among 0 to {limit - 1}")
    return numbers.astype(np.int64)


def label_components(links: Ints) -> Ints:
    """Return canonical labels for the connected components in which i points to `links[..., i]`, batched."""
    n = links.shape[-1]
    row_indices = np.arange(links.size)
    successor, min_index = (links + (row_indices - row_indices % n).reshape(links.shape)).ravel(), row_indices
    # Every path ends in its component's only cycle. Pointer doubling reaches that cycle, and finds its minimum index.
    for _ in range((n - 1).bit_length()):
        min_index, successor = np.minimum(min_index, min_index[successor]), successor[successor]
    cycle = min_index[successor]
    first = np.full(links.size, links.size)
    np.minimum.at(first, cycle, row_indices)
    first_row = first[cycle]
    numbers = np.cumsum((first_row == row_indices).reshape(links.shape), axis=-1) - 1
    return np.reshape(numbers.ravel()[first_row], links.shape)
