"""Placeholders mark the parts of an entry's HTML that depend on other files. Rendering a page replaces them.

| kind | payload | replaced by |
|---|---|---|
| `LINK` | an id, perhaps with `#fragment` | the attributes of an `<a>` |
| `MENTION` | an address, a space, and the text as written | a bare id, which is no reference if its kind is unknown |
| `QUOTE` | its index within the entry | a quoted number |
| `TABLE` | its index within the entry | a claims table |
| `IMAGE` | a path from the record's root, percent-encoded | the `src` attribute of an `<img>` |
| `FILE` | the same | the attributes of an `<a>` to a file that is not an entry |
| `CITATION` | a citation key, as written | a link to the paper with that key |

Paths are as the author wrote them: they may not exist, or may lead out of the record.
"""

import html
from collections.abc import Callable

LINK, MENTION, QUOTE, TABLE, IMAGE, FILE, CITATION = "amqtifc"
DELIMITER = "\x1f"


def make_placeholder(kind: str, payload: object) -> str:
    """Return the placeholder of `kind`, one of this module's constants, that carries `payload`."""
    return f"{DELIMITER}{kind}{payload}{DELIMITER}"


def escape_html(text: str) -> str:
    """Escape `text` for an element or a double-quoted attribute. The result never contains a placeholder."""
    if "&" in text or "<" in text or ">" in text or '"' in text or DELIMITER in text:
        return strip_placeholders(html.escape(text, quote=False).replace('"', "&quot;"))
    return text


def strip_placeholders(markup: str) -> str:
    """Remove placeholder delimiters from `markup`."""
    return markup.replace(DELIMITER, "")


def fill_placeholders(markup: str, render_placeholder: Callable[[str, str], str]) -> str:
    """Replace each placeholder in `markup` with `render_placeholder(kind, payload)`."""
    parts = markup.split(DELIMITER)
    parts[1::2] = [render_placeholder(part[0], part[1:]) for part in parts[1::2]]
    return "".join(parts)


def list_payloads(markup: str, kind: str) -> list[str]:
    """Return the payload of each placeholder of `kind` in `markup`."""
    return [part[1:] for part in markup.split(DELIMITER)[1::2] if part[0] == kind]
