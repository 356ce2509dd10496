"""Extract DOIs and arXiv ids from the forms in which people and tools write them."""

import re
from urllib.parse import unquote

from claimbook.errors import UsageError

_DOI = re.compile(
    r"(?P<link>(?:https?://)?(?:(?:dx\.|www\.)?doi\.org|[^/\s]+/doi(?:/abs|/full|/e?pdf)?)/)?(?:doi:?\s*)?"
    r"(?P<doi>10\.\d{4,9}(?:\.\d+)*(?:/|%2F)\S+)",
    re.IGNORECASE,
)
# A space at which a long DOI was wrapped. Any other space ends the DOI.
_WRAPPED_LINE = re.compile(r"(?<=CO;) (?=2-)|(?<=\w[-/_(]) ")
_ARXIV_ID = r"(?P<id>\d\d(?:0[1-9]|1[0-2])\.\d{4,5}|[a-z]+(?:-[a-z]+)?(?:\.[a-z]{2})?/\d{7})(?P<version>v\d+)?(?!\d)"
_BARE_ARXIV = re.compile(_ARXIV_ID, re.IGNORECASE)
_NAMED_ARXIV = re.compile(r"(?:arxiv(?:\.org/(?:abs|pdf|html)/|[:.] ?| )|^(?:corr )?abs/)" + _ARXIV_ID, re.IGNORECASE)


def extract_doi(text: str) -> str:
    """Return the DOI with which `text` starts, bare, in braces, after `doi:` or as a link; otherwise ""."""
    text = text.strip()
    if " " in text:
        text = _WRAPPED_LINE.sub("", text)
    match = _DOI.match(text.strip("{}") if text.startswith("{") else text)
    if not match:
        return ""
    doi = unquote(re.split("[?#]", match["doi"])[0]) if match["link"] else match["doi"]
    return doi.rstrip(".,;")


def extract_arxiv_id(text: str, *, bare: bool = True) -> str:
    """Return the arXiv id in `text` without its version, or "".

    Args:
        text: An id, or a string that contains one.
        bare: Whether to accept an id that `text` does not label as arXiv's.
    """
    if "." not in text and "/" not in text:
        return ""
    match = (bare and _BARE_ARXIV.fullmatch(text.strip())) or _NAMED_ARXIV.search(text)
    # The subject class in math.GT/0309136 is not part of the id.
    return re.sub(r"\.[a-z]{2}/", "/", match["id"].lower()) if match else ""


def require_doi(text: str) -> str:
    """Return the DOI in `text`.

    Raises:
        UsageError: `text` is not a DOI.
    """
    if doi := extract_doi(text):
        return doi
    raise UsageError(f"{text!r} is not a DOI. Expected one such as 10.1214/aos/1176342360, bare or as a doi.org link.")


def require_arxiv(text: str) -> str:
    """Return the arXiv id in `text`.

    Raises:
        UsageError: `text` is not an arXiv id.
    """
    if arxiv := extract_arxiv_id(text):
        return arxiv
    raise UsageError(f"{text!r} is not an arXiv id. Expected one such as 1412.6980 or math/0309136, bare or as a link.")
