"""The initial features of a chain. Every feature model starts from these."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bnpkit.features.cell_state import CellState
from bnpkit.features.cells import update_weights
from bnpkit.features.constants import EXPONENTIAL
from bnpkit.features.data import FeatureData
from bnpkit.features.linalg import Bits
from bnpkit.features.noise.moves import update_columns, update_rows
from bnpkit.features.noise.orientation import find_origin_pattern, orient_features
from bnpkit.features.noise.state import NoiseState
from bnpkit.ibp.moves.sweep import run_noise_moves, run_sweeps
from bnpkit.ibp.search import fit_weights, search_features
from bnpkit.ibp.simulation import sample_matrices
from bnpkit.ibp.state import IBPState
from bnpkit.validation import Bools, Floats, require_value

FITTING_UPDATE_COUNT = 15
ABSORPTION_SWEEP_COUNT = 60

Refinement = Callable[[Generator, CellState, Bits, Floats], tuple[Bits, Floats]]


class InitialFeatures(NamedTuple):
    """Z (features × rows), and the weights and likelihood that match it."""

    cells: CellState
    z: Bits
    weights: Floats
    noise: NoiseState | None


def initialize_features(
    rng: Generator, data: FeatureData, alpha: float | None, start: str | Bools, refine: Refinement | None = None
) -> InitialFeatures:
    """Choose an initial Z.

    Args:
        alpha: The IBP's alpha, or None to learn it.
        start: "search", "prior", or Z as rows × features.
        refine: Improves the result of the search for a prior other than the IBP.
    """
    if not isinstance(start, str):
        return fit_features(rng, data, start.T)
    if start == "prior":
        return fit_features(rng, data, sample_matrices(rng, alpha or 1.0, len(data.x), 1)[0].T)
    if data.scaling is not None:
        return _search_with_noise_model(rng, data, alpha, refine)
    cells = data.likelihood.bind(data.x)
    z, weights = search_features(rng, cells, alpha)
    if refine:
        z, weights = refine(rng, cells, z, weights)
    return InitialFeatures(cells, z, weights, None)


def fit_features(rng: Generator, data: FeatureData, z: NDArray[Any]) -> InitialFeatures:
    """Fit the weights and the likelihood's parameters to a fixed `z`, features × rows."""
    z, cells = np.ascontiguousarray(z, dtype=np.uint8), data.likelihood.bind(data.x)
    if data.scaling is None:
        return InitialFeatures(cells, z, fit_weights(rng, cells, z), None)
    noise = NoiseState(data.x, data.scaling, data.noise_variances, is_correlated=data.is_correlated)
    cells, weights = noise.create_cells(cells), np.zeros((len(z), data.x.shape[1]))
    for _ in range(FITTING_UPDATE_COUNT):
        update_columns(rng, noise, cells, z, weights, 0)
        if cells.kind == EXPONENTIAL:
            update_weights(rng, cells, z, weights)
        update_rows(rng, noise, cells, 0)
    return InitialFeatures(cells, z, weights, noise)


def create_state(
    rng: Generator, initial: InitialFeatures, alpha: float | None, *, is_collapsed: bool, keeps_origin: bool = True
) -> IBPState:
    """Create an IBP state. In the collapsed sampler, a noise model's intercept becomes the first feature.

    With `keeps_origin`, no move complements a column if the intercept is zero in the data's units.
    """
    cells, z, weights, noise = initial
    if noise is None or not is_collapsed:
        state = IBPState(cells, z, weights, alpha, is_collapsed=is_collapsed)
    else:
        flips = find_origin_pattern(noise, z) if keeps_origin else None
        z, weights = np.vstack([np.ones(len(cells.x), dtype=np.uint8), z]), np.zeros((len(z) + 1, cells.x.shape[1]))
        update_columns(rng, noise, cells, z, weights, 1)
        allows_complement = flips is None or bool(flips.any())
        state = IBPState(
            cells, z, weights, alpha, is_collapsed=True, intercept_count=1, allows_complement=allows_complement
        )
    state.noise = noise
    return state


def _search_with_noise_model(
    rng: Generator, data: FeatureData, alpha: float | None, refine: Refinement | None
) -> InitialFeatures:
    x = data.x / np.sqrt(data.noise_variances)
    if data.likelihood.kind == EXPONENTIAL:
        # Features only add, so the intercept is about one noise deviation above a column's first decile.
        cells = data.likelihood.bind(x - np.nanquantile(x, 0.1, axis=0) - 1.0)
        z, weights = search_features(rng, cells, alpha)
        return fit_features(rng, data, refine(rng, cells, z, weights)[0] if refine else z)
    # Uncorrelated noise makes features stand out. Those that only approximate correlations are then absorbed by Σ.
    z = search_features(rng, data.likelihood.bind(x), alpha, 1)[0][1:]
    state = create_state(rng, fit_features(rng, data, z), alpha, is_collapsed=True, keeps_origin=False)
    noise = require_value("noise", state.noise)
    for _ in range(ABSORPTION_SWEEP_COUNT if data.is_correlated else 0):
        run_sweeps(rng, state, 1, is_searching=True)
        update_rows(rng, noise, state.cells, 1)
        run_noise_moves(rng, state)
        update_columns(rng, noise, state.cells, *state.get_features(), 1)
    initial = fit_features(rng, data, orient_features(noise, state.get_features()[0][1:]))
    if refine is None:
        return initial
    return fit_features(rng, data, orient_features(noise, refine(rng, initial.cells, initial.z, initial.weights)[0]))
