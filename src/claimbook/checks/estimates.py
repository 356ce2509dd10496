"""The result type of the statistical methods, and validation of the arrays that they take."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from claimbook.checks.targets import Interval


class Estimate(NamedTuple):
    """A point estimate with its confidence interval."""

    value: float
    interval: Interval
    draw_count: int
    method: str
    is_approximate: bool
    note: str = ""


def require_array(label: str, values: ArrayLike) -> NDArray[np.generic]:
    """Return `values` as an array of finite real numbers or booleans.

    Args:
        label: The parameter's name, for error messages.

    Raises:
        TypeError: If the array has another dtype.
        ValueError: If a value is masked, NaN or infinite.
    """
    if hasattr(values, "_mask") and np.ma.is_masked(values):
        raise ValueError(f"{label} has masked values")
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{label} must give real numbers or booleans, not {array.dtype}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{label} gave {'NaN' if np.isnan(array).any() else 'an infinite value'}")
    return array
