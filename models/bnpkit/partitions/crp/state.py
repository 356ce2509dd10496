"""The state of one chain of the CRP mixture."""

from dataclasses import dataclass

from bnpkit.partitions.mixture.state import PartitionState
from bnpkit.partitions.mixture.statistics import ClusterStatistics
from bnpkit.validation import Ints


@dataclass
class CRPState:
    """The state of one chain."""

    statistics: ClusterStatistics
    partition: PartitionState
    alpha: float
    members: Ints
    """A scratch buffer with an entry for each row."""
    proposal_count: int = 1
    """The number of split or merge proposals in a sweep."""
    has_merged: bool = False
    """Whether the warm-up has made its greedy merge."""
