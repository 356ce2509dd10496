"""The data as a feature sampler uses them."""

import numpy as np

from bnpkit.features.constants import GAUSSIAN
from bnpkit.features.likelihoods import FeatureLikelihood
from bnpkit.features.noise.scaling import ColumnScaling, compute_scaling
from bnpkit.features.spectral import estimate_noise_variances
from bnpkit.validation import Floats

# Beyond this many columns the noise is uncorrelated. A covariance costs columns² per row and per stored draw.
MAX_CORRELATED_COLUMNS = 100


class FeatureData:
    """The rows that the chains model, and what all chains share about them.

    Args:
        likelihood: The likelihood, which has validated `x`.
        x: Rows × columns, with NaN for missing values.

    Attributes:
        x: With a `scaling`, the standardised varying columns; otherwise the argument.
        scaling: None if all columns share one noise, or if no column varies.
    """

    def __init__(self, likelihood: FeatureLikelihood, x: Floats) -> None:
        self.likelihood, self.x = likelihood, x
        self.scaling: ColumnScaling | None = None
        if likelihood.has_separate_columns and (scaling := compute_scaling(x)).is_varying.any():
            self.scaling, self.x = scaling, scaling.standardize_columns(x)
            self.noise_variances = np.maximum(estimate_noise_variances(self.x), scaling.min_variances)
            self.is_correlated = likelihood.kind == GAUSSIAN and self.x.shape[1] <= MAX_CORRELATED_COLUMNS
