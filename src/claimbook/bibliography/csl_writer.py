"""Write a reference as a CSL-JSON item."""

import json
import re
from contextlib import suppress
from typing import Any

from claimbook.bibliography.csl import NAME_VARIABLES, VARIABLES, parse_csl_item
from claimbook.bibliography.dates import parse_partial_date
from claimbook.bibliography.names import Name, parse_name
from claimbook.bibliography.reference import (
    NUMBERED_TYPES,
    Reference,
    get_list_field,
    get_text_field,
    normalize_reference,
)


def write_csl(reference: Reference) -> dict[str, Any]:
    """Return `reference` as a CSL item. Values that CSL's variables cannot hold exactly are repeated under `custom`."""
    item: dict[str, Any] = {"id": reference["citekey"], "type": "document"}
    item |= {variable: reference[key] for key, variable in VARIABLES.items() if key in reference}
    for key in NAME_VARIABLES.keys() & reference.keys():
        item[NAME_VARIABLES[key]] = [_format_name(parse_name(name)) for name in get_list_field(reference, key)]
    if date := get_text_field(reference, "published") or get_text_field(reference, "year"):
        item["issued"] = _format_date(date)
    if "tags" in reference:
        item["keyword"] = ", ".join(reference["tags"])
    if item["type"] in NUMBERED_TYPES and "issue" in item and "csl_number" not in reference:
        item["number"] = item.pop("issue")
    for key in filter(lambda key: key.startswith("csl_"), reference):
        item.setdefault(key.removeprefix("csl_"), _parse_json_or_text(get_text_field(reference, key)))
    if arxiv := get_text_field(reference, "arxiv"):
        _add_arxiv_id(item, arxiv)
    reimported = normalize_reference(parse_csl_item(item))
    changed_keys = [key for key in reimported | reference if reimported.get(key) != reference.get(key)]
    if changed_keys:
        overrides = {key: reference.get(key, "") for key in changed_keys}
        item["custom"] = (custom if isinstance(custom := item.get("custom"), dict) else {}) | {"claimbook": overrides}
    return dict(sorted(item.items(), key=lambda pair: (pair[0] != "id", pair[0].lower())))


def _add_arxiv_id(item: dict[str, Any], arxiv: str) -> None:
    """Put a preprint's id in the variables that citation styles print, as Zotero does."""
    if item["type"] in ("document", "article") and "container-title" not in item:
        item["type"] = "article"
        item.setdefault("number", f"arXiv:{arxiv}")
        item.setdefault("publisher", "arXiv")
    if "DOI" not in item:
        item.setdefault("URL", f"https://arxiv.org/abs/{arxiv}")


def _format_date(date: str) -> dict[str, Any]:
    if re.fullmatch(r"-?[0-9]{1,3}", date):
        return {"date-parts": [[int(date)]]}
    endpoints = date.split("/")
    if len(endpoints) <= 2 and all(endpoint and parse_partial_date(endpoint) == endpoint for endpoint in endpoints):
        return {"date-parts": [list(map(int, endpoint.split("-"))) for endpoint in endpoints]}
    return {"raw": date}


def _format_name(name: Name) -> dict[str, str]:
    if not name.given and not name.suffix:
        return {"literal": name.family}
    return {part: text for part, text in name._asdict().items() if text}


def _parse_json_or_text(text: str) -> object:
    if text.startswith(("[", "{")):
        with suppress(ValueError):
            return json.loads(text)
    return text
