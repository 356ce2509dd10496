"""Closed forms for the correlated priors."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bnpkit import validation
from bnpkit.validation import Bools, Floats


def compute_expected_poisson_harmonic(mean: float) -> float:
    """Return E[H_L] for L ~ Poisson(`mean`), which is the entire exponential integral Ein(mean)."""
    from scipy.special import exp1

    if mean < 1e-3:  # where the three terms below would cancel
        return mean - mean**2 / 4 + mean**3 / 18 - mean**4 / 96
    return float(np.euler_gamma + math.log(mean) + exp1(mean))


def compute_expected_crp_harmonic(alpha: float, n: int) -> float:
    """Return E[H_L] for the CRP's number of clusters L, as the integral of (1 − E[s^L])/(1 − s) over (0, 1)."""
    from scipy.integrate import quad
    from scipy.special import betaln

    def compute_integrand(t: float) -> float:  # in t = −log(1 − s), since the mass gathers near s = 1
        return -math.expm1(betaln(alpha, n) - betaln(-alpha * math.expm1(-t), n))

    return float(quad(compute_integrand, 0, 30 + math.log(n), limit=200, epsabs=1e-8)[0])


def compute_unvetoed_rate(alpha_c: float, veto: float) -> float:
    """Return a row's expected feature count per unit of alpha_m. Carriers and vetoers of a stick are Poisson."""
    from scipy.integrate import quad

    return float(quad(lambda b: -math.expm1(-alpha_c * b) * math.exp(-alpha_c * veto * (1 - b)) / b, 0, 1)[0])


def feature_covariance(chances: ArrayLike, links: ArrayLike) -> Floats:
    """Return the covariance matrix of a row's features. Without vetoes, no entry is negative.

    Args:
        chances: The independent probability that the row is in each category.
        links: Categories × features, with 1 where a category carries a feature and −1 where it vetoes it.

    Raises:
        ValueError: If a value is out of range, or the shapes do not match.
    """
    chances = validation.require_array("chances", chances, ndim=1)
    links = validation.require_array("links", links, ndim=2)
    validation.require_all("chances", chances, (chances >= 0) & (chances <= 1), "lie in [0, 1]")
    validation.require_all("links", links, np.isin(links, (-1, 0, 1)), "hold only -1, 0 and 1")
    if len(links) != len(chances):
        raise ValueError(f"links must have one row for each of the {len(chances)} chances, got shape {links.shape}")

    def compute_absence_probability(categories: validation.Bools) -> Floats:
        return np.asarray(np.where(categories, 1 - chances[:, None, None], 1.0).prod(axis=0))

    first, second = links[:, :, None] > 0, links[:, None, :] > 0
    vetoes = (links[:, :, None] < 0) | (links[:, None, :] < 0)
    joint = (
        compute_absence_probability(vetoes)
        - compute_absence_probability(vetoes | first)
        - compute_absence_probability(vetoes | second)
        + compute_absence_probability(vetoes | first | second)
    )
    return np.asarray(joint - np.outer(joint.diagonal(), joint.diagonal()))


def compute_log_noisy_or(members: NDArray[Any], carried: Bools, z: NDArray[Any], q: float) -> float:
    """Return log p(Z | C, M) under the noisy-or, for a `z` of non-zero probability."""
    if q == 0:
        return 0.0
    parents = carried.T.astype(np.float64) @ members
    return float(parents[z == 0].sum() * np.log(q) + np.log1p(-(q ** parents[z == 1])).sum())
