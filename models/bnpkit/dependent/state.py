"""The state of one chain of the dependent IBP: truncated sticks and Gaussian processes.

The Gaussians are scaled to variance 1, so the threshold of feature k is its level Φ⁻¹(b_k), and they are stored with
their signs reversed. Feature k is then on in row r when

    levels[k] + mix[SHARED]·paths[SHARED, k, r] + mix[OWN]·paths[OWN, k, r] + mix[WHITE]·(a standard normal) > 0.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnpkit.dependent.kernels import square_root
from bnpkit.dependent.normal import CDF_SATURATION, compute_normal_log_cdf
from bnpkit.features.cell_state import CellState
from bnpkit.features.linalg import Bits
from bnpkit.features.state import FeatureState
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath, pass_by_reference
from bnpkit.validation import Floats, Ints

SHARED, OWN, WHITE = 0, 1, 2

# A learned ln(length scale / typical length) is standard normal a priori, cut off here to bound the cost of a sweep.
MAX_LOG_SCALE = 3.0
# A feature that expects fewer ones than this is so weakly constrained that proposals from the prior are accepted.
MIN_EXPECTED_ONES = 0.3


@pass_by_reference
class LatentProcesses(NamedTuple):
    """One chain's sticks and processes. Rows are in the order of a `Design`."""

    points: Floats
    point_indices: Ints
    starts: Ints
    nu: Floats  # each process's smoothness
    typical_length: float
    nugget: float  # the white fraction of an item's own variance
    is_ordered: bool  # whether sticks must stay in decreasing order, as they must if length scales are given by rank
    mix: Floats  # three standard deviations, whose squares sum to 1
    levels: Floats  # features
    scales: Floats  # processes × features
    step_sizes: Floats  # processes × features: the leapfrog step for each length scale; 0 marks a fixed one
    paths: Floats  # processes × features × rows


@dataclass
class DependentState(FeatureState):
    """The state of one chain."""

    latent: LatentProcesses
    cells: CellState
    z: Bits  # features × sorted rows
    weights: Floats
    alpha: float
    is_alpha_learned: bool
    is_shared_variance_learned: bool

    def get_features(self) -> tuple[Bits, Floats]:
        return self.z, self.weights


@jit_no_alloc_fastmath
def set_mix(mix: Floats, shared_variance: float, nugget: float) -> None:
    """Fill `mix` with the standard deviations of the shared, own and white parts."""
    mix[SHARED] = math.sqrt(shared_variance / (1.0 + shared_variance))
    mix[OWN] = math.sqrt((1.0 - nugget) / (1.0 + shared_variance))
    mix[WHITE] = math.sqrt(nugget / (1.0 + shared_variance))


@jit_fastmath
def compute_basis(latent: LatentProcesses, process: int, length_scale: float) -> Floats:
    """Return rank × rows: the functions that the process sums with standard normal weights. Rank 0 if absent."""
    if latent.mix[process] == 0.0:
        return np.empty((0, len(latent.point_indices)))
    root = square_root(latent.points, latent.nu[process], length_scale)
    result = np.empty((len(root), len(latent.point_indices)))
    for j in range(len(root)):
        for r in range(len(latent.point_indices)):
            result[j, r] = root[j, latent.point_indices[r]]
    return result


@jit_no_alloc_fastmath
def compute_margin(level: float, shared: float, own: float, mix: Floats) -> float:
    """Return the margin m of an entry, which is on with probability Φ(m)."""
    return float((level + mix[SHARED] * shared + mix[OWN] * own) / mix[WHITE])


@jit_no_alloc_fastmath
def compute_column_log_probability(latent: LatentProcesses, k: int, column: Bits, level: float, mix: Floats) -> float:
    """Return log p(`column` | the processes of feature `k`), at `level` and `mix`."""
    shared, own = latent.paths[SHARED, k], latent.paths[OWN, k]
    total = 0.0
    for r in range(len(column)):
        signed_margin = compute_margin(level, shared[r], own[r], mix) * (2.0 * column[r] - 1.0)
        if signed_margin < CDF_SATURATION:
            total += compute_normal_log_cdf(signed_margin)
    return total


@jit_no_alloc_fastmath
def compute_matrix_log_probability(latent: LatentProcesses, z: Bits, mix: Floats) -> float:
    """Return log p(Z | sticks, processes), at `mix`."""
    total = 0.0
    for k in range(len(z)):
        total += compute_column_log_probability(latent, k, z[k], latent.levels[k], mix)
    return total


@jit_no_alloc_fastmath
def get_shared_variance(latent: LatentProcesses) -> float:
    """Return the shared variance, as a multiple of an item's own variance."""
    mix = latent.mix
    return float(mix[SHARED] * mix[SHARED] / (mix[OWN] * mix[OWN] + mix[WHITE] * mix[WHITE]))
