"""Moves on one row's categories, where it may have any number of them.

The noisy-or's trials are first drawn as thresholds, given Z. The row's features then follow from its categories, so a
change of category is scored on the data directly, not conditioned on the entries of Z that it would change.
"""

import math

from numpy.random import Generator

from bnpkit.correlated.moves.links import sample_parent_threshold
from bnpkit.correlated.state import (
    ALPHA_C,
    CategoryLayer,
    compute_log_no_new_features,
    count_exclusive_features,
    delete_category,
    insert_category,
    sample_spare_links,
)
from bnpkit.features import cells as likelihood
from bnpkit.features.cell_state import CellState
from bnpkit.features.columns import count_singletons, find_singleton
from bnpkit.features.distributions import sample_bernoulli_logit, sample_index
from bnpkit.features.linalg import add_scaled, assign_scaled, fill_zeros
from bnpkit.jit import jit_no_alloc_fastmath
from bnpkit.jit_numerics import accept_proposal
from bnpkit.validation import Floats

# The rows of the scratch array `row_counts`, which has a column for each feature.
PARENTS, VETOES, THRESHOLD = 0, 1, 2


@jit_no_alloc_fastmath
def count_row_links(rng: Generator, layer: CategoryLayer, row_counts: Floats, n: int) -> None:
    """Fill `row_counts` for row `n`. The moves below keep it consistent with Z and `cells.mean`."""
    fill_zeros(row_counts[PARENTS])
    fill_zeros(row_counts[VETOES])
    for category in range(layer.categories.used[0]):
        if layer.categories.z[category, n]:
            add_links(layer, row_counts, category, 1.0)
    for k in range(layer.features.used[0]):
        row_counts[THRESHOLD, k] = sample_parent_threshold(
            rng, layer, row_counts[PARENTS, k], row_counts[VETOES, k], layer.features.z[k, n] == 1
        )


@jit_no_alloc_fastmath
def update_shared_categories(
    rng: Generator, cells: CellState, layer: CategoryLayer, row_counts: Floats, n: int
) -> None:
    """Resample the membership of row `n` in each category that another row is in."""
    members, sizes, row_count = layer.categories.z, layer.categories.sizes, len(cells.x)
    for category in range(layer.categories.used[0]):
        sign, other_count = -1.0 if members[category, n] else 1.0, sizes[category] - members[category, n]
        if other_count == 0:
            continue
        add_links(layer, row_counts, category, sign)
        if sample_bernoulli_logit(
            rng,
            sign * math.log(other_count / (row_count - other_count))
            + _compute_log_likelihood_ratio(cells, layer, row_counts, n),
        ):
            members[category, n] ^= 1
            sizes[category] = other_count + members[category, n]
            _apply_row_counts(cells, layer, row_counts, n)
        else:
            add_links(layer, row_counts, category, -sign)


@jit_no_alloc_fastmath
def propose_category_swap(rng: Generator, cells: CellState, layer: CategoryLayer, row_counts: Floats, n: int) -> None:
    """Propose to move row `n` from one category to another, since both intermediate states may be improbable."""
    members, sizes, used, row_count = layer.categories.z, layer.categories.sizes, layer.categories.used[0], len(cells.x)
    old, new, member_count, non_member_count = -1, -1, 0, 0
    for category in range(used):
        if members[category, n] == 0:
            non_member_count += 1
            new = category if rng.random() * non_member_count < 1.0 else new
        elif sizes[category] > 1:
            member_count += 1
            old = category if rng.random() * member_count < 1.0 else old
    if old < 0 or new < 0:
        return
    add_links(layer, row_counts, old, -1.0)
    add_links(layer, row_counts, new, 1.0)
    prior_ratio = sizes[new] / (row_count - sizes[new]) * (row_count - sizes[old] + 1) / (sizes[old] - 1)
    if accept_proposal(rng, math.log(prior_ratio) + _compute_log_likelihood_ratio(cells, layer, row_counts, n)):
        members[old, n], members[new, n] = 0, 1
        sizes[old] -= 1
        sizes[new] += 1
        _apply_row_counts(cells, layer, row_counts, n)
    else:
        add_links(layer, row_counts, old, 1.0)
        add_links(layer, row_counts, new, -1.0)


@jit_no_alloc_fastmath
def propose_singleton_category(
    rng: Generator, cells: CellState, layer: CategoryLayer, row_counts: Floats, n: int
) -> None:
    """Propose to add or delete a category of row `n` alone, which carries only features that others carry."""
    categories, used = layer.categories, layer.categories.used[0]
    singleton_count, rate = count_singletons(categories, n), layer.parameters[ALPHA_C] / len(cells.x)
    if rng.random() < 0.5:
        sample_spare_links(rng, layer)
        add_links(layer, row_counts, used, 1.0)
        if accept_proposal(
            rng,
            math.log(rate / (singleton_count + 1))
            + compute_log_no_new_features(layer, used)
            + _compute_log_likelihood_ratio(cells, layer, row_counts, n),
        ):
            categories.z[used, n] = 1
            insert_category(rng, layer, 1)
            _apply_row_counts(cells, layer, row_counts, n)
        else:
            add_links(layer, row_counts, used, -1.0)
            fill_zeros(categories.weights[used])
    elif singleton_count:
        category = find_singleton(categories, n, sample_index(rng, singleton_count))
        if count_exclusive_features(layer, category):
            return
        add_links(layer, row_counts, category, -1.0)
        if accept_proposal(
            rng,
            math.log(singleton_count / rate)
            - compute_log_no_new_features(layer, used - 1)
            + _compute_log_likelihood_ratio(cells, layer, row_counts, n),
        ):
            delete_category(layer, category)
            _apply_row_counts(cells, layer, row_counts, n)
        else:
            add_links(layer, row_counts, category, 1.0)


@jit_no_alloc_fastmath
def add_links(layer: CategoryLayer, row_counts: Floats, category: int, sign: float) -> None:
    """Add `sign` times the links of `category` to `row_counts`."""
    links, parents, vetoes = layer.categories.weights[category], row_counts[PARENTS], row_counts[VETOES]
    for k in range(layer.features.used[0]):
        parents[k] += sign * (links[k] > 0)
        vetoes[k] += sign * (links[k] < 0)


@jit_no_alloc_fastmath
def _is_on(row_counts: Floats, k: int) -> bool:
    return bool(row_counts[PARENTS, k] >= row_counts[THRESHOLD, k] and row_counts[VETOES, k] == 0.0)


@jit_no_alloc_fastmath
def _compute_log_likelihood_ratio(cells: CellState, layer: CategoryLayer, row_counts: Floats, n: int) -> float:
    """Return the change in the log-likelihood of row `n` if its features were set from `row_counts`."""
    mean, is_changed = cells.scratch[0], False
    for k in range(layer.features.used[0]):
        is_on = _is_on(row_counts, k)
        if is_on != (layer.features.z[k, n] == 1):
            if not is_changed:
                assign_scaled(mean, 1.0, cells.mean[n])
            add_scaled(mean, 1.0 if is_on else -1.0, layer.features.weights[k])
            is_changed = True
    return likelihood.score_row(cells, n, mean) - likelihood.score_row(cells, n, cells.mean[n]) if is_changed else 0.0


@jit_no_alloc_fastmath
def _apply_row_counts(cells: CellState, layer: CategoryLayer, row_counts: Floats, n: int) -> None:
    for k in range(layer.features.used[0]):
        likelihood.set_entry(cells, n, layer.features.weights[k], layer.features.z[k], _is_on(row_counts, k))
