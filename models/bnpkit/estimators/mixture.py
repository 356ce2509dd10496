"""The Dirichlet process mixture as a scikit-learn clusterer and density estimator."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from bnpkit.estimators.base import PosteriorEstimator
from bnpkit.inference.protocol import Draw
from bnpkit.partitions.crp.prior import CRP
from bnpkit.partitions.likelihoods import Gaussian
from bnpkit.validation import Floats, Ints, require_integer


class DirichletProcessMixture(ClusterMixin, PosteriorEstimator):  # type: ignore[misc]
    """A mixture with an unknown number of clusters: `fit(CRP(alpha), Gaussian(covariance=covariance), X)`.

    Args:
        covariance: "full" or "diagonal"; see `bnpkit.Gaussian`. The other arguments are those of `PosteriorEstimator`.

    Attributes:
        labels_: The cluster of each row in the partition that minimises the expected variation of information.
        n_clusters_: The number of those clusters, which are numbered by decreasing size.
        weights_: The fraction of the rows in each.
        means_: The posterior mean of each, as clusters × columns. A categorical column has indicator columns.
    """

    def __init__(
        self,
        alpha: float | None = None,
        *,
        covariance: Any = "full",
        sweeps: int | None = None,
        max_sweeps: int | None = None,
        chains: int = 4,
        threads: int | None = None,
        max_draws: int = 100,
        progress: bool | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            alpha,
            sweeps=sweeps,
            max_sweeps=max_sweeps,
            chains=chains,
            threads=threads,
            max_draws=max_draws,
            progress=progress,
            random_state=random_state,
        )
        self.covariance = covariance

    def fit(self, X: Any, y: Any = None) -> Self:
        """Sample the posterior given the rows of `X`. `y` is ignored.

        Raises:
            ValueError: If `X` or a parameter is invalid.
        """
        self._fit_posterior(CRP(self.alpha), Gaussian(covariance=self.covariance), X)
        self.labels_ = np.asarray(self.posterior_.estimate_partition())
        sizes, draws = np.bincount(self.labels_), self._select_draws()
        self.n_clusters_, self.weights_ = len(sizes), sizes / sizes.sum()
        self.means_ = np.mean([self._count_overlaps(draw).T @ draw.means for draw in draws], axis=0) / sizes[:, None]
        return self

    def predict(self, X: Any) -> Ints:
        """Return the most probable cluster of each row of `X`."""
        return np.asarray(self.predict_proba(X).argmax(axis=1))

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability that each row of `X` belongs to each cluster of `labels_`, as rows × clusters.

        In each draw, a row joins one of that draw's clusters, and takes the label of a random fitted row in it.
        """
        rows, draws = self._encode_input(X), self._select_draws()
        total = np.zeros((len(rows), self.n_clusters_))
        for draw in draws:
            overlaps = self._count_overlaps(draw)
            sizes = overlaps.sum(axis=1)
            log_weights = self._sampler.likelihood.score_new(draw, rows)[:, :-1] + np.log(sizes)
            total += softmax(log_weights, axis=1) @ (overlaps / sizes[:, None])
        return total / len(draws)

    def score_samples(self, X: Any) -> Floats:
        """Return the log posterior predictive density of the observed values in each row of `X`."""
        rows, draws = self._encode_input(X), self._select_draws()
        total = np.full(len(rows), -np.inf)
        for draw in draws:
            np.logaddexp(total, self._sampler.score_new(draw, rows), out=total)
        return np.asarray(total - np.log(len(draws)))

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples(X)`. `y` is ignored."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1) -> tuple[Any, Ints]:
        """Sample `n_samples` rows from the posterior predictive distribution of the existing clusters.

        Returns:
            The rows, as a DataFrame if the fitted one had categorical columns, and the cluster of each.

        Raises:
            ValueError: If `n_samples` is less than 1.
        """
        check_is_fitted(self)
        rng, draws = self._create_rng(), self._select_draws()
        # Choosing a cluster in proportion to its size is choosing the cluster of a random fitted row.
        source_rows = rng.integers(len(self.labels_), size=require_integer("n_samples", n_samples))
        draw_indices, rows = rng.integers(len(draws), size=n_samples), np.empty((n_samples, self._sampler.x.shape[1]))
        for index in np.unique(draw_indices):
            draw, is_selected = draws[index], draw_indices == index
            rows[is_selected] = self._sampler.likelihood.sample_rows(rng, draw, draw.labels[source_rows[is_selected]])
        schema = self.posterior_.schema
        return schema.decode(rows) if schema and self._has_categories() else rows, self.labels_[source_rows]

    @property
    def _sampler(self) -> Any:
        return self.posterior_.sampler

    def _select_draws(self) -> list[Draw]:
        return self.posterior_.select_draws(self.max_draws)

    def _count_overlaps(self, draw: Draw) -> Ints:
        """Return the number of fitted rows in each cluster of `draw` and each cluster of `labels_`."""
        cells = draw.labels.astype(np.int64) * self.n_clusters_ + self.labels_
        return np.bincount(cells, minlength=draw.n_clusters * self.n_clusters_).reshape(-1, self.n_clusters_)
