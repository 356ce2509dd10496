"""Tests for dependence between draws, and the autocorrelation time that corrects an interval for it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Weak evidence of dependence only widens an interval, so false alarms are acceptable.
_SUSPECTED_P_VALUE = 0.02
# Moderate evidence postpones the verdict to the next look, and counts as strong if it persists.
_PENDING_P_VALUE = 1e-3
_MAX_PENDING_LOOKS = 3
# Strong evidence changes the method and the basis, so independent draws must practically never give it.
_DETECTED_P_VALUE = 1e-12
_DETECTED_Z_SCORE = 6.0
# A fixed sample is tested only once, and cannot be extended.
_FIXED_SAMPLE_Z_SCORE = 2.5
_MAX_CATEGORY_COUNT = 8
MIN_EFFECTIVE_SIZE = 20
"""The number of independent values to which an autocorrelated series must be equivalent to get an interval."""


class Diagnosis(NamedTuple):
    """What a sequence of batches shows about the independence of its draws."""

    design_effect: float = 1.0
    """The variance of the mean as the batch means show it, relative to its variance under independence."""
    degrees_of_freedom: float = 1.0
    is_suspected: bool = False
    is_pending: bool = False
    """Whether more draws are needed to confirm or dismiss the evidence of dependence."""
    is_detected: bool = False


class DependenceMonitor:
    """Accumulate the sum of each batch, and the products of adjacent draws, for two tests of independence."""

    def __init__(self) -> None:
        self._sizes: list[int] = []
        self._sums: list[float] = []
        self._square_sum = 0.0
        self._pending_look_count = 0
        # For adjacent draws x and y, the sums of the outer product of (xy, x + y, 1) with itself.
        self._pair_products = np.zeros((3, 3))

    def add_batch(self, draws: NDArray[np.float64]) -> None:
        """Add the result of one call of `draw`, scaled to the order of 1."""
        with np.errstate(over="ignore", invalid="ignore"):
            self._sizes.append(len(draws))
            self._sums.append(float(draws.sum()))
            self._square_sum += float(np.einsum("i,i", draws, draws))
            products, sums = draws[1:] * draws[:-1], draws[1:] + draws[:-1]
            cross, product_sum, pair_sum = np.einsum("i,i", products, sums), products.sum(), sums.sum()
            self._pair_products += (
                (np.einsum("i,i", products, products), cross, product_sum),
                (cross, np.einsum("i,i", sums, sums), pair_sum),
                (product_sum, pair_sum, len(products)),
            )

    def diagnose_dependence(self) -> Diagnosis:
        """Test whether the batch means vary too much, or adjacent draws are correlated. Call this once per look."""
        sizes, sums = np.array(self._sizes, dtype=float), np.array(self._sums)
        count = float(sizes.sum())
        mean = float(sums.sum()) / count
        variance = (self._square_sum - count * mean * mean) / (count - 1)
        if len(sizes) < 2 or not 0 < variance < math.inf:
            return Diagnosis()
        # Satterthwaite's approximation, since the batches differ in size.
        variances = sizes * (1 - sizes / count)
        design_effect = float(((sums - sizes * mean) ** 2).sum() / (variance * variances.sum()))
        degrees_of_freedom = max(count * count / float((sizes * sizes).sum()) - 1, 1.0)
        # Wilson and Hilferty's approximation of the χ² tail, since importing SciPy takes longer than most means.
        spread = 2 / (9 * degrees_of_freedom)
        p_value = math.erfc((math.cbrt(design_effect) - 1 + spread) / math.sqrt(2 * spread)) / 2
        # The products of centred draws are (x - m)(y - m) = xy - m (x + y) + m².
        weights = np.array([1.0, -mean, mean * mean])
        with np.errstate(over="ignore", invalid="ignore"):
            product_sum, square_sum = self._pair_products[2] @ weights, weights @ self._pair_products @ weights
        is_correlated = bool(square_sum > 0 and product_sum > _DETECTED_Z_SCORE * math.sqrt(square_sum))
        is_pending = p_value < _PENDING_P_VALUE
        self._pending_look_count = self._pending_look_count + 1 if is_pending else 0
        is_detected = is_correlated or p_value < _DETECTED_P_VALUE or self._pending_look_count > _MAX_PENDING_LOOKS
        return Diagnosis(design_effect, degrees_of_freedom, p_value < _SUSPECTED_P_VALUE, is_pending, is_detected)


def estimate_autocorrelation_time(series: NDArray[np.float64]) -> float:
    """Return the number of successive values equivalent to one independent value, by Geyer's monotone sequence."""
    if np.ptp(series) == 0:
        return 1.0
    centred = (series - series.mean()) / np.ptp(series)
    autocovariances = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * len(series))) ** 2)[: len(series) // 2 * 2]
    pair_sums = np.minimum.accumulate(autocovariances[::2] + autocovariances[1::2])
    return max(float(2 * pair_sums[pair_sums > 0].sum() / autocovariances[0] - 1), 1.0)


def estimate_variance_inflation(series: NDArray[np.float64]) -> float:
    """Return the autocorrelation time of `series` if adjacent values are significantly correlated, else 1."""
    if np.ptp(series) == 0:
        return 1.0
    centred = (series - series.mean()) / np.ptp(series)
    products = centred[1:] * centred[:-1]
    if products.sum() <= _FIXED_SAMPLE_Z_SCORE * math.sqrt((products * products).sum()):
        return 1.0
    return estimate_autocorrelation_time(series)


def is_sorted_or_grouped(rows: NDArray[np.float64]) -> bool:
    """Return whether the order of `rows` results from sorting by a column, or from expanding a contingency table.

    Such an order makes adjacent rows similar without implying that they were sampled dependently.
    """
    steps = np.diff(rows, axis=0)
    if (steps.any(axis=0) & ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0))).any():
        return True
    group_count = 1 + int(steps.any(axis=1).sum())
    return group_count <= _MAX_CATEGORY_COUNT and group_count == len(np.unique(rows, axis=0))
