"""Whole sweeps of the correlated models.

A stage returns the step at which the capacity for categories or features was exhausted, so that Python can reallocate
the arrays and resume it.
"""

import numpy as np
from numpy.random import Generator

from bnpkit.correlated.moves import exclusive, links, overlapping, redundant
from bnpkit.correlated.state import ALPHA_C, ALPHA_M, CategoryLayer, CorrelatedState
from bnpkit.features.cell_state import CellState
from bnpkit.features.cells import update_weights
from bnpkit.features.columns import sample_alpha
from bnpkit.jit import jit_fastmath
from bnpkit.numerics import harmonic
from bnpkit.partitions.crp.moves import resample_alpha

SPLITS_PER_SWEEP = 30
BIRTHS_PER_SWEEP = 20


def run_sweep(rng: Generator, state: CorrelatedState) -> None:
    """Update the categories, the features and the concentrations."""
    category_stages = [sweep_exclusive] if state.is_exclusive else [sweep_overlapping, sweep_redundant]
    for stage in [*category_stages, sweep_features]:
        step = 0
        while (step := stage(rng, state.cells, state.layer, step)) >= 0:
            state.grow_capacity()
    update_alphas(rng, state)


def update_alphas(rng: Generator, state: CorrelatedState) -> None:
    """Resample `alpha_c` and `alpha_m`, if they are learned."""
    layer, row_count = state.layer, len(state.cells.x)
    category_count, feature_count = int(layer.categories.used[0]), int(layer.features.used[0])
    if layer.is_learned[ALPHA_C] and state.is_exclusive:
        layer.parameters[ALPHA_C] = _sample_concentration(rng, layer.parameters[ALPHA_C], category_count, row_count)
    elif layer.is_learned[ALPHA_C]:
        layer.parameters[ALPHA_C] = sample_alpha(rng, category_count, harmonic(row_count))
    if layer.is_learned[ALPHA_M]:
        layer.parameters[ALPHA_M] = sample_alpha(rng, feature_count, harmonic(category_count))


@jit_fastmath
def sweep_exclusive(rng: Generator, cells: CellState, layer: CategoryLayer, first: int) -> int:
    """Update the DP-IBP's categories from step `first`. Returns the step reached, or −1 at the end."""
    capacity, row_count, next_step = len(layer.categories.z), len(cells.x), -1
    means, log_weights = np.empty((capacity, cells.x.shape[1])), np.empty(capacity)
    exclusive.compute_category_means(layer, means)
    for step in range(first, row_count + SPLITS_PER_SWEEP):
        if layer.categories.used[0] == capacity:
            next_step = step
            break
        if step < row_count:
            exclusive.propose_singleton_category(rng, cells, layer, means, step)
            exclusive.resample_category(rng, cells, layer, means, log_weights, step)
        else:
            exclusive.propose_split_or_merge(rng, cells, layer, means)
    exclusive.write_back_features(rng, cells, layer, means)
    return next_step


@jit_fastmath
def sweep_overlapping(rng: Generator, cells: CellState, layer: CategoryLayer, first: int) -> int:
    """As `sweep_exclusive`, for the models whose categories come from an IBP."""
    row_counts = np.empty((3, len(layer.features.z)))
    for n in range(first, len(cells.x)):
        if layer.categories.used[0] == len(layer.categories.z):
            return n
        overlapping.count_row_links(rng, layer, row_counts, n)
        overlapping.update_shared_categories(rng, cells, layer, row_counts, n)
        overlapping.propose_category_swap(rng, cells, layer, row_counts, n)
        overlapping.propose_singleton_category(rng, cells, layer, row_counts, n)
    return -1


@jit_fastmath
def sweep_redundant(rng: Generator, cells: CellState, layer: CategoryLayer, first: int) -> int:
    """Propose births and deaths of redundant categories from step `first`, then resample all free members."""
    row_count = len(cells.x)
    all_row_counts, is_free = np.empty((row_count, 3, layer.features.used[0])), np.empty(row_count, dtype=np.uint8)
    for n in range(row_count):
        overlapping.count_row_links(rng, layer, all_row_counts[n], n)
    for step in range(first, BIRTHS_PER_SWEEP):
        if layer.categories.used[0] == len(layer.categories.z):
            return step
        redundant.propose_redundant_category(rng, layer, all_row_counts, is_free)
    for category in range(layer.categories.used[0]):
        redundant.resample_free_members(rng, layer, all_row_counts, is_free, category)
    return -1


@jit_fastmath
def sweep_features(rng: Generator, cells: CellState, layer: CategoryLayer, first: int) -> int:
    """Propose births and deaths of features from category `first`, then resample the links, Z and the weights."""
    features = layer.features
    for category in range(first, layer.categories.used[0]):
        if features.used[0] == len(features.z):
            return category
        links.propose_feature_birth_or_death(rng, cells, layer, category)
    links.update_links(rng, cells, layer, np.empty((3, len(cells.x))), np.empty(3))
    update_weights(rng, cells, features.z[: features.used[0]], features.weights[: features.used[0]])
    return -1


@jit_fastmath
def _sample_concentration(rng: Generator, alpha: float, categories: int, row_count: int) -> float:
    """Wrap the CRP's update of alpha in a function to which Python may pass a Generator."""
    return resample_alpha(rng, alpha, categories, row_count)
