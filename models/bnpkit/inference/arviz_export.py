"""Export of a posterior to ArviZ."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from bnpkit.inference.frames import FrameSchema
from bnpkit.inference.protocol import Draw, Sampler
from bnpkit.validation import Floats

if TYPE_CHECKING:
    from xarray import DataTree

# Draws are thinned until the replicated data sets have at most this many entries in all.
MAX_REPLICATED_ENTRIES = 50_000_000
# With every parameter fixed, a mixture's log-likelihood takes few distinct values, and ArviZ cannot fit a Pareto tail
# to ties. Noise of this size breaks them.
TIE_BREAKING_SD = 1e-10


def build_data_tree(
    rng: Generator,
    sampler: Sampler[Any],
    chains: Sequence[Sequence[Draw]],
    traces: Mapping[str, Floats],
    schema: FrameSchema | None,
) -> "DataTree":
    """Return `traces`, the data, and the pointwise log-likelihood and a replicated data set for each draw."""
    from arviz_base import from_dict

    selected = slice(
        0, traces["log_joint"].shape[1], 1 + traces["log_joint"].size * sampler.x.size // MAX_REPLICATED_ENTRIES
    )
    log_likelihoods = np.array(
        [[sampler.compute_pointwise_log_likelihood(rng, draw) for draw in chain[selected]] for chain in chains]
    )
    if (np.abs(np.diff(log_likelihoods, axis=1)) < TIE_BREAKING_SD).any():
        log_likelihoods += rng.normal(0, TIE_BREAKING_SD, log_likelihoods.shape)
    replicates = [[sampler.sample_replicate(rng, draw) for draw in chain[selected]] for chain in chains]
    groups: dict[str, Any] = {
        "posterior": {name: trace[:, selected] for name, trace in traces.items()},
        "sample_stats": {"lp": traces["log_joint"][:, selected]},
        "observed_data": {"x": sampler.x},
    }
    if replicates[0][0] is not None:
        groups["posterior_predictive"] = {"x": np.array(replicates)}
    dimensions = {1: ["row"], 2: ["row", "column"], 3: ["time", "item", "column"]}[sampler.x.ndim]
    coordinates = {}
    if schema is not None:
        labels = {"row": schema.index.to_flat_index().to_numpy(), "column": schema.get_encoded_names()}
        coordinates = {name: labels[name] for name in dimensions}
    tree = from_dict(
        groups, dims={"x": dimensions}, coords=coordinates, attrs={"posterior": {"inference_library": "bnpkit"}}
    )
    shape = log_likelihoods.shape[2:]
    pointwise = dimensions[: len(shape)] if shape == sampler.x.shape[: len(shape)] else ["observation"]
    coordinates = {name: labels for name, labels in coordinates.items() if name in pointwise}
    tree["log_likelihood"] = from_dict(
        {"log_likelihood": {"x": log_likelihoods}}, dims={"x": pointwise}, coords=coordinates
    )["log_likelihood"]
    return tree
