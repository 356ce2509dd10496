"""Draws from the IBP prior, by each of its constructions."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from bnpkit.ibp.closed_forms import compute_occupied_probability
from bnpkit.numerics import harmonic
from bnpkit.validation import Bools, Ints

MAX_ENTRIES = 10**9
_COLUMNS_PER_BATCH = 2**20


def sample_matrices(
    rng: Generator, alpha: float, row_count: int, draw_count: int, construction: str = "buffet", truncation: int = 0
) -> Bools:
    """Sample draws × rows × K, with columns in order of first appearance and padded with empty columns.

    Raises:
        ValueError: If the result would have more than `MAX_ENTRIES` entries.
    """
    if draw_count * row_count * max(1, alpha * harmonic(row_count)) > MAX_ENTRIES:
        raise ValueError(f"{draw_count * row_count:,} rows at alpha = {alpha} would give over {MAX_ENTRIES:,} entries")
    batches = iter_column_sizes(rng, alpha, row_count, draw_count, construction, truncation)
    draw_indices, sizes = map(np.concatenate, zip(*batches, strict=True))
    # Rows are exchangeable, so given its size a column is a uniform subset.
    columns = rng.permuted(np.arange(row_count) < sizes[:, None], axis=1)
    column_indices = np.arange(len(draw_indices)) - np.searchsorted(draw_indices, draw_indices)
    z = np.zeros((draw_count, row_count, column_indices.max(initial=-1) + 1), dtype=np.bool_)
    z[draw_indices, :, column_indices] = columns[np.lexsort((columns.argmax(axis=1), draw_indices))]
    return z


def iter_column_sizes(
    rng: Generator, alpha: float, row_count: int, draw_count: int, construction: str, truncation: int
) -> Iterator[tuple[Ints, Ints]]:
    """Yield, in batches, the draw index and the number of ones of every occupied column.

    Raises:
        ValueError: If one matrix would have too many columns.
    """
    columns_per_draw = truncation if construction == "sticks" else 1 + alpha * harmonic(row_count)
    if columns_per_draw > MAX_ENTRIES / 100:
        raise ValueError(f"alpha = {alpha} and this truncation need over {MAX_ENTRIES // 100:,} columns")
    batch_size = max(1, int(_COLUMNS_PER_BATCH / columns_per_draw))
    for offset in range(0, draw_count, batch_size):
        size = min(batch_size, draw_count - offset)
        draw_indices, sizes = _sample_column_sizes(rng, alpha, row_count, size, construction, truncation)
        yield draw_indices + offset, sizes


def _sample_column_sizes(
    rng: Generator, alpha: float, row_count: int, draw_count: int, construction: str, truncation: int
) -> tuple[Ints, Ints]:
    if construction == "sticks":
        sticks = np.exp(-rng.standard_exponential((draw_count, truncation)).cumsum(axis=1) / alpha)
        sizes = rng.binomial(row_count, sticks)
        return np.nonzero(sizes)[0], sizes[sizes > 0]
    # A column that first appears in row i follows a Pólya urn: later rows have a Beta(1 + shape, i) probability.
    row_numbers = np.arange(1, row_count + 1)
    if construction == "buffet":
        shape, first_row_weights = 0.0, 1 / row_numbers
        column_counts = rng.poisson(alpha * harmonic(row_count), draw_count)
    else:
        shape = alpha / truncation
        first_row_weights = np.cumprod(row_numbers / (row_numbers + shape)) / row_numbers
        column_counts = rng.binomial(truncation, compute_occupied_probability(row_count, shape), draw_count)
    first_rows = rng.choice(row_numbers, column_counts.sum(), p=first_row_weights / first_row_weights.sum())
    sizes = 1 + rng.binomial(row_count - first_rows, rng.beta(1 + shape, first_rows))
    return np.repeat(np.arange(draw_count), column_counts), sizes
