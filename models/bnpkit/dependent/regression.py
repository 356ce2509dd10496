"""Gaussian-process regression of one feature's Gaussians on its level and its two processes.

Everything comes from one Gram matrix, over each item's own weights, the shared weights, a constant and the values.
Eliminating the weights from it, item by item, integrates the processes out in time linear in the number of rows.
"""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.dependent.state import OWN, SHARED, WHITE, LatentProcesses
from bnpkit.features.linalg import add_scaled, assign_scaled, compute_dot_product, fill_zeros, scale_in_place
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.validation import Floats


@jit_fastmath
def _factorize_item(latent: LatentProcesses, item: int, shared: Floats, own: Floats) -> tuple[Floats, Floats, float]:
    """Return an item's basis functions, their Gram matrix with its own weights eliminated, and the log determinant.

    All are in units of the white noise. The values' row and column are left at zero, for `_insert_values`.
    """
    first, last, mix = latent.starts[item], latent.starts[item + 1], latent.mix
    size = len(own) + len(shared) + 2
    rows, gram = np.empty((size, last - first)), np.empty((size, size))
    for j in range(len(own)):
        assign_scaled(rows[j], mix[OWN] / mix[WHITE], own[j, first:last])
    for j in range(len(shared)):
        assign_scaled(rows[len(own) + j], mix[SHARED] / mix[WHITE], shared[j, first:last])
    for r in range(last - first):
        rows[size - 2, r], rows[size - 1, r] = 1.0 / mix[WHITE], 0.0
    for i in range(size):
        for j in range(i, size):
            gram[i, j] = compute_dot_product(rows[i], rows[j])
    return rows, gram, _eliminate_weights(gram, len(own))


@jit_no_alloc_fastmath
def _insert_values(
    latent: LatentProcesses, item: int, values: Floats, rows: Floats, gram: Floats, weights: int
) -> None:
    """Fill the last column of an item's Gram matrix with its values after the elimination of `weights`."""
    last = len(gram) - 1
    assign_scaled(rows[last], 1.0 / latent.mix[WHITE], values[latent.starts[item] : latent.starts[item + 1]])
    for i in range(last + 1):
        total = compute_dot_product(rows[i], rows[last])
        for j in range(i if i < weights else weights):
            total -= gram[j, i] * gram[j, last]
        gram[i, last] = total / gram[i, i] if i < weights else total


@jit_no_alloc_fastmath
def _has_previous_design(latent: LatentProcesses, item: int) -> bool:
    """Return whether `item` has the same covariates as the previous item, and so can reuse its factorisation."""
    previous_first, first, last = latent.starts[item - 1], latent.starts[item], latent.starts[item + 1]
    is_same = first - previous_first == last - first
    for r in range(last - first if is_same else 0):
        is_same &= latent.point_indices[previous_first + r] == latent.point_indices[first + r]
    return bool(is_same)


@jit_no_alloc_fastmath
def _eliminate_weights(gram: Floats, weights: int) -> float:
    """Give the leading `weights` their standard normal prior, and take that many steps of Cholesky's method.

    Their rows become those of the upper factor, and the rest becomes the Schur complement. Returns the factor's log
    determinant.
    """
    log_determinant = 0.0
    for j in range(weights):
        pivot = 1.0 + (gram[j, j] if gram[j, j] > 0.0 else 0.0)
        gram[j, j] = pivot
        scale_in_place(gram[j, j:], 1.0 / math.sqrt(pivot))
        log_determinant += 0.5 * math.log(pivot)
        for i in range(j + 1, len(gram)):
            add_scaled(gram[i, i:], -gram[j, i], gram[j, i:])
    return log_determinant


@jit_fastmath
def integrate_processes(latent: LatentProcesses, shared: Floats, own: Floats, values: Floats) -> tuple[Floats, float]:
    """Return the eliminated Gram matrix over the shared weights, constant and values, and the log determinant."""
    size, log_determinant = len(shared) + 2, 0.0
    total = np.empty((size, size))
    for i in range(size):
        fill_zeros(total[i])
    rows, gram, own_determinant = total, total, 0.0
    for item in range(len(latent.starts) - 1):
        if item == 0 or not _has_previous_design(latent, item):
            rows, gram, own_determinant = _factorize_item(latent, item, shared, own)
        _insert_values(latent, item, values, rows, gram, len(own))
        log_determinant += own_determinant
        for i in range(size):
            add_scaled(total[i, i:], 1.0, gram[len(own) + i, len(own) + i :])
    return total, log_determinant + _eliminate_weights(total, len(shared))


@jit_fastmath
def compute_log_marginal(latent: LatentProcesses, shared: Floats, own: Floats, values: Floats, level: float) -> float:
    """Return log p(values | level, length scales), up to a term that depends on neither."""
    gram, log_determinant = integrate_processes(latent, shared, own, values)
    return float(-log_determinant - 0.5 * (gram[-1, -1] - 2.0 * level * gram[-2, -1] + level * level * gram[-2, -2]))


@jit_fastmath
def _sample_path(
    rng: Generator, gram: Floats, level: float, basis: Floats, first: int, last: int, path: Floats
) -> float:
    """Set `path[first:last]` from weights drawn by back-substitution, and return their sum of squares."""
    weights = np.empty(len(basis))
    fill_zeros(path[first:last])
    for j in range(len(basis) - 1, -1, -1):
        total = gram[j, -1] - level * gram[j, -2] + rng.standard_normal()
        for i in range(j + 1, len(basis)):
            total -= gram[j, i] * weights[i]
        weights[j] = total / gram[j, j]
        add_scaled(path[first:last], weights[j], basis[j, first:last])
    return compute_dot_product(weights, weights)


@jit_fastmath
def sample_paths(
    rng: Generator, latent: LatentProcesses, k: int, gram: Floats, shared: Floats, own: Floats, values: Floats
) -> float:
    """Draw feature k's shared process, then each item's given it. Returns the shared weights' sum of squares.

    `gram` is from `integrate_processes`, and `values` is overwritten.
    """
    starts, level = latent.starts, latent.levels[k]
    squares = _sample_path(rng, gram, level, shared, starts[0], starts[-1], latent.paths[SHARED, k])
    if len(own):
        add_scaled(values, -latent.mix[SHARED], latent.paths[SHARED, k])
        rows = gram
        for item in range(len(starts) - 1):
            if item == 0 or not _has_previous_design(latent, item):
                rows, gram, _ = _factorize_item(latent, item, shared[:0], own)
            _insert_values(latent, item, values, rows, gram, len(own))
            _sample_path(rng, gram, level, own, starts[item], starts[item + 1], latent.paths[OWN, k])
    return squares
