"""Closed forms of the Chinese restaurant process."""

import math

import numpy as np

from bnpkit.validation import Ints


def compute_log_ewens(sizes: Ints, alpha: float) -> float:
    """Return the log probability, under CRP(`alpha`), of one partition whose clusters have these `sizes`."""
    log_normalizer = np.log(alpha + np.arange(sizes.sum())).sum()
    return float(len(sizes) * math.log(alpha) + sum(map(math.lgamma, sizes.tolist())) - log_normalizer)
