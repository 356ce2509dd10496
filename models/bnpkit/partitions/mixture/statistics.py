"""The compiled interface of a mixture likelihood, and the operations on clusters that are built on it.

A likelihood is a named tuple with the methods of `ClusterStatistics`. numba compiles a sampler separately for each
likelihood, and only for the one in use.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol

import numpy as np
from numba import types
from numba.extending import overload_method
from numpy.random import Generator
from numpy.typing import NDArray

from bnpkit.jit import FASTMATH_FLAGS, NO_ALLOC_OPTIONS, jit, jit_no_alloc
from bnpkit.jit_reference import TupleReference
from bnpkit.partitions.mixture.state import SPARE_SLOT_COUNT, PartitionState
from bnpkit.validation import Floats, Ints


class ClusterStatistics(Protocol):
    """The data, the parameters that clusters share, and the sufficient statistics of each slot."""

    @property
    def sums(self) -> Floats:
        """Slots × statistics. Each is a sum over rows, so clusters merge by addition."""

    def add_row(self, slot: int, row: int, sign: float) -> None:
        """Add `row` to the sums of `slot`, or subtract it if `sign` is -1."""

    def prepare_slot(self, slot: int) -> None:
        """Recompute what `score_row` caches for `slot`, after its sums or the shared parameters have changed."""

    def update_slot(self, slot: int, row: int, sign: float) -> None:
        """As `add_row` followed by `prepare_slot`, for a slot that is prepared."""

    def impute_row(self, rng: Generator, slot: int, row: int) -> None:
        """Resample any values that `score_row` integrates out, for a `row` that is about to be added to `slot`."""

    def score_row(self, row: int, slots: Ints, size: int, scores: Floats) -> None:
        """Set `scores[m]`, for m below `size`, to the log density of `row` given the data in `slots[m]`."""

    def score_member(self, row: int, slot: int) -> float:
        """Return the log density of `row`, which is in `slot`, given the other rows of that slot."""

    def bound_move_odds(self, row: int, partition: PartitionState, alpha: float) -> float:
        """Return a cheap upper bound on the odds that `row` changes cluster in a CRP. Infinity is always valid."""

    def score_block(self, block: int, slots: Ints, size: int, scores: Floats) -> None:
        """As `score_row`, for all the data in the slot `block`. Given an empty slot, that is their log evidence."""

    def resample_shared(self, rng: Generator, partition: PartitionState) -> None:
        """Resample the shared parameters and any imputed data. Call `recompute_statistics` before and after."""


def _register_method(name: str) -> None:
    """Let compiled code call the method `name` of a named tuple."""

    @wraps(getattr(ClusterStatistics, name))  # numba reads the signature
    def get_implementation(self: Any, *args: Any) -> Callable[..., Any] | None:
        return getattr(self.instance_class, name, None)

    options = NO_ALLOC_OPTIONS | {"fastmath": FASTMATH_FLAGS, "forceinline": False}
    for tuple_type in (TupleReference, types.BaseNamedTuple):
        overload_method(tuple_type, name, jit_options=options, strict=False)(get_implementation)  # type: ignore[call-arg]


for _name, _member in vars(ClusterStatistics).items():
    if callable(_member) and not _name.startswith("_"):
        _register_method(_name)


@jit_no_alloc
def clear_slot(sums: Floats, slot: int) -> None:
    """Set the sums of `slot` to zero."""
    for j in range(sums.shape[1]):
        sums[slot, j] = 0.0


@jit_no_alloc
def add_cluster_statistics(sums: Floats, slot: int, block: int, sign: float) -> None:
    """Add the sums of the slot `block` to those of `slot`, or subtract them if `sign` is -1."""
    for j in range(sums.shape[1]):
        sums[slot, j] += sign * sums[block, j]


@jit_no_alloc
def can_open_cluster(partition: PartitionState) -> bool:
    """Return whether `partition` has capacity for another cluster."""
    return partition.cluster_count[0] + SPARE_SLOT_COUNT < len(partition.order)  # type: ignore[no-any-return]


@jit_no_alloc
def open_cluster(partition: PartitionState, sums: Floats) -> int:
    """Mark the empty slot as occupied and return it. The next slot is cleared and becomes the empty one."""
    partition.cluster_count[0] += 1
    clear_slot(sums, partition.order[partition.cluster_count[0]])
    return partition.order[partition.cluster_count[0] - 1]  # type: ignore[no-any-return]


@jit_no_alloc
def close_cluster(partition: PartitionState, sums: Floats, slot: int) -> None:
    """Make `slot`, from which all rows have been removed, the empty slot."""
    partition.cluster_count[0] -= 1
    end, position = partition.cluster_count[0], partition.positions[slot]
    last_slot = partition.order[end]
    partition.order[position], partition.positions[last_slot] = last_slot, position
    partition.order[end], partition.positions[slot] = slot, end
    partition.sizes[slot] = 0
    clear_slot(sums, slot)


@jit_no_alloc
def recompute_statistics(statistics: ClusterStatistics, partition: PartitionState) -> None:
    """Recompute and prepare every cluster's statistics from the data, which discards accumulated rounding error."""
    for m in range(partition.cluster_count[0] + 1):
        clear_slot(statistics.sums, partition.order[m])
    for row in range(len(partition.labels)):
        statistics.add_row(partition.labels[row], row, 1.0)
    for m in range(partition.cluster_count[0] + 1):
        statistics.prepare_slot(partition.order[m])


@jit_no_alloc
def compute_log_evidence(statistics: ClusterStatistics, partition: PartitionState, slot: int) -> float:
    """Return the log marginal likelihood of the data in `slot`."""
    statistics.score_block(slot, partition.order[partition.cluster_count[0] :], 1, partition.scores)
    return partition.scores[0]  # type: ignore[no-any-return]


@jit_no_alloc
def compute_log_likelihood(statistics: ClusterStatistics, partition: PartitionState) -> float:
    """Return the log marginal likelihood of all the data. The sums must be current."""
    total = 0.0
    for m in range(partition.cluster_count[0]):
        total += compute_log_evidence(statistics, partition, partition.order[m])
    return total


@jit_no_alloc
def summarize_partition(
    statistics: ClusterStatistics, partition: PartitionState, labels: NDArray[np.int32]
) -> tuple[float, float]:
    """Recompute the statistics, and fill `labels` with each row's cluster, numbered in order of first appearance.

    Returns the log marginal likelihood, and the entropy of the fractions of the rows in each cluster.
    """
    recompute_statistics(statistics, partition)
    log_likelihood, entropy = compute_log_likelihood(statistics, partition), 0.0
    label_of_slot, next_label = partition.scores, 0
    for m in range(partition.cluster_count[0]):
        label_of_slot[partition.order[m]] = -1.0
    for row in range(len(labels)):
        slot = partition.labels[row]
        if label_of_slot[slot] < 0.0:
            label_of_slot[slot], next_label = next_label, next_label + 1
        labels[row] = label_of_slot[slot]
    for label in range(next_label):
        partition.scores[label] = 0.0
    for row in range(len(labels)):
        partition.scores[labels[row]] += 1.0
    for label in range(next_label):
        entropy += partition.scores[label] * math.log(len(labels) / partition.scores[label])
    return log_likelihood, entropy / len(labels)


@jit_no_alloc
def score_rows(statistics: ClusterStatistics, slots: Ints, scores: Floats) -> None:
    """Fill `scores` (rows × slots) with the log density of each row given each of `slots`."""
    for row in range(len(scores)):
        statistics.score_row(row, slots, len(slots), scores[row])


@jit_no_alloc
def score_members(statistics: ClusterStatistics, labels: Ints, scores: Floats) -> None:
    """Set `scores[row, labels[row]]` to the log density of each row given the other rows of its slot."""
    for row in range(len(labels)):
        scores[row, labels[row]] = statistics.score_member(row, labels[row])


@jit
def resample_shared(rng: Generator, statistics: ClusterStatistics, partition: PartitionState) -> None:
    """Resample the likelihood's shared parameters. The statistics must be current."""
    statistics.resample_shared(rng, partition)
