"""The base class of the CRP and ddCRP mixture samplers, and their draws."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bnpkit.inference.predictive import Predictive
from bnpkit.inference.protocol import Draw, Sampler, State
from bnpkit.partitions.mixture.likelihood import BoundMixtureLikelihood, require_rows
from bnpkit.partitions.mixture.state import PartitionState
from bnpkit.partitions.mixture.statistics import (
    ClusterStatistics,
    summarize_partition,
)
from bnpkit.validation import Floats


class MixtureDraw(Draw):
    """A draw that computes its clusters' parameters on access, because storing them all could exhaust the memory."""

    __slots__ = ("_likelihood",)
    _likelihood: BoundMixtureLikelihood[Any]

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in self._likelihood.lazy_parts:
            return self._likelihood.compute_lazy_part(self, name)
        return super().__getattr__(name)


class MixtureSampler(Sampler[State]):
    """A sampler of partitions, with each cluster's parameters integrated out."""

    def __init__(self, likelihood: BoundMixtureLikelihood[Any]) -> None:
        self.likelihood, self.x = likelihood, likelihood.x

    def predict(self, rng: Generator, draw: Draw) -> Predictive:
        return self.likelihood.predict(draw)

    def sample_replicate(self, rng: Generator, draw: Draw) -> Floats:
        return self.likelihood.sample_rows(rng, draw, draw.labels)

    def compute_pointwise_log_likelihood(self, rng: Generator, draw: Draw) -> Floats:
        """Return the log density of each row, given the other rows of its cluster."""
        return np.asarray(self.likelihood.score_left_out(draw)[np.arange(len(self.x)), draw.labels])

    def restore_draw(self, parts: dict[str, Any]) -> Draw:
        draw = MixtureDraw(**parts)
        draw._likelihood = self.likelihood
        return draw

    def _build_draw(
        self, statistics: ClusterStatistics, partition: PartitionState, log_prior: float, **parts: Any
    ) -> Draw:
        labels = np.empty(len(self.x), dtype=np.int32)
        log_likelihood, entropy = summarize_partition(statistics, partition, labels)
        shared = self.likelihood.get_shared_parameters(statistics)
        log_likelihood += shared.log_likelihood_offset
        common_parts = {
            "log_joint": log_prior + shared.log_prior + log_likelihood,
            "log_likelihood": log_likelihood,
            "n_clusters": int(partition.cluster_count[0]),
            "entropy": entropy,
            "labels": labels,
        }
        return self.restore_draw(common_parts | parts | shared.parts)

    def _score_mixture(self, draw: Draw, x: ArrayLike, weights: Floats) -> Floats:
        """Return the log density of rows `x` that join each cluster in proportion to `weights`, or a new one to α."""
        rows = require_rows(x)
        if rows.shape[1] != self.x.shape[1]:
            raise ValueError(f"x must have the {self.x.shape[1]} columns that were fitted, got shape {rows.shape}")
        if len(weights) not in (1, len(rows)):
            raise ValueError(f"at must have a location for each of the {len(rows)} new rows, got {len(weights)}")
        weights = np.column_stack([weights, np.full(len(weights), draw.alpha)])
        with np.errstate(divide="ignore"):
            log_weights = np.log(weights / weights.sum(axis=1, keepdims=True))
        return np.asarray(np.logaddexp.reduce(self.likelihood.score_new(draw, rows) + log_weights, axis=1))
