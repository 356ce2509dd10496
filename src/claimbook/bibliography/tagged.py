"""What the line-oriented formats share: RIS, EndNote, PubMed and Web of Science.

The libraries for them do not account for every item. rispy 0.10 drops an item that lacks its TY or ER line, nbib 0.3
merges two items that no blank line separates, and wosfile 0.7 rejects a whole file for one missing ER line. None of
them reports line numbers.
"""

import re
from collections.abc import Iterator

from claimbook.bibliography.dates import extract_year, parse_partial_date
from claimbook.bibliography.reference import Reference

MISSING_END_REMARK = "it has no ER line, so it may be truncated"


class TaggedItem:
    """The values of one item by tag. Readers remove the values that they map to a reference's keys."""

    def __init__(self, line: int, values: dict[str, list[str]]) -> None:
        self.line = line
        self.values = values

    def pop_values(self, *tags: str) -> list[str]:
        """Remove and return the non-empty values of the first of `tags` that has any."""
        for tag in tags:
            if tag in self.values and any(self.values[tag]):
                return [value for value in self.values.pop(tag) if value]
        return []

    def pop_text(self, *tags: str) -> str:
        """Remove and return the first value of the first of `tags` that has any. Repeats of it are removed too."""
        for tag in tags:
            if tag in self.values and (text := next(filter(None, self.values[tag]), "")):
                self.values[tag] = [value for value in self.values[tag] if value != text]
                return text
        return ""

    def pop_paragraphs(self, *tags: str) -> str:
        """Remove the values of the first of `tags` that has any, and return the distinct ones as paragraphs."""
        return "\n\n".join(dict.fromkeys(self.pop_values(*tags)))

    def pop_lines(self, *tags: str) -> list[str]:
        """Remove the values of the first of `tags` that has any, and return their non-blank lines."""
        return [line.strip() for value in self.pop_values(*tags) for line in value.split("\n") if line.strip()]

    def pop_date(self, year: str, tag: str) -> str:
        """Remove and return the date under `tag` if it lies in `year`. A date such as `SEP 22` takes that year."""
        text = next(iter(self.values.get(tag, ())), "")
        date = parse_partial_date(text if extract_year(text) else f"{text} {year}") if text else ""
        if not date or not date.startswith(year):
            return ""
        self.pop_text(tag)
        return date

    def get_unmapped_fields(self) -> Reference:
        """Return the remaining values, each under its tag with the prefix `ris_`."""
        return {f"ris_{tag.lower()}": values for tag, values in self.values.items() if any(values)}


def split_items(text: str, tag_line: re.Pattern[str], start_tag: str, end_tag: str = "") -> Iterator[TaggedItem]:
    """Yield the items of `text`. A line without a tag continues the previous value.

    Args:
        text: A whole file, with `\\n` line endings.
        tag_line: Matches a line that has a tag. Its two groups are the tag and the value.
        start_tag: The tag that starts an item.
        end_tag: The tag that ends an item, if the format has one.
    """
    lines_by_tag: dict[str, list[list[str]]] = {}
    value_lines: list[str] = []
    first_line = 0
    for line_number, line in enumerate(text.split("\n"), 1):
        if not (match := tag_line.match(line)):
            value_lines.append(line)
            continue
        if match[1] == start_tag or not lines_by_tag or end_tag in lines_by_tag:
            yield from _join_lines(first_line, lines_by_tag, end_tag)
            first_line, lines_by_tag = line_number, {}
        value_lines = [match[2]]
        lines_by_tag.setdefault(match[1], []).append(value_lines)
    yield from _join_lines(first_line, lines_by_tag, end_tag)


def _join_lines(line: int, lines_by_tag: dict[str, list[list[str]]], end_tag: str) -> Iterator[TaggedItem]:
    if lines_by_tag.keys() - {end_tag}:
        values = {tag: ["\n".join(lines).strip() for lines in values] for tag, values in lines_by_tag.items()}
        yield TaggedItem(line, values)
