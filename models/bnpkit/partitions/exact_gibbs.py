"""A ddCRP mixture of a few count vectors in rational arithmetic: its posterior, and its exact Gibbs update."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import TypeAlias

import numpy as np

from bnpkit.partitions.exact import Partition, PartitionDistribution, Weights
from bnpkit.partitions.labels import label_components
from bnpkit.validation import require_integer

Links: TypeAlias = tuple[int, ...]
LinkDistribution: TypeAlias = dict[Links, Fraction]


class ExactMixture:
    """A ddCRP mixture of at most five rows.

    Args:
        weights: The weight of a link from row i to row j.
        x: The counts of each row.
        dirichlet: The parameters of each cluster's Dirichlet prior.
    """

    def __init__(self, weights: Weights, x: Sequence[Sequence[int]], dirichlet: Sequence[Fraction]) -> None:
        self.weights, self.x, self.dirichlet = weights, x, dirichlet
        self.size = require_integer("the number of rows", len(x), maximum=5)

    def compute_evidence(self, members: Sequence[int]) -> Fraction:
        """Return the probability of the rows `members` as one cluster, without the multinomial coefficients."""
        totals = [sum(self.x[i][column] for i in members) for column in range(len(self.dirichlet))]
        numerator = math.prod(map(_compute_rising_factorial, self.dirichlet, totals), start=Fraction(1))
        return numerator / _compute_rising_factorial(sum(self.dirichlet, Fraction()), sum(totals))

    def posterior(self) -> LinkDistribution:
        """Return the posterior distribution of the links, by enumeration."""
        joint = {}
        for links in itertools.product(*([j for j, weight in enumerate(row) if weight] for row in self.weights)):
            labels = _get_partition(links)
            prior = math.prod((self.weights[i][j] for i, j in enumerate(links)), start=Fraction(1))
            joint[links] = prior * math.prod(
                self.compute_evidence(_get_members(labels, cluster)) for cluster in set(labels)
            )
        total = sum(joint.values())
        return {links: weight / total for links, weight in joint.items()}

    def compute_merge_ratio(self, first: Sequence[int], second: Sequence[int]) -> Fraction:
        """Return the factor by which merging the clusters `first` and `second` changes the likelihood."""
        return self.compute_evidence([*first, *second]) / (self.compute_evidence(first) * self.compute_evidence(second))

    def resample(self, distribution: LinkDistribution, i: int) -> LinkDistribution:
        """Return the result of applying the Gibbs update of row i's link to `distribution`."""
        removed: LinkDistribution = defaultdict(Fraction)
        for links, probability in distribution.items():
            removed[(*links[:i], i, *links[i + 1 :])] += probability
        result: LinkDistribution = {}
        for links, probability in removed.items():
            labels = _get_partition(links)
            block = _get_members(labels, labels[i])
            weight_by_target = {
                j: weight * (1 if j in block else self.compute_merge_ratio(block, _get_members(labels, labels[j])))
                for j, weight in enumerate(self.weights[i])
                if weight
            }
            total = sum(weight_by_target.values())
            result |= {
                (*links[:i], j, *links[i + 1 :]): probability * weight / total for j, weight in weight_by_target.items()
            }
        return result


def law_of_tables(distribution: LinkDistribution) -> PartitionDistribution:
    """Return the distribution of the partition when the links follow `distribution`."""
    result: PartitionDistribution = defaultdict(Fraction)
    for links, probability in distribution.items():
        result[_get_partition(links)] += probability
    return dict(result)


@cache
def _get_partition(links: Links) -> Partition:
    return tuple(label_components(np.array(links)).tolist())


def _get_members(labels: Partition, cluster: int) -> list[int]:
    return [i for i, label in enumerate(labels) if label == cluster]


def _compute_rising_factorial(start: Fraction, steps: int) -> Fraction:
    return math.prod((start + step for step in range(steps)), start=Fraction(1))
