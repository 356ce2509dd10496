"""The exponential weights of `ExponentialWeights`. The functions correspond to those in `gaussian`."""

import math

from numpy.random import Generator

from bnpkit.features.cell_state import CellState
from bnpkit.features.constants import SCALE
from bnpkit.features.distributions import compute_log_mills_ratio, sample_normal_excess
from bnpkit.features.kernels.additive import update_noise
from bnpkit.features.linalg import sum_entries
from bnpkit.jit import jit_no_alloc_fastmath
from bnpkit.validation import Floats


@jit_no_alloc_fastmath
def compute_weight_evidence(cells: CellState, slope: float, curvature: float) -> float:
    if curvature == 0.0:
        return 0.0
    scale, root = float(cells.parameters[SCALE]), math.sqrt(curvature)
    return compute_log_mills_ratio((slope - 1.0 / scale) / root) - math.log(scale * root)


@jit_no_alloc_fastmath
def sample_weight(rng: Generator, cells: CellState, slope: float, curvature: float) -> float:
    scale, root = float(cells.parameters[SCALE]), math.sqrt(curvature)
    if curvature == 0.0:
        return scale * rng.standard_exponential()
    return sample_normal_excess(rng, (1.0 / scale - slope) / root) / root


@jit_no_alloc_fastmath
def update_parameters(rng: Generator, cells: CellState, weights: Floats) -> None:
    update_noise(rng, cells)
    if cells.prior_rates[SCALE]:
        rate = cells.prior_rates[SCALE] + sum_entries(weights)
        cells.parameters[SCALE] = rate / rng.standard_gamma(2.0 + weights.size)
