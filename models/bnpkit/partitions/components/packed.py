"""Compiled linear algebra on symmetric and lower-triangular matrices in packed storage.

Entry (i, j), for j ≤ i, is at index i(i + 1)/2 + j, so that each row is contiguous. The functions index with unsigned
integers, for which numba emits no wraparound check, so that their inner loops are vectorised.
"""

import math

import numpy as np
from numba import uint64

from bnpkit.jit import jit_no_alloc_fastmath
from bnpkit.validation import Floats

# A pivot smaller than this fraction of its diagonal entry is rounding error.
MIN_RELATIVE_PIVOT = 1e-15


def pack_matrix(matrix: Floats) -> Floats:
    """Return the lower triangle of `matrix` in packed storage."""
    return matrix[np.tril_indices(len(matrix))]


def unpack_matrices(packed: Floats, size: int) -> Floats:
    """Return the symmetric `size` × `size` matrices that are packed along the last axis of `packed`."""
    indices = np.arange(size)
    high, low = np.maximum.outer(indices, indices), np.minimum.outer(indices, indices)
    return np.asarray(packed[..., high * (high + 1) // 2 + low])


@jit_no_alloc_fastmath
def factorize_cholesky(matrix: Floats, size: int) -> float:
    """Overwrite a positive definite `matrix` with its Cholesky factor, and return its log determinant."""
    log_determinant, row_i = 0.0, 0
    for i in range(size):
        row_j = 0
        for j in range(i + 1):
            value = matrix[row_i + j]
            for k in range(j):
                value -= matrix[uint64(row_i + k)] * matrix[uint64(row_j + k)]
            if j < i:
                matrix[row_i + j] = value / matrix[row_j + j]
            else:
                floor = MIN_RELATIVE_PIVOT * abs(matrix[row_i + i]) + 1e-300
                value = value if value > floor else floor
                matrix[row_i + i] = math.sqrt(value)
                log_determinant += math.log(value)
            row_j += j + 1
        row_i += i + 1
    return log_determinant


@jit_no_alloc_fastmath
def invert_triangular(factor: Floats, size: int) -> None:
    """Overwrite a lower-triangular `factor` with its inverse."""
    row_i = 0
    for i in range(size):
        scale, row_k = 1.0 / factor[row_i + i], 0
        for k in range(i):
            coefficient, factor[row_i + k] = -scale * factor[row_i + k], 0.0
            for j in range(k + 1):
                factor[uint64(row_i + j)] += coefficient * factor[uint64(row_k + j)]
            row_k += k + 1
        factor[row_i + i] = scale
        row_i += i + 1


@jit_no_alloc_fastmath
def add_outer_product(matrix: Floats, vector: Floats, size: int, weight: float) -> None:
    """Add `weight` times the outer product of `vector[:size]` with itself to a symmetric `matrix`."""
    row_i = 0
    for i in range(size):
        coefficient = weight * vector[i]
        for j in range(i + 1):
            matrix[uint64(row_i + j)] += coefficient * vector[uint64(j)]
        row_i += i + 1


@jit_no_alloc_fastmath
def multiply_symmetric(matrix: Floats, vector: Floats, size: int, result: Floats) -> float:
    """Set `result` to the product of a symmetric `matrix` and `vector`, and return the quadratic form."""
    quadratic_form, row_i = 0.0, 0
    for i in range(size):
        total, value = 0.0, vector[i]
        for j in range(i):
            total += matrix[uint64(row_i + j)] * vector[uint64(j)]
            result[uint64(j)] += matrix[uint64(row_i + j)] * value
        result[i] = total + matrix[row_i + i] * value
        quadratic_form += value * (total + result[i])
        row_i += i + 1
    return quadratic_form
