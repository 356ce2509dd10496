"""Read PubMed's MEDLINE format (`.nbib`)."""

import re
from collections.abc import Iterator

from claimbook.bibliography.dates import parse_partial_date
from claimbook.bibliography.names import Name, serialize_name
from claimbook.bibliography.reference import Item, Reference, build_item, collapse_whitespace
from claimbook.bibliography.rich_text import strip_markup
from claimbook.bibliography.source_names import normalize_name
from claimbook.bibliography.tagged import TaggedItem, split_items

# A tag is padded to four characters. A continuation line is indented by six.
_TAG_LINE = re.compile(r"\s{0,4}([A-Z]{2,4})\s{0,3}[-–—](?:\s+|$)(.*)")
_TAGS = {
    "venue": ("JT", "TA", "BTI"),
    "series": ("CTI",),
    "edition": ("EN",),
    "volume": ("VI",),
    "issue": ("IP",),
    "publisher": ("PB",),
    "isbn": ("ISBN",),
    "language": ("LA",),
    "published": ("DP",),
}


def read_pubmed(text: str) -> Iterator[Item]:
    """Yield every item of the MEDLINE file `text`."""
    for item in split_items(text, _TAG_LINE, "PMID"):
        if len(set(item.values.get("TI", ()))) > 1:
            yield Item(item.line, "", {}, "it has several TI lines. Start each item with a PMID line.")
        else:
            yield build_item(item.line, _parse_item(item))


def _parse_item(item: TaggedItem) -> Reference:
    csl_type = "article-journal" if "BTI" not in item.values else "chapter" if "TI" in item.values else "book"
    # PubMed ends every title with a period.
    title = re.sub(r"(?<![.A-Z]\.[A-Z])(?<!\.)\.$", "", strip_markup(collapse_whitespace(item.pop_text("TI", "BTI"))))
    reference: Reference = {"type": csl_type, "title": title}
    reference |= {key: item.pop_text(*tags) for key, tags in _TAGS.items()}
    reference["authors"] = _pop_names(item, "FAU", "AU") + [
        serialize_name(Name(collapse_whitespace(name))) for name in item.pop_values("CN")
    ]
    reference["editors"] = _pop_names(item, "FED", "ED")
    reference["pages"] = _expand_page_range(item.pop_text("PG"))
    reference["issn"] = list(dict.fromkeys(value.partition(" ")[0] for value in item.pop_values("IS")))
    identifiers = map(collapse_whitespace, item.values.get("LID", []) + item.values.get("AID", []))
    reference["doi"] = next((value[:-5].replace(" ", "") for value in identifiers if value.endswith("[doi]")), "")
    reference["abstract"] = strip_markup(item.pop_paragraphs("AB"))
    reference["tags"] = [keyword.lstrip("*") for keyword in item.pop_values("OT")]
    reference["retracted"] = _get_retraction(item)
    return reference | item.get_unmapped_fields()


def _pop_names(item: TaggedItem, full_tag: str, short_tag: str) -> list[str]:
    """Remove and return the full names (`Lee, Ann`) or, without them, the short names (`Lee A`)."""
    short_names = [re.sub(r" ([A-Z]+)(?: (Jr|Sr))?$", r", \1, \2", name) for name in item.pop_values(short_tag)]
    return [normalize_name(collapse_whitespace(name)) for name in item.pop_values(full_tag) or short_names]


def _expand_page_range(pages: str) -> str:
    """Expand an abbreviated range: `1185-92` becomes `1185-1192`."""
    if match := re.fullmatch(r"(\d+)-(\d+)", pages):
        return f"{match[1]}-{match[1][: -len(match[2])]}{match[2]}"
    return pages


def _get_retraction(item: TaggedItem) -> str:
    """Return the date in the citation of the retraction notice (RIN), `true` if there is no date, or ""."""
    notice = collapse_whitespace(" ".join(item.values.get("RIN", ())))
    if not notice and "Retracted Publication" not in item.values.get("PT", ()):
        return ""
    date = re.search(r"\. (\d{4}(?: [A-Z][a-z]{2}(?: \d\d?)?)?)\b", notice)
    return (parse_partial_date(date[1]) if date else "") or "true"
