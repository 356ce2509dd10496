"""A paper's bibliographic details, formatted for display."""

from typing import Any, NamedTuple
from urllib.parse import quote

CITATION_FIELDS = {"authors", "author", "year", "venue", "journal", "volume", "issue", "pages", "doi", "arxiv"}
_MAX_AUTHORS = 12


class Citation(NamedTuple):
    authors: str
    year: str
    venue: str
    """With the volume, issue and pages."""
    links: list[tuple[str, str]]
    """The label and URL of each."""


def format_citation(fields: dict[str, Any]) -> Citation | None:
    """Return the citation in the front matter `fields`, or None if they have no bibliographic details."""
    from claimbook.bibliography.names import OTHERS, format_display_name
    from claimbook.bibliography.reference import get_list_field, get_text_field, read_reference

    reference = read_reference(fields)
    names = get_list_field(reference, "authors")
    authors = ", ".join(map(format_display_name, names[:_MAX_AUTHORS])) + (f" {OTHERS}" if names[_MAX_AUTHORS:] else "")
    year, venue, volume, issue, pages, doi, arxiv, url = (
        get_text_field(reference, key) for key in ("year", "venue", "volume", "issue", "pages", "doi", "arxiv", "url")
    )
    publication = " ".join(filter(None, [venue, volume + (f"({issue})" if issue else "")]))
    links = [(f"doi:{doi}", f"https://doi.org/{quote(doi, safe='/():;')}")] if doi else []
    links += [(f"arXiv:{arxiv}", f"https://arxiv.org/abs/{quote(arxiv)}")] if arxiv else []
    if not links and url.lower().startswith(("http://", "https://")):
        links.append((url.split("/")[2] or url, url))
    citation = Citation(authors, year, ", ".join(filter(None, [publication, pages.replace("-", "–")])), links)
    return citation if any(citation) else None
