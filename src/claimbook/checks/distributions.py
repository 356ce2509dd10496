"""Estimate the Kolmogorov distance between distributions, with the Dvoretzky–Kiefer–Wolfowitz bound."""

import inspect
import math
from collections.abc import Callable
from itertools import count
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from claimbook.checks.dependence import DependenceMonitor, Diagnosis
from claimbook.checks.draws import INITIAL_DRAW_COUNT, DrawSource, get_look_level
from claimbook.checks.estimates import Estimate, require_array
from claimbook.checks.intervals import compute_student_interval
from claimbook.checks.sampling import Goal
from claimbook.checks.targets import Interval

_METHOD = "Dvoretzky–Kiefer–Wolfowitz"
_MONITORED_QUANTILES = (0.1, 0.5, 0.9)
_CDF_TOLERANCE = 1e-9

Cdf = Callable[[Any], ArrayLike]


class _SortedSample:
    """The draws so far in increasing order, with a test of independence at several quantiles."""

    def __init__(self, source: DrawSource) -> None:
        self.source = source
        self.values = np.empty(0)
        self.diagnosis = Diagnosis()
        self._monitors: dict[float, DependenceMonitor] = {}

    def draw_until(self, total_count: int) -> None:
        batches = [self.source.draw_batch(size).copy() for size in self.source.plan_batches(total_count)]
        self.values = np.sort(np.concatenate([self.values, *batches]))
        if not self._monitors:
            thresholds = np.quantile(self.values, _MONITORED_QUANTILES, method="lower")
            # `draws <= maximum` is constant, so the next lower value replaces the maximum.
            below_maximum = self.values[max(int(np.searchsorted(self.values, self.values[-1])) - 1, 0)]
            self._monitors = {min(float(x), float(below_maximum)): DependenceMonitor() for x in thresholds}
        for threshold, monitor in self._monitors.items():
            for batch in batches:
                monitor.add_batch((batch <= threshold).astype(np.float64))
        diagnoses = (monitor.diagnose_dependence() for monitor in self._monitors.values())
        self.diagnosis = max(diagnoses, key=lambda diagnosis: (diagnosis.is_detected, diagnosis.design_effect))

    def compute_margin(self, level: float) -> float:
        """Return the distance from the true CDF that the empirical CDF exceeds with probability at most `level`."""
        margin = math.sqrt(math.log(2 / level) / (2 * len(self.values)))
        diagnosis = self.diagnosis
        if not diagnosis.is_suspected:
            return margin
        quantile = compute_student_interval(0, 1, diagnosis.degrees_of_freedom, level).high
        return margin * math.sqrt(diagnosis.design_effect) * quantile / -NormalDist().inv_cdf(level / 2)


def parse_reference(reference: Any, rng: np.random.Generator) -> Cdf | DrawSource:
    """Interpret `reference` as a distribution with a `cdf` method, a `draw(rng, n)` to call with `rng`, or a CDF.

    Raises:
        TypeError: If it is none of these.
    """
    if hasattr(reference, "cdf"):
        return reference.cdf  # type: ignore[no-any-return]
    if not callable(reference):
        expected = "a SciPy distribution, a CDF or a function of (rng, n)"
        raise TypeError(f"reference must be {expected}, not {type(reference).__name__}")
    try:
        parameters = inspect.signature(reference).parameters
    except ValueError:
        return reference  # type: ignore[no-any-return]
    required = [p for p in parameters.values() if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    is_draw = len(required) == 2 or next(iter(parameters), "") == "rng"
    return DrawSource(reference, rng, "reference") if is_draw else reference


def sample_distance(source: DrawSource, reference: Cdf | DrawSource, goal: Goal) -> Estimate:
    """Double the draws until the largest difference between the two CDFs meets `goal`, or its budget is spent.

    Raises:
        ValueError: If `reference` is not a valid CDF. `DrawSource.draw_batch` raises for invalid draws.
    """
    samples = [_SortedSample(each) for each in (source, reference) if isinstance(each, DrawSource)]
    for look in count(1):
        for sample in samples:
            sample.draw_until(min(INITIAL_DRAW_COUNT << (look - 1), goal.budget))
        if isinstance(reference, DrawSource):
            distance = _compute_sample_distance(samples[0].values, samples[1].values)
        else:
            distance = _compute_cdf_distance(samples[0].values, reference)
        if any(sample.diagnosis.is_detected for sample in samples):
            note = (
                "The draws are not independent: they are correlated, or those of one call share a random quantity. "
                "Return independent draws in random order."
            )
            return Estimate(distance, Interval(0.0, 1.0), source.count, _METHOD, True, note)
        margin = sum(sample.compute_margin(get_look_level(goal.level, look) / len(samples)) for sample in samples)
        interval = Interval(max(distance - margin, 0.0), min(distance + margin, 1.0))
        reason = goal.get_reason_to_continue(interval)
        is_pending = any(sample.diagnosis.is_pending for sample in samples)
        if not (reason or is_pending) or source.count == goal.budget:
            break
    note = reason and f"The budget of {goal.budget:,} draws is spent: {reason}."
    return Estimate(distance, interval, source.count, _METHOD, is_pending, note)


def _compute_sample_distance(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    points = np.concatenate([first, second])
    differences = np.searchsorted(first, points, "right") - np.searchsorted(second, points, "right")
    return float(np.abs(differences).max()) / len(first)


def _compute_cdf_distance(values: NDArray[np.float64], cdf: Cdf) -> float:
    """Compare the CDFs at each distinct value and just below it, which is correct for discrete distributions too.

    `scipy.stats.kstest` assumes a continuous `cdf`, and overstates the distance from a discrete one.
    """
    points, counts = np.unique(values, return_counts=True)
    left_points = np.nextafter(points, -np.inf)
    if (points == np.round(points)).all():
        # One unit in the last place would be rounded away when `cdf` subtracts a location parameter.
        left_points = np.minimum(left_points, points - 1e-7)
    probabilities = _evaluate_cdf(cdf, np.column_stack([left_points, points]).ravel())
    cumulative = np.cumsum(counts)
    empirical = np.column_stack([cumulative - counts, cumulative]).ravel() / len(values)
    return float(np.abs(empirical - probabilities).max())


def _evaluate_cdf(cdf: Cdf, points: NDArray[np.float64]) -> NDArray[np.float64]:
    try:
        result = cdf(points)
    except (TypeError, ValueError):
        # A CDF written for scalars, such as `statistics.NormalDist.cdf`, rejects an array.
        result = np.array([cdf(point) for point in points.tolist()])
    probabilities = require_array("the reference CDF", result).astype(np.float64)
    if probabilities.shape != points.shape:
        raise ValueError(f"the reference CDF must return the shape {points.shape}, not {probabilities.shape}")
    if np.diff(probabilities, prepend=0.0, append=1.0).min() < -_CDF_TOLERANCE:
        raise ValueError("reference is not a CDF: its values must be nondecreasing and lie between 0 and 1")
    return probabilities
