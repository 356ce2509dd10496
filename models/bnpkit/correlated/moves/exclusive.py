"""Moves on the categories of the DP-IBP, where each row is in exactly one.

They work on `means`, each category's sum of weights, and use `cells.mean` as scratch: call `compute_category_means`
before them and `write_back_features` after. A new category's links come from one Gibbs scan, on one row's data, that
starts from the old category's.
"""

import math

from numpy.random import Generator

from bnpkit.correlated.state import (
    ALPHA_C,
    CategoryLayer,
    compute_log_no_new_features,
    count_exclusive_features,
    delete_category,
    insert_category,
    update_carrier_counts,
)
from bnpkit.features import cells as likelihood
from bnpkit.features.cell_state import CellState
from bnpkit.features.distributions import compute_softplus, sample_bernoulli_logit, sample_index
from bnpkit.features.kernels.additive import impute_directions
from bnpkit.features.linalg import add_scaled, assign_scaled, fill_zeros, swap_rows
from bnpkit.jit import jit_no_alloc_fastmath
from bnpkit.jit_numerics import accept_proposal, sample_log_categorical
from bnpkit.validation import Floats


@jit_no_alloc_fastmath
def compute_category_means(layer: CategoryLayer, means: Floats) -> None:
    """Fill `means` with each category's sum of weights."""
    for category in range(layer.categories.used[0]):
        fill_zeros(means[category])
        for k in range(layer.features.used[0]):
            if layer.categories.weights[category, k]:
                add_scaled(means[category], 1.0, layer.features.weights[k])


@jit_no_alloc_fastmath
def write_back_features(rng: Generator, cells: CellState, layer: CategoryLayer, means: Floats) -> None:
    """Set Z and `cells.mean` from the categories, and resample the values that the moves integrated out."""
    for n in range(len(cells.x)):
        category = _find_category(layer, n)
        assign_scaled(cells.mean[n], 1.0, means[category])
        for k in range(layer.features.used[0]):
            layer.features.z[k, n] = layer.categories.weights[category, k] > 0
        impute_directions(rng, cells, n)


@jit_no_alloc_fastmath
def resample_category(
    rng: Generator, cells: CellState, layer: CategoryLayer, means: Floats, log_weights: Floats, n: int
) -> None:
    """Resample the category of row `n` among the existing ones, unless the row is its category's only member."""
    sizes, used, old = layer.categories.sizes, layer.categories.used[0], _find_category(layer, n)
    if sizes[old] > 1:
        for category in range(used):
            other_count = sizes[category] - (category == old)
            log_weights[category] = math.log(other_count) + likelihood.score_row(cells, n, means[category])
        _move_row(layer, n, old, sample_log_categorical(rng, log_weights, used))


@jit_no_alloc_fastmath
def propose_singleton_category(rng: Generator, cells: CellState, layer: CategoryLayer, means: Floats, n: int) -> None:
    """Propose a category for row n alone; or, if it has one, that it join another row's (Neal 2000, algorithm 7)."""
    row_count, old = len(cells.x), _find_category(layer, n)
    if row_count == 1:
        return
    is_birth = layer.categories.sizes[old] > 1
    shared = old if is_birth else _find_category(layer, (n + 1 + sample_index(rng, row_count - 1)) % row_count)
    singleton = layer.categories.used[0] if is_birth else old
    log_ratio = _propose_child_links(rng, cells, layer, means, n, shared, singleton) + math.log(
        layer.parameters[ALPHA_C] / (row_count - 1)
    )
    log_ratio += likelihood.score_row(cells, n, means[singleton]) - likelihood.score_row(cells, n, means[shared])
    if accept_proposal(rng, log_ratio if is_birth else -log_ratio):
        _move_row(layer, n, old, singleton if is_birth else shared)
        _insert_or_delete_category(rng, layer, means, singleton)
    elif is_birth:
        fill_zeros(layer.categories.weights[singleton])


@jit_no_alloc_fastmath
def propose_split_or_merge(rng: Generator, cells: CellState, layer: CategoryLayer, means: Floats) -> None:
    """Choose two rows, and propose to split their category or to merge their two categories (Dahl 2003)."""
    members, row_count = layer.categories.z, len(cells.x)
    i, j = sample_index(rng, row_count), sample_index(rng, row_count)
    if i == j:
        return
    first, second = _find_category(layer, i), _find_category(layer, j)
    is_split = first == second
    second = layer.categories.used[0] if is_split else second
    log_ratio = _propose_child_links(rng, cells, layer, means, j, first, second) + math.log(layer.parameters[ALPHA_C])
    log_ratio += likelihood.score_row(cells, j, means[second]) - likelihood.score_row(cells, j, means[first])
    members[second, j] = 1
    # A row's factor of prior × likelihood / proposal does not depend on the category that it is assigned to.
    first_size, second_size = 1.0, 1.0
    for n in range(row_count):
        if n in (i, j) or not (members[first, n] or members[second, n]):
            continue
        log_odds = likelihood.score_row(cells, n, means[second]) - likelihood.score_row(cells, n, means[first])
        log_odds += math.log(second_size / first_size)
        log_ratio += math.log(first_size / (first_size + second_size)) + compute_softplus(log_odds)
        if is_split:
            members[second, n] = sample_bernoulli_logit(rng, log_odds)
        second_size += members[second, n]
        first_size += 1 - members[second, n]
    if accept_proposal(rng, log_ratio if is_split else -log_ratio):
        for n in range(row_count):
            if members[second, n]:
                _move_row(layer, n, first if is_split else second, second if is_split else first)
        _insert_or_delete_category(rng, layer, means, second)
    elif is_split:
        fill_zeros(members[second])
        fill_zeros(layer.categories.weights[second])


@jit_no_alloc_fastmath
def _propose_child_links(
    rng: Generator, cells: CellState, layer: CategoryLayer, means: Floats, n: int, parent: int, child: int
) -> float:
    """Return log(prior/proposal) of the links of `child`, which are first sampled if it is the spare category."""
    links, is_new, mean = layer.categories.weights, child == layer.categories.used[0], cells.mean[n]
    if not is_new and count_exclusive_features(layer, child):
        return math.inf  # it could not have been proposed, so it cannot be removed
    other_count = layer.categories.used[0] - (not is_new)
    update_carrier_counts(layer, child, 0 if is_new else -1)
    assign_scaled(mean, 1.0, means[parent])
    total = compute_log_no_new_features(layer, other_count)
    for k in range(layer.features.used[0]):
        probability, weight = layer.features.sizes[k] / (other_count + 1), layer.features.weights[k]
        evidence = likelihood.compute_log_odds(cells, n, weight, links[parent, k])
        log_odds = evidence + math.log(probability / (1.0 - probability))
        if is_new:
            links[child, k] = sample_bernoulli_logit(rng, log_odds)
        total += (
            math.log(probability) + compute_softplus(-log_odds)
            if links[child, k]
            else math.log(1.0 - probability) + compute_softplus(log_odds)
        )
        if links[child, k] != links[parent, k]:
            add_scaled(mean, links[child, k] - links[parent, k], weight)
    update_carrier_counts(layer, child, 0 if is_new else 1)
    assign_scaled(means[child], 1.0, mean)
    return total


@jit_no_alloc_fastmath
def _insert_or_delete_category(rng: Generator, layer: CategoryLayer, means: Floats, category: int) -> None:
    """Insert `category` if it is the spare one; otherwise delete it, because it is empty."""
    if category == layer.categories.used[0]:
        swap_rows(means, category, insert_category(rng, layer, layer.categories.sizes[category]))
    else:
        delete_category(layer, category)
        swap_rows(means, category, layer.categories.used[0])


@jit_no_alloc_fastmath
def _find_category(layer: CategoryLayer, n: int) -> int:
    category = 0
    while not layer.categories.z[category, n]:
        category += 1
    return category


@jit_no_alloc_fastmath
def _move_row(layer: CategoryLayer, n: int, old: int, new: int) -> None:
    layer.categories.z[old, n] = 0
    layer.categories.z[new, n] = 1
    layer.categories.sizes[old] -= 1
    layer.categories.sizes[new] += 1
