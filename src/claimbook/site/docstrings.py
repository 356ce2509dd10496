"""Render the Markdown in code: docstrings, with Google and NumPy sections and doctests, and notebook cells."""

import re
import textwrap

import orjson
from markupsafe import Markup

from claimbook.entries import placeholders
from claimbook.entries.model import Entry
from claimbook.site.context import RenderContext
from claimbook.site.entry_renderer import EntryRenderer
from claimbook.site.highlight import highlight_source
from claimbook.site.sources import Module

_GOOGLE_SECTION = re.compile(r"^([A-Z][a-z]+(?: [A-Z][a-z]+)?):\n((?: +\S.*(?:\n+|\Z))+)", re.MULTILINE)
_NUMPY_SECTION = re.compile(r"^([A-Z][\w ]+)\n-{3,}\n((?:(?!.*\n-{3,}$).*(?:\n|\Z))*)", re.MULTILINE)
_DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
_PARAMETER_SECTIONS = ("Args", "Arguments", "Parameters", "Keyword Args", "Other Parameters", "Attributes", "Raises")


def render_docstring(context: RenderContext, text: str) -> Markup:
    """Render the docstring `text`. Ids become links; headings get no anchors, which could repeat on a page."""
    return _render_markdown(context, _convert_to_markdown(text))


def render_cells(context: RenderContext, module: Module) -> list[tuple[bool, Markup]]:
    """Return, for each notebook cell of `module`, whether it is Markdown and its HTML."""
    return [
        (True, _render_markdown(context, source))
        if language == "markdown"
        else (False, Markup("\n".join(highlight_source(source, language))))
        for language, source in module.cells
    ]


def _render_markdown(context: RenderContext, text: str) -> Markup:
    from claimbook.entries.markup import Document

    entry = Entry("", "")
    html = Document(entry, text, 1).html
    html = re.sub(r'<h(\d) id="[^"]*">(.*?)</h\1>', r'<p class="label">\2</p>', html, flags=re.DOTALL)
    for number, quote in enumerate(entry.quotes):
        html = html.replace(
            placeholders.make_placeholder(placeholders.QUOTE, number), placeholders.escape_html(quote.text)
        )
    return EntryRenderer(context, "", tables=orjson.loads(orjson.dumps(entry.tables))).render_html(html)


def _convert_to_markdown(text: str) -> str:
    if "```" in text:
        return text
    return _DOCTEST.sub(
        r"```\n\g<0>\n```", _GOOGLE_SECTION.sub(_convert_section, _NUMPY_SECTION.sub(_convert_section, text))
    )


def _convert_section(match: re.Match[str]) -> str:
    heading, body = match[1], textwrap.dedent(match[2]).strip()
    if heading in _PARAMETER_SECTIONS:
        items = (" ".join(item.split("\n")).partition(":") for item in re.split(r"\n+(?=\S)", body))
        body = "\n".join(
            f"- `{name.strip()}` {description.strip()}" if description else f"- {name}"
            for name, _, description in items
        )
    return f"\n## {heading}\n\n{body}\n\n"
