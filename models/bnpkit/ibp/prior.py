"""The Indian buffet process (Griffiths and Ghahramani 2011), by three constructions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bnpkit import validation
from bnpkit.ibp import closed_forms, simulation
from bnpkit.numerics import harmonic
from bnpkit.validation import Bools, Floats, Ints, Seed, create_rng, require_choice, require_integer

if TYPE_CHECKING:
    from bnpkit.ibp.sampler import IBPSampler

CONSTRUCTIONS = ("buffet", "sticks", "finite")
# The default truncation is within this total-variation distance of the IBP.
TRUNCATION_ERROR = 1e-6


@dataclass(frozen=True)
class IBP:
    """A prior over binary matrices with unboundedly many columns, in which a row has Poisson(`alpha`) features.

    If `alpha` is left out, `fit` learns it under a Gamma(1, 1) prior.

    The methods share these arguments. Each raises ValueError if an argument is out of range or `alpha` was left out.

    Args:
        n: The number of rows.
        draws: The number of independent matrices.
        rng: A seed or a NumPy Generator.
        construction: "buffet" (exact), "sticks" (the `truncation` longest sticks of Teh, Görür and Ghahramani 2007)
            or "finite" (`truncation` columns, each with a Beta(alpha/truncation, 1) probability).
        truncation: The number of columns; by default `self.truncation(n)`.
    """

    alpha: float | None = None

    def __post_init__(self) -> None:
        validation.validate_fields(self, alpha=validation.require_positive)

    def sample(
        self,
        n: int,
        rng: Seed = None,
        *,
        size: int | None = None,
        construction: str = "buffet",
        truncation: int | None = None,
    ) -> Bools:
        """Sample an n × K matrix of the occupied columns, in order of first appearance.

        With `size`, sample that many matrices, padded with empty columns to the widest: size × n × K.
        """
        n, draw_count = require_integer("n", n), 1 if size is None else require_integer("size", size)
        column_count = self._resolve_truncation(n, construction, truncation)
        z = simulation.sample_matrices(create_rng(rng), self._alpha, n, draw_count, construction, column_count)
        return z[0] if size is None else z

    def column_counts(
        self, n: int, draws: int, rng: Seed = None, *, construction: str = "buffet", truncation: int | None = None
    ) -> Ints:
        """Sample the numbers of columns with 1, 2, …, n ones, as draws × n."""
        n, draws = require_integer("n", n), require_integer("draws", draws)
        counts = np.zeros((draws, n), dtype=np.int64)
        for draw_indices, sizes in self._iter_column_sizes(n, draws, rng, construction, truncation):
            np.add.at(counts, (draw_indices, sizes - 1), 1)
        return counts

    def count_features(
        self, n: int, draws: int, rng: Seed = None, *, construction: str = "buffet", truncation: int | None = None
    ) -> Ints:
        """Sample the number of occupied columns in each of `draws` matrices."""
        n, draws = require_integer("n", n), require_integer("draws", draws)
        counts = np.zeros(draws, dtype=np.int64)
        for draw_indices, _ in self._iter_column_sizes(n, draws, rng, construction, truncation):
            np.add.at(counts, draw_indices, 1)
        return counts

    def expected_features(self, n: int, *, construction: str = "buffet", truncation: int | None = None) -> float:
        """Return the expected number of occupied columns. For the buffet the number is Poisson(alpha·H_n)."""
        n, alpha = require_integer("n", n), self._alpha
        column_count = self._resolve_truncation(n, construction, truncation)
        if construction == "buffet":
            return float(alpha * harmonic(n))
        if construction == "finite":
            return column_count * closed_forms.compute_occupied_probability(n, alpha / column_count)
        return closed_forms.compute_expected_occupied_sticks(alpha, n, column_count)

    def expected_column_counts(self, n: int) -> Floats:
        """Return alpha/m, the mean of the independent Poisson number of columns with m = 1, …, n ones."""
        return self._alpha / np.arange(1.0, require_integer("n", n) + 1)

    def log_prob(self, z: ArrayLike) -> float:
        """Return the log probability of all matrices that equal `z` up to column order and empty columns."""
        z = validation.require_binary_matrix("z", z)
        require_integer("the number of rows in z", len(z))
        z = z[:, z.any(axis=0)]
        multiplicities = np.unique(z, axis=1, return_counts=True)[1] if z.size else ()
        log_density = closed_forms.compute_log_density(self._alpha, len(z), z.sum(axis=0))
        return log_density - sum(math.lgamma(count + 1) for count in multiplicities)

    def truncation(self, n: int, error: float = TRUNCATION_ERROR, *, construction: str = "sticks") -> int:
        """Return a number of columns that brings n rows within total-variation distance `error` of the IBP.

        The rows have n·alpha·(alpha/(1 + alpha))^K ones beyond stick K, on average. The finite model is within
        λ(λ + 1)/K, where λ = alpha·H_n: λ/K for binomial against Poisson counts, and λ²/K for their missing mass.
        """
        n, alpha = require_integer("n", n), self._alpha
        error = validation.require_probability("error", error, zero=False, one=False)
        if require_choice("construction", construction, CONSTRUCTIONS[1:]) == "sticks":
            return closed_forms.compute_required_stick_count(alpha, n, error)
        mean = float(alpha * harmonic(n))
        return math.ceil(mean * (mean + 1) / error)

    def sampler(
        self, likelihood: object, x: ArrayLike, *, method: str | None = None, start: str | ArrayLike = "search"
    ) -> "IBPSampler":
        """Create the sampler that `fit` runs.

        Args:
            likelihood: A feature likelihood.
            x: Rows × dimensions, with NaN for missing values.
            method: "collapsed" (the default for `LinearGaussian`, and only for it) or "uncollapsed".
            start: "search" (the best of several short runs on growing subsets of the rows), "prior", or a matrix Z.

        Raises:
            TypeError: If `likelihood` is not a feature likelihood.
            ValueError: If `x` or an option is invalid.
        """
        from bnpkit.ibp.sampler import IBPSampler  # deferred because it imports numba

        return IBPSampler(likelihood, x, alpha=self.alpha, method=method, start=start)

    @property
    def _alpha(self) -> float:
        return validation.require_value("alpha", self.alpha)

    def _resolve_truncation(self, n: int, construction: str, truncation: int | None) -> int:
        if require_choice("construction", construction, CONSTRUCTIONS) == "buffet":
            if truncation is not None:
                raise ValueError("truncation needs construction='sticks' or 'finite'; the buffet is exact")
            return 0
        if truncation is None:
            return self.truncation(n, construction=construction)
        return require_integer("truncation", truncation)

    def _iter_column_sizes(
        self, n: int, draws: int, rng: Seed, construction: str, truncation: int | None
    ) -> Iterator[tuple[Ints, Ints]]:
        column_count = self._resolve_truncation(n, construction, truncation)
        return simulation.iter_column_sizes(create_rng(rng), self._alpha, n, draws, construction, column_count)
