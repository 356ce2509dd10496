"""Conversion between a `FrameSchema` and the plain values that a saved posterior holds."""

from typing import Any

import numpy as np

from bnpkit.inference.frames import FrameSchema


def serialize_schema(schema: FrameSchema) -> list[Any]:
    """Convert `schema` to nested lists of numbers, strings and arrays."""
    return [_encode_index(index) for index in (schema.index, schema.columns, *schema.categories)]


def deserialize_schema(values: list[Any]) -> FrameSchema:
    """Invert `serialize_schema`."""
    index, columns, *categories = map(_decode_index, values)
    return FrameSchema(index, columns, tuple(categories))


def _encode_index(index: Any) -> Any:
    """Convert a pandas Index, or None, to plain values. A label of any other type than those below becomes its text."""
    if index is None:
        return None
    import pandas as pd

    names = [_simplify_label(name) for name in index.names]
    if isinstance(index, pd.MultiIndex):
        return ["multi", names, [_encode_index(index.get_level_values(level)) for level in range(index.nlevels)]]
    if isinstance(index, pd.CategoricalIndex):
        return ["categorical", names, [index.codes, _encode_index(index.categories), index.ordered]]
    if isinstance(index, pd.IntervalIndex):
        return ["interval", names, [_encode_index(index.left), _encode_index(index.right), index.closed]]
    if isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        return ["localized", names, [_encode_index(index.tz_convert(None)), str(index.tz)]]
    return ["flat", names, [[_simplify_label(label) for label in index], str(index.dtype)]]


def _simplify_label(label: Any) -> Any:
    import pandas as pd

    if isinstance(label, tuple):
        return tuple(map(_simplify_label, label))
    if isinstance(label, int | float | np.integer | np.floating | np.bool_):
        return label
    return None if label is None or label is pd.NA or label is pd.NaT else str(label)


def _decode_index(node: Any) -> Any:
    if node is None:
        return None
    import pandas as pd

    match node[0], node[2]:
        case "multi", levels:
            index = pd.MultiIndex.from_arrays([*map(_decode_index, levels)])
        case "categorical", [codes, categories, ordered]:
            index = pd.CategoricalIndex(pd.Categorical.from_codes(codes, _decode_index(categories), ordered))
        case "interval", [left, right, closed]:
            index = pd.IntervalIndex.from_arrays(_decode_index(left), _decode_index(right), closed)
        case "localized", [utc_times, timezone]:
            index = _decode_index(utc_times).tz_localize("UTC").tz_convert(timezone)
        case _, [labels, dtype]:
            index = pd.Index(labels, dtype=dtype, tupleize_cols=False)
    return index.set_names(node[1])
