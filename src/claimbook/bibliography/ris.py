"""Read RIS. The meaning of a tag depends on the item's type and on the vendor that wrote it."""

import re
from collections.abc import Iterator

from claimbook.bibliography.dates import extract_year
from claimbook.bibliography.identifiers import extract_doi
from claimbook.bibliography.names import Name, serialize_name
from claimbook.bibliography.reference import Item, Reference, build_item, collapse_whitespace
from claimbook.bibliography.rich_text import strip_markup
from claimbook.bibliography.source_names import parse_name_list, split_name_list
from claimbook.bibliography.tagged import MISSING_END_REMARK, TaggedItem, split_items

_TAG_LINE = re.compile(r"\s*([A-Z][A-Z0-9])\s{1,3}[-–—](?:\s+|$)(.*)")
# For each key of a reference, the tags that can give it, in order of preference.
_TAGS = {
    "title": ("TI", "T1", "CT"),
    "venue": ("T2", "JF", "JO", "BT", "JA", "J2"),
    "series": ("T3",),
    "edition": ("ET",),
    "volume": ("VL",),
    "issue": ("IS",),
    "publisher": ("PB",),
    "place": ("CY", "PP"),
    "language": ("LA",),
    "citekey": ("ID",),
}
_TAGS_BY_TYPE = {
    "book": _TAGS | {"title": ("TI", "T1", "BT"), "venue": (), "series": ("T2", "T3")},
    "report": _TAGS | {"venue": (), "series": ("T2", "T3")},
    "thesis": _TAGS | {"venue": ()},
    "paper-conference": _TAGS | {"venue": ("C3", *_TAGS["venue"])},
    "article-journal": _TAGS | {"edition": ()},  # EndNote writes an article's online date under ET.
}
_RICH_TEXT_KEYS = ("title", "venue", "series", "publisher")
_TYPES = {
    **dict.fromkeys(("JOUR", "EJOUR", "JFULL", "INPR"), "article-journal"),
    **dict.fromkeys(("CONF", "CPAPER"), "paper-conference"),
    **dict.fromkeys(("BOOK", "EBOOK", "EDBOOK"), "book"),
    **dict.fromkeys(("CHAP", "ECHAP"), "chapter"),
    **dict.fromkeys(("UNPB", "MANSCPT"), "manuscript"),
    **dict.fromkeys(("ELEC", "WEB"), "webpage"),
    "THES": "thesis",
    "RPRT": "report",
    "COMP": "software",
    "DATA": "dataset",
    "PAT": "patent",
    "MGZN": "article-magazine",
    "NEWS": "article-newspaper",
    "BLOG": "post-weblog",
    "ENCYC": "entry-encyclopedia",
}
_ISBN = re.compile(r"(?<![\w-])(?:97[89][- ]?)?(?:\d-?){9}[\dXx](?![\w-])")
_ISSN = re.compile(r"(?<![\w-])(\d{4})-?(\d{3}[\dXx])(?![\w-])")


def read_ris(text: str) -> Iterator[Item]:
    """Yield every item of the RIS file `text`."""
    for item in split_items(text, _TAG_LINE, "TY", "ER"):
        if "TY" not in item.values:
            yield Item(item.line, "", {}, "these tags are outside any item. Put a `TY  - JOUR` line above them.")
        else:
            remarks = () if item.values.pop("ER", None) else (MISSING_END_REMARK,)
            yield build_item(item.line, parse_ris_item(item), remarks)


def parse_ris_item(item: TaggedItem) -> Reference:
    """Map the RIS tags of `item` to the fields of a reference, which are not yet normalized."""
    ris_type = collapse_whitespace(item.pop_text("TY")).upper()
    csl_type = _TYPES.get(ris_type, "")
    texts = {key: item.pop_text(*tags) for key, tags in _TAGS_BY_TYPE.get(csl_type, _TAGS).items()}
    for key in _RICH_TEXT_KEYS:
        texts[key] = strip_markup(texts[key].replace("\n", " "))
    reference: Reference = {"type": csl_type, **texts, "doi": _pop_doi(item), "genre": _pop_genre(item)}
    reference["abstract"] = strip_markup(item.pop_paragraphs("AB", "N2"))
    reference["note"] = item.pop_paragraphs("N1")
    reference["authors"], reference["editors"] = _pop_names(item, ris_type, csl_type)
    reference["tags"] = [tag for line in item.pop_lines("KW") for tag in line.split(";")]
    reference["pages"] = _pop_pages(item, csl_type)
    reference["url"], *item.values["UR"] = item.pop_lines("UR") or [""]
    date = item.pop_text("PY", "Y1").rstrip("/")
    reference["year"] = year = extract_year(date)
    reference["published"] = item.pop_date(year, "DA") or date
    return reference | _pop_serial_numbers(item, csl_type, has_issue=bool(texts["issue"])) | item.get_unmapped_fields()


def _pop_doi(item: TaggedItem) -> str:
    """Remove and return the DOI. EBSCO writes it under L3, and older exporters under M3 or DI."""
    for tag in ("DO", "L3", "M3", "DI"):
        text = next(filter(None, item.values.get(tag, ())), "")
        if text and (tag == "DO" or extract_doi(text)):
            return item.pop_text(tag)
    return ""


def _pop_genre(item: TaggedItem) -> str:
    """Remove and return the type of work. Under the same tag, Ovid writes a subject code: `Therapy [3311]`."""
    return "" if any(re.search(r"\[\d+\]", value) for value in item.values.get("M3", ())) else item.pop_text("M3")


def _pop_names(item: TaggedItem, ris_type: str, csl_type: str) -> tuple[list[str], list[str]]:
    """Remove and return the authors and the editors."""
    authors = item.pop_values("AU")
    known_authors = set(authors)
    authors += [name for name in item.pop_values("A1") if name not in known_authors]
    editors = item.pop_values("ED")
    if ris_type == "EDBOOK" and not editors and "A3" not in item.values:
        authors, editors = [], authors
    elif csl_type == "book":
        editors += item.pop_values("A3")  # A book's A2 is the editor of its series.
    elif csl_type not in ("article-journal", "thesis", "report", "patent"):
        editors += item.pop_values("A2")
    return _parse_names(authors), _parse_names(editors)


def _parse_names(values: list[str]) -> list[str]:
    names = []
    for text in map(collapse_whitespace, values):
        if text.endswith(","):  # EndNote's marker for an organization
            names.append(serialize_name(Name(text.rstrip(",").replace(",,", ","))))
        else:
            names += split_name_list(strip_markup(text))
    return parse_name_list(names)


def _pop_pages(item: TaggedItem, csl_type: str) -> str:
    """Remove and return the page range or, without one, the article number."""
    if csl_type in ("book", "thesis") and not any(item.values.get("EP", ())):
        return ""  # SP is the page count.
    first_page, last_page = item.pop_text("SP"), item.pop_text("EP")
    if first_page and last_page and "-" not in first_page:
        return f"{first_page}-{last_page}"
    return first_page or last_page or (item.pop_text("C7") if csl_type == "article-journal" else "")


def _pop_serial_numbers(item: TaggedItem, csl_type: str, *, has_issue: bool) -> Reference:
    """Remove and return the ISBNs and ISSNs under SN, which only their shape distinguishes, or a report's number."""
    text = "; ".join(item.values.get("SN", ()))
    if not text:
        return {}
    isbns, issns = _ISBN.findall(text), ["-".join(halves) for halves in _ISSN.findall(text)]
    if csl_type in ("report", "patent") and not has_issue and not isbns:
        return {"issue": item.pop_text("SN")}
    if isbns or issns:
        del item.values["SN"]
    return {"isbn": list(dict.fromkeys(isbns)), "issn": list(dict.fromkeys(issns))}
