"""Format generated values and tables as plain text. Each exporter converts that text to its own markup."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

_SPECIFICATION = re.compile(r"[<>^]?[-+ ]?z?#?[0-9]{0,2}[,_]?(?:\.[0-9]{1,2})?[deEfFgG%]?")
_APA = re.compile(r"apa([0-9])")
_COLUMN_FORMAT = re.compile(r"((?:\{[^{}]*\}|[^,])*),")
_SCIENTIFIC = re.compile(r"(.*[0-9])[eE]([-+][0-9]+)(%?)")
_TO_SUPERSCRIPT = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_TO_DECIMAL_COMMA = str.maketrans({".": ",", ",": "\u202f"})
_MAX_COLUMN_DECIMALS = 6


class FormattedCell(NamedTuple):
    text: str
    is_number: bool


class FormattedTable(NamedTuple):
    columns: list[str]
    rows: list[list[FormattedCell]]
    numeric_columns: list[bool]
    """Whether each column holds numbers, and so is aligned to the right."""


def format_value(value: float, specification: str, decimal_separator: str = ".") -> str:
    """Format `value`, with a hyphen as the minus sign and `e` before an exponent.

    Args:
        value: A finite number.
        specification: A Python format specification, `apa2`, `p`, `peq`, or "" for three significant digits.
        decimal_separator: `.` or `,`.

    Raises:
        ValueError: If `specification` is invalid, or does not apply to `value`.
    """
    specification = specification.strip().replace("\\%", "%").replace("\\_", "_").replace("\\#", "#")
    if not specification:
        text = _format_default(value)
    elif apa := _APA.fullmatch(specification):
        text = re.sub(r"^(-?)0\.", r"\1.", f"{value:z.{apa[1]}f}")
    elif specification in ("p", "peq"):
        text = _format_p_value(value, "= " if specification == "peq" else "")
    else:
        text = _apply_specification(value, specification)
    text = text.replace("_", "\u202f")
    return text.translate(_TO_DECIMAL_COMMA) if decimal_separator == "," else text


def _format_default(value: float) -> str:
    if value == int(value) and abs(value) < 1e15:
        return str(int(value))
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.2e}"
    return f"{value:.{_count_decimals(value)}f}"


def _count_decimals(value: float) -> int:
    """Return the number of decimals that shows three significant digits of `value`."""
    return max(0, 2 - math.floor(math.log10(abs(float(f"{value:.2e}")))))


def _format_p_value(value: float, equals_sign: str) -> str:
    if not 0 <= value <= 1:
        raise ValueError(f"the format `p` needs a value from 0 to 1, got {value:.6g}")
    return "< .001" if value < 0.001 else "> .999" if value > 0.999 else equals_sign + f"{value:.3f}"[1:]


def _apply_specification(value: float, specification: str) -> str:
    error = ValueError(f"`{specification[:40]}` is not a format. Write one such as .3f, .1%, .2e, apa2 or p")
    if not _SPECIFICATION.fullmatch(specification):
        raise error
    is_integer_format = specification.endswith("d")
    if is_integer_format and value != int(value):
        raise ValueError(f"the format `{specification}` needs an integer, got {value:.6g}. Use .0f to round it")
    is_integer = is_integer_format or (value == int(value) and not re.search("[.a-zA-Z%]", specification))
    try:
        text = format(int(value) if is_integer else float(value), specification).strip()
    except ValueError:
        raise error from None
    return text if re.search("[1-9]", text) else text.removeprefix("-")


def split_exponent(text: str) -> tuple[str, str, str]:
    """Split `text`, from `format_value`, into the mantissa, the exponent ("" if none) and any percent sign after it."""
    match = _SCIENTIFIC.fullmatch(text)
    return (match[1], str(int(match[2])), match[3]) if match else (text, "", "")


def convert_to_unicode(text: str) -> str:
    """Return `text`, from `format_value`, with a true minus sign and a power of ten."""
    mantissa, exponent, suffix = split_exponent(text)
    power = f"\u00a0×\u00a010{exponent.translate(_TO_SUPERSCRIPT)}" if exponent else ""
    return mantissa.replace("-", "−").replace(" ", "\u00a0") + power + suffix


def is_number(cell: object) -> bool:
    """Return whether the table cell `cell` is a number, and not a Boolean."""
    return type(cell) in (int, float)


def format_table(data: dict[str, Any], specifications: str, decimal_separator: str = ".") -> FormattedTable:
    """Format the cells of a table finding.

    Args:
        data: The finding's `{"columns": […], "rows": [[…]]}`.
        specifications: Formats separated by commas: one for all columns, one for each, or `COLUMN=FORMAT` for some.
            Braces protect a comma. An empty format, or `s`, is the default.
        decimal_separator: `.` or `,`.

    Raises:
        ValueError: If a format is invalid, or the formats do not match the columns.
    """
    columns = [[row[index] for row in data["rows"]] for index in range(len(data["columns"]))]
    formats = [
        _choose_column_format(cells) if specification in ("", "s") else specification
        for cells, specification in zip(columns, _assign_formats(data["columns"], specifications), strict=True)
    ]

    def format_cell(cell: Any, specification: str) -> FormattedCell:
        if is_number(cell):
            return FormattedCell(format_value(cell, specification, decimal_separator), True)
        return FormattedCell("" if cell is None else " ".join(str(cell).split()), False)

    rows = [list(map(format_cell, row, formats)) for row in data["rows"]]
    names = [" ".join(name.split()) for name in data["columns"]]
    return FormattedTable(names, rows, [any(map(is_number, cells)) for cells in columns])


def _assign_formats(names: Sequence[str], specifications: str) -> list[str]:
    items = [re.sub("[{}]", "", item).strip() for item in _COLUMN_FORMAT.findall(specifications + ",")]
    if any("=" in item for item in items):
        formats = {}
        for name, _, specification in (item.rpartition("=") for item in items if item):
            if (name := re.sub(r"\\(?=\W|_)", "", name.strip())) not in names:
                raise ValueError(f"the table has no column `{name[:40]}`. It has: {', '.join(names)}")
            formats[name] = specification.strip()
        return [formats.get(name, "") for name in names]
    if len(items) not in (1, len(names)):
        raise ValueError(f"there are {len(items)} formats for {len(names)} columns: {', '.join(names)}")
    return items * len(names) if len(items) == 1 else items


def _choose_column_format(cells: Sequence[Any]) -> str:
    """Return a format with equal decimals for all `cells`: enough to be exact, or for three significant digits."""
    values = [abs(cell) for cell in cells if is_number(cell) and cell]
    if not values or max(values) >= 1e15:
        return ""
    limit = _count_decimals(min(values))
    exact_counts = (count for count in range(limit) if all(round(value, count) == value for value in values))
    decimal_count = next(exact_counts, limit)
    return f".{decimal_count}f" if decimal_count <= _MAX_COLUMN_DECIMALS else ".2e"
