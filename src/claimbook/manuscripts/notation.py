"""Parse a number as papers print it, in LaTeX or Unicode, and write another value in the same notation."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache
from typing import Literal, NamedTuple

Relation = Literal["=", "≈", "<", "≤", ">", "≥"]

MAX_LENGTH = 200
_CONTEXT = Context(prec=2000, rounding=ROUND_HALF_UP)
_RELATIONS: dict[Relation, str] = {
    "≤": r"<=|[≤⩽≲]|\\(?:leqslant|leq|le|lesssim)(?![A-Za-z])",
    "≥": r">=|[≥⩾≳]|\\(?:geqslant|geq|ge|gtrsim)(?![A-Za-z])",
    "<": r"\\?<|&lt;|\\(?:lt|textless)(?![A-Za-z])",
    ">": r"\\?>|&gt;|\\(?:gt|textgreater)(?![A-Za-z])",
    "≈": r"[≈∼≃]|\\?~|\\(?:simeq|sim|approx|textasciitilde)(?![A-Za-z])",
}
RELATION = "|".join(_RELATIONS.values())
SPACE = r"(?:[^\S\n]|~|\\[,;:! ]|&nbsp;|&thinsp;)"
_STYLE = (
    r"\\(?:text(?:bf|it|rm|sf|tt)?|math(?:bf|it|rm|sf)|bm|boldsymbol|boldmath|bf|bfseries|it|emph|underline|mbox"
    r"|ensuremath)(?![A-Za-z])"
)
_MARKUP = rf"(?:[\s${{}}*_`]|\\[(),;:! ]|&nbsp;|{_STYLE})*+"
_SIUNITX = r"\\(?:num|SI|qty|tablenum)(?:\[[^\]]*\])?\{"
_SIGN = r"\{[-+−]\}|\$[-+]\$|\\(?:text|ensuremath)\{-\}|\\textminus(?:\{\}| )?|&minus;|[-+−]"
_GROUP_SPACE = r"\\[,; ]|\\thinspace ?|[~'’\u00a0\u2009\u202f]"
_SUPERSCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
_FROM_SUPERSCRIPT = str.maketrans(_SUPERSCRIPT_DIGITS + "−", "0123456789-+-")
_TO_SUPERSCRIPT = str.maketrans("0123456789-+", _SUPERSCRIPT_DIGITS)
_EXPONENT = r"[-+−]?[0-9]{1,3}"
_POWER = (
    rf"10(?:\$?\^\{{ *{_EXPONENT} *\}}|\^{_EXPONENT}\^?|\\textsuperscript\{{{_EXPONENT}\}}|<sup>{_EXPONENT}</sup>"
    r"|[⁻⁺]?[⁰¹²³⁴-⁹]{1,3})"
)
_TIMES = rf"(?:{SPACE}|[${{]){{0,4}}(?:\\times|\\cdot|[×·⋅x])(?:{SPACE}|[$}}]){{0,4}}"
_PERCENT = r"\\?%|\\percent(?![A-Za-z])"
_PLAIN_DECIMAL = re.compile(r"-?[0-9]{1,20}(?:\.([0-9]{1,20}))?")
_HALF_UNITS = [Decimal(f"5e{-1 - decimal_count}") for decimal_count in range(21)]
_ONE, _HUNDREDTH = Decimal(1), Decimal("0.01")


class Number(NamedTuple):
    """A printed number. `value` and `half_unit` include `scale`, which is 0.01 for a percentage."""

    value: Decimal
    half_unit: Decimal
    """Half a unit of the last significant digit, or zero for a fraction."""
    scale: Decimal = _ONE
    relation: Relation = "="
    is_magnitude: bool = False
    """Whether it is an approximate power of ten, such as `\\sim 10^5`."""


def build_number_pattern(decimal_separator: str, *, is_delimited: bool = False) -> str:
    """Return a regular expression for a sign, digits and an exponent.

    Args:
        decimal_separator: `.` or `,`. The other one separates groups of three digits.
        is_delimited: Whether the text is known to be one number, so that a plain space can separate groups.
    """
    comma, spaces = r"\{,\}|,", _GROUP_SPACE + "| " * is_delimited
    group, point = (comma, r"\.|\\farc[sm]") if decimal_separator == "." else (r"\.", rf"{comma}|\.")
    return (
        rf"(?P<sign>{_SIGN}{'|–|--' * is_delimited})?{_MARKUP * is_delimited}"
        rf"(?:(?P<magnitude>{_POWER})|(?=\.?[0-9])"
        rf"(?P<mantissa>(?P<integer>[1-9][0-9]{{0,2}}(?P<group>{group}|{spaces})[0-9]{{3}}(?:(?P=group)[0-9]{{3}})*"
        rf"(?![0-9])|[0-9]*+)"
        rf"(?:(?P<point>{point})(?P<decimals>[0-9]{{3}}(?:(?:{spaces})[0-9]{{1,3}})++|[0-9]++))?)"
        rf"(?P<power>[eE]{_EXPONENT}|{_TIMES}{_POWER})?)"
    )


@cache
def _compile_quote_pattern(decimal_separator: str) -> re.Pattern[str]:
    number = build_number_pattern(decimal_separator, is_delimited=True)
    prefix = rf"(?:(?!{_SIGN})(?:[\s${{}}*_`=]|\\[(),;:! ]|&nbsp;|{_STYLE}|(?P<siunitx>{_SIUNITX})))*"
    unit = r"\}\s*\{(?:[^{}]|\{[^{}]*\})*\}"
    return re.compile(
        rf"{prefix.replace('?P<siunitx>', '?:')}(?P<relation>{RELATION})?{prefix}{number}"
        rf"(?:{_MARKUP}~?(?P<percent>{_PERCENT})|(?(siunitx){unit}|(?!)))?{_MARKUP}(?:\^\{{?\*+\}}?{_MARKUP})?"
    )


@cache
def _compile_fraction_pattern() -> re.Pattern[str]:
    return re.compile(
        rf"{_MARKUP}(?P<sign>[-+−])?(?P<macro>\\(?:[tds]|nice)?frac\{{)?(?P<numerator>[0-9]+)"
        rf"(?(macro)\}}\{{|\s*/\s*)(?P<denominator>0*[1-9][0-9]*){_MARKUP}"
    )


def _match_number(text: str, decimal_separator: str) -> re.Match[str]:
    if "\\" in text and re.search(_SIUNITX, text):
        decimal_separator = "," if re.search("[0-9],[0-9]", text) else "."  # siunitx reads both as decimal marks.
    if len(text) <= MAX_LENGTH and (match := _compile_quote_pattern(decimal_separator).fullmatch(text)):
        return match
    if re.search(r"[0-9].{0,9}(?:\\pm|±|--|–|\^\{\+|, ).{0,9}[0-9]", text[:MAX_LENGTH]):
        advice = "Tie each part of an uncertainty, an interval or a range by itself"
    elif decimal_separator == "." and re.fullmatch(r"\W?[0-9]+(?:,|\{,\})[0-9]+\W*", text):
        advice = 'For a decimal comma, set decimal_separator = ","'
    else:
        advice = "Write one such as 7.06, −1.7e5, 40,000, 59% or 4/105".replace(".", decimal_separator)
    raise ValueError(f"`{text[:40]}` is not a number. {advice}")


def parse_number(text: str, decimal_separator: str = ".") -> Number:
    """Parse `text`, one number with any relation, percent sign and font commands.

    Raises:
        ValueError: If `text` is anything else.
    """
    if decimal_separator == "." and (plain := _PLAIN_DECIMAL.fullmatch(text)):
        return Number(Decimal(text), _HALF_UNITS[len(plain[1] or "")])
    is_fraction = ("/" in text or "frac" in text) and len(text) <= MAX_LENGTH
    if is_fraction and (fraction := _compile_fraction_pattern().fullmatch(text)):
        value = Decimal(fraction["numerator"]) / Decimal(fraction["denominator"])
        return Number(-value if fraction["sign"] in ("-", "−") else value, Decimal(0))
    match = _match_number(text, decimal_separator)
    relation, scale = _get_relation(match), _HUNDREDTH if match["percent"] else _ONE
    exponent = _get_exponent(match) - 2 * bool(match["percent"])
    decimals = _keep_digits(match["decimals"])
    digits = "1" if match["magnitude"] else _keep_digits(match["integer"]) + decimals
    value = Decimal(f"{'-' * _is_negative(match)}{digits}e{exponent - len(decimals)}")
    half_unit = Decimal(f"5e{exponent - len(decimals) - 1}")
    if zero_count := _count_insignificant_zeros(match):
        half_unit = min(half_unit.scaleb(zero_count), abs(value) / 4)
    return Number(value, half_unit, scale, relation, relation == "≈" and bool(match["magnitude"]))


def _keep_digits(text: str | None) -> str:
    return re.sub("[^0-9]", "", text) if text else ""


def _get_relation(match: re.Match[str]) -> Relation:
    if not (symbol := match["relation"]):
        return "="
    return next(relation for relation, pattern in _RELATIONS.items() if re.fullmatch(pattern, symbol))


def _is_negative(match: re.Match[str]) -> bool:
    return bool(match["sign"]) and "+" not in match["sign"]


def _find_exponent(match: re.Match[str]) -> re.Match[str] | None:
    """Return the location of the exponent's sign and digits in the matched string."""
    start, end = match.span("magnitude" if match["magnitude"] else "power")
    pattern = re.compile(rf"(?:{_EXPONENT}|[{_SUPERSCRIPT_DIGITS}]+)(?=[^0-9{_SUPERSCRIPT_DIGITS}]*\Z)")
    return pattern.search(match.string, start, end) if start >= 0 else None


def _get_exponent(match: re.Match[str]) -> int:
    exponent = _find_exponent(match)
    return int(exponent[0].translate(_FROM_SUPERSCRIPT)) if exponent else 0


def _count_insignificant_zeros(match: re.Match[str]) -> int:
    """Return the number of trailing zeros of an approximate integer. A percentage has at most one."""
    if _get_relation(match) != "≈" or match["decimals"] or not (digits := _keep_digits(match["integer"])).strip("0"):
        return 0
    zero_count = len(digits) - len(digits.rstrip("0"))
    return min(zero_count, 1) if match["percent"] else zero_count


def rewrite_number(text: str, value: float, decimal_separator: str = ".", *, minus_sign: str = "-") -> str:
    """Return `text` with `value` in place of its number, in the same notation and with as many decimals.

    Args:
        text: A number that `parse_number` accepts.
        value: The new value.
        decimal_separator: `.` or `,`.
        minus_sign: The sign to insert if `value` is negative and `text` has none.

    Raises:
        ValueError: If `text` is a bound or a fraction, or its notation cannot express `value`.
    """
    number = parse_number(text, decimal_separator)
    if not number.half_unit:
        raise ValueError("a fraction has no digits to round to")
    if number.relation not in "=≈":
        raise ValueError("the inequality is false, so the sentence needs a new bound")
    match = _match_number(text, decimal_separator)
    magnitude = abs(Decimal(repr(value))) / number.scale
    edits = []
    if match["magnitude"]:
        exponent = round(magnitude.log10()) if magnitude else None
        if exponent is None or not (number.is_magnitude or 0.5 <= magnitude.scaleb(-exponent) <= 1.5):
            raise ValueError(f"{value:.6g} is not a power of ten")
    else:
        mantissa, exponent = _round_mantissa(match, magnitude)
        if value and not mantissa:
            raise ValueError(f"{value:.6g} rounds to zero at these digits")
        edits.append((*match.span("mantissa"), _format_mantissa(match, mantissa, decimal_separator)))
    if (old_exponent := _find_exponent(match)) and exponent != _get_exponent(match):
        edits.append((*old_exponent.span(), _format_exponent(old_exponent, exponent)))
    if (value < 0) != _is_negative(match):
        digits_start = match.start("magnitude" if match["magnitude"] else "mantissa")
        start, end = match.span("sign") if match["sign"] else (digits_start, digits_start)
        is_math = bool(match["siunitx"]) or "$" in text[:start] or "\\(" in text[:start]
        edits.append((start, end, "" if value >= 0 else "-" if is_math else minus_sign))
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def _round_mantissa(match: re.Match[str], magnitude: Decimal) -> tuple[Decimal, int]:
    """Return the mantissa and the exponent of `magnitude`. The exponent changes only if it was normalized."""
    integer, exponent = _keep_digits(match["integer"]), _get_exponent(match)
    unit_exponent = -len(_keep_digits(match["decimals"]))
    if zero_count := _count_insignificant_zeros(match):
        unit_exponent = max(0, magnitude.scaleb(-exponent).adjusted() + 1 - max(len(integer) - zero_count, 2))
    unit = _ONE.scaleb(min(unit_exponent, 1) if match["percent"] else unit_exponent)
    if match["power"] and magnitude and len(integer) == 1 and integer != "0":
        exponent = magnitude.adjusted()
        exponent += magnitude.scaleb(-exponent).quantize(unit, context=_CONTEXT) >= 10
    return magnitude.scaleb(-exponent).quantize(unit, context=_CONTEXT), exponent


def _format_mantissa(match: re.Match[str], mantissa: Decimal, decimal_separator: str) -> str:
    integer, _, decimals = f"{mantissa:,f}".partition(".")
    integer = "" if integer == "0" and not match["integer"] else integer.replace(",", match["group"] or "")
    new_digits = iter(decimals)
    decimals = re.sub("[0-9]", lambda _: next(new_digits), match["decimals"] or "")
    point = match["point"] or ""
    if point == "." and decimal_separator == "," and not match["siunitx"] and len(decimals) == 3:
        point = ","  # With a point, three decimals would be read as a group of thousands.
    return integer + point + decimals


def _format_exponent(old_exponent: re.Match[str], exponent: int) -> str:
    old_text = old_exponent[0]
    old_digits = old_text.lstrip("-+−")
    sign = ("−" if "−" in old_text else "-") if exponent < 0 else "+" * old_text.startswith("+")
    text = sign + str(abs(exponent)).zfill(len(old_digits) if old_digits.startswith("0") else 1)
    if old_text[-1] in _SUPERSCRIPT_DIGITS:
        return text.translate(_TO_SUPERSCRIPT)
    before, after = old_exponent.string[: old_exponent.start()], old_exponent.string[old_exponent.end() :]
    return f"{{{text}}}" if len(text) > 1 and before.endswith("^") and not after.startswith("^") else text
