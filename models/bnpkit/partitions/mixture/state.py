"""The assignment of rows to clusters, in the form that compiled code updates."""

from typing import NamedTuple

import numpy as np

from bnpkit.jit import pass_by_reference
from bnpkit.validation import Floats, Ints

# Slots besides the occupied ones: one that stays empty, and two for a proposed split.
SPARE_SLOT_COUNT = 3


@pass_by_reference
class PartitionState(NamedTuple):
    """A partition. A slot is the index at which a cluster's statistics are stored.

    The slots `order[:cluster_count[0]]` are occupied, and `order[cluster_count[0]]` is kept empty for a new cluster.
    """

    labels: Ints
    """The slot of each row."""
    sizes: Ints
    """The number of rows in each slot."""
    order: Ints
    positions: Ints
    """The index of each slot in `order`."""
    cluster_count: Ints
    """One integer, in an array so that it is mutable."""
    scores: Floats
    """A scratch buffer with an entry for each slot."""

    @classmethod
    def from_labels(cls, labels: Ints, *, max_clusters: int | None = None) -> "PartitionState":
        """Build the state for `labels` 0, 1, 2, …, with capacity for `max_clusters` (by default, one for each row)."""
        slot_count = (len(labels) if max_clusters is None else max_clusters) + SPARE_SLOT_COUNT
        sizes, cluster_count = np.bincount(labels, minlength=slot_count), np.array([labels.max() + 1], dtype=np.int64)
        order = np.arange(slot_count)
        return cls(labels.astype(np.int64), sizes, order, order.copy(), cluster_count, np.zeros(slot_count))

    def get_cluster_sizes(self) -> Ints:
        """Return the sizes of the occupied slots."""
        return self.sizes[self.order[: self.cluster_count[0]]]
