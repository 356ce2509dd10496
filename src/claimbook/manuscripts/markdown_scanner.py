"""Find the ties, includes and prose of a Markdown, R Markdown or Quarto file, or of an entry."""

import re
from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate
from typing import Any, cast
from urllib.parse import unquote

import pyromark

from claimbook.errors import Problem
from claimbook.manuscripts.model import (
    EXPORT_COMMAND,
    Include,
    LineCounter,
    NumberToken,
    Scan,
    Span,
    Tie,
    TieKind,
    mask_spans,
)

_PARSER = pyromark.Markdown(
    options=pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_FOOTNOTES | pyromark.Options.ENABLE_MATH
)
_FRONT_MATTER = re.compile(r"\s*?---[ \t]*\r?\n(?!\s*\n)(?:.*?\n)??(?:---|\.\.\.)[ \t]*(?=\r?\n|\Z)", re.DOTALL)
_PROSE_FIELD = re.compile(
    r"^(?:title|subtitle|abstract|description|summary|statement):(?:[ \t]*[|>][-+0-9]*)?"
    r"(.*(?:\n(?:[ \t].*|\r?(?=\n)))*)",
    re.MULTILINE,
)
_YAML_SYNTAX = re.compile(r"^[ \t]*#.*|^[ \t]+|^(?:---|\.\.\.)", re.MULTILINE)
_HTML_TAG = re.compile(r"</?(?!sup>)[A-Za-z][A-Za-z0-9]*(?:\s[^<>\n]*)?/?>")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style|pre)\b.*?(?:</\1>|\Z)", re.DOTALL)
_ENTRY_COMMENT = re.compile(r"%%.*?%%|\{>>.*?<<\}", re.DOTALL)
_DIVISION = re.compile(r"^[ \t]*:::.*", re.MULTILINE)
_INLINE_CODE = re.compile(r"`(?:r|\{(?:r|python|julia)\})[ \t][^`]+`|\{\{< *(?:var|meta) [^<>\n]*>\}\}|\$\{[\w.]+\}")
_SHORTCODE = re.compile(r"(?<!\{)\{\{< *include +(\"[^\"\n]+\"|\S+) *>\}\}")
_FILTER = re.compile(r"(?<![\w./-])((?:[\w.-]+/)*claimbook\.lua)")
_CHILD = re.compile(r"[ \t]*`{3,} *\{r\b(?:[^\n]*\bchild *= *|[^\n]*\n#\| *child: *)[\"']?([^\"'\s,(){}]+\.[Rrq]?md)\b")
_CHUNK_CAPTION = re.compile(r"^#\| *(?:fig|tbl)-cap: *(.*)|\bfig\.cap *= *\"([^\"\n]*)\"", re.MULTILINE)
_UNPARSED_TIE = re.compile(r"\]\((?:value|table|figure|claim):|\\cb(?:quote|value|table|figure|claim)\b")
_SCHEMES = {"Link": ("value", "claim"), "Image": ("table", "figure")}


class MarkdownDocument:
    """One parsed Markdown file.

    Attributes:
        scan: Its ties, includes and problems.
        markup_spans: What is not prose: code, comments, destinations, display math and most of the front matter.
        math_spans: The inline formulas.
        generated: The inline code that prints a value.
    """

    def __init__(self, path: str, source: str, *, is_entry: bool = False) -> None:
        """Parse `source`, the text of the file at `path`. An entry has more kinds of comment, and no includes."""
        self.source, self.scan = source, Scan(path)
        self.markup_spans: list[Span] = []
        self.math_spans: list[Span] = []
        self.generated: list[NumberToken] = []
        self._code_spans: list[Span] = []
        self._lines = LineCounter(source)
        self._read_events(self._mask_extensions(is_entry))
        self.scan.ties.sort(key=lambda tie: tie.start)
        self.markup_spans += self._code_spans
        self._read_extensions(mask_spans(source, self._code_spans), is_entry)

    def _mask_extensions(self, is_entry: bool) -> str:
        """Return the source with letters for the syntax that would hide Pandoc's prose from a CommonMark parser."""
        source, spans = self.source, list[Span]()
        if front := _FRONT_MATTER.match(source):
            spans += (match.span() for match in _YAML_SYNTAX.finditer(front[0]))
            self._code_spans += (span for span in spans if "#" in source[slice(*span)])
            offset = 0
            for field in _PROSE_FIELD.finditer(front[0]):
                self.markup_spans.append((offset, field.start(1)))
                offset = field.end()
            self.markup_spans.append((offset, front.end()))
        if is_entry:
            self._code_spans += (comment.span() for comment in _ENTRY_COMMENT.finditer(source))
            spans += self._code_spans
        else:  # Pandoc reads Markdown inside HTML blocks.
            tags = (tag for tag in _HTML_TAG.finditer(source) if not re.match(r"</?(?:script|style|pre)\b", tag[0]))
            self.markup_spans += (tag_spans := [tag.span() for tag in tags])
            spans += tag_spans
        return mask_spans(source, spans, "x")

    def _read_events(self, text: str) -> None:
        get_offset = _make_offset_converter(text)
        open_links: list[tuple[str, dict[str, Any], int]] = []
        content_end = 0
        events: Any = _PARSER.events_with_range(text, merge_text=True)
        for event, span in events:
            name, value = event.popitem() if type(event) is dict else (event, None)
            if name == "Start" and type(value) is dict:
                name, value = value.popitem()
                if name in _SCHEMES:
                    open_links.append((name, value, get_offset(span["start"])))
                    content_end = span["start"] + (2 if name == "Image" else 1)
                elif name == "CodeBlock":
                    self._add_code_block(get_offset(span["start"]), get_offset(span["end"]))
                continue
            if name == "End" and value in ("Link", "Image"):
                self._add_link(*open_links.pop(), get_offset(content_end), get_offset(span["end"]))
            elif name not in ("Text", "Start", "End") or value == "HtmlBlock":
                self._add_leaf(name, get_offset(span["start"]), get_offset(span["end"]))
            content_end = span["end"]

    def _add_leaf(self, name: str, start: int, end: int) -> None:
        if name == "InlineMath":
            self.math_spans.append((start, end))
        elif name in ("DisplayMath", "FootnoteReference"):
            self.markup_spans.append((start, end))
        elif name == "Code" and not _INLINE_CODE.fullmatch(self.source, start, end):
            self._code_spans.append((start, end))
        elif name in ("Start", "InlineHtml"):
            self._code_spans += (match.span() for match in _COMMENT.finditer(self.source, start, end))

    def _add_code_block(self, start: int, end: int) -> None:
        if child := _CHILD.match(self.source, start, end):
            self.scan.includes.append(Include(self._lines.get_line(start), child[1], "child", start, end))
        for caption in _CHUNK_CAPTION.finditer(self.source, start, end):
            caption_start, caption_end = caption.span(caption.lastindex or 0)
            self._code_spans.append((start, caption_start))
            start = caption_end
        self._code_spans.append((start, end))

    def _add_link(self, element: str, link: dict[str, Any], start: int, text_end: int, end: int) -> None:
        scheme, _, target = link["dest_url"].partition(":")
        if scheme not in _SCHEMES[element]:
            self.markup_spans.append((start if link["link_type"] in ("Autolink", "Email") else text_end, end))
            return
        text_start = start + (2 if element == "Image" else 1)
        text, kind = self.source[text_start:text_end], scheme
        if scheme == "value":
            kind = "ignore" if target == "none" else "quote" if text.strip() else "value"
        self.markup_spans.append((start if scheme == "value" else text_end, end))
        line = self._lines.get_line(start)
        tie = Tie(cast(TieKind, kind), line, unquote(target), text, link["title"], start, end, text_start, target)
        self.scan.ties.append(tie)

    def _read_extensions(self, prose: str, is_entry: bool) -> None:
        """Read what Pandoc, Quarto and knitr add to Markdown. `prose` is the source without code and comments."""
        for code in _INLINE_CODE.finditer(prose):
            self.markup_spans.append(code.span())
            self.generated.append(NumberToken(code.start(), code[0], is_generated=True))
        if is_entry:
            return
        self.markup_spans += (division.span() for division in _DIVISION.finditer(prose))
        for shortcode in _SHORTCODE.finditer(prose):
            line = self._lines.get_line(shortcode.start())
            self.scan.includes.append(Include(line, shortcode[1].strip('"'), "shortcode", *shortcode.span()))
        if (front := _FRONT_MATTER.match(prose)) and (match := _FILTER.search(front[0])):
            self.scan.includes.append(Include(self._lines.get_line(match.start()), match[1], EXPORT_COMMAND, 0, 0))
        destination_offsets = {tie.text_start + len(tie.text) for tie in self.scan.ties}
        for match in _UNPARSED_TIE.finditer(prose):
            if match.start() not in destination_offsets:
                message = (
                    f"`{match[0]}` is not read as a tie here, so nothing checks it. Write [0.11](value:CHECK/NAME) or"
                    " ![caption](table:CHECK/NAME) outside math and code, with %20 for a space."
                )
                self.scan.problems.append(
                    Problem(self.scan.path, self._lines.get_line(match.start()), "error", message)
                )


def _make_offset_converter(text: str) -> Callable[[int], int]:
    """Return a function from an offset in the UTF-8 encoding of `text` to a character offset."""
    if text.isascii():
        return int
    characters = list(re.finditer(r"[^\x00-\x7f]", text))
    extra_bytes = list(accumulate((len(match[0].encode()) - 1 for match in characters), initial=0))
    byte_offsets = [match.start() + extra for match, extra in zip(characters, extra_bytes, strict=False)]
    return lambda offset: offset - extra_bytes[bisect_left(byte_offsets, offset)]
