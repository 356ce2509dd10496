"""The state of one chain of a correlated model: a layer of categories above a layer of features."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bnpkit.correlated.laws import compute_log_noisy_or
from bnpkit.features.cell_state import CellState
from bnpkit.features.columns import (
    Columns,
    create_columns,
    delete_column,
    get_active_columns,
    insert_column,
    require_feature_limit,
)
from bnpkit.features.linalg import Bits, fill_zeros
from bnpkit.features.state import FeatureState
from bnpkit.ibp.closed_forms import compute_log_density
from bnpkit.jit import jit_no_alloc_fastmath, pass_by_reference
from bnpkit.partitions.crp.closed_forms import compute_log_ewens
from bnpkit.validation import Bools, Floats

ALPHA_C, ALPHA_M, Q, VETO = 0, 1, 2, 3
PARAMETER_NAMES = ("alpha_c", "alpha_m", "q", "veto")
VETO_SHAPE = 9.0
# The initial value of each learned parameter.
INITIAL_VALUES = (1.0, 1.0, 0.05, 0.05)


@pass_by_reference
class CategoryLayer(NamedTuple):
    """The categories and the features. Each of the four models is this one with q, the veto or both fixed at 0."""

    categories: Columns  # `z` holds the members, and `weights` the links (1, 0 or −1), zero beyond the last feature
    features: Columns  # `sizes` counts the categories that carry each, not the rows that have it
    parameters: Floats
    is_learned: Bools


class CorrelatedState(FeatureState):
    """The categories, the features and their parameters.

    Args:
        members: Categories × rows.
        links: Categories × features.
        z: Features × rows.
        fixed_values: The parameters in the order of `PARAMETER_NAMES`, with None for each that is learned.
        is_exclusive: Whether each row is in exactly one category.
    """

    def __init__(
        self,
        cells: CellState,
        members: NDArray[Any],
        links: NDArray[Any],
        z: NDArray[Any],
        weights: Floats,
        *,
        fixed_values: Sequence[float | None],
        is_exclusive: bool,
    ) -> None:
        self.cells, self.is_exclusive = cells, is_exclusive
        is_learned = np.array([value is None for value in fixed_values])
        self.layer = _create_layer(members, links, z, weights, np.array(get_initial_values(fixed_values)), is_learned)
        np.matmul(z.T, weights, out=cells.mean)

    def get_features(self) -> tuple[Bits, Floats]:
        return get_active_columns(self.layer.features)

    def get_arrays(self) -> tuple[NDArray[np.uint8], Floats, NDArray[np.uint8], Floats]:
        """Return views of the members, the links, Z and the weights."""
        members, links = get_active_columns(self.layer.categories)
        z, weights = get_active_columns(self.layer.features)
        return members, links[:, : len(z)], z, weights

    def grow_capacity(self) -> None:
        """Reallocate the arrays with spare columns. Raise ValueError if there are too many features or categories."""
        require_feature_limit(max(self.layer.categories.used[0], self.layer.features.used[0]))
        self.layer = _create_layer(*self.get_arrays(), self.layer.parameters, self.layer.is_learned)

    def compute_log_prior(self) -> float:
        """Return log p(C, M, Z, learned parameters)."""
        members, links, z, _ = self.get_arrays()
        alpha_c, alpha_m, q, veto = self.layer.parameters.tolist()
        sizes, carried = self.layer.categories.sizes[: len(members)], links > 0
        total = (
            compute_log_ewens(sizes, alpha_c) if self.is_exclusive else compute_log_density(alpha_c, z.shape[1], sizes)
        )
        total += compute_log_density(alpha_m, len(members), carried.sum(axis=0))
        if veto:
            total += (links < 0).sum() * math.log(veto) + (links == 0).sum() * math.log1p(-veto)
        total += compute_log_noisy_or(members, carried, z, q)
        hyperpriors = np.zeros(len(PARAMETER_NAMES))
        hyperpriors[ALPHA_C] = -2 * math.log1p(alpha_c) if self.is_exclusive else -alpha_c
        hyperpriors[ALPHA_M] = -alpha_m
        hyperpriors[VETO] = math.log(VETO_SHAPE) + (VETO_SHAPE - 1) * math.log1p(-veto)
        return float(total + hyperpriors @ self.layer.is_learned)


def get_initial_values(fixed_values: Sequence[float | None]) -> list[float]:
    """Replace each None in `fixed_values` by the initial value of that parameter."""
    return [initial if value is None else value for value, initial in zip(fixed_values, INITIAL_VALUES, strict=True)]


def _create_layer(
    members: NDArray[Any], links: NDArray[Any], z: NDArray[Any], weights: Floats, parameters: Floats, is_learned: Bools
) -> CategoryLayer:
    features = create_columns(z, weights)
    features.sizes[: len(z)] = (links > 0).sum(axis=0)
    padded_links = np.pad(links.astype(np.float64), ((0, 0), (0, len(features.z) - len(z))))
    return CategoryLayer(create_columns(members, padded_links), features, parameters, is_learned)


@jit_no_alloc_fastmath
def compute_on_probability(layer: CategoryLayer, parents: float, vetoes: float) -> float:
    """Return the prior probability of an entry, given how many of the row's categories carry and veto it."""
    if parents == 0.0 or vetoes > 0.0:
        return 0.0
    q = float(layer.parameters[Q])
    return 1.0 - (q if q == 0.0 or parents == 1.0 else math.pow(q, parents))


@jit_no_alloc_fastmath
def sample_non_link(rng: Generator, layer: CategoryLayer) -> float:
    """Sample the link, 0 or −1, for a feature that a category does not carry."""
    return -1.0 if layer.parameters[VETO] and rng.random() < layer.parameters[VETO] else 0.0


@jit_no_alloc_fastmath
def sample_spare_links(rng: Generator, layer: CategoryLayer) -> None:
    """Sample the first spare category's links to the existing features, by the IBP's predictive rule."""
    used = layer.categories.used[0]
    for k in range(layer.features.used[0]):
        carried = rng.random() * (used + 1) < layer.features.sizes[k]
        layer.categories.weights[used, k] = 1.0 if carried else sample_non_link(rng, layer)


@jit_no_alloc_fastmath
def compute_log_no_new_features(layer: CategoryLayer, other_count: int) -> float:
    """Return the log probability that a category that follows `other_count` others adds no feature."""
    return float(-layer.parameters[ALPHA_M] / (other_count + 1))


@jit_no_alloc_fastmath
def count_exclusive_features(layer: CategoryLayer, category: int) -> int:
    """Count the features that only `category` carries."""
    total = 0
    for k in range(layer.features.used[0]):
        if layer.features.sizes[k] == 1 and layer.categories.weights[category, k] > 0:
            total += 1
    return total


@jit_no_alloc_fastmath
def update_carrier_counts(layer: CategoryLayer, category: int, sign: int) -> None:
    """Add `sign` to the carrier count of each feature that `category` carries."""
    for k in range(layer.features.used[0]):
        if layer.categories.weights[category, k] > 0:
            layer.features.sizes[k] += sign


@jit_no_alloc_fastmath
def insert_category(rng: Generator, layer: CategoryLayer, size: int) -> int:
    """Activate the first spare category, with its members and links. Return its new index."""
    update_carrier_counts(layer, layer.categories.used[0], 1)
    return insert_column(rng, layer.categories, size)


@jit_no_alloc_fastmath
def delete_category(layer: CategoryLayer, category: int) -> None:
    update_carrier_counts(layer, category, -1)
    fill_zeros(layer.categories.weights[category])
    delete_column(layer.categories, category)


@jit_no_alloc_fastmath
def swap_links(layer: CategoryLayer, i: int, j: int) -> None:
    """Swap the links of features `i` and `j`."""
    links = layer.categories.weights
    for category in range(layer.categories.used[0]):
        links[category, i], links[category, j] = links[category, j], links[category, i]
