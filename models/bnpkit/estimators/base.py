"""What the estimators share: their sampling parameters, and the validation of their input."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from bnpkit.inference.driver import fit
from bnpkit.inference.protocol import Prior
from bnpkit.validation import Floats, require_integer


class PosteriorEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator that samples a posterior with `bnpkit.fit`.

    Args:
        alpha: The concentration of the prior; learned if None.
        sweeps: A fixed length for each chain. By default the chains run until they converge.
        max_sweeps: The limit on each chain's length if `sweeps` is None; by default set by the model.
        chains: The number of independent chains.
        threads: By default one for each chain, up to the number of cores. It does not change the result.
        max_draws: How many draws a prediction averages over, at most.
        progress: Whether to show a progress bar; by default, in a terminal or a notebook.
        random_state: An integer seed, a NumPy RandomState or Generator, or None.

    Attributes:
        posterior_: The `bnpkit.Posterior`.
        converged_: Whether its chains converged.
    """

    def __init__(
        self,
        alpha: float | None = None,
        *,
        sweeps: int | None = None,
        max_sweeps: int | None = None,
        chains: int = 4,
        threads: int | None = None,
        max_draws: int = 100,
        progress: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.sweeps = sweeps
        self.max_sweeps = max_sweeps
        self.chains = chains
        self.threads = threads
        self.max_draws = max_draws
        self.progress = progress
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _create_rng(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.Generator):
            return self.random_state
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1, size=4))

    def _fit_posterior(self, prior: Prior, likelihood: object, x: Any) -> None:
        require_integer("max_draws", self.max_draws)
        options = {name: getattr(self, name) for name in ("sweeps", "max_sweeps", "chains", "threads", "progress")}
        x = self._validate_input(x, reset=True, is_frame=isinstance(x, pd.DataFrame))
        self.posterior_ = fit(prior, likelihood, x, rng=self._create_rng(), **options)
        self.converged_ = self.posterior_.converged

    def _validate_input(self, x: Any, *, reset: bool, is_frame: bool) -> Any:
        return validate_data(
            self, x, reset=reset, skip_check_array=is_frame, dtype=np.float64, ensure_all_finite="allow-nan"
        )

    def _encode_input(self, x: Any) -> Floats:
        """Validate new rows `x`, and return them as the matrix that the fitted sampler takes."""
        check_is_fitted(self)
        schema = self.posterior_.schema
        is_frame = schema is not None and (isinstance(x, pd.DataFrame) or self._has_categories())
        x = self._validate_input(x, reset=False, is_frame=is_frame)
        if schema is None or not is_frame:
            return np.ascontiguousarray(x)
        return schema.encode(pd.DataFrame(x).set_axis(schema.columns, axis=1))

    def _has_categories(self) -> bool:
        return self.posterior_.schema is not None and not self.posterior_.schema.get_numeric_mask().all()
