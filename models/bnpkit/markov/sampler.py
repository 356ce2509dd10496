"""The samplers for features that follow Markov chains. The rows of `x` are the steps, in order."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from bnpkit.features.columns import MAX_FEATURES, require_feature_limit
from bnpkit.features.sampler import FeatureSampler
from bnpkit.ibp.initialization import initialize_features
from bnpkit.inference.predictive import Predictive
from bnpkit.inference.protocol import Draw
from bnpkit.markov.closed_forms import count_transitions
from bnpkit.markov.initialization import refine_initial_features
from bnpkit.markov.moves.parameters import sample_transition_log_odds
from bnpkit.markov.moves.sweep import run_markov_sweep, run_sticky_sweep
from bnpkit.markov.simulation import sample_new_chains
from bnpkit.markov.state import MarkovState, SequenceState, StickyState
from bnpkit.numerics import harmonic
from bnpkit.validation import Bools, Floats, require_integer

MAX_FORECAST_STEPS = 100_000

State = TypeVar("State", bound=SequenceState)


class SequenceSampler(FeatureSampler[State]):
    """Forward filtering and backward sampling of one feature at a time."""

    def predict(self, rng: Generator, draw: Draw, ahead: int | None = None) -> Predictive:
        """Return the distribution of the data, or of the next `ahead` steps."""
        if ahead is None:
            return super().predict(rng, draw)
        return self._forecast_steps(rng, draw, require_integer("ahead", ahead, maximum=MAX_FORECAST_STEPS))

    @abstractmethod
    def _forecast_steps(self, rng: Generator, draw: Draw, step_count: int) -> Predictive: ...


class MarkovSampler(SequenceSampler[MarkovState]):
    """The Markov IBP's sampler, without truncation. A parameter that is None is learned."""

    def __init__(
        self,
        likelihood: object,
        x: ArrayLike,
        *,
        alpha: float | None,
        gamma: float | None,
        delta: float | None,
        start: str | ArrayLike,
    ) -> None:
        super().__init__(likelihood, x, start=start)
        self.alpha, self.gamma, self.delta = alpha, gamma, delta
        require_feature_limit(int((alpha or 0) * harmonic(self.row_count)))

    def start(self, rng: Generator) -> MarkovState:
        cells, z, weights, noise = initialize_features(
            rng, self.data, self.alpha, self.start_option, refine_initial_features
        )
        state = MarkovState(cells, z, weights, (self.alpha, self.gamma, self.delta))
        state.noise = noise
        return state

    def _run_sweeps(self, rng: Generator, state: MarkovState, sweep_count: int, progress: float) -> None:
        for _ in range(sweep_count):
            run_markov_sweep(rng, state)
            require_feature_limit(len(state.z))

    def draw(self, rng: Generator, state: MarkovState) -> Draw:
        return self._build_draw(state, state.compute_log_prior(), **state.get_parameters())

    def _forecast_steps(self, rng: Generator, draw: Draw, step_count: int) -> Predictive:
        counts = count_transitions(np.ascontiguousarray(draw.z.T, np.uint8))
        z = _extend_chains(rng, draw, sample_transition_log_odds(rng, counts, draw.gamma, draw.delta), step_count)
        new_z = sample_new_chains(rng, self.row_count, step_count, draw.alpha, draw.gamma, draw.delta)
        return self._predict_new_rows(draw, np.hstack([z, new_z]), self._sample_new_weights(rng, draw, new_z.shape[1]))


class StickySampler(SequenceSampler[StickyState]):
    """The sticky logistic prior's sampler. A parameter that is None is learned."""

    def __init__(
        self,
        likelihood: object,
        x: ArrayLike,
        *,
        pi: float | Sequence[float] | None,
        rho: float | None,
        feature_count: int,
        start: str | ArrayLike,
    ) -> None:
        super().__init__(likelihood, x, start=start)
        self.pi, self.rho = pi, rho
        self.feature_count = require_integer("features", feature_count, maximum=MAX_FEATURES)

    def start(self, rng: Generator) -> StickyState:
        cells, z, weights, noise = initialize_features(rng, self.data, None, self.start_option, refine_initial_features)
        state = StickyState(cells, z, weights, pi=self.pi, rho=self.rho, feature_count=self.feature_count)
        state.noise = noise
        return state

    def _run_sweeps(self, rng: Generator, state: StickyState, sweep_count: int, progress: float) -> None:
        for _ in range(sweep_count):
            run_sticky_sweep(rng, state)

    def draw(self, rng: Generator, state: StickyState) -> Draw:
        """Record every chain, empty or not, in the order of `pi`."""
        return self._build_draw(
            state, state.compute_log_prior(), np.arange(self.feature_count), **state.get_parameters()
        )

    def _forecast_steps(self, rng: Generator, draw: Draw, step_count: int) -> Predictive:
        z = _extend_chains(rng, draw, np.add.outer(logit(draw.pi), (0.0, draw.rho)), step_count)
        return self._predict_new_rows(draw, z)


def _extend_chains(rng: Generator, draw: Draw, transition_log_odds: Floats, step_count: int) -> Bools:
    """Sample the next `step_count` rows of `draw.z`."""
    (turn_on, stay_on), row = expit(transition_log_odds).T, draw.z[-1]
    return np.array([row := rng.random(len(row)) < np.where(row, stay_on, turn_on) for _ in range(step_count)])
