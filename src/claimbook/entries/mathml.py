"""Convert the formulas of one text to MathML, with shared macros, equation numbers and labels."""

import html
import re
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

from math_core import LatexToMathML

from claimbook.entries import placeholders
from claimbook.entries.formulas import Formula
from claimbook.entries.macros import LatexLimitError, LatexSyntaxError, MacroExpander
from claimbook.entries.model import Entry

# The converter recurses for each level of nesting. These limits keep it far from overflowing the stack.
MAX_FORMULA_LENGTH = 10_000
MAX_BRACE_DEPTH = 100

_MISSING_COMMANDS = {
    "mathbbm": r"\mathbb{#1}",
    "mathds": r"\mathbb{#1}",
    "mbox": r"\text{#1}",
    "smash": "{#1}",
    "ensuremath": "{#1}",
    "substack": r"\begin{subarray}{c}#1\end{subarray}",
}
_EQUIVALENT_ENVIRONMENTS = {
    "split": "aligned",
    "eqnarray": "align",
    "alignat": "align",
    "alignedat": "aligned",
    "smallmatrix": "matrix",
    "displaymath": "equation*",
}
_MISSING_ENVIRONMENT = re.compile(
    rf"\\(begin|end)\{{({'|'.join(_EQUIVALENT_ENVIRONMENTS)})(\*?)\}}(?:(?:(?<=at\}})|(?<=at\*\}}))\{{[0-9]+\}})?"
)
_NUMBERED_ENVIRONMENT = re.compile(r"\\begin\{(?:equation|align|gather|multline)\*?\}")
_TEXT_WITH_MATH = re.compile(r"\\(text[a-z]*|mbox)\{((?:[^{}]|\{[^{}]*+\})*+)\}")
_STRUCTURE = re.compile(r"\\(?:begin|end)(?![A-Za-z])|\\.|[{}&]", re.DOTALL)
_DEPTH_CHANGES = {"{": 1, "}": -1, r"\begin": 1, r"\end": -1}
_UNESCAPED_PERCENT = re.compile(r"(?<!\\)((?:\\\\)*+)%")
_TAG_OR_LABEL = re.compile(r"\\(?:tag\*?|label)\s*\{[^{}]*\}")
_ERROR = re.compile(r'<\w+ class="math-core-error" title="(?:[0-9]+: )?([^"]*)"')
_UNKNOWN_LABEL = re.compile(r'<a href="#eq\.([^"]*)">\(\?\?\)')


@cache
def _get_converter() -> LatexToMathML:
    return LatexToMathML(
        macros=_MISSING_COMMANDS,
        allow_unreliable_rendering=True,
        continue_on_error=True,
        fancy_error=False,
        id_prefix="eq.",
    )


def render_formulas(entry: Entry, formulas: Sequence[Formula], definitions: Sequence[Formula] = ()) -> list[str]:
    """Return the HTML of each formula: MathML or, if it cannot be converted, its source.

    Args:
        entry: Receives an error for a formula that exceeds a limit, and a warning for any other failure.
        formulas: The formulas of one text, in order.
        definitions: Formulas from another text whose macros apply here too. They are not rendered.
    """
    expander = MacroExpander()
    _prepare_formulas(Entry("", ""), definitions, expander)
    snippets = _prepare_formulas(entry, formulas, expander)
    results = dict(zip(snippets, _get_converter().convert_all(list(snippets.values())), strict=True))
    return [_check_result(entry, formula, results.get(index, "")) for index, formula in enumerate(formulas)]


def _prepare_formulas(
    entry: Entry, formulas: Sequence[Formula], expander: MacroExpander
) -> dict[int, tuple[str, bool]]:
    """Return the converter's input for the index of each valid formula, and report the others."""
    snippets = {}
    for index, formula in enumerate(formulas):
        try:
            _check_limits(formula.latex)
            if (latex := expander.expand_macros(formula.latex)) is not formula.latex:
                _check_limits(latex)
            snippets[index] = _rewrite_unsupported(latex, is_display=formula.is_display), formula.is_display
        except LatexLimitError as error:
            entry.add_error(formula.line, f"this formula is refused: {error}. Simplify it, or split it.")
        except LatexSyntaxError as error:
            _report_failure(entry, formula, f"{error}.")
    return snippets


def _check_limits(latex: str) -> None:
    if len(latex) > MAX_FORMULA_LENGTH:
        raise LatexLimitError(f"it has {len(latex):,} characters, and the limit is {MAX_FORMULA_LENGTH:,}")
    if len(latex) > MAX_BRACE_DEPTH:
        depth = max(accumulate(_DEPTH_CHANGES.get(token, 0) for token in _STRUCTURE.findall(latex)), default=0)
        if depth > MAX_BRACE_DEPTH:
            raise LatexLimitError(f"its braces nest {depth:,} levels deep, and the limit is {MAX_BRACE_DEPTH}")


def _rewrite_unsupported(latex: str, *, is_display: bool) -> str:
    """Rewrite common LaTeX that the converter rejects or silently drops into an equivalent that it supports."""
    if "%" in latex:
        latex = _UNESCAPED_PERCENT.sub(r"\1\\%", latex)
    if "\\" not in latex and "&" not in latex:
        return latex
    if "$" in latex:
        latex = _TEXT_WITH_MATH.sub(_split_text_at_math, latex)
    latex = latex.replace(r"\ref{", r"\eqref{")
    if "{eqnarray" in latex:
        latex = re.sub(r"&([^&\n]{0,12})&", r"&\1 ", latex)
    latex = _MISSING_ENVIRONMENT.sub(
        lambda match: rf"\{match[1]}{{{_EQUIVALENT_ENVIRONMENTS[match[2]]}{match[3]}}}", latex
    )
    if _NUMBERED_ENVIRONMENT.search(latex):
        return latex
    separators = _find_top_level_separators(latex)
    has_tag, has_label = r"\tag" in latex, r"\label" in latex
    environment = "aligned" if "&" in separators else "gathered" if is_display and separators else ""
    if latex.count(r"\tag") > 1 and environment:
        environment = "align*" if environment == "aligned" else "gather*"
        has_tag = has_label = False
    if environment:
        latex = rf"\begin{{{environment}}}{latex}\end{{{environment}}}"
    if has_tag or has_label:
        commands = _TAG_OR_LABEL.findall(latex)
        environment = "equation*" if has_tag else "equation"
        latex = rf"\begin{{{environment}}}{_TAG_OR_LABEL.sub('', latex)}{''.join(commands)}\end{{{environment}}}"
    return latex


def _split_text_at_math(match: re.Match[str]) -> str:
    r"""Rewrite `\text{if $x$}` as `\text{if }{x}`."""
    pieces = re.split(r"(?<!\\)\$", match[2])
    return "".join(f"{{{piece}}}" if index % 2 else rf"\{match[1]}{{{piece}}}" for index, piece in enumerate(pieces))


def _find_top_level_separators(latex: str) -> set[str]:
    """Return the row and column separators of `latex` that are outside all groups and environments."""
    separators, depth = set(), 0
    if "&" in latex or "\\\\" in latex:
        for token in _STRUCTURE.findall(latex):
            depth += _DEPTH_CHANGES.get(token, 0)
            if not depth and token in ("&", "\\\\"):
                separators.add(token)
    return separators


def _check_result(entry: Entry, formula: Formula, mathml: str) -> str:
    if error := _ERROR.match(mathml):
        _report_failure(entry, formula, html.unescape(error[1]))
    if error or not mathml:
        return f'<code class="latex">{placeholders.escape_html(formula.latex)}</code>'
    for label in _UNKNOWN_LABEL.findall(mathml):
        entry.add_warning(formula.line, rf"no equation in this entry has `\label{{{label}}}`. Correct the reference.")
    # Chromium draws an ASCII tilde through its base, and a small tilde above it.
    return placeholders.strip_placeholders(mathml.replace(">~</mo></mover>", ">\u02dc</mo></mover>"))


def _report_failure(entry: Entry, formula: Formula, cause: str) -> None:
    excerpt = " ".join(formula.latex.split())[:40]
    entry.add_warning(formula.line, f"the formula `{excerpt}` cannot be rendered, and is shown as source: {cause}")
