"""The compiled moves of the ddCRP mixture: Gibbs sampling of each row's link (Blei and Frazier 2011).

Removing the link of row i detaches a block: i and every row whose links lead to i. The block then forms its own cluster
or joins another.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from bnpkit.jit import jit, jit_no_alloc
from bnpkit.jit_numerics import sample_log_categorical
from bnpkit.partitions.ddcrp.state import LinkCandidates
from bnpkit.partitions.distances import LinkGraph
from bnpkit.partitions.mixture.state import PartitionState
from bnpkit.partitions.mixture.statistics import (
    ClusterStatistics,
    add_cluster_statistics,
    clear_slot,
    close_cluster,
    open_cluster,
)
from bnpkit.validation import Floats, Ints

# The weight of each link in the graph, and α.
LinkWeights: TypeAlias = tuple[Floats, float]


@jit
def relink_sequential(
    rng: Generator,
    statistics: ClusterStatistics,
    partition: PartitionState,
    graph: LinkGraph,
    prior: LinkWeights,
    links: Ints,
    candidates: LinkCandidates,
) -> None:
    """Resample every link, where all point to earlier rows. Call `recompute_statistics` before and after.

    Rows are visited from last to first. Every row in i's block has then already added its own block to i's, and no row
    that i can link to has moved. The cost therefore does not depend on the cluster sizes.
    """
    labels, block_offset = partition.labels, len(partition.order)
    for i in range(len(links)):
        clear_slot(statistics.sums, block_offset + i)
    for i in range(len(links) - 1, -1, -1):
        statistics.add_row(block_offset + i, i, 1.0)
        add_cluster_statistics(statistics.sums, labels[i], block_offset + i, -1.0)
        candidate_count = _score_candidates(statistics, partition, graph, prior, candidates, i, block_offset + i)
        links[i] = _sample_link(rng, partition, graph, prior, candidates, candidate_count, i, block_offset + i)
        if links[i] != i:
            add_cluster_statistics(statistics.sums, labels[links[i]], block_offset + i, 1.0)
            add_cluster_statistics(statistics.sums, block_offset + links[i], block_offset + i, 1.0)
    cluster_count = 0
    for i in range(len(links)):
        if links[i] == i:
            labels[i] = cluster_count
            cluster_count += 1
        else:
            labels[i] = labels[links[i]]
    partition.cluster_count[0] = cluster_count


@jit
def relink_general(
    rng: Generator,
    statistics: ClusterStatistics,
    partition: PartitionState,
    graph: LinkGraph,
    old: LinkWeights,
    new: LinkWeights,
    links: Ints,
    candidates: LinkCandidates,
) -> float:
    """Resample every link, where links may form cycles. Call `recompute_statistics` before and after.

    Each link takes time proportional to the size of its block.

    If `new` differs from `old`, each row in turn switches its weights with its link summed out, and then samples the
    link under the new weights. Returns the log of the product of the ratios of those sums. With the change in the
    prior's normalisers, that is the Metropolis–Hastings ratio of the whole switch. Its reverse is a sweep in the
    opposite direction, so the direction is random.
    """
    labels, sizes = partition.labels, partition.sizes
    list_heads, list_next, members = np.empty_like(links), np.empty_like(links), np.empty_like(links)
    # The rows that link to j form a linked list: list_heads[j], list_next[list_heads[j]], and so on up to -1.
    for i in range(len(links)):
        list_heads[i] = -1
    for i in range(len(links)):
        list_next[i], list_heads[links[i]] = list_heads[links[i]], i
    backwards, switching, log_ratio = rng.random() < 0.5, new[0] is not old[0], 0.0
    for step in range(len(links)):
        i = len(links) - 1 - step if backwards else step
        _remove_from_list(list_heads, list_next, links[i], i)
        size, block = _collect_block(list_heads, list_next, members, i), labels[i]
        if size < sizes[block]:
            block = open_cluster(partition, statistics.sums)
            for m in range(size):
                statistics.add_row(block, members[m], 1.0)
            _move_rows(statistics, partition, members, size, block, block)
        if switching:
            log_ratio -= _compute_log_sum(
                partition.scores, _score_candidates(statistics, partition, graph, old, candidates, i, block)
            )
        candidate_count = _score_candidates(statistics, partition, graph, new, candidates, i, block)
        if switching:
            log_ratio += _compute_log_sum(partition.scores, candidate_count)
        target = _sample_link(rng, partition, graph, new, candidates, candidate_count, i, block)
        links[i], list_next[i], list_heads[target] = target, list_heads[target], i
        if labels[target] != block:
            add_cluster_statistics(statistics.sums, labels[target], block, 1.0)
            _move_rows(statistics, partition, members, size, labels[target], block)
            close_cluster(partition, statistics.sums, block)
    return log_ratio


@jit
def resample_links_within_clusters(
    rng: Generator, graph: LinkGraph, weights: Floats, labels: Ints, matched_weights: Floats, links: Ints
) -> None:
    """Resample sequential links given the partition. `matched_weights` is each row's link weight within its cluster."""
    for i in range(len(links)):
        if links[i] != i:
            links[i] = _sample_link_into_slot(rng, graph, weights, labels, i, labels[i], matched_weights[i])


@jit_no_alloc
def _score_candidates(
    statistics: ClusterStatistics,
    partition: PartitionState,
    graph: LinkGraph,
    prior: LinkWeights,
    candidates: LinkCandidates,
    i: int,
    block: int,
) -> int:
    """List the slots that i's block can join, with log weights in `partition.scores`, and return their number."""
    labels, scores, slots, (weights, alpha) = partition.labels, partition.scores, candidates.slots, prior
    # Candidate 0 keeps the block separate, which is scored as joining the empty slot.
    slots[0], candidates.weights[0], size = partition.order[partition.cluster_count[0]], 0.0, 1
    for link in range(graph.starts[i], graph.starts[i + 1]):
        slot = labels[graph.targets[link]]
        m = 0 if slot == block else candidates.positions[slot]
        if m < 0:
            m, size = size, size + 1
            candidates.positions[slot], slots[m], candidates.weights[m] = m, slot, 0.0
        candidates.weights[m] += weights[link]
    scores[0] = 0.0
    if size > 1:
        statistics.score_block(block, slots, size, scores)
    for m in range(size):
        scores[m] += math.log(candidates.weights[m] + (alpha if m == 0 else 0.0))
        candidates.positions[slots[m]] = -1
    return size


@jit_no_alloc
def _compute_log_sum(scores: Floats, size: int) -> float:
    total = scores[0]
    for m in range(1, size):
        total = np.logaddexp(total, scores[m])
    return total  # type: ignore[no-any-return]


@jit_no_alloc
def _sample_link(
    rng: Generator,
    partition: PartitionState,
    graph: LinkGraph,
    prior: LinkWeights,
    candidates: LinkCandidates,
    size: int,
    i: int,
    block: int,
) -> int:
    """Sample the link of row i from `size` scored candidates: first the slot, and then a row in it."""
    labels, slots, (weights, alpha) = partition.labels, candidates.slots, prior
    chosen = sample_log_categorical(rng, partition.scores, size) if size > 1 else 0
    if chosen == 0 and rng.random() * (alpha + candidates.weights[0]) <= alpha:
        return i
    return _sample_link_into_slot(
        rng, graph, weights, labels, i, slots[chosen] if chosen else block, candidates.weights[chosen]
    )


@jit_no_alloc
def _sample_link_into_slot(
    rng: Generator, graph: LinkGraph, weights: Floats, labels: Ints, i: int, slot: int, total: float
) -> int:
    """Sample a row of `slot` in proportion to the weights of i's links, whose sum over that slot is `total`."""
    remaining, target = rng.random() * total, i
    for link in range(graph.starts[i + 1] - 1, graph.starts[i] - 1, -1):  # the most recent are usually the heaviest
        if labels[graph.targets[link]] == slot and weights[link] > 0.0:
            target = graph.targets[link]
            remaining -= weights[link]
            if remaining < 0.0:
                break
    return target


@jit_no_alloc
def _remove_from_list(list_heads: Ints, list_next: Ints, target: int, i: int) -> None:
    if list_heads[target] == i:
        list_heads[target] = list_next[i]
    else:
        previous = list_heads[target]
        while list_next[previous] != i:
            previous = list_next[previous]
        list_next[previous] = list_next[i]


@jit_no_alloc
def _collect_block(list_heads: Ints, list_next: Ints, members: Ints, i: int) -> int:
    members[0], size, visited_count = i, 1, 0
    while visited_count < size:
        source = list_heads[members[visited_count]]
        while source >= 0:
            members[size], size, source = source, size + 1, list_next[source]
        visited_count += 1
    return size


@jit_no_alloc
def _move_rows(
    statistics: ClusterStatistics, partition: PartitionState, members: Ints, size: int, slot: int, block: int
) -> None:
    """Move `members`, which share a cluster and whose sums are those of `block`, from that cluster to `slot`."""
    old = partition.labels[members[0]]
    add_cluster_statistics(statistics.sums, old, block, -1.0)
    partition.sizes[old] -= size
    partition.sizes[slot] += size
    for m in range(size):
        partition.labels[members[m]] = slot
