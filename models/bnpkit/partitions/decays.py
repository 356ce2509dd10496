"""Decay functions, which map the distance between two rows to the weight of a link."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bnpkit.validation import Floats, require_positive, require_value, to_float_array, validate_fields

DecayFunction: TypeAlias = Callable[[Floats], ArrayLike]

# exp(-x) is zero in floating point for x at least this large, so omitting such links changes nothing.
EXP_UNDERFLOW = 746.0


@dataclass(frozen=True)
class Decay(ABC):
    """A family of decay functions.

    Args:
        a: The family's positive parameter. If it is None, `fit` learns it.
    """

    a: float | None = None

    def __post_init__(self) -> None:
        validate_fields(self, a=require_positive)

    def __call__(self, distances: ArrayLike) -> Floats:
        return self.compute_weights(np.asarray(distances, dtype=float), require_value("a", self.a))

    @abstractmethod
    def compute_weights(self, distances: Floats, a: float) -> Floats:
        """Return the weight at each of `distances`, for the parameter `a`."""

    def get_cutoff(self, a: float) -> float:
        """Return a distance at and beyond which every weight is zero, for the parameter `a`."""
        return np.inf


class WindowDecay(Decay):
    """f(d) = 1 if d < a, and otherwise 0."""

    def compute_weights(self, distances: Floats, a: float) -> Floats:
        return (distances < a).astype(float)

    def get_cutoff(self, a: float) -> float:
        return a


class ExponentialDecay(Decay):
    """f(d) = exp(−d/a)."""

    def compute_weights(self, distances: Floats, a: float) -> Floats:
        return np.exp(distances / -a)

    def get_cutoff(self, a: float) -> float:
        return EXP_UNDERFLOW * a


class LogisticDecay(Decay):
    """f(d) = 1/(1 + exp(d − a)): a window whose edge is about one unit of distance wide."""

    def compute_weights(self, distances: Floats, a: float) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(1 / (1 + np.exp(distances - a)))

    def get_cutoff(self, a: float) -> float:
        return a + EXP_UNDERFLOW


def get_decay_cutoff(decay: DecayFunction) -> float:
    """Return the distance from which links can be omitted: infinity for a plain function, or if `a` is None."""
    return decay.get_cutoff(decay.a) if isinstance(decay, Decay) and decay.a is not None else np.inf


def compute_link_weights(decay: DecayFunction, distances: Floats) -> Floats:
    """Evaluate `decay` at finite `distances`.

    Raises:
        ValueError: If the result has the wrong shape, or is negative or not finite.
    """
    weights = to_float_array("the result of decay", decay(distances))
    if weights.shape not in (distances.shape, ()):
        raise ValueError(f"decay must return one weight for each distance: {distances.shape}, not {weights.shape}")
    weights = np.full(distances.shape, weights) if weights.ndim == 0 else weights
    if not (is_valid := (weights >= 0) & (weights <= 1e100)).all():
        index = np.argmin(is_valid)
        raise ValueError(f"decay must be finite and not negative, but decay({distances[index]}) is {weights[index]}")
    return weights
