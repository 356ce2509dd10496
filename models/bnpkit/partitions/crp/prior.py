"""The Chinese restaurant process."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bnpkit.inference.protocol import Sampler
from bnpkit.partitions import exact
from bnpkit.partitions.crp.closed_forms import compute_log_ewens
from bnpkit.partitions.labels import canonicalize_labels, label_components
from bnpkit.partitions.likelihoods import Words, bind_likelihood
from bnpkit.validation import (
    Floats,
    Ints,
    Seed,
    create_rng,
    require_integer,
    require_positive,
    require_value,
    validate_fields,
)


@dataclass(frozen=True)
class CRP:
    """A prior on partitions: each row joins a cluster in proportion to its size, or a new one in proportion to `alpha`.

    Args:
        alpha: The concentration. If it is None, `fit` learns it under the prior density 1/(1 + α)², or with
            full-covariance Gaussian clusters under an exponential prior of mean 0.1.

    Raises:
        ValueError: If `alpha` is not positive; from every method but `sampler`, if `alpha` is None.
    """

    alpha: float | None = None

    def __post_init__(self) -> None:
        validate_fields(self, alpha=require_positive)

    def sample(self, n: int, rng: Seed = None, *, size: int | None = None) -> Ints:
        """Sample cluster labels, numbered in order of first appearance.

        Args:
            n: The number of rows to partition.
            rng: A seed or a NumPy Generator.
            size: If given, return this many independent partitions, as size × n.
        """
        indices = np.arange(require_integer("n", n))
        shape = (n,) if size is None else (require_integer("size", size), n)
        # Joining a cluster in proportion to its size is linking to a uniformly chosen earlier row.
        position = create_rng(rng).random(shape) * (indices + require_value("alpha", self.alpha))
        return label_components(np.minimum(position, indices).astype(np.int64))

    def count_clusters(self, n: int, draws: int, rng: Seed = None) -> Ints:
        """Return the number of clusters in each of `draws` independent partitions of `n` rows, seeded by `rng`."""
        generator, counts = create_rng(rng), np.zeros(require_integer("draws", draws), dtype=np.int64)
        probabilities = self._get_new_cluster_probabilities(n)
        for block in np.array_split(probabilities, min(n, 1 + n * draws // 2**20)):
            counts += (generator.random((len(block), draws)) < block[:, None]).sum(axis=0)
        return counts

    def expected_clusters(self, n: int) -> float:
        """Return the mean number of clusters among `n` rows."""
        return float(self._get_new_cluster_probabilities(n).sum())

    def cluster_count_law(self, n: int) -> Floats:
        """Return the probabilities of 0, 1, …, `n` clusters among `n` rows."""
        distribution = np.ones(1)
        for probability in self._get_new_cluster_probabilities(n):
            distribution = np.trim_zeros(np.convolve(distribution, [1 - probability, probability]), "b")
        return np.pad(distribution, (0, n + 1 - len(distribution)))

    def log_prob(self, labels: ArrayLike) -> float:
        """Return the log probability of the partition in which rows with equal `labels` share a cluster."""
        return compute_log_ewens(np.bincount(canonicalize_labels(labels)), require_value("alpha", self.alpha))

    def partition_law(self, n: int) -> exact.PartitionDistribution:
        """Return the exact probability of every partition of `n` rows, for `n` up to 10."""
        row_count = require_integer("n", n, maximum=exact.MAX_ROWS)
        return exact.crp_law([0] * row_count, Fraction(require_value("alpha", self.alpha)))

    def sampler(self, likelihood: object, x: ArrayLike) -> Sampler[Any]:
        """Return the sampler that `fit` runs on `x`: collapsed Gibbs, or the language model if `likelihood` is `Words`.

        Raises:
            TypeError: If `likelihood` is not a likelihood for partitions.
            ValueError: If `x` is not valid data for `likelihood`.
        """
        if isinstance(likelihood, Words):
            from bnpkit.partitions.language import LanguageSampler

            return LanguageSampler(likelihood.base, x, alpha=self.alpha)
        from bnpkit.partitions.crp.sampler import CRPSampler

        return CRPSampler(bind_likelihood(likelihood, x), alpha=self.alpha)

    def _get_new_cluster_probabilities(self, n: int) -> Floats:
        alpha = require_value("alpha", self.alpha)
        return alpha / (alpha + np.arange(require_integer("n", n)))
