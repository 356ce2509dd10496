"""Find the numbers in the prose, inline math, captions and tables of a LaTeX file."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from pylatexenc import latexwalker, macrospec

from claimbook.errors import FormatError
from claimbook.manuscripts.latex_scanner import mask_inactive_source
from claimbook.manuscripts.model import NumberToken, Scan, Span, mask_spans
from claimbook.manuscripts.prose import find_numbers

_LENGTH = re.compile(
    r"[-+]?(?<![0-9])(?:[0-9]++\.?[0-9]*+|\.[0-9]++)"
    r"(?:(?:pt|em|ex|bp|pc|sp|mu|fill?)\b| ?\\(?:[a-z]*(?:width|height|skip|sep|indent)|hsize)\b)"
    r"|\\(?:[hv]skip|m?kern|[a-z]*penalty|looseness|[a-z]*(?:sep|skip|indent)) ?=? ?[-+]?[0-9.]+ ?(?:cm|mm|in)?"
    r"|\\\\\*?\[[^\]\n]{0,30}\]|#[1-9]"
)
# Each value lists a macro's leading arguments that are not prose, in pylatexenc's notation.
_MARKUP_ARGUMENTS = {
    name: arguments
    for arguments, names in {
        "*[{": "label ref eqref pageref autoref nameref vref cref Cref cpageref subref includegraphics includepdf"
        " includesvg input include subfile bibliography bibliographystyle usepackage documentclass hspace vspace color"
        " textcolor colorbox cellcolor rowcolor columncolor texttt code pkg date author affiliation affil address email"
        " institute thanks orcid orcidlink keywords pacs bibitem index gls Gls glspl ac acs acl phantom hphantom"
        " vphantom tag linespread setstretch scalebox rotatebox cline hhline noalign lstinputlisting lstset"
        " captionsetup sisetup tikzset pgfplotsset tikz hypersetup si unit todo pagestyle thispagestyle"
        " received accepted revised"
        " altaffiliation icmlauthor authornote acknowledgments ccsdesc software script enlargethispage tnote"
        " textsubscript tablenotemark inst ding adjustbox plotone figref tabref secref eqnref appref mathbb mathds",
        "{{": "setlength addtolength setcounter addtocounter multicolumn resizebox fontsize crefrange import subimport"
        " icmlaffiliation plottwo ion",
        "[{{": "rule",
        "[{[{": "multirow",
        "{[[": "raisebox",
        "[[[{": "parbox",
        "[{{{": "rowcolors",
        "{{{": "definecolor specialrule addcontentsline",
        "[[": "makebox framebox",
        "[": "hyperref toprule midrule bottomrule addlinespace footnotemark footnotetext linebreak pagebreak item",
        "*{[[{": "newcommand renewcommand providecommand DeclareRobustCommand newcolumntype DeclareMathOperator",
        "*{[[{{": "newenvironment renewenvironment",
    }.items()
    for name in names.split()
}
_SIUNITX_ARGUMENTS = {"num": "[{", "tablenum": "[{", "SI": "[{[{", "qty": "[{{"}
_GENERATED_MACROS = ("variable", "Sexpr", "py")
_PRIMITIVE_MARKUP = re.compile(
    r"\\[A-Za-z]*[cC]ite[A-Za-z]*\*?(?:\s*(?:\[[^\]]*\]|<[^<>]*>)){0,2}\s*\{[^{}]*\}"
    r"|\\cmidrule\s*(?:\[[^\]]*\])?(?:\([^()]*\))?\s*\{[^{}]*\}"
    r"|\\[gex]?def\s*\\[A-Za-z@]+[^{}\n]*\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})*+\}"
    r"|\{\\(?:tt|ttfamily)\b[^{}]*\}|(?<!10)\\textsuperscript\{[^{}]*\}|\\(?:epsfig|psfig)\{[^{}]*\}"
)
_SKIPPED_ENVIRONMENT = re.compile(
    r"\\begin\{((?:equation|align|alignat|flalign|gather|multline|eqnarray|displaymath|dmath|IEEEeqnarray|tikzpicture"
    r"|tikzcd|pgfpicture|picture|pspicture|axis|circuitikz|forest|thebibliography|algorithmic|alltt|CCSXML"
    r"|acks?|acknowledge?ments?)\*?)\}"
)
_ACKNOWLEDGEMENTS = re.compile(
    r"\\(?:(?:sub)*section|chapter|paragraph)\*?\{(?:Acknowledge?ments?|Funding)\b.*?"
    r"(?=\\(?:(?:sub)*section|chapter|appendix|bibliography|begin|end|input|include)|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_ENVIRONMENT_ARGUMENTS = {
    **dict.fromkeys(["tabular", "array", "longtable", "subfigure", "subtable", "tblr", "tabu", "NiceTabular"], "[{"),
    **dict.fromkeys(["tabular*", "tabularx", "tabulary", "wrapfigure", "wraptable"], "[{[{"),
    **dict.fromkeys(["multicols", "spacing", "adjustbox", "deluxetable", "deluxetable*", "column"], "{"),
    **dict.fromkeys(["figure", "figure*", "table", "table*", "itemize", "enumerate", "description", "tcolorbox"], "["),
    "minipage": "[[[{",
    "adjustwidth": "{{",
}
_PREAMBLE_PROSE = re.compile(r"\\(?:abstract|title)\b\s*(?=\{)|\\begin\{abstract\}")


@cache
def _create_context() -> Any:
    """Return the parser's context. Other macros take no arguments in it, so their groups are read as prose."""
    arguments = _MARKUP_ARGUMENTS | _SIUNITX_ARGUMENTS | dict.fromkeys(_GENERATED_MACROS, "{")
    context = macrospec.LatexContextDb()
    context.add_context_category(
        "manuscript",
        macros=[macrospec.MacroSpec(*item) for item in arguments.items()],
        environments=[macrospec.EnvironmentSpec(*item) for item in _ENVIRONMENT_ARGUMENTS.items()],
    )
    context.set_unknown_macro_spec(macrospec.MacroSpec(""))
    context.set_unknown_environment_spec(macrospec.EnvironmentSpec(""))
    return context


def find_latex_numbers(source: str, scan: Scan, decimal_separator: str) -> list[NumberToken]:
    """Return the numbers in the LaTeX `source` that lie outside the ties of its `scan`, in order.

    Raises:
        FormatError: If groups are nested too deeply to parse.
    """
    active = mask_inactive_source(source)
    active = mask_spans(active, [*_find_skipped_spans(active), *((tie.start, tie.end) for tie in scan.ties)])
    try:
        nodes = latexwalker.LatexWalker(active, _create_context(), tolerant_parsing=True).get_latex_nodes()[0]
        collector = _SpanCollector(active)
        collector.visit_nodes(nodes, is_math=False)
    except RecursionError:
        raise FormatError(1, "its groups or environments are nested too deeply to list its numbers.") from None
    prose = mask_spans(active, [*collector.markup_spans, *(match.span() for match in _LENGTH.finditer(active))])
    return sorted([*collector.tokens, *find_numbers(prose, collector.math_spans, decimal_separator)])


def _find_skipped_spans(active: str) -> Iterator[Span]:
    """Yield the preamble, and what need not be parsed: drawings, display math, citations and definitions."""
    offset = max(active.find("\\begin{document}"), 0)
    if prose := _PREAMBLE_PROSE.search(active, 0, offset):
        yield from _find_preamble_spans(active, prose, offset)
    else:
        yield 0, offset
    while opening := _SKIPPED_ENVIRONMENT.search(active, offset):
        closing = f"\\end{{{opening[1]}}}"
        end = active.find(closing, opening.end())
        offset = opening.end() if end < 0 else end + len(closing)
        yield opening.start(), offset
    for pattern in _PRIMITIVE_MARKUP, _ACKNOWLEDGEMENTS:
        yield from (match.span() for match in pattern.finditer(active))


def _find_preamble_spans(active: str, prose: re.Match[str] | None, preamble_end: int) -> Iterator[Span]:
    """Yield the preamble without its title and abstract, the first of which is `prose`."""
    walker, offset = latexwalker.LatexWalker(active, _create_context(), tolerant_parsing=True), 0
    while prose:
        start = prose.start() if "begin" in prose[0] else prose.end()
        yield offset, start
        _, position, length = walker.get_latex_nodes(start, read_max_nodes=1)
        offset = max(position + length, prose.end())
        prose = _PREAMBLE_PROSE.search(active, offset, preamble_end)
    yield offset, preamble_end


class _SpanCollector:
    """Collects markup, inline math, and the numbers that siunitx or generating macros delimit."""

    def __init__(self, source: str) -> None:
        self._source = source
        self.markup_spans: list[Span] = []
        self.math_spans: list[Span] = []
        self.tokens: list[NumberToken] = []

    def visit_nodes(self, nodes: Sequence[Any], *, is_math: bool) -> None:
        for node in nodes:
            span = node.pos, node.pos + node.len
            if isinstance(node, latexwalker.LatexMacroNode):
                self._visit_macro(node, span)
            elif isinstance(node, latexwalker.LatexMathNode):
                if node.displaytype == "display":
                    self.markup_spans.append(span)
                    continue
                if not is_math:
                    self.math_spans.append(span)
                self.visit_nodes(node.nodelist, is_math=True)
            elif isinstance(node, latexwalker.LatexEnvironmentNode):
                if node.nodelist:
                    self.markup_spans.append((node.pos, node.nodelist[0].pos))
                self.visit_nodes(node.nodelist, is_math=is_math)
            elif isinstance(node, latexwalker.LatexGroupNode):
                self.visit_nodes(node.nodelist, is_math=is_math)

    def _visit_macro(self, node: Any, span: Span) -> None:
        name, text = node.macroname, self._source[slice(*span)]
        if name in _MARKUP_ARGUMENTS:
            self.markup_spans.append(span)
        elif name in _GENERATED_MACROS:
            self.markup_spans.append(span)
            self.tokens.append(NumberToken(node.pos, text, is_generated=True))
        elif name in _SIUNITX_ARGUMENTS and node.nodeargd:
            options, number, *units = node.nodeargd.argnlist
            if number and re.fullmatch(r"\{[-+]?[0-9.,]+(?:[eE][-+]?[0-9]+)?\}", number.latex_verbatim()):
                self.markup_spans.append(span)
                self.tokens.append(NumberToken(node.pos, text))
            else:
                self.markup_spans += ((item.pos, item.pos + item.len) for item in (options, *units) if item)
                self.visit_nodes([number] if number else [], is_math=True)
