"""Decide whether a number in prose agrees with the value that a check computed."""

import math
import re
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from claimbook.manuscripts.notation import Number, parse_number

# Far below any digit that people quote, and above the error of a few floating-point operations.
_RELATIVE_ERROR = Decimal("1e-14")
_INFINITY = Decimal("Infinity")
_HALF_DECADE = Decimal("3.1622776601683793")


class QuoteStatus(StrEnum):
    AGREES = "agrees"
    OFF = "off"
    INCONCLUSIVE = "inconclusive"
    STALE = "stale"
    ERROR = "error"
    GENERATED = "generated"


class QuoteRange(NamedTuple):
    """The closed interval of the values that a quote stands for. One end is infinite for an inequality."""

    low: float
    high: float


def parse_quote_range(text: str, tolerance: str, decimal_separator: str = ".") -> QuoteRange:
    """Return the values within half a unit of the last digit of `text`, or those that satisfy its inequality.

    Args:
        text: The quoted number.
        tolerance: "", or a margin such as `±0.03` that widens the range.
        decimal_separator: `.` or `,`.

    Raises:
        ValueError: If `text` is not a number, or `tolerance` is not a margin.
    """
    number = parse_number(text, decimal_separator)
    value, relation = number.value, number.relation
    error = abs(value) * _RELATIVE_ERROR
    if number.is_magnitude:
        low, high = sorted([value / _HALF_DECADE, value * _HALF_DECADE])
    elif relation in "=≈":
        low, high = value - number.half_unit - error, value + number.half_unit + error
    else:
        slack = error if relation in "≤≥" else -(error or Decimal("5e-324"))
        low, high = (-_INFINITY, value + slack) if relation in "<≤" else (value - slack, _INFINITY)
    if tolerance := tolerance.strip():
        margin = _parse_margin(tolerance, number, decimal_separator)
        low, high = low - margin, high + margin
    return QuoteRange(float(low), float(high))


def _parse_margin(tolerance: str, number: Number, decimal_separator: str) -> Decimal:
    if not (signed := re.fullmatch(r"\$?(?:±|\+/?-|\\pm)(.+)", tolerance)):
        raise ValueError(f'its title `{tolerance}` is not a tolerance. Write it as "±0.03"')
    margin = parse_number(signed[1], decimal_separator)
    return abs(margin.value) * (number.scale if margin.scale == 1 else 1)


def evaluate_quote(quoted: QuoteRange, low: float | None, high: float | None) -> QuoteStatus:
    """Compare the range `quoted` with the computed interval from `low` to `high`. None is an unbounded end."""
    computed_low = -math.inf if low is None else low
    computed_high = math.inf if high is None else high
    if computed_low > quoted.high or computed_high < quoted.low:
        return QuoteStatus.OFF
    quoted_width = quoted.high - quoted.low
    if quoted_width == math.inf:
        is_decided = quoted.low <= computed_low and computed_high <= quoted.high
    else:
        is_decided = computed_high - computed_low <= quoted_width
    return QuoteStatus.AGREES if is_decided else QuoteStatus.INCONCLUSIVE


def explain_notation_mismatch(quoted: QuoteRange, estimate: float) -> str:
    """Return advice if `estimate` is in the range `quoted` but for a percent sign or a minus sign, or else ""."""
    for factor, advice in (
        (100, "For a percentage, put the percent sign inside the tie."),
        (0.01, "The value is a percentage already, so put the percent sign after the tie."),
        (-1, "Only the sign differs. A minus sign belongs inside the tie."),
    ):
        if math.isfinite(quoted.high - quoted.low) and quoted.low <= estimate * factor <= quoted.high:
            return advice
    return ""
