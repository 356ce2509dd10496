"""Distributions of partitions of a few rows, in rational arithmetic.

A distribution maps each possible partition, as a tuple of canonical labels, to its probability.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import TypeAlias

from bnpkit.validation import require_integer

Partition: TypeAlias = tuple[int, ...]
PartitionDistribution: TypeAlias = dict[Partition, Fraction]
Weights: TypeAlias = Sequence[Sequence[Fraction]]

# Ten rows have 115,975 partitions, and each further row multiplies that by about six.
MAX_ROWS = 10


def enumerate_partitions(n: int) -> Iterator[Partition]:
    """Yield every partition of `n` rows.

    Raises:
        ValueError: If `n` exceeds `MAX_ROWS`.
    """
    if require_integer("the number of rows in an exact distribution", n, minimum=0, maximum=MAX_ROWS) == 0:
        return iter([()])
    return ((*rest, label) for rest in enumerate_partitions(n - 1) for label in range(max(rest, default=-1) + 2))


def crp_law(groups: Sequence[Hashable], concentration: Fraction) -> PartitionDistribution:
    """Return the distribution of independent CRPs within groups, by Ewens's formula. Row i belongs to `groups[i]`."""
    normalizer = math.prod(concentration + k for size in Counter(groups).values() for k in range(size))
    distribution = {}
    for labels in enumerate_partitions(len(groups)):
        sizes = Counter(labels).values()
        if len(set(zip(labels, groups, strict=True))) == len(sizes):  # no cluster spans two groups
            distribution[labels] = (
                concentration ** len(sizes) * math.prod(math.factorial(s - 1) for s in sizes) / normalizer
            )
    return distribution


def compute_cluster_weights(weights: Weights) -> list[Fraction]:
    """Return, for each set of rows indexed by its bit mask, the total weight of the links that make it one cluster.

    `weights[i][j]` is the weight of a link from i to j. A product of row sums counts the ways of linking inside a set.
    The disconnected ways are then subtracted, grouped by the cluster of the set's first member.
    """
    n = len(weights)
    # Integers over one denominator avoid a greatest common divisor at every step.
    denominator = math.lcm(*(weight.denominator for row in weights for weight in row))
    numerators = [[int(weight * denominator) for weight in row] for row in weights]
    internal_weights, connected_weights = [1] * 2**n, [0] * 2**n
    for mask in range(1, 2**n):
        members = [i for i in range(n) if mask >> i & 1]
        internal_weights[mask] = connected_weights[mask] = math.prod(
            sum(numerators[i][j] for j in members) for i in members
        )
        others = rest = mask & (mask - 1)
        while rest:
            connected_weights[mask] -= connected_weights[mask ^ rest] * internal_weights[rest]
            rest = (rest - 1) & others
    return [Fraction(total, denominator ** mask.bit_count()) for mask, total in enumerate(connected_weights)]


def enumerate_partition_distribution(weights: Weights) -> PartitionDistribution:
    """Return the distribution of clusters when row i links to one j, or itself, in proportion to `weights[i][j]`."""
    candidates = enumerate_partitions(len(weights))
    cluster_weights, normalizer = compute_cluster_weights(weights), math.prod(sum(row) for row in weights)
    distribution = {}
    for labels in candidates:
        masks: dict[int, int] = defaultdict(int)
        for i, label in enumerate(labels):
            masks[label] |= 1 << i
        if all(cluster_weights[mask] for mask in masks.values()):
            distribution[labels] = (
                math.prod((cluster_weights[mask] for mask in masks.values()), start=Fraction(1)) / normalizer
            )
    return distribution


def marginalise(distribution: PartitionDistribution, row: int) -> PartitionDistribution:
    """Return the distribution of the partition of all rows but `row`."""
    result: PartitionDistribution = defaultdict(Fraction)
    for labels, probability in distribution.items():
        result[_renumber_labels(labels[:row] + labels[row + 1 :])] += probability
    return dict(result)


def total_variation(first: PartitionDistribution, second: PartitionDistribution) -> Fraction:
    """Return the largest difference between the probabilities that `first` and `second` give to one event."""
    zero = Fraction()
    return sum((abs(first.get(key, zero) - second.get(key, zero)) for key in first | second), start=zero) / 2


def invariance_gaps(weights: Weights) -> list[Fraction]:
    """Return, for each row, the total variation between marginalising it out and removing it from `weights`."""
    distribution, gaps = enumerate_partition_distribution(weights), []
    for removed_row in range(len(weights)):
        kept_rows = [i for i in range(len(weights)) if i != removed_row]
        gaps.append(
            total_variation(
                marginalise(distribution, removed_row),
                enumerate_partition_distribution([[weights[i][j] for j in kept_rows] for i in kept_rows]),
            )
        )
    return gaps


def _renumber_labels(labels: Iterable[int]) -> Partition:
    numbers: dict[int, int] = {}
    return tuple(numbers.setdefault(label, len(numbers)) for label in labels)
