"""scikit-learn estimators. Each accepts missing values, and DataFrames with categorical columns."""

from bnpkit.estimators.features import LatentFeatureImputer, LatentFeatureTransformer
from bnpkit.estimators.mixture import DirichletProcessMixture

__all__ = ["DirichletProcessMixture", "LatentFeatureImputer", "LatentFeatureTransformer"]
