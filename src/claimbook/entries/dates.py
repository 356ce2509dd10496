"""Parse dates in common spellings."""

import re
from contextlib import suppress
from datetime import date, datetime

_ISO = re.compile(r"(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{8})(?=$|[T ])")
_TIME = re.compile(r"[T ][0-9]{1,2}:[0-9]{2}.*")
_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august", "september", "october"]
_MONTHS += ["november", "december"]


def parse_iso_date(text: str) -> str:
    """Return the date in `text` in ISO format, or "" if `text` is not a date or is ambiguous, as 01/02/2026 is."""
    if match := _ISO.match(text):
        with suppress(ValueError):
            return date.fromisoformat(match[0]).isoformat()
        return ""
    text = _TIME.sub("", text[:100])
    parts = re.findall(r"[0-9]+|[^\W0-9]+", re.sub(r"(?<=[0-9])(st|nd|rd|th)\b", "", text.lower()))
    month_numbers = [
        n for part in parts for n, month in enumerate(_MONTHS, 1) if len(part) > 2 and month.startswith(part)
    ]
    numbers = [part for part in parts if part.isdigit()]
    if len(month_numbers) == 1 and len(numbers) == 2:
        day, year = sorted(numbers, key=len)
        candidates = [f"{year} {month_numbers[0]} {day}"]
    elif len(parts) == len(numbers) == 3 and len(numbers[2]) == 4:
        first, second, year = numbers
        candidates = [f"{year} {first} {second}", f"{year} {second} {first}"]
    else:
        candidates = [" ".join(parts[:3])]
    dates = {parsed for candidate in candidates if (parsed := _format_if_valid(candidate))}
    return dates.pop() if len(dates) == 1 else ""


def _format_if_valid(year_month_day: str) -> str:
    """Convert `2026 10 27` to ISO format. Return "" for an invalid date."""
    try:
        return datetime.strptime(year_month_day, "%Y %m %d").date().isoformat()
    except ValueError:
        return ""
