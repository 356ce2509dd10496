"""The standardisation of the columns, which makes a fit independent of their units and origins."""

from typing import NamedTuple

import numpy as np

from bnpkit.validation import Bools, Floats

# The lower bound on a standardised noise variance, which keeps noise-free or collinear columns well conditioned.
MIN_VARIANCE = 1e-8


class ColumnScaling(NamedTuple):
    """The map between the data and their standardised, non-constant columns."""

    is_varying: Bools  # for every column of the data
    centers: Floats  # for every column of the data
    units: Floats  # for every column of the data; for a constant one, the noise of its predictions
    min_variances: Floats  # for each varying column, the standardised variance of its rounding error

    def standardize_columns(self, x: Floats) -> Floats:
        """Return the varying columns of `x` (rows × columns), standardised."""
        return np.ascontiguousarray(((x - self.centers) / self.units)[:, self.is_varying])

    def restore_units(self, differences: Floats) -> Floats:
        """Convert standardised `differences` (… × varying columns) to the data's units, with 0 in constant columns."""
        result = np.zeros((*differences.shape[:-1], len(self.units)))
        result[..., self.is_varying] = differences
        return result * self.units


def compute_scaling(x: Floats) -> ColumnScaling:
    """Measure the columns of `x`, rows × columns with NaN for missing values."""
    centers, units, gaps = np.zeros(x.shape[1]), np.ones(x.shape[1]), np.zeros(x.shape[1])
    for d, column in enumerate(x.T):
        values = column[~np.isnan(column)]
        if not len(values):
            continue
        magnitude = np.abs(values).max() or 1.0
        # Differences below this are floating-point error, as in 0.1 + 0.2 against 0.3.
        differences = np.diff(np.sort(values))
        differences = differences[differences > 4 * np.spacing(magnitude)]
        if len(differences):
            centers[d], units[d], gaps[d] = values.mean(), (values / magnitude).std() * magnitude, differences.min()
        else:
            centers[d], units[d] = values[0], magnitude / len(values)
    is_varying = gaps > 0
    return ColumnScaling(is_varying, centers, units, np.maximum((gaps / units)[is_varying] ** 2 / 12, MIN_VARIANCE))
