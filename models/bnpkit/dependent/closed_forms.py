"""Closed forms for the dependent IBP, with each item's own variance taken as 1."""

import math

import numpy as np
from scipy.special import betaln, log_ndtr, ndtri, owens_t

from bnpkit import validation
from bnpkit.numerics import LOG_2PI
from bnpkit.validation import Floats


def compute_expected_columns(min_ones: Floats, row_count: int, shared_variance: float) -> Floats:
    """Return, for each m in `min_ones`, the expected number of columns of Z(t) with m or more ones, for α = 1.

    A column has m ones or more when its stick exceeds Φ(M), where M is the m-th least of its standardised Gaussians.
    Sticks above b number −ln b on average, so this is E[−ln Φ(M)]: an integral over the shared value (Gauss–Hermite)
    and the m-th least of the items' own values (trapezoid rule, on a grid finer than that order statistic's spread).
    """
    step = min(0.02, 0.5 / math.sqrt(min_ones.max()))
    own = np.arange(-13.0, 10.0, step)
    shared, weights = np.polynomial.hermite_e.hermegauss(80)
    standardised = (own[:, None] + math.sqrt(shared_variance) * shared) / math.sqrt(1 + shared_variance)
    expected_sticks = -log_ndtr(standardised) @ (weights / weights.sum())
    m = min_ones[:, None]
    log_density = (m - 1) * log_ndtr(own) + (row_count - m) * log_ndtr(-own) - betaln(m, row_count - m + 1)
    return np.asarray(np.exp(log_density - 0.5 * (own**2 + LOG_2PI)) @ expected_sticks * step)


def keep_probability(stick: float, correlation: float) -> float:
    """Return P(one entry is on | another is on), which is Φ₂(c, c; r)/b with c = Φ⁻¹(b), by Owen's T function.

    Args:
        stick: The feature's prevalence b.
        correlation: The correlation r of the two entries' Gaussians.

    Raises:
        ValueError: If `stick` is outside (0, 1], or `correlation` is outside [0, 1].
    """
    stick = validation.require_probability("stick", stick, zero=False)
    correlation = validation.require_probability("correlation", float(correlation))
    return 1 - 2 * float(owens_t(ndtri(stick), math.sqrt((1 - correlation) / (1 + correlation)))) / stick
