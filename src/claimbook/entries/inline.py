"""Render the inline syntax that the Markdown parser leaves as text: bare URLs and DOIs, citations and highlights."""

import re

from claimbook.entries import placeholders, references
from claimbook.entries.model import CITATION_PREFIX, CITES, Entry, Link
from claimbook.entries.scanner import HIDDEN_NEWLINE

_INLINE = re.compile(
    r"""(?P<url>(?<![A-Za-z0-9])(?:https?://|(?:doi|DOI):10\.[0-9]{4,9}/)[^\s<>"\x00-\x1f　-〿！-･]+)
    | (?P<citation>\[(?=[^\[\]@]*+@)[^\[\]]++\])
    | (?<![\w=])==(?![\s=])(?P<highlight>[^=]+)(?<!\s)==(?![\w=])""",
    re.VERBOSE,
)
# Pandoc's rule: punctuation inside a key is followed by a letter or digit.
_CITATION_KEY = re.compile(r"(?<![^\s\[;-])@(\w+(?:[:.#$%&+?~/-]\w+)*)")
_URL_COLON = re.compile(r":(?://|10\.)")
_TRAILING_PUNCTUATION = ".,:;!?'*_~’”"


def has_inline_syntax(source: str) -> bool:
    """Return whether `render_inline_syntax` could find anything in `source` besides bare ids."""
    return "@" in source or ("=" in source and "==" in source) or (":" in source and bool(_URL_COLON.search(source)))


def render_inline_syntax(entry: Entry, text: str, line: int) -> str:
    """Return `text`, which starts at `line`, as HTML. Add the ids and citation keys in it to `entry`."""
    parts = []
    offset = 0
    for match in _INLINE.finditer(text):
        preceding_text = text[offset : match.start()]
        parts.append(references.link_mentions(entry, preceding_text, line))
        line += _count_newlines(preceding_text)
        offset = match.end()
        if match["url"]:
            url = _trim_url(match["url"])
            parts.append(references.render_link(entry, url, placeholders.escape_html(url), line))
            offset = match.start() + len(url)
        elif match["citation"]:
            parts.append(_render_citation(entry, match["citation"], line))
        else:
            parts.append(f"<mark>{render_inline_syntax(entry, match['highlight'], line)}</mark>")
        line += _count_newlines(match[0])
    return "".join(parts) + references.link_mentions(entry, text[offset:], line)


def _count_newlines(text: str) -> int:
    return text.count("\n") + text.count(HIDDEN_NEWLINE)


def _trim_url(url: str) -> str:
    """Remove the sentence's punctuation and unbalanced closing brackets from the end of `url`."""
    surplus_counts = {closing: url.count(closing) - url.count(opening) for opening, closing in ("()", "[]")}
    end = len(url)
    while url[end - 1] in _TRAILING_PUNCTUATION or surplus_counts.get(url[end - 1], 0) > 0:
        end -= 1
        if url[end] in surplus_counts:
            surplus_counts[url[end]] -= 1
    return url[:end]


def _render_citation(entry: Entry, text: str, line: int) -> str:
    """Render a bracketed citation, such as `[see @lee2020, p. 3; @kim2021]`."""
    parts = _CITATION_KEY.split(text)
    entry.links += [Link(CITES, f"{CITATION_PREFIX}{key.lower()}", "", line) for key in parts[1::2]]
    parts[0::2] = [references.link_mentions(entry, part, line) for part in parts[0::2]]
    parts[1::2] = [placeholders.make_placeholder(placeholders.CITATION, key) for key in parts[1::2]]
    return "".join(parts)
