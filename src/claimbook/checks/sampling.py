"""Estimate a mean sequentially, from as many draws as a decision needs.

A *look* is one computation of the interval. The number of draws doubles between looks.
"""

import math
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from claimbook.checks import intervals
from claimbook.checks.dependence import (
    MIN_EFFECTIVE_SIZE,
    DependenceMonitor,
    Diagnosis,
    estimate_autocorrelation_time,
    estimate_variance_inflation,
)
from claimbook.checks.draws import INITIAL_DRAW_COUNT, MAX_BATCH_SIZE, DrawSource, get_look_level
from claimbook.checks.estimates import Estimate
from claimbook.checks.moments import Moments
from claimbook.checks.targets import Interval, Target, require_number

# Unbounded draws continue after a decision, to reveal rare values. Each pair is a number of draws and the total cost
# (see DrawSource.draw_batch_with_cost) to spend on approaching it. 2**16 draws miss an event of probability 1e-4 with
# probability 0.0014.
_MIN_DRAW_TIERS = ((2**16, 2**24), (2**20, 2**21))
_MAX_MIN_DRAW_COUNT = _MIN_DRAW_TIERS[-1][0]
_MAX_TOTAL_COST = _MIN_DRAW_TIERS[0][1]
# The cost omits time in compiled code and in other processes. This limit keeps such draws from causing a timeout.
_MAX_EXTRA_SECONDS = 10.0

_BATCH_SIZE_PER_AUTOCORRELATION_TIME = 32
_MIN_DEPENDENT_BATCH_SIZE = 64
_MIN_DEPENDENT_BATCH_COUNT = 32
_MIN_DEPENDENT_DRAW_COUNT = 2**16


class Goal(NamedTuple):
    """The arguments of `Run.mean` that determine when sampling stops."""

    target: Target | None
    bounds: Interval | None
    precision: float | None
    level: float
    budget: int

    def get_reason_to_continue(self, interval: Interval) -> str:
        """Return why `interval` is too wide, or "" if it is not."""
        if self.target and self.target.decide_interval(interval) == "inconclusive":
            return "the interval still crosses an end of the target"
        if self.precision is not None and interval.half_width > self.precision:
            return f"the half-width is still above precision={self.precision:g}"
        return ""


class _Sample:
    """The summary statistics of the draws so far."""

    def __init__(self, source: DrawSource, bounds: Interval | None) -> None:
        self.source, self.bounds = source, bounds
        self.moments = Moments()
        self.monitor = DependenceMonitor()
        self.cost_per_draw = 0.0

    @property
    def is_unbounded(self) -> bool:
        return not (self.bounds or self.source.is_boolean)

    def draw_until(self, total_count: int) -> None:
        *sizes, last_size = self.source.plan_batches(total_count)
        for size in sizes:
            self._add_batch(self.source.draw_batch(size))
        # The last batch is measured, since the first may include imports and compilation.
        if self.is_unbounded and total_count < _MAX_MIN_DRAW_COUNT:
            batch, self.cost_per_draw = self.source.draw_batch_with_cost(last_size, _MAX_TOTAL_COST / total_count)
        else:
            batch = self.source.draw_batch(last_size)
        self._add_batch(batch)

    def _add_batch(self, batch: NDArray[np.float64]) -> None:
        self.moments.add_batch(batch)
        _require_within_bounds(self.moments.minimum, self.moments.maximum, self.bounds)
        with np.errstate(over="ignore", invalid="ignore"):
            self.monitor.add_batch(self.moments.standardize(batch))

    def estimate_mean(self, level: float, diagnosis: Diagnosis) -> Estimate:
        """Return the strongest interval that the type of the draws allows."""
        moments, mean = self.moments, require_number("the mean", self.moments.mean)
        if self.source.is_boolean:
            method = "exact binomial"
            interval = intervals.compute_binomial_interval(round(moments.total), moments.count, level)
        elif self.bounds:
            method, interval = "bounded", intervals.compute_bounded_interval(moments, level, self.bounds)
        else:
            method, interval = "normal", intervals.compute_normal_interval(moments, level)
        if diagnosis.is_suspected:
            standard_error = moments.standard_deviation * math.sqrt(diagnosis.design_effect / moments.count)
            robust = intervals.compute_student_interval(mean, standard_error, diagnosis.degrees_of_freedom, level)
            interval = _clip_interval(interval.include_interval(robust), self.source, self.bounds)
        return Estimate(mean, interval, moments.count, method, self.is_unbounded or diagnosis.is_pending)

    def get_min_draw_count(self) -> int:
        """Return the number of draws below which sampling does not stop, even with a decided target."""
        if not self.is_unbounded:
            return 2 * INITIAL_DRAW_COUNT if self.source.may_be_repeating else 0
        cost = max(self.cost_per_draw, 1.0)
        min_count = max(min(limit, 1 << max(round(math.log2(total / cost)), 0)) for limit, total in _MIN_DRAW_TIERS)
        # The large divisor makes the result insensitive to the machine's speed.
        while min_count * self.source.seconds_per_draw > _MAX_EXTRA_SECONDS:
            min_count //= 16
        return min_count


def sample_mean(source: DrawSource, goal: Goal) -> Estimate:
    """Double the draws until `goal` is met or its budget is spent.

    Raises:
        ValueError: If a draw is outside `goal.bounds`. `DrawSource.draw_batch` raises for other invalid draws.
    """
    sample = _Sample(source, goal.bounds)
    for look in count(1):
        sample.draw_until(min(INITIAL_DRAW_COUNT << (look - 1), goal.budget))
        diagnosis = sample.monitor.diagnose_dependence()
        estimate = sample.estimate_mean(get_look_level(goal.level, look), diagnosis)
        if diagnosis.is_detected:
            return _sample_batch_means(source, goal, estimate.value, look + 1)
        reason = goal.get_reason_to_continue(estimate.interval)
        if estimate.interval == Interval():
            reason = _explain_missing_interval(sample.moments)
        is_finished = not reason and not diagnosis.is_pending and source.count >= sample.get_min_draw_count()
        if is_finished or source.count == goal.budget:
            break
    if reason:
        return estimate._replace(note=f"The budget of {goal.budget:,} draws is spent: {reason}.")
    return estimate._replace(note=_describe_rare_events(source.count, goal.level) if sample.is_unbounded else "")


def _sample_batch_means(source: DrawSource, goal: Goal, pilot_mean: float, first_look: int) -> Estimate:
    """Restart for dependent draws, treating the mean of each call of `draw` as one observation."""
    cause, batch_size, autocorrelation_time = "The draws are not independent", MAX_BATCH_SIZE, 1.0
    if goal.budget - source.count >= MAX_BATCH_SIZE:
        autocorrelation_time = estimate_autocorrelation_time(source.draw_batch(MAX_BATCH_SIZE))
        min_size = max(_BATCH_SIZE_PER_AUTOCORRELATION_TIME * autocorrelation_time, _MIN_DEPENDENT_BATCH_SIZE)
        batch_size = 1 << math.ceil(math.log2(min_size))
        if autocorrelation_time > 1.25:
            cause += f": successive draws are correlated, with an autocorrelation time of {autocorrelation_time:,.1f}"
        else:
            cause += ": the draws of one call of draw(rng, n) share a random quantity"
    max_batch_count = (goal.budget - source.count) // batch_size
    if batch_size > MAX_BATCH_SIZE or max_batch_count < _MIN_DEPENDENT_BATCH_COUNT:
        limit = "the correlation is too strong" if batch_size > MAX_BATCH_SIZE else "the budget is too small"
        note = f"{cause}, and {limit} to allow for that. Return independent draws in random order."
        return Estimate(pilot_mean, Interval(), source.count, "batch means", True, note)

    # The second half of a batch is free of a chain's burn-in, but is unrepresentative if `draw` orders its output.
    # The interval therefore covers the estimates from both the whole batches and their second halves.
    whole_means, half_means = list[float](), list[float]()
    initial_batch_count = max(_MIN_DEPENDENT_BATCH_COUNT, _MIN_DEPENDENT_DRAW_COUNT // batch_size)
    for look in count(first_look):
        while len(whole_means) < min(initial_batch_count << (look - first_look), max_batch_count):
            batch = source.draw_batch(batch_size)
            if goal.bounds:
                _require_within_bounds(float(batch.min()), float(batch.max()), goal.bounds)
            whole_means.append(float(batch.sum()) / batch_size)
            half_means.append(float(batch[batch_size // 2 :].sum()) / (batch_size // 2))
        level = get_look_level(goal.level, look)
        interval = _compute_series_interval(whole_means, level)
        interval = interval.include_interval(_compute_series_interval(half_means, level))
        reason = goal.get_reason_to_continue(interval)
        if interval == Interval():
            reason = "the batch means are correlated or heavy-tailed too"
        if not reason or len(whole_means) == max_batch_count:
            break
    note = f"{cause}. The interval is computed from the means of {len(whole_means):,} calls."
    if reason:
        note += f" The budget of {goal.budget:,} draws is spent: {reason}."
    else:
        note += " " + _describe_rare_events(len(whole_means), goal.level, "calls")
    mean = require_number("the mean", np.mean(whole_means))
    return Estimate(mean, _clip_interval(interval, source, goal.bounds), source.count, "batch means", True, note)


def _compute_series_interval(batch_means: list[float], level: float) -> Interval:
    series, moments = np.array(batch_means), Moments()
    moments.add_batch(series)
    effective_size = len(series) / estimate_variance_inflation(series)
    skewness, kurtosis = moments.compute_skewness_and_kurtosis()
    # One outlier among n values gives a kurtosis near n.
    if effective_size < max(MIN_EFFECTIVE_SIZE, 8 * kurtosis):
        return Interval()
    root = math.sqrt(effective_size)
    return intervals.compute_student_interval(
        moments.mean, moments.standard_deviation / root, effective_size - 1, level, skewness=skewness / root
    )


def _require_within_bounds(minimum: float, maximum: float, bounds: Interval | None) -> None:
    for extreme in (minimum, maximum):
        if bounds and not bounds.low <= extreme <= bounds.high:
            raise ValueError(f"a draw of {extreme:g} lies outside bounds={tuple(bounds)}")


def _clip_interval(interval: Interval, source: DrawSource, bounds: Interval | None) -> Interval:
    limits = Interval(0.0, 1.0) if source.is_boolean else bounds or Interval()
    return Interval(max(interval.low, limits.low), min(interval.high, limits.high))


def _explain_missing_interval(moments: Moments) -> str:
    if moments.is_constant:
        return "every draw was the same, which says nothing of rare values. Give bounds=, or use run.value"
    return "the tails are too heavy for a normal interval from so few draws. Give bounds=, or raise budget="


def _describe_rare_events(observation_count: int, level: float, unit: str = "draws") -> str:
    """State the probability p at which an event is absent from all observations with probability `level`."""
    period = -1 / math.expm1(math.log(level) / observation_count)
    return f"An event rarer than 1 in {float(f'{period:.2g}'):,.0f} {unit} could have been missed."
