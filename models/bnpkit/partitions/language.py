"""The fully observed language model: each word repeats an earlier one, or is sampled from the base distribution.

The links sum out exactly, so only the concentration and the decay are sampled.
"""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bnpkit.inference.protocol import Draw, Sampler
from bnpkit.numerics import compute_log_lomax
from bnpkit.partitions.decays import DecayFunction
from bnpkit.partitions.distances import DistancesLike
from bnpkit.partitions.labels import require_indices
from bnpkit.partitions.link_prior import (
    LinkParameters,
    LinkPrior,
    LinkSums,
    compute_log_link_probability,
    resample_alpha,
)
from bnpkit.validation import Floats, Ints, require_value

MAX_VOCABULARY_SIZE = 10_000_000


@dataclass
class LanguageState:
    """The state of one chain."""

    parameters: LinkParameters
    sums: LinkSums


class LanguageSampler(Sampler[LanguageState]):
    """Metropolis on the exact likelihood. Without `decay` the prior is a CRP, whose cost is linear in the words."""

    def __init__(
        self,
        base: tuple[float, ...] | Floats | None,
        x: ArrayLike,
        *,
        alpha: float | None,
        decay: DecayFunction | None = None,
        distances: DistancesLike | None = None,
    ) -> None:
        self.words = require_indices("x", x, len(base) if base is not None else MAX_VOCABULARY_SIZE)
        self.x, self.alpha, size = self.words.astype(float), alpha, len(self.words)
        vocabulary_size = self.words.max() + 1
        self.base = np.full(vocabulary_size, 1 / vocabulary_size) if base is None else np.array(base)
        self._base_probabilities, self.link_prior = self.base[self.words], None
        if decay is not None:
            self.link_prior = LinkPrior(alpha, decay, distances, size)
            if not self.link_prior.graph.is_sequential():
                raise ValueError("distances must be sequential for Words: a word can repeat only an earlier one")

    def compute_log_probabilities(self) -> Floats:
        """Return the log probability of each word given the earlier ones.

        Raises:
            ValueError: If `alpha` or the decay parameter is None.
        """
        if self.link_prior is not None and self.link_prior.learned_decay is not None:
            require_value("a", self.link_prior.learned_decay.a)
        return _compute_word_log_probabilities(require_value("alpha", self.alpha), self._compute_sums(None))

    def start(self, rng: Generator) -> LanguageState:
        if self.link_prior is None:
            parameters = LinkParameters(self.alpha or rng.uniform(0.5, 2), None, np.empty(0))
        else:
            parameters = self.link_prior.initialize_parameters(rng)
        return LanguageState(parameters, self._compute_sums(parameters.a))

    def warm_up(self, rng: Generator, state: LanguageState, sweep_count: int, progress: float) -> None:
        with state.parameters.enable_adaptation(progress):
            self.sweep(rng, state, sweep_count)

    def sweep(self, rng: Generator, state: LanguageState, sweep_count: int) -> None:
        for _ in range(sweep_count):
            if self.link_prior is not None and self.link_prior.learned_decay is not None:
                state.sums = self.link_prior.resample_decay(rng, state.parameters, state.sums, self.words)
            if self.alpha is None:
                state.parameters.alpha = resample_alpha(rng, state.parameters.alpha, *state.sums)

    def draw(self, rng: Generator, state: LanguageState) -> Draw:
        log_likelihood = compute_log_link_probability(state.parameters.alpha, *state.sums)
        log_prior = compute_log_lomax(state.parameters.alpha) if self.alpha is None else 0.0
        return Draw(log_joint=log_likelihood + log_prior, log_likelihood=log_likelihood, **state.parameters.get_parts())

    def predict(self, rng: Generator, draw: Draw) -> NoReturn:
        raise TypeError("words have no mean, and none is missing; use `score_new` for the probability of the next word")

    def compute_pointwise_log_likelihood(self, rng: Generator, draw: Draw) -> Floats:
        """Return the log probability of each word given the earlier ones."""
        return _compute_word_log_probabilities(draw.alpha, self._compute_sums(getattr(draw, "a", None)))

    def get_sweep_budget(self) -> tuple[int, int]:
        return super().get_sweep_budget() if self.link_prior is None else self.link_prior.get_sweep_budget(10)

    def sample_replicate(self, rng: Generator, draw: Draw) -> None:
        return None

    def score_new(self, draw: Draw, x: ArrayLike, *, at: ArrayLike | None = None) -> Floats:
        """Return the log probability that each word of `x` is the next one; for a ddCRP, at the time `at`."""
        words = require_indices("x", x, len(self.base))
        if self.link_prior is None:
            if at is not None:
                raise TypeError("at has no meaning for a CRP, which ignores time")
            matched, total = np.bincount(self.words, minlength=len(self.base))[words], len(self.words)
        else:
            weights = self.link_prior.compute_new_weights(at, getattr(draw, "a", None))
            if len(weights) not in (1, len(words)):
                raise ValueError(f"at must have a time for each of the {len(words)} new words, got {len(weights)}")
            matched, total = (weights * (words[:, None] == self.words)).sum(axis=1), weights.sum(axis=1)
        return np.asarray(np.log((draw.alpha * self.base[words] + matched) / (draw.alpha + total)))

    def _compute_sums(self, a: float | None) -> LinkSums:
        if self.link_prior is None:
            return LinkSums(
                self._base_probabilities, _count_earlier_uses(self.words), np.arange(len(self.words), dtype=float)
            )
        weights = self.link_prior.build_parameters(1.0, a).weights
        return self.link_prior.compute_sums(weights, self._base_probabilities, self.words, self.words)


def _compute_word_log_probabilities(alpha: float, sums: LinkSums) -> Floats:
    return np.asarray(np.log((sums.self_link * alpha + sums.matched) / (alpha + sums.total)))


def _count_earlier_uses(words: Ints) -> Floats:
    order, uses = np.argsort(words, kind="stable"), np.empty(len(words))
    uses[order] = np.arange(len(words)) - np.searchsorted(words[order], words[order])
    return uses
