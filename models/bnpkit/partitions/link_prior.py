"""Inference for a ddCRP's concentration and decay, shared by the mixture and the language model.

Both give row i the probability (self_link[i] × α + matched[i]) / (α + total[i]). `total` is the weight of all its
links, and `matched` that of those consistent with what is conditioned on: its word, its cluster, or its link.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bnpkit.inference.protocol import DEFAULT_SWEEPS
from bnpkit.jit import jit, jit_no_alloc
from bnpkit.jit_numerics import accept_proposal
from bnpkit.numerics import compute_log_lomax
from bnpkit.partitions.decays import Decay, DecayFunction, compute_link_weights, get_decay_cutoff
from bnpkit.partitions.distances import DistancesLike, LinkGraph, to_distances
from bnpkit.validation import Floats, Ints

# A learned decay parameter is log-uniform, from the minimum positive distance / this to the maximum distance × this.
DECAY_RANGE_MARGIN = 10.0
# The acceptance rate of decay proposals that the warm-up targets.
TARGET_ACCEPTANCE_RATE = 0.35
# The default limit on sweeps, times the cost of a sweep.
MAX_WORK = 1.5e9


class LinkSums(NamedTuple):
    """The terms of each row's probability."""

    self_link: Floats
    matched: Floats
    total: Floats


@dataclass
class LinkParameters:
    """One chain's concentration, its decay parameter `a` (None if that is fixed), and the link weights for `a`."""

    alpha: float
    a: float | None
    weights: Floats
    step: float = 0.5
    """The standard deviation of proposals for log a."""
    adaptation: float = 0.0
    """The adaptation rate of `step`, which is zero outside the warm-up."""

    @contextmanager
    def enable_adaptation(self, progress: float) -> Iterator[None]:
        """Let `step` adapt, at a rate that decreases as the warm-up's `progress` approaches 1."""
        self.adaptation = 0.5 - 0.4 * progress
        try:
            yield
        finally:
            self.adaptation = 0.0

    def apply_proposal(self, accepted: "LinkParameters | None") -> None:
        """Copy the `accepted` proposal, which is None after a rejection, and adapt `step`."""
        if accepted:
            self.alpha, self.a, self.weights = accepted.alpha, accepted.a, accepted.weights
        self.step = min(self.step * math.exp(self.adaptation * (bool(accepted) - TARGET_ACCEPTANCE_RATE)), 5.0)

    def get_parts(self) -> dict[str, float]:
        """Return the values that a draw records."""
        return {"alpha": self.alpha} | ({} if self.a is None else {"a": self.a})


class LinkPrior:
    """A ddCRP on given distances. `alpha` and the decay's `a` are learned if they are None."""

    def __init__(
        self, alpha: float | None, decay: DecayFunction, distances: DistancesLike | None, row_count: int
    ) -> None:
        self.alpha, self.decay = alpha, decay
        self.distances = to_distances(row_count if distances is None else distances, size=row_count)
        self.graph = self.distances.build_graph(get_decay_cutoff(decay))
        self.learned_decay = decay if isinstance(decay, Decay) and decay.a is None else None
        if self.learned_decay is None:
            self._fixed_weights = compute_link_weights(decay, self.graph.distances)
            return
        positive = self.graph.distances[self.graph.distances > 0]
        if positive.size == 0:
            raise ValueError(
                "distances has no positive finite entry, so the decay cannot be learned; pass a value for a"
            )
        self.bounds = (float(positive.min()) / DECAY_RANGE_MARGIN, float(positive.max()) * DECAY_RANGE_MARGIN)
        self._initial_log_range = np.log(np.quantile(positive[:: 1 + positive.size // 10_000], [0.02, 0.5]))

    def get_sweep_budget(self, cost_per_row: float) -> tuple[int, int]:
        """Return the sweep budget of a sampler that spends `cost_per_row` on each row, in units of one link."""
        cost = len(self.graph.targets) + self.graph.size * cost_per_row
        return DEFAULT_SWEEPS, int(np.clip(MAX_WORK / cost, 1000, 32_000))

    def initialize_parameters(self, rng: Generator) -> LinkParameters:
        """Sample parameters for a new chain."""
        a = None if self.learned_decay is None else math.exp(rng.uniform(*self._initial_log_range))
        return self.build_parameters(self.alpha or rng.uniform(0.5, 2), a)

    def build_parameters(self, alpha: float, a: float | None) -> LinkParameters:
        """Return `alpha` and `a` with their link weights."""
        return LinkParameters(
            alpha, a, self._fixed_weights if a is None else self._compute_weights(self.graph.distances, a)
        )

    def compute_sums(self, weights: Floats, self_link: Floats, target_keys: Ints, source_keys: Ints) -> LinkSums:
        """Return the sums in which a link from i to j matches if `target_keys[j] == source_keys[i]`."""
        sums = LinkSums(self_link, np.empty(len(self_link)), np.empty(len(self_link)))
        _accumulate_link_sums(self.graph, weights, target_keys, source_keys, sums.matched, sums.total)
        return sums

    def compute_log_density(self, alpha: float, sums: LinkSums) -> float:
        """Return the log of the rows' probabilities times the prior density of the log parameters."""
        return compute_log_link_probability(alpha, *sums) + (compute_log_lomax(alpha) if self.alpha is None else 0.0)

    def compute_log_density_without_links(self, current: LinkParameters) -> float:
        """As `compute_log_density`, without each row's numerator."""
        total = self.graph.sum_by_source(current.weights)
        return self.compute_log_density(current.alpha, LinkSums(np.zeros_like(total), np.ones_like(total), total))

    def propose_parameters(self, rng: Generator, current: LinkParameters) -> LinkParameters | None:
        """Propose a decay parameter, symmetrically on the log scale. Return None if it is out of bounds."""
        if (
            current.a is None
            or not self.bounds[0] <= (a := current.a * math.exp(current.step * rng.normal())) <= self.bounds[1]
        ):
            return None
        proposal = self.build_parameters(current.alpha, a)
        # A larger `a` increases the link weights, and the data often identify only the ratio of α to their total.
        if self.alpha is None and rng.random() < 0.7:
            old_total, new_total = float(current.weights.sum()), float(proposal.weights.sum())
            proposal.alpha *= new_total / old_total if min(old_total, new_total) > 1e-100 else 1.0
        return proposal

    def resample_decay(self, rng: Generator, current: LinkParameters, sums: LinkSums, group_keys: Ints) -> LinkSums:
        """Make a Metropolis update of `current`, where links match between equal `group_keys`. Return the new sums."""
        if proposal := self.propose_parameters(rng, current):
            proposed = self.compute_sums(proposal.weights, sums.self_link, group_keys, group_keys)
            if accept_proposal(
                rng, self.compute_log_density(proposal.alpha, proposed) - self.compute_log_density(current.alpha, sums)
            ):
                current.apply_proposal(proposal)
                return proposed
        current.apply_proposal(None)
        return sums

    def compute_new_weights(self, at: ArrayLike | None, a: float | None) -> Floats:
        """Return the weights of links from new rows, located at `at`, to the fitted rows."""
        distances = self.distances.measure_from_new(at)
        weights, is_finite = np.zeros(distances.shape), np.isfinite(distances)
        weights[is_finite] = self._compute_weights(distances[is_finite], a)
        return weights

    def _compute_weights(self, distances: Floats, a: float | None) -> Floats:
        return (
            compute_link_weights(self.decay, distances)
            if self.learned_decay is None or a is None
            else self.learned_decay.compute_weights(distances, a)
        )


@jit_no_alloc
def compute_log_link_probability(alpha: float, self_link: Floats, matched: Floats, total: Floats) -> float:
    """Return the sum of the rows' log probabilities."""
    result = 0.0
    for i in range(len(self_link)):
        result += math.log((self_link[i] * alpha + matched[i]) / (alpha + total[i]))
    return result


@jit
def resample_alpha(rng: Generator, alpha: float, self_link: Floats, matched: Floats, total: Floats) -> float:
    """Make four Metropolis steps on log α, under the prior density 1/(1 + α)²."""
    current, cluster_count = compute_log_link_probability(alpha, self_link, matched, total), 1.0
    for i in range(len(matched)):
        cluster_count += matched[i] == 0.0
    for attempt in range(4):
        # The posterior of log α is about 1/√clusters wide, or wider if most rows are singletons.
        step = rng.standard_normal() * (2.4 if attempt else 10.0) / math.sqrt(cluster_count)
        proposal = alpha * math.exp(step)
        proposed = compute_log_link_probability(proposal, self_link, matched, total)
        if accept_proposal(rng, proposed - current + step - 2.0 * math.log((1.0 + proposal) / (1.0 + alpha))):
            alpha, current = proposal, proposed
    return alpha


@jit_no_alloc
def _accumulate_link_sums(
    graph: LinkGraph, weights: Floats, target_keys: Ints, source_keys: Ints, matched: Floats, total: Floats
) -> None:
    for i in range(len(total)):
        matched_weight = total_weight = 0.0
        for link in range(graph.starts[i], graph.starts[i + 1]):
            total_weight += weights[link]
            matched_weight += weights[link] * (target_keys[graph.targets[link]] == source_keys[i])
        matched[i], total[i] = matched_weight, total_weight
