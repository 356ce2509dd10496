"""Compiled arithmetic and random choices that the samplers of several models share."""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.jit import jit, jit_inline, jit_no_alloc, jit_no_alloc_fastmath
from bnpkit.validation import Floats


@jit
def sample_categorical(rng: Generator, weights: Floats, size: int) -> int:
    """Sample an index below `size` in proportion to `weights`, which need not be normalised."""
    total = 0.0
    for k in range(size):
        total += weights[k]
    remaining = rng.random() * total
    index = 0
    for k in range(size):
        if weights[k] > 0.0:  # rounding must never select an index of weight zero
            index = k
            remaining -= weights[k]
            if remaining < 0.0:
                break
    return index


@jit
def sample_log_categorical(rng: Generator, log_weights: Floats, size: int) -> int:
    """Sample an index below `size` in proportion to exp(`log_weights`). Overwrites `log_weights`."""
    max_log_weight = -np.inf
    for k in range(size):
        if log_weights[k] > max_log_weight:
            max_log_weight = log_weights[k]
    for k in range(size):
        log_weights[k] = math.exp(log_weights[k] - max_log_weight)
    return sample_categorical(rng, log_weights, size)


@jit
def accept_proposal(rng: Generator, log_ratio: float) -> bool:
    """Make the Metropolis–Hastings decision for `log_ratio`. A NaN ratio is rejected."""
    return log_ratio >= 0.0 or math.log(rng.random()) < log_ratio


@jit_no_alloc
def sample_step(rng: Generator) -> float:
    """Sample a symmetric step whose scale is log-uniform from 0.02 to 2, so that a Metropolis move needs no tuning."""
    return rng.standard_normal() * 2.0 * math.exp(-4.6 * rng.random())


@jit_no_alloc_fastmath
def sum_harmonic_terms(low: int, high: int) -> float:
    """Return H_high − H_low, the sum of 1/i for `low` < i ≤ `high`."""
    total = 0.0
    for i in range(low + 1, high + 1):
        total += 1.0 / i
    return total


@jit_inline
def vectorized_log(x: float) -> float:
    """Return log(x) to within a few ULP, for a positive normal `x`.

    A loop that calls `math.log` cannot be vectorised. This function is plain arithmetic, so a loop over it can.
    """
    bits = np.float64(x).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # the bits of √½, so that the mantissa lies between √½ and √2
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    # log(mantissa) = 2 artanh(s). The series is split in two for instruction-level parallelism.
    low = 1.0 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7)))
    high = 1 / 9 + z * (1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17 + z * (1 / 19)))))
    return exponent * math.log(2.0) + 2.0 * s * (low + (z * z) * (z * z) * high)
