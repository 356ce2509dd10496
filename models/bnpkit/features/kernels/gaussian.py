"""The Gaussian weights of `LinearGaussian`."""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.features import linalg
from bnpkit.features.cell_state import CellState
from bnpkit.features.constants import NOISE, SCALE
from bnpkit.features.distributions import sample_standard_deviation
from bnpkit.features.kernels.additive import impute_missing_cells, update_noise
from bnpkit.features.linalg import Bits, compute_dot_product
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.validation import Floats


@jit_no_alloc_fastmath
def compute_weight_evidence(cells: CellState, slope: float, curvature: float) -> float:
    """Return log E[exp(slope·a − curvature·a²/2)] under the prior of one weight a."""
    scale = float(cells.parameters[SCALE])
    variance_ratio = 1.0 + curvature * scale * scale
    return 0.5 * ((slope * scale) * (slope * scale) / variance_ratio - math.log(variance_ratio))


@jit_no_alloc_fastmath
def sample_weight(rng: Generator, cells: CellState, slope: float, curvature: float) -> float:
    """Sample one weight a from its prior times exp(slope·a − curvature·a²/2)."""
    precision = curvature + 1.0 / float(cells.parameters[SCALE] * cells.parameters[SCALE])
    return slope / precision + rng.standard_normal() / math.sqrt(precision)


@jit_no_alloc_fastmath
def update_parameters(rng: Generator, cells: CellState, weights: Floats) -> None:
    """Resample every learned parameter given Z and the weights."""
    update_noise(rng, cells)
    if cells.prior_rates[SCALE]:
        squares = 0.0
        for k in range(len(weights)):
            squares += compute_dot_product(weights[k], weights[k])
        cells.parameters[SCALE] = sample_standard_deviation(rng, cells.prior_rates[SCALE], 1.0 * weights.size, squares)


@jit_fastmath
def sample_all_weights(rng: Generator, cells: CellState, z: Bits, weights: Floats) -> None:
    """Sample all weights jointly, which overlapping features need in order to mix. Does not update `cells.mean`."""
    k, noise = len(z), cells.parameters[NOISE]
    impute_missing_cells(rng, cells)
    gram, ratio = np.empty((k, k)), noise / cells.parameters[SCALE]
    linalg.compute_cross_products(z, cells.x, cells.row_precisions, k, gram, weights)
    linalg.factorize_cholesky(gram, ratio * ratio, k, gram)
    linalg.sample_gaussian_weights(rng, gram, k, noise, weights)
