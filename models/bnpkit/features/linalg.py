"""Compiled linear algebra without allocation.

Matrices have spare capacity, so a function takes `k`, the number of leading rows in use.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnpkit.jit import jit_no_alloc_fastmath
from bnpkit.validation import Floats

Bits = NDArray[np.uint8]


@jit_no_alloc_fastmath
def add_scaled(target: Floats, factor: float, source: Floats) -> None:
    """Add `factor` · `source` to `target`."""
    for d in range(len(target)):
        target[d] += factor * source[d]


@jit_no_alloc_fastmath
def assign_scaled(target: Floats, factor: float, source: Floats) -> None:
    """Set `target` to `factor` · `source`."""
    for d in range(len(target)):
        target[d] = factor * source[d]


@jit_no_alloc_fastmath
def fill_zeros(target: NDArray[Any]) -> None:
    for d in range(len(target)):
        target[d] = 0


@jit_no_alloc_fastmath
def compute_dot_product(first: Floats, second: Floats) -> float:
    total = 0.0
    for d in range(len(first)):
        total += first[d] * second[d]
    return total


@jit_no_alloc_fastmath
def count_overlap(first: Bits, second: Bits) -> int:
    """Count the rows in which both binary columns are 1."""
    total = 0
    for n in range(len(first)):
        total += np.int64(first[n] & second[n])  # type: ignore[assignment]
    return total


@jit_no_alloc_fastmath
def sum_weighted_overlap(first: Bits, second: Bits, row_weights: Floats) -> float:
    """Sum `row_weights` over the rows in which both binary columns are 1."""
    total = 0.0
    for n in range(len(first)):
        total += row_weights[n] * np.int32(first[n] & second[n])
    return total


@jit_no_alloc_fastmath
def project_difference(direction: Floats, first: Floats, second: Floats) -> float:
    """Return direction · (first − second)."""
    total = 0.0
    for d in range(len(direction)):
        total += direction[d] * (first[d] - second[d])
    return total


@jit_no_alloc_fastmath
def sum_entries(matrix: Floats) -> float:
    total = 0.0
    for i in range(len(matrix)):
        for j in range(matrix.shape[1]):
            total += matrix[i, j]
    return total


@jit_no_alloc_fastmath
def sum_rows(column: Bits, x: Floats, row_weights: Floats, total: Floats) -> None:
    """Set `total` to the weighted sum of the rows of `x` in which `column` is 1."""
    fill_zeros(total)
    for n in range(len(column)):
        if column[n]:
            add_scaled(total, row_weights[n], x[n])


@jit_no_alloc_fastmath
def compute_cross_products(z: Bits, x: Floats, row_weights: Floats, k: int, gram: Floats, cross: Floats) -> None:
    """Set `gram` to ZᵀWZ and `cross` to ZᵀWX, where W is diag(`row_weights`) and `z` is features × rows."""
    for i in range(k):
        sum_rows(z[i], x, row_weights, cross[i])
        for j in range(i + 1):
            gram[i, j] = gram[j, i] = sum_weighted_overlap(z[i], z[j], row_weights)


@jit_no_alloc_fastmath
def factorize_cholesky(gram: Floats, ridge: float, k: int, lower: Floats) -> float:
    """Set `lower` to the Cholesky factor of gram + ridge·I, and return the log of its determinant."""
    log_determinant = 0.0
    for i in range(k):
        for j in range(i + 1):
            value = gram[i, j]
            for m in range(j):
                value -= lower[i, m] * lower[j, m]
            # Exact pivots are at least `ridge`, but rounding can lower one if columns are linearly dependent.
            lower[i, j] = value / lower[j, j] if j < i else math.sqrt(max(value, 0.0) + ridge)
        log_determinant += math.log(lower[i, i])
    return log_determinant


@jit_no_alloc_fastmath
def solve_lower(lower: Floats, k: int, values: Floats) -> None:
    """Replace `values` by lower⁻¹ · values."""
    for i in range(k):
        for j in range(i):
            add_scaled(values[i], -lower[i, j], values[j])
        scale_in_place(values[i], 1.0 / lower[i, i])


@jit_no_alloc_fastmath
def solve_upper(lower: Floats, k: int, values: Floats) -> None:
    """Replace `values` by lower⁻ᵀ · values."""
    for i in range(k - 1, -1, -1):
        for j in range(i + 1, k):
            add_scaled(values[i], -lower[j, i], values[j])
        scale_in_place(values[i], 1.0 / lower[i, i])


@jit_no_alloc_fastmath
def scale_in_place(values: Floats, factor: float) -> None:
    for d in range(len(values)):
        values[d] *= factor


@jit_no_alloc_fastmath
def sample_gaussian_weights(rng: np.random.Generator, lower: Floats, k: int, noise: float, values: Floats) -> None:
    """Replace ZᵀX in `values` by a posterior draw of the weights. `lower` factors ZᵀZ + (noise/scale)²·I."""
    solve_lower(lower, k, values)
    for i in range(k):
        for d in range(values.shape[1]):
            values[i, d] += noise * rng.standard_normal()
    solve_upper(lower, k, values)


@jit_no_alloc_fastmath
def swap_rows(matrix: NDArray[np.generic], i: int, j: int) -> None:
    first, second = matrix[i], matrix[j]
    for d in range(len(first)):
        first[d], second[d] = second[d], first[d]


@jit_no_alloc_fastmath
def swap_symmetric(matrix: Floats, i: int, j: int) -> None:
    """Swap rows `i` and `j` of `matrix`, and columns `i` and `j`."""
    swap_rows(matrix, i, j)
    for k in range(len(matrix)):
        matrix[k, i], matrix[k, j] = matrix[k, j], matrix[k, i]
