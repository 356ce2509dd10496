"""The smallest model that `fit` can drive, and an example of the sampler protocol: x ~ N(μ, 1) with μ ~ N(0, 1)."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from bnpkit.inference.predictive import Normal
from bnpkit.inference.protocol import Draw, Sampler
from bnpkit.validation import require_observations


@dataclass(frozen=True)
class NormalMean:
    def sampler(self, likelihood, x, *, step=1.0, on_sweep=None):
        return NormalMeanSampler(require_observations("x", x), step, on_sweep)


class NormalMeanSampler(Sampler):
    def __init__(self, x, step, on_sweep):
        self.x, self.step, self.on_sweep = x, step, on_sweep

    def compute_log_joint(self, mu):
        return -0.5 * (mu**2 + np.nansum((self.x - mu) ** 2))

    def start(self, rng):
        return SimpleNamespace(mu=rng.normal(), sweeps=0)

    def sweep(self, rng, state, sweep_count):
        for _ in range(sweep_count):
            proposal = state.mu + self.step * rng.normal()
            if np.log(rng.random()) < self.compute_log_joint(proposal) - self.compute_log_joint(state.mu):
                state.mu = proposal
            state.sweeps += 1
            if self.on_sweep:
                self.on_sweep(state)

    def draw(self, rng, state):
        return Draw(log_joint=self.compute_log_joint(state.mu), mu=state.mu, position=np.array([state.sweeps]))

    def predict(self, rng, draw, *, rows=None):
        return Normal(np.full((rows or len(self.x), self.x.shape[1]), draw.mu), 1.0)
