"""Initial categories and links for a given Z."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnpkit.correlated.laws import compute_log_noisy_or
from bnpkit.ibp.closed_forms import compute_log_density
from bnpkit.numerics import harmonic
from bnpkit.validation import Bools

MAX_PATTERNS = 200


def group_by_pattern(z: NDArray[Any]) -> tuple[Bools, Bools]:
    """Return members and links with a category for each frequent row of `z`. Other rows join the nearest one."""
    patterns, counts = np.unique(z.T.astype(np.bool_), axis=0, return_counts=True)
    links = patterns[np.argsort(-counts, kind="stable")[:MAX_PATTERNS]]
    labels = ((2 * links.astype(np.float32) - 1) @ (2 * z.astype(np.float32) - 1)).argmax(axis=0)
    return labels == np.arange(len(links))[:, None], links


def group_by_motif(z: NDArray[Any], q: float | None) -> tuple[Bools, Bools]:
    """Return members and links from a greedy search that starts with one category for each feature.

    One search moves the rows that two categories share into a new category. Under the noisy-or, another merges
    categories. Each continues while the prior density increases. `q` is 0 without a noisy-or, and None if it is
    learned.
    """
    boolean_z = z.astype(np.bool_)
    initial = boolean_z, np.eye(len(z), dtype=np.bool_)
    if len(z) < 2:
        return initial
    results = []
    for step in [_intersect_best_pair] if q == 0 else [_intersect_best_pair, _merge_best_pair]:
        best, score = initial, _compute_log_prior(*initial, boolean_z, q)
        while len(best[0]) > 1 and (new_score := _compute_log_prior(*(candidate := step(*best)), boolean_z, q)) > score:
            best, score = candidate, new_score
        results.append((score, best))
    return max(results, key=lambda result: result[0])[1]


def estimate_failure_rate(members: Bools, links: Bools, z: Bools) -> float:
    """Estimate q as the fraction of entries with one parent that are off."""
    has_one_parent = links.T.astype(np.float64) @ members == 1
    return float((1 + (has_one_parent & ~z).sum()) / (2 + has_one_parent.sum()))


def _merge_best_pair(members: Bools, links: Bools) -> tuple[Bools, Bools]:
    """Replace the two categories whose members agree most by their union."""
    shared = members.astype(np.float64) @ members.T
    agreement = shared / np.add.outer(shared.diagonal(), shared.diagonal()) - np.eye(len(shared))
    pair = list(divmod(int(agreement.argmax()), len(shared)))
    members, links = (
        np.vstack([np.delete(array, pair, axis=0), array[pair].any(axis=0)]) for array in (members, links)
    )
    return members, links


def _find_best_pair(members: Bools) -> tuple[int, int]:
    """Return the two categories whose intersection most shortens the code length of the memberships."""
    row_count, float_members = members.shape[1], members.astype(np.float64)
    shared = float_members @ float_members.T
    sizes = shared.diagonal()[:, None]

    def compute_code_length(size: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(-sum(array * np.log(np.maximum(array, 1) / row_count) for array in (size, row_count - size)))

    savings = compute_code_length(sizes) - compute_code_length(sizes - shared)
    gain = savings + savings.T - compute_code_length(shared)
    np.fill_diagonal(gain, -np.inf)
    return divmod(int(gain.argmax()), len(gain))


def _intersect_best_pair(members: Bools, links: Bools) -> tuple[Bools, Bools]:
    a, b = _find_best_pair(members)
    members, links = np.vstack([members, members[a] & members[b]]), np.vstack([links, links[a] | links[b]])
    members[[a, b]] &= ~members[-1]
    occupied = members.any(axis=1)
    return members[occupied], links[occupied]


def _compute_log_prior(members: Bools, links: Bools, z: Bools, q: float | None) -> float:
    """Return log p(C, M, Z), with each free parameter near its maximum-likelihood value."""
    log_density = sum(
        compute_log_density(len(columns) / harmonic(columns.shape[1]), columns.shape[1], columns.sum(axis=1))
        for columns in (members, links.T)
    )
    return log_density + compute_log_noisy_or(
        members, links, z, estimate_failure_rate(members, links, z) if q is None else q
    )
