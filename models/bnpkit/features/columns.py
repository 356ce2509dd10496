"""A feature matrix with a variable number of columns.

The samplers target the IBP with its K columns in uniformly random order. A new column is inserted at a random index,
and the last column replaces a deleted one, so that scanning the columns in order is a valid Gibbs sweep.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bnpkit.features.distributions import sample_index
from bnpkit.features.linalg import Bits, fill_zeros, swap_rows
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath, pass_by_reference
from bnpkit.validation import Floats, Ints

# The time of a collapsed sweep is proportional to the square of the number of features.
MAX_FEATURES = 2000


@pass_by_reference
class Columns(NamedTuple):
    """The first `used[0]` columns are active. Beyond them, `z` and `sizes` are zero."""

    z: Bits  # capacity × rows
    sizes: Ints
    weights: Floats  # capacity × dimensions
    used: Ints


def create_columns(z: NDArray[np.generic], weights: Floats) -> Columns:
    """Copy `z` (features × rows) and `weights` into arrays of more than twice the capacity."""
    padding = ((0, len(z) + 8), (0, 0))
    padded = np.ascontiguousarray(np.pad(z, padding), dtype=np.uint8)
    sizes = padded.sum(axis=1, dtype=np.int64)
    return Columns(padded, sizes, np.ascontiguousarray(np.pad(weights, padding)), np.array([len(z)]))


def get_active_columns(columns: Columns) -> tuple[Bits, Floats]:
    """Return views of Z (features × rows) and of the weights, without the spare capacity."""
    k = columns.used[0]
    return columns.z[:k], columns.weights[:k]


@jit_no_alloc_fastmath
def swap_columns(columns: Columns, i: int, j: int) -> None:
    """Swap features `i` and `j`."""
    swap_rows(columns.z, i, j)
    swap_rows(columns.weights, i, j)
    columns.sizes[i], columns.sizes[j] = columns.sizes[j], columns.sizes[i]


@jit_no_alloc_fastmath
def insert_column(rng: Generator, columns: Columns, size: int) -> int:
    """Activate the first spare column, which has `size` ones, at a random index. Return that index."""
    last = columns.used[0]
    columns.sizes[last], columns.used[0], index = size, last + 1, sample_index(rng, last + 1)
    swap_columns(columns, last, index)
    return index


@jit_no_alloc_fastmath
def delete_column(columns: Columns, k: int) -> None:
    """Delete feature `k`, and move the last active feature to index `k`."""
    fill_zeros(columns.z[k])
    columns.sizes[k] = 0
    columns.used[0] -= 1
    swap_columns(columns, k, columns.used[0])


@jit_no_alloc_fastmath
def compute_log_column_prior(size: int, row_count: int) -> float:
    """Return the log of the IBP's factor for a column with `size` ones, without alpha; −∞ if it is empty."""
    if size == 0:
        return -math.inf
    return math.lgamma(float(size)) + math.lgamma(row_count - size + 1.0) - math.lgamma(row_count + 1.0)


@jit_no_alloc_fastmath
def count_singletons(columns: Columns, n: int) -> int:
    """Count the features that are 1 only in row `n`."""
    total = 0
    for k in range(columns.used[0]):
        if columns.sizes[k] == 1 and columns.z[k, n]:
            total += 1
    return total


@jit_no_alloc_fastmath
def find_singleton(columns: Columns, n: int, rank: int) -> int:
    """Return the index of the feature that is 1 only in row `n` and follows `rank` other such features."""
    for k in range(columns.used[0]):
        if columns.sizes[k] == 1 and columns.z[k, n]:
            rank -= 1
            if rank < 0:
                return k
    return -1


@jit_fastmath
def sample_alpha(rng: Generator, feature_count: int, harmonic_number: float) -> float:
    """Sample the IBP's alpha given `feature_count` and H_N, under a Gamma(1, 1) prior."""
    return rng.standard_gamma(1.0 + feature_count) / (1.0 + harmonic_number)


def require_feature_limit(feature_count: int) -> None:
    """Raise ValueError if `feature_count` exceeds `MAX_FEATURES`."""
    if feature_count > MAX_FEATURES:
        raise ValueError(
            f"a chain cannot have over {MAX_FEATURES:,} features or categories; try a smaller alpha or larger noise"
        )
