"""Accelerated collapsed Gibbs for the linear-Gaussian IBP (Doshi-Velez and Ghahramani 2009, ICML).

The weights are integrated out. Their posterior mean and (ZᵀZ + ridge·I)⁻¹ give each row's predictive distribution given
all the others, in time that does not depend on the number of rows. Both are updated only when a row changes, and are
computed from scratch every sweep, so rounding errors do not accumulate. Missing cells are integrated out of their own
row's update, then drawn.
"""

import math

from numpy.random import Generator

from bnpkit.features import linalg
from bnpkit.features.cell_state import CellState
from bnpkit.features.columns import Columns, count_singletons, find_singleton, swap_columns
from bnpkit.features.constants import NOISE, SCALE
from bnpkit.features.distributions import sample_index
from bnpkit.features.linalg import add_scaled, assign_scaled, compute_dot_product, fill_zeros, swap_symmetric
from bnpkit.ibp.state import CollapsedStatistics
from bnpkit.jit import jit_no_alloc_fastmath
from bnpkit.validation import Floats


@jit_no_alloc_fastmath
def get_ridge(cells: CellState) -> float:
    """Return (noise/scale)²."""
    ratio = float(cells.parameters[NOISE] / cells.parameters[SCALE])
    return ratio * ratio


@jit_no_alloc_fastmath
def prepare_scan(cells: CellState, columns: Columns, statistics: CollapsedStatistics) -> None:
    """Compute the inverse and the weights' posterior mean from `gram` and `cross`."""
    k = columns.used[0]
    linalg.factorize_cholesky(statistics.gram, get_ridge(cells), k, statistics.lower)
    for i in range(k):
        fill_zeros(statistics.inverse[i])
        statistics.inverse[i, i] = 1.0
        assign_scaled(columns.weights[i], 1.0, statistics.cross[i])
    for values in (statistics.inverse, columns.weights):
        linalg.solve_lower(statistics.lower, k, values)
        linalg.solve_upper(statistics.lower, k, values)


@jit_no_alloc_fastmath
def scan_rows(
    rng: Generator, cells: CellState, columns: Columns, statistics: CollapsedStatistics, alpha: float, first: int
) -> int:
    """Update each row from index `first`. Return the row at which the capacity was exhausted, or else N.

    With M the inverse, z the row, w its precision and Â the mean, leaving the row out gives M + g·v·vᵀ and Â − v·eᵀ,
    where v = M·z, g = 1/(1/w − z·v) and e = g·(x − z·Â). Neither is formed. The row's predictive variance is
    `variance`·noise².
    """
    z, sizes, mean, inverse = columns.z, columns.sizes, columns.weights, statistics.inverse
    v, u = statistics.feature_scratch[0], statistics.feature_scratch[1]  # u = (M + g·v·vᵀ)·z, as z changes
    e, residual = statistics.dimension_scratch[0], statistics.dimension_scratch[1]
    row_count, ridge, offset = z.shape[1], get_ridge(cells), statistics.intercept_count
    half_precision = 0.5 / (cells.parameters[NOISE] * cells.parameters[NOISE])
    for n in range(first, row_count):
        used = columns.used[0]
        half_count = 0.5 * statistics.observed_counts[n]
        min_variance = 1.0 / cells.row_precisions[n]
        if used == len(z):
            return n
        g = _remove_row(cells, columns, statistics, n, ridge)
        variance = g * min_variance * min_variance
        error = half_precision * _sum_squares(cells, n, residual, 0.0, e, 0.0, e)

        # Each shared feature by Gibbs; then, at step == used, a proposal to add or delete a feature of this row alone.
        is_changed, is_birth, deleted_index = False, False, -1
        for step in range(offset, used + 1):
            k = step
            if step < used:
                others = sizes[k] - z[k, n]
                if others == 0:
                    continue
                prior_odds = (row_count - others) / others if z[k, n] else others / (row_count - others)
            elif rng.random() < 0.5:
                prior_odds = alpha / (row_count * (count_singletons(columns, n) + 1))
                _reset_spare_feature(columns, statistics, ridge)
            else:
                singleton_count = count_singletons(columns, n)
                if singleton_count == 0:
                    break
                k = find_singleton(columns, n, sample_index(rng, singleton_count))
                prior_odds = row_count * singleton_count / alpha
            sign = -1.0 if z[k, n] else 1.0
            new_variance = max(min_variance, variance + 2.0 * sign * u[k] + inverse[k, k] + g * v[k] * v[k])
            new_error = half_precision * _sum_squares(cells, n, residual, -sign, mean[k], sign * v[k], e)
            log_ratio = error / variance - new_error / new_variance - half_count * math.log(new_variance / variance)
            odds = prior_odds * math.exp(max(-700.0, min(log_ratio, 600.0)))
            if rng.random() * (1.0 + odds if step < used else 1.0) < odds:
                _flip_entry(columns, statistics, n, k, g)
                variance, error, is_changed = new_variance, new_error, True
                if step == used:
                    is_birth, deleted_index = k == used, k if k < used else -1

        if is_changed or statistics.observed_counts[n] < len(e):
            columns.used[0] += is_birth
            _restore_row(rng, cells, columns, statistics, n, g, variance)
        if is_birth or deleted_index >= 0:
            columns.used[0] -= deleted_index >= 0
            index = offset + sample_index(rng, used + 1 - offset) if is_birth else deleted_index
            last = used if is_birth else used - 1
            swap_columns(columns, index, last)
            swap_symmetric(inverse, index, last)
    return int(row_count)


@jit_no_alloc_fastmath
def _remove_row(cells: CellState, columns: Columns, statistics: CollapsedStatistics, n: int, ridge: float) -> float:
    """Compute v, u, e and the residual for row `n`, and return g."""
    used, z, precision = columns.used[0], columns.z, float(cells.row_precisions[n])
    v, u = statistics.feature_scratch[0], statistics.feature_scratch[1]
    e, residual = statistics.dimension_scratch[0], statistics.dimension_scratch[1]
    assign_scaled(e, 1.0, cells.x[n])
    fill_zeros(v[:used])
    for k in range(used):
        if z[k, n]:
            add_scaled(e, -1.0, columns.weights[k])
            add_scaled(v[:used], 1.0, statistics.inverse[k])
    leverage = 0.0
    for k in range(used):
        leverage += z[k, n] * v[k]
    # These are the exact bounds of 1 − precision·leverage, which rounding could cross.
    inflation = 1.0 / min(1.0, max(1.0 - precision * leverage, ridge / (ridge + precision * used)))
    assign_scaled(u[:used], inflation, v)
    assign_scaled(residual, inflation, e)
    assign_scaled(e, precision, residual)
    return precision * inflation


@jit_no_alloc_fastmath
def _sum_squares(
    cells: CellState, n: int, residual: Floats, a: float, first: Floats, b: float, second: Floats
) -> float:
    """Return the squared norm of residual + a·first + b·second, without the missing values of row `n`."""
    observed, total = cells.observed[n], 0.0
    for d in range(len(observed)):
        error = residual[d] + a * first[d] + b * second[d]
        total += observed[d] * error * error
    for j in range(cells.direction_starts[n], cells.direction_starts[n + 1]):
        direction, projection = cells.directions[j], 0.0
        for d in range(len(observed)):
            projection += direction[d] * (residual[d] + a * first[d] + b * second[d])
        total -= projection * projection
    return total


@jit_no_alloc_fastmath
def _reset_spare_feature(columns: Columns, statistics: CollapsedStatistics, ridge: float) -> None:
    """Set the posterior of the first spare feature to that of an empty column, which is its prior."""
    k = columns.used[0]
    fill_zeros(columns.weights[k])
    for j in range(k):
        statistics.inverse[k, j] = statistics.inverse[j, k] = 0.0
    statistics.inverse[k, k] = 1.0 / ridge
    statistics.feature_scratch[0, k] = statistics.feature_scratch[1, k] = 0.0


@jit_no_alloc_fastmath
def _flip_entry(columns: Columns, statistics: CollapsedStatistics, n: int, k: int, g: float) -> None:
    v, u = statistics.feature_scratch[0], statistics.feature_scratch[1]
    e, residual = statistics.dimension_scratch[0], statistics.dimension_scratch[1]
    sign = -1 if columns.z[k, n] else 1
    columns.z[k, n] = sign > 0
    columns.sizes[k] += sign
    for j in range(max(columns.used[0], k + 1)):
        u[j] += sign * (statistics.inverse[k, j] + g * v[k] * v[j])
    add_scaled(residual, -float(sign), columns.weights[k])
    add_scaled(residual, sign * v[k], e)


@jit_no_alloc_fastmath
def _restore_row(
    rng: Generator,
    cells: CellState,
    columns: Columns,
    statistics: CollapsedStatistics,
    n: int,
    g: float,
    variance: float,
) -> None:
    """Sample the missing cells of row `n`, and update the inverse and the posterior mean with the row."""
    v, u = statistics.feature_scratch[0], statistics.feature_scratch[1]
    e, residual = statistics.dimension_scratch[0], statistics.dimension_scratch[1]
    used, deviation = columns.used[0], cells.parameters[NOISE] * math.sqrt(variance)
    for d in range(len(e)):
        if not cells.observed[n, d]:
            error = deviation * rng.standard_normal()
            cells.x[n, d] += error - residual[d]
            residual[d] = error
    for j in range(cells.direction_starts[n], cells.direction_starts[n + 1]):
        change = deviation * rng.standard_normal() - compute_dot_product(cells.directions[j], residual)
        add_scaled(cells.x[n], change, cells.directions[j])
        add_scaled(residual, change, cells.directions[j])
    for k in range(used):
        _add_two_scaled(columns.weights[k], -v[k], e, u[k] / variance, residual)
        _add_two_scaled(statistics.inverse[k, :used], g * v[k], v, -u[k] / variance, u)


@jit_no_alloc_fastmath
def _add_two_scaled(target: Floats, a: float, first: Floats, b: float, second: Floats) -> None:
    for d in range(len(target)):
        target[d] += a * first[d] + b * second[d]
