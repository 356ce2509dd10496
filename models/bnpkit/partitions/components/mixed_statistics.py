"""The `ClusterStatistics` of the mixed likelihood. Complete data have their own class, which compiles less code."""

import math

from numpy.random import Generator

from bnpkit.partitions.components import mixed_scores
from bnpkit.partitions.components.mixed_missing import impute_row, score_observed
from bnpkit.partitions.components.mixed_moves import resample_parameters
from bnpkit.partitions.mixture.state import PartitionState
from bnpkit.validation import Floats, Ints


class MixedStatistics(mixed_scores.MixedArrays):
    """The statistics of data with no missing continuous value."""

    def add_row(self, slot: int, row: int, sign: float) -> None:
        mixed_scores.add_row(self, slot, row, sign)

    def prepare_slot(self, slot: int) -> None:
        mixed_scores.prepare_slot(self, slot)

    def update_slot(self, slot: int, row: int, sign: float) -> None:
        mixed_scores.update_slot(self, slot, row, sign)

    def score_row(self, row: int, slots: Ints, size: int, scores: Floats) -> None:
        mixed_scores.score_row(self, row, slots, size, scores)

    def score_member(self, row: int, slot: int) -> float:
        return mixed_scores.score_member(self, row, slot)

    def score_block(self, block: int, slots: Ints, size: int, scores: Floats) -> None:
        mixed_scores.score_block(self, block, slots, size, scores)

    def resample_shared(self, rng: Generator, partition: PartitionState) -> None:
        resample_parameters(rng, self, partition)

    def impute_row(self, rng: Generator, slot: int, row: int) -> None:
        pass

    def bound_move_odds(self, row: int, partition: PartitionState, alpha: float) -> float:
        return math.inf


class IncompleteMixedStatistics(MixedStatistics):
    """The statistics of data with missing continuous values. `score_row` and `score_member` integrate those out."""

    def score_row(self, row: int, slots: Ints, size: int, scores: Floats) -> None:
        if self.missing[row, 0] == 0:
            mixed_scores.score_row(self, row, slots, size, scores)
            return
        for m in range(size):
            scores[m] = score_observed(self, row, slots[m])

    def score_member(self, row: int, slot: int) -> float:
        if self.missing[row, 0] == 0:
            return mixed_scores.score_member(self, row, slot)
        mixed_scores.update_slot(self, slot, row, -1.0)
        score = score_observed(self, row, slot)
        mixed_scores.update_slot(self, slot, row, 1.0)
        return score

    def impute_row(self, rng: Generator, slot: int, row: int) -> None:
        if self.missing[row, 0] > 0:
            impute_row(self, rng, slot, row)

    def resample_shared(self, rng: Generator, partition: PartitionState) -> None:
        resample_parameters(rng, self, partition)
        for m in range(partition.cluster_count[0]):
            mixed_scores.prepare_slot(self, partition.order[m])
        for row in range(len(partition.labels)):
            if self.missing[row, 0] > 0:
                mixed_scores.update_slot(self, partition.labels[row], row, -1.0)
                impute_row(self, rng, partition.labels[row], row)
                mixed_scores.update_slot(self, partition.labels[row], row, 1.0)
