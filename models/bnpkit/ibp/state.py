"""The state of one chain of the IBP's samplers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnpkit.features.cell_state import CellState
from bnpkit.features.columns import create_columns, get_active_columns, require_feature_limit
from bnpkit.features.linalg import Bits
from bnpkit.features.state import FeatureState
from bnpkit.ibp.closed_forms import compute_log_density
from bnpkit.jit import pass_by_reference
from bnpkit.numerics import harmonic
from bnpkit.validation import Floats, Ints

# The maximum number of other columns that one column move changes.
MAX_PARTNERS = 3


@pass_by_reference
class CollapsedStatistics(NamedTuple):
    """The collapsed sampler's sufficient statistics. During a scan, the columns' weights are their posterior mean."""

    intercept_count: int  # 1 if the first column is an intercept, which is all ones and which no move changes
    observed_counts: Floats  # the number of observed values in each row
    gram: Floats  # ZᵀWZ, where W is the diagonal matrix of row precisions
    cross: Floats  # ZᵀWX
    lower: Floats  # the Cholesky factor of ZᵀWZ + ridge·I
    inverse: Floats  # (ZᵀWZ + ridge·I)⁻¹
    feature_scratch: Floats  # 2 × capacity
    dimension_scratch: Floats  # 2 × dimensions


@pass_by_reference
class Proposal(NamedTuple):
    """Scratch space for a column move."""

    allows_complement: bool  # whether a move may replace a column by its complement
    partners: Ints
    saved_cross: Floats  # the partners' and the pivot's rows of ZᵀWX
    pattern_counts: Floats  # for each pattern of the partners, the numbers of rows in which the pivot is 0 and 1


class IBPState(FeatureState):
    """Z, its weights and alpha.

    Args:
        z: Features × rows, with no empty feature.
        alpha: The fixed value of alpha, or None to learn it.
        is_collapsed: Whether to allocate the statistics of the collapsed sampler.
        intercept_count: 1 if the first row of `z` is an intercept, which only the collapsed sampler supports.
        allows_complement: Whether a move may replace a column by its complement.
    """

    def __init__(
        self,
        cells: CellState,
        z: NDArray[Any],
        weights: Floats,
        alpha: float | None,
        *,
        is_collapsed: bool,
        intercept_count: int = 0,
        allows_complement: bool = True,
    ) -> None:
        self.cells, self.columns, self.is_collapsed = cells, create_columns(z, weights), is_collapsed
        self.intercept_count = intercept_count
        self.harmonic_number = harmonic(z.shape[1]) if alpha is None else 0.0  # 0 marks a fixed alpha
        self.alpha = np.array([(1 + len(z) - intercept_count) / (1 + self.harmonic_number) if alpha is None else alpha])
        np.matmul(z.T, weights, out=cells.mean)
        if is_collapsed:
            self.statistics = self._create_statistics()
            self.proposal = Proposal(
                allows_complement=allows_complement,
                partners=np.zeros(MAX_PARTNERS + 1, dtype=np.int64),
                saved_cross=np.zeros((MAX_PARTNERS + 1, cells.x.shape[1])),
                pattern_counts=np.zeros((2**MAX_PARTNERS, 2)),
            )

    def get_features(self) -> tuple[Bits, Floats]:
        return get_active_columns(self.columns)

    def compute_log_prior(self) -> float:
        """Return log p(Z | alpha)."""
        sizes = self.columns.sizes[self.intercept_count : self.columns.used[0]]
        return compute_log_density(float(self.alpha[0]), len(self.cells.x), sizes)

    def grow_capacity(self) -> None:
        """Reallocate the arrays with spare columns. Raise ValueError if there are too many features."""
        require_feature_limit(self.columns.used[0])
        self.columns = create_columns(*self.get_features())
        if self.is_collapsed:
            self.statistics = self._create_statistics()

    def _create_statistics(self) -> CollapsedStatistics:
        capacity, dimension_count = self.columns.weights.shape
        gram, lower, inverse = np.zeros((3, capacity, capacity))
        return CollapsedStatistics(
            intercept_count=self.intercept_count,
            observed_counts=self.cells.observed.sum(axis=1) - np.diff(self.cells.direction_starts),
            gram=gram,
            cross=np.zeros((capacity, dimension_count)),
            lower=lower,
            inverse=inverse,
            feature_scratch=np.zeros((2, capacity)),
            dimension_scratch=np.zeros((2, dimension_count)),
        )
