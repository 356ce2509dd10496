"""Moves on binary Markov chains that explain data. `z` is features × steps."""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.features import cells as likelihood
from bnpkit.features.cell_state import CellState
from bnpkit.features.distributions import sample_bernoulli_logit
from bnpkit.features.linalg import Bits, assign_scaled
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.jit_numerics import accept_proposal
from bnpkit.markov.closed_forms import compute_log_column_rate
from bnpkit.validation import Floats


@jit_no_alloc_fastmath
def _add_log_values(first: float, second: float) -> float:
    high, low = (first, second) if first > second else (second, first)
    return high if low < high - 37.0 else high + math.log1p(math.exp(low - high))


@jit_no_alloc_fastmath
def sample_chain(rng: Generator, log_odds: Floats, turn_on: float, stay_on: float, column: Bits) -> int:
    """Sample `column` given each step's `log_odds` from the data, which are overwritten. Return its number of ones.

    `turn_on` and `stay_on` are the log odds of being on after off and after on. The chain is off before the first step.
    """
    off_off, on_off = -_add_log_values(0.0, turn_on), -_add_log_values(0.0, stay_on)
    off_on, on_on = turn_on + off_off, stay_on + on_off
    log_odds[0] += turn_on
    for t in range(1, len(log_odds)):
        log_odds[t] += _add_log_values(off_on, log_odds[t - 1] + on_on) - _add_log_values(
            off_off, log_odds[t - 1] + on_off
        )
    ones, backward_term = 0, 0.0
    for t in range(len(log_odds) - 1, -1, -1):
        is_on = sample_bernoulli_logit(rng, log_odds[t] + backward_term)
        column[t], backward_term = is_on, on_on - off_on if is_on else on_off - off_off
        ones += is_on
    return ones


@jit_fastmath
def resample_chains(
    rng: Generator, cells: CellState, z: Bits, weights: Floats, transition_log_odds: Floats, reject_empty: bool
) -> None:
    """Resample each whole chain in turn, by forward filtering and backward sampling.

    `transition_log_odds` is features × 2: the log odds of being on after off and after on. With `reject_empty`, a draw
    that is never on is rejected, which preserves the distribution of a chain given that it is non-empty.
    """
    log_odds, column = np.empty(z.shape[1]), np.empty(z.shape[1], dtype=np.uint8)
    for k in range(len(z)):
        likelihood.compute_column_log_odds(cells, z[k], weights[k], log_odds)
        if (
            sample_chain(rng, log_odds, transition_log_odds[k, 0], transition_log_odds[k, 1], column)
            or not reject_empty
        ):
            for t in range(len(column)):
                likelihood.set_entry(cells, t, weights[k], z[k], column[t] == 1)


@jit_no_alloc_fastmath
def _find_single_run(column: Bits) -> tuple[int, int]:
    """Return the start and the length of the run of ones in `column`. The length is 0 if there are several runs."""
    first, length = 0, 0
    for t in range(len(column)):
        if column[t]:
            if length == 0:
                first = t
            elif first + length < t:
                return first, 0
            length += 1
    return first, length


@jit_no_alloc_fastmath
def _compute_log_birth_ratio(
    cells: CellState, column: Bits, feature_count: int, alpha: float, gamma: float, delta: float
) -> float:
    """Return the Metropolis–Hastings log ratio for adding a `column` of one run to `feature_count` others."""
    steps, (first, length) = len(column), _find_single_run(column)
    ended = int(first + length < steps)
    log_rate = compute_log_column_rate(steps - length - ended, 1, ended, length - 1, alpha, gamma, delta)
    log_proposal = math.log(math.log1p(1.0 / length) / math.log(steps - first + 1.0) / steps)
    return log_rate + likelihood.compute_log_evidence(cells, column) - log_proposal - math.log(feature_count + 1.0)


@jit_no_alloc_fastmath
def _store_feature(z: Bits, weights: Floats, index: int, column: Bits, weight: Floats) -> None:
    assign_scaled(weights[index], 1.0, weight)
    for t in range(len(column)):
        z[index, t] = column[t]


@jit_fastmath
def propose_births_and_deaths(
    rng: Generator,
    cells: CellState,
    old_z: Bits,
    old_weights: Floats,
    alpha: float,
    gamma: float,
    delta: float,
    attempt_count: int,
) -> tuple[Bits, Floats]:
    """Attempt reversible jumps that add or delete a chain with one run of ones, with its weights integrated out.

    Returns the new Z and weights.
    """
    feature_count, steps = old_z.shape
    z = np.empty((feature_count + attempt_count + 1, steps), dtype=np.uint8)
    weights = np.empty((feature_count + attempt_count + 1, old_weights.shape[1]))
    for k in range(feature_count):
        _store_feature(z, weights, k, old_z[k], old_weights[k])
    for _ in range(attempt_count):
        if rng.random() < 0.5:
            column, first = z[-1], int(rng.random() * steps)
            length = int((steps - first + 1.0) ** rng.random())  # log-uniform, so runs of every size are tried
            for t in range(steps):
                column[t] = first <= t < first + length
            if accept_proposal(rng, _compute_log_birth_ratio(cells, column, feature_count, alpha, gamma, delta)):
                likelihood.sample_column_weights(rng, cells, column, weights[-1])
                # A random index keeps the order of the features, in which other moves visit them, uniform.
                index = int(rng.random() * (feature_count + 1))
                _store_feature(z, weights, feature_count, z[index], weights[index])
                _store_feature(z, weights, index, column, weights[-1])
                feature_count += 1
        elif feature_count:
            k = int(rng.random() * feature_count)
            if _find_single_run(z[k])[1]:
                likelihood.add_column(cells, z[k], weights[k], -1.0)
                if accept_proposal(rng, -_compute_log_birth_ratio(cells, z[k], feature_count - 1, alpha, gamma, delta)):
                    feature_count -= 1
                    _store_feature(z, weights, k, z[feature_count], weights[feature_count])
                else:
                    likelihood.add_column(cells, z[k], weights[k], 1.0)
    return z[:feature_count], weights[:feature_count]
