"""Distributions of the data given one draw, entry by entry. A `Posterior` averages them over its draws."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import Generator

from bnpkit.validation import Floats


class Predictive(Protocol):
    """The distribution of an array of data. With a method `sample(rng)`, it also supports predictive checks."""

    @property
    def mean(self) -> Floats:
        """The expected value of each entry."""

    def log_density(self, x: Floats) -> Floats:
        """Return the log density of each entry of `x`, which has the shape of `mean`. It is undefined at NaN."""


@dataclass(frozen=True)
class Normal:
    """Gaussian entries. `sd` is broadcast against `mean`."""

    mean: Floats
    sd: Floats | float

    def log_density(self, x: Floats) -> Floats:
        result: Floats = -0.5 * (((x - self.mean) / self.sd) ** 2 + np.log(2 * np.pi)) - np.log(self.sd)
        return result

    def sample(self, rng: Generator) -> Floats:
        return rng.normal(self.mean, self.sd)


@dataclass(frozen=True)
class Bernoulli:
    """Entries that are 1 with probability `mean`, and otherwise 0."""

    mean: Floats

    def log_density(self, x: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(np.where(x == 1, self.mean, np.where(x == 0, 1 - self.mean, 0.0)))

    def sample(self, rng: Generator) -> Floats:
        return (rng.random(self.mean.shape) < self.mean).astype(float)


@dataclass(frozen=True)
class StudentT:
    """Student's t entries, centred on `mean`."""

    mean: Floats
    scale: Floats
    dof: Floats

    def log_density(self, x: Floats) -> Floats:
        from scipy.special import betaln

        tail = (self.dof + 1) / 2 * np.log1p(((x - self.mean) / self.scale) ** 2 / self.dof)
        result: Floats = -tail - np.log(self.scale * np.sqrt(self.dof)) - betaln(self.dof / 2, 0.5)
        return result

    def sample(self, rng: Generator) -> Floats:
        return self.mean + self.scale * rng.standard_t(self.dof, self.mean.shape)
