"""The sampler of the CRP mixture."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from bnpkit.inference.protocol import Draw
from bnpkit.numerics import compute_log_lomax
from bnpkit.partitions.crp.closed_forms import compute_log_ewens
from bnpkit.partitions.crp.initialization import initialize_state
from bnpkit.partitions.crp.moves import run_sweeps
from bnpkit.partitions.crp.state import CRPState
from bnpkit.partitions.mixture.likelihood import BoundMixtureLikelihood
from bnpkit.partitions.mixture.sampler import MixtureSampler
from bnpkit.partitions.mixture.state import SPARE_SLOT_COUNT, PartitionState
from bnpkit.validation import Floats

# The warm-up progress at which redundant clusters are merged, once. The rest of the warm-up can undo a wrong merge.
GREEDY_MERGE_PROGRESS = 0.1
# The fraction of the rows that split proposals should visit in a sweep, during the warm-up and after it.
WARMUP_SPLIT_COVERAGE, SPLIT_COVERAGE = 1.0, 0.2
# The sweeps of the first round, and the limit on sweeps, times the cost of a sweep.
INITIAL_WORK, MAX_WORK = 2e5, 5e7


class CRPSampler(MixtureSampler[CRPState]):
    """A sweep reassigns every row, proposes splits and merges, and resamples the parameters that are learned."""

    def __init__(self, likelihood: BoundMixtureLikelihood[Any], *, alpha: float | None) -> None:
        super().__init__(likelihood)
        self.alpha = alpha

    def start(self, rng: Generator) -> CRPState:
        return initialize_state(rng, self.likelihood, self.alpha)

    def warm_up(self, rng: Generator, state: CRPState, sweep_count: int, progress: float) -> None:
        merges_first = progress >= GREEDY_MERGE_PROGRESS and not state.has_merged
        state.has_merged |= merges_first
        state.proposal_count = _count_proposals(state.partition, WARMUP_SPLIT_COVERAGE)
        self._run_sweeps(rng, state, sweep_count, merges_first=merges_first)
        state.proposal_count = _count_proposals(state.partition, SPLIT_COVERAGE)

    def sweep(self, rng: Generator, state: CRPState, sweep_count: int) -> None:
        self._run_sweeps(rng, state, sweep_count, merges_first=False)

    def draw(self, rng: Generator, state: CRPState) -> Draw:
        log_prior = compute_log_ewens(state.partition.get_cluster_sizes(), state.alpha)
        if self.alpha is None:
            rate = self.likelihood.alpha_rate
            log_prior += compute_log_lomax(state.alpha) if rate is None else math.log(state.alpha) - rate * state.alpha
        return self._build_draw(state.statistics, state.partition, log_prior, alpha=state.alpha)

    def score_new(self, draw: Draw, x: ArrayLike) -> Floats:
        return self._score_mixture(draw, x, np.bincount(draw.labels)[None].astype(float))

    def compute_pointwise_log_likelihood(self, rng: Generator, draw: Draw) -> Floats:
        """Return the log density of each row given the clusters of the other rows, summed over its own cluster."""
        sizes = np.append(np.bincount(draw.labels), draw.alpha)
        weights = sizes - (draw.labels[:, None] == np.arange(len(sizes)))
        return np.asarray(logsumexp(self.likelihood.score_left_out(draw), axis=1, b=weights / (sizes.sum() - 1)))

    def get_sweep_budget(self) -> tuple[int, int]:
        cost = len(self.x) * (1 + self.likelihood.row_cost / 4)
        return int(np.clip(INITIAL_WORK / cost, 500, 2000)) // 500 * 500, int(np.clip(MAX_WORK / cost, 1000, 64_000))

    def _run_sweeps(self, rng: Generator, state: CRPState, sweep_count: int, *, merges_first: bool) -> None:
        arguments = state.statistics, state.partition, state.alpha, self.alpha is None
        state.alpha = run_sweeps(
            rng,
            *arguments,
            self.likelihood.alpha_rate or 0.0,
            state.members,
            state.proposal_count,
            sweep_count,
            merges_first,
        )
        if (
            (capacity := len(state.partition.order) - SPARE_SLOT_COUNT)
            == state.partition.cluster_count[0]
            < len(self.x)
        ):
            raise ValueError(
                f"a chain reached {capacity:,} clusters, the limit for data of this width; use a smaller alpha"
            )


def _count_proposals(partition: PartitionState, coverage: float) -> int:
    """Return how many proposals visit the fraction `coverage` of the rows. One visits Σp³, for cluster fractions p."""
    fractions = partition.get_cluster_sizes() / len(partition.labels)
    return min(math.ceil(coverage / (fractions**3).sum()), 10 * len(fractions))
