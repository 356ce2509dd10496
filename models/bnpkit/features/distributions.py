"""Compiled draws from, and tail functions of, the scalar distributions that the feature samplers use."""

import math

from numpy.random import Generator

from bnpkit.jit import jit_no_alloc_fastmath
from bnpkit.numerics import LOG_2PI


@jit_no_alloc_fastmath
def sample_index(rng: Generator, size: int) -> int:
    """Sample a uniform index below `size`. This compiles and runs much faster than `rng.integers`."""
    return int(rng.random() * size)


@jit_no_alloc_fastmath
def sample_bernoulli_logit(rng: Generator, log_odds: float) -> bool:
    """Sample a Bernoulli variable with the given `log_odds`, which may be infinite."""
    if abs(log_odds) > 37.0:  # beyond what a 53-bit uniform can resolve
        return log_odds > 0.0
    return rng.random() * (1.0 + math.exp(-log_odds)) < 1.0


@jit_no_alloc_fastmath
def sample_probability(rng: Generator, successes: float, failures: float) -> float:
    """Sample from Beta(1 + `successes`, `failures`)."""
    numerator = rng.standard_gamma(1.0 + successes)
    return numerator / (numerator + rng.standard_gamma(failures))


@jit_no_alloc_fastmath
def sample_standard_deviation(rng: Generator, rate: float, count: float, sum_of_squares: float) -> float:
    """Sample a standard deviation given `count` centred normals and a Gamma(1, `rate`) prior on the precision."""
    return math.sqrt((rate + 0.5 * sum_of_squares) / rng.standard_gamma(1.0 + 0.5 * count))


@jit_no_alloc_fastmath
def sample_normal_excess(rng: Generator, lower_bound: float) -> float:
    """Sample X − `lower_bound` for a standard normal X truncated to X > `lower_bound` (Robert 1995)."""
    if lower_bound < 0.0:
        while True:
            excess = rng.standard_normal() - lower_bound
            if excess > 0.0:
                return excess
    gap = 2.0 / (lower_bound + math.sqrt(lower_bound * lower_bound + 4.0))
    while True:
        excess = rng.standard_exponential() / (lower_bound + gap)
        if rng.standard_exponential() >= 0.5 * (excess - gap) * (excess - gap):
            return excess


@jit_no_alloc_fastmath
def compute_log_mills_ratio(t: float) -> float:
    """Return log(Φ(t) / φ(t)), accurately even in the left tail, where both underflow."""
    if t > -25.0:
        return math.log(0.5 * math.erfc(-t / math.sqrt(2.0))) + 0.5 * (t * t + LOG_2PI)
    u = 1.0 / (t * t)
    return math.log((1.0 - u * (1.0 - 3.0 * u * (1.0 - 5.0 * u * (1.0 - 7.0 * u)))) / -t)


@jit_no_alloc_fastmath
def compute_softplus(x: float) -> float:
    """Return log(1 + exp(x)) without overflow."""
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))
