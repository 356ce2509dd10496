"""The sampler of the ddCRP mixture."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bnpkit.inference.protocol import Draw
from bnpkit.jit_numerics import accept_proposal
from bnpkit.partitions.ddcrp.initialization import count_slots, initialize_state
from bnpkit.partitions.ddcrp.moves import relink_general, relink_sequential, resample_links_within_clusters
from bnpkit.partitions.ddcrp.state import DDCRPState
from bnpkit.partitions.decays import DecayFunction
from bnpkit.partitions.distances import DistancesLike
from bnpkit.partitions.link_prior import LinkPrior, LinkSums, resample_alpha
from bnpkit.partitions.mixture.likelihood import BoundMixtureLikelihood
from bnpkit.partitions.mixture.sampler import MixtureSampler
from bnpkit.partitions.mixture.statistics import recompute_statistics, resample_shared
from bnpkit.validation import Floats

MAX_STORED_FLOATS = 2**30


class DDCRPSampler(MixtureSampler[DDCRPState]):
    """A sweep resamples every link, and then the parameters that are learned."""

    def __init__(
        self,
        likelihood: BoundMixtureLikelihood[Any],
        *,
        alpha: float | None,
        decay: DecayFunction,
        distances: DistancesLike | None,
    ) -> None:
        super().__init__(likelihood)
        self.prior = LinkPrior(alpha, decay, distances, len(self.x))
        self.is_sequential = self.prior.graph.is_sequential()
        self._row_indices = np.arange(len(self.x))
        self._slot_count = count_slots(len(self.x), is_sequential=self.is_sequential)
        if (float_count := self._slot_count * likelihood.slot_size) > MAX_STORED_FLOATS:
            raise ValueError(
                f"a ddCRP chain on x of shape {self.x.shape} needs {float_count / 2**27:.0f} GiB, and the limit is "
                f"{MAX_STORED_FLOATS // 2**27} GiB; use fewer columns, or Gaussian(covariance='diagonal')"
            )

    def start(self, rng: Generator) -> DDCRPState:
        statistics = self.likelihood.initialize_statistics(rng, self._slot_count)
        parameters, links = self.prior.initialize_parameters(rng), self._row_indices.copy()
        if self.likelihood.starts_linked:
            links = self.prior.graph.sample_links(rng, parameters.weights, parameters.alpha, 1)[0]
        return initialize_state(statistics, links, parameters)

    def warm_up(self, rng: Generator, state: DDCRPState, sweep_count: int, progress: float) -> None:
        with state.parameters.enable_adaptation(progress):
            self.sweep(rng, state, sweep_count)

    def sweep(self, rng: Generator, state: DDCRPState, sweep_count: int) -> None:
        for _ in range(sweep_count):
            self.resample_links(rng, state)
            resample_shared(rng, state.statistics, state.partition)
            if self.prior.alpha is None or self.prior.learned_decay is not None:
                self.resample_prior(rng, state)

    def resample_links(self, rng: Generator, state: DDCRPState) -> None:
        """Resample every link in `state`, and leave its statistics current."""
        weights = (state.parameters.weights, state.parameters.alpha)
        arguments = rng, state.statistics, state.partition, self.prior.graph
        recompute_statistics(state.statistics, state.partition)
        if self.is_sequential:
            relink_sequential(*arguments, weights, state.links, state.candidates)
        else:
            relink_general(*arguments, weights, weights, state.links, state.candidates)
        recompute_statistics(state.statistics, state.partition)

    def resample_prior(self, rng: Generator, state: DDCRPState) -> None:
        """Resample the decay and α. Links are summed out where possible, because they tightly constrain the decay."""
        current, labels, learns_decay = state.parameters, state.partition.labels, self.prior.learned_decay is not None
        if learns_decay and not self.is_sequential:
            self._resample_decay_with_links(rng, state)
        sums = self._compute_link_sums(state)
        if learns_decay and self.is_sequential:
            sums = self.prior.resample_decay(rng, current, sums, labels)
            resample_links_within_clusters(rng, self.prior.graph, current.weights, labels, sums.matched, state.links)
        if self.prior.alpha is None:
            current.alpha = resample_alpha(rng, current.alpha, *sums)

    def draw(self, rng: Generator, state: DDCRPState) -> Draw:
        log_prior = self.prior.compute_log_density(state.parameters.alpha, self._compute_link_sums(state))
        parts = state.parameters.get_parts()
        return self._build_draw(
            state.statistics, state.partition, log_prior, links=state.links.astype(np.int32), **parts
        )

    def score_new(self, draw: Draw, x: ArrayLike, *, at: ArrayLike | None = None) -> Floats:
        """Score each row of `x`, located at `at`, as if it were the only row added to the fitted ones."""
        weights = self.prior.compute_new_weights(at, getattr(draw, "a", None))
        return self._score_mixture(draw, x, np.array([np.bincount(draw.labels, row) for row in weights]))

    def get_sweep_budget(self) -> tuple[int, int]:
        return self.prior.get_sweep_budget(40 * (1 + self.likelihood.row_cost))

    def _compute_link_sums(self, state: DDCRPState) -> LinkSums:
        """Evaluate the prior on the partition if the distances are sequential, and otherwise on the links."""
        is_self_link, labels = (state.links == self._row_indices).astype(float), state.partition.labels
        keys = (labels, labels) if self.is_sequential else (self._row_indices, state.links)
        return self.prior.compute_sums(state.parameters.weights, is_self_link, *keys)

    def _resample_decay_with_links(self, rng: Generator, state: DDCRPState) -> None:
        """Propose a decay together with a sweep of the links under it, and accept both or neither."""
        current, prior = state.parameters, self.prior
        if proposal := prior.propose_parameters(rng, current):
            links, partition = state.links.copy(), deepcopy(state.partition)
            old, new = (current.weights, current.alpha), (proposal.weights, proposal.alpha)
            recompute_statistics(state.statistics, partition)
            log_ratio = relink_general(rng, state.statistics, partition, prior.graph, old, new, links, state.candidates)
            log_ratio += prior.compute_log_density_without_links(proposal)
            if accept_proposal(rng, log_ratio - prior.compute_log_density_without_links(current)):
                state.links, state.partition = links, partition
            else:
                proposal = None
        current.apply_proposal(proposal)
