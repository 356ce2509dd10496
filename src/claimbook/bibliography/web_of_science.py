"""Read the plain-text export of Web of Science."""

import re
from collections.abc import Iterator

from claimbook.bibliography.names import Name, serialize_name
from claimbook.bibliography.reference import Item, Reference, build_item, collapse_whitespace
from claimbook.bibliography.rich_text import strip_markup
from claimbook.bibliography.source_names import parse_name_list
from claimbook.bibliography.tagged import MISSING_END_REMARK, TaggedItem, split_items

_TAG_LINE = re.compile(r"([A-Z][A-Z0-9])(?:\s|$)(.*)")
_FILE_TAGS = {"FN", "VR", "EF"}
_TAGS = {"title": "TI", "venue": "SO", "series": "SE", "volume": "VL", "issue": "IS", "publisher": "PU", "place": "PI"}
_TAGS |= {"isbn": "BN", "issn": "SN", "doi": "DI", "language": "LA", "abstract": "AB", "genre": "DT"}
_TYPES = {"J": "article-journal", "B": "book", "S": "chapter", "C": "paper-conference", "P": "patent"}


def read_web_of_science(text: str) -> Iterator[Item]:
    """Yield every item of the Web of Science file `text`."""
    for item in split_items(text, _TAG_LINE, "PT", "ER"):
        for tag in _FILE_TAGS:
            item.values.pop(tag, None)
        if "PT" in item.values:
            remarks = () if item.values.pop("ER", None) else (MISSING_END_REMARK,)
            yield build_item(item.line, _parse_item(item), remarks)
        elif item.values:
            yield Item(item.line, "", {}, "these tags are outside any item. Put a `PT J` line above them.")


def _parse_item(item: TaggedItem) -> Reference:
    texts = {key: strip_markup(collapse_whitespace(item.pop_text(tag))) for key, tag in _TAGS.items()}
    csl_type = _TYPES.get(item.pop_text("PT"), "")
    if csl_type == "book" and texts["venue"].lower() not in ("", texts["title"].lower()):
        csl_type = "chapter"
    if csl_type == "chapter" and "Proceedings Paper" in texts["genre"]:
        csl_type = "paper-conference"
    reference: Reference = {"type": csl_type, **texts}
    short_names, full_names = item.pop_lines("AU"), item.pop_lines("AF")
    names = [collapse_whitespace(name) for name in full_names or short_names if name != "[Anonymous]"]
    reference["authors"] = parse_name_list(names) + [serialize_name(Name(name)) for name in item.pop_lines("CA")]
    reference["editors"] = parse_name_list(item.pop_lines("BE", "ED"))
    reference["pages"] = "-".join(filter(None, (item.pop_text("BP"), item.pop_text("EP")))) or item.pop_text("AR")
    reference["tags"] = item.pop_text("DE").split(";")
    reference["year"] = year = item.pop_text("PY")
    reference["published"] = item.pop_date(year, "PD")
    return reference | item.get_unmapped_fields()
