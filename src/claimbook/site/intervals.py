"""Format a finding's interval and target, and lay them out on one axis."""

from typing import Any, NamedTuple

from claimbook.site.filters import format_number

_MARGIN = 10
# Labels closer than this, in percent of the axis, would overlap on a phone.
_MIN_LABEL_DISTANCE = 26


class IntervalPlot(NamedTuple):
    """Positions in percent of the axis. An unbounded end is at 0 or 100."""

    estimate: float
    low: float
    high: float
    target_low: float
    target_high: float
    labels: list[tuple[float, str]]


def lay_out_interval(finding: dict[str, Any]) -> IntervalPlot | None:
    """Return the plot of `finding`, or None if it has no estimate or no target."""
    values = [finding[key] for key in ("estimate", "low", "high", "target_low", "target_high")]
    if values[0] is None or values[3:] == [None, None]:
        return None
    # Halved, so that the span between the largest floats does not overflow.
    halves = [value / 2 for value in values if value is not None]
    minimum, span = min(halves), max(halves) - min(halves)

    def get_position(value: float | None, default: float) -> float:
        if value is None:
            return default
        return round(_MARGIN + (100 - 2 * _MARGIN) * ((value / 2 - minimum) / span), 2) if span else 50

    estimate, low, high, start, end = map(get_position, values, (50, 0, 100, 0, 100))
    texts = _format_target_bounds(finding)
    labels = [(position, text) for position, text in zip((start, end), texts, strict=True) if text]
    if len(labels) == 2 and (end - start < _MIN_LABEL_DISTANCE or texts[0] == texts[1]):
        labels = [(round(min(max((start + end) / 2, 18), 82), 2), " to ".join(dict.fromkeys(texts)))]
    return IntervalPlot(estimate, low, high, start, end, labels)


def _format_target_bounds(finding: dict[str, Any]) -> list[str]:
    """Format both bounds. If six digits cannot distinguish them, use the centre and half-width instead."""
    bounds = ["" if end is None else format_number(end) for end in (finding["target_low"], finding["target_high"])]
    return [format_target(finding)] * 2 if bounds[0] == bounds[1] else bounds


def format_target(finding: dict[str, Any]) -> str:
    """Format the target of `finding`. Return "" if it has none."""
    low, high = finding["target_low"], finding["target_high"]
    if low is None or high is None:
        return (
            f"above {format_number(low)}"
            if low is not None
            else f"below {format_number(high)}"
            if high is not None
            else ""
        )
    half_width = float(f"{high / 2 - low / 2:.3g}")
    centre = format_number(0 if abs(low / 2 + high / 2) < half_width * 1e-12 else low / 2 + high / 2)
    return f"{centre} ± {format_number(half_width)}" if half_width else centre


def format_interval(low: float | None, high: float | None) -> str:
    """Format the interval from `low` to `high`, where None is unbounded. Return "" if they are equal."""
    if low == high:
        return "" if low is not None else "unbounded"
    width = high - low if low is not None and high is not None else 0
    return (
        f"{'−∞' if low is None else format_number(low, width)} to {'∞' if high is None else format_number(high, width)}"
    )


def format_estimate(estimate: float, low: float | None, high: float | None) -> str:
    """Format `estimate` to the precision that the interval from `low` to `high` justifies."""
    return format_number(estimate, high - low if low is not None and high is not None else 0)
