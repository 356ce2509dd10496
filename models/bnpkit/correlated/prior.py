"""Correlated feature priors (Doshi-Velez and Ghahramani 2009, UAI), and one with inhibition.

Rows belong to categories (C), categories carry features (M ~ IBP(alpha_m)), and Z = f(C·M). A parameter that is left
out is learned by `fit`.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bnpkit import validation
from bnpkit.correlated import laws
from bnpkit.correlated.simulation import (
    Layers,
    Parameters,
    compute_expected_categories,
    estimate_entry_count,
    sample_layer_batch,
)
from bnpkit.numerics import harmonic
from bnpkit.validation import (
    Bools,
    Ints,
    Seed,
    create_rng,
    require_integer,
    require_positive,
    require_value,
    validate_fields,
)

if TYPE_CHECKING:
    from bnpkit.correlated.sampler import CorrelatedSampler

_ENTRIES_PER_BATCH = 2**20


@dataclass(frozen=True)
class CategoryPrior:
    """The base class of the four priors. On its own it describes the IBP-IBP.

    The methods take `n`, the number of rows; `draws`, the number of independent matrices; and `rng`, a seed or a NumPy
    Generator. They raise ValueError if an argument is out of range or a parameter was left out.
    """

    alpha_c: float | None = None
    alpha_m: float | None = None

    is_exclusive: ClassVar[bool] = False

    def __post_init__(self) -> None:
        validate_fields(self, alpha_c=require_positive, alpha_m=require_positive)

    def sample(self, n: int, rng: Seed = None) -> Bools:
        """Sample an n × K matrix of the occupied columns."""
        z = self.sample_layers(n, rng).z
        return z[:, z.any(axis=0)]

    def sample_layers(self, n: int, rng: Seed = None) -> Layers:
        """Sample the occupied categories of n rows, the features that those carry, and Z."""
        categories, links, z = sample_layer_batch(
            create_rng(rng), self._require_parameters(), require_integer("n", n), 1
        )
        return Layers(categories[0], links[0], z[0])

    def count_features(
        self, n: int, draws: int, rng: Seed = None, *, truncation: int | None = None, leak: float = 0.0
    ) -> Ints:
        """Sample the number of occupied columns in each of `draws` matrices of n rows.

        With `truncation`, M is the finite beta–Bernoulli model with that many columns, and the link may also turn on
        any entry with probability `leak`. With a leak, the count grows with the truncation and has no limit.
        """
        n, draws, rng = require_integer("n", n), require_integer("draws", draws), create_rng(rng)
        columns = None if truncation is None else require_integer("truncation", truncation)
        if validation.require_probability("leak", leak) and columns is None:
            raise ValueError("leak needs a truncation: with unboundedly many columns, infinitely many would be on")
        parameters = self._require_parameters()
        batch_size = max(1, int(_ENTRIES_PER_BATCH / estimate_entry_count(parameters, n, columns)))
        sizes = np.diff([*range(0, draws, batch_size), draws]).tolist()
        batches = (sample_layer_batch(rng, parameters, n, size, columns, leak) for size in sizes)
        return np.concatenate([batch.z.any(axis=1).sum(axis=1) for batch in batches])

    def expected_categories(self, n: int) -> float:
        """Return the expected number of occupied categories."""
        return compute_expected_categories(self.is_exclusive, self._require_value("alpha_c"), require_integer("n", n))

    def feature_bound(self, n: int) -> float:
        """Return alpha_m·H(E[categories]), which bounds the expected number of features by Jensen's inequality."""
        return self._require_value("alpha_m") * float(harmonic(self.expected_categories(n)))

    def sampler(self, likelihood: object, x: ArrayLike, *, start: str | ArrayLike = "search") -> CorrelatedSampler:
        """Create the sampler that `fit` runs. The arguments and errors are those of `IBP.sampler`."""
        from bnpkit.correlated.sampler import CorrelatedSampler

        parameters = {field.name: getattr(self, field.name) for field in fields(self)}
        return CorrelatedSampler(likelihood, x, parameters=parameters, is_exclusive=self.is_exclusive, start=start)

    def _require_parameters(self) -> Parameters:
        return Parameters(self.is_exclusive, *map(self._require_value, ("alpha_c", "alpha_m", "q", "veto")))

    def _require_value(self, name: str) -> float:
        """Return the parameter `name`. `q` and `veto` are 0 in the models that lack them."""
        return float(require_value(name, getattr(self, name, 0.0)))


@dataclass(frozen=True)
class DPIBP(CategoryPrior):
    """Each row is in one category, drawn from a CRP(alpha_c), and holds exactly that category's features."""

    is_exclusive: ClassVar[bool] = True

    def expected_features(self, n: int) -> float:
        """Return the expected number of occupied columns, alpha_m·E[H of the number of categories]."""
        return self._require_value("alpha_m") * laws.compute_expected_crp_harmonic(
            self._require_value("alpha_c"), require_integer("n", n)
        )


@dataclass(frozen=True)
class IBPIBP(CategoryPrior):
    """Rows take categories from an IBP(alpha_c), and hold every feature that any of their categories carries."""

    def expected_features(self, n: int) -> float:
        """Return the expected number of occupied columns, alpha_m·E[H of a Poisson(alpha_c·H_n) count]."""
        return self._require_value("alpha_m") * laws.compute_expected_poisson_harmonic(self.expected_categories(n))


@dataclass(frozen=True)
class NoisyOrIBP(CategoryPrior):
    """As `IBPIBP`, but each category fails to pass a feature to a row with probability `q` (uniform if learned)."""

    q: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_fields(self, q=partial(validation.require_probability, one=False))

    def expected_features(self, n: int) -> float:
        """As for `IBPIBP`, with a category of m rows counting only with probability 1 − q^m."""
        sizes = np.arange(1, require_integer("n", n) + 1)
        effective_category_count = (
            self._require_value("alpha_c") * ((1 - self._require_value("q") ** sizes) / sizes).sum()
        )
        return self._require_value("alpha_m") * laws.compute_expected_poisson_harmonic(effective_category_count)


@dataclass(frozen=True)
class InhibitoryIBP(CategoryPrior):
    """As `IBPIBP`, but a category vetoes each feature that it does not carry with probability `veto`.

    A row holds a feature if one of its categories carries it and none vetoes it. A veto can only remove a feature that
    is on, so the number of features stays finite. If learned, `veto` is Beta(1, 9) a priori.
    """

    veto: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_fields(self, veto=partial(validation.require_probability, one=False))

    def expected_in_row(self) -> float:
        """Return the expected number of features in one row."""
        return self._require_value("alpha_m") * laws.compute_unvetoed_rate(
            self._require_value("alpha_c"), self._require_value("veto")
        )
