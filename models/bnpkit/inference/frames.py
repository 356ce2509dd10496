"""Conversion between pandas DataFrames and the float matrices that samplers take.

A numeric column is one column of the matrix. A categorical, string or boolean column with up to two categories is one
column of zeros and ones; with more, it is one indicator column for each category.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnpkit.validation import MAX_ABS_VALUE, Bools, Floats

MAX_CATEGORIES = 1000
# A text column with more categories than this, most of them used once, is an identifier or a misparsed number.
MAX_UNIQUE_CATEGORIES = 20
# The code of an unknown category in a column of zeros and ones.
UNKNOWN_CODE = 0.5

_NUMERIC_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_CATEGORICAL_KINDS = ("string", "boolean", "categorical")


@dataclass(frozen=True)
class FrameSchema:
    """The labels of a DataFrame, and the categories of each column."""

    index: Any
    columns: Any
    categories: tuple[Any, ...]
    """For each column, a pandas Index of its categories, or None if it is numeric."""

    @classmethod
    def from_frame(cls, frame: Any) -> "FrameSchema":
        """Infer the schema of `frame`.

        Raises:
            TypeError: If a column is neither numeric nor categorical.
            ValueError: If a column has too many categories.
        """
        return cls(frame.index, frame.columns, tuple(_infer_categories(name, column) for name, column in frame.items()))

    def iter_columns(self) -> Iterator[tuple[Any, Any, slice]]:
        """Yield each column's label, its categories, and its slice of the matrix's columns."""
        start = 0
        for name, categories in zip(self.columns, self.categories, strict=True):
            width = len(categories) if categories is not None and len(categories) > 2 else 1
            yield name, categories, slice(start, start + width)
            start += width

    def get_encoded_names(self) -> list[str]:
        """Return a name for each column of the matrix, such as `mass` or `island=Dream`."""
        names = []
        for name, categories, span in self.iter_columns():
            width = span.stop - span.start
            names += [str(name)] if categories is None else [f"{name}={value}" for value in categories[-width:]]
        return names

    def get_numeric_mask(self) -> Bools:
        """Return whether each column of the matrix is a numeric column of the frame."""
        return np.concatenate(
            [[categories is None] * (span.stop - span.start) for _, categories, span in self.iter_columns()]
        )

    def align_columns(self, frame: Any) -> Any:
        """Return `frame` with its columns in this schema's order.

        Raises:
            ValueError: If `frame` has other columns.
        """
        if frame.columns.equals(self.columns):
            return frame
        if not (self.columns.is_unique and frame.columns.is_unique and set(frame.columns) == set(self.columns)):
            raise ValueError(
                f"the columns must be those that were fitted, {list(self.columns)}; got {list(frame.columns)}"
            )
        return frame[self.columns]

    def encode(self, frame: Any) -> Floats:
        """Convert `frame` to a matrix, with NaN for missing values. An unknown category matches no known one.

        Raises:
            TypeError: If a numeric column of the schema is not numeric in `frame`.
            ValueError: If `frame` has other columns, or an infinite value.
        """
        frame, blocks = self.align_columns(frame), [np.empty((len(frame), 0))]
        for position, (name, categories, span) in enumerate(self.iter_columns()):
            column = frame.iloc[:, position]
            if categories is None:
                blocks.append(_encode_numbers(name, column)[:, None])
                continue
            codes = categories.astype(object).get_indexer(column.astype(object))[:, None]
            block = (
                codes == np.arange(len(categories))
                if span.stop - span.start > 1
                else np.where(codes < 0, UNKNOWN_CODE, codes)
            )
            blocks.append(np.where(column.isna().to_numpy()[:, None], np.nan, block))
        return np.hstack(blocks)

    def decode(self, values: Floats, index: Any = None) -> Any:
        """Convert expected `values` to a DataFrame with `index`. A category becomes the most probable one."""
        import pandas as pd

        columns = []
        for _, categories, span in self.iter_columns():
            block = values[:, span]
            if categories is None:
                columns.append(block[:, 0])
            else:
                codes = block.argmax(axis=1) if block.shape[1] > 1 else (block[:, 0] > 0.5) * (len(categories) - 1)
                columns.append(categories.take(codes).array)
        return pd.DataFrame(dict(enumerate(columns)), index=index).set_axis(self.columns, axis=1)

    def mask_zero_indicators(self, values: Floats) -> Floats:
        """Return `values` with NaN for the zeros of indicator columns, so that each cell of the frame is one entry."""
        masked = values.copy()
        for _, _, span in self.iter_columns():
            if span.stop - span.start > 1:
                block = masked[:, span]
                is_zero = block == 0
                is_unknown = is_zero.all(axis=1)
                block[is_zero] = np.nan
                block[is_unknown, 0] = UNKNOWN_CODE
        return masked


def is_frame(x: object) -> bool:
    """Return whether `x` is a pandas DataFrame or Series, without importing pandas."""
    return "pandas" in sys.modules and isinstance(x, sys.modules["pandas"].DataFrame | sys.modules["pandas"].Series)


def to_frame(x: Any) -> Any:
    """Return the DataFrame `x`, or the Series `x` as a DataFrame."""
    return x.to_frame() if x.ndim == 1 else x


def encode_data(x: Any) -> tuple[Any, FrameSchema | None]:
    """Return the matrix and the schema of a DataFrame or a Series. Other data are returned unchanged, with None."""
    if not is_frame(x):
        return x, None
    schema = FrameSchema.from_frame(to_frame(x))
    values = schema.encode(to_frame(x))
    return values[:, 0] if x.ndim == 1 and values.shape[1] == 1 else values, schema


def _infer_categories(name: object, column: Any) -> Any:
    import pandas as pd

    observed = column.dropna()
    kind = pd.api.types.infer_dtype(observed) if len(observed) else "empty"
    if kind in _NUMERIC_KINDS:
        return None
    if kind not in _CATEGORICAL_KINDS:
        raise TypeError(
            f"column {name!r} must hold numbers, booleans, strings or categories, got {kind} values; convert or drop it"
        )
    if kind == "boolean":
        return pd.Index([False, True])
    categories = pd.Index(observed.unique()).sort_values()
    if len(categories) > MAX_CATEGORIES or (
        kind == "string" and len(categories) > max(MAX_UNIQUE_CATEGORIES, len(observed) / 2)
    ):
        raise ValueError(
            f"column {name!r} has {len(categories):,} distinct values in {len(observed):,} rows, such as "
            f"{categories[0]!r}, which is too many categories; convert it to numbers, make it the index, or drop it"
        )
    return categories


def _encode_numbers(name: object, column: Any) -> Floats:
    try:
        values: Floats = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise TypeError(f"column {name!r} must hold numbers: {error}") from None
    if (is_invalid := np.abs(values) > MAX_ABS_VALUE).any():
        row = int(is_invalid.argmax())
        raise ValueError(
            f"column {name!r} must be finite and at most {MAX_ABS_VALUE:g} in size, "
            f"but row {column.index[row]!r} is {values[row]}"
        )
    return values
