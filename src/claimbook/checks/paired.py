"""Estimate the mean difference of a fixed set of paired outcomes."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from claimbook.checks import intervals
from claimbook.checks.dependence import MIN_EFFECTIVE_SIZE, estimate_variance_inflation, is_sorted_or_grouped
from claimbook.checks.estimates import Estimate, require_array
from claimbook.checks.moments import Moments
from claimbook.checks.targets import Interval, require_number, require_probability

MIN_STUDENT_COUNT = 10
"""With fewer pairs, the exact sign-flip test replaces Student's."""
# With fewer differences than this outside a majority of ties, the sample variance is unreliable.
_MIN_UNTIED_COUNT = 30
_MIN_NONZERO_COUNT = 8
# The share of `level` for the rate of untied pairs. The rest is for their mean, which alone determines the sign.
_TIE_RATE_LEVEL_SHARE = 0.25


def estimate_paired_mean(
    a: ArrayLike, b: ArrayLike, *, level: float, test_fraction: float | None, bounds: Interval | None
) -> Estimate:
    """Estimate the mean of `a - b` by the method that suits the outcomes. `Run.paired` documents the arguments.

    Raises:
        TypeError: If the outcomes are not real numbers or booleans.
        ValueError: If they are not two finite vectors of equal length, or lie outside `bounds`.
    """
    pairs = _stack_pairs(a, b, bounds)
    differences = pairs[:, 0] - pairs[:, 1]
    mean, pair_count = require_number("the mean", differences.mean()), len(differences)
    rounding_error = 4 * float(np.spacing(np.abs(pairs).max()))
    is_binary = bool(np.isin(pairs, (0, 1)).all()) and (bounds is None or bounds == (0, 1))
    inflation = 1.0 if is_sorted_or_grouped(pairs) else estimate_variance_inflation(differences)
    is_independent = test_fraction is None and inflation == 1

    if is_independent and is_binary:
        interval = _compute_tied_interval(differences, 0.0, 0.0, level)
        return Estimate(mean, interval, pair_count, "exact binomial on discordant pairs", False)
    if is_independent and bounds:
        span = bounds.high - bounds.low
        interval = intervals.compute_bounded_interval(Moments.from_values(differences), level, Interval(-span, span))
        return Estimate(mean, interval, pair_count, "bounded", False)

    overlap, method, note = 0.0, "paired t", ""
    if test_fraction is not None:
        overlap, method = test_fraction / (1 - require_probability("test_fraction", test_fraction)), "Nadeau–Bengio t"
    if np.ptp(differences) <= rounding_error:
        note = "Every difference was the same, which says nothing of their spread. If it is exact, use run.value."
        return Estimate(mean, Interval(), pair_count, method, True, note)
    if is_independent and pair_count < MIN_STUDENT_COUNT:
        interval = _compute_sign_flip_interval(differences, level)
        if interval == Interval():
            required_count = min(math.ceil(math.log2(2 / level)), MIN_STUDENT_COUNT)
            note = f"{pair_count} pairs cannot decide anything at level={level:g}; that needs {required_count}."
        return Estimate(mean, interval, pair_count, "exact sign-flip", True, note)
    if inflation > 1:
        note = f"Successive pairs are correlated, so the {pair_count:,} are equivalent to about "
        note += f"{pair_count / inflation:,.0f} independent ones."
        if pair_count / inflation < MIN_EFFECTIVE_SIZE and inflation > 2:
            note += " That is too few. If their order has no meaning, shuffle them."
            return Estimate(mean, Interval(), pair_count, method, True, note)

    interval = _compute_student_interval(differences, level, overlap=overlap, inflation=inflation)
    median = float(np.sort(differences)[pair_count // 2])
    untied_count = int((np.abs(differences - median) > rounding_error).sum())
    if untied_count < _MIN_UNTIED_COUNT and 2 * untied_count <= pair_count:
        interval = interval.include_interval(_compute_tied_interval(differences, median, rounding_error, level))
        method += " with exact binomial on ties"
        if abs(median) <= rounding_error and untied_count < _MIN_NONZERO_COUNT:
            note = (
                f"Only {untied_count} of {pair_count:,} pairs differ, which is too few to show how large a difference"
            )
            return Estimate(mean, Interval(), pair_count, method, True, f"{note} can be. Give bounds=.")
    return Estimate(mean, interval, pair_count, method, True, note)


def _stack_pairs(a: ArrayLike, b: ArrayLike, bounds: Interval | None) -> NDArray[np.float64]:
    first, second = require_array("a", a), require_array("b", b)
    if first.ndim != 1 or first.shape != second.shape or len(first) < 2:
        shapes = f"{first.shape} and {second.shape}"
        raise ValueError(f"a and b must each have one number for each of two or more runs, not the shapes {shapes}")
    pairs = np.column_stack([first, second]).astype(np.float64)
    for extreme in (pairs.min(), pairs.max()):
        if bounds and not bounds.low <= extreme <= bounds.high:
            raise ValueError(f"an outcome of {extreme:g} lies outside bounds={tuple(bounds)}")
    return pairs


def _compute_student_interval(
    values: NDArray[np.float64], level: float, *, overlap: float = 0.0, inflation: float = 1.0
) -> Interval:
    """`overlap` is Nadeau and Bengio's ratio of test to training size, and `inflation` the autocorrelation time."""
    moments, effective_size = Moments.from_values(values), len(values) / inflation
    skewness = intervals.compute_skewness_bound(moments.compute_skewness_and_kurtosis()[0], len(values), level)
    return intervals.compute_student_interval(
        moments.mean,
        moments.standard_deviation * math.sqrt(1 / effective_size + overlap),
        max(effective_size - 1, 1),
        level,
        skewness=skewness / math.sqrt(effective_size),
    )


def _compute_sign_flip_interval(values: NDArray[np.float64], level: float) -> Interval:
    """Invert the sign-flip permutation test, which is exact for any symmetric distribution.

    The means of the 2ⁿ - 1 non-empty subsets split the line into 2ⁿ parts that contain the centre with equal
    probability (Hartigan's typical values).
    """
    rank = math.floor(level / 2 * 2 ** len(values))
    if not rank:
        return Interval()
    subsets = np.arange(1, 2 ** len(values))[:, None] >> np.arange(len(values)) & 1
    means = np.sort(subsets @ values / subsets.sum(axis=1))
    return Interval(float(means[rank - 1]), float(means[-rank]))


def _compute_tied_interval(
    differences: NDArray[np.float64], tied_value: float, rounding_error: float, level: float
) -> Interval:
    """Bound the mean as `tied_value` + P(untied) × E[difference - `tied_value` | untied].

    For binary outcomes both factors have exact binomial intervals, and the sign is that of McNemar's exact test.
    """
    residuals = differences[np.abs(differences - tied_value) > rounding_error] - tied_value
    # Each endpoint of the product depends on one endpoint of each factor, so the two levels add up.
    rate = intervals.compute_binomial_interval(len(residuals), len(differences), level * _TIE_RATE_LEVEL_SHARE)
    mean_level = level * (1 - _TIE_RATE_LEVEL_SHARE)
    magnitude = float(np.abs(residuals).max()) if len(residuals) else 1.0
    if (np.abs(residuals) >= magnitude - rounding_error).all():
        positive_rate = intervals.compute_binomial_interval(int((residuals > 0).sum()), len(residuals), mean_level)
        residual_mean = Interval(*(magnitude * (2 * endpoint - 1) for endpoint in positive_rate))
    elif len(residuals) < MIN_STUDENT_COUNT:
        low, high = _compute_sign_flip_interval(residuals, mean_level)
        residual_mean = Interval(max(low, -magnitude), min(high, magnitude))
    else:
        residual_mean = _compute_student_interval(residuals, mean_level)
    products = [rate_endpoint * mean_endpoint for rate_endpoint in rate for mean_endpoint in residual_mean]
    return Interval(tied_value + min(products), tied_value + max(products))
