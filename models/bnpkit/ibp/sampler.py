"""The IBP's sampler."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bnpkit.features.columns import require_feature_limit
from bnpkit.features.constants import DETECTION
from bnpkit.features.likelihoods import LinearGaussian
from bnpkit.features.sampler import FeatureSampler
from bnpkit.ibp.initialization import create_state, initialize_features
from bnpkit.ibp.moves.sweep import run_noise_moves, run_sweeps
from bnpkit.ibp.prediction import impute_entries, infer_features
from bnpkit.ibp.state import IBPState
from bnpkit.inference.protocol import Draw
from bnpkit.numerics import harmonic
from bnpkit.validation import Floats, require_array, require_choice

# The fraction of the warm-up that may use non-reversible column moves.
SEARCH_FRACTION = 0.5


class IBPSampler(FeatureSampler[IBPState]):
    """Collapsed or uncollapsed Gibbs sampling, without truncation. `IBP.sampler` describes the arguments."""

    def __init__(
        self, likelihood: object, x: ArrayLike, *, alpha: float | None, method: str | None, start: str | ArrayLike
    ) -> None:
        super().__init__(likelihood, x, start=start)
        is_conjugate = isinstance(likelihood, LinearGaussian)
        self.alpha, self.is_collapsed = alpha, is_conjugate
        if method is not None:
            self.is_collapsed = require_choice("method", method, ("collapsed", "uncollapsed")) == "collapsed"
        if self.is_collapsed and not is_conjugate:
            name = type(likelihood).__name__
            raise ValueError(f"method='collapsed' needs LinearGaussian, got {name}; leave method out")
        require_feature_limit(int((alpha or 0) * harmonic(self.row_count)))

    def start(self, rng: Generator) -> IBPState:
        initial = initialize_features(rng, self.data, self.alpha, self.start_option)
        return create_state(rng, initial, self.alpha, is_collapsed=self.is_collapsed)

    def draw(self, rng: Generator, state: IBPState) -> Draw:
        alpha = float(state.alpha[0])
        return self._build_draw(state, state.compute_log_prior() - (alpha if self.alpha is None else 0.0), alpha=alpha)

    def transform_rows(self, draw: Draw, x: ArrayLike) -> Floats:
        """Return the posterior probability of each feature of `draw` in each new row, as rows × features.

        The result for a row is deterministic, and does not depend on the other rows.

        Args:
            draw: A draw of this sampler.
            x: New rows in the data's units, with NaN for missing values.

        Raises:
            ValueError: If `x` has the wrong number of columns, or values that the likelihood cannot model.
        """
        return infer_features(self.likelihood, draw, self._require_new_rows(x))

    def impute_rows(self, draw: Draw, x: ArrayLike) -> Floats:
        """Return the new rows `x` with each NaN replaced by its posterior mean given `draw`. See `transform_rows`."""
        rows = self._require_new_rows(x)
        return impute_entries(self.likelihood, draw, rows, infer_features(self.likelihood, draw, rows))

    def _require_new_rows(self, x: ArrayLike) -> Floats:
        rows = require_array("x", x, ndim=2, missing=True)
        if rows.shape[1] != self.x.shape[1]:
            raise ValueError(f"x must have the data's {self.x.shape[1]} columns, got {rows.shape[1]}")
        return (
            self.likelihood.validate_data(rows)
            if self.likelihood.kind == DETECTION and not np.isnan(rows).all()
            else rows
        )

    def _run_sweeps(self, rng: Generator, state: IBPState, sweep_count: int, progress: float) -> None:
        run_sweeps(rng, state, sweep_count, is_searching=progress < SEARCH_FRACTION)

    def _run_noise_moves(self, rng: Generator, state: IBPState) -> None:
        if state.intercept_count and state.noise and state.noise.is_correlated:
            run_noise_moves(rng, state)
