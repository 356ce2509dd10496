"""The keys of a reference, and the normal form that every reader and look-up produces."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from claimbook.bibliography.case_protection import find_acronyms
from claimbook.bibliography.dates import extract_year, parse_partial_date
from claimbook.bibliography.identifiers import extract_arxiv_id, extract_doi
from claimbook.entries.model import IMPORTED_PREFIXES

Reference = dict[str, str | list[str]]

# In the order in which they are written. `type` is a CSL item type.
KEYS = (
    *("title", "authors", "editors", "year", "published", "type", "genre", "venue", "series", "edition", "volume"),
    *("issue", "pages", "publisher", "place", "isbn", "issn", "doi", "arxiv", "url", "language", "citekey", "tags"),
    *("retracted", "abstract", "note"),
)
# `bib_protected` lists the phrases of the title that BibTeX must not change to lower case.
LIST_KEYS = ("authors", "editors", "tags", "bib_protected")
# For these types, `issue` is the document's own number, which CSL calls `number`.
NUMBERED_TYPES = ("report", "patent", "standard")

_KEY_ALIASES = {"authors": ("author", "first_author"), "venue": ("journal", "booktitle")}
_MULTILINE_KEYS = ("abstract", "note", "bib_annote", "bib_annotation", "bib_comment")
_UNPRINTABLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")
_PAGE_DASH = re.compile(r" ?[-‐-―]+ ?")
# Publishers mark the title of a retracted work; Web of Science and Scopus also mark its document type.
_RETRACTED_TITLE = re.compile(r"(?:RETRACTED|WITHDRAWN)(?: ARTICLE| CHAPTER)?:|Retracted(?: [Aa]rticle)?:")


class Item(NamedTuple):
    """One item of a bibliography. If it is invalid, `error` has the reason and `reference` is empty."""

    line: int
    label: str
    reference: Reference
    error: str = ""
    remarks: tuple[str, ...] = ()


def build_item(line: int, fields: Mapping[str, str | list[str]], remarks: tuple[str, ...] = ()) -> Item:
    """Return the item at `line` with the normalized `fields`, or with an error if they have no title."""
    reference = normalize_reference(add_retraction(fields))
    label = get_text_field(reference, "citekey") or get_text_field(reference, "title")[:60]
    if "title" not in reference:
        return Item(line, label, {}, "it has no title. Give it one.")
    return Item(line, label, reference, "", remarks)


def add_retraction(fields: Mapping[str, str | list[str]]) -> Mapping[str, str | list[str]]:
    """Return `fields`, with `retracted: true` added if their title or genre says that the work is retracted."""
    title, genre = get_text_field(fields, "title"), get_text_field(fields, "genre")
    is_retracted = _RETRACTED_TITLE.match(title) or "(Retracted article" in title or "Retracted" in genre
    return {**fields, "retracted": "true"} if is_retracted and not fields.get("retracted") else fields


def get_text_field(reference: Mapping[str, object], key: str) -> str:
    """Return the string under `key`, or "". The items of a list are joined by semicolons."""
    value = reference.get(key, "")
    return value if isinstance(value, str) else "; ".join(get_list_field(reference, key))


def get_list_field(reference: Mapping[str, object], key: str) -> list[str]:
    """Return the non-empty strings under `key`. A single string is treated as a list of one."""
    value = reference.get(key)
    return [part for part in (value if isinstance(value, list) else [value]) if part and isinstance(part, str)]


def get_protected_phrases(reference: Reference) -> list[str]:
    """Return the phrases of the title whose case BibTeX must keep: those recorded or, by default, its acronyms."""
    if "bib_protected" in reference:
        return get_list_field(reference, "bib_protected")
    return find_acronyms(get_text_field(reference, "title"))


def collapse_whitespace(text: str) -> str:
    """Return `text` in Unicode form NFC, without control characters, and with single spaces as its only whitespace."""
    if not text.isprintable():
        text = _UNPRINTABLE.sub("", text)
    elif "  " not in text:
        return unicodedata.normalize("NFC", text.strip())
    return unicodedata.normalize("NFC", " ".join(text.split()))


def normalize_reference(fields: Mapping[str, str | list[str]]) -> Reference:
    """Return `fields` with whitespace collapsed, empty values removed, identifiers bare and keys in KEYS order."""
    reference: Reference = {}
    for key, value in fields.items():
        if not value:
            continue
        if key in LIST_KEYS:
            parts = [part for part in map(collapse_whitespace, get_list_field(fields, key)) if part]
            reference[key] = list(dict.fromkeys(parts)) if key in ("tags", "bib_protected") else parts
        elif key in _MULTILINE_KEYS:
            reference[key] = "\n\n".join(
                filter(None, map(collapse_whitespace, re.split(r"\n\s*\n", get_text_field(fields, key))))
            )
        else:
            reference[key] = collapse_whitespace(value if isinstance(value, str) else "; ".join(value))
    _normalize_identifiers(reference)
    _normalize_date(reference)
    if "pages" in reference:
        reference["pages"] = _PAGE_DASH.sub("-", get_text_field(reference, "pages"))
    if reference.get("type") in NUMBERED_TYPES and not reference.get("issue"):
        reference["issue"] = reference.pop("csl_number", "")
    protected_phrases = reference.pop("bib_protected", [])
    reference = {key: reference[key] for key in (*KEYS, *sorted(reference.keys() - KEYS)) if reference.get(key)}
    # An empty list is a value here: it means that not even the acronyms are protected.
    has_phrases = isinstance(fields.get("bib_protected"), list) or protected_phrases
    if has_phrases and protected_phrases != find_acronyms(get_text_field(reference, "title")):
        reference["bib_protected"] = protected_phrases
    return reference


def _normalize_identifiers(reference: Reference) -> None:
    doi, arxiv = get_text_field(reference, "doi"), get_text_field(reference, "arxiv")
    reference["doi"] = extract_doi(doi) or doi or extract_doi(get_text_field(reference, "url"))
    texts = [get_text_field(reference, key) for key in ("doi", "url", "venue", "volume", "issue", "bib_howpublished")]
    if (note := get_text_field(reference, "note")).startswith("arXiv"):  # Zotero's convention
        texts.append(note)
    embedded_ids = (extract_arxiv_id(text, bare=False) for text in texts if text)
    reference["arxiv"] = extract_arxiv_id(arxiv) or arxiv or next(filter(None, embedded_ids), "")


def _normalize_date(reference: Reference) -> None:
    """Set `year` if it is known, and keep `published` only if it is more precise."""
    published = get_text_field(reference, "published")
    published = parse_partial_date(published) or published
    reference["year"] = reference.get("year") or extract_year(published) or published
    reference["published"] = "" if published == reference["year"] else published


def read_reference(fields: Mapping[str, object]) -> Reference:
    """Return the reference in the front matter `fields`, without the record's own keys, such as its links."""
    reference: Reference = {
        key: get_list_field(fields, key) for key in fields if key in KEYS or key.startswith(IMPORTED_PREFIXES)
    }
    for key, aliases in _KEY_ALIASES.items():
        reference[key] = next(filter(None, (get_list_field(fields, name) for name in (key, *aliases))), [])
    if isinstance(authors := fields.get("authors") or fields.get("author"), str) and not authors.startswith("{"):
        reference["authors"] = re.split(r";| and ", authors)
    reference["tags"] = get_list_field(fields, "tags") + get_list_field(fields, "keywords")
    return normalize_reference(reference)


def split_keywords(text: str) -> list[str]:
    """Split `text` at line breaks and at semicolons or, if it has none, at commas."""
    return re.split(r"[;\n]" if ";" in text else r"[,\n]", text)
