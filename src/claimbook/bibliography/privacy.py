"""Select the fields of a reference that an export may contain by default."""

import re

from claimbook.bibliography.reference import KEYS, Reference, get_list_field

# An allow-list, since reference managers put notes, ratings, owners and file paths in fields of any name.
_BIBTEX_FIELDS = """address afterword annotator archiveprefix articleno author bookauthor booksubtitle booktitle
    booktitleaddon chapter collaboration commentator date day editora editorb editortype eid entrysubtype entrytype
    eprint eprintclass eprinttype eventdate eventtitle foreword holder howpublished institution introduction isan ismn
    isrn issue issue_date issuetitle iswc journal journalsubtitle journaltitle key langid lccn location mainsubtitle
    maintitle month mrclass mrnumber nameaddon number numpages organization origdate origlanguage origlocation
    origpublisher origtitle pagetotal pagination part pmcid pmid primaryclass protected publisher pubstate school
    shortauthor shorthand shortjournal shorttitle sortkey sortname sorttitle subtitle titleaddon translator urldate
    venue version volumes"""
_CSL_VARIABLES = """accessed archive authority chapter-number collection-editor collection-number composer
    container-author container-title-short director event event-date event-place event-title illustrator interviewer
    journalAbbreviation jurisdiction medium number number-of-pages number-of-volumes original-author original-date
    original-publisher original-publisher-place original-title page-first PMCID PMID reviewed-author reviewed-title
    scale section shortTitle status title-short translator version"""
_TAGS = "a2 a3 a4 c7 j2 ja jf jo nv pmc pmid sn sp st t2 ta"
_PUBLIC_KEYS = {
    *(key for key in KEYS if key != "note"),
    *(f"bib_{name}" for name in _BIBTEX_FIELDS.split()),
    *(f"csl_{name}" for name in _CSL_VARIABLES.split()),
    *(f"ris_{name}" for name in _TAGS.split()),
}
_LOCAL_PATH = re.compile(r"(?:file|internal-pdf|zotero):/|~/|/[^\s/]+/|[A-Za-z]:[\\/](?!/)|\\\\\w")


def remove_private_fields(reference: Reference) -> Reference:
    """Return the bibliographic fields of `reference`, without notes, local file paths and unknown imported fields."""
    return {
        key: value
        for key, value in reference.items()
        if key in _PUBLIC_KEYS
        and (key in ("title", "bib_protected") or not any(map(_LOCAL_PATH.match, get_list_field(reference, key))))
        and not (key == "url" and _is_relative_pdf_path(str(value)))
    }


def _is_relative_pdf_path(url: str) -> bool:
    return url.lower().endswith(".pdf") and "://" not in url and not url.startswith("www.")
