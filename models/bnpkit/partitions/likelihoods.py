"""The likelihoods of partition models. Each cluster's own parameters are integrated out."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from bnpkit.validation import (
    Floats,
    require_all,
    require_array,
    require_choice,
    require_positive,
    to_float_array,
    validate_fields,
)

if TYPE_CHECKING:
    from bnpkit.inference.protocol import Prior
    from bnpkit.partitions.distances import DistancesLike
    from bnpkit.partitions.mixture.likelihood import BoundMixtureLikelihood

PerColumn = float | tuple[float, ...] | Floats


@dataclass(frozen=True)
class Gaussian:
    """Gaussian clusters. With no arguments, it suits raw data: it learns every parameter and each column's type.

    With full covariance, each cluster has its own mean and covariance matrix, drawn around a learned typical one.
    Constant, boolean, one-hot and few-valued columns are categorical. Very wide data get a low-rank covariance.

    With diagonal covariance, every column is continuous. In each cluster and column, the variance σ² is scaled inverse
    chi-squared with `dof` degrees of freedom about `scale`², and the mean is N(`mean`, σ²/`shrinkage`).

    Args:
        mean: A number or one for each column; learned for each column if None.
        scale: Likewise, and positive.
        shrinkage: Likewise, and positive.
        dof: A positive number; 4 if None.
        covariance: "full" or "diagonal". By default it is "diagonal" if any other argument is given, else "full".

    Raises:
        ValueError: If an argument is out of range, or another argument is combined with `covariance="full"`.
    """

    mean: PerColumn | None = None
    scale: PerColumn | None = None
    shrinkage: PerColumn | None = None
    dof: float | None = None
    covariance: Literal["full", "diagonal"] | None = None

    def __post_init__(self) -> None:
        validate_fields(
            self,
            mean=_require_per_column,
            scale=_require_positive_per_column,
            shrinkage=_require_bounded_per_column,
            dof=_require_bounded,
        )
        names = [name for name in ("mean", "scale", "shrinkage", "dof") if getattr(self, name) is not None]
        if self.covariance is None:
            object.__setattr__(self, "covariance", "diagonal" if names else "full")
        if require_choice("covariance", self.covariance, ("full", "diagonal")) == "full" and names:
            raise ValueError(f"{names[0]} applies only to covariance='diagonal'; with 'full', it is learned")


@dataclass(frozen=True)
class DirichletMultinomial:
    """Clusters of count vectors, each with its own proportions θ ~ Dirichlet(`concentration` × `base`).

    Args:
        concentration: A positive number. If it is None, `fit` learns it.
        base: A positive weight for each column; by default, the smoothed frequencies in the data.

    Raises:
        ValueError: If `concentration` or a weight is not positive.
    """

    concentration: float | None = None
    base: tuple[float, ...] | Floats | None = None

    def __post_init__(self) -> None:
        validate_fields(self, concentration=_require_bounded, base=_normalize_weights)


@dataclass(frozen=True)
class Words:
    """The language model: all rows of a cluster are one word, sampled from `base`. The data are word indices.

    Args:
        base: A positive weight for each word of the vocabulary; by default, uniform up to the largest index used.

    Raises:
        ValueError: If a weight is not positive.
    """

    base: tuple[float, ...] | Floats | None = None

    def __post_init__(self) -> None:
        validate_fields(self, base=_normalize_weights)

    def log_probs(self, prior: "Prior", words: ArrayLike, distances: "DistancesLike | None" = None) -> Floats:
        """Return the log probability of each word given the earlier ones. Their sum is the text's log-likelihood.

        Args:
            prior: A `CRP` or a `DDCRP`.
            words: The index of each word in the vocabulary.
            distances: For a `DDCRP`, sequential distances between the words.

        Raises:
            ValueError: If a parameter of `prior` is None.
        """
        options = {} if distances is None else {"distances": distances}
        sampler: Any = prior.sampler(self, words, **options)
        return np.asarray(sampler.compute_log_probabilities())


def bind_likelihood(likelihood: object, x: ArrayLike, *, has_distances: bool = False) -> "BoundMixtureLikelihood[Any]":
    """Validate `x` and bind `likelihood` to it, for a ddCRP if `has_distances` and otherwise for a CRP.

    Raises:
        TypeError: If `likelihood` is not a mixture likelihood.
        ValueError: If `x` is not valid data for `likelihood`.
    """
    if isinstance(likelihood, Gaussian) and likelihood.covariance == "full":
        from bnpkit.partitions.components.mixed import MixedLikelihood

        return MixedLikelihood(x, has_heavy_tails=has_distances)
    if isinstance(likelihood, Gaussian):
        from bnpkit.partitions.components.diagonal import DiagonalLikelihood

        return DiagonalLikelihood(
            x, mean=likelihood.mean, scale=likelihood.scale, shrinkage=likelihood.shrinkage, dof=likelihood.dof or 4.0
        )
    if isinstance(likelihood, DirichletMultinomial):
        from bnpkit.partitions.components.counts import CountLikelihood

        return CountLikelihood(x, concentration=likelihood.concentration, base=likelihood.base)
    raise TypeError(
        f"likelihood must be Gaussian, DirichletMultinomial or Words for a partition model, got {likelihood!r}"
    )


def _require_per_column(name: str, value: ArrayLike) -> PerColumn:
    values = require_array(name, value, ndim=(0, 1))
    return tuple(values.tolist()) if values.ndim else float(values)


def _require_positive_per_column(name: str, value: ArrayLike) -> PerColumn:
    for number in to_float_array(name, value).flat:
        require_positive(name, number)
    return _require_per_column(name, value)


def _require_bounded_per_column(name: str, value: ArrayLike) -> PerColumn:
    for number in to_float_array(name, value).flat:
        _require_bounded(name, number)
    return _require_per_column(name, value)


def _require_bounded(name: str, value: object) -> float:
    """Return `value`, if it is in the range that differences of log-gamma functions can resolve."""
    if not 1e-9 <= (number := require_positive(name, value)) <= 1e9:
        raise ValueError(f"{name} must lie between 1e-9 and 1e9, got {value}")
    return number


def _normalize_weights(name: str, value: ArrayLike) -> tuple[float, ...]:
    weights = require_array(name, value, ndim=1)
    require_all(name, weights, weights > 1e-30 * np.abs(weights).max(), "be positive")
    return tuple((weights / weights.sum()).tolist())
