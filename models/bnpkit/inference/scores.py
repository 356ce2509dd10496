"""Held-out prediction: masking entries, and scoring predictions of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bnpkit.inference.frames import is_frame
from bnpkit.inference.predictive import Predictive
from bnpkit.validation import Bools, Floats, Seed, create_rng, require_observations, require_probability


@dataclass(frozen=True)
class Score:
    """The quality of the predictions of `count` held-out entries.

    `rmse` is the error of the posterior mean. `log_likelihood` is the mean, over entries, of the log of each entry's
    posterior predictive density; higher is better.
    """

    rmse: float
    log_likelihood: float
    count: int


def hold_out(x: ArrayLike, fraction: float = 0.1, *, rng: Seed = None) -> Any:
    """Return a copy of `x` in which some observed entries, chosen at random, are missing.

    Args:
        x: An array, or a pandas DataFrame or Series, which keeps its type and labels.
        fraction: The fraction of the observed entries to mask. At least one is masked.
        rng: A seed or a NumPy Generator.

    Raises:
        ValueError: If `fraction` is not strictly between 0 and 1, or `x` has no observed entry.
    """
    frame: Any = x if is_frame(x) else None
    values = require_observations("x", x if frame is None else np.where(frame.isna(), np.nan, 0.0), ndim=(1, 2, 3))
    fraction = require_probability("fraction", fraction, zero=False, one=False)
    observed_indices = np.flatnonzero(~np.isnan(values))
    mask_count = max(1, round(fraction * observed_indices.size))
    values.flat[create_rng(rng).choice(observed_indices, mask_count, replace=False)] = np.nan
    return values if frame is None else frame.mask(np.isnan(values))


def score_predictives(predictives: Iterable[Predictive], truth: Floats, is_scored: Bools) -> Score:
    """Score the equally weighted mixture of `predictives` on the entries of `truth` where `is_scored` is true.

    Raises:
        ValueError: If `truth` does not have the shape of the predictions.
    """
    entry_count, draw_count = int(is_scored.sum()), 0
    total, log_total = np.zeros(entry_count), np.full(entry_count, -np.inf)
    for predictive in predictives:
        if predictive.mean.shape != truth.shape:
            raise ValueError(f"truth must have the predictions' shape {predictive.mean.shape}, got {truth.shape}")
        total += predictive.mean[is_scored]
        np.logaddexp(log_total, predictive.log_density(truth)[is_scored], out=log_total)
        draw_count += 1
    rmse = np.sqrt(np.mean((total / draw_count - truth[is_scored]) ** 2))
    return Score(float(rmse), float(log_total.mean() - np.log(draw_count)), entry_count)
