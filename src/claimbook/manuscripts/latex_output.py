"""Write values and tables as LaTeX. Text from checks is escaped, so that it never becomes a command."""

import re
import unicodedata
from functools import cache

from claimbook.manuscripts.formats import FormattedCell, FormattedTable, split_exponent

_TEXT_ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\ensuremath{<}",
    ">": r"\ensuremath{>}",
    "|": r"\ensuremath{|}",
    '"': "''",
    "`": r"\`{}",
    "[": "{[}",
    "*": "{*}",
    "−": r"\ensuremath{-}",
}
_NUMBER_ESCAPES = str.maketrans(
    {"-": r"\ensuremath{-}", ",": "{,}", "%": r"\%", "\u202f": r"\,", "<": r"\ensuremath{<}", ">": r"\ensuremath{>}"}
    | {" ": r"\,", "=": r"\ensuremath{=}"}
)
_SPECIAL_TEXT = re.compile(r"[^A-Za-z0-9 .,:;()/+='?!@-]|-(?=-)")
# The characters that pdflatex sets with no package, in its default font encoding.
_LATIN_CHARACTER = re.compile(r"(?![«»ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲųſ])[\u00a0-\u017f–—‘’“”†‡•…‰€™]")
# The symbols of the LaTeX kernel, which need no package.
_KERNEL_MATH = re.compile("[αβγδεζηθικλμνξπρστυφχψωϵϕϑΓΔΘΛΞΠΣΥΦΨΩ≤≥≈≠∼≡∝∞∈∉⊂⊃∩∪∑∏∫∂∇→←↑↓↔⇒⇔∀∃ℓ]")


def escape_text(text: str) -> str:
    """Return LaTeX that prints `text`. A character that pdflatex may lack is wrapped in `\\cbunicode`."""
    return _SPECIAL_TEXT.sub(lambda match: _escape_character(match[0]), unicodedata.normalize("NFC", text))


@cache
def _escape_character(character: str) -> str:
    if character == "-":
        return "-{}"
    if character in _TEXT_ESCAPES:
        return _TEXT_ESCAPES[character]
    if unicodedata.category(character).startswith("C"):
        return ""
    if character.isascii() or _LATIN_CHARACTER.match(character):
        return character
    if _KERNEL_MATH.match(character):
        from pylatexenc.latexencode import unicode_to_latex

        return f"{{{unicode_to_latex(character)}}}"
    return f"\\cbunicode{{{character}}}{{{ord(character):04X}}}"


def typeset_number(text: str) -> str:
    """Return LaTeX for `text`, from `format_value`, that is valid both in text and in math."""
    mantissa, exponent, suffix = split_exponent(text)
    power = f"\\ensuremath{{{{}}\\times10^{{{exponent}}}}}" if exponent else ""
    if relation := re.match("([<>=]) ", mantissa):  # In math, the relation has its own spacing.
        return f"\\ensuremath{{{relation[1]} {mantissa[2:].replace(',', '{,}')}}}"
    return mantissa.translate(_NUMBER_ESCAPES) + power + suffix.translate(_NUMBER_ESCAPES)


def format_siunitx_number(text: str, decimal_separator: str) -> str:
    """Return `text`, from `format_value`, as an argument of siunitx's `\\num`, which groups digits by itself."""
    return re.sub("[\u202f ]" if decimal_separator == "," else "[\u202f ,]", "", text).replace("%", r"\%")


def typeset_table(table: FormattedTable) -> str:
    """Return `table` as a `tabular` environment with booktabs rules."""

    def typeset_cell(cell: FormattedCell) -> str:
        return typeset_number(cell.text) if cell.is_number else escape_text(cell.text)

    alignments = "".join("r" if is_numeric else "l" for is_numeric in table.numeric_columns) or "l"
    header = " & ".join(map(escape_text, table.columns))
    rows = "".join(f"{' & '.join(map(typeset_cell, row))} \\\\\n" for row in table.rows)
    return (
        f"\\begin{{tabular}}{{{alignments}}}\n\\toprule\n{header} \\\\\n\\midrule\n{rows}\\bottomrule\n\\end{{tabular}}"
    )


def remove_unicode_wrappers(latex: str) -> str:
    """Return `latex`, from this module, with bare characters, for a document that does not load claimbook.sty."""
    return re.sub(r"\\cbunicode\{(.)\}\{[0-9A-F]+\}", r"\1", latex)
