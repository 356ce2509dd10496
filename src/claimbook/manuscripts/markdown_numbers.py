"""Find the numbers in the prose, inline math, captions, tables and abstract of a Markdown file."""

import re

from claimbook.manuscripts.markdown_scanner import MarkdownDocument
from claimbook.manuscripts.model import NumberToken, compile_alternatives, mask_spans
from claimbook.manuscripts.prose import find_numbers

_PANDOC_MARKUP = compile_alternatives(
    r"[\[@{~^&#\\]|^ ",
    [
        r"\[[^\[\]\n]{0,200}?@[^\[\]]{1,1000}\]|(?<!\w)@[\w:.-]+(?: \[[^\[\]\n]*\])?",  # Citations
        r"\{(?:[#.][A-Za-z]|[\w-]+=)[^{}\n]*\}|\{\{<[^\n]*?>\}\}",  # Attributes and shortcodes
        r"^ {0,3}\[[^\]\n]+\]:(?: +<?[\w.]*[:/#]\S*.*)?|\[\^[^\]\s]+\]|(?<!\S)\[[0-9]+\]",  # Definitions, notes
        r"(?<=\w)~[^\s~]+~|(?<=[^\W\d])\^[^\s^]+\^|&#?\w+;(?<!&lt;)(?<!&gt;)(?<!&minus;)(?<!&nbsp;)",
        r"^#+ +[0-9]+(?:\.[0-9]+)*\.? ",  # Numbered headings
        r"\\begin\{(equation|align|gather|multline|eqnarray|tikzpicture)(\*?)\}(?s:.{0,20000}?)\\end\{\1\2\}",
        r"\\\[(?s:.{0,2000}?)\\\]|\\(?:[a-z]*ref|cite[a-z]*|label|[hv]space)\*?\{[^{}]*\}|\\@ref\([^()]*\)",
    ],
    re.MULTILINE,
)


def find_markdown_numbers(document: MarkdownDocument, decimal_separator: str) -> list[NumberToken]:
    """Return the numbers of `document` that have no tie, and its inline code that prints values, in order."""
    prose = mask_spans(document.source, document.markup_spans)
    prose = mask_spans(prose, (match.span() for match in _PANDOC_MARKUP.finditer(prose)))
    return sorted([*document.generated, *find_numbers(prose, document.math_spans, decimal_separator)])
