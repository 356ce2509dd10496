"""The compiled moves of the CRP mixture. Each except `merge_greedily` leaves the posterior invariant."""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.jit import jit, jit_no_alloc
from bnpkit.jit_numerics import sample_categorical
from bnpkit.partitions.mixture.state import PartitionState
from bnpkit.partitions.mixture.statistics import (
    ClusterStatistics,
    add_cluster_statistics,
    can_open_cluster,
    clear_slot,
    close_cluster,
    compute_log_evidence,
    open_cluster,
    recompute_statistics,
    resample_shared,
)
from bnpkit.validation import Ints


@jit
def run_sweeps(
    rng: Generator,
    statistics: ClusterStatistics,
    partition: PartitionState,
    alpha: float,
    learns_alpha: bool,
    alpha_rate: float,
    members: Ints,
    proposal_count: int,
    sweep_count: int,
    merges_first: bool,
) -> float:
    """Apply every move `sweep_count` times, after `merge_greedily` if `merges_first`. Return the new `alpha`."""
    if merges_first:
        recompute_statistics(statistics, partition)
        merge_greedily(statistics, partition, alpha)
    for _ in range(sweep_count):
        recompute_statistics(statistics, partition)
        reassign_rows(rng, statistics, partition, alpha)
        split_or_merge(rng, statistics, partition, alpha, members, proposal_count)
        resample_shared(rng, statistics, partition)
        if learns_alpha:
            alpha = resample_alpha(rng, alpha, partition.cluster_count[0], len(partition.labels), alpha_rate)
    return alpha


@jit_no_alloc
def reassign_rows(rng: Generator, statistics: ClusterStatistics, partition: PartitionState, alpha: float) -> None:
    """Resample the cluster of each row (Neal 2000, algorithm 3). The statistics must be current, and remain so."""
    labels, sizes, order, scores = partition.labels, partition.sizes, partition.order, partition.scores
    for row in range(len(labels)):
        # Most rows stay, and a cheap bound often shows that without computing the odds.
        uniform = rng.random()
        if uniform * (1.0 + statistics.bound_move_odds(row, partition, alpha)) < 1.0:
            continue
        old_slot, cluster_count, max_score = labels[row], partition.cluster_count[0], -np.inf
        statistics.score_row(row, order, cluster_count + 1, scores)
        scores[partition.positions[old_slot]] = statistics.score_member(row, old_slot)
        for m in range(cluster_count + 1):
            max_score = max(max_score, scores[m])
        stay_weight, move_weight = (
            (sizes[old_slot] - 1) * math.exp(scores[partition.positions[old_slot]] - max_score),
            0.0,
        )
        new_weight = alpha if can_open_cluster(partition) or sizes[old_slot] == 1 else 0.0
        for m in range(cluster_count + 1):
            weight = new_weight if m == cluster_count else 0.0 if order[m] == old_slot else sizes[order[m]]
            scores[m] = weight * math.exp(scores[m] - max_score)
            move_weight += scores[m]
        if uniform * (stay_weight + move_weight) >= stay_weight:
            _move_row(rng, statistics, partition, row, order[sample_categorical(rng, scores, cluster_count + 1)])


@jit_no_alloc
def _move_row(
    rng: Generator, statistics: ClusterStatistics, partition: PartitionState, row: int, new_slot: int
) -> None:
    old_slot, partition.labels[row] = partition.labels[row], new_slot
    if partition.positions[new_slot] == partition.cluster_count[0]:
        open_cluster(partition, statistics.sums)
        statistics.prepare_slot(partition.order[partition.cluster_count[0]])
    partition.sizes[new_slot] += 1
    partition.sizes[old_slot] -= 1
    statistics.update_slot(old_slot, row, -1.0)
    statistics.impute_row(rng, new_slot, row)
    statistics.update_slot(new_slot, row, 1.0)
    if partition.sizes[old_slot] == 0:
        close_cluster(partition, statistics.sums, old_slot)
        statistics.prepare_slot(old_slot)


@jit_no_alloc
def split_or_merge(
    rng: Generator,
    statistics: ClusterStatistics,
    partition: PartitionState,
    alpha: float,
    members: Ints,
    proposal_count: int,
) -> None:
    """Pick two rows, and propose to split their cluster or merge their clusters (Dahl 2003), `proposal_count` times.

    The sums must be current, and remain so, but the slots are no longer prepared. `members` is a scratch buffer.
    """
    n = len(partition.labels)
    for _ in range(proposal_count if n > 1 else 0):
        i = int(rng.random() * n)
        j = (i + 1 + int(rng.random() * (n - 1))) % n
        threshold = -rng.standard_exponential()
        if partition.labels[i] == partition.labels[j]:
            _try_split(rng, statistics, partition, alpha, members, i, j, threshold)
        else:
            _try_merge(rng, statistics, partition, alpha, members, i, j, threshold)


@jit_no_alloc
def resample_alpha(rng: Generator, alpha: float, cluster_count: int, row_count: int, rate: float = 0.0) -> float:
    """Make a Gibbs update of `alpha` under an exponential prior with this `rate`.

    If `rate` is zero, the rate is itself Exponential(1), which gives α the prior density 1/(1 + α)².
    """
    if rate == 0.0:
        rate = rng.standard_gamma(2.0) / (1.0 + alpha)
    # Minus the log of a Beta(α + 1, n − 1) variable, as in Escobar and West (1995).
    rate += math.log1p(rng.standard_gamma(row_count - 1.0) / rng.standard_gamma(alpha + 1.0))
    return rng.standard_gamma(float(cluster_count)) / rate


@jit_no_alloc
def _try_split(
    rng: Generator,
    statistics: ClusterStatistics,
    partition: PartitionState,
    alpha: float,
    members: Ints,
    i: int,
    j: int,
    threshold: float,
) -> None:
    if not can_open_cluster(partition):
        return
    merged_slot, cluster_count = partition.labels[i], partition.cluster_count[0]
    first, second = partition.order[cluster_count + 1], partition.order[cluster_count + 2]
    size, second_count, log_proposal = _allocate_rows(rng, statistics, partition, members, i, j, -np.inf)
    log_ratio = (
        _compute_log_split_odds(statistics, partition, alpha, first, size + 2 - second_count, second, second_count)
        - log_proposal
    )
    if log_ratio > threshold:
        add_cluster_statistics(statistics.sums, merged_slot, second, -1.0)
        add_cluster_statistics(statistics.sums, partition.order[cluster_count], second, 1.0)
        new_slot = open_cluster(partition, statistics.sums)
        partition.sizes[merged_slot] -= second_count
        partition.sizes[new_slot] = second_count
        partition.labels[j] = new_slot
        for m in range(second_count - 1):
            partition.labels[members[m]] = new_slot


@jit_no_alloc
def _try_merge(
    rng: Generator,
    statistics: ClusterStatistics,
    partition: PartitionState,
    alpha: float,
    members: Ints,
    i: int,
    j: int,
    threshold: float,
) -> None:
    first, second = partition.labels[i], partition.labels[j]
    # The log probability of proposing the current split must exceed this. It is at most 0, which rejects most merges.
    min_log_proposal = threshold + _compute_log_split_odds(
        statistics, partition, alpha, first, partition.sizes[first], second, partition.sizes[second]
    )
    if min_log_proposal >= 0.0:
        return
    _, second_count, log_proposal = _allocate_rows(rng, statistics, partition, members, i, j, min_log_proposal)
    if log_proposal > min_log_proposal:
        add_cluster_statistics(statistics.sums, first, second, 1.0)
        partition.sizes[first] += second_count
        partition.labels[j] = first
        for m in range(second_count - 1):
            partition.labels[members[m]] = first
        close_cluster(partition, statistics.sums, second)


@jit_no_alloc
def _compute_log_split_odds(
    statistics: ClusterStatistics,
    partition: PartitionState,
    alpha: float,
    first: int,
    first_size: int,
    second: int,
    second_size: int,
) -> float:
    """Return the log posterior odds that the rows of two slots form two clusters rather than one."""
    log_evidence = compute_log_evidence(statistics, partition, second)
    statistics.score_block(second, partition.order[partition.positions[first] :], 1, partition.scores)
    prior = math.lgamma(first_size) + math.lgamma(second_size) - math.lgamma(first_size + second_size)
    return math.log(alpha) + prior + log_evidence - partition.scores[0]  # type: ignore[no-any-return]


@jit_no_alloc
def _allocate_rows(
    rng: Generator,
    statistics: ClusterStatistics,
    partition: PartitionState,
    members: Ints,
    i: int,
    j: int,
    min_log_proposal: float,
) -> tuple[int, int, float]:
    """Put rows i and j in the two spare slots, and allocate the other rows of their clusters in random order.

    If i and j share a cluster, the allocation is sampled. Otherwise it reproduces the current one, and stops once its
    log probability is below `min_log_proposal`. Returns the number of other rows, the size of j's slot, and that log
    probability. On return, `members` starts with the rows that joined j.
    """
    labels, scores, sides = partition.labels, partition.scores, partition.order[partition.cluster_count[0] + 1 :]
    size = 0
    for row in range(len(labels)):
        if (labels[row] == labels[i] or labels[row] == labels[j]) and row != i and row != j:
            other = int(rng.random() * (size + 1))
            members[size] = members[other]
            members[other] = row
            size += 1
    for side in range(2):
        clear_slot(statistics.sums, sides[side])
        statistics.add_row(sides[side], j if side else i, 1.0)
        statistics.prepare_slot(sides[side])
    second_count, log_proposal = 1, 0.0
    for m in range(size):
        row = members[m]
        statistics.score_row(row, sides, 2, scores)
        odds = math.exp(min(max(scores[1] - scores[0], -600.0), 600.0)) * second_count / (m + 2 - second_count)
        joins_j = rng.random() * (1.0 + odds) < odds if labels[i] == labels[j] else labels[row] == labels[j]
        log_proposal += math.log((odds if joins_j else 1.0) / (1.0 + odds))
        if log_proposal <= min_log_proposal:
            break
        if joins_j:
            members[second_count - 1] = row
            second_count += 1
        statistics.update_slot(sides[int(joins_j)], row, 1.0)
    return size, second_count, log_proposal


@jit_no_alloc
def merge_greedily(statistics: ClusterStatistics, partition: PartitionState, alpha: float) -> None:
    """Merge clusters while that increases the joint density. This is not a valid MCMC move: it is for the warm-up.

    A large cluster that starts as several interleaved ones would otherwise take many sweeps to merge.
    """
    order, sizes, m = partition.order, partition.sizes, 0
    while m < partition.cluster_count[0]:
        slot, partner, min_odds = order[m], -1, 0.0
        for other in order[: partition.cluster_count[0]]:
            if other != slot:
                odds = _compute_log_split_odds(statistics, partition, alpha, other, sizes[other], slot, sizes[slot])
                if odds < min_odds:
                    partner, min_odds = other, odds
        if partner < 0:
            m += 1
            continue
        add_cluster_statistics(statistics.sums, partner, slot, 1.0)
        sizes[partner] += sizes[slot]
        for row in range(len(partition.labels)):
            if partition.labels[row] == slot:
                partition.labels[row] = partner
        close_cluster(partition, statistics.sums, slot)
