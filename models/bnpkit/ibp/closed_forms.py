"""Closed forms for the IBP and its truncations."""

import math

import numpy as np

from bnpkit.numerics import harmonic
from bnpkit.validation import Ints


def compute_log_density(alpha: float, row_count: int, sizes: Ints) -> float:
    """Return the IBP's log probability of a set of distinct columns with `sizes` ones."""
    column_terms = sum(math.lgamma(m) + math.lgamma(row_count - m + 1) for m in sizes.tolist())
    normalizer = len(sizes) * (math.log(alpha) - math.lgamma(row_count + 1)) - alpha * harmonic(row_count)
    return float(normalizer + column_terms)


def compute_occupied_probability(row_count: int, shape: float) -> float:
    """Return the probability that a column with a Beta(`shape`, 1) probability is not empty."""
    return -math.expm1(-np.log1p(shape / np.arange(1, row_count + 1)).sum())


def compute_required_stick_count(alpha: float, row_count: int, error: float) -> int:
    """Return the number of sticks beyond which `row_count` rows have at most `error` ones on average."""
    return max(1, math.ceil(math.log(row_count * alpha / error) / math.log1p(1 / alpha)))


def compute_expected_occupied_sticks(alpha: float, row_count: int, stick_count: int) -> float:
    """Return the expected number of occupied columns among the `stick_count` longest sticks.

    −log(stick) is a Poisson process of rate `alpha`. A point is kept if fewer than `stick_count` points precede it.
    """
    from scipy.integrate import quad
    from scipy.special import gammaincc

    def compute_integrand(t: float) -> float:
        return float(-math.expm1(row_count * math.log(-math.expm1(-t))) * gammaincc(stick_count, alpha * t))

    upper_limit = min(math.log(row_count) + 40, (stick_count + 10 * math.sqrt(stick_count) + 40) / alpha)
    return alpha * float(quad(compute_integrand, 0, upper_limit, limit=200)[0])
