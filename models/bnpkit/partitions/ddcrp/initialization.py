"""The initial state of a ddCRP mixture's chain."""

import numpy as np

from bnpkit.partitions.ddcrp.state import DDCRPState, LinkCandidates
from bnpkit.partitions.labels import label_components
from bnpkit.partitions.link_prior import LinkParameters
from bnpkit.partitions.mixture.state import SPARE_SLOT_COUNT, PartitionState
from bnpkit.partitions.mixture.statistics import ClusterStatistics
from bnpkit.validation import Ints


def count_slots(row_count: int, *, is_sequential: bool) -> int:
    """Return the number of slots that the statistics need. With sequential distances, each row's block has one too."""
    return row_count * (2 if is_sequential else 1) + SPARE_SLOT_COUNT


def initialize_state(statistics: ClusterStatistics, links: Ints, parameters: LinkParameters) -> DDCRPState:
    """Build the state in which row i links to `links[i]`."""
    partition = PartitionState.from_labels(label_components(links))
    slot_count = len(partition.order)
    candidates = LinkCandidates(np.zeros(slot_count, dtype=np.int64), np.zeros(slot_count), np.full(slot_count, -1))
    return DDCRPState(statistics, partition, links, parameters, candidates)
