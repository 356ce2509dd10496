"""Confidence intervals for a mean. Each excludes the true mean with probability `level`, half on each side."""

import math
from statistics import NormalDist

from claimbook.checks.moments import Moments
from claimbook.checks.targets import Interval

# With fewer draws than this for each unit of kurtosis, a few outliers dominate the sample variance.
DRAWS_PER_KURTOSIS = 250


def compute_binomial_interval(success_count: int, trial_count: int, level: float) -> Interval:
    """Return the exact Clopper–Pearson interval for a success probability."""
    from scipy.special import betainccinv, betaincinv

    failure_count = trial_count - success_count
    low = float(betaincinv(success_count, failure_count + 1, level / 2)) if success_count else 0.0
    high = float(betainccinv(success_count + 1, failure_count, level / 2)) if failure_count else 1.0
    return Interval(low, high)


def compute_bounded_interval(moments: Moments, level: float, bounds: Interval) -> Interval:
    """Intersect two finite-sample intervals for draws within `bounds`, each at half of `level`.

    Maurer and Pontil's empirical Bernstein bound is narrower when the variance is small for the range, and
    Hoeffding's relative-entropy bound when the draws are near its endpoints.
    """
    count, mean, span = moments.count, moments.mean, bounds.high - bounds.low
    log_odds = math.log(8 / level)
    margin = moments.standard_deviation * math.sqrt(2 * log_odds / count) + 7 * span * log_odds / (3 * (count - 1))
    scaled_mean, divergence = min(max((mean - bounds.low) / span, 0.0), 1.0), math.log(4 / level) / count
    return Interval(
        max(mean - margin, bounds.low + span * _invert_divergence(scaled_mean, 0.0, divergence)),
        min(mean + margin, bounds.high - span * (1 - _invert_divergence(scaled_mean, 1.0, divergence))),
    )


def _invert_divergence(mean: float, endpoint: float, divergence: float) -> float:
    """Bisect for the p between `mean` and `endpoint` with KL(mean ‖ p) = `divergence`, rounding towards `endpoint`."""
    inner, outer = mean, endpoint
    for _ in range(60):
        p = (inner + outer) / 2
        if p in (inner, outer):
            break
        current = sum(a * math.log(a / b) for a, b in ((mean, p), (1 - mean, 1 - p)) if a)
        inner, outer = (p, outer) if current < divergence else (inner, p)
    return outer


def compute_normal_interval(moments: Moments, level: float) -> Interval:
    """Return the normal interval with a skewness correction, or the real line if the variance is still unreliable."""
    skewness, kurtosis = moments.compute_skewness_and_kurtosis()
    if moments.count < DRAWS_PER_KURTOSIS * kurtosis:
        return Interval()
    z = -NormalDist().inv_cdf(level / 2)
    quantile = z + (z**3 + z) / (4 * moments.count)
    standard_error = moments.standard_deviation / math.sqrt(moments.count)
    return _build_interval(moments.mean, standard_error, quantile, z, skewness / math.sqrt(moments.count))


def compute_student_interval(
    mean: float, standard_error: float, degrees_of_freedom: float, level: float, *, skewness: float = 0.0
) -> Interval:
    """Return Student's interval.

    Args:
        skewness: The skewness of the sample mean. The interval is extended on the side of the longer tail.
    """
    from scipy.special import stdtrit

    quantile = -float(stdtrit(degrees_of_freedom, level / 2))
    return _build_interval(mean, standard_error, quantile, quantile, skewness)


def compute_skewness_bound(skewness: float, count: int, level: float) -> float:
    """Return the confidence limit of a sample's `skewness` that is further from 0, or 0 if it appears symmetric.

    A small sample that misses the long tail underestimates the mean, the variance and the skewness together, so a
    correction by the sample's own skewness is smallest when it is most needed.

    Args:
        skewness: The skewness of `count` observations. Within one standard error of 0, it counts as 0.
    """
    standard_error = math.sqrt(6 * (count - 2) / ((count + 1) * (count + 3)))
    if count < 3 or abs(skewness) <= standard_error:
        return 0.0
    return skewness + math.copysign(NormalDist().inv_cdf(level / 2) * standard_error, skewness)


def _build_interval(mean: float, standard_error: float, quantile: float, z: float, skewness: float) -> Interval:
    """Add the skewness term of the Cornish–Fisher expansion of the studentized mean, on one side only."""
    shift = skewness * (2 * z * z + 1) / 6
    return Interval(
        mean - (quantile + max(-shift, 0)) * standard_error, mean + (quantile + max(shift, 0)) * standard_error
    )
