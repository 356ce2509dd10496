"""Convert figures and tables to the formats that evidence stores."""

import io
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

MAX_ROWS = 1000
MAX_COLUMNS = 100
MAX_FIGURE_BYTES = 10_000_000


def render_svg(figure: Any) -> str:
    """Render a matplotlib Figure or Axes as SVG. The output is deterministic.

    Raises:
        TypeError: If `figure` is neither.
        ValueError: If the SVG exceeds `MAX_FIGURE_BYTES`.
    """
    figure = getattr(figure, "figure", figure)
    if not hasattr(figure, "savefig"):
        raise TypeError(f"fig must be a matplotlib Figure or Axes, not {type(figure).__name__}")
    import matplotlib

    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": "claimbook", "svg.image_inline": True, "svg.fonttype": "path"}):
        figure.savefig(buffer, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close(figure)
    if buffer.tell() > MAX_FIGURE_BYTES:
        raise ValueError(f"the figure is over {MAX_FIGURE_BYTES // 10**6} MB. Draw dense layers with rasterized=True")
    return buffer.getvalue()


def normalize_table(rows: Iterable[Any], columns: Sequence[str] | None) -> dict[str, list[Any]]:
    """Convert a table to `{"columns": […], "rows": [[…]]}` with JSON values.

    Args:
        rows: A DataFrame, or a dict or a sequence for each row.
        columns: The column names. Required unless each row is a dict.

    Raises:
        TypeError: If `rows` has another type, or `columns` is required and missing.
        ValueError: If a row has the wrong length, or the table exceeds `MAX_ROWS` or `MAX_COLUMNS`.
    """
    if hasattr(rows, "to_dict") and hasattr(rows, "columns"):
        rows = rows.to_dict("records")
    if isinstance(rows, Mapping | str):
        raise TypeError("rows must be a list, with a dict or a list for each row")
    row_list = list(islice(rows, MAX_ROWS + 1))
    if len(row_list) > MAX_ROWS:
        raise ValueError(f"a table can have at most {MAX_ROWS:,} rows")
    if all(isinstance(row, Mapping) for row in row_list):
        columns = columns or list(dict.fromkeys(key for row in row_list for key in row))
        row_list = [[row.get(column) for column in columns] for row in row_list]
    elif columns is None:
        raise TypeError("columns= is required unless each row is a dict")
    if len(columns) > MAX_COLUMNS:
        raise ValueError(f"a table can have at most {MAX_COLUMNS} columns")
    if any(isinstance(row, Mapping | str) or len(row) != len(columns) for row in row_list):
        raise ValueError(f"each row must have {len(columns)} cells, one for each column")
    return {"columns": list(map(str, columns)), "rows": [list(map(_normalize_cell, row)) for row in row_list]}


def _normalize_cell(value: Any) -> object:
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    is_int64 = isinstance(value, int) and abs(value) < 2**63
    if value is None or is_int64 or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)
