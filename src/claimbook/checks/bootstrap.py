"""Estimate a statistic of a fixed sample, with SciPy's bias-corrected and accelerated (BCa) bootstrap."""

import math
import warnings
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from claimbook.checks.dependence import MIN_EFFECTIVE_SIZE, estimate_variance_inflation, is_sorted_or_grouped
from claimbook.checks.estimates import Estimate, require_array
from claimbook.checks.intervals import compute_skewness_bound, compute_student_interval
from claimbook.checks.moments import Moments
from claimbook.checks.targets import Interval, require_number

MIN_OBSERVATION_COUNT = 10
MAX_OBSERVATION_COUNT = 50_000
"""BCa's jackknife evaluates the statistic once for each observation, so its cost is quadratic."""
MIN_LEVEL = 1e-4
_MIN_RESAMPLE_COUNT = 9999
_RESAMPLES_PER_TAIL = 25
_MAX_BATCH_ELEMENTS = 2**20
_METHOD = "BCa bootstrap"


def estimate_statistic(data: Any, statistic: Callable[..., Any], rng: np.random.Generator, level: float) -> Estimate:
    """Estimate `statistic` of the population that `data` came from. `Run.bootstrap_statistic` documents the arguments.

    Raises:
        TypeError: If `statistic` is not callable or does not return one number, or `data` is not numeric.
        ValueError: If `data` is not finite or has too many observations, or `level` is below `MIN_LEVEL`.
    """
    if not callable(statistic):
        raise TypeError(f"statistic must be a function of the data, not {type(statistic).__name__}")
    if level < MIN_LEVEL:
        raise ValueError(f"level must be at least {MIN_LEVEL:g} for a bootstrap interval, not {level:g}")
    samples = _split_samples(data)
    sizes = [len(sample) for sample in samples]
    value = require_number("the statistic", statistic(*_select_rows(samples, [np.arange(size) for size in sizes])))

    def build_estimate(interval: Interval, note: str = "") -> Estimate:
        return Estimate(value, interval, min(sizes), _METHOD, True, note)

    if min(sizes) < MIN_OBSERVATION_COUNT:
        return build_estimate(Interval(), f"A bootstrap needs {MIN_OBSERVATION_COUNT} observations, not {min(sizes)}.")
    inflation = max(map(_estimate_sample_inflation, samples))
    effective_size, note = min(sizes) / inflation, ""
    if inflation > 1:
        note = f"Successive observations are correlated, so the {min(sizes):,} are equivalent to about "
        note += f"{effective_size:,.0f} independent ones."
        if effective_size < MIN_EFFECTIVE_SIZE and inflation > 2:
            return build_estimate(Interval(), f"{note} That is too few. If their order has no meaning, shuffle them.")

    (low, high), resampled_values = _run_bootstrap(samples, statistic, rng, level)
    if not np.isfinite(resampled_values).all():
        return build_estimate(Interval(), "The statistic is NaN or infinite for some resamples.")
    if not low < high or not resampled_values.min() < value < resampled_values.max():
        reason = "The resamples do not vary on both sides of the statistic, as with a maximum or heavily tied data."
        return build_estimate(Interval(), f"{reason} The bootstrap does not apply.")
    # Bootstrap intervals are too narrow in small samples by the ratio of Student's quantile to the normal one.
    standard_error = math.sqrt(inflation * effective_size / (effective_size - 1))
    scale = compute_student_interval(0, standard_error, effective_size - 1, level).high
    scale /= -NormalDist().inv_cdf(level / 2)
    interval = Interval(value - scale * max(value - low, 0), value + scale * max(high - value, 0))
    tail_interval = _compute_tail_interval(value, resampled_values, min(sizes), standard_error, level)
    return build_estimate(interval.include_interval(tail_interval), note)


def _compute_tail_interval(
    value: float, resampled_values: NDArray[np.float64], size: int, scale: float, level: float
) -> Interval:
    """Return the half of Student's interval on the side of the resamples' longer tail, where BCa is too short.

    Args:
        value: The statistic of the sample.
        size: The number of observations.
        scale: The factor from the standard deviation of `resampled_values` to the standard error of `value`.
    """
    moments = Moments.from_values(resampled_values)
    # The skewness of a mean is that of its observations divided by the square root of their number.
    skewness = compute_skewness_bound(moments.compute_skewness_and_kurtosis()[0] * math.sqrt(size), size, level)
    low, high = compute_student_interval(
        value, scale * moments.standard_deviation, size - 1, level, skewness=skewness / math.sqrt(size)
    )
    return Interval(low if skewness < 0 else value, high if skewness > 0 else value)


def _split_samples(data: Any) -> list[Any]:
    """Return the arguments of the statistic: the members of a tuple of sequences, or else `data` alone."""
    is_multiple = isinstance(data, tuple) and len(data) > 0 and all(hasattr(member, "__len__") for member in data)
    samples = []
    for member in data if is_multiple else [data]:
        if not hasattr(member, "__len__"):
            raise TypeError(f"data must be an array, a DataFrame or a tuple of them, not {type(member).__name__}")
        if not 0 < len(member) <= MAX_OBSERVATION_COUNT:
            raise ValueError(f"data must have 1 to {MAX_OBSERVATION_COUNT:,} observations, not {len(member):,}")
        samples.append(member if hasattr(member, "iloc") else require_array("data", member))
    return samples


def _select_rows(samples: list[Any], indices: list[NDArray[np.intp]]) -> list[Any]:
    return [
        sample.iloc[rows].reset_index(drop=True) if hasattr(sample, "iloc") else sample[rows]
        for sample, rows in zip(samples, indices, strict=True)
    ]


def _estimate_sample_inflation(sample: Any) -> float:
    """Return the largest autocorrelation time of a numeric column that is not itself a sort key."""
    if hasattr(sample, "select_dtypes"):
        sample = sample.select_dtypes(["number", "bool"])
    if np.asarray(sample).dtype.kind not in "biuf" and not hasattr(sample, "columns"):
        return 1.0
    rows = np.asarray(sample, dtype=np.float64).reshape(len(sample), -1)
    rows = rows[:, np.isfinite(rows).all(axis=0)]
    if is_sorted_or_grouped(rows):
        return 1.0
    return max(map(estimate_variance_inflation, rows.T), default=1.0)


def _run_bootstrap(
    samples: list[Any], statistic: Callable[..., Any], rng: np.random.Generator, level: float
) -> tuple[Interval, NDArray[np.float64]]:
    """Resample row indices, jointly if the samples have equal lengths, which is valid whether or not they pair."""
    from scipy.stats import bootstrap

    sizes = [len(sample) for sample in samples]
    is_joint = len(set(sizes)) == 1

    def evaluate_statistic(*indices: NDArray[np.intp]) -> float:
        return float(statistic(*_select_rows(samples, list(indices) * (len(samples) if is_joint else 1))))

    # The caller reports degenerate results, about which SciPy and NumPy would warn.
    with warnings.catch_warnings(action="ignore"):
        result = bootstrap(
            [np.arange(size) for size in (sizes[:1] if is_joint else sizes)],
            evaluate_statistic,
            n_resamples=max(_MIN_RESAMPLE_COUNT, math.ceil(2 * _RESAMPLES_PER_TAIL / level)),
            batch=max(_MAX_BATCH_ELEMENTS // max(sizes), 1),
            vectorized=False,
            confidence_level=1 - level,
            method="BCa",
            rng=rng,
        )
    return Interval(*map(float, result.confidence_interval)), result.bootstrap_distribution
