"""Whole sweeps of the IBP's samplers."""

import numpy as np
from numpy.random import Generator

from bnpkit.features import linalg
from bnpkit.features.cell_state import CellState
from bnpkit.features.cells import recompute_mean, update_parameters, update_weights
from bnpkit.features.columns import Columns, sample_alpha
from bnpkit.features.constants import GAUSSIAN, NOISE, SCALE
from bnpkit.features.kernels.additive import impute_missing_cells
from bnpkit.ibp.moves.collapsed import get_ridge, prepare_scan, scan_rows
from bnpkit.ibp.moves.marginal import MarginalProblem, run_marginal_moves
from bnpkit.ibp.moves.recoding import CREATE, DISSOLVE, RECODE, compute_log_score, propose_column_move, run_greedy_moves
from bnpkit.ibp.moves.uncollapsed import propose_birth_or_death, propose_singleton, update_shared_features
from bnpkit.ibp.state import CollapsedStatistics, IBPState, Proposal
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.validation import Floats, require_value

# Each may need a spare column, so this must not exceed the eight that `create_columns` always allocates.
COLUMN_MOVES_PER_SWEEP = 3
MARGINAL_MOVES_PER_SWEEP = 20


def run_sweeps(rng: Generator, state: IBPState, sweep_count: int, *, is_searching: bool = False) -> None:
    """Run `sweep_count` sweeps in place. With `is_searching`, add moves that do not preserve the posterior."""
    # The uncollapsed sampler is chosen for a Gaussian likelihood only to study the plain algorithm.
    move_count = 0 if state.cells.kind == GAUSSIAN and not state.is_collapsed else COLUMN_MOVES_PER_SWEEP
    row, settings = 0, (state.alpha, state.harmonic_number, move_count)
    while sweep_count:
        if state.is_collapsed:
            arrays = state.cells, state.columns, state.statistics, state.proposal
            sweep_count, row = _run_collapsed_sweeps(rng, *arrays, *settings, is_searching, sweep_count, row)
        else:
            sweep_count, row = _run_uncollapsed_sweeps(rng, state.cells, state.columns, *settings, sweep_count, row)
        if sweep_count:
            state.grow_capacity()


def run_noise_moves(rng: Generator, state: IBPState) -> None:
    """Exchange variance between the features and correlated noise. The weights and Σ must then be resampled."""
    cells, move_count = state.cells, MARGINAL_MOVES_PER_SWEEP
    prior_rows, prior_count = require_value("noise", state.noise).get_whitened_prior()
    problem = MarginalProblem(
        residuals=cells.x - cells.mean,
        row_precisions=cells.row_precisions,
        prior_rows=prior_rows,
        prior_count=prior_count,
        scale=float(cells.parameters[SCALE]),
        alpha=float(state.alpha[0]),
        log_odds=np.empty(len(cells.x)),
        vectors=np.empty((3, cells.x.shape[1])),
    )
    while move_count := run_marginal_moves(rng, problem, state.columns, move_count):
        state.grow_capacity()


@jit_fastmath
def _run_collapsed_sweeps(
    rng: Generator,
    cells: CellState,
    columns: Columns,
    statistics: CollapsedStatistics,
    proposal: Proposal,
    alpha: Floats,
    harmonic_number: float,
    move_count: int,
    is_searching: bool,
    sweep_count: int,
    first_row: int,
) -> tuple[int, int]:
    """Run sweeps from `first_row`. If the capacity is exhausted, return the remaining sweeps and the current row.

    A sweep scans the rows, attempts `move_count` column moves, and samples the weights, the parameters and the missing
    cells. `alpha` has one entry. `harmonic_number` is H_N, or 0 to keep `alpha` fixed.
    """
    z, has_missing = columns.z, False
    is_resuming = first_row > 0  # if so, `cells.mean` is out of date
    for n in range(z.shape[1]):
        has_missing |= statistics.observed_counts[n] < cells.x.shape[1]
    for remaining_count in range(sweep_count, 0, -1):
        if has_missing and not is_resuming:
            impute_missing_cells(rng, cells)
        if remaining_count == sweep_count or has_missing:
            _compute_statistics(cells, columns, statistics)
        prepare_scan(cells, columns, statistics)
        first_row = scan_rows(rng, cells, columns, statistics, alpha[0], first_row)
        if first_row < z.shape[1] or columns.used[0] + move_count > len(z):
            return remaining_count, first_row
        first_row, is_resuming = 0, False

        _compute_statistics(cells, columns, statistics)
        score = compute_log_score(cells, columns, statistics, alpha[0])
        for _ in range(move_count):
            uniform = rng.random()
            move = RECODE if uniform < 0.4 else DISSOLVE if uniform < 0.7 else CREATE
            score = propose_column_move(rng, cells, columns, statistics, proposal, alpha[0], score, move)
        if is_searching:
            run_greedy_moves(rng, cells, columns, statistics, proposal, alpha[0])

        _sample_weights(rng, cells, columns, statistics)
        k = columns.used[0]
        recompute_mean(cells, z[:k], columns.weights[:k])
        update_parameters(rng, cells, columns.weights[:k])
        if harmonic_number:
            alpha[0] = sample_alpha(rng, k - statistics.intercept_count, harmonic_number)
    return 0, 0


@jit_no_alloc_fastmath
def _compute_statistics(cells: CellState, columns: Columns, statistics: CollapsedStatistics) -> None:
    gram, cross = statistics.gram, statistics.cross
    linalg.compute_cross_products(columns.z, cells.x, cells.row_precisions, columns.used[0], gram, cross)


@jit_no_alloc_fastmath
def _sample_weights(rng: Generator, cells: CellState, columns: Columns, statistics: CollapsedStatistics) -> None:
    k = columns.used[0]
    linalg.factorize_cholesky(statistics.gram, get_ridge(cells), k, statistics.lower)
    for i in range(k):
        linalg.assign_scaled(columns.weights[i], 1.0, statistics.cross[i])
    linalg.sample_gaussian_weights(rng, statistics.lower, k, cells.parameters[NOISE], columns.weights)


@jit_fastmath
def _run_uncollapsed_sweeps(
    rng: Generator,
    cells: CellState,
    columns: Columns,
    alpha: Floats,
    harmonic_number: float,
    move_count: int,
    sweep_count: int,
    first_row: int,
) -> tuple[int, int]:
    """As `_run_collapsed_sweeps`, with `propose_birth_or_death` as the only column move."""
    for remaining_count in range(sweep_count, 0, -1):
        for n in range(first_row, columns.z.shape[1]):
            if columns.used[0] == len(columns.z):
                return remaining_count, n
            update_shared_features(rng, cells, columns, n)
            propose_singleton(rng, cells, columns, n, alpha[0])
        if columns.used[0] + move_count > len(columns.z):
            return remaining_count, columns.z.shape[1]
        for _ in range(move_count):
            propose_birth_or_death(rng, cells, columns, alpha[0])
        first_row, k = 0, columns.used[0]
        update_weights(rng, cells, columns.z[:k], columns.weights[:k])
        if harmonic_number:
            alpha[0] = sample_alpha(rng, k, harmonic_number)
    return 0, 0
