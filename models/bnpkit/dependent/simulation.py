"""Exact draws from the dependent IBP's prior.

The sticks are a Poisson process of intensity α/b. Those above 1/R, for R entries in a column, are drawn one by one.
The infinitely many below are thinned: pairs of a stick and an entry that it turns on arrive at the finite rate αR·db,
and a column with m ones, which arrives m times too often, is kept with probability 1/m. Nothing is truncated.
"""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.dependent.normal import compute_normal_cdf, compute_threshold
from bnpkit.features.distributions import sample_normal_excess
from bnpkit.features.linalg import add_scaled
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.validation import Bools, Floats, Ints


@jit_no_alloc_fastmath
def add_sampled_path(rng: Generator, basis: Floats, first: int, last: int, values: Floats) -> None:
    """Add to `values[first:last]` a draw of the process that gives the rows of `basis` standard normal weights."""
    for j in range(len(basis)):
        add_scaled(values[first:last], rng.standard_normal(), basis[j, first:last])


@jit_fastmath
def sample_columns(
    rng: Generator,
    sticks: Floats,
    shared: Floats,
    own: Floats,
    noise: float,
    variance: float,
    starts: Ints,
    is_thinned: bool,
) -> Bools:
    """Sample sticks × rows from the bases of the two processes. Item i has rows `starts[i]` to `starts[i + 1]` − 1.

    `noise` is the standard deviation of the white part, and `variance` that of the whole. With `is_thinned`, each
    column is drawn given that a random entry is on, and is cleared unless the thinning keeps it.
    """
    row_count = starts[-1]
    z = np.empty((sticks.size, row_count), dtype=np.bool_)
    h = np.empty(row_count)
    for k in range(sticks.size):
        for row in range(row_count):
            h[row] = noise * rng.standard_normal()
        add_sampled_path(rng, shared, starts[0], row_count, h)
        for item in range(len(starts) - 1):
            add_sampled_path(rng, own, starts[item], starts[item + 1], h)
        if is_thinned:
            value = compute_threshold(sticks[k] * (1.0 - rng.random()), variance)
            _condition_path(h, int(rng.random() * row_count), value, shared, own, variance, starts)
        level, ones = compute_threshold(sticks[k], variance), 0
        for row in range(row_count):
            z[k, row] = h[row] < level
            ones += z[k, row]
        if is_thinned and rng.random() * ones >= 1.0:
            for row in range(row_count):
                z[k, row] = False
    return z


@jit_no_alloc_fastmath
def _condition_path(
    h: Floats, row: int, value: float, shared: Floats, own: Floats, variance: float, starts: Ints
) -> None:
    """Turn a draw of the process into a draw given its value in one row, by kriging."""
    shift, item = (value - h[row]) / variance, 0
    while starts[item + 1] <= row:
        item += 1
    first, last = starts[item], starts[item + 1]
    for j in range(len(shared)):
        add_scaled(h, shift * shared[j, row], shared[j])
    for j in range(len(own)):
        add_scaled(h[first:last], shift * own[j, row], own[j, first:last])
    h[row] = value


@jit_fastmath
def sample_column_counts(rng: Generator, alpha: float, shared_variance: float, row_count: int, counts: Ints) -> None:
    """Add to each row of `counts` one draw's numbers of columns of Z(t) with 1, 2, …, `row_count` ones.

    If `counts` has one column, it gets their total.
    """
    for draw in range(len(counts)):
        _count_common_columns(rng, alpha, shared_variance, row_count, counts[draw])
        _count_rare_columns(rng, alpha, shared_variance, row_count, counts[draw])


@jit_no_alloc_fastmath
def _count_common_columns(rng: Generator, alpha: float, shared_variance: float, row_count: int, counts: Ints) -> None:
    log_stick, min_log_stick = -rng.standard_exponential() / alpha, -math.log(row_count)
    while log_stick > min_log_stick:
        level = compute_threshold(math.exp(log_stick), 1.0 + shared_variance)
        if shared_variance > 0.0:
            level -= math.sqrt(shared_variance) * rng.standard_normal()
        ones = (
            int(_sample_any_below(rng, level, row_count))
            if len(counts) == 1
            else _sample_count_below(rng, level, row_count)
        )
        if ones:
            counts[ones - 1] += 1
        log_stick -= rng.standard_exponential() / alpha


@jit_no_alloc_fastmath
def _count_rare_columns(rng: Generator, alpha: float, shared_variance: float, row_count: int, counts: Ints) -> None:
    variance = 1.0 + shared_variance
    shared_fraction, deviation, arrival = shared_variance / variance, math.sqrt(variance), rng.standard_exponential()
    while arrival < alpha:
        level = compute_threshold(arrival / (alpha * row_count), variance)
        if shared_variance > 0.0:  # the shared process, given the one entry that is known to be on
            known_value = level - deviation * sample_normal_excess(rng, -level / deviation)
            level -= shared_fraction * known_value + math.sqrt(shared_fraction) * rng.standard_normal()
        preceding_count = int(rng.random() * row_count)  # of m ones, a given one comes first with probability 1/m
        other_count = 0 if len(counts) == 1 else _sample_count_below(rng, level, row_count - 1 - preceding_count)
        counts[other_count] += not _sample_any_below(rng, level, preceding_count)
        arrival += rng.standard_exponential()


@jit_no_alloc_fastmath
def _sample_count_below(rng: Generator, level: float, row_count: int) -> int:
    """Sample how many of `row_count` standard normals are below `level`."""
    ones = 0
    for _ in range(row_count):
        ones += rng.standard_normal() < level
    return ones


@jit_no_alloc_fastmath
def _sample_any_below(rng: Generator, level: float, row_count: int) -> bool:
    """Sample whether any of `row_count` standard normals is below `level`, from one uniform."""
    return rng.random() >= compute_normal_cdf(-level) ** row_count
