"""Parse publication dates, whose precision is a year, a month or a day."""

import re

from claimbook.entries.dates import parse_iso_date

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_ISO_YEAR_OR_MONTH = re.compile(r"[0-9]{4}(?:-(?:0[1-9]|1[0-2]))?")
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")


def extract_year(text: str) -> str:
    """Return the first four-digit number in `text`, or ""."""
    match = _YEAR.search(text)
    return match[0] if match else ""


def parse_month(text: str) -> int:
    """Return 1 to 12 if `text` is a month's number or English name, otherwise 0."""
    if re.fullmatch(r"0?[1-9]|1[0-2]", text):
        return int(text)
    name = text.lower().rstrip(".")
    return MONTHS.index(name[:3]) + 1 if name.isalpha() and name[:3] in MONTHS else 0


def parse_partial_date(text: str) -> str:
    """Return `text` as `2011`, `2011-04` or `2011-04-09`; or "" for a range, a season or an ambiguous 04/09/2011."""
    if not text or _ISO_YEAR_OR_MONTH.fullmatch(text):
        return text
    year = extract_year(text)
    rest = text.replace(year, "", 1).strip(" ,./-")
    if not year or len(re.findall(r"\d{4}", text)) > 1:
        return ""
    if not rest:
        return year
    return f"{year}-{month:02d}" if (month := parse_month(rest)) else parse_iso_date(text)
