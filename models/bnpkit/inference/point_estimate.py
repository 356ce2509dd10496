"""The partition that minimises a posterior expected loss (Wade and Ghahramani 2018), by local search.

For a candidate with cluster sizes a, a draw with sizes b, and their contingency table n, both losses are proportional
to Σ f(a) + Σ f(b) − 2 Σ f(n). f(n) is n log n for the variation of information, and n² for Binder's loss.
"""

import numpy as np
from numpy.typing import NDArray

from bnpkit.jit import jit_no_alloc
from bnpkit.validation import Floats, Ints

# The search starts from this many draws, and from a single cluster.
START_COUNT = 4
# The contingency tables of all draws have at most this many cells. Draws are thinned to fit.
MAX_TABLE_CELLS = 20_000_000
TOLERANCE = 1e-9


def minimize_expected_loss(draws: Ints, loss: str) -> Ints:
    """Return labels that locally minimise the mean `loss` ("vi" or "binder") to `draws` (draws × rows of labels).

    Clusters are numbered by decreasing size.
    """
    cluster_count, counts = int(draws.max()) + 1, np.arange(draws.shape[1] + 2.0)
    draws = np.ascontiguousarray(draws[:: 1 + len(draws) * (cluster_count + 2) ** 2 // MAX_TABLE_CELLS], dtype=np.int64)
    terms = counts * np.log(np.maximum(counts, 1)) if loss == "vi" else counts**2
    starts = [*draws[:: -(-len(draws) // START_COUNT)], np.zeros_like(draws[0])]
    _, labels = min((_search_locally(start, draws, terms) for start in starts), key=lambda result: result[0])
    ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    return ranks[labels]


def _search_locally(labels: Ints, draws: Ints, terms: Floats) -> tuple[float, Ints]:
    """Move rows and merge clusters while that lowers the loss. Return it, up to a constant, and the labels."""
    while True:
        labels = np.unique(labels, return_inverse=True)[1]
        sizes = np.bincount(labels, minlength=labels.max() + 2)  # the last cluster is empty, so that a row can open it
        tables = np.zeros((len(draws), draws.max() + 1, len(sizes)), dtype=np.int32)
        for table, draw in zip(tables, draws, strict=True):
            table.flat[:] = np.bincount(draw * len(sizes) + labels, minlength=table.size)
        if not (
            _move_rows(labels, draws, sizes, tables, terms, np.empty(len(sizes)))
            or _merge_clusters(labels, sizes, tables, terms)
        ):
            return float(terms[sizes].sum() - 2 * terms[tables].sum() / len(draws)), labels


@jit_no_alloc
def _move_rows(labels: Ints, draws: Ints, sizes: Ints, tables: NDArray[np.int32], terms: Floats, costs: Floats) -> bool:
    """Move each row to the cluster that minimises the loss, and return whether any moved."""
    has_moved = False
    for row in range(len(labels)):
        best = labels[row]
        sizes[best] -= 1
        for k in range(len(sizes)):
            costs[k] = 0.5 * len(draws) * (terms[sizes[k] + 1] - terms[sizes[k]])
        for s in range(len(draws)):
            tables[s, draws[s, row], best] -= 1
            for k in range(len(sizes)):
                count = tables[s, draws[s, row], k]
                costs[k] -= terms[count + 1] - terms[count]
        for k in range(len(sizes)):
            if costs[k] < costs[best] - TOLERANCE * (len(draws) + abs(costs[best])):
                best, has_moved = k, True
        labels[row] = best
        sizes[best] += 1
        for s in range(len(draws)):
            tables[s, draws[s, row], best] += 1
    return has_moved


@jit_no_alloc
def _merge_clusters(labels: Ints, sizes: Ints, tables: NDArray[np.int32], terms: Floats) -> bool:
    """Relabel the pair of clusters whose merge lowers the loss most, and return whether there is one."""
    min_change, source, target = -TOLERANCE * terms[len(labels)], -1, -1
    for k in range(len(sizes)):
        for j in range(k):
            overlap = 0.0
            for s in range(len(tables)):
                for m in range(tables.shape[1]):
                    overlap += (
                        terms[tables[s, m, k] + tables[s, m, j]] - terms[tables[s, m, k]] - terms[tables[s, m, j]]
                    )
            change = terms[sizes[k] + sizes[j]] - terms[sizes[k]] - terms[sizes[j]] - 2.0 * overlap / len(tables)
            if change < min_change:
                min_change, source, target = change, k, j
    for row in range(len(labels)):
        if labels[row] == source:
            labels[row] = target
    return source >= 0
