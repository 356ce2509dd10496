"""Births and deaths of features that only one row has, which is how most features are created and deleted."""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.dependent.normal import compute_normal_log_cdf
from bnpkit.dependent.state import OWN, SHARED, LatentProcesses, compute_margin
from bnpkit.features import cells as likelihood
from bnpkit.features.cell_state import CellState
from bnpkit.features.linalg import Bits, count_overlap
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.jit_numerics import sample_log_categorical
from bnpkit.validation import Floats


@jit_fastmath
def resample_singletons(rng: Generator, latent: LatentProcesses, cells: CellState, z: Bits, weights: Floats) -> None:
    """For each feature with at most one row, draw which row that is, if any, with its weights integrated out."""
    row_count, ones = z.shape[1], np.empty(z.shape[1], dtype=np.uint8)
    evidence, log_odds = np.empty(row_count), np.empty(row_count + 1)
    for r in range(row_count):
        ones[r] = 1
        evidence[r] = likelihood.compute_range_log_evidence(cells, ones, r, r + 1)
    for k in range(len(z)):
        if count_overlap(z[k], z[k]) > 1:
            continue
        likelihood.add_column(cells, z[k], weights[k], -1.0)
        for r in range(row_count):
            if z[k, r]:
                z[k, r], evidence[r] = 0, likelihood.compute_range_log_evidence(cells, ones, r, r + 1)
            margin = compute_margin(latent.levels[k], latent.paths[SHARED, k, r], latent.paths[OWN, k, r], latent.mix)
            log_odds[r] = _compute_posterior_log_odds(margin, evidence[r])
        log_odds[row_count] = 0.0
        chosen_row = sample_log_categorical(rng, log_odds, row_count + 1)
        if chosen_row < row_count:
            z[k, chosen_row] = 1
        likelihood.sample_column_weights(rng, cells, z[k], weights[k])
        if chosen_row < row_count:
            evidence[chosen_row] = likelihood.compute_range_log_evidence(cells, ones, chosen_row, chosen_row + 1)


@jit_no_alloc_fastmath
def _compute_posterior_log_odds(margin: float, evidence: float) -> float:
    if margin < 0.0 and evidence - 0.5 * margin * margin < -50.0:  # below rounding, even summed over a million rows
        return -math.inf
    log_tail = compute_normal_log_cdf(-abs(margin))
    return evidence + math.copysign(math.log1p(-math.exp(log_tail)) - log_tail, margin)
