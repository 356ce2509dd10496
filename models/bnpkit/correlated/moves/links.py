"""Moves on the links from categories to features, and on the features themselves. All four models share them."""

import math

from numpy.random import Generator

from bnpkit.correlated.state import (
    ALPHA_M,
    VETO,
    VETO_SHAPE,
    CategoryLayer,
    Q,
    compute_on_probability,
    count_exclusive_features,
    sample_non_link,
    swap_links,
)
from bnpkit.features import cells as likelihood
from bnpkit.features.cell_state import CellState
from bnpkit.features.columns import delete_column, insert_column
from bnpkit.features.distributions import sample_bernoulli_logit, sample_index, sample_probability
from bnpkit.features.linalg import Bits, fill_zeros
from bnpkit.jit import jit_no_alloc_fastmath
from bnpkit.jit_numerics import accept_proposal, sample_log_categorical
from bnpkit.validation import Floats


@jit_no_alloc_fastmath
def propose_feature_birth_or_death(rng: Generator, cells: CellState, layer: CategoryLayer, category: int) -> None:
    """Propose to add or delete a feature that only `category` carries, with its weights integrated out."""
    categories, features, links = layer.categories, layer.features, layer.categories.weights
    used = features.used[0]
    exclusive_count = count_exclusive_features(layer, category)
    rate = layer.parameters[ALPHA_M] / categories.used[0]
    if rng.random() < 0.5:
        _sample_exclusive_feature(rng, layer, category)
        if accept_proposal(
            rng, math.log(rate / (exclusive_count + 1)) + likelihood.compute_log_evidence(cells, features.z[used])
        ):
            likelihood.sample_column_weights(rng, cells, features.z[used], features.weights[used])
            swap_links(layer, used, insert_column(rng, features, 1))
            return
        fill_zeros(features.z[used])
    elif exclusive_count:
        k, rank = -1, sample_index(rng, exclusive_count)
        while rank >= 0:
            k += 1
            rank -= features.sizes[k] == 1 and links[category, k] > 0
        likelihood.add_column(cells, features.z[k], features.weights[k], -1.0)
        if not accept_proposal(
            rng, math.log(exclusive_count / rate) - likelihood.compute_log_evidence(cells, features.z[k])
        ):
            likelihood.add_column(cells, features.z[k], features.weights[k], 1.0)
            return
        delete_column(features, k)
        swap_links(layer, k, used - 1)
    for other in range(categories.used[0]):
        links[other, features.used[0]] = 0.0


@jit_no_alloc_fastmath
def _sample_exclusive_feature(rng: Generator, layer: CategoryLayer, category: int) -> None:
    """Sample the first spare feature's links and entries from the prior, given that only `category` carries it."""
    members, k, probability = layer.categories.z, layer.features.used[0], compute_on_probability(layer, 1.0, 0.0)
    column = layer.features.z[k]
    for n in range(len(column)):
        column[n] = members[category, n] == 1 and rng.random() < probability
    for other in range(layer.categories.used[0]):
        link = layer.categories.weights[other, k] = 1.0 if other == category else sample_non_link(rng, layer)
        if link < 0:
            for n in range(len(column)):
                column[n] &= 1 - members[other, n]


@jit_no_alloc_fastmath
def update_links(
    rng: Generator, cells: CellState, layer: CategoryLayer, row_scratch: Floats, log_weights: Floats
) -> None:
    """Resample each feature's links with its column of Z summed out, then that column. Then resample q and the veto.

    `row_scratch` (3 × rows) and `log_weights` (3) are scratch.
    """
    categories, features, links = layer.categories, layer.features, layer.categories.weights
    log_odds, parents, vetoes = row_scratch[0], row_scratch[1], row_scratch[2]
    success_count, failure_count, veto_count, non_link_count = 0.0, 0.0, 0.0, 0.0
    for k in range(features.used[0]):
        likelihood.compute_column_log_odds(cells, features.z[k], features.weights[k], log_odds)
        fill_zeros(parents)
        fill_zeros(vetoes)
        for category in range(categories.used[0]):
            _add_link_to_counts(categories.z[category], links[category, k], 1.0, row_scratch)
        for category in range(categories.used[0]):
            _update_link(rng, layer, category, k, row_scratch, log_weights)
            veto_count += links[category, k] < 0
            non_link_count += links[category, k] == 0
        for n in range(len(log_odds)):
            probability = compute_on_probability(layer, parents[n], vetoes[n])
            is_on = probability == 1.0 or (
                probability > 0.0
                and sample_bernoulli_logit(rng, log_odds[n] + math.log(probability / (1.0 - probability)))
            )
            likelihood.set_entry(cells, n, features.weights[k], features.z[k], is_on)
            if layer.is_learned[Q] and probability > 0.0:
                # The parents' trials run in order until one succeeds, which makes q's posterior a beta distribution.
                success_count += is_on
                failure_count += (
                    sample_parent_threshold(rng, layer, parents[n], vetoes[n], True) - 1.0 if is_on else parents[n]
                )
    if layer.is_learned[Q]:
        layer.parameters[Q] = sample_probability(rng, failure_count, 1.0 + success_count)
    if layer.is_learned[VETO]:
        layer.parameters[VETO] = sample_probability(rng, veto_count, VETO_SHAPE + non_link_count)


@jit_no_alloc_fastmath
def sample_parent_threshold(rng: Generator, layer: CategoryLayer, parents: float, vetoes: float, is_on: bool) -> float:
    """Sample a geometric threshold given an entry, which is on if it has no veto and at least that many parents."""
    q = layer.parameters[Q]
    if q == 0.0:
        return 1.0
    if is_on and parents == 1.0:
        return 1.0
    if is_on:
        return min(
            parents, 1.0 + int(math.log(1.0 - rng.random() * compute_on_probability(layer, parents, 0.0)) / math.log(q))
        )
    return (0.0 if vetoes else parents) + 1.0 + int(rng.standard_exponential() / -math.log(q))


@jit_no_alloc_fastmath
def _add_link_to_counts(members: Bits, link: float, sign: float, row_scratch: Floats) -> None:
    """Add `sign` to the parent or veto counts of `members`, according to `link`."""
    if link:
        counts = row_scratch[1 if link > 0 else 2]
        for n in range(len(members)):
            counts[n] += sign * members[n]


@jit_no_alloc_fastmath
def _update_link(
    rng: Generator, layer: CategoryLayer, category: int, k: int, row_scratch: Floats, log_weights: Floats
) -> None:
    members, links, sizes = layer.categories.z[category], layer.categories.weights, layer.features.sizes
    old_link, veto = links[category, k], layer.parameters[VETO]
    other_count = sizes[k] - (old_link > 0)
    if other_count == 0:
        return
    link_probability = other_count / layer.categories.used[0]
    log_veto = math.log((1 - link_probability) * veto)
    log_non_link = math.log((1 - link_probability) * (1 - veto))
    log_carry = math.log(link_probability)
    for n in range(len(members)):
        if members[n]:
            parents, vetoes = row_scratch[1, n] - (old_link > 0), row_scratch[2, n] - (old_link < 0)
            log_non_link += _compute_log_mixture(compute_on_probability(layer, parents, vetoes), row_scratch[0, n])
            log_carry += _compute_log_mixture(compute_on_probability(layer, parents + 1.0, vetoes), row_scratch[0, n])
    log_weights[0], log_weights[1], log_weights[2] = log_veto, log_non_link, log_carry
    new_link = sample_log_categorical(rng, log_weights, len(log_weights)) - 1.0
    if new_link != old_link:
        _add_link_to_counts(members, old_link, -1.0, row_scratch)
        _add_link_to_counts(members, new_link, 1.0, row_scratch)
        links[category, k], sizes[k] = new_link, other_count + (new_link > 0)


@jit_no_alloc_fastmath
def _compute_log_mixture(probability: float, log_odds: float) -> float:
    """Return log(probability·exp(log_odds) + 1 − probability)."""
    if probability == 0.0 or probability == 1.0:
        return probability * log_odds
    if log_odds > 0.0:
        return log_odds + math.log(probability + (1.0 - probability) * math.exp(-log_odds))
    return math.log(1.0 - probability + probability * math.exp(log_odds))
