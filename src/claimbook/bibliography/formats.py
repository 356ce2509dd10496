"""Detect the format of a bibliography, and read or write all its items."""

import json
import re
from collections.abc import Iterable

import webencodings

from claimbook.bibliography.bibtex import read_bibtex
from claimbook.bibliography.bibtex_writer import write_bibtex
from claimbook.bibliography.csl import read_csl
from claimbook.bibliography.csl_writer import write_csl
from claimbook.bibliography.endnote import read_endnote
from claimbook.bibliography.pubmed import read_pubmed
from claimbook.bibliography.reference import Item, Reference
from claimbook.bibliography.ris import read_ris
from claimbook.bibliography.web_of_science import read_web_of_science
from claimbook.errors import FormatError

_READERS = {
    "csl": read_csl,
    "ris": read_ris,
    "pubmed": read_pubmed,
    "endnote": read_endnote,
    "web_of_science": read_web_of_science,
    "bibtex": read_bibtex,
}
# The first signature in a file determines its format.
_SIGNATURE = re.compile(
    r"""(?P<csl>\A\s*+(?:(?://|```).*\s*)*+(?:\[\s*[{\]]|\{\s*"))
    | (?P<ris>^[ \t]*+TY\s{1,3}[-–—])
    | (?P<pubmed>^[ \t]*+PMID\s?[-–—]\s)
    | (?P<endnote>^[ \t]*+%0\s++[A-Za-z].*+\s++%\S\s)
    | (?P<web_of_science>^PT\s[A-Z]\s*+^[A-Z][A-Z0-9]\s)
    | (?P<bibtex>(?<!\w)@[ \t]*\w+\s*[{(])""",
    re.MULTILINE | re.VERBOSE,
)
_COLOR_CODE = re.compile("\x1b\\[[0-9;]*m")
_FORMAT_NAMES = "BibTeX, RIS or CSL-JSON, nor PubMed, EndNote or Web of Science text"


def decode_bibliography(data: bytes) -> str:
    """Decode `data` as UTF-8, or as UTF-16 if it starts with that byte-order mark.

    Raises:
        FormatError: `data` is not valid in that encoding.
    """
    try:
        return str(webencodings.decode(data, webencodings.UTF8, errors="strict")[0])
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(line, "this is not UTF-8 text. Save or export the file as UTF-8.") from None


def read_bibliography(text: str) -> list[Item]:
    """Return every item of the bibliography `text`, including the invalid ones.

    Raises:
        FormatError: `text` is empty, or is in no supported format.
    """
    # Concatenated files have a byte-order mark at the start of each part.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
    text = _COLOR_CODE.sub("", text)
    if not text.strip():
        raise FormatError(1, "this file is empty. Export the library again.")
    if not (signature := _SIGNATURE.search(text)):
        raise FormatError(1, f"this is not {_FORMAT_NAMES}. Export the library in one of those formats, as UTF-8.")
    return list(_READERS[str(signature.lastgroup)](text))


def format_bibtex(references: Iterable[Reference]) -> str:
    """Return `references`, each of which has a unique `citekey`, as a BibTeX file."""
    return "\n".join(map(write_bibtex, references))


def format_csl_json(references: Iterable[Reference]) -> str:
    """Return `references`, each of which has a unique `citekey`, as a CSL-JSON file."""
    return json.dumps(list(map(write_csl, references)), ensure_ascii=False, indent=2) + "\n"
