"""Array types and argument validation.

Each validator takes the argument's `name` and `value`, and returns the value in the type that compiled code expects.
It raises TypeError for a wrong type and ValueError for a wrong value, with a message that names the argument.
"""

import math
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | None"

T = TypeVar("T")

# Sums of squares of larger values overflow.
MAX_ABS_VALUE = 1e100


def require_finite(name: str, value: object) -> float:
    """Return `value` as a float, if it is a finite real number."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, got {value}")
    return float(value)


def require_positive(name: str, value: object) -> float:
    """Return `value` as a float, if it is finite and greater than zero."""
    if (number := require_finite(name, value)) <= 0:
        raise ValueError(f"{name} must be positive, got {value}")
    return number


def require_non_negative(name: str, value: object) -> float:
    """Return `value` as a float, if it is finite and at least zero."""
    if (number := require_finite(name, value)) < 0:
        raise ValueError(f"{name} must not be negative, got {value}")
    return number


def require_probability(name: str, value: object, *, zero: bool = True, one: bool = True) -> float:
    """Return `value` as a float, if it lies between 0 and 1. `zero` and `one` allow each endpoint."""
    number = require_finite(name, value)
    if not (0 < number < 1 or (zero and number == 0) or (one and number == 1)):
        raise ValueError(f"{name} must lie in {'[' if zero else '('}0, 1{']' if one else ')'}, got {value}")
    return number


def require_integer(name: str, value: object, *, minimum: int = 1, maximum: int | None = None) -> int:
    """Return `value` as an int, if it is an integer from `minimum` to `maximum` inclusive."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if (number := int(value)) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {number}")
    if maximum is not None and number > maximum:
        raise ValueError(f"{name} must be at most {maximum:,}, got {number:,}")
    return number


def require_choice(name: str, value: T, choices: Collection[T]) -> T:
    """Return `value`, if it is in `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def require_value(name: str, value: T | None) -> T:
    """Return `value`, if it is not None. For parameters that only `fit` can learn."""
    if value is None:
        raise ValueError(f"{name} is None, which only `fit` allows (it learns the value); pass a value for {name}")
    return value


def validate_fields(instance: object, **validators: Callable[[str, Any], object]) -> None:
    """Replace each named field of a frozen dataclass, unless it is None, by the result of its validator."""
    for name, validate in validators.items():
        if (value := getattr(instance, name)) is not None:
            object.__setattr__(instance, name, validate(name, value))


def create_rng(rng: Seed) -> np.random.Generator:
    """Return a Generator for a seed, a Generator (returned unchanged) or None (entropy from the operating system)."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be a non-negative integer or a numpy Generator, got {rng!r}") from None


def to_float_array(name: str, values: ArrayLike) -> Floats:
    """Return a C-ordered float64 copy of `values`, with NaN for masked entries. Any shape and value is allowed."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("it contains complex numbers")
        if isinstance(values, np.ma.MaskedArray):
            values = np.where(np.ma.getmaskarray(values), np.nan, values.data)
        return np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be a dense array of real numbers: {error}") from None


def require_all(name: str, values: NDArray[Any], is_valid: Bools, rule: str) -> None:
    """Raise ValueError("`name` must `rule`, but …") for the first entry of `values` at which `is_valid` is false."""
    if not is_valid.all():
        index = np.unravel_index(np.argmin(is_valid), is_valid.shape)
        raise ValueError(f"{name} must {rule}, but {name}[{', '.join(map(str, index))}] is {values[index]}")


def require_array(name: str, values: ArrayLike, *, ndim: int | tuple[int, ...], missing: bool = False) -> Floats:
    """Return a float64 copy of `values`, if it is non-empty and finite with `ndim` axes. `missing` allows NaN."""
    array = to_float_array(name, values)
    allowed_ndims = (ndim,) if isinstance(ndim, int) else ndim
    if array.ndim not in allowed_ndims:
        raise ValueError(f"{name} must be {' or '.join(map(str, allowed_ndims))}-dimensional, got shape {array.shape}")
    if array.size == 0:
        raise ValueError(f"{name} must not be empty, got shape {array.shape}")
    is_missing = np.isnan(array) & missing
    require_all(name, array, np.isfinite(array) | is_missing, "be finite" + " (NaN marks a missing value)" * missing)
    require_all(name, array, (np.abs(array) <= MAX_ABS_VALUE) | is_missing, f"be at most {MAX_ABS_VALUE:g} in size")
    return array


def require_observations(name: str, values: ArrayLike, *, ndim: int | tuple[int, ...] = 2) -> Floats:
    """As `require_array` with `missing=True`, and require at least one entry that is not NaN."""
    array = require_array(name, values, ndim=ndim, missing=True)
    if np.isnan(array).all():
        raise ValueError(f"{name} must hold at least one observed value, but every entry is NaN")
    return array


def require_binary_matrix(name: str, values: ArrayLike) -> Bools:
    """Return `values` as a boolean matrix, if it contains only 0 and 1. It may have no columns."""
    array = to_float_array(name, values)
    if array.ndim != 2:
        raise ValueError(f"{name} must be 2-dimensional, got shape {array.shape}")
    require_all(name, array, (array == 0) | (array == 1), "hold only 0 and 1")
    return array.astype(np.bool_)
