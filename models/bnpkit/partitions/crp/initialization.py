"""The initial state of a CRP mixture's chain."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from bnpkit.jit import jit_no_alloc
from bnpkit.partitions.crp.state import CRPState
from bnpkit.partitions.labels import canonicalize_labels
from bnpkit.partitions.mixture.likelihood import BoundMixtureLikelihood
from bnpkit.partitions.mixture.state import SPARE_SLOT_COUNT, PartitionState
from bnpkit.partitions.mixture.statistics import ClusterStatistics, score_rows
from bnpkit.validation import Floats, Ints

MAX_SEED_ROWS = 40
# A chain has capacity for as many clusters as fit in this many floats, and for at least MIN_CAPACITY.
MAX_STORED_FLOATS, MIN_CAPACITY = 2**27, 2000


def initialize_state(rng: Generator, likelihood: BoundMixtureLikelihood[Any], alpha: float | None) -> CRPState:
    """Start a cluster at each of some random seed rows, and assign every row to the most likely one."""
    row_count = len(likelihood.x)
    max_clusters = min(row_count, max(MAX_STORED_FLOATS // likelihood.slot_size, MIN_CAPACITY))
    statistics = likelihood.initialize_statistics(rng, max_clusters + SPARE_SLOT_COUNT)
    seed_count = math.ceil(min(math.sqrt(row_count), MAX_SEED_ROWS) * rng.uniform(0.25, 1))
    scores = np.empty((row_count, seed_count))
    _score_seed_rows(statistics, rng.choice(row_count, seed_count, replace=False), np.arange(seed_count), scores)
    partition = PartitionState.from_labels(canonicalize_labels(scores.argmax(axis=1)), max_clusters=max_clusters)
    return CRPState(statistics, partition, alpha or 1.0, np.zeros(row_count, dtype=np.int64))


@jit_no_alloc
def _score_seed_rows(statistics: ClusterStatistics, seed_rows: Ints, slots: Ints, scores: Floats) -> None:
    for slot in range(len(seed_rows)):
        statistics.add_row(slot, seed_rows[slot], 1.0)
        statistics.prepare_slot(slot)
    score_rows(statistics, slots, scores)
