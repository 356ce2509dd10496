"""The interface of a mixture likelihood that is bound to data."""

from abc import ABC, abstractmethod
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from bnpkit.inference.predictive import Predictive
from bnpkit.inference.protocol import Draw
from bnpkit.partitions.mixture.state import PartitionState
from bnpkit.partitions.mixture.statistics import ClusterStatistics, recompute_statistics, score_members, score_rows
from bnpkit.validation import Floats, Ints, require_observations

T = TypeVar("T", bound=ClusterStatistics)


class SharedParameters(NamedTuple):
    """What a draw records of the parameters that clusters share."""

    parts: dict[str, Any]
    log_prior: float
    log_likelihood_offset: float
    """The term of the log-likelihood that the compiled statistics omit, because no partition changes it."""


class BoundMixtureLikelihood(ABC, Generic[T]):
    """A likelihood with validated data `x`. It converts between the user's units and compiled `ClusterStatistics`."""

    x: Floats
    lazy_parts: tuple[str, ...]
    """The attributes of a draw that `compute_lazy_part` computes on access."""
    row_offsets: Floats
    """What the log density of each row of `x` adds to its compiled score."""
    alpha_rate: float | None = None
    """The rate of the exponential prior on a CRP's learned α, or None for the heavy-tailed density 1/(1 + α)²."""
    starts_linked: bool = False
    """Whether a ddCRP chain starts with links sampled from the prior, rather than with every row a singleton."""
    slot_size: int
    """The number of floats that one slot stores."""
    row_cost: float
    """The approximate cost of scoring one row in one cluster, in units of one logarithm."""

    @abstractmethod
    def initialize_statistics(self, rng: Generator, slot_count: int) -> T:
        """Return `slot_count` empty slots, with initial shared parameters for a new chain."""

    @abstractmethod
    def get_shared_parameters(self, statistics: T) -> SharedParameters:
        """Return the shared parameters in `statistics`, in the user's units."""

    @abstractmethod
    def restore_statistics(self, draw: Draw, slot_count: int) -> T:
        """Return `slot_count` empty slots, with the shared parameters of `draw`."""

    @abstractmethod
    def compute_lazy_part(self, draw: Draw, name: str) -> Floats:
        """Return the attribute `name` of `draw`, such as an estimate of each cluster's own parameters."""

    @abstractmethod
    def predict(self, draw: Draw) -> Predictive:
        """Return the distribution of each entry of `x`, given its row's cluster in `draw`."""

    @abstractmethod
    def score_new(self, draw: Draw, rows: Floats) -> Floats:
        """Return the log density of each of `rows` in each cluster of `draw`, and in the last column in a new one."""

    @abstractmethod
    def sample_rows(self, rng: Generator, draw: Draw, labels: Ints) -> Floats:
        """Sample a new row in the cluster of `draw` for each of `labels`. The label `n_clusters` is a new cluster."""

    def score_left_out(self, draw: Draw) -> Floats:
        """As `score_new` for the rows of `x`, with each row left out of its own cluster."""
        statistics, scores = self.compute_statistics(draw), np.empty((len(self.x), draw.n_clusters + 1))
        score_rows(statistics, np.arange(scores.shape[1]), scores)
        score_members(statistics, draw.labels.astype(np.int64), scores)
        return np.asarray(scores + self.row_offsets[:, None])

    def compute_statistics(self, draw: Draw) -> T:
        """Return the prepared statistics of `draw`: slot k holds cluster k, and the next slot is empty."""
        partition = PartitionState.from_labels(draw.labels, max_clusters=draw.n_clusters)
        statistics = self.restore_statistics(draw, len(partition.order))
        recompute_statistics(statistics, partition)
        return statistics


def require_rows(x: Any) -> Floats:
    """Validate `x`, a matrix (dense or SciPy sparse) or a single column, and return it as rows × columns."""
    values = require_observations("x", x.toarray() if hasattr(x, "toarray") else x, ndim=(1, 2))
    return values.reshape(len(values), -1)
