"""The range in which a number is claimed to lie, and the comparison of an interval with that range."""

import math
import re
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import Any, NamedTuple

from claimbook.evidence.model import Decision

_PRINTED_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+|\d{1,3}(,\d{3})+\.\d+|\d{1,3}(,\d{3}){2,})([eE][+-]?[0-2]?\d{1,2})?"


class Interval(NamedTuple):
    """A closed interval. The default is the whole real line."""

    low: float = -math.inf
    high: float = math.inf

    @property
    def half_width(self) -> float:
        return (self.high - self.low) / 2

    def include_interval(self, other: "Interval") -> "Interval":
        """Return the smallest interval that contains both this one and `other`."""
        return Interval(min(self.low, other.low), max(self.high, other.high))


class Target(NamedTuple):
    """`equals ± within` includes its endpoints; `above` and `below` exclude theirs."""

    low: float
    high: float
    is_closed: bool

    def decide_interval(self, interval: Interval) -> Decision:
        """Return "holds" if `interval` is inside the target, "fails" if they are disjoint, else "inconclusive"."""
        low, high = interval
        if self.is_closed:
            is_inside, is_outside = self.low <= low and high <= self.high, high < self.low or low > self.high
        else:
            is_inside, is_outside = self.low < low and high < self.high, high <= self.low or low >= self.high
        return "holds" if is_inside else "fails" if is_outside else "inconclusive"


def require_number(label: str, value: Any) -> float:
    """Return `value` as a finite float. NaN compares false with everything, so it would look like a refutation.

    Args:
        label: The parameter's name, for error messages.

    Raises:
        TypeError: If `value` is not a real scalar.
        ValueError: If it is NaN or infinite.
    """
    if getattr(value, "ndim", 0) or not hasattr(value, "__float__") or isinstance(value, complex):
        raise TypeError(f"{label} must be one real number, not {type(value).__name__}")
    result = float(value)
    if not math.isfinite(result):
        raise ValueError(f"{label} is {'NaN' if math.isnan(result) else 'infinite'}")
    return result


def require_probability(label: str, value: Any) -> float:
    """Like `require_number`, and raise ValueError unless 0 < `value` < 1."""
    result = require_number(label, value)
    if not 0 < result < 1:
        raise ValueError(f"{label} must lie between 0 and 1, not {value}")
    return result


def parse_bounds(bounds: tuple[float, float] | None) -> Interval | None:
    """Convert the argument `bounds=` to an interval. Raise ValueError unless it is None or an increasing pair."""
    if bounds is None:
        return None
    endpoints = [require_number("each of bounds", endpoint) for endpoint in bounds]
    if len(endpoints) != 2 or endpoints[0] >= endpoints[1]:
        raise ValueError(f"bounds must be (minimum, maximum), not {bounds}")
    return Interval(*endpoints)


def make_target(
    equals: float | None, within: float | None, above: float | None, below: float | None, *, is_sampled: bool
) -> Target | None:
    """Build a target from a finding's keyword arguments, or return None if all of them are None.

    Args:
        is_sampled: Whether the number has sampling error, in which case `equals` requires `within`.

    Raises:
        ValueError: If the arguments conflict or describe an empty range.
    """
    if equals is not None:
        if above is not None or below is not None:
            raise ValueError("give either equals= and within=, or above= and below=")
        centre = require_number("equals", equals)
        margin = 0.0 if within is None else require_number("within", within)
        if margin < 0:
            raise ValueError(f"within must not be negative, not {within}")
        if is_sampled and not margin:
            raise ValueError("sampling cannot show exact equality. Give a positive tolerance with within=")
        # In binary floating point, 0.7 + 0.1 < 0.8.
        exact_centre, exact_margin = _to_fraction(centre), _to_fraction(margin)
        return Target(float(exact_centre - exact_margin), float(exact_centre + exact_margin), is_closed=True)
    if within is not None:
        raise ValueError("within= needs equals=")
    if above is None and below is None:
        return None
    low = -math.inf if above is None else require_number("above", above)
    high = math.inf if below is None else require_number("below", below)
    if low >= high:
        raise ValueError(f"no number is above {above} and below {below}")
    return Target(low, high, is_closed=False)


def decide_rational(x: Any, equals: Any, within: Any, above: Any, below: Any) -> Decision | None:
    """Compare `x` with its target without rounding to floats. Return None unless both are integers or fractions."""
    if not all(value is None or isinstance(value, Rational) for value in (x, equals, above, below)):
        return None
    exact_x = _to_fraction(x)
    if equals is not None:
        return "holds" if abs(exact_x - _to_fraction(equals)) <= _to_fraction(within or 0) else "fails"
    is_above = above is None or exact_x > _to_fraction(above)
    is_below = below is None or exact_x < _to_fraction(below)
    return "holds" if is_above and is_below else "fails"


def decide_printed(x: Any, printed: str) -> tuple[Target, Decision]:
    """Return the range of numbers that round to `printed`, and whether `x` is in it. A tie may round either way.

    Raises:
        TypeError: If `printed` is not a string.
        ValueError: If it is not an unambiguous decimal number.
    """
    if not isinstance(printed, str):
        raise TypeError(f'printed must be a string such as "0.110", which keeps trailing zeros, not {printed!r}')
    text = printed.strip().replace("−", "-")
    if not re.fullmatch(_PRINTED_NUMBER, text, re.ASCII):
        raise ValueError(f'printed must be a decimal number such as "1234.50" or "1.2e-3", not {printed!r}')
    decimal = Decimal(text.replace(",", ""))
    centre, margin = Fraction(decimal), Fraction(10) ** int(decimal.as_tuple().exponent) / 2
    target = Target(float(centre - margin), float(centre + margin), is_closed=True)
    return target, "holds" if abs(_to_fraction(x) - centre) <= margin else "fails"


def _to_fraction(value: Any) -> Fraction:
    """Convert a rational exactly, and a float by its shortest decimal representation."""
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    return Fraction(repr(float(value)))
