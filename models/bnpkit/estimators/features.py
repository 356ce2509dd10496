"""The latent feature model as a scikit-learn transformer and imputer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, TransformerMixin

from bnpkit.estimators.base import PosteriorEstimator
from bnpkit.features.likelihoods import LinearGaussian
from bnpkit.ibp.prior import IBP
from bnpkit.validation import Floats


class LatentFeatureTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, PosteriorEstimator):  # type: ignore[misc]
    """Represents each row by the latent features of `fit(IBP(alpha), LinearGaussian(), X)`.

    Features have no order across draws, so it uses those of the draw of highest joint density. If that draw has none,
    the output is one column of zeros. The arguments are those of `PosteriorEstimator`.

    Attributes:
        components_: The weights of the features, as features × columns.
        n_components_: The number of features.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Sample the posterior given the rows of `X`. `y` is ignored.

        Raises:
            ValueError: If `X` or a parameter is invalid.
        """
        self._fit_posterior(IBP(self.alpha), LinearGaussian(), X)
        weights = self.posterior_.best.weights
        self.components_ = weights if len(weights) else np.zeros((1, weights.shape[1]))
        self.n_components_ = self._n_features_out = len(self.components_)
        return self

    def transform(self, X: Any) -> Floats:
        """Return the probability that each row of `X` has each feature, as rows × features."""
        rows = self._encode_input(X)
        sampler: Any = self.posterior_.sampler
        draw = self.posterior_.best
        return np.asarray(sampler.transform_rows(draw, rows)) if draw.n_features else np.zeros((len(rows), 1))


class LatentFeatureImputer(OneToOneFeatureMixin, TransformerMixin, PosteriorEstimator):  # type: ignore[misc]
    """Replaces missing values by their posterior means under `fit(IBP(alpha), LinearGaussian(), X)`.

    The arguments are those of `PosteriorEstimator`.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Sample the posterior given the rows of `X`. `y` is ignored.

        Raises:
            ValueError: If `X` or a parameter is invalid.
        """
        self._fit_posterior(IBP(self.alpha), LinearGaussian(), X)
        return self

    def transform(self, X: Any) -> Any:
        """Return a copy of `X` with its missing values imputed; a DataFrame if any column is categorical."""
        rows = self._encode_input(X).copy()
        sampler: Any = self.posterior_.sampler
        if (is_incomplete := np.isnan(rows).any(axis=1)).any():
            incomplete_rows, draws = rows[is_incomplete], self.posterior_.select_draws(self.max_draws)
            means = sum(sampler.impute_rows(draw, incomplete_rows) for draw in draws) / len(draws)
            rows[is_incomplete] = np.where(np.isnan(incomplete_rows), means, incomplete_rows)
        schema = self.posterior_.schema
        if schema is None or not self._has_categories():
            return rows
        frame = pd.DataFrame(X)
        imputed = schema.decode(rows, frame.index)
        for position, categories in enumerate(schema.categories):
            column = frame.iloc[:, position].astype(object)
            if categories is not None and not column.dropna().isin(categories.astype(object)).all():
                # A category that the fit did not see has no code, and is copied from the input.
                imputed.isetitem(position, column.where(column.notna(), imputed.iloc[:, position].astype(object)))
        return imputed
