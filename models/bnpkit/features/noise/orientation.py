"""Choosing between each feature and its complement, which fit equally well if there is an intercept."""

import numpy as np

from bnpkit.features.linalg import Bits
from bnpkit.features.noise.state import NoiseState
from bnpkit.validation import Bools


def orient_features(noise: NoiseState, z: Bits) -> Bits:
    """Complement columns of `z` so that the intercept is zero in the data's units, or else so that `z` is sparse.

    Constant columns are dropped.
    """
    z = z[z.any(axis=1) & ~z.all(axis=1)]
    pattern = find_origin_pattern(noise, z)
    return np.asarray(z ^ (z.mean(axis=1) > 0.5 if pattern is None else pattern)[:, None], dtype=np.uint8)


def find_origin_pattern(noise: NoiseState, z: Bits) -> Bools | None:
    """Return the row of features whose mean is zero in the data's units.

    Returns None if there is no such row, or if the data are centred, so that zero says nothing about the features.
    """
    scaling, design = noise.scaling, np.vstack([np.ones(z.shape[1]), z])
    origin = noise.whiten_rows(-(scaling.centers / scaling.units)[scaling.is_varying])
    covariance = np.linalg.pinv(design @ design.T, hermitian=True)
    coefficients = covariance @ (design @ noise.whiten_rows(noise.x))
    pattern = np.linalg.lstsq(coefficients[1:].T, origin - coefficients[0], rcond=None)[0] > 0.5
    row = np.append(1.0, pattern)
    # The squared error of a fitted mean is its leverage times a chi-squared variable. Missing values inflate it.
    tolerance = (row @ covariance @ row) * (4 * len(origin) + 20)
    is_match = np.sum((row @ coefficients - origin) ** 2) < min(tolerance, 0.5 * origin @ origin)
    return pattern if is_match and origin @ origin > 1e-12 else None
