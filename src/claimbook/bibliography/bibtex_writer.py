"""Write a reference as a BibTeX item."""

import re

from claimbook.bibliography.bibtex import ENTRY_TYPES, FIELDS, MASTERS_THESIS, VERBATIM_FIELDS
from claimbook.bibliography.case_protection import format_title
from claimbook.bibliography.dates import MONTHS, parse_partial_date
from claimbook.bibliography.identifiers import extract_arxiv_id
from claimbook.bibliography.latex import is_balanced, to_latex
from claimbook.bibliography.names import OTHERS, parse_name
from claimbook.bibliography.reference import Reference, get_list_field, get_protected_phrases, get_text_field
from claimbook.entries.model import IMPORTED_PREFIXES

# BibTeX has no other entry type for a thesis below a doctorate.
_NON_DOCTORAL_GENRE = re.compile(r"(?i:master|bachelor|mathesis|diplom)|\b[MB]\.? ?(?:A|S|Sc|Eng|Phil)\b")
_PUBLISHER_FIELDS = {"phdthesis": "school", "mastersthesis": "school", "techreport": "institution"}


def write_bibtex(reference: Reference) -> str:
    """Return `reference` as one item, in fields that both BibTeX and BibLaTeX define wherever such fields exist."""
    csl_type, entry_type = get_text_field(reference, "type"), _get_entry_type(reference)
    fields = {
        "author": " and ".join(map(_format_name, get_list_field(reference, "authors"))),
        "editor": " and ".join(map(_format_name, get_list_field(reference, "editors"))),
        **{
            _get_field_name(key, entry_type, reference): _format_field(key, get_text_field(reference, key))
            for key in FIELDS
        },
        **_format_date_fields(get_text_field(reference, "year"), get_text_field(reference, "published")),
        "keywords": ", ".join(_brace_if_contains(to_latex(tag), "[,;]") for tag in get_list_field(reference, "tags")),
        "csl_type": "" if csl_type in ENTRY_TYPES else to_latex(csl_type),
    }
    fields["title"] = format_title(get_text_field(reference, "title"), get_protected_phrases(reference))
    if entry_type == "mastersthesis" and reference.get("genre") == MASTERS_THESIS and "bib_entrytype" not in reference:
        del fields["type"]
    if arxiv := get_text_field(reference, "arxiv"):
        has_other_eprint = reference.keys() & {"bib_eprint", "bib_eprinttype", "bib_archiveprefix"}
        use_eprint = extract_arxiv_id(arxiv) and not has_other_eprint
        fields |= {"eprint": arxiv, "archiveprefix": "arXiv"} if use_eprint else {"arxiv": to_latex(arxiv)}
    for key in reference:
        if key.startswith(IMPORTED_PREFIXES) and key not in ("bib_entrytype", "bib_protected"):
            name = key.removeprefix("bib_")
            name = re.sub(r"[\s=,{}\"#%]", "_", key if fields.get(name) else name)
            fields[name] = _format_field(name, get_text_field(reference, key))
    lines = [
        f"  {name} = {value if name == 'month' and value in MONTHS else '{' + value + '}'},\n"
        for name, value in fields.items()
        if value
    ]
    return f"@{entry_type}{{{get_text_field(reference, 'citekey')},\n{''.join(lines)}}}\n"


def _get_entry_type(reference: Reference) -> str:
    entry_types = ENTRY_TYPES.get(get_text_field(reference, "type"), ("article" if "venue" in reference else "misc",))
    if (imported_type := get_text_field(reference, "bib_entrytype")) in entry_types:
        return imported_type
    if entry_types[0] == "phdthesis" and _NON_DOCTORAL_GENRE.search(get_text_field(reference, "genre")):
        return "mastersthesis"
    return entry_types[0]


def _get_field_name(key: str, entry_type: str, reference: Reference) -> str:
    if key == "venue" and entry_type != "article":
        return "booktitle"
    if key == "publisher":
        is_organization = entry_type == "manual" and "bib_organization" not in reference
        return "organization" if is_organization else _PUBLISHER_FIELDS.get(entry_type, key)
    return FIELDS[key][0]


def _format_field(name: str, text: str) -> str:
    if not text:
        return ""
    if name in VERBATIM_FIELDS:
        return text if is_balanced(text) else text.replace("{", "%7B").replace("}", "%7D")
    latex = to_latex(text)
    return latex.replace("-", "--") if name == "pages" and "$" not in text else latex


def _format_date_fields(year: str, published: str) -> dict[str, str]:
    if len(published) == 7 and published == parse_partial_date(published) and published[:4] == year:
        return {"year": year, "month": MONTHS[int(published[5:]) - 1]}
    return {"year": to_latex(year), "date": to_latex(published)}


def _format_name(text: str) -> str:
    if text == OTHERS:
        return "others"
    name = parse_name(text)
    if not name.given:
        return f"{{{to_latex(' '.join(filter(None, name)))}}}"
    parts = (name.family, name.suffix, name.given)
    return ", ".join(_brace_if_contains(to_latex(part), r"(?i)\band\b|[,;]") for part in parts if part)


def _brace_if_contains(latex: str, separator: str) -> str:
    return f"{{{latex}}}" if re.search(separator, latex) else latex
