"""Arithmetic that several models share. It does not import numba, so that sampling from a prior starts quickly."""

import math
from numbers import Integral
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

LOG_2PI = math.log(2 * math.pi)


@overload
def harmonic(n: float) -> float: ...
@overload
def harmonic(n: NDArray[Any]) -> NDArray[np.float64]: ...
def harmonic(n: Any) -> Any:
    """Return the harmonic number H_n = 1 + 1/2 + … + 1/n, to machine precision.

    Args:
        n: An integer, a real number or an array. Only the last two import SciPy.
    """
    if not isinstance(n, Integral):
        from scipy.special import digamma

        return digamma(np.add(n, 1.0)) + np.euler_gamma
    if (n := int(n)) < 100:
        return math.fsum(1 / i for i in range(1, n + 1))
    return math.log(n) + np.euler_gamma + 1 / (2 * n) - 1 / (12 * n**2) + 1 / (120 * n**4) - 1 / (252 * n**6)


def compute_log_lomax(value: float) -> float:
    """Return the log density of log(`value`), where `value` has the Lomax density 1/(1 + value)², of median 1."""
    return math.log(value) - 2 * math.log1p(value)
