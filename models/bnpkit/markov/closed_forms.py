"""Closed forms for the Markov priors. In the Markov IBP, each chain's two probabilities are integrated out.

Write c_ij for a chain's number of moves from state i to state j, counting the move out of the "off" before step 1.
Given its past, a chain that has been on turns on with a ~ Beta(c01, c00 + 1) and stays on with
b ~ Beta(γ + c11, δ + c10).
"""

import math

import numpy as np
from scipy.special import log_expit

from bnpkit.features.linalg import Bits
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.validation import Floats, Ints


@jit_fastmath
def count_transitions(z: Bits) -> Ints:
    """Return features × 2 × 2: the counts c_ij of each row of `z`, which is features × steps."""
    counts = np.empty((len(z), 2, 2), dtype=np.int64)
    for k in range(len(z)):
        ones, stay_count = int(z[k, 0] > 0), 0
        for t in range(1, z.shape[1]):
            ones += z[k, t] > 0
            stay_count += (z[k, t] & z[k, t - 1]) > 0
        exit_count = ones - stay_count - (z[k, -1] > 0)
        counts[k, 0, 0], counts[k, 0, 1] = z.shape[1] - ones - exit_count, ones - stay_count
        counts[k, 1, 0], counts[k, 1, 1] = exit_count, stay_count
    return counts


@jit_no_alloc_fastmath
def _compute_log_beta(first: float, second: float) -> float:
    return math.lgamma(first) + math.lgamma(second) - math.lgamma(first + second)


@jit_no_alloc_fastmath
def compute_log_column_rate(c00: int, c01: int, c10: int, c11: int, alpha: float, gamma: float, delta: float) -> float:
    """Return the log of the Poisson mean of the number of columns with one given non-empty history."""
    log_stay_term = _compute_log_beta(gamma + c11, delta + c10) - _compute_log_beta(gamma, delta)
    return math.log(alpha) + _compute_log_beta(1.0 * c01, c00 + 1.0) + log_stay_term


@jit_no_alloc_fastmath
def compute_log_density(counts: Ints, alpha: float, gamma: float, delta: float) -> float:
    """Return the sum of `compute_log_column_rate` over columns with the transition `counts`."""
    total = 0.0
    for k in range(len(counts)):
        total += compute_log_column_rate(
            counts[k, 0, 0], counts[k, 0, 1], counts[k, 1, 0], counts[k, 1, 1], alpha, gamma, delta
        )
    return total


def compute_beta_moments(first: float, second: float, powers: Ints) -> Floats:
    """Return E[b], E[b²], … for b ~ Beta(`first`, `second`). `powers` must be 1, 2, …."""
    return np.cumprod((first + powers - 1) / (first + second + powers - 1), dtype=np.float64)


def compute_sticky_log_density(counts: Ints, logits: Floats, rho: float) -> Floats:
    """Return each sticky logistic chain's log probability, given its `count_transitions`."""
    log_odds = np.add.outer(logits, (0.0, rho))
    return np.asarray((counts[:, :, 1] * log_expit(log_odds) + counts[:, :, 0] * log_expit(-log_odds)).sum(axis=1))
