"""Read CSL-JSON, the format of Zotero, Pandoc and the DOI registries."""

import json
import re
from collections.abc import Iterator
from typing import Any

from claimbook.bibliography import crossref
from claimbook.bibliography.case_protection import find_acronyms, find_nocase_phrases
from claimbook.bibliography.identifiers import extract_arxiv_id
from claimbook.bibliography.names import Name, serialize_name
from claimbook.bibliography.reference import (
    KEYS,
    Item,
    Reference,
    build_item,
    collapse_whitespace,
    get_list_field,
    get_text_field,
    split_keywords,
)
from claimbook.bibliography.rich_text import strip_markup
from claimbook.bibliography.source_names import attach_particle, normalize_name
from claimbook.entries.model import IMPORTED_PREFIXES

VARIABLES = {
    **{key: key for key in ("type", "title", "genre", "edition", "volume", "issue", "publisher", "language")},
    "venue": "container-title",
    "series": "collection-title",
    "pages": "page",
    "place": "publisher-place",
    "isbn": "ISBN",
    "issn": "ISSN",
    "doi": "DOI",
    "url": "URL",
    "citekey": "citation-key",
    "abstract": "abstract",
    "note": "note",
}
NAME_VARIABLES = {"authors": "author", "editors": "editor"}
_WRAPPER = re.compile(r'\s*(?:\{\s*"(?:items|references)"\s*:\s*\[)?')
_ITEM_SEPARATOR = re.compile(r"(?:[\s,]+|//.*|```.*)*+")
_FIRST_KEY = re.compile(r'\{\s*"[^"\n]*"')


def read_csl(text: str) -> Iterator[Item]:
    """Yield every item of `text`. Items are decoded separately, so that an invalid one does not affect the others."""
    position, counted_position, line = _skip_pattern(_WRAPPER, text, 0), 0, 1
    while (start := _skip_pattern(_ITEM_SEPARATOR, text, position)) < len(text):
        line, counted_position = line + text.count("\n", counted_position, start), start
        if text[start] in "[]}":
            position = start + 1
            continue
        try:
            data, position = _decode_value(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            cause = (
                f"{error.msg} on line {line + error.lineno - 1}"
                if isinstance(error, json.JSONDecodeError)
                else "nested too deeply"
            )
            yield Item(line, "", {}, f"it is not valid JSON ({cause}). Fix it or export it again.")
            position = _find_next_item(text, start)
            continue
        if isinstance(data, dict):
            yield build_item(line, parse_csl_item(data))
        else:
            yield Item(line, "", {}, "it is not a JSON object. A CSL item must be one.")
            position = (
                _find_next_item(text, start)
                if text.startswith(":", _skip_pattern(_ITEM_SEPARATOR, text, position))
                else position
            )


def _parse_float(text: str) -> str:
    """Keep a number as text, without the `.0` that spreadsheets append to a volume or a year."""
    return text.removesuffix(".0")


_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=_parse_float, parse_constant=lambda _: "")


def _decode_value(text: str, start: int) -> tuple[Any, int]:
    """Return the value at `start` and its end. Decodes a slice, since an error takes time linear in its offset."""
    size = 4096
    while True:
        try:
            data, length = _DECODER.raw_decode(text[start : start + size])
        except json.JSONDecodeError as error:
            may_be_truncated = error.msg.startswith("Unterminated") or error.pos > size - 16
            if start + size >= len(text) or not may_be_truncated:
                raise
            size *= 8
        else:
            return data, start + length


def _skip_pattern(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _find_next_item(text: str, start: int) -> int:
    """Return the position of the item after the invalid one at `start`, by its indentation or its first key."""
    indent = text[max(start - 80, 0) : start].rpartition("\n")[2]
    first_key = _FIRST_KEY.match(text, start)
    patterns = [rf"\n[ \t]{{0,{len(indent)}}}(?=\{{)"] if not indent.strip() else []
    patterns.append(f"(?={re.escape(first_key[0])})" if first_key else r'(?=\{\s*"(?:id|type|title)")')
    matches = (re.compile(pattern).search(text, start + 1) for pattern in patterns)
    return next((match.end() for match in matches if match), len(text))


def parse_csl_item(item: dict[str, Any]) -> Reference:
    """Map the variables of the CSL or Crossref `item` to the fields of a reference, which are not yet normalized."""
    remaining = crossref.convert_to_csl(item)
    fields: Reference = {key: _to_string(remaining.pop(variable, "")) for key, variable in VARIABLES.items()}
    title, subtitle = get_text_field(fields, "title"), _to_string(remaining.pop("subtitle", ""))
    if title and subtitle and not title.lower().endswith(subtitle.lower()):
        fields["title"] = f"{title}: {subtitle}"
    protected_phrases = find_nocase_phrases(title)
    for key in ("title", "venue", "series", "publisher", "abstract"):
        fields[key] = strip_markup(get_text_field(fields, key))
    if protected_phrases:
        fields["bib_protected"] = protected_phrases + find_acronyms(get_text_field(fields, "title"))
    for key in ("isbn", "issn"):
        fields[key] = list(dict.fromkeys(map(_to_string, _to_list(item.get(VARIABLES[key])))))
    if fields["type"] == "document":
        fields["type"] = ""
    for key, variable in NAME_VARIABLES.items():
        fields[key] = list(map(_parse_name, _to_list(remaining.pop(variable, None))))
    fields["retracted"] = crossref.get_retraction(item)
    fields["published"] = _parse_date(remaining.pop("issued", ""))
    keywords = remaining.pop("keyword", "")
    fields["tags"] = (
        list(map(_to_string, keywords)) if isinstance(keywords, list) else split_keywords(_to_string(keywords))
    )
    fields["arxiv"] = extract_arxiv_id(_to_string(remaining.get("number")), bare=False)
    # Zotero's ids are URLs or row numbers, not citation keys.
    if (label := _to_string(remaining.pop("id", ""))) and not re.search(r"^[\d/]+$|://|^\d+/", label):
        fields["citekey"] = fields["citekey"] or label
    overrides = _pop_overrides(remaining)
    for name, value in remaining.items():
        serialized = (
            json.dumps(value, ensure_ascii=False) if value and isinstance(value, list | dict) else _to_string(value)
        )
        fields[f"csl_{collapse_whitespace(name)}"] = serialized
    return fields | overrides


def _pop_overrides(remaining: dict[str, Any]) -> Reference:
    """Remove and return the fields that `write_csl` stored under `custom`. An empty string deletes a field."""
    custom = remaining.get("custom")
    if not isinstance(custom, dict) or not isinstance(overrides := custom.get("claimbook"), dict):
        return {}
    remaining["custom"] = {name: value for name, value in custom.items() if name != "claimbook"}
    keys = [key for key in overrides if key in KEYS or key.startswith(IMPORTED_PREFIXES)]
    return {key: "" if overrides[key] == "" else get_list_field(overrides, key) for key in keys}


def _to_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _to_string(value: object) -> str:
    """Return a variable's text. Crossref wraps some strings in lists."""
    value = value[0] if isinstance(value, list) and value else value
    return str(value) if isinstance(value, str | int | float) else ""


def _parse_name(name: object) -> str:
    """Return the stored form of a CSL name."""
    if not isinstance(name, dict):
        return normalize_name(collapse_whitespace(_to_string(name)))

    def join_parts(*parts: str) -> str:
        return collapse_whitespace(strip_markup(" ".join(_to_string(name[part]) for part in parts if part in name)))

    family = attach_particle(join_parts("dropping-particle", "non-dropping-particle", "family"))
    return serialize_name(Name(family or join_parts("literal", "name"), join_parts("given"), join_parts("suffix")))


def _parse_date(date: object) -> str:
    if not isinstance(date, dict):
        return _to_string(date)
    endpoints = [[part for part in map(_to_string, _to_list(end)) if part] for end in _to_list(date.get("date-parts"))]
    text = "/".join("-".join(part.zfill(2) for part in end) for end in endpoints if end)
    return text or _to_string(date.get("raw")) or _to_string(date.get("literal"))
