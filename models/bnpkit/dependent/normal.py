"""The standard normal distribution, for compiled code."""

import math
from typing import Any

from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from bnpkit.features.distributions import compute_log_mills_ratio
from bnpkit.jit import jit, jit_no_alloc_fastmath
from bnpkit.numerics import LOG_2PI

# Above this, Φ rounds to 1.
CDF_SATURATION = 8.3


def _load_scipy_function(name: str) -> Any:
    """Return a SciPy function that is called by symbol. Calling it by address would make callers uncacheable."""
    add_symbol(f"bnpkit_{name}", get_cython_function_address("scipy.special.cython_special", name))
    return types.ExternalFunction(f"bnpkit_{name}", types.float64(types.float64, types.intc))


_ndtri, _ndtri_exp = _load_scipy_function("ndtri"), _load_scipy_function("ndtri_exp")


@jit_no_alloc_fastmath
def compute_normal_quantile(p: float) -> float:
    """Return Φ⁻¹(p)."""
    return float(_ndtri(p, 0))


@jit_no_alloc_fastmath
def compute_normal_quantile_of_log(log_p: float) -> float:
    """Return Φ⁻¹(exp(`log_p`)), even where the exponential underflows."""
    return float(_ndtri_exp(log_p, 0))


@jit_no_alloc_fastmath
def compute_normal_cdf(x: float) -> float:
    """Return Φ(x)."""
    return 0.5 * math.erfc(-x * math.sqrt(0.5))


@jit_no_alloc_fastmath
def compute_normal_log_cdf(x: float) -> float:
    """Return ln Φ(x), accurately in both tails."""
    if x > 0.0:
        return math.log1p(-compute_normal_cdf(-x))
    return math.log(compute_normal_cdf(x)) if x > -25.0 else compute_log_mills_ratio(x) - 0.5 * (x * x + LOG_2PI)


@jit
def compute_threshold(stick: float, variance: float) -> float:
    """Return the value that a centred Gaussian with `variance` is below with probability `stick`."""
    return math.sqrt(variance) * compute_normal_quantile(stick)
