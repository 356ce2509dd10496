"""The distance-dependent Chinese restaurant process of Blei and Frazier (2011)."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bnpkit.inference.protocol import Sampler
from bnpkit.partitions import exact
from bnpkit.partitions.decays import DecayFunction, ExponentialDecay, compute_link_weights, get_decay_cutoff
from bnpkit.partitions.distances import DistancesLike, LinkGraph, to_distances
from bnpkit.partitions.labels import canonicalize_labels, label_components, require_indices
from bnpkit.partitions.likelihoods import Words, bind_likelihood
from bnpkit.validation import (
    Bools,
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
class DDCRP:
    """A prior on partitions: row i links to j with weight `decay(d[i, j])`, or to itself with weight `alpha`.

    The clusters are the connected components of the links. In every method, `distances` is a `Sequential`, a
    `Euclidean`, a square matrix (dense or SciPy sparse), or an integer n, which means n rows at times 0, 1, 2, …

    Args:
        alpha: The weight of a self-link. If it is None, `fit` learns it.
        decay: A `WindowDecay`, `ExponentialDecay` or `LogisticDecay`, or any function of an array of distances.

    Raises:
        TypeError: If `decay` is not callable.
        ValueError: If `alpha` is not positive; from every method but `sampler`, if a parameter is None.
    """

    alpha: float | None = None
    decay: DecayFunction = field(default_factory=ExponentialDecay)

    def __post_init__(self) -> None:
        validate_fields(self, alpha=require_positive)
        if isinstance(self.decay, type) or not callable(self.decay):
            raise TypeError(f"decay must be a function of distance, such as WindowDecay(20); got {self.decay!r}")

    def sample(self, distances: DistancesLike, rng: Seed = None, *, size: int | None = None) -> Ints:
        """Sample cluster labels, numbered in order of first appearance. The arguments are those of `sample_links`."""
        return label_components(self.sample_links(distances, size=size, rng=rng))

    def sample_links(self, distances: DistancesLike, rng: Seed = None, *, size: int | None = None) -> Ints:
        """Sample the row to which each row links.

        Args:
            distances: The distances between the rows.
            rng: A seed or a NumPy Generator.
            size: If given, return this many independent samples, as size × rows.
        """
        graph, weights = self.build_weighted_graph(distances)
        links = graph.sample_links(
            create_rng(rng), weights, self._alpha, 1 if size is None else require_integer("size", size)
        )
        return links[0] if size is None else links

    def count_clusters(self, distances: DistancesLike, draws: int, rng: Seed = None) -> Ints:
        """Return the number of clusters in each of `draws` independent partitions, seeded by `rng`."""
        (graph, weights), generator = self.build_weighted_graph(distances), create_rng(rng)
        batch_size = max(1, 2**18 // graph.size)
        sizes = [min(batch_size, draws - offset) for offset in range(0, require_integer("draws", draws), batch_size)]
        return np.concatenate(
            [label_components(graph.sample_links(generator, weights, self._alpha, n)).max(axis=1) + 1 for n in sizes]
        )

    def expected_clusters(self, distances: DistancesLike) -> float:
        """Return the mean number of clusters. Unless `distances` are sequential, there may be at most 10 rows."""
        graph, weights = self.build_weighted_graph(distances)
        if graph.is_sequential():
            return float((self._alpha / self._compute_normalizers(graph, weights)).sum())
        return float(
            sum((max(labels) + 1) * probability for labels, probability in self.partition_law(distances).items())
        )

    def log_prob_of_links(self, links: ArrayLike, distances: DistancesLike) -> float:
        """Return the log probability that each row i links to `links[i]`."""
        graph, weights = self.build_weighted_graph(distances)
        targets = require_indices("links", links, graph.size)
        if len(targets) != graph.size:
            raise ValueError(f"links must have one entry for each of {graph.size} rows, got {len(targets)}")
        return self._compute_log_link_probability(
            graph, weights, targets == np.arange(graph.size), targets[graph.get_sources()] == graph.targets
        )

    def log_prob(self, labels: ArrayLike, distances: DistancesLike) -> float:
        """Return the log probability of the partition `labels`, summed over the links that produce it.

        Raises:
            ValueError: If `distances` are not sequential and a cluster has more than 10 rows.
        """
        cluster_labels = canonicalize_labels(labels)
        graph, weights = self.build_weighted_graph(to_distances(distances, size=len(cluster_labels)))
        if graph.is_sequential():
            return self._compute_log_link_probability(
                graph,
                weights,
                _mark_first_rows(cluster_labels),
                cluster_labels[graph.get_sources()] == cluster_labels[graph.targets],
            )
        total = -float(np.log(self._compute_normalizers(graph, weights)).sum())
        for label in range(cluster_labels.max() + 1):
            weight = exact.compute_cluster_weights(
                self._get_exact_weights(graph, weights, np.flatnonzero(cluster_labels == label))
            )[-1]
            total += math.log(weight.numerator) - math.log(weight.denominator) if weight else -math.inf
        return total

    def partition_law(self, distances: DistancesLike) -> exact.PartitionDistribution:
        """Return the probability of every possible partition of at most 10 rows.

        The arithmetic is rational, so the result is exact for the floating-point values of `alpha` and the weights.
        """
        return exact.enumerate_partition_distribution(self.exact_weights(distances))

    def distance_from_invariance(self, distances: DistancesLike, *, customer: int | None = None) -> Fraction:
        """Return the total variation between marginalising a row out and removing it. Zero is marginal invariance.

        Args:
            distances: The distances between at most 10 rows.
            customer: The index of that row. By default, return the maximum over all rows.
        """
        gaps = exact.invariance_gaps(self.exact_weights(distances))
        return (
            max(gaps)
            if customer is None
            else gaps[require_integer("customer", customer, minimum=0, maximum=len(gaps) - 1)]
        )

    def exact_weights(self, distances: DistancesLike) -> exact.Weights:
        """Return the matrix of link weights between at most 10 rows, as fractions, with α on the diagonal."""
        graph, weights = self.build_weighted_graph(distances)
        return self._get_exact_weights(graph, weights, np.arange(graph.size))

    def build_weighted_graph(self, distances: DistancesLike) -> tuple[LinkGraph, Floats]:
        """Return the possible links between different rows, and the weight of each."""
        graph = to_distances(distances).build_graph(get_decay_cutoff(self.decay))
        return graph, compute_link_weights(self.decay, graph.distances)

    def sampler(self, likelihood: object, x: ArrayLike, *, distances: DistancesLike | None = None) -> Sampler[Any]:
        """Return the sampler that `fit` runs on `x`: Gibbs on links, or the language model if `likelihood` is `Words`.

        By default, `distances` puts row i at time i.

        Raises:
            TypeError: If `likelihood` is not a likelihood for partitions.
            ValueError: If `x` is not valid data for `likelihood`, or `distances` has another number of rows.
        """
        if isinstance(likelihood, Words):
            from bnpkit.partitions.language import LanguageSampler

            return LanguageSampler(likelihood.base, x, alpha=self.alpha, decay=self.decay, distances=distances)
        from bnpkit.partitions.ddcrp.sampler import DDCRPSampler

        return DDCRPSampler(
            bind_likelihood(likelihood, x, has_distances=True), alpha=self.alpha, decay=self.decay, distances=distances
        )

    @property
    def _alpha(self) -> float:
        return require_value("alpha", self.alpha)

    def _compute_normalizers(self, graph: LinkGraph, weights: Floats) -> Floats:
        return self._alpha + graph.sum_by_source(weights)

    def _compute_log_link_probability(
        self, graph: LinkGraph, weights: Floats, is_self_link: Bools, is_allowed: Bools
    ) -> float:
        """Return the log probability that every row makes a link that `is_allowed`, or one that `is_self_link`."""
        chosen = self._alpha * is_self_link + graph.sum_by_source(weights * is_allowed)
        with np.errstate(divide="ignore"):
            return float(np.log(chosen / self._compute_normalizers(graph, weights)).sum())

    def _get_exact_weights(self, graph: LinkGraph, weights: Floats, members: Ints) -> exact.Weights:
        require_integer("the number of rows in an exact distribution", len(members), maximum=exact.MAX_ROWS)
        rows = []
        for i in members.tolist():
            link_range = slice(graph.starts[i], graph.starts[i + 1])
            weight_by_target = dict(
                zip(graph.targets[link_range].tolist(), weights[link_range].tolist(), strict=True)
            ) | {i: self._alpha}
            rows.append([Fraction(weight_by_target.get(j, 0)) for j in members.tolist()])
        return rows


def _mark_first_rows(labels: Ints) -> Bools:
    """Return whether each row is the first of its cluster, given canonical `labels`."""
    return np.diff(np.maximum.accumulate(labels), prepend=-1) > 0
