"""Refining an initial Z for rows that form a sequence.

The IBP's search ignores the order of the rows. When features persist, few combinations of them occur, and the search
often ends in a wrong basis for those. Here one candidate is estimated from the differences between rows. Other
candidates delete a few features and let Markov IBP sweeps replace them. The IBP's column moves simplify each candidate,
and it is kept if it scores higher under the Markov IBP. These steps are not reversible, so they only initialise a
chain.
"""

import numpy as np
from numpy.random import Generator

from bnpkit.features.cell_state import CellState
from bnpkit.features.columns import get_active_columns
from bnpkit.features.linalg import Bits
from bnpkit.features.spectral import estimate_features
from bnpkit.ibp.moves.sweep import run_sweeps
from bnpkit.ibp.search import approximate_log_marginal, create_search_state, fit_weights
from bnpkit.markov.moves.sweep import run_markov_sweep
from bnpkit.markov.state import MarkovState
from bnpkit.validation import Floats

MAX_ROUNDS = 40
# The limit on rounds × rows × features × dimensions, which takes about a second.
MAX_OPERATIONS = 1e7
MARKOV_SWEEP_COUNT, IBP_SWEEP_COUNT = 5, 15


def refine_initial_features(rng: Generator, cells: CellState, z: Bits, weights: Floats) -> tuple[Bits, Floats]:
    """Return a Z and weights that suit the order of the rows, and set the parameters in `cells` to match."""
    round_count = min(MAX_ROUNDS, int(MAX_OPERATIONS / (cells.x.size * (len(z) + 1))))
    candidates = _run_markov_sweeps(rng, cells, z, weights), _estimate_from_switches(rng.spawn(1)[0], cells)
    best_state = max(candidates, key=_score_state)
    best_score = _score_state(best_state)
    for _ in range(round_count):
        kept = rng.permutation(len(best_state.z))[rng.integers(1, 4) :]
        state = _run_markov_sweeps(rng, best_state.cells, best_state.z[kept], best_state.weights[kept])
        state = _simplify_features(rng, state)
        if (score := _score_state(state)) > best_score:
            best_state, best_score = state, score
    cells.parameters[:] = best_state.cells.parameters
    return best_state.z, best_state.weights


def _estimate_from_switches(rng: Generator, cells: CellState) -> MarkovState:
    cells = _copy_cells(cells)
    z = np.ascontiguousarray(estimate_features(rng, cells.x, cells.observed, is_sequence=True), dtype=np.uint8)
    return _simplify_features(rng, _run_markov_sweeps(rng, cells, z, fit_weights(rng, cells, z)))


def _simplify_features(rng: Generator, state: MarkovState) -> MarkovState:
    ibp_state = create_search_state(state.cells, state.z, state.weights, None)
    run_sweeps(rng, ibp_state, IBP_SWEEP_COUNT, is_searching=True)
    return _run_markov_sweeps(rng, ibp_state.cells, *get_active_columns(ibp_state.columns))


def _copy_cells(cells: CellState) -> CellState:
    return cells._replace(x=cells.x.copy(), mean=cells.mean.copy(), parameters=cells.parameters.copy())


def _run_markov_sweeps(rng: Generator, cells: CellState, z: Bits, weights: Floats) -> MarkovState:
    state = MarkovState(_copy_cells(cells), z.copy(), weights.copy())
    for _ in range(MARKOV_SWEEP_COUNT):
        run_markov_sweep(rng, state)
    return state


def _score_state(state: MarkovState) -> float:
    """Approximate log p(X, Z) under the Markov IBP."""
    return approximate_log_marginal(state.cells, state.z, state.weights) + state.compute_log_prior()
