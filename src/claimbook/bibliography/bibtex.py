"""Map the fields of BibTeX and BibLaTeX items to references."""

import re
from collections.abc import Iterator
from functools import lru_cache

from claimbook.bibliography.bibtex_syntax import Block, iter_blocks
from claimbook.bibliography.case_protection import find_braced_phrases
from claimbook.bibliography.dates import extract_year, parse_month, parse_partial_date
from claimbook.bibliography.identifiers import extract_arxiv_id
from claimbook.bibliography.latex import is_balanced, to_text, unescape_verbatim
from claimbook.bibliography.latex_macros import expand_macros
from claimbook.bibliography.names import Name, serialize_name
from claimbook.bibliography.reference import Item, Reference, build_item, collapse_whitespace
from claimbook.bibliography.source_names import attach_particle, parse_name_list, split_name_list
from claimbook.entries.model import IMPORTED_PREFIXES

# For each key of a reference, the fields that can give it, in order of preference. Exports use the first.
FIELDS = {
    "title": ("title",),
    "genre": ("type",),
    "venue": ("journal", "journaltitle", "booktitle"),
    "issue": ("number", "issue"),
    "publisher": ("publisher", "school", "institution"),
    "place": ("address", "location"),
    **{key: (key,) for key in ("series", "edition", "volume", "pages", "isbn", "issn", "doi", "url")},
    **{key: (key,) for key in ("language", "abstract", "note", "retracted")},
}
# For each CSL type, its BibTeX entry types. Exports use the first.
ENTRY_TYPES = {
    "article-journal": ("article",),
    "paper-conference": ("inproceedings", "conference"),
    "book": ("book", "mvbook", "collection", "proceedings"),
    "chapter": ("incollection", "inbook", "inreference"),
    "thesis": ("phdthesis", "mastersthesis", "thesis"),
    "report": ("techreport", "report", "manual"),
    "manuscript": ("unpublished",),
    "pamphlet": ("booklet",),
    "webpage": ("online", "electronic", "www"),
    **{name: (name,) for name in ("software", "dataset", "patent")},
}
VERBATIM_FIELDS = ("doi", "url", "eprint", "file", "pdf", "biburl")
MASTERS_THESIS = "Master's thesis"

_CSL_TYPES = {name: csl_type for csl_type, names in ENTRY_TYPES.items() for name in names}
# BibLaTeX's localization keys for the field `type`.
_GENRES = {"mathesis": MASTERS_THESIS, "phdthesis": "PhD thesis", "bathesis": "Bachelor's thesis"}
_GENRES |= {"candthesis": "Candidate thesis", "techreport": "Technical report", "resreport": "Research report"}
_NOT_INHERITED = {"title", "subtitle", "shorttitle", "doi", "eprint", "url", "abstract", "keywords", "note", "file"}
_MAX_INHERITANCE_DEPTH = 3
_EXTENDED_NAME = re.compile(r"(?:^|,)\s*(?:family|given)\s*=")


def read_bibtex(text: str) -> Iterator[Item]:
    """Yield every item of the BibTeX or BibLaTeX file `text`."""
    blocks = list(iter_blocks(text))
    blocks_by_key = {block.key.lower(): block for block in reversed(blocks) if not block.error}
    for block in blocks:
        if block.error:
            yield Item(block.line, block.key or f"@{block.type}", {}, block.error)
        elif block.type != "xdata":
            reference = _build_reference(block, _inherit_fields(block, blocks_by_key, _MAX_INHERITANCE_DEPTH))
            yield build_item(block.line, reference, tuple(dict.fromkeys(block.remarks)))


def _inherit_fields(block: Block, blocks_by_key: dict[str, Block], max_depth: int) -> dict[str, str]:
    """Return the non-blank fields of `block`, with those that it inherits through `xdata` and `crossref`."""
    fields = {name: value for name, value in block.fields.items() if value.strip()}
    for link in ("xdata", "crossref"):
        for key in filter(None, map(str.strip, fields.pop(link, "").split(","))):
            if key.lower() not in blocks_by_key:
                block.remarks.append(f"its {link} {key} is not in this file, so nothing is inherited")
            elif max_depth:
                inherited = _inherit_fields(blocks_by_key[key.lower()], blocks_by_key, max_depth - 1)
                fields = (inherited if link == "xdata" else _select_inherited_fields(inherited, fields)) | fields
    return fields


def _select_inherited_fields(parent: dict[str, str], child: dict[str, str]) -> dict[str, str]:
    excluded = _NOT_INHERITED | ({"date", "year"} if child.keys() & {"date", "year"} else set())
    container = {"booktitle": parent["title"]} if "title" in parent else {}
    return container | {name: value for name, value in parent.items() if name not in excluded}


def _build_reference(block: Block, fields: dict[str, str]) -> Reference:
    if "title" in fields and "subtitle" in fields:
        fields["title"] += ": " + fields.pop("subtitle")
    # In BibTeX, unlike BibLaTeX, the title of an @inbook is the book's. `chapter` is a number or the chapter's title.
    if block.type == "inbook" and "booktitle" not in fields and _is_chapter_title(fields.get("chapter", "")):
        fields["booktitle"], fields["title"] = fields.get("title", ""), fields.pop("chapter")
    reference: Reference = {
        "citekey": block.key,
        "authors": _parse_names(fields.pop("author", "")),
        "editors": _parse_names(fields.pop("editor", "")),
        "tags": _parse_keywords(fields.pop("keywords", "") or fields.pop("keyword", "")),
    }
    texts = {name: _read_verbatim(text) if name in VERBATIM_FIELDS else to_text(text) for name, text in fields.items()}
    reference["type"] = texts.pop("csl_type", _CSL_TYPES.get(block.type, ""))
    if "type" in texts:
        texts["type"] = _GENRES.get(texts["type"], texts["type"])
    elif block.type == "mastersthesis":
        texts["type"] = MASTERS_THESIS
    if block.type in ("manual", "proceedings", "inbook") or (block.type == "mastersthesis" and "type" in fields):
        texts["entrytype"] = block.type
    if block.type == "manual" and "organization" in texts and "publisher" not in texts:
        texts["publisher"] = texts.pop("organization")
    if len(urls := re.split(r"\s+(?=https?://)", texts.get("url", ""), maxsplit=1)) > 1:
        texts["url"], texts["urls"] = urls
    for key, names in FIELDS.items():
        for name in names:
            if name in texts:
                reference[key] = texts.pop(name)
                break
    if "url" not in reference and re.fullmatch(r"https?://\S+", texts.get("howpublished", "")):
        reference["url"] = texts["howpublished"]
    reference["arxiv"] = _pop_arxiv_id(texts)
    reference["year"], reference["published"] = _pop_date(texts)
    reference |= {name if name.startswith(IMPORTED_PREFIXES) else f"bib_{name}": text for name, text in texts.items()}
    reference["bib_protected"] = find_braced_phrases(fields.get("title", ""))
    return reference


def _is_chapter_title(latex: str) -> bool:
    pattern = r"(?i:chapter|chap\.?|ch\.?|appendix)? ?(?:[A-Z]?[\d\s.,–-]*[a-z]?|[IVXLC]+)"
    return not re.fullmatch(pattern, to_text(latex).strip())


def _strip_outer_braces(latex: str) -> str:
    """Remove one pair of braces that encloses all of `latex`. Web of Science adds such a pair to every value."""
    latex = latex.strip()
    return latex[1:-1] if latex.startswith("{") and latex.endswith("}") and is_balanced(latex[1:-1]) else latex


def _read_verbatim(latex: str) -> str:
    text = _strip_outer_braces(unescape_verbatim(latex))
    return text[5:-1] if text.startswith("\\url{") and text.endswith("}") else text


def _pop_arxiv_id(texts: dict[str, str]) -> str:
    archive = (texts.get("archiveprefix") or texts.get("eprinttype") or "arxiv").strip().lower()
    if archive != "arxiv" or "eprint" not in texts or not extract_arxiv_id(texts["eprint"]):
        return texts.pop("arxiv", "") or texts.pop("arxivid", "")
    texts.pop("archiveprefix", None)
    texts.pop("eprinttype", None)
    return texts.pop("eprint")


def _pop_date(texts: dict[str, str]) -> tuple[str, str]:
    """Remove and return the year and the full date. A `month` that is no month, such as "Spring", stays in `texts`."""
    year = texts.pop("year", "").strip()
    if "date" in texts:
        return year, texts.pop("date")
    if "month" not in texts or not year or year != extract_year(year):
        return year, ""
    if not (month := parse_month(texts["month"].strip())):
        is_month_and_day = re.fullmatch(r"[A-Za-z]+\.? \d\d?|\d\d? [A-Za-z]+", texts["month"])
        if date := parse_partial_date(f"{texts['month']} {year}") if is_month_and_day else "":
            del texts["month"]
        return year, date
    del texts["month"]
    if "day" in texts and (date := parse_partial_date(f"{year}-{month}-{texts['day'].strip()}")):
        del texts["day"]
        return year, date
    return year, f"{year}-{month:02d}"


def _split_outside_braces(latex: str, separator: str) -> list[str]:
    """Split `latex` at each match of the pattern `separator` that is not inside braces."""
    if "{" not in latex and "\\" not in latex:
        return re.split(separator, latex)
    pieces, start, depth = [], 0, 0
    for match in re.finditer(rf"\\.|[{{}}]|({separator})", latex):
        depth += (match[0] == "{") - (match[0] == "}")
        if match[1] and depth == 0:
            pieces.append(latex[start : match.start()])
            start = match.end()
    return [*pieces, latex[start:]]


def _parse_keywords(latex: str) -> list[str]:
    if ";" in latex and len(pieces := _split_outside_braces(_strip_outer_braces(latex), ";")) > 1:
        return list(map(to_text, pieces))
    if len(pieces := _split_outside_braces(latex, ",")) == 1:
        pieces = _split_outside_braces(latex, "\n")  # EndNote writes one keyword per line.
    return list(map(to_text, pieces))


def _parse_names(latex: str) -> list[str]:
    if not latex:
        return []
    names = [name.strip(" ,") for name in _split_outside_braces(collapse_whitespace(latex), "(?i: and )")]
    return parse_name_list([text for name in names if name for text in _convert_name(name)])


@lru_cache(maxsize=4096)
def _convert_name(latex: str) -> list[str]:
    """Convert one item of a name field to text, in the stored form if its braces or commas delimit its parts.

    The result has several names if the item is a list in Scopus's style.
    """
    if "\\" in latex:
        latex = expand_macros(latex).replace("{}", "") if "noop" in latex.lower() else latex
    raw_parts = _split_outside_braces(latex, ",")
    if "=" in latex and _EXTENDED_NAME.search(latex):
        return [serialize_name(_parse_extended_name(raw_parts))]
    parts = [collapse_whitespace(to_text(part)) for part in raw_parts]
    is_braced = any(_strip_outer_braces(part) != part.strip() for part in raw_parts)
    if not is_braced and len(names := split_name_list(", ".join(parts))) > 1:
        return names
    if len(parts) == 2 and parts[1].rstrip(".") not in ("Jr", "Sr"):
        return [_format_parts(Name(attach_particle(parts[0]), parts[1]))]
    words = _split_outside_braces(latex, "[ ~]")
    if len(parts) == 1 and words[-1].startswith("{") and (len(words) == 1 or " " in to_text(words[-1])):
        family, given = (collapse_whitespace(to_text(part)) for part in (words[-1], " ".join(words[:-1])))
        return [_format_parts(Name(family, given))]
    return [", ".join(parts)]


def _format_parts(name: Name) -> str:
    """Format `name` so that `parse_name_list` cannot reinterpret its parts."""
    text = serialize_name(name)
    if not name.given:
        return f"{{{name.family}}}"
    return f"{name.family}, {name.given}" if text.endswith((name.family, name.given)) and "," not in text else text


def _parse_extended_name(parts: list[str]) -> Name:
    """Parse BibLaTeX's `family=Berg, given=Anna, prefix=van den`."""
    pairs = (part.strip(' "').partition("=") for part in parts)
    values = {key.strip(): collapse_whitespace(to_text(value)) for key, _, value in pairs}
    family = attach_particle(f"{values.get('prefix', '')} {values.get('family', '')}".strip())
    return Name(family, values.get("given", ""), values.get("suffix", ""))
