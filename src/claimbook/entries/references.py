"""Turn the ids and link targets in prose into HTML, and note each as a citation of the entry."""

import posixpath
import re
from functools import lru_cache
from urllib.parse import quote, unquote

from claimbook.entries import ids, placeholders
from claimbook.entries.model import CITES, Entry, Link

_MAYBE_ID = re.compile(r"-(?:[0-9]|tmp)")
_SCHEME = re.compile(r"[^/?#]*:|[/\\]{2}")
_WEB = re.compile(r"https?://|mailto:", re.IGNORECASE)


def make_slug(text: str) -> str:
    """The anchor of a heading, as code hosts spell it."""
    return re.sub(r"[^\w -]", "", text.lower()).strip().replace(" ", "-")


def is_web_address(text: str) -> bool:
    return bool(_WEB.match(text))


def link_mentions(entry: Entry, text: str, line: int) -> str:
    """`text` as HTML, with a placeholder for each bare id in it."""
    parts: list[str] = []
    offset = 0
    # Scanning for the hyphen first is many times quicker than trying the whole pattern at each character.
    for hyphen in _MAYBE_ID.finditer(text):
        start = hyphen.start()
        while start > offset and "A" <= text[start - 1] <= "Z":
            start -= 1
        if start >= offset and (match := ids.MENTION.match(text, start)) and (cited := ids.parse_address(match[0])):
            line += text.count("\n", offset, start)
            entry.links.append(Link(CITES, *cited, line))
            parts += (
                placeholders.escape_html(text[offset:start]),
                placeholders.make_placeholder(placeholders.MENTION, f"{cited} {match[0]}"),
            )
            offset = match.end()
    return "".join(parts) + placeholders.escape_html(text[offset:])


def render_link_attributes(entry: Entry, target: str, line: int, *, wiki: bool = False) -> str:
    """The attributes of the `<a>` for a link's target; none for a scheme that could run code or name a local file."""
    attributes, cited, path = _parse_target(target, wiki)
    if cited:
        entry.links.append(Link(CITES, *cited, line))
    return placeholders.make_placeholder(placeholders.FILE, _resolve_path(entry, path)) if path else attributes


@lru_cache(maxsize=1 << 15)
def _parse_target(target: str, wiki: bool) -> tuple[str, ids.Address | None, str]:
    """A link's attributes and what it cites or, if it leads to some other file, that file's path."""
    if is_web_address(target):
        return f'href="{placeholders.escape_html(target)}" rel="noreferrer"', None, ""
    if _SCHEME.match(target):
        return "", None, ""
    path, _, fragment = target.rstrip("\\").partition("#")
    row = ids.normalize_row_id(fragment)
    fragment = row or make_slug(unquote(fragment))
    if not path:
        return f'href="#{fragment}"', None, ""
    name = path.rpartition("/")[2]
    address = ids.parse_address(name) if wiki or name == path else None
    if cited := address.entry if address else ids.parse_file_id(name):
        return (
            placeholders.make_placeholder(placeholders.LINK, f"{cited}#{fragment}" if fragment else cited),
            ids.Address(cited, row),
            "",
        )
    return "", None, path


def render_image(entry: Entry, target: str, description: str) -> str:
    """A local image. One from another host becomes a link, since the site requests nothing from elsewhere."""
    alt = placeholders.escape_html(description)
    if is_web_address(target):
        return f"<a {render_link_attributes(entry, target, 0)}>{alt or 'image'}</a>"
    if _SCHEME.match(target):
        return alt
    return f'<img {placeholders.make_placeholder(placeholders.IMAGE, _resolve_path(entry, target))} alt="{alt}">'


def _resolve_path(entry: Entry, path: str) -> str:
    return quote(posixpath.normpath(posixpath.join(posixpath.dirname(entry.path), unquote(path))))
