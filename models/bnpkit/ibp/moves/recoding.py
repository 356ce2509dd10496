"""Metropolis–Hastings moves on whole columns, with the weights integrated out.

Row-by-row Gibbs cannot leave a state that explains the data in a wrong basis, such as "a or b" with "b alone"
subtracted. Each move here takes a pivot column and a few partners, and adds the pivot to each partner modulo two:

- RECODE keeps the pivot. With no partners, it complements the pivot instead. It is its own reverse.
- DISSOLVE then deletes the pivot. With no partners that is a death; with one, it merges disjoint columns or
  subtracts a nested one; with more, it replaces a conjunction by its parts.
- CREATE is the reverse of DISSOLVE: a birth or a split. Rows join the new pivot with a Beta(½, ½) probability for each
  pattern of the partners.
"""

import math

from numpy.random import Generator

from bnpkit.features import linalg
from bnpkit.features.cell_state import CellState
from bnpkit.features.columns import Columns, compute_log_column_prior, swap_columns
from bnpkit.features.constants import NOISE
from bnpkit.features.distributions import sample_index
from bnpkit.features.linalg import assign_scaled, fill_zeros, sum_weighted_overlap, swap_rows, swap_symmetric
from bnpkit.ibp.moves.collapsed import get_ridge
from bnpkit.ibp.state import MAX_PARTNERS, CollapsedStatistics, Proposal
from bnpkit.jit import jit_no_alloc_fastmath

RECODE, DISSOLVE, CREATE = 0, 1, 2


@jit_no_alloc_fastmath
def compute_log_score(cells: CellState, columns: Columns, statistics: CollapsedStatistics, alpha: float) -> float:
    """Return log p(X, Z), up to terms that do not depend on Z. Overwrites the weights."""
    k, ridge, row_count, offset = columns.used[0], get_ridge(cells), columns.z.shape[1], statistics.intercept_count
    log_determinant = linalg.factorize_cholesky(statistics.gram, ridge, k, statistics.lower)
    for i in range(k):
        assign_scaled(columns.weights[i], 1.0 / cells.parameters[NOISE], statistics.cross[i])
    linalg.solve_lower(statistics.lower, k, columns.weights)
    total = cells.x.shape[1] * (0.5 * k * math.log(ridge) - log_determinant)
    for i in range(k):
        total += 0.5 * linalg.compute_dot_product(columns.weights[i], columns.weights[i])
    for i in range(offset, k):
        total += math.log(alpha / (i + 1 - offset)) + compute_log_column_prior(columns.sizes[i], row_count)
    return float(total)


@jit_no_alloc_fastmath
def propose_column_move(
    rng: Generator,
    cells: CellState,
    columns: Columns,
    statistics: CollapsedStatistics,
    proposal: Proposal,
    alpha: float,
    score: float,
    move: int,
) -> float:
    """Attempt `move` on random columns. `score` is the current `compute_log_score`; return the new one."""
    partner_count = sample_index(rng, 2 * MAX_PARTNERS)
    if partner_count > MAX_PARTNERS:  # one or two partners are twice as probable as none or three
        partner_count -= MAX_PARTNERS
    offset, index_count = statistics.intercept_count, partner_count + (move != CREATE)
    if index_count > columns.used[0] - offset:
        return score
    i = 0
    while i < index_count:
        proposal.partners[i] = offset + sample_index(rng, columns.used[0] - offset)
        is_repeated = False
        for j in range(i):
            is_repeated |= proposal.partners[j] == proposal.partners[i]
        i += not is_repeated
    return attempt_column_move(rng, cells, columns, statistics, proposal, alpha, score, move, partner_count)


@jit_no_alloc_fastmath
def attempt_column_move(
    rng: Generator,
    cells: CellState,
    columns: Columns,
    statistics: CollapsedStatistics,
    proposal: Proposal,
    alpha: float,
    score: float,
    move: int,
    partner_count: int,
) -> float:
    """Attempt `move` on the first `partner_count` of `proposal.partners`, followed there by an existing pivot."""
    used, indices, correction = columns.used[0], proposal.partners, 0.0
    if move == CREATE:
        indices[partner_count] = used
        _sample_pivot(rng, columns, proposal, partner_count)
        correction = -_compute_log_pivot_probability(columns, proposal, partner_count)
        columns.used[0] = used + 1
    elif move == DISSOLVE:
        _move_pivot_last(columns, statistics, proposal, partner_count)
    pivot, is_complement = indices[partner_count], move == RECODE and partner_count == 0
    if is_complement and not proposal.allows_complement:
        return score
    changed_count = partner_count + (move == CREATE or is_complement)
    _xor_pivot(columns, proposal, partner_count, is_complement)
    if move == DISSOLVE:
        correction = _compute_log_pivot_probability(columns, proposal, partner_count)
        columns.used[0] = used - 1
    for i in range(changed_count):
        assign_scaled(proposal.saved_cross[i], 1.0, statistics.cross[indices[i]])
        linalg.sum_rows(columns.z[indices[i]], cells.x, cells.row_precisions, statistics.cross[indices[i]])
        _recount_column(cells, columns, statistics, indices[i])

    new_score = compute_log_score(cells, columns, statistics, alpha)
    is_accepted = -rng.standard_exponential() < new_score - score + correction
    if not is_accepted:
        columns.used[0] = used
        _xor_pivot(columns, proposal, partner_count, is_complement)
        for i in range(changed_count):
            assign_scaled(statistics.cross[indices[i]], 1.0, proposal.saved_cross[i])
            _recount_column(cells, columns, statistics, indices[i])
    if move != RECODE and columns.used[0] == pivot:
        columns.sizes[pivot] = 0
        fill_zeros(columns.z[pivot])
    elif move != RECODE:
        offset = statistics.intercept_count
        _swap_features(columns, statistics, pivot, offset + sample_index(rng, pivot + 1 - offset))
    return new_score if is_accepted else score


@jit_no_alloc_fastmath
def _swap_features(columns: Columns, statistics: CollapsedStatistics, i: int, j: int) -> None:
    swap_columns(columns, i, j)
    swap_symmetric(statistics.gram, i, j)
    swap_rows(statistics.cross, i, j)


@jit_no_alloc_fastmath
def _move_pivot_last(columns: Columns, statistics: CollapsedStatistics, proposal: Proposal, partner_count: int) -> None:
    last, pivot = columns.used[0] - 1, proposal.partners[partner_count]
    _swap_features(columns, statistics, pivot, last)
    for i in range(partner_count):
        if proposal.partners[i] == last:
            proposal.partners[i] = pivot
    proposal.partners[partner_count] = last


@jit_no_alloc_fastmath
def _xor_pivot(columns: Columns, proposal: Proposal, partner_count: int, is_complement: bool) -> None:
    pivot = columns.z[proposal.partners[partner_count]]
    if is_complement:
        for n in range(len(pivot)):
            pivot[n] ^= 1
    for i in range(partner_count):
        partner = columns.z[proposal.partners[i]]
        for n in range(len(pivot)):
            partner[n] ^= pivot[n]


@jit_no_alloc_fastmath
def _recount_column(cells: CellState, columns: Columns, statistics: CollapsedStatistics, k: int) -> None:
    """Recompute the size of column `k`, and its row and column of ZᵀWZ."""
    columns.sizes[k] = linalg.count_overlap(columns.z[k], columns.z[k])
    for j in range(columns.used[0]):
        statistics.gram[k, j] = statistics.gram[j, k] = sum_weighted_overlap(
            columns.z[k], columns.z[j], cells.row_precisions
        )


@jit_no_alloc_fastmath
def _encode_pattern(columns: Columns, proposal: Proposal, partner_count: int, n: int) -> int:
    pattern = 0
    for i in range(partner_count):
        pattern = 2 * pattern + columns.z[proposal.partners[i], n]
    return pattern


@jit_no_alloc_fastmath
def _sample_pivot(rng: Generator, columns: Columns, proposal: Proposal, partner_count: int) -> None:
    probabilities = proposal.pattern_counts
    for pattern in range(1 << partner_count):
        probabilities[pattern, 0] = 0.5 + 0.5 * math.cos(math.pi * rng.random())  # Beta(½, ½)
    pivot = columns.z[proposal.partners[partner_count]]
    for n in range(len(pivot)):
        pivot[n] = rng.random() < probabilities[_encode_pattern(columns, proposal, partner_count, n), 0]


@jit_no_alloc_fastmath
def _compute_log_pivot_probability(columns: Columns, proposal: Proposal, partner_count: int) -> float:
    """Return the log probability that `_sample_pivot` gives the current pivot, from the current partners."""
    pattern_counts, pivot = proposal.pattern_counts, columns.z[proposal.partners[partner_count]]
    for pattern in range(1 << partner_count):
        pattern_counts[pattern, 0] = pattern_counts[pattern, 1] = 0.0
    for n in range(len(pivot)):
        pattern_counts[_encode_pattern(columns, proposal, partner_count, n), pivot[n]] += 1.0
    total = 0.0
    for pattern in range(1 << partner_count):
        zero_count, one_count = pattern_counts[pattern, 0], pattern_counts[pattern, 1]
        total += (
            math.lgamma(zero_count + 0.5) + math.lgamma(one_count + 0.5) - math.lgamma(zero_count + one_count + 1.0)
        )
    return total - (1 << partner_count) * math.log(math.pi)


@jit_no_alloc_fastmath
def run_greedy_moves(
    rng: Generator,
    cells: CellState,
    columns: Columns,
    statistics: CollapsedStatistics,
    proposal: Proposal,
    alpha: float,
) -> None:
    """Attempt DISSOLVE and RECODE with the partners whose weights best explain the pivot's.

    Choosing partners by their weights is not reversible, so only the warm-up may call this. It finds a move that
    `propose_column_move` would need about K³ attempts to propose.
    """
    score, offset = compute_log_score(cells, columns, statistics, alpha), statistics.intercept_count
    mean, residual = columns.weights, statistics.dimension_scratch[0]
    # An attempt costs about as much as scanning K rows. The total should not much exceed the cost of the scan.
    for _ in range(min(columns.used[0], 1 + columns.z.shape[1] // (4 * columns.used[0] + 1))):
        for move in (DISSOLVE, RECODE):
            used, partner_count = columns.used[0], sample_index(rng, MAX_PARTNERS + 1)
            if used == offset:
                return
            compute_log_score(cells, columns, statistics, alpha)
            linalg.solve_upper(statistics.lower, used, mean)
            pivot, partner_count = offset + sample_index(rng, used - offset), min(partner_count, used - offset - 1)
            assign_scaled(residual, 1.0, mean[pivot])
            linalg.fill_zeros(mean[pivot])
            for i in range(partner_count):
                partner = _find_best_partner(columns, statistics, proposal, i, pivot, move)
                is_nested = 2 * statistics.gram[pivot, partner] > statistics.gram[pivot, pivot]
                linalg.add_scaled(residual, 1.0 if is_nested else -1.0, mean[partner])
                proposal.partners[i] = partner
            proposal.partners[partner_count] = pivot
            score = attempt_column_move(rng, cells, columns, statistics, proposal, alpha, score, move, partner_count)


@jit_no_alloc_fastmath
def _find_best_partner(
    columns: Columns, statistics: CollapsedStatistics, proposal: Proposal, chosen_count: int, pivot: int, move: int
) -> int:
    """Return the column that is nested in or disjoint from `pivot`, and best explains its residual weights."""
    best_gain, best_index, residual = -math.inf, 0, statistics.dimension_scratch[0]
    for k in range(statistics.intercept_count, columns.used[0]):
        is_available = k != pivot
        for i in range(chosen_count):
            is_available &= proposal.partners[i] != k
        if not is_available:
            continue
        shared, weight, gain = statistics.gram[pivot, k], columns.weights[k], 0.0
        sign = -1.0 if 2 * shared > statistics.gram[pivot, pivot] else 1.0
        for d in range(len(residual)):
            gain += weight[d] * (2.0 * sign * residual[d] - weight[d])
        if move == RECODE:
            gain = shared / statistics.gram[pivot, pivot] + shared / statistics.gram[k, k] / 8
        if gain > best_gain:
            best_gain, best_index = gain, k
    return best_index
