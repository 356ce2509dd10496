"""The compiled densities of the mixed likelihood, which has full-covariance Gaussian and categorical columns.

A cluster's covariance is inverse Wishart with `dof` degrees of freedom and the scale matrix Ψ, and its mean is normal
about zero with that covariance divided by κ. The continuous values of a row are stored as y = (1, x). The whole
posterior of a cluster is then the matrix M = diag(κ, Ψ) + Σ y yᵀ: the evidence depends on log |M|, and the predictive
density on the leverage yᵀ M⁻¹ y. Adding a row is a rank-one update of M⁻¹.

A cluster's proportions of each categorical variable are Dirichlet, with that variable's concentration.
"""

import math
from typing import NamedTuple

from numba import uint64

from bnpkit.jit import jit_no_alloc_fastmath, pass_by_reference
from bnpkit.jit_numerics import vectorized_log
from bnpkit.partitions.components.packed import (
    add_outer_product,
    factorize_cholesky,
    invert_triangular,
    multiply_symmetric,
)
from bnpkit.validation import Floats, Ints

# Columns of `level_table`: a level's base probability; its variable; and that variable's concentration.
BASE, VARIABLE, CONCENTRATION = range(3)
# The last entries of a slot's `cache`, after M⁻¹: log |M|, and the terms of the predictive density that depend on the
# cluster's size, for a new row and for a member.
LOG_DETERMINANT, NEW_ROW_TERM, MEMBER_TERM = -1, -2, -3
# The last entry of `prior`, after diag(κ, Ψ).
DOF = -1
# Where one minus a member's leverage is below this, a rank-one downdate is inaccurate, so M is factorised again.
MIN_DOWNDATE_PIVOT = 1e-3

LOG_PI = math.log(math.pi)


@pass_by_reference
class MixedArrays(NamedTuple):
    """The arrays of the mixed likelihood. Matrices are packed, and continuous values are standardised."""

    y: Floats
    """Rows × (1 + continuous columns). Missing values are imputed."""
    levels: Ints
    """Rows × categorical variables: an index into `level_table`, or -1 for a missing value."""
    missing: Ints
    """For each row, the number of its missing continuous values, and then their indices in y."""
    sums: Floats
    """For each slot: Σ y yᵀ, the count of each level, and the count of each variable."""
    cache: Floats
    prior: Floats
    max_excess_dof: float
    level_table: Floats
    scratch: Floats
    """Three buffers, each with room for a matrix."""


@jit_no_alloc_fastmath
def add_row(arrays: MixedArrays, slot: int, row: int, sign: float) -> None:
    """Add `row` to the sums of `slot`, or subtract it if `sign` is -1."""
    sums, levels, offset = arrays.sums[slot], arrays.levels, len(arrays.prior) - 1
    add_outer_product(sums, arrays.y[row], arrays.y.shape[1], sign)
    for variable in range(levels.shape[1]):
        level = levels[row, variable]
        if level >= 0:
            sums[offset + level] += sign
            sums[offset + len(arrays.level_table) + variable] += sign


@jit_no_alloc_fastmath
def prepare_slot(arrays: MixedArrays, slot: int) -> None:
    """Compute the cache of `slot` from its sums."""
    cache, factor, size = arrays.cache[slot], arrays.scratch[0], arrays.y.shape[1]
    for index in range(len(arrays.prior) - 1):
        factor[index], cache[index] = arrays.prior[index] + arrays.sums[slot, index], 0.0
    cache[LOG_DETERMINANT] = factorize_cholesky(factor, size)
    invert_triangular(factor, size)
    for i in range(size):
        add_outer_product(cache, factor[i * (i + 1) // 2 :], i + 1, 1.0)
    cache[NEW_ROW_TERM] = _compute_size_term(arrays.prior, size - 1, arrays.sums[slot, 0])
    cache[MEMBER_TERM] = _compute_size_term(arrays.prior, size - 1, arrays.sums[slot, 0] - 1.0)


@jit_no_alloc_fastmath
def update_slot(arrays: MixedArrays, slot: int, row: int, sign: float) -> None:
    """As `add_row`, and keep the cache current by a Sherman–Morrison update."""
    cache, direction, size = arrays.cache[slot], arrays.scratch[0], arrays.y.shape[1]
    add_row(arrays, slot, row, sign)
    pivot = 1.0 + sign * multiply_symmetric(cache, arrays.y[row], size, direction)
    if not MIN_DOWNDATE_PIVOT < pivot < 1.0 / MIN_DOWNDATE_PIVOT**2:
        prepare_slot(arrays, slot)
        return
    add_outer_product(cache, direction, size, -sign / pivot)
    cache[LOG_DETERMINANT] += math.log(pivot)
    stale, current = (NEW_ROW_TERM, MEMBER_TERM) if sign > 0.0 else (MEMBER_TERM, NEW_ROW_TERM)
    cache[current] = cache[stale]
    cache[stale] = _compute_size_term(arrays.prior, size - 1, arrays.sums[slot, 0] - (sign < 0.0))


@jit_no_alloc_fastmath
def score_row(arrays: MixedArrays, row: int, slots: Ints, slot_count: int, scores: Floats) -> None:
    """Set `scores[m]` to the log density of `row`, with any imputed values, given the data in `slots[m]`."""
    y, cache, products, width = arrays.y, arrays.cache, arrays.scratch[0], 0
    for i in range(y.shape[1]):
        for j in range(i):
            products[uint64(width + j)] = 2.0 * y[row, i] * y[row, uint64(j)]
        products[width + i] = y[row, i] * y[row, i]
        width += i + 1
    for m in range(slot_count):
        slot, leverage = slots[m], 0.0
        for index in range(width):
            leverage += cache[slot, uint64(index)] * products[uint64(index)]
        scores[m] = 1.0 + abs(leverage)
    for m in range(slot_count):
        scores[uint64(m)] = vectorized_log(scores[uint64(m)])
    for m in range(slot_count):
        slot = slots[m]
        power = arrays.prior[DOF] + arrays.sums[slot, 0] + 1.0
        scores[m] = cache[slot, NEW_ROW_TERM] - 0.5 * (cache[slot, LOG_DETERMINANT] + power * scores[m])
        if len(arrays.level_table):
            scores[m] += score_levels(arrays, row, slot, 0.0)


@jit_no_alloc_fastmath
def score_member(arrays: MixedArrays, row: int, slot: int) -> float:
    """Return the log density of `row`, with any imputed values, given the other rows of its `slot`."""
    cache = arrays.cache[slot]
    pivot = 1.0 - multiply_symmetric(cache, arrays.y[row], arrays.y.shape[1], arrays.scratch[0])
    log_pivot, power = math.log(pivot if pivot > 1e-300 else 1e-300), arrays.prior[DOF] + arrays.sums[slot, 0] - 1.0
    log_density = cache[MEMBER_TERM] - 0.5 * (cache[LOG_DETERMINANT] - power * log_pivot)
    return float(log_density + score_levels(arrays, row, slot, 1.0))


@jit_no_alloc_fastmath
def score_levels(arrays: MixedArrays, row: int, slot: int, own_count: float) -> float:
    """Return the log probability of the levels of `row` in `slot`, whose counts include it `own_count` times."""
    sums, table, offset = arrays.sums[slot], arrays.level_table, len(arrays.prior) - 1
    total, product = 0.0, 1.0
    for variable in range(arrays.levels.shape[1]):
        level = arrays.levels[row, variable]
        if level >= 0:
            concentration = table[level, CONCENTRATION]
            product *= sums[offset + level] - own_count + concentration * table[level, BASE]
            product /= sums[offset + len(table) + variable] - own_count + concentration
            if product < 1e-200:
                total, product = total + math.log(product), 1.0
    return total if product == 1.0 else total + math.log(product)


@jit_no_alloc_fastmath
def compute_gaussian_term(arrays: MixedArrays, first_slot: int, second_slot: int, second_weight: float) -> float:
    """Return the log evidence of the continuous values in one slot, plus `second_weight` (0 or 1) times another.

    It omits a constant, which is minus its value for an empty slot.
    """
    prior, sums, matrix, dimension = arrays.prior, arrays.sums, arrays.scratch[0], arrays.y.shape[1] - 1
    for index in range(len(prior) - 1):
        matrix[index] = prior[index] + sums[first_slot, index] + second_weight * sums[second_slot, index]
    count, log_shrinkage = sums[first_slot, 0] + second_weight * sums[second_slot, 0], math.log(matrix[0])
    dof = prior[DOF] + count
    total = -0.5 * dof * (factorize_cholesky(matrix, dimension + 1) - log_shrinkage)
    for d in range(dimension):
        total += math.lgamma(0.5 * (dof - d))
    return total - 0.5 * dimension * (log_shrinkage + count * LOG_PI)  # type: ignore[no-any-return]


@jit_no_alloc_fastmath
def score_block(arrays: MixedArrays, block: int, slots: Ints, slot_count: int, scores: Floats) -> None:
    """Set `scores[m]` to the log density of the data in the slot `block`, given the data in `slots[m]`."""
    sums, table, offset = arrays.sums, arrays.level_table, len(arrays.prior) - 1
    for m in range(slot_count):
        slot = slots[m]
        total = compute_gaussian_term(arrays, slot, block, 1.0) - compute_gaussian_term(arrays, slot, block, 0.0)
        for level in range(len(table)):
            count = sums[block, offset + level]
            if count > 0.0:
                weight = sums[slot, offset + level] + table[level, CONCENTRATION] * table[level, BASE]
                total += math.lgamma(weight + count) - math.lgamma(weight)
            if level == 0 or table[level, VARIABLE] != table[level - 1, VARIABLE]:
                index = offset + len(table) + int(table[level, VARIABLE])
                weight = sums[slot, index] + table[level, CONCENTRATION]
                total -= math.lgamma(weight + sums[block, index]) - math.lgamma(weight)
        scores[m] = total


@jit_no_alloc_fastmath
def _compute_size_term(prior: Floats, dimension: int, count: float) -> float:
    """Return the terms of the log predictive density, given `count` rows, that depend on neither M nor the new row."""
    if count < 0.0:
        return 0.0
    dof, shrinkage = prior[DOF] + count + 1.0, prior[0] + count
    total = math.lgamma(0.5 * dof) - math.lgamma(0.5 * (dof - dimension)) - 0.5 * dimension * LOG_PI
    return total + 0.5 * (math.log(shrinkage) + (dof - dimension) * math.log1p(1.0 / shrinkage))  # type: ignore[no-any-return]
