"""Moves on a whole overlapping category that do not change Z.

A row is free if its features are the same with and without the category. Updated row by row, free members would behave
like a Pólya urn and take about N sweeps to decorrelate, so they are sampled jointly. `all_row_counts` has the result of
`overlapping.count_row_links` for every row.
"""

import math

from numpy.random import Generator

from bnpkit.correlated.moves.overlapping import PARENTS, THRESHOLD, VETOES, add_links
from bnpkit.correlated.state import (
    ALPHA_C,
    CategoryLayer,
    compute_log_no_new_features,
    count_exclusive_features,
    delete_category,
    insert_category,
    sample_spare_links,
)
from bnpkit.features.distributions import sample_index, sample_probability
from bnpkit.features.linalg import Bits, fill_zeros
from bnpkit.jit import jit_no_alloc_fastmath
from bnpkit.jit_numerics import accept_proposal, sum_harmonic_terms
from bnpkit.validation import Floats


@jit_no_alloc_fastmath
def resample_free_members(
    rng: Generator, layer: CategoryLayer, all_row_counts: Floats, is_free: Bits, category: int
) -> None:
    """Resample the membership of all free rows in `category` jointly."""
    required_count, excluded_count = _mark_free_rows(layer, all_row_counts, is_free, category)
    if required_count:
        probability, first = sample_probability(rng, required_count - 1.0, excluded_count + 1.0), -1
    else:
        # As in the IBP with the excluded rows first: row i is the first member with probability proportional to 1/i.
        first = 0
        remaining_mass = rng.random() * sum_harmonic_terms(excluded_count, len(is_free)) - 1.0 / (excluded_count + 1)
        while remaining_mass > 0.0 and excluded_count + first + 1 < len(is_free):
            first += 1
            remaining_mass -= 1.0 / (excluded_count + first + 1)
        probability = sample_probability(rng, 0.0, excluded_count + first + 1.0)
    for n in range(len(is_free)):
        if is_free[n]:
            _set_member(layer, all_row_counts, category, n, first == 0 or (first < 0 and rng.random() < probability))
            first -= 1


@jit_no_alloc_fastmath
def propose_redundant_category(rng: Generator, layer: CategoryLayer, all_row_counts: Floats, is_free: Bits) -> None:
    """Propose to add or to remove a category that no row needs, with its members summed out."""
    categories, used, is_birth = layer.categories, layer.categories.used[0], rng.random() < 0.5
    category, other_count = (used, used) if is_birth else (sample_index(rng, used), used - 1)
    if is_birth:
        sample_spare_links(rng, layer)
    elif used == 0 or count_exclusive_features(layer, category):
        return
    required_count, excluded_count = _mark_free_rows(layer, all_row_counts, is_free, category)
    mass = layer.parameters[ALPHA_C] * sum_harmonic_terms(excluded_count, len(is_free)) / (other_count + 1)
    log_ratio = math.log(mass) + compute_log_no_new_features(layer, other_count)
    if is_birth and accept_proposal(rng, log_ratio):
        resample_free_members(rng, layer, all_row_counts, is_free, category)
        insert_category(rng, layer, categories.sizes[category])
    elif is_birth:
        fill_zeros(categories.weights[category])
    elif required_count == 0 and accept_proposal(rng, -log_ratio):
        for n in range(len(is_free)):
            _set_member(layer, all_row_counts, category, n, False)
        delete_category(layer, category)


@jit_no_alloc_fastmath
def _mark_free_rows(layer: CategoryLayer, all_row_counts: Floats, is_free: Bits, category: int) -> tuple[int, int]:
    """Fill `is_free`. Return the numbers of rows that must be in `category`, and that must not."""
    members, links, z = layer.categories.z[category], layer.categories.weights[category], layer.features.z
    for n in range(len(is_free)):
        is_free[n] = 1
    for k in range(layer.features.used[0]):
        if links[k]:
            for n in range(len(is_free)):
                sign = 1.0 - 2.0 * members[n]
                parents = all_row_counts[n, PARENTS, k] + sign * (links[k] > 0)
                vetoes = all_row_counts[n, VETOES, k] + sign * (links[k] < 0)
                is_free[n] &= ((parents >= all_row_counts[n, THRESHOLD, k]) & (vetoes == 0.0)) == (z[k, n] == 1)
    required_count, excluded_count = 0, 0
    for n in range(len(is_free)):
        required_count += members[n] > is_free[n]
        excluded_count += members[n] + is_free[n] == 0
    return required_count, excluded_count


@jit_no_alloc_fastmath
def _set_member(layer: CategoryLayer, all_row_counts: Floats, category: int, n: int, is_member: bool) -> None:
    if is_member != (layer.categories.z[category, n] == 1):
        layer.categories.z[category, n] = is_member
        layer.categories.sizes[category] += 1 if is_member else -1
        add_links(layer, all_row_counts[n], category, 1.0 if is_member else -1.0)
