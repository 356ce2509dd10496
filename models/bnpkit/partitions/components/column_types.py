"""Inference of which columns of a matrix are discrete."""

from dataclasses import dataclass

import numpy as np

from bnpkit.validation import Floats, Ints

# A column is discrete if it has at most MAX_LEVELS distinct values, with MIN_ROWS_PER_LEVEL rows for each on average.
MAX_LEVELS, MIN_ROWS_PER_LEVEL = 5, 5
MISSING, UNKNOWN = -1, -2


@dataclass(frozen=True)
class DiscreteVariable:
    """A column with few distinct values, or adjacent indicator columns of which exactly one is 1 in each row."""

    columns: slice
    values: Floats
    """Levels × columns: the entries that each level stands for."""

    def encode(self, x: Floats) -> Ints:
        """Return the level of each row of `x`: MISSING if an entry is NaN, and UNKNOWN if it matches no level."""
        block = x[:, self.columns]
        levels = block.argmax(axis=1) if block.shape[1] > 1 else np.abs(block - self.values.T).argmin(axis=1)
        # The tolerance is that of float32, to which data are often converted.
        is_known = np.isclose(block, self.values[levels], rtol=1e-6, atol=0).all(axis=1)
        return np.where(np.isnan(block).any(axis=1), MISSING, np.where(is_known, levels, UNKNOWN))


def find_discrete_variables(x: Floats) -> list[DiscreteVariable]:
    """Return the discrete variables among the columns of `x`, including constant columns and columns of 0 and 1."""
    is_missing = np.isnan(x)
    is_indicator = ((x == 0) | (x == 1) | is_missing).all(axis=0) & ~is_missing.all(axis=0)
    variables, start = [], 0
    while start < x.shape[1]:
        end = _find_one_hot_end(x, is_indicator, start)
        observed = x[~is_missing[:, start], start]
        if end - start > 1:
            variables.append(DiscreteVariable(slice(start, end), np.eye(end - start)))
        elif len(values := np.unique(observed)) <= max(
            1 + is_indicator[start], min(MAX_LEVELS, len(observed) // MIN_ROWS_PER_LEVEL)
        ):
            variables.append(DiscreteVariable(slice(start, end), values[:, None] if len(values) else np.zeros((1, 1))))
        start = end
    return variables


def _find_one_hot_end(x: Floats, is_indicator: np.typing.NDArray[np.bool_], start: int) -> int:
    """Return the end of the one-hot group of columns that begins at `start`, or `start` + 1 if there is none."""
    is_missing, total = np.isnan(x[:, start]), np.zeros(len(x))
    for column in range(start, x.shape[1]):
        total += x[:, column]
        if not is_indicator[column] or (np.isnan(x[:, column]) != is_missing).any() or (total > 1).any():
            break
        if (total[~is_missing] == 1).all():
            return column + 1
    return start + 1
