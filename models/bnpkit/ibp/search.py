"""A search for a probable Z, under one noise for all columns.

With many rows, a sampler stays in the first mode that it finds. With few rows it mixes well, and sweeps are cheap. So
the search runs several short chains on a small random subset of the rows, and extends the best to larger subsets. At
each size it is compared with a spectral estimate, which needs more rows but handles more features. Each chain runs its
own search.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bnpkit.features.cell_state import CellState
from bnpkit.features.cells import (
    compute_column_log_odds,
    compute_log_likelihood,
    sweep_entries,
    update_weights,
)
from bnpkit.features.constants import DENSITY, DETECTION, EXPONENTIAL, GAUSSIAN, NOISE, SCALE
from bnpkit.features.likelihoods import LinearGaussian
from bnpkit.features.linalg import Bits
from bnpkit.features.spectral import estimate_features
from bnpkit.ibp.moves.sweep import run_sweeps
from bnpkit.ibp.state import IBPState
from bnpkit.inference.draws import order_by_usage
from bnpkit.validation import Floats, Ints

INITIAL_ROW_COUNT = 100
RESTART_COUNT = 4
INITIAL_SWEEP_COUNT = 100
GROWTH_FACTOR = 3
REFINEMENT_SWEEP_COUNT = 20
MAX_SPECTRAL_ROWS = 10_000


def search_features(
    rng: Generator, cells: CellState, alpha: float | None, intercept_count: int = 0
) -> tuple[Bits, Floats]:
    """Return Z, most used feature first, and its weights. Sets the parameters in `cells` to match.

    With `intercept_count` 1, the first feature is an intercept, which is 1 in every row.
    """
    order = rng.permutation(len(cells.x))
    row_count = min(INITIAL_ROW_COUNT, len(order))

    def run_candidate(z: NDArray[Any], sweep_count: int) -> IBPState:
        subset = _select_rows(cells, order[:row_count])
        if intercept_count:
            z = np.vstack([np.ones(row_count), z[~z.all(axis=1)]])
        z = np.ascontiguousarray(z, dtype=np.uint8)
        weights = fit_weights(rng, subset, z) if len(z) > intercept_count else np.zeros((len(z), cells.x.shape[1]))
        state = create_search_state(subset, z, weights, alpha, intercept_count)
        run_sweeps(rng, state, sweep_count, is_searching=True)
        return state

    candidates = [run_candidate(np.zeros((0, row_count)), INITIAL_SWEEP_COUNT) for _ in range(RESTART_COUNT)]
    while True:
        if row_count <= MAX_SPECTRAL_ROWS:
            estimate = estimate_features(rng, cells.x[order[:row_count]], cells.observed[order[:row_count]])
            candidates.append(run_candidate(estimate, REFINEMENT_SWEEP_COUNT))
        if row_count == len(order):
            break
        row_count = min(GROWTH_FACTOR * row_count, len(order))
        candidates = [_extend_to_rows(rng, _select_best(candidates), _select_rows(cells, order[:row_count]), alpha)]
        run_sweeps(rng, candidates[0], REFINEMENT_SWEEP_COUNT, is_searching=True)
    if cells.kind == EXPONENTIAL:  # unless it needs negative weights, the collapsed sampler searches better
        gaussian_cells = LinearGaussian().bind(np.where(cells.observed > 0, cells.x, np.nan)[order])
        candidates.append(run_candidate(search_features(rng, gaussian_cells, alpha)[0], REFINEMENT_SWEEP_COUNT))
    best_state = _select_best(candidates)
    cells.parameters[:] = best_state.cells.parameters
    z, weights = best_state.get_features()
    usage_order = order_by_usage(z)
    return np.ascontiguousarray(z[usage_order][:, np.argsort(order)]), weights[usage_order]


def _select_best(states: list[IBPState]) -> IBPState:
    def approximate_log_evidence(state: IBPState) -> float:
        return approximate_log_marginal(state.cells, *state.get_features()) + approximate_log_mode_mass(state)

    return states[0] if len(states) == 1 else max(states, key=approximate_log_evidence)


def fit_weights(rng: Generator, cells: CellState, z: Bits) -> Floats:
    """Return weights for a fixed `z`, after ten Gibbs updates of the weights and the parameters."""
    weights = np.zeros((len(z), cells.x.shape[1]))
    cells.mean[:] = 0.0
    for _ in range(10):
        update_weights(rng, cells, z, weights)
    return weights


def _select_rows(cells: CellState, rows: Ints) -> CellState:
    return cells._replace(
        x=cells.x[rows],
        observed=cells.observed[rows],
        mean=np.zeros((len(rows), cells.x.shape[1])),
        parameters=cells.parameters.copy(),
        row_precisions=cells.row_precisions[rows],
        direction_starts=np.zeros(len(rows) + 1, dtype=np.int64),
    )


def create_search_state(
    cells: CellState, z: Bits, weights: Floats, alpha: float | None, intercept_count: int = 0
) -> IBPState:
    """Create a state for the sampler that mixes best under the likelihood of `cells`."""
    return IBPState(cells, z, weights, alpha, is_collapsed=cells.kind == GAUSSIAN, intercept_count=intercept_count)


def approximate_log_mode_mass(state: IBPState) -> float:
    """Return log p(Z) − Σ log p(entry | the rest). Without the entropy, a weak feature would score below no feature."""
    z, weights = state.get_features()
    log_odds, total = np.empty(z.shape[1]), state.compute_log_prior()
    for column, weight in zip(z[state.intercept_count :], weights[state.intercept_count :], strict=True):
        compute_column_log_odds(state.cells, column, weight, log_odds)
        size = int(column.sum())
        log_odds += math.log(size / (len(column) + 1 - size))
        total += np.logaddexp(0, np.where(column, -log_odds, log_odds)).sum()
    return total


def approximate_log_marginal(cells: CellState, z: Bits, weights: Floats) -> float:
    """Approximate log p(X | Z) from one draw of the weights, treating them as independent."""
    if cells.kind == DETECTION:
        density = cells.parameters[DENSITY]
        penalties = -np.log(np.where(weights > 0, density, 1 - density))
    else:
        noise, scale = cells.parameters[NOISE], cells.parameters[SCALE]
        penalties = 0.5 * (np.log1p(z @ cells.observed * (scale / noise) ** 2) + (weights / scale) ** 2 - 1)
    return float(compute_log_likelihood(cells) - penalties.sum())


def _extend_to_rows(rng: Generator, state: IBPState, cells: CellState, alpha: float | None) -> IBPState:
    """Return a state on the larger `cells`, with the new rows' entries sampled for the existing features."""
    old_z, weights = state.get_features()
    row_count = old_z.shape[1]
    cells.parameters[:] = state.cells.parameters
    new_cells = _select_rows(cells, np.arange(row_count, len(cells.x)))
    z = np.zeros((len(old_z), len(new_cells.x)), dtype=np.uint8)
    sizes = old_z.sum(axis=1, keepdims=True)
    log_odds = np.repeat(np.log(sizes / (row_count + 1 - sizes)), z.shape[1], axis=1)
    log_odds[: state.intercept_count] = np.inf
    for _ in range(3):
        sweep_entries(rng, new_cells, z, weights, log_odds)
    return create_search_state(cells, np.hstack([old_z, z]), weights, alpha, state.intercept_count)
