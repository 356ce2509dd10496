"""Format text and numbers for the site. Templates call these functions as Jinja filters."""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from html import unescape
from itertools import chain, repeat
from typing import Any

from markupsafe import Markup

from claimbook.entries import placeholders
from claimbook.utils.formatting import format_count

VERDICT_DESCRIPTIONS = {
    "holds": "Every finding meets its target.",
    "partial": "It holds in some regimes and fails in others.",
    "fails": "A finding misses its target.",
    "inconclusive": "Nothing fails, and something is undecided.",
    "stale": "The evidence predates a change to the code or the wording.",
    "error": "A check did not finish. This is no refutation.",
    "unchecked": "No check names it.",
}
BASIS_DESCRIPTIONS = {
    "exact": "computed without randomness",
    "guaranteed": "a finite-sample error bound",
    "approximate": "an interval with an approximate error rate",
    "replicated": "random, and repeated under independent seeds",
    "single-run": "one outcome, which may depend on the seed",
}
AUDIT_DESCRIPTIONS = {
    "sensitive": "it detects errors planted in the code",
    "insensitive": "it still holds when errors are planted in the code",
    "seed-dependent": "its verdict changes with the seed",
    "incomplete": "the audit could not decide whether it detects errors",
}
_KIND_LABELS = {
    "LIT": ("Paper", "Papers"),
    "NOTE": ("Reading", "Readings"),
    "THEORY": ("Theory", "Theory"),
    "CLAIM": ("Position", "Positions"),
    "CASE": ("Case", "Cases"),
    "QUESTION": ("Question", "Questions"),
    "row": ("Claim", "Claims"),
    "check": ("Check", "Checks"),
}
_BACKLINK_LABELS = {
    "cites": "Cited by",
    "paper": "Read in",
    "rests_on": "What rests on it",
    "draws_on": "What draws on it",
    "grounds": "What it is a ground of",
    "presupposes": "Presupposed by",
    "answers": "Answered by",
    "accepts": "Allowed for by",
    "extends": "Extended by",
    "refines": "Refined by",
    "supersedes": "Superseded by",
    "illustrates": "Illustrated by",
    "corroborates": "Corroborated by",
    "contradicts": "Contradicted by",
    "bears_on": "What bears on it",
    "source": "Source of",
}
_MAX_DECIMALS, _MAX_EXACT_DECIMALS = 5, 4
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MATH_OPERATORS = {"msub": ["", "_"], "msup": ["", "^"], "msubsup": ["", "_", "^"], "mfrac": ["", "/"], "msqrt": ["√"]}
_STRONG = re.compile(r"(?<!not )\bstrong\b", re.IGNORECASE)


def get_kind_label(kind: str, *, plural: bool = False) -> str:
    """Return the display name of `kind`, in the plural if `plural` is true."""
    return _KIND_LABELS.get(kind, (kind, kind))[plural]


@lru_cache(maxsize=1024)
def format_field_name(field: str) -> str:
    """Return the front-matter key `field` as a label."""
    return (field[:1].upper() + field[1:]).replace("_", " ")


def get_backlink_label(field: str) -> str:
    """Return the heading for the entries that link here through `field`."""
    return _BACKLINK_LABELS.get(field) or f"Named under “{field.replace('_', ' ')}” by"


def is_strong(strength: str) -> bool:
    """Return whether `strength` contains "strong", other than in "not strong"."""
    return bool(_STRONG.search(strength))


def truncate_text(text: str, max_length: int) -> str:
    """Truncate `text` to `max_length` characters with an ellipsis, at a space if possible."""
    if len(text) <= max_length:
        return text
    space_index = text.rfind(" ", max_length // 2, max_length)
    return text[: space_index if space_index > 0 else max_length - 1].rstrip(" ,;:.") + "…"


def convert_to_text(html: str) -> str:
    """Return the plain text of an entry's `html`."""
    markup = placeholders.fill_placeholders(
        html,
        lambda kind, payload: (
            payload.partition(" ")[2]
            if kind == placeholders.MENTION
            else f"@{payload}" * (kind == placeholders.CITATION)
        ),
    )
    markup = re.sub(r'<sup class="footnote-reference">.*?</sup>', "", markup)
    return " ".join(unescape(_linearize_math(markup) if "<math" in markup else re.sub(r"<[^>]*>", "", markup)).split())


def _linearize_math(html: str) -> str:
    """Strip the tags from `html`, and write its MathML in linear notation."""
    stack: list[list[str]] = [[]]
    for closing, tag, text in re.findall(r"<(/?)(m\w+)[^>]*(?<!/)>|<[^>]*>|([^<]+)", html):
        if tag and not closing:
            stack.append([])
        elif tag and len(stack) > 1:
            parts = stack.pop()
            if operators := _MATH_OPERATORS.get(tag):
                grouped = (part if len(part) < 2 or part.isalnum() else f"({part})" for part in parts)
                parts = [operator + part for operator, part in zip(chain(operators, repeat("")), grouped, strict=False)]
            stack[-1].append("".join(parts))
        elif text:
            stack[-1].append(text)
    return "".join(chain.from_iterable(stack))


def get_first_paragraph(doc: str) -> str:
    """Return the first paragraph of the docstring `doc`, as one line of plain text."""
    return " ".join(doc.partition("\n\n")[0].replace("`", "").split())


@lru_cache(maxsize=4096)
def format_date(date: str) -> str:
    """Format the ISO `date` as 27 Oct 2026."""
    if not re.match(r"\d{4}-(0[1-9]|1[0-2])-\d\d", date):
        return date
    return f"{int(date[8:10])} {_MONTHS[int(date[5:7]) - 1]} {date[:4]}"


def format_number(value: float, interval_width: float = 0) -> str:
    """Format `value` to six significant digits or, given `interval_width`, to the second digit of that width."""
    exponent = math.floor(math.log10(abs(value))) if value else 0
    digit_count = (
        min(max(exponent - math.floor(math.log10(interval_width)) + 2, 1), 15) if 0 < interval_width < math.inf else 0
    )
    if digit_count and -5 < exponent < 15:
        text = f"{value:,.{max(digit_count - 1 - exponent, 0)}f}"
    elif abs(value) < 1e15 and (value == int(value) or exponent > 4):
        text = f"{round(value):,}"
    else:
        text = re.sub(r"e\+?(-?)0*", r"e\1", f"{value:,.{digit_count or 6}g}")
    # Four digits take no separator, since they may be a year.
    return (text.replace(",", "") if abs(value) < 10_000 else text).replace("-", "−")


def format_duration(seconds: float) -> str:
    """Format `seconds` in seconds, minutes or hours."""
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds >= 0.1 else "under 0.1 s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def format_column(values: Sequence[object]) -> list[str]:
    """Format `values`, one column of a check's table. All its numbers get the same notation and decimal places."""
    numbers = [value for value in values if isinstance(value, int | float) and not isinstance(value, bool)]
    specification = _select_number_format(numbers)
    cells = []
    for value in values:
        if value is None or isinstance(value, bool):
            cells.append({None: "–", True: "yes", False: "no"}[value])
        elif isinstance(value, int | float):
            cells.append(re.sub(r"e\+?(-?)0*(?=\d)", r"e\1", format(value, specification)).replace("-", "−"))
        else:
            cells.append(str(value))
    return cells


def _select_number_format(numbers: list[float]) -> str:
    """Return a format that shows `numbers` exactly, or else the smallest to three digits and the largest to four."""
    if all(isinstance(number, int) for number in numbers):
        return "d"
    exponents = [math.floor(math.log10(abs(number))) for number in numbers if number and math.isfinite(number)] or [0]
    if min(exponents) < -_MAX_DECIMALS or max(exponents) >= 15:
        return ".2e"
    rounded_decimals = max(2 - min(exponents), 3 - max(exponents), 1)
    for decimals in range(max(rounded_decimals, _MAX_EXACT_DECIMALS) + 1):
        if all(math.isclose(round(number, decimals), number, rel_tol=1e-14) for number in numbers):
            return f".{decimals}f"
    return f".{rounded_decimals}f"


def add_word_breaks(name: str) -> Markup:
    """Return `name` as HTML that may wrap after each dot and underscore."""
    return Markup(re.sub(r"[._]+", r"\g<0><wbr>", placeholders.escape_html(name)))


def format_code_spans(message: str) -> Markup:
    """Return `message` as HTML, with the text between backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", placeholders.escape_html(message)))


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(add_word_breaks, format_code_spans, format_count, format_date, format_duration),
        *(format_number, get_kind_label, truncate_text),
    )
}
