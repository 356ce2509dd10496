"""The compiled handling of missing continuous values in the mixed likelihood.

A cluster's predictive distribution is a multivariate t, so its marginals and conditionals are too. The sums always
hold imputed values. A row is scored with those integrated out, and they are then sampled given its cluster.
"""

import math

from numpy.random import Generator

from bnpkit.jit import jit_no_alloc
from bnpkit.partitions.components.mixed_scores import (
    DOF,
    LOG_DETERMINANT,
    LOG_PI,
    NEW_ROW_TERM,
    MixedArrays,
    score_levels,
    update_slot,
)
from bnpkit.partitions.components.packed import factorize_cholesky, invert_triangular, multiply_symmetric
from bnpkit.validation import Floats, Ints


@jit_no_alloc
def score_observed(arrays: MixedArrays, row: int, slot: int) -> float:
    """Return the log density of the observed values of `row`, given the data in `slot`."""
    base, log_determinant, dof = _condition_on_observed(arrays, row, slot)
    count, cache = arrays.missing[row, 0], arrays.cache[slot]
    total = cache[NEW_ROW_TERM] + math.lgamma(0.5 * dof) - math.lgamma(0.5 * (dof + count))
    total += 0.5 * (count * LOG_PI - cache[LOG_DETERMINANT] - log_determinant - dof * math.log(base))
    return total + score_levels(arrays, row, slot, 0.0)  # type: ignore[no-any-return]


@jit_no_alloc
def impute_row(arrays: MixedArrays, rng: Generator, slot: int, row: int) -> None:
    """Sample the missing values of `row`, which is in no slot, given the data in `slot`."""
    base, _, dof = _condition_on_observed(arrays, row, slot)
    inverse_factor, center = arrays.scratch[0], arrays.scratch[1]
    scale = math.sqrt(0.5 * base / rng.standard_gamma(0.5 * dof))
    for a in range(arrays.missing[row, 0]):
        noise = scale * rng.standard_normal()
        for b in range(a + 1):
            center[b] += noise * inverse_factor[a * (a + 1) // 2 + b]
    for a in range(arrays.missing[row, 0]):
        arrays.y[row, arrays.missing[row, 1 + a]] = center[a]


@jit_no_alloc
def predict_missing(arrays: MixedArrays, labels: Ints, parameters: Floats) -> None:
    """Set `parameters[:, row, column]` to the centre, scale and dof of each missing value, given the other rows."""
    inverse_factor, center = arrays.scratch[0], arrays.scratch[1]
    for row in range(len(labels)):
        if arrays.missing[row, 0] == 0:
            continue
        update_slot(arrays, labels[row], row, -1.0)
        base, _, dof = _condition_on_observed(arrays, row, labels[row])
        for b in range(arrays.missing[row, 0]):
            column, variance = arrays.missing[row, 1 + b] - 1, 0.0
            for a in range(b, arrays.missing[row, 0]):
                variance += inverse_factor[a * (a + 1) // 2 + b] ** 2
            parameters[0, row, column] = center[b]
            parameters[1, row, column] = math.sqrt(variance * base / dof)
            parameters[2, row, column] = dof
        update_slot(arrays, labels[row], row, 1.0)


@jit_no_alloc
def _condition_on_observed(arrays: MixedArrays, row: int, slot: int) -> tuple[float, float, float]:
    """Compute the conditional t distribution of the missing values of `row`, given its observed ones and `slot`.

    Let A be the block of M⁻¹ for the missing values. Returns one plus the minimum leverage over those values, log |A|
    and the degrees of freedom. Leaves the inverse Cholesky factor of A in `scratch[0]`, and the centre in `scratch[1]`.
    """
    cache, factor, center, gradient = arrays.cache[slot], arrays.scratch[0], arrays.scratch[1], arrays.scratch[2]
    count, y = arrays.missing[row, 0], arrays.y[row]
    leverage = multiply_symmetric(cache, y, len(y), gradient)
    for a in range(count):
        i = arrays.missing[row, 1 + a]
        center[a] = y[i]
        for b in range(a + 1):
            factor[a * (a + 1) // 2 + b] = cache[i * (i + 1) // 2 + arrays.missing[row, 1 + b]]
    log_determinant = factorize_cholesky(factor, count)
    invert_triangular(factor, count)
    for a in range(count):
        projection = 0.0
        for b in range(a + 1):
            projection += factor[a * (a + 1) // 2 + b] * gradient[arrays.missing[row, 1 + b]]
        leverage -= projection * projection
        for b in range(a + 1):
            center[b] -= projection * factor[a * (a + 1) // 2 + b]
    return 1.0 + abs(leverage), log_determinant, arrays.prior[DOF] + arrays.sums[slot, 0] + 1.0 - count
