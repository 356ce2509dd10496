"""Find the numbers in prose that may be results. The caller has masked whatever its markup says is not prose."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache

from claimbook.manuscripts.model import MASK, NumberToken, Span, compile_alternatives, mask_spans
from claimbook.manuscripts.notation import RELATION, SPACE, build_number_pattern

_CONTEXT_LENGTH = 40
_GAP = rf"(?:{SPACE}|\n){{0,12}}"
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?)\b\.?"
)
# A word that also occurs before results, as in "for example 25 runs", counts only with a capital letter.
_REFERENCE_WORD = (
    r"(?:(?i:fig(?:ure)?|table|(?:sub)?section|chapter|eq(?:uation|n)?|appendi(?:x|ce)|theorem|thm|lemma|proposition"
    r"|corollary|footnote|version|(?:tab|sect?|ch|chap|app|prop|def|alg|ref|vol|no)(?=s?\.))|pp?(?=\.)|[Pp]age"
    r"|Sect?|Definition|Algorithm|Assumption|Remark|Example|Exercise|Panel|Release|Step|Stage|Phase|Stud(?:y|ie)"
    r"|Experiment|Model|Hypothes[ie]s|Part|Case|Type|Wave|Group|Line|Row|Column|Item|Level|Task|Setting|Scenario"
    r"|Condition|Problem|Question)"
)
_ITEM_NUMBER = r"\(?(?:[A-Z]\.?)?[0-9]++(?:\.[0-9]+)*+[a-z]?\)?(?!\\?%)"
_SOFTWARE = (
    r"(?:Python|Julia|Stata|SPSS|SAS|MATLAB|Matlab|Stan|JAGS|CUDA|PyTorch|TensorFlow|JAX|NumPy|SciPy|Ubuntu|Windows"
    r"|macOS|Java|GCC|Apache|CC[ -]BY(?:-[A-Z]{2})*|L[Ll]a[Mm][Aa]|Claude|Gemini|Gemma|GPT|RTX|GTX|NGC|HD|IC|ISO|RFC)"
)
_YEAR = r"(?!2048)(?:1[89]|20)[0-9]{2}"
# No match starts inside a word, or with a word that a lowercase word follows.
_POSSIBLE_START = r"[0-9(§\\]|\b\w++(?! [a-z])"
_NOT_RESULTS = compile_alternatives(
    _POSSIBLE_START,
    [
        r"\b(?:https?://|ftp://|www\.|doi:|arXiv: ?)[^\s<>{}|]+|\b10\.[0-9]{4,9}/\S+|\b[\w.+-]{1,64}@[\w.-]+",
        r"\b[0-9]{4}-[01][0-9]-[0-3][0-9](?:T[0-9:.]+)?|\b[0-9]{1,2}/[0-9]{1,2}/[0-9]{2,4}\b",
        r"\b[0-9]{1,2}(?::[0-5][0-9]){1,2}\b|(?<![0-9.])[0-9]++(?:\.[0-9]++){2,}(?:-[0-9]+)?(?![0-9]|,[0-9])",
        rf"\b{_MONTH}{_GAP}[0-3]?[0-9](?:(?:--?|, )[0-3]?[0-9])?(?![0-9]|\.[0-9])|\b[0-3]?[0-9]{_GAP}{_MONTH}",
        rf"\b{_REFERENCE_WORD}s\.?{_GAP}{_ITEM_NUMBER}"
        rf"(?:{_GAP}(?:,? ?and|,|or|to|\\?&|--?|–){_GAP}{_ITEM_NUMBER})*",
        rf"(?:\b{_REFERENCE_WORD}\.?|§+|\\S\b){_GAP}{_ITEM_NUMBER}(?:(?:--?|–){_ITEM_NUMBER})?",
        r"\b0x[0-9A-Fa-f]+|\b[A-Z](?:\.[0-9]+)+",
        rf"\b{_SOFTWARE}{SPACE}[0-9]++(?:\.[0-9]+)?",
        rf"\b{_YEAR}(?:--?|[–/])[0-9]{{2}}(?![0-9.])",
        rf"\b[0-9]{{2}}(?:\.[0-9])?{SPACE}?\\?%\$?{_GAP}(?:CIs?|CrI|HDI|HPD|[Cc]onfidence|[Cc]redible)\b",
        r"(?<![^\s~])\((?:[1-9]|1[0-2])\)(?=[ ~\n]+[A-Za-z\\])|(?<= )[1-9]\)(?= [A-Za-z])(?<=[:;,.] ..)",
    ],
)
_NAME_END = re.compile(r"(?:[^\W\d][\w.]*-|[^\W\d]|\w[_@]|[#@])\Z")
_NAME_START = re.compile(
    r"(?:st|nd|rd|th|-?D|d|(?!x[0-9])[A-Za-z]*[0-9_])(?![a-z])|[A-Z]/[A-Z`]|\$?\\sigma"
    r"|(?:\$?\^\{?|\\textsuperscript\{)(?:\\\w+[ {])?(?:st|nd|rd|th)"
)
_CONTROL_WORD_END = re.compile(r"\\[A-Za-z]+\Z")
_TIMES_END = re.compile(r"[0-9]x\Z")
_BOUND = re.compile(rf"(?:{RELATION})(?:{SPACE}|[${{}}]){{0,4}}\Z")
_PERCENT = re.compile(rf"{SPACE}?\\?%")
_COUNT_CONTEXT = re.compile(rf"(?:[=<>]|\\times|\\pm|\\approx|\\sim){_GAP}\Z")
_COUNTED_NOUN = re.compile(
    rf"\$?{_GAP}(?:samples|draws|iterations|steps|epochs|participants|subjects|patients|respondents|observations|rows"
    r"|points|examples|images|tokens|trials|runs|simulations|replicat\w+|cases|times|ms|K|Hz)\b"
)
_OPERATOR_END = re.compile(r"(?:[\w})] *[-+]|[*/]|\\cdot) *\Z")
_FACTOR_START = re.compile(
    r" *(?:[A-Za-z(+*/|]|-(?!-)|\^(?!\{?\\circ|\{\+)"
    r"|\\(?!(?:pm|times|[lg]eq?|sim|approx|text\w*|mathrm|rm|mbox|right|to|deg\w*|farc[sm]|arc\w+)(?![A-Za-z]))[A-Za-z])"
)
_MATH_ARGUMENTS = re.compile(r"[\w}](?<!\\sim)(?<!\\in)(?<!\\approx)(?:\\left)?[(\[][^()\[\]]*\Z")
_ARGUMENT = r"(?:\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}|\\[A-Za-z]+|[^\s{}\\])"
_SCRIPT = re.compile(
    rf"(?P<uncertainty>\^\{{\+[0-9.]+\}} ?_\{{-[0-9.]+\}}|_\{{-[0-9.]+\}} ?\^\{{\+[0-9.]+\}})|[_^] ?{_ARGUMENT}"
)
_FORMULA_MACRO = re.compile(rf"\\(?:[tdc]?frac|binom) ?{_ARGUMENT} ?{_ARGUMENT}|\\sqrt(?:\[[^\]]*\])? ?{_ARGUMENT}")


@cache
def _compile_number_pattern(decimal_separator: str) -> re.Pattern[str]:
    return re.compile(rf"(?=[-+−${{\\&.0-9]){build_number_pattern(decimal_separator)}")


def find_numbers(prose: str, math_spans: Sequence[Span], decimal_separator: str) -> Iterator[NumberToken]:
    """Yield each number in `prose`, other than dates, years, versions, references, names and parts of formulas.

    Args:
        prose: A file's text, with MASK for all that is not prose.
        math_spans: The inline formulas in `prose`, sorted and disjoint.
        decimal_separator: `.` or `,`.
    """
    prose = mask_spans(prose, (match.span() for match in _NOT_RESULTS.finditer(prose)))
    math_bounds = [offset for span in math_spans for offset in span]
    formula_parts = [
        match.span()
        for start, end in math_spans
        for pattern in (_SCRIPT, _FORMULA_MACRO)
        for match in pattern.finditer(prose, start, end)
        if not match.lastgroup
    ]
    outside_scripts = mask_spans(prose, formula_parts)
    for match in _compile_number_pattern(decimal_separator).finditer(prose):
        digits_start, end = match.end("sign") if match["sign"] else match.start(), match.end()
        start = digits_start if _is_dash(prose, match) else match.start()
        before, after = prose[max(start - _CONTEXT_LENGTH, 0) : start], prose[end : end + _CONTEXT_LENGTH]
        is_math = bisect_right(math_bounds, digits_start) % 2 == 1
        if outside_scripts[digits_start] == MASK:
            continue
        if _is_formula_constant(match[0], before, after) if is_math else _is_name(match[0], before, after):
            continue
        if percent := _PERCENT.match(after):
            end += percent.end()
        elif re.fullmatch(_YEAR, prose[start:end]) and not (
            _COUNT_CONTEXT.search(before) or _COUNTED_NOUN.match(after)
        ):
            continue
        if (bound := _BOUND.search(before)) and not _is_spacing(before, bound):
            start -= len(bound[0])
        yield NumberToken(start, prose[start:end])


def _is_spacing(before: str, bound: re.Match[str]) -> bool:
    """Return whether `bound`, at the end of `before`, is a non-breaking space, a block quote's marker or an arrow."""
    preceding = before[: bound.start()]
    if bound[0].startswith("~"):
        return not preceding.endswith((" ", "(", "\n"))
    return bound[0].startswith(">") and (not preceding.rpartition("\n")[2].strip() or preceding.endswith(("-", "=")))


def _is_dash(prose: str, match: re.Match[str]) -> bool:
    """Return whether the sign of the number `match` is a hyphen, the dash of a range, or an operator."""
    before = prose[max(match.start() - _CONTEXT_LENGTH, 0) : match.start()]
    if not match["sign"] or (len(match["sign"]) > 1 and not before[-1:].isdigit()) or _CONTROL_WORD_END.search(before):
        return False
    return before[-1:].isalnum() or before.endswith(("-", ")", "%", "]", MASK))


def _is_name(text: str, before: str, after: str) -> bool:
    """Return whether the number `text` is part of a name or an ordinal, such as `GPT-4`, `3D` or `2nd`."""
    is_suffix = _NAME_END.search(before) and not _CONTROL_WORD_END.search(before) and not _TIMES_END.search(before)
    is_list_marker = text.isdigit() and after.startswith((". ", ") ")) and not before.rpartition("\n")[2].strip(" >#")
    return bool(is_suffix or _NAME_START.match(after) or (is_list_marker and len(text) < 3))


def _is_formula_constant(text: str, before: str, after: str) -> bool:
    """Return whether the number `text` in math is a small integer in an expression, such as `1 - p` or `2\\pi`."""
    digits = text.lstrip("-+−")
    if not digits.isdigit() or len(digits) > 2 or _PERCENT.match(after):
        return False
    if before.rstrip().endswith("\\pm"):
        return False
    is_term = _OPERATOR_END.search(before) or _FACTOR_START.match(after) or _MATH_ARGUMENTS.search(before)
    if before.endswith(("^{", "_{")):  # The only scripts that are not masked are the parts of an uncertainty.
        return False
    return digits in ("0", "1") or bool(is_term)
