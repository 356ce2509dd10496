"""The interface between a model and `fit`.

`fit(prior, likelihood, x, **options)` calls `prior.sampler(likelihood, x, **options)` once. That call validates the
data, the options and the combination of prior and likelihood, and returns a `Sampler`. Then, for each chain:

    state = sampler.start(rng)
    sampler.warm_up(rng, state, sweep_count, progress)    # until the warm-up is over
    sampler.sweep(rng, state, sweep_count)                # from then on
    sampler.draw(rng, state)                              # after every `thin` sweeps

All chains share the sampler across threads. Mutable data therefore belong in the state, all randomness comes from
`rng`, and the work belongs in compiled code that releases the GIL.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from numbers import Real
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bnpkit.inference.predictive import Predictive
from bnpkit.validation import Floats

State = TypeVar("State")

DEFAULT_SWEEPS = 500


class Draw:
    """A snapshot of a chain's state, with its parts as attributes.

    Every draw has `log_joint`. A feature model adds `z` (rows × features, after any time axis), `weights` (features ×
    columns) and `n_features`; a partition model adds `labels` and `n_clusters`. Every scalar is traced and diagnosed,
    so it must not depend on the order of features or clusters, and must be in every draw.
    """

    log_joint: float

    def __init__(self, *, log_joint: float, **parts: Any) -> None:
        vars(self).update(log_joint=float(log_joint), **parts)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"this draw has no {name!r}; it has {', '.join(vars(self))}")

    def get_scalars(self) -> dict[str, float]:
        """Return the parts that are real numbers."""
        return {name: float(part) for name, part in vars(self).items() if isinstance(part, Real)}

    def __repr__(self) -> str:
        scalars = self.get_scalars()
        parts = (
            f"{name}={scalars[name]:.6g}" if name in scalars else f"{name}=<shape {np.shape(part)}>"
            for name, part in vars(self).items()
        )
        return f"Draw({', '.join(parts)})"


class Sampler(ABC, Generic[State]):
    """A Markov chain for one model and one data set."""

    x: Floats
    """The validated data, in the user's shape and units, with NaN for missing values."""

    @abstractmethod
    def start(self, rng: Generator) -> State:
        """Return the initial state of a new chain. States should be dispersed, or R-hat is uninformative."""

    @abstractmethod
    def sweep(self, rng: Generator, state: State, sweep_count: int, /) -> None:
        """Apply `sweep_count` sweeps to `state` in place. Each must leave the posterior invariant."""

    def warm_up(self, rng: Generator, state: State, sweep_count: int, progress: float, /) -> None:
        """Apply sweeps that will be discarded, and so may adapt or temper. `progress` increases from 0 towards 1."""
        self.sweep(rng, state, sweep_count)

    @abstractmethod
    def draw(self, rng: Generator, state: State) -> Draw:
        """Return a snapshot of `state`, in the user's units, that shares no array with it."""

    def restore_draw(self, parts: dict[str, Any]) -> Draw:
        """Rebuild a draw of this sampler from its attributes."""
        return Draw(**parts)

    @abstractmethod
    def predict(self, rng: Generator, draw: Draw) -> Predictive:
        """Return the distribution of each entry of `x` given `draw`.

        A sampler that can predict at other locations adds keyword arguments with defaults, such as `covariates=None`.
        `Posterior.predict` and `Posterior.score` forward theirs.
        """

    def score_new(self, draw: Draw, x: ArrayLike) -> Floats:
        """Return the joint log density of each new row of `x`, given `draw`. Optional; it may add keyword arguments."""
        raise TypeError("this model cannot score whole new rows; add them to x with NaN entries, and use `score`")

    def compute_pointwise_log_likelihood(self, rng: Generator, draw: Draw) -> Floats:
        """Return the log density of each observation given `draw` and the others; by default, of each entry of `x`."""
        log_density, is_observed = self.predict(rng, draw).log_density(self.x), ~np.isnan(self.x)
        return log_density if is_observed.all() else log_density[is_observed]

    def sample_replicate(self, rng: Generator, draw: Draw) -> Floats | None:
        """Sample a data set of the shape of `x` given `draw`, or return None if the predictive has no `sample`."""
        sample = getattr(self.predict(rng, draw), "sample", None)
        return None if sample is None else np.asarray(sample(rng), dtype=float)

    def get_sweep_budget(self) -> tuple[int, int]:
        """Return the sweeps per chain in the first round of a fit that runs until convergence, and the maximum."""
        return DEFAULT_SWEEPS, min(max(40_000_000 // self.x.size, 1000), 16_000)


class Prior(Protocol):
    """Anything that `fit` can fit."""

    @property
    def sampler(self) -> Callable[..., Sampler[Any]]:
        """A method `sampler(likelihood, x, *, option=default, …)`."""


class Model(NamedTuple):
    """The arguments from which a sampler is built, apart from the data."""

    prior: Prior
    likelihood: object
    options: dict[str, Any]
