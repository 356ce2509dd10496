"""Translate Crossref's dialect of CSL-JSON, which `doi.org` returns for most DOIs, to standard CSL."""

from typing import Any

_TYPES = {
    **dict.fromkeys(("monograph", "edited-book", "reference-book", "book-set", "book-series", "proceedings"), "book"),
    **dict.fromkeys(("book-chapter", "book-section", "book-part", "book-track"), "chapter"),
    **dict.fromkeys(("journal", "journal-issue", "journal-volume", "proceedings-series"), "periodical"),
    **dict.fromkeys(("report-series", "report-component"), "report"),
    **dict.fromkeys(("component", "grant", "other"), "document"),
    "journal-article": "article-journal",
    "proceedings-article": "paper-conference",
    "posted-content": "article",
    "dissertation": "thesis",
    "reference-entry": "entry-encyclopedia",
    "peer-review": "review",
    "database": "dataset",
    "standard-series": "standard",
}
# `issued` is the earlier of the online and print dates, but volume and pages belong to the print date.
# `created` is the date on which the DOI was registered, which can be decades after publication.
_DATE_VARIABLES = ("published-print", "issued", "published-online", "published", "posted", "approved")
_RETRACTION_TYPES = ("retraction", "withdrawal", "removal")


def convert_to_csl(item: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of `item` with Crossref's types and variables replaced by CSL's. A CSL item is unchanged."""
    item = dict(item)
    if isinstance(item.get("type"), str):
        item["type"] = _TYPES.get(item["type"], item["type"])
    if variable := next((name for name in _DATE_VARIABLES if _get_date_parts(item.get(name))), None):
        item["issued"] = item[variable]
    containers = item.get("container-title")
    if isinstance(containers, list) and len(containers) > 1 and item.get("type") != "article-journal":
        item.setdefault("collection-title", containers[0])
        item["container-title"] = containers[-1]
    elif containers and item.get("type") == "book" and "member" in item:
        item.setdefault("collection-title", item.pop("container-title"))
    if institution := next((body.get("name") for body in _get_objects(item.get("institution"))), None):
        if item.get("type") == "article":
            item["container-title"] = item.get("container-title") or institution
        elif item.get("type") == "thesis" or not item.get("publisher"):
            item["publisher"] = institution
    for source, target in ("publisher-location", "publisher-place"), ("article-number", "page"), ("degree", "genre"):
        if source in item and not item.get(target):
            item[target] = item.pop(source)
    return item


def get_retraction(item: dict[str, Any]) -> str:
    """Return the date of the first retraction notice for `item`, `true` if it has no date, or "" if there is none.

    A notice is listed under `updated-by`. If it replaced the work under the same DOI, it is under `update-to`.
    """
    if "updated-by" not in item and "update-to" not in item:
        return ""
    doi = str(item.get("DOI", "")).lower()
    updates = _get_objects(item.get("updated-by"))
    updates += [update for update in _get_objects(item.get("update-to")) if str(update.get("DOI")).lower() == doi]
    dated_types = [
        ("-".join(part.zfill(2) for part in _get_date_parts(update.get("updated"))), str(update.get("type")).lower())
        for update in updates
    ]
    dates = [date for date, update_type in dated_types if update_type in _RETRACTION_TYPES]
    if not dates or any(kind == "reinstatement" and date > max(dates) for date, kind in dated_types):
        return ""
    return min(filter(None, dates), default="true")


def _get_objects(value: object) -> list[dict[str, Any]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _get_date_parts(date: object) -> list[str]:
    """Return the year, month and day of `date`, as far as known. Crossref writes an unknown date as `[[null]]`."""
    match date:
        case {"date-parts": [list(parts), *_]}:
            return [str(part) for part in parts if part]
    return []
