"""The dependent Indian buffet process (Williamson, Orbanz and Ghahramani 2010)."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Literal, get_args, overload

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bnpkit import validation
from bnpkit.dependent import closed_forms, kernels, simulation
from bnpkit.dependent.design import Design, create_design, require_covariate_matrix
from bnpkit.dependent.kernels import Kernel, SquaredExponential
from bnpkit.ibp.simulation import MAX_ENTRIES
from bnpkit.validation import Bools, Floats, Ints, Seed

if TYPE_CHECKING:
    from bnpkit.dependent.sampler import DependentSampler

Regime = Literal["hierarchical", "exchangeable", "collapsed"]


@dataclass(frozen=True)
class DependentIBP:
    """A binary matrix Z(t) for each covariate value t, in which item n has feature k when h_nk(t) is below a threshold.

    h_nk is a process g_k that all items share, plus one of the item's own with variance 1. The threshold is set so that
    the feature's probability is its stick b_k at every t.

    Args:
        alpha: The mean number of features in a row.
        regime: "hierarchical" has both processes. In "exchangeable" an item's own part is white noise, so items need
            not be followed from one t to the next. "collapsed" has no shared process.
        shared_variance: The variance of g_k, as a multiple of an item's own.
        kernel: The correlation over t of both processes. Where length scales are learned, each has its own.
        item_kernel: Replaces `kernel` for the items' own processes.
        nugget: The fraction of an item's own variance that is white noise. `fit` needs at least 1e-4.

    The methods take `rows`, the number of items; `draws`, the number of independent matrices; and `rng`, a seed or a
    NumPy Generator. They raise ValueError if an argument is out of range or a parameter was left out.
    """

    alpha: float | None = None
    regime: Regime = "exchangeable"
    _: KW_ONLY
    shared_variance: float | None = None
    kernel: Kernel = SquaredExponential()  # noqa: RUF009
    item_kernel: Kernel | None = None
    nugget: float = 0.01

    def __post_init__(self) -> None:
        validation.require_choice("regime", self.regime, get_args(Regime))
        validation.validate_fields(
            self, alpha=validation.require_positive, shared_variance=validation.require_non_negative
        )
        object.__setattr__(self, "nugget", validation.require_probability("nugget", self.nugget))
        for name, kernel in (("kernel", self.kernel), ("item_kernel", self.own_kernel)):
            if not isinstance(kernel, Kernel):
                raise TypeError(f"{name} must be SquaredExponential(…) or Matern(…), got {kernel!r}")
        if self.regime == "exchangeable" and self.item_kernel is not None:
            raise ValueError("item_kernel has no use in the exchangeable regime; choose regime='hierarchical'")
        if self.regime == "collapsed":
            if self.shared_variance:
                raise ValueError(f"shared_variance must be 0 in the collapsed regime, got {self.shared_variance}")
            object.__setattr__(self, "shared_variance", 0.0)

    @property
    def own_kernel(self) -> Kernel:
        """The kernel of each item's own process."""
        return self.kernel if self.item_kernel is None else self.item_kernel

    @property
    def white_variance(self) -> float:
        """The part of an item's own variance that is independent from one row to the next."""
        return 1.0 if self.regime == "exchangeable" else self.nugget

    @overload
    def sample(self, rows: int, covariates: ArrayLike, rng: Seed = None) -> Bools: ...
    @overload
    def sample(self, rows: Sequence[int], covariates: ArrayLike, rng: Seed = None) -> list[Bools]: ...
    def sample(self, rows: int | Sequence[int], covariates: ArrayLike, rng: Seed = None) -> Bools | list[Bools]:
        """Sample covariates × rows × K exactly: the features that appear anywhere, longest stick first.

        In the exchangeable regime `rows` may give a number for each covariate value. The result is then a list of
        matrices with the same columns.
        """
        alpha, generator = validation.require_value("alpha", self.alpha), validation.create_rng(rng)
        sizes, design = self._create_grid(rows, covariates)
        entry_count = int(sizes.sum())
        _require_entry_limit("alpha × rows × covariates", alpha * entry_count * (1 + math.log(entry_count)))
        sticks = [generator.random() ** (1 / alpha)]
        while sticks[-1] * entry_count > 1 or len(sticks) < self._count_distinct_scales():
            sticks.append(sticks[-1] * generator.random() ** (1 / alpha))
        rare_sticks = np.sort(generator.uniform(0, sticks[-1], generator.poisson(alpha * entry_count * sticks[-1])))[
            ::-1
        ].copy()
        parts = [self._sample_columns(generator, np.array([b]), design, k) for k, b in enumerate(sticks)]
        z = np.vstack([*parts, self._sample_columns(generator, rare_sticks, design, len(sticks), is_thinned=True)])
        matrices = np.split(np.ascontiguousarray(z[z.any(axis=1)].T), np.cumsum(sizes)[:-1])
        return matrices if np.ndim(rows) else np.stack(matrices)

    def sample_columns(
        self, sticks: ArrayLike, rows: int, covariates: ArrayLike, rng: Seed = None, *, feature: int = 0
    ) -> Bools:
        """Sample sticks × covariates × rows: an independent column per stick, with the length scales of `feature`."""
        values = validation.require_array("sticks", sticks, ndim=1)
        validation.require_all("sticks", values, (values >= 0) & (values <= 1), "lie in [0, 1]")
        sizes, design = self._create_grid(validation.require_integer("rows", rows), covariates)
        _require_entry_limit("sticks × rows × covariates", values.size * int(sizes.sum()))
        z = self._sample_columns(
            validation.create_rng(rng), values, design, validation.require_integer("feature", feature, minimum=0)
        )
        return z.reshape(values.size, sizes.size, rows)

    def count_features(self, rows: int, draws: int, rng: Seed = None) -> Ints:
        """Sample the number of occupied columns of Z(t), at any one t, in each of `draws` matrices."""
        return self._sample_column_counts(rows, draws, 1, rng)[:, 0]

    def column_counts(self, rows: int, draws: int, rng: Seed = None) -> Ints:
        """Sample draws × rows: the numbers of columns of Z(t), at any one t, with 1, 2, …, `rows` ones."""
        return self._sample_column_counts(rows, draws, rows, rng)

    def expected_features(self, rows: int) -> float:
        """Return the Poisson mean of the number of occupied columns of Z(t)."""
        return float(
            self._compute_expected_columns(np.ones(1), validation.require_integer("rows", rows, maximum=10**15))[0]
        )

    def expected_column_counts(self, rows: int) -> Floats:
        """Return the means of the independent Poisson numbers of columns of Z(t) with 1, 2, …, `rows` ones."""
        rows = validation.require_integer("rows", rows, maximum=2000)
        return -np.diff(self._compute_expected_columns(np.arange(1.0, rows + 1), rows), append=0.0)

    def correlation(self, distance: ArrayLike, *, same_item: bool = True, feature: int = 0) -> Floats:
        """Return the correlation of the Gaussians of two entries of a column whose covariates are `distance` apart."""
        shared, covariance = self._require_shared_variance(), np.zeros(np.shape(distance))
        if shared:
            covariance += shared * kernels.compute_correlations(self.kernel, distance, feature=feature)
        if same_item and self.white_variance < 1:
            covariance += (1 - self.white_variance) * kernels.compute_correlations(
                self.own_kernel, distance, feature=feature
            )
        return covariance / (1 + shared)

    keep_probability = staticmethod(closed_forms.keep_probability)

    def sampler(
        self,
        likelihood: object,
        x: ArrayLike,
        *,
        covariates: ArrayLike | None = None,
        items: ArrayLike | None = None,
        truncation: int | None = None,
        typical_length: float | None = None,
        start: str | ArrayLike = "search",
    ) -> "DependentSampler":
        """Create the sampler that `fit` runs.

        Args:
            x: Rows × dimensions, or covariates × items × dimensions.
            covariates: A number or vector for each entry along the first axis of `x`.
            items: Where `x` is a matrix, the label of each row's item. By default all the rows follow one item.
            truncation: The number of sticks. By default, enough that the prior uses a later one with probability at
                most 0.01; where `alpha` is learned, the bound holds for `alpha` up to 5.
            typical_length: The prior median of learned length scales; by default a fifth of the covariates' range.
            start: The initial Z, as for the IBP.

        Raises:
            TypeError: If `covariates` is missing, or `likelihood` is not a feature likelihood.
            ValueError: If `x` or an option is invalid.
        """
        from bnpkit.dependent.sampler import DependentSampler

        return DependentSampler(
            likelihood,
            x,
            alpha=self.alpha,
            is_exchangeable=self.regime == "exchangeable",
            shared_variance=self.shared_variance,
            white_variance=self.white_variance,
            kernels=(self.kernel, self.own_kernel),
            covariates=covariates,
            items=items,
            truncation=truncation,
            typical_length=typical_length,
            start=start,
        )

    def _require_shared_variance(self) -> float:
        return validation.require_value("shared_variance", self.shared_variance)

    def _count_distinct_scales(self) -> int:
        """Return the number of features after which all have the same length scales."""
        return max(
            len(k.length_scale) if isinstance(k.length_scale, tuple) else 1 for k in (self.kernel, self.own_kernel)
        )

    def _create_grid(self, rows: int | Sequence[int], covariates: ArrayLike) -> tuple[Ints, Design]:
        values = require_covariate_matrix(covariates)
        if np.ndim(rows) and self.regime != "exchangeable":
            raise ValueError(f"rows must be one number in the {self.regime} regime, which follows each item over t")
        if np.ndim(rows) and np.shape(rows) != (len(values),):
            raise ValueError(f"rows must be a number, or one for each of the {len(values)} covariates; got {rows!r}")
        min_rows = 0 if np.ndim(rows) else 1
        sizes = np.array(
            [
                validation.require_integer("rows", n, minimum=min_rows)
                for n in np.broadcast_to(rows, len(values)).tolist()
            ]
        )
        validation.require_integer("rows × covariates", int(sizes.sum()), maximum=MAX_ENTRIES // 100)
        return sizes, create_design(np.repeat(values, sizes, axis=0), np.concatenate([np.arange(n) for n in sizes]))

    def _sample_columns(
        self, rng: Generator, sticks: Floats, design: Design, feature: int, *, is_thinned: bool = False
    ) -> Bools:
        shared, white = self._require_shared_variance(), self.white_variance
        bases = (
            _compute_basis(self.kernel, shared, design, feature),
            _compute_basis(self.own_kernel, 1 - white, design, feature),
        )
        return simulation.sample_columns(rng, sticks, *bases, math.sqrt(white), 1 + shared, design.starts, is_thinned)[
            :, design.sorted_indices
        ]

    def _sample_column_counts(self, rows: int, draws: int, bin_count: int, rng: Seed) -> Ints:
        rows = validation.require_integer("rows", rows, maximum=MAX_ENTRIES)
        draws = validation.require_integer("draws", draws)
        _require_entry_limit("draws × rows", draws * bin_count)
        alpha = validation.require_value("alpha", self.alpha)
        _require_entry_limit("alpha", alpha * bin_count * (1 + math.log(rows)))
        counts = np.zeros((draws, bin_count), dtype=np.int64)
        simulation.sample_column_counts(
            validation.create_rng(rng), alpha, self._require_shared_variance(), rows, counts
        )
        return counts

    def _compute_expected_columns(self, ones: Floats, rows: int) -> Floats:
        return validation.require_value("alpha", self.alpha) * closed_forms.compute_expected_columns(
            ones, rows, self._require_shared_variance()
        )


def _compute_basis(kernel: Kernel, variance: float, design: Design, feature: int) -> Floats:
    if variance == 0 or len(design.points) == 1:  # so that a length scale is asked for only where it matters
        return np.full((int(variance > 0), len(design.point_indices)), math.sqrt(variance))
    root = kernels.square_root(design.points, kernel.nu, kernel.get_length_scales(feature + 1)[-1])
    return math.sqrt(variance) * root.take(design.point_indices, axis=1)


def _require_entry_limit(name: str, entry_count: float) -> None:
    if entry_count > MAX_ENTRIES:
        raise ValueError(
            f"{name} is too large: the draw would take about {entry_count:.1e} entries, above {MAX_ENTRIES:.0e}"
        )
