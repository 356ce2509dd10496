"""The state of one chain of the ddCRP mixture."""

from dataclasses import dataclass
from typing import NamedTuple

from bnpkit.jit import pass_by_reference
from bnpkit.partitions.link_prior import LinkParameters
from bnpkit.partitions.mixture.state import PartitionState
from bnpkit.partitions.mixture.statistics import ClusterStatistics
from bnpkit.validation import Floats, Ints


@pass_by_reference
class LinkCandidates(NamedTuple):
    """Scratch buffers: the slots that one row can link into, and the total weight of its links into each."""

    slots: Ints
    weights: Floats
    positions: Ints
    """The index of each slot in `slots`, or -1."""


@dataclass
class DDCRPState:
    """The state of one chain."""

    statistics: ClusterStatistics
    partition: PartitionState
    links: Ints
    parameters: LinkParameters
    candidates: LinkCandidates
