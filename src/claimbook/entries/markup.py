"""Render Markdown as safe HTML, and collect citations, quotes, headings and claims tables in the same pass.

The parser's own HTML renderer would pass on scripts and `javascript:` links. Here, HTML in the source stays text.
"""

import re
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import pyromark

from claimbook.entries import claims, comments, formulas, inline, placeholders, references, tables
from claimbook.entries.formulas import BRACKET_SEPARATOR, Formula
from claimbook.entries.model import Cell, Entry, Heading, Quote, Row
from claimbook.entries.placeholders import escape_html
from claimbook.entries.scanner import HIDDEN_NEWLINE

_PARSER = pyromark.Markdown(
    options=pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_WIKILINKS
)
_ELEMENTS = {"Paragraph": "p", "Emphasis": "em", "Strong": "strong", "Strikethrough": "del", "Item": "li"}
_OPENING_TAGS = {name: f"<{element}>" for name, element in _ELEMENTS.items()}
_CLOSING_TAGS = {name: f"</{element}>" for name, element in _ELEMENTS.items()}
_VERBATIM_ELEMENTS = ("Link", "Image", "CodeBlock")
_RESERVED_CHARACTERS = ("\x02", "\x03", placeholders.DELIMITER, BRACKET_SEPARATOR, HIDDEN_NEWLINE)
_CALLOUT = re.compile(r"\[!([A-Za-z]{2,20})\][+-]?(?:[ \t]+|(\n)|\Z)")


class Section(NamedTuple):
    """A heading, with its byte offsets in the parsed source and its start index in `Document.fragments`."""

    level: int
    text: str
    start: int
    end: int
    fragment_index: int


class _Table(NamedTuple):
    rows: list[Row]
    alignments: Sequence[str]
    html_index: int
    fragment_indices: range


class Document:
    """One piece of Markdown from an entry, rendered.

    Attributes:
        html: The HTML, with placeholders.
        text: The plain text, with formulas as LaTeX.
        title: The text of a level-1 heading at the very start, which is omitted from `html`.
        has_wiki_links: Whether there is a link of the form `[[target]]`.
        sections: All headings, in order.
        formulas: All formulas, in order.
        fragments: The pieces of `text`.
        code_indices: The indices of the `fragments` that are code.
        reference_indices: The index ranges of the `fragments` that are quoted values or claims tables.
    """

    def __init__(
        self,
        entry: Entry,
        source: str,
        first_line: int,
        *,
        has_title: bool = False,
        kinds: Container[str] = (),
        definitions: Sequence[Formula] = (),
    ) -> None:
        """Parse and render `source`.

        Args:
            entry: Receives the links, quotes, headings, claims and problems.
            source: The Markdown, with line feeds as line endings.
            first_line: The line number of `source` in its file.
            has_title: Whether a level-1 heading at the very start is the title.
            kinds: The record's declared kinds.
            definitions: Formulas from another document whose macros apply here too.
        """
        self.entry = entry
        self.title = ""
        self.has_wiki_links = False
        self.sections: list[Section] = []
        self.fragments: list[str] = []
        self.code_indices: list[int] = []
        self.reference_indices: list[range] = []
        self._has_title, self._kinds = has_title, kinds
        self._html: list[str] = []
        self._stack: list[tuple[str, Any, int, int, int]] = []
        self._verbatim_depth = 0
        self._anchor_counts: dict[str, int] = {}
        self._footnote_numbers: dict[str, int] = {}
        self._rows: list[Row] = []
        self._tables: list[_Table] = []
        self._line, self._line_offset = first_line, 0

        source, self.formulas = _preprocess_source(entry, source, first_line)
        self._formula_html: list[str] = []
        if self.formulas:
            from claimbook.entries.mathml import render_formulas

            self._formula_html = render_formulas(entry, self.formulas, definitions)
        self._has_tokens = bool(self.formulas) or BRACKET_SEPARATOR in source or HIDDEN_NEWLINE in source
        # A character reference can produce the delimiter of a placeholder, which `escape_html` removes.
        self._has_extensions = (
            ("&" in source and "&#" in source)
            or self._has_tokens
            or inline.has_inline_syntax(source)
            or ("!" in source and "[!" in source)
        )
        self._source = source.encode()
        self._counted_source = self._source.replace(HIDDEN_NEWLINE.encode(), b"\n")
        self._render_events(source)
        if self._tables:
            self._render_tables()
        self.html = "".join(self._html)
        self.text = "".join(self.fragments)
        if self._has_tokens:
            self.text = self.expand_tokens(self.text)

    def get_source(self, start: int, end: int | None) -> str:
        """Return the Markdown between the byte offsets `start` and `end`, without comments."""
        return self._restore_source(self._source[start:end].decode())

    def expand_tokens(self, text: str) -> str:
        """Return `text`, taken from `fragments`, with the LaTeX of each formula in place of its token."""
        return self._replace_tokens(text, "latex") if self._has_tokens else text

    def _restore_source(self, text: str) -> str:
        return self._replace_tokens(text, "source") if self._has_tokens else text

    def _replace_tokens(self, text: str, attribute: str) -> str:
        def get_replacement(token: re.Match[str]) -> str:
            index = int(token[1])  # A character reference such as &#2; can imitate a token.
            if index >= len(self.formulas):
                return ""
            return self._formula_html[index] if attribute == "html" else getattr(self.formulas[index], attribute)

        return formulas.TOKEN.sub(get_replacement, text.replace(BRACKET_SEPARATOR, "").replace(HIDDEN_NEWLINE, ""))

    def _get_line(self, offset: int) -> int:
        if offset > self._line_offset:
            self._line += self._counted_source.count(b"\n", self._line_offset, offset)
            self._line_offset = offset
        return self._line

    def _render_events(self, source: str) -> None:
        """Dispatch the parser's events. Most of the time of reading a record is spent in this loop."""
        html, fragments, has_extensions = self._html, self.fragments, self._has_extensions
        text, text_span = "", {"start": 0}
        value: Any
        events: Any = _PARSER.events_with_range(source, merge_text=True)
        for event, span in events:
            if type(event) is dict:
                name, value = event.popitem()
            elif event == "SoftBreak":
                name, value = "Text", "\n"
            else:
                name, value = event, None
            if name == "Text" or name == "Html":
                if text:
                    text += value
                else:
                    text, text_span = value, span
                continue
            if text:
                if value == "HtmlBlock" and name == "End":
                    text = _remove_html_comments(text)
                if has_extensions or "-" in text or "&" in text or "<" in text or ">" in text or '"' in text:
                    self._add_text(text, text_span["start"])
                else:
                    html.append(text)
                    fragments.append(text)
                text = ""
            if name == "Start":
                if type(value) is str and value in _OPENING_TAGS:
                    html.append(_OPENING_TAGS[value])
                else:
                    self._open_element(value, span["start"])
            elif name != "End":
                self._add_leaf(name, value, span["start"])
            elif value == "Link" or value == "Image":
                self._close_link()
            elif type(value) is str and value in _CLOSING_TAGS:
                html.append(_CLOSING_TAGS[value])
                if value == "Paragraph" or value == "Item":
                    fragments.append("\n")
            else:
                self._close_element(span)

    def _add_text(self, text: str, start: int) -> None:
        if self._has_extensions:
            self._add_extended_text(text, start)
            return
        self.fragments.append(text)
        if self._verbatim_depth or "-" not in text:
            self._html.append(escape_html(text))
        else:
            self._html.append(references.link_mentions(self.entry, text, self._get_line(start)))

    def _add_extended_text(self, text: str, start: int) -> None:
        """Add text that may contain formula tokens, a callout's marker, or the syntax of `inline`."""
        if self._verbatim_depth and self._stack[-1][0] == "CodeBlock":
            text = self._restore_source(text)
        text, line = text.replace(BRACKET_SEPARATOR, ""), self._get_line(start)
        if self._html[-2:] == ["<blockquote>", "<p>"] and (callout := _CALLOUT.match(text)):
            self._html[-2] = f'<blockquote class="callout callout-{callout[1].lower()}">'
            self._html.append(f'<strong class="callout-title">{callout[1].capitalize()}</strong> ')
            text, line = text[callout.end() :], line + bool(callout[2])
        self.fragments.append(text)
        html = escape_html(text) if self._verbatim_depth else inline.render_inline_syntax(self.entry, text, line)
        self._html.append(self._replace_tokens(html, "html") if self._has_tokens else html)

    def _add_leaf(self, name: str, value: Any, start: int) -> None:
        if name == "Code":
            self.code_indices.append(len(self.fragments))
            self.fragments.append(code := self._restore_source(value))
            self._html.append(f"<code>{escape_html(code)}</code>")
        elif name == "InlineHtml":
            self._add_text(_remove_html_comments(value), start)
        elif name == "FootnoteReference":
            number = self._get_footnote_number(value)
            self._html.append(f'<sup class="footnote-reference"><a href="#fn.{number}">{number}</a></sup>')
        elif name == "TaskListMarker":
            self._html.append("☑ " if value else "☐ ")
        else:
            self.fragments.append("\n")
            self._html.append("<hr>" if name == "Rule" else "<br>")

    def _get_footnote_number(self, label: str) -> int:
        return self._footnote_numbers.setdefault(label.casefold(), len(self._footnote_numbers) + 1)

    def _open_element(self, tag: Any, start: int) -> None:
        """Push an element. The opening tag of a container is written at once, so deep nesting takes linear time."""
        name, detail = (tag, "") if type(tag) is str else tag.popitem()
        self._stack.append((name, detail, len(self._html), len(self.fragments), start))
        if name in _VERBATIM_ELEMENTS:
            self._verbatim_depth += 1
        elif name == "List":
            self.fragments.append("\n")
            self._html.append("<ul>" if detail is None else f'<ol start="{detail}">')
        elif name == "BlockQuote":
            self._html.append("<blockquote>")
        elif name == "FootnoteDefinition":
            number = self._get_footnote_number(detail)
            self._html.append(f'<div class="footnote" id="fn.{number}"><sup>{number}</sup>')
        elif name in ("TableHead", "TableRow"):
            self._rows.append(Row(self._get_line(start), []))

    def _close_element(self, span: dict[str, int]) -> None:
        name, detail, html_index, fragment_index, _ = self._stack.pop()
        if name == "List":
            self._html.append("</ul>" if detail is None else "</ol>")
            return
        if name == "BlockQuote" or name == "FootnoteDefinition":
            self._html.append("</blockquote>" if name == "BlockQuote" else "</div>")
            return
        html, text = self._pop_content(html_index, fragment_index)
        if name == "TableCell":
            source = _remove_html_comments(self.get_source(span["start"], span["end"])).replace("\\|", "|")
            self._rows[-1].cells.append(Cell(source.strip(), text.strip(), html))
        elif name == "Heading":
            level = int(detail["level"][1])
            self._add_heading(Section(level, text.strip(), span["start"], span["end"], fragment_index), html)
        elif name == "CodeBlock":
            self._verbatim_depth -= 1
            self.code_indices += range(fragment_index, len(self.fragments))
            self._html.append(f'<pre tabindex="0"><code>{html}</code></pre>')
        elif name == "HtmlBlock" and text.strip():
            self._html.append(f'<p class="raw">{html.strip()}</p>')
        elif name == "Table":
            self._tables.append(_Table(self._rows, detail, html_index, range(fragment_index, len(self.fragments))))
            self._html.append("")
            self._rows = []
        self.fragments.append("\n")

    def _pop_content(self, html_index: int, fragment_index: int) -> tuple[str, str]:
        """Remove the HTML of the element that is closing, and return it with the element's plain text."""
        html, text = "".join(self._html[html_index:]), "".join(self.fragments[fragment_index:])
        del self._html[html_index:]
        return html, self.expand_tokens(text) if self._has_tokens else text

    def _close_link(self) -> None:
        name, detail, html_index, fragment_index, start = self._stack.pop()
        self._verbatim_depth -= 1
        html, text = self._pop_content(html_index, fragment_index)
        self._html.append(self._render_link(name, detail, html, text, self._get_line(start), fragment_index))

    def _render_link(
        self, name: str, detail: dict[str, Any], html: str, text: str, line: int, fragment_index: int
    ) -> str:
        """Return the HTML of a link or an image, whose content is `html` and, as plain text, `text`."""
        entry, target, is_wiki = self.entry, self._restore_source(detail["dest_url"]), type(detail["link_type"]) is dict
        title = self._restore_source(detail["title"])
        self.has_wiki_links |= is_wiki
        if name == "Image" and target.startswith(("table:", "figure:")):
            kind, _, target = target.partition(":")
            entry.quotes.append(Quote(text, target, title, line, kind))
            return placeholders.make_placeholder(placeholders.QUOTE, len(entry.quotes) - 1)
        if name == "Image":
            return references.render_image(entry, target, text, line, is_wiki=is_wiki)
        if target == "value:none":
            return html
        if target.startswith("value:"):
            kind = "quote" if text.strip() else "value"
            self.reference_indices.append(range(fragment_index, len(self.fragments)))
            entry.quotes.append(Quote(text, target.removeprefix("value:"), title, line, kind))
            return placeholders.make_placeholder(placeholders.QUOTE, len(entry.quotes) - 1)
        if target.startswith("claim:"):
            return references.render_claim_link(entry, target.removeprefix("claim:"), html, line)
        if detail["link_type"] == "Email":
            target = f"mailto:{target}"
        if not target.endswith(f"{text}.md"):  # Most links are to the entry that they name, and need no more work.
            target = references.resolve_generated_page(target, text, self._kinds)
        return references.render_link(entry, target, html, line, is_wiki=is_wiki)

    def _add_heading(self, section: Section, html: str) -> None:
        self.sections.append(section)
        if self._has_title and section.level == 1 and len(self.sections) == 1 and not self._html:
            self.title = section.text
            return
        anchor = references.make_slug(section.text) or "section"
        repeat_count = self._anchor_counts.get(anchor, 0)
        self._anchor_counts[anchor] = repeat_count + 1
        anchor += f"-{repeat_count}" if repeat_count else ""
        level = max(section.level, 2)
        self.entry.headings.append(Heading(level, anchor, section.text))
        self._html.append(f'<h{level} id="{anchor}">{html}</h{level}>')

    def _render_tables(self) -> None:
        table_placeholders = claims.read_claims_tables(self.entry, [table.rows for table in self._tables])
        for index, table in enumerate(self._tables):
            if index in table_placeholders:
                self.reference_indices.append(table.fragment_indices)
            self._html[table.html_index] = table_placeholders.get(index) or _render_table(table)


def _preprocess_source(entry: Entry, source: str, first_line: int) -> tuple[str, list[Formula]]:
    """Remove comments, normalize tables and replace formulas with tokens."""
    for character in _RESERVED_CHARACTERS:
        if character in source:
            source = source.replace(character, "")
    source = comments.remove_comments(entry, source, first_line)
    source, table_bounds = tables.normalize_tables(entry, source, first_line) if "|" in source else (source, [])
    return formulas.extract_formulas(entry, source, first_line, table_bounds)


def _remove_html_comments(html: str) -> str:
    """Remove a comment that `comments.remove_comments` took for code, and the parser did not."""
    return comments.HTML_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), html) if "<" in html else html


def _render_table(table: _Table) -> str:
    classes = ["" if alignment == "None" else f' class="{alignment.lower()}"' for alignment in table.alignments]
    header, *body = (
        "".join(f"<{tag}{style}>{cell.html}</{tag}>" for cell, style in zip(row.cells, classes, strict=False))
        for row, tag in zip(table.rows, ["th"] + ["td"] * len(table.rows), strict=False)
    )
    rows = "".join(f"<tr>{row}</tr>" for row in body)
    return f'<div class="table" tabindex="0"><table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table></div>'
