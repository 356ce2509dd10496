"""Uncollapsed Gibbs for the IBP, which conditions on the weights and so suits every likelihood.

It can keep duplicate features, and features with negligible weights, for many sweeps. `propose_birth_or_death` removes
the latter, for the likelihoods that have no collapsed sampler.
"""

import math

from numpy.random import Generator

from bnpkit.features import cells as likelihood
from bnpkit.features.cell_state import CellState
from bnpkit.features.columns import (
    Columns,
    count_singletons,
    delete_column,
    find_singleton,
    insert_column,
)
from bnpkit.features.distributions import sample_bernoulli_logit, sample_index
from bnpkit.features.linalg import add_scaled, fill_zeros
from bnpkit.jit import jit_no_alloc_fastmath
from bnpkit.jit_numerics import accept_proposal, sum_harmonic_terms


@jit_no_alloc_fastmath
def update_shared_features(rng: Generator, cells: CellState, columns: Columns, n: int) -> None:
    """Resample the entry of row `n` for each feature that another row has."""
    z, row_count = columns.z, columns.z.shape[1]
    for k in range(columns.used[0]):
        other_count = columns.sizes[k] - z[k, n]
        if other_count > 0:
            log_odds = math.log(other_count / (row_count - other_count)) + likelihood.compute_log_odds(
                cells, n, columns.weights[k], float(z[k, n])
            )
            likelihood.set_entry(cells, n, columns.weights[k], z[k], sample_bernoulli_logit(rng, log_odds))
            columns.sizes[k] = other_count + z[k, n]


@jit_no_alloc_fastmath
def propose_singleton(rng: Generator, cells: CellState, columns: Columns, n: int, alpha: float) -> None:
    """Propose to add or delete a feature that only row `n` has, with its weights integrated out."""
    z, weights, used = columns.z, columns.weights, columns.used[0]
    singleton_count, rate = count_singletons(columns, n), alpha / z.shape[1]
    if rng.random() < 0.5:
        z[used, n] = 1
        if accept_proposal(
            rng,
            math.log(rate / (singleton_count + 1)) + likelihood.compute_range_log_evidence(cells, z[used], n, n + 1),
        ):
            likelihood.sample_column_weights(rng, cells, z[used], weights[used])
            insert_column(rng, columns, 1)
        else:
            z[used, n] = 0
    elif singleton_count:
        k = find_singleton(columns, n, sample_index(rng, singleton_count))
        add_scaled(cells.mean[n], -1.0, weights[k])
        if accept_proposal(
            rng, math.log(singleton_count / rate) - likelihood.compute_range_log_evidence(cells, z[k], n, n + 1)
        ):
            delete_column(columns, k)
        else:
            add_scaled(cells.mean[n], 1.0, weights[k])


@jit_no_alloc_fastmath
def propose_birth_or_death(rng: Generator, cells: CellState, columns: Columns, alpha: float) -> None:
    """Propose a whole column from the prior, or the deletion of one, with its weights integrated out."""
    z, weights, used, row_count = columns.z, columns.weights, columns.used[0], columns.z.shape[1]
    harmonic_number = sum_harmonic_terms(0, row_count)
    if rng.random() < 0.5:
        size, remaining_mass = 1, rng.random() * harmonic_number - 1.0
        while remaining_mass > 0.0 and size < row_count:  # a column has m ones with probability in proportion to 1/m
            size += 1
            remaining_mass -= 1.0 / size
        remaining_ones = size
        for n in range(row_count):
            z[used, n] = rng.random() * (row_count - n) < remaining_ones
            remaining_ones -= z[used, n]
        if accept_proposal(
            rng, math.log(alpha * harmonic_number / (used + 1)) + likelihood.compute_log_evidence(cells, z[used])
        ):
            likelihood.sample_column_weights(rng, cells, z[used], weights[used])
            insert_column(rng, columns, size)
        else:
            fill_zeros(z[used])
    elif used:
        k = sample_index(rng, used)
        likelihood.add_column(cells, z[k], weights[k], -1.0)
        if accept_proposal(
            rng, math.log(used / (alpha * harmonic_number)) - likelihood.compute_log_evidence(cells, z[k])
        ):
            delete_column(columns, k)
        else:
            likelihood.add_column(cells, z[k], weights[k], 1.0)
