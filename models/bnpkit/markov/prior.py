"""The Markov Indian buffet process (Van Gael, Teh and Ghahramani 2008), and sticky logistic chains."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, gammaln, logit

from bnpkit import validation
from bnpkit.markov import closed_forms, simulation
from bnpkit.markov.closed_forms import compute_beta_moments
from bnpkit.numerics import harmonic
from bnpkit.validation import Bools, Floats, Ints, Seed

if TYPE_CHECKING:
    from bnpkit.markov.sampler import MarkovSampler, StickySampler

MAX_STEPS = 10**7


@dataclass(frozen=True)
class MarkovIBP:
    """Infinitely many binary Markov chains, all off before the first step.

    It is the limit, as M grows, of M chains that each turn on with a probability drawn from Beta(`alpha`/M, 1) and stay
    on with one drawn from Beta(`gamma`, `delta`).

    The methods take `steps`, the length of the sequence; `draws`, the number of independent sequences; and `rng`, a
    seed or a NumPy Generator. They raise ValueError if an argument is out of range or a parameter was left out.
    """

    alpha: float | None = None
    gamma: float | None = None
    delta: float | None = None

    def __post_init__(self) -> None:
        validation.validate_fields(
            self,
            alpha=validation.require_positive,
            gamma=validation.require_positive,
            delta=validation.require_positive,
        )

    def sample(self, steps: int, rng: Seed = None) -> Bools:
        """Sample steps × K: the chains that are ever on, in order of first appearance."""
        steps = _require_steps(steps)
        validation.require_integer(
            "steps × expected features", math.ceil(steps * self.expected_features(steps)), maximum=10**9
        )
        return simulation.sample_new_chains(validation.create_rng(rng), 0, steps, *self._require_parameters())

    def count_features(self, steps: int, draws: int, rng: Seed = None, *, chains: int | None = None) -> Ints:
        """Sample the number of chains that are ever on, in each of `draws` sequences.

        With `chains`, it is the number among that many, drawn by the definition before its limit is taken.
        """
        if chains is None:
            return self._sample_summaries(steps, draws, rng)[0]
        chains = validation.require_integer("chains", chains, maximum=10**7)
        steps = _require_steps(steps)
        generator = validation.create_rng(rng)
        shape = validation.require_value("alpha", self.alpha) / chains
        turn_on = (generator.random(chains) ** (1 / shape) for _ in range(validation.require_integer("draws", draws)))
        return np.array([np.count_nonzero(generator.random(chains) >= (1 - a) ** steps) for a in turn_on])

    def count_active(self, steps: int, draws: int, rng: Seed = None) -> Ints:
        """Sample the number of chains that are on at each step, as draws × steps."""
        return self._sample_summaries(steps, draws, rng)[1]

    def expected_features(self, steps: int) -> float:
        """Return α·H_T, the Poisson mean of the number of chains that are ever on."""
        return float(
            validation.require_value("alpha", self.alpha) * harmonic(validation.require_integer("steps", steps))
        )

    def expected_active(self, steps: int) -> Floats:
        """Return the Poisson mean of the number of chains on at each step t: α·Σ_{j≤t} E[b^j − (b − 1)^j]/j."""
        alpha, gamma, delta = self._require_parameters()
        j = np.arange(1, _require_steps(steps) + 1)
        return alpha * np.cumsum(
            (compute_beta_moments(gamma, delta, j) - (-1.0) ** j * compute_beta_moments(delta, gamma, j)) / j
        )

    def limiting_active(self) -> float:
        """Return the limit of `expected_active`: α·E[ln((2 − b)/(1 − b))]."""
        alpha, gamma, delta = self._require_parameters()
        j = np.arange(1, 60)
        expected_log = math.log(2) - np.sum(compute_beta_moments(gamma, delta, j) / (j * 2.0**j))
        return float(alpha * (expected_log + harmonic(gamma + delta - 1) - harmonic(delta - 1)))

    def log_prob(self, z: ArrayLike) -> float:
        """Return the log probability of `z` (steps × K), up to column order. Empty columns are ignored."""
        matrix = validation.require_binary_matrix("z", z)
        _require_steps(len(matrix))
        chains = np.ascontiguousarray(matrix.T[matrix.any(axis=0)], dtype=np.uint8)
        multiplicities = np.unique(chains, axis=0, return_counts=True)[1]
        log_density = closed_forms.compute_log_density(
            closed_forms.count_transitions(chains), *self._require_parameters()
        )
        return float(log_density - self.expected_features(len(matrix)) - gammaln(multiplicities + 1).sum())

    def sampler(self, likelihood: object, x: ArrayLike, *, start: str | ArrayLike = "search") -> "MarkovSampler":
        """Create the sampler that `fit` runs. `x` is steps × dimensions; the rest is as for `IBP.sampler`."""
        from bnpkit.markov.sampler import MarkovSampler

        return MarkovSampler(likelihood, x, alpha=self.alpha, gamma=self.gamma, delta=self.delta, start=start)

    def _require_parameters(self) -> tuple[float, float, float]:
        alpha, gamma, delta = (
            validation.require_value(name, getattr(self, name)) for name in ("alpha", "gamma", "delta")
        )
        return alpha, gamma, delta

    def _sample_summaries(self, steps: int, draws: int, rng: Seed) -> tuple[Ints, Ints]:
        steps, draws = _require_steps(steps), validation.require_integer("draws", draws)
        validation.require_integer(
            "steps × max(draws, alpha)", math.ceil(steps * max(draws, self._require_parameters()[0])), maximum=10**8
        )
        return simulation.sample_summaries(validation.create_rng(rng), steps, draws, *self._require_parameters())


def _require_steps(steps: int) -> int:
    return validation.require_integer("steps", steps, maximum=MAX_STEPS)


@dataclass(frozen=True)
class StickyLogistic:
    """Binary chains, off before the first step, with P(on at t + 1) = σ(logit `pi` + `rho`·[on at t]).

    `pi` is one probability for all the chains or a sequence with one for each. `features`, the number of chains, is by
    default the length of `pi`. The methods' arguments and errors are those of `MarkovIBP`.
    """

    pi: float | Sequence[float] | None = None
    rho: float | None = None
    _: KW_ONLY
    features: int | None = None

    def __post_init__(self) -> None:
        validation.validate_fields(
            self, pi=_require_probabilities, rho=validation.require_finite, features=validation.require_integer
        )
        if isinstance(self.pi, tuple) and self.features not in (None, len(self.pi)):
            raise ValueError(f"features must equal the length of pi, {len(self.pi)}; got {self.features}")
        if self.pi is None and self.features is None:
            raise ValueError("give pi, or give features and let `fit` learn pi")

    @property
    def size(self) -> int:
        """The number of chains."""
        return self.features or (len(self.pi) if isinstance(self.pi, tuple) else 1)

    def sample(self, steps: int, rng: Seed = None) -> Bools:
        """Sample steps × features."""
        return np.vstack(list(self._iter_steps(steps, 1, rng)))

    def count_active(self, steps: int, draws: int, rng: Seed = None) -> Ints:
        """Sample the number of chains that are on at each step, as draws × steps."""
        return np.column_stack(
            [is_on.sum(axis=1) for is_on in self._iter_steps(steps, validation.require_integer("draws", draws), rng)]
        )

    def keep_probability(self) -> Floats:
        """Return P(on at t + 1 | on at t) for each chain."""
        return np.asarray(expit(logit(self._get_turn_on_probabilities()) + validation.require_value("rho", self.rho)))

    def stationary_prevalence(self) -> Floats:
        """Return each chain's long-run fraction of steps that are on. It equals `pi` only if `rho` is 0."""
        return self._get_turn_on_probabilities() / (self._get_turn_on_probabilities() + 1 - self.keep_probability())

    def sampler(self, likelihood: object, x: ArrayLike, *, start: str | ArrayLike = "search") -> "StickySampler":
        """Create the sampler that `fit` runs. `x` is steps × dimensions; the rest is as for `IBP.sampler`."""
        from bnpkit.markov.sampler import StickySampler

        return StickySampler(likelihood, x, pi=self.pi, rho=self.rho, feature_count=self.size, start=start)

    def _get_turn_on_probabilities(self) -> Floats:
        return np.broadcast_to(validation.require_value("pi", self.pi), self.size).astype(float)

    def _iter_steps(self, steps: int, draws: int, rng: Seed) -> Iterator[Bools]:
        generator = validation.create_rng(rng)
        turn_on = self._get_turn_on_probabilities()
        keep = self.keep_probability()
        validation.require_integer(
            "steps × draws × features", validation.require_integer("steps", steps) * draws * self.size, maximum=10**9
        )
        is_on = np.zeros((draws, self.size), dtype=bool)
        for _ in range(steps):
            is_on = generator.random(is_on.shape) < np.where(is_on, keep, turn_on)
            yield is_on


def _require_probabilities(name: str, value: Any) -> float | tuple[float, ...]:
    if np.ndim(value) == 0:
        return validation.require_probability(name, value, zero=False, one=False)
    return tuple(
        validation.require_probability(name, p, zero=False, one=False)
        for p in validation.require_array(name, value, ndim=1).tolist()
    )
