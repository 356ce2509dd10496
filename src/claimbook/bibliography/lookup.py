"""Fetch a paper's metadata by its DOI or arXiv id.

A DOI is resolved by content negotiation (https://citation.doi.org/docs.html), and an arXiv id through the query
interface (https://info.arxiv.org/help/api/user-manual.html).
"""

import json
import re
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import quote

from claimbook.bibliography.csl import parse_csl_item
from claimbook.bibliography.identifiers import require_arxiv, require_doi
from claimbook.bibliography.latex import to_text
from claimbook.bibliography.reference import KEYS, Reference, add_retraction, collapse_whitespace, normalize_reference
from claimbook.bibliography.source_names import normalize_name, parse_given_first_name
from claimbook.errors import MetadataLookupError
from claimbook.utils.version import __version__

if TYPE_CHECKING:
    import httpx

_MAX_ATTEMPTS = 3
_MAX_RETRY_DELAY = 30
_RETRY_STATUSES = (429, 500, 502, 503, 504)
_NAMESPACES = {"": "http://www.w3.org/2005/Atom", "arxiv": "http://arxiv.org/schemas/atom"}
# The arXiv API has no field for a withdrawal. By convention the comment of the last version announces it.
_WITHDRAWAL = re.compile(
    r"^withdrawn\b|\bth(?:is|e) (?:paper|article|manuscript|preprint|submission|work) (?:has been|is) withdrawn"
    r"(?! from)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class MetadataClient:
    """A client of the DOI resolver and the arXiv API.

    Attributes:
        doi_url: The base URL of the resolver.
        arxiv_url: The URL of arXiv's query interface.
        timeout: Seconds to wait for each response.
        retry_delay: Seconds before the first retry. arXiv requires three seconds between requests.
    """

    doi_url: str
    arxiv_url: str
    timeout: float = 10
    retry_delay: float = 3

    def fetch_doi(self, text: str) -> Reference:
        """Return the reference for the DOI in `text`.

        Raises:
            UsageError: `text` is not a DOI.
            MetadataLookupError: The resolver is unreachable or has no metadata.
        """
        doi = require_doi(text)
        response = self._send_request(
            f"{self.doi_url.rstrip('/')}/{quote(doi)}", "application/vnd.citationstyles.csl+json"
        )
        if response.status_code == 404:
            raise MetadataLookupError(f"the DOI {doi} does not exist at {self.doi_url}. Check its spelling.")
        try:
            item = json.loads(response.content) if response.status_code == 200 else None
        except ValueError:
            item = None
        fields = parse_csl_item(item) if isinstance(item, dict) else {}
        if not fields.get("title"):
            raise MetadataLookupError(f"{self.doi_url} has no details of {doi} (status {response.status_code}).")
        for key in ("authors", "editors"):
            # DataCite returns `Lee, Ann` as a literal name if the depositor did not give its type.
            fields[key] = [normalize_name(name.strip("{}")) if name.count(",") == 1 else name for name in fields[key]]
        fields = {key: fields[key] for key in KEYS if key in fields} | {"doi": doi, "citekey": ""}
        return normalize_reference(add_retraction(fields))

    def fetch_arxiv(self, text: str) -> Reference:
        """Return the reference for the arXiv id in `text`.

        Raises:
            UsageError: `text` is not an arXiv id.
            MetadataLookupError: The API is unreachable or has no such paper.
        """
        from xml.etree import ElementTree

        arxiv = require_arxiv(text)
        response = self._send_request(f"{self.arxiv_url}?id_list={arxiv}", "application/atom+xml")
        try:
            entry = ElementTree.fromstring(response.content).find("entry", _NAMESPACES)
        except ElementTree.ParseError:
            raise MetadataLookupError(f"{self.arxiv_url} sent no Atom feed (status {response.status_code}).") from None
        if entry is None or not entry.findtext("title", "", _NAMESPACES).strip():
            raise MetadataLookupError(f"arXiv has no paper {arxiv}. Check its spelling.")

        def get_text(name: str) -> str:
            return collapse_whitespace(entry.findtext(name, "", _NAMESPACES))

        if "/api/errors" in get_text("id"):
            raise MetadataLookupError(f"arXiv refused {arxiv}: {get_text('summary')}.")
        names = [collapse_whitespace(to_text(name.text or "")) for name in entry.findall("author/name", _NAMESPACES)]
        fields: Reference = {
            "title": to_text(get_text("title")),
            "authors": [parse_given_first_name(name) for name in names if any(map(str.isalpha, name))],
            "published": get_text("published")[:10],
            "venue": to_text(get_text("arxiv:journal_ref")),
            "doi": get_text("arxiv:doi"),
            "abstract": to_text(get_text("summary")),
        }
        if _WITHDRAWAL.search(get_text("arxiv:comment")):
            fields["retracted"] = get_text("updated")[:10] or "true"
        return normalize_reference(
            fields | {"type": "article", "arxiv": arxiv, "url": f"https://arxiv.org/abs/{arxiv}"}
        )

    def _send_request(self, url: str, accept: str) -> "httpx.Response":
        """GET `url`, retrying after a read timeout or a status in _RETRY_STATUSES. A connection error is final."""
        import httpx

        headers = {"Accept": accept, "User-Agent": f"claimbook/{__version__}"}
        service = "/".join(url.split("/")[:3])
        for attempt in range(1, _MAX_ATTEMPTS + 1):
            delay = self.retry_delay * attempt
            try:
                response = httpx.get(url, headers=headers, timeout=self.timeout, follow_redirects=True)
            except (httpx.ReadTimeout, httpx.ReadError, httpx.RemoteProtocolError):
                failure = f"gave no answer within {self.timeout:g} s"
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                raise MetadataLookupError(f"cannot reach {service} ({error}); you may be offline.") from None
            else:
                if response.status_code not in _RETRY_STATUSES:
                    return response
                failure = f"is busy (status {response.status_code})"
                delay = max(delay, _parse_retry_after(response.headers.get("Retry-After", "")))
            if attempt == _MAX_ATTEMPTS or delay > _MAX_RETRY_DELAY:
                break
            time.sleep(delay)
        raise MetadataLookupError(f"{service} {failure}. Try again later.")


def _parse_retry_after(retry_after: str) -> float:
    """Return the delay in seconds that a Retry-After header requests, as a number or as a date."""
    from email.utils import mktime_tz, parsedate_tz

    if date := parsedate_tz(retry_after):
        return mktime_tz(date) - time.time()
    return float(retry_after) if retry_after.isdecimal() else 0
