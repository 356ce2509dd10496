"""Building the `Draw` of a feature model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnpkit.inference.protocol import Draw
from bnpkit.validation import Floats, Ints


def order_by_usage(z: NDArray[Any]) -> Ints:
    """Return the indices of the features in `z` (features × rows), most used first. Ties keep their order."""
    return np.argsort(-z.sum(axis=1, dtype=np.int64), kind="stable")


def build_feature_draw(
    z: NDArray[np.uint8],
    weights: Floats,
    *,
    log_joint: float,
    order: Ints | None = None,
    row_index: Ints | None = None,
    **parts: Any,
) -> Draw:
    """Build a draw with `z`, `weights` and `n_features`, copying both arrays.

    Args:
        z: The zeros and ones of the sampler's state, features × rows.
        weights: Features × columns.
        log_joint: The log joint density, up to a constant.
        order: The indices of the features to include; by default `order_by_usage(z)`.
        row_index: The state's row for each row of the data, in the data's shape; by default the identity.
        parts: Further attributes of the draw.
    """
    order = order_by_usage(z) if order is None else order
    sorted_z = z[order].view(np.bool_).T
    return Draw(
        log_joint=log_joint,
        z=sorted_z if row_index is None else sorted_z[row_index],
        weights=weights[order],
        n_features=int(np.count_nonzero(sorted_z.any(axis=0))),
        **parts,
    )
