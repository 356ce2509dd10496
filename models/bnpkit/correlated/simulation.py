"""Draws from the correlated priors."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bnpkit.ibp.simulation import MAX_ENTRIES, sample_matrices
from bnpkit.numerics import harmonic
from bnpkit.partitions.crp.prior import CRP
from bnpkit.validation import Bools


class Layers(NamedTuple):
    """One draw of the whole model. In `links`, 1 means that a category carries a feature, and −1 that it vetoes it."""

    categories: Bools  # rows × categories
    links: NDArray[np.int8]  # categories × features
    z: Bools  # rows × features


class Parameters(NamedTuple):
    """The parameters of any of the four priors. `q` and `veto` are 0 in the priors that lack them."""

    is_exclusive: bool
    alpha_c: float
    alpha_m: float
    q: float
    veto: float


def compute_expected_categories(is_exclusive: bool, alpha_c: float, row_count: int) -> float:
    """Return the expected number of occupied categories, under the CRP if `is_exclusive` and otherwise the IBP."""
    return CRP(alpha_c).expected_clusters(row_count) if is_exclusive else float(alpha_c * harmonic(row_count))


def estimate_entry_count(parameters: Parameters, row_count: int, truncation: int | None) -> float:
    """Estimate the total number of entries of C, M and Z."""
    category_count = 1 + compute_expected_categories(parameters.is_exclusive, parameters.alpha_c, row_count)
    feature_count = truncation or parameters.alpha_m * (1 + math.log(category_count))
    return row_count * category_count + (row_count + category_count) * feature_count


def sample_layer_batch(
    rng: Generator,
    parameters: Parameters,
    row_count: int,
    draw_count: int,
    truncation: int | None = None,
    leak: float = 0.0,
) -> Layers:
    """Sample `draw_count` draws along a first axis, padded with empty categories and features.

    Raises:
        ValueError: If one draw would have more than `MAX_ENTRIES` entries.
    """
    _, alpha_c, alpha_m, q, veto = parameters
    if estimate_entry_count(parameters, row_count, truncation) > MAX_ENTRIES:
        raise ValueError(
            f"{row_count:,} rows at alpha_c = {alpha_c} and alpha_m = {alpha_m} would give over {MAX_ENTRIES:,} entries"
        )
    categories = _sample_categories(rng, parameters, row_count, draw_count)
    category_count = categories.shape[2]
    if truncation is not None:
        uniforms = rng.random((draw_count, category_count, truncation))
        carried = uniforms < rng.power(alpha_m / truncation, (draw_count, 1, truncation))
    elif category_count:
        carried = sample_matrices(rng, alpha_m, category_count, draw_count)
    else:
        carried = np.zeros((draw_count, 0, 0), dtype=np.bool_)
    vetoed = ~carried & (rng.random(carried.shape) < veto) if veto else np.zeros_like(carried)
    members = categories.astype(np.float32)
    parents = members @ carried.astype(np.float32)
    z = rng.random(parents.shape) >= (1 - leak) * q**parents if q or leak else parents > 0
    if veto:
        z &= members @ vetoed.astype(np.float32) == 0
    return Layers(categories, carried.astype(np.int8) - vetoed, z)


def _sample_categories(rng: Generator, parameters: Parameters, row_count: int, draw_count: int) -> Bools:
    if not parameters.is_exclusive:
        return sample_matrices(rng, parameters.alpha_c, row_count, draw_count)
    labels = CRP(parameters.alpha_c).sample(row_count, rng, size=draw_count)
    return np.asarray(labels[..., None] == np.arange(labels.max() + 1))
