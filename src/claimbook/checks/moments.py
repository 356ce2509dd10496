"""The first four moments of a stream of draws, in constant memory."""

import math

import numpy as np
from numpy.typing import NDArray


class Moments:
    """Power sums, centred and scaled by the first batch so that a large offset causes no cancellation."""

    def __init__(self) -> None:
        self.count = 0
        self.total = 0.0
        self.minimum, self.maximum = math.inf, -math.inf
        self._centre, self._scale = 0.0, 1.0
        self._power_sums = np.zeros(4)

    @classmethod
    def from_values(cls, values: NDArray[np.float64]) -> "Moments":
        """Return the moments of `values`, a non-empty vector."""
        moments = cls()
        moments.add_batch(values)
        return moments

    def add_batch(self, draws: NDArray[np.float64]) -> None:
        """Update the moments with `draws`, a non-empty vector."""
        self.minimum, self.maximum = min(self.minimum, float(draws.min())), max(self.maximum, float(draws.max()))
        with np.errstate(over="ignore", invalid="ignore"):
            if not self.count:
                self._centre = float(draws.mean())
                self._scale = self.maximum - self.minimum or abs(self._centre) or 1.0
            deviations = self.standardize(draws)
            squares = deviations * deviations
            self._power_sums += deviations.sum(), squares.sum(), (squares * deviations).sum(), (squares * squares).sum()
            self.total += float(draws.sum())
        self.count += len(draws)

    def standardize(self, draws: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return `draws` relative to the first batch's mean, in units of its range."""
        return (draws - self._centre) / self._scale

    @property
    def is_constant(self) -> bool:
        return self.minimum == self.maximum

    @property
    def mean(self) -> float:
        return self.minimum if self.is_constant else self.total / self.count

    @property
    def standard_deviation(self) -> float:
        if self.is_constant:
            return 0.0
        return self._scale * math.sqrt(self._compute_central_moments()[0] * self.count / (self.count - 1))

    def compute_skewness_and_kurtosis(self) -> tuple[float, float]:
        """Return the skewness and the kurtosis (3 for a normal), which is infinite if it cannot be computed."""
        second, third, fourth = self._compute_central_moments()
        if self.is_constant or not second * second > 0 or not math.isfinite(fourth):
            return 0.0, math.inf
        return third / (second * math.sqrt(second)), fourth / (second * second)

    def _compute_central_moments(self) -> tuple[float, float, float]:
        a, b, c, d = (self._power_sums / self.count).tolist()
        return max(b - a * a, 0.0), c - a * (3 * b - 2 * a * a), d - a * (4 * c - a * (6 * b - 3 * a * a))
