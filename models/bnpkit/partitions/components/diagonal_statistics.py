"""The compiled cluster statistics of the diagonal Gaussian: a normal–inverse-gamma model per cluster and column."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bnpkit.jit import jit_inline, pass_by_reference
from bnpkit.jit_numerics import accept_proposal, vectorized_log
from bnpkit.numerics import LOG_2PI
from bnpkit.partitions.mixture.state import PartitionState
from bnpkit.validation import Floats, Ints

# Rows of `shared`. A cluster's precision is Gamma(shape, RATE). A learned RATE is at least MIN_RATE.
MEAN, SHRINKAGE, RATE, MIN_RATE = range(4)
# Rows of a slot's `student`: the predictive density is exp(LOG_PEAK) × (1 + INVERSE_WIDTH × (x − CENTER)²)^−POWER.
CENTER, INVERSE_WIDTH, POWER, LOG_PEAK = range(4)
# The Gamma prior of a learned shrinkage. A learned mean is N(0, 1), and a learned scale² is Exponential(1).
SHRINKAGE_SHAPE, SHRINKAGE_RATE = 0.5, 0.1
# Up to this many columns, a product of one term for each cannot overflow.
MAX_PRODUCT_COLUMNS = 8

LOG_PI = math.log(math.pi)


@pass_by_reference
class DiagonalStatistics(NamedTuple):
    """See `ClusterStatistics`. All values are in standardised units."""

    x: Floats
    """Rows × columns, with zero for missing values."""
    is_observed: Floats
    """One where a value is present, and zero where it is missing."""
    sums: Floats
    """For each slot and column in turn: the number of values, then their sums, then their sums of squares."""
    student: Floats
    shared: Floats
    log_gammas: Floats
    """log Γ(shape + n/2), for each n."""
    shape: float
    is_learned: tuple[bool, bool, bool]
    is_low_dimensional: bool
    """Whether the columns are few and complete. They then share one exponent, so one logarithm serves them all."""

    def add_row(self, slot: int, row: int, sign: float) -> None:
        columns = self.x.shape[1]
        for d in range(columns):
            value = self.x[row, d]
            self.sums[slot, d] += sign * self.is_observed[row, d]
            self.sums[slot, columns + d] += sign * value
            self.sums[slot, 2 * columns + d] += sign * value * value

    def prepare_slot(self, slot: int) -> None:
        student, product = self.student, 1.0
        for d in range(self.x.shape[1]):
            center, inverse_width, power, log_peak = _compute_student(self, slot, d, 0.0, 0.0)
            student[slot, CENTER, d], student[slot, INVERSE_WIDTH, d] = center, inverse_width
            student[slot, POWER, d], student[slot, LOG_PEAK, d] = power, log_peak
            product *= inverse_width
        if self.is_low_dimensional:  # the first column holds the total over all columns
            student[slot, LOG_PEAK, 0] = self.x.shape[1] * student[slot, LOG_PEAK, 0] + 0.5 * math.log(product)
        else:
            for d in range(self.x.shape[1]):
                student[slot, LOG_PEAK, d] += 0.5 * vectorized_log(student[slot, INVERSE_WIDTH, d])

    def update_slot(self, slot: int, row: int, sign: float) -> None:
        self.add_row(slot, row, sign)
        self.prepare_slot(slot)

    def impute_row(self, rng: Generator, slot: int, row: int) -> None:
        pass

    def score_member(self, row: int, slot: int) -> float:
        total = 0.0
        if self.is_low_dimensional:
            inverse_widths = bases = power = 1.0
            for d in range(min(self.x.shape[1], MAX_PRODUCT_COLUMNS)):
                center, inverse_width, power, log_peak = _compute_student(self, slot, d, -1.0, self.x[row, d])
                inverse_widths *= inverse_width
                bases *= 1.0 + inverse_width * (self.x[row, d] - center) ** 2
                total += log_peak
            return total + 0.5 * math.log(inverse_widths) - power * math.log(bases)
        for d in range(self.x.shape[1]):
            center, inverse_width, power, log_peak = _compute_student(
                self, slot, d, -self.is_observed[row, d], self.x[row, d]
            )
            base = 1.0 + inverse_width * (self.x[row, d] - center) ** 2
            total += self.is_observed[row, d] * (
                log_peak + 0.5 * vectorized_log(inverse_width) - power * vectorized_log(base)
            )
        return total

    def score_row(self, row: int, slots: Ints, size: int, scores: Floats) -> None:
        x, student = self.x, self.student
        for m in range(size):
            slot = slots[m]
            if self.is_low_dimensional:
                scores[m] = student[slot, LOG_PEAK, 0] - student[slot, POWER, 0] * math.log(
                    _compute_base_product(self, slot, row)
                )
            else:
                total = 0.0
                for d in range(x.shape[1]):
                    base = 1.0 + student[slot, INVERSE_WIDTH, d] * (x[row, d] - student[slot, CENTER, d]) ** 2
                    total += self.is_observed[row, d] * (
                        student[slot, LOG_PEAK, d] - student[slot, POWER, d] * vectorized_log(base)
                    )
                scores[m] = total

    def bound_move_odds(self, row: int, partition: PartitionState, alpha: float) -> float:
        student, own_slot, cluster_count = self.student, partition.labels[row], partition.cluster_count[0]
        if not self.is_low_dimensional or partition.sizes[own_slot] < 8:
            return math.inf
        # Removing the row from a cluster of 8 or more lowers its log peak by under 0.1 per column, and multiplies
        # the product of its rates by at least 1 − loss. Then log(1 − loss) ≥ −loss/(1 − loss).
        loss = 9 / 7 * (_compute_base_product(self, own_slot, row) - 1.0)
        if loss >= 1.0:
            return math.inf
        own_score = (
            student[own_slot, LOG_PEAK, 0] - 0.1 * self.x.shape[1] - student[own_slot, POWER, 0] * loss / (1.0 - loss)
        )
        max_other_score = score = -math.inf
        for m in range(cluster_count + 1):
            max_other_score, slot = max(max_other_score, score), partition.order[m]  # excludes the last, empty slot
            score = student[slot, LOG_PEAK, 0] - student[slot, POWER, 0] * _bound_log_below(
                _compute_base_product(self, slot, row)
            )
            score = -math.inf if slot == own_slot else score
        move_weight = (len(partition.labels) - partition.sizes[own_slot]) * math.exp(
            max_other_score - own_score
        ) + alpha * math.exp(score - own_score)
        return move_weight / (partition.sizes[own_slot] - 1)  # type: ignore[no-any-return]

    def score_block(self, block: int, slots: Ints, size: int, scores: Floats) -> None:
        for m in range(size):
            total = 0.0
            for d in range(self.x.shape[1]):
                (n, first, second), block_sums = _get_sums(self, slots[m], d), _get_sums(self, block, d)
                joint_n = n + block_sums[0]
                weight, _, rate = _compute_posterior(self.shared, d, n, first, second)
                joint_weight, _, joint_rate = _compute_posterior(
                    self.shared, d, joint_n, first + block_sums[1], second + block_sums[2]
                )
                total += self.log_gammas[int(joint_n)] - self.log_gammas[int(n)] - 0.5 * (joint_n - n) * LOG_2PI
                total += (self.shape + 0.5 * n) * vectorized_log(rate) + 0.5 * vectorized_log(weight / joint_weight)
                total -= (self.shape + 0.5 * joint_n) * vectorized_log(joint_rate)
            scores[m] = total

    def resample_shared(self, rng: Generator, partition: PartitionState) -> None:
        """Sample each cluster's mean and precision, resample the shared parameters given those, and discard them."""
        if not (self.is_learned[MEAN] or self.is_learned[SHRINKAGE] or self.is_learned[RATE]):
            return
        shared, cluster_count = self.shared, partition.cluster_count[0]
        for d in range(self.x.shape[1]):
            precisions = first_moments = second_moments = (
                0.0  # sums of precision × (mean − shared mean) to the powers 0, 1, 2
            )
            for m in range(cluster_count):
                n, total, squares = _get_sums(self, partition.order[m], d)
                weight, center, rate = _compute_posterior(shared, d, n, total, squares)
                precision = max(rng.standard_gamma(self.shape + 0.5 * n) / rate, 1e-200)
                offset = center - shared[MEAN, d] + rng.standard_normal() / math.sqrt(weight * precision)
                precisions += precision
                first_moments += precision * offset
                second_moments += precision * offset * offset
            if self.is_learned[SHRINKAGE]:
                shape = SHRINKAGE_SHAPE + 0.5 * cluster_count
                shared[SHRINKAGE, d] = rng.standard_gamma(shape) / (SHRINKAGE_RATE + 0.5 * second_moments)
            if self.is_learned[MEAN]:
                mean_precision = 1.0 + shared[SHRINKAGE, d] * precisions
                weighted_sum = shared[SHRINKAGE, d] * (first_moments + precisions * shared[MEAN, d])
                shared[MEAN, d] = weighted_sum / mean_precision + rng.standard_normal() / math.sqrt(mean_precision)
            if self.is_learned[RATE]:
                shape, rate = 1.0 + cluster_count * self.shape, 1.0 / self.shape + precisions
                shared[RATE, d] = _sample_truncated_gamma(rng, shape, rate, shared[MIN_RATE, d])


@jit_inline
def _compute_base_product(statistics: DiagonalStatistics, slot: int, row: int) -> float:
    """Return the product over columns of the base that the predictive density raises to its power."""
    product = 1.0
    for d in range(min(statistics.x.shape[1], MAX_PRODUCT_COLUMNS)):
        product *= (
            1.0
            + statistics.student[slot, INVERSE_WIDTH, d]
            * (statistics.x[row, d] - statistics.student[slot, CENTER, d]) ** 2
        )
    return product


@jit_inline
def _bound_log_below(x: float) -> float:
    """Return a lower bound within 0.06 of log x, for x ≥ 1. A float's bits interpolate log₂ between powers of two."""
    return float(np.float64(x).view(np.int64) - (1023 << 52)) * (math.log(2.0) / 2.0**52)


@jit_inline
def _get_sums(statistics: DiagonalStatistics, slot: int, d: int) -> tuple[float, float, float]:
    sums, columns = statistics.sums, statistics.x.shape[1]
    return sums[slot, d], sums[slot, columns + d], sums[slot, 2 * columns + d]


@jit_inline
def _compute_posterior(shared: Floats, d: int, n: float, total: float, squares: float) -> tuple[float, float, float]:
    """Return the posterior shrinkage, mean and rate of column d, given n values with this sum and sum of squares."""
    mean, weight = shared[MEAN, d], shared[SHRINKAGE, d] + n
    excess = total - n * mean
    shift = excess / weight
    scatter = squares - mean * (total + excess) - shift * excess
    return weight, mean + shift, shared[RATE, d] + 0.5 * max(scatter, 0.0)


@jit_inline
def _compute_student(
    statistics: DiagonalStatistics, slot: int, d: int, copies: float, value: float
) -> tuple[float, ...]:
    """Return column d's predictive with `copies` of `value` added to `slot`. Its log peak omits ½ log inverse width."""
    n, total, squares = _get_sums(statistics, slot, d)
    n += copies
    weight, center, rate = _compute_posterior(
        statistics.shared, d, n, total + copies * value, squares + copies * value * value
    )
    log_peak = statistics.log_gammas[int(n) + 1] - statistics.log_gammas[int(n)] - 0.5 * LOG_PI
    return center, weight / (2.0 * rate * (weight + 1.0)), statistics.shape + 0.5 * (n + 1.0), log_peak


@jit_inline
def _sample_truncated_gamma(rng: Generator, shape: float, rate: float, minimum: float) -> float:
    """Sample Gamma(`shape` ≥ 1, `rate`), truncated to at least `minimum`."""
    slope = rate - (shape - 1.0) / minimum
    value = 0.0
    while value < minimum:
        if slope * minimum > math.sqrt(shape):  # far in the tail, so reject from the tangent exponential
            excess = rng.standard_exponential() / (slope * minimum)
            if accept_proposal(rng, (shape - 1.0) * (math.log1p(excess) - excess)):
                value = minimum * (1.0 + excess)
        else:
            value = rng.standard_gamma(shape) / rate
    return value
