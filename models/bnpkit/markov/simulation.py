"""Exact draws from the Markov IBP prior, by the predictive rules in `closed_forms`."""

import numpy as np
from numpy.random import Generator

from bnpkit.jit import jit_fastmath
from bnpkit.validation import Bools, Ints


@jit_fastmath
def sample_new_chains(rng: Generator, past_steps: int, steps: int, alpha: float, gamma: float, delta: float) -> Bools:
    """Sample steps × chains, for the chains that first turn on in the `steps` after `past_steps`.

    Step t starts Poisson(α/t) chains. Every older chain moves by the means of its two Beta distributions.
    """
    birth_counts = np.empty(steps, dtype=np.int64)
    total = 0
    for t in range(steps):
        birth_counts[t] = rng.poisson(alpha / (past_steps + t + 1))
        total += birth_counts[t]
    z = np.zeros((steps, total), dtype=np.bool_)
    k = 0
    for first_step in range(steps):
        for _ in range(birth_counts[first_step]):
            z[first_step, k] = True
            c00, c01, c10, c11 = past_steps + first_step, 1, 0, 0
            for t in range(first_step + 1, steps):
                if z[t - 1, k]:
                    is_on = rng.random() * (gamma + delta + c11 + c10) < gamma + c11
                    c11, c10 = c11 + is_on, c10 + 1 - is_on
                else:
                    is_on = rng.random() * (c01 + c00 + 1) < c01
                    c01, c00 = c01 + is_on, c00 + 1 - is_on
                z[t, k] = is_on
            k += 1
    return z


@jit_fastmath
def sample_summaries(
    rng: Generator, steps: int, draw_count: int, alpha: float, gamma: float, delta: float
) -> tuple[Ints, Ints]:
    """Return the number of chains in each draw, and the number that are on at each step."""
    totals = np.empty(draw_count, dtype=np.int64)
    active_counts = np.zeros((draw_count, steps), dtype=np.int64)
    for i in range(draw_count):
        z = sample_new_chains(rng, 0, steps, alpha, gamma, delta)
        totals[i] = z.shape[1]
        for t in range(steps):
            for k in range(z.shape[1]):
                active_counts[i, t] += z[t, k]
    return totals, active_counts
