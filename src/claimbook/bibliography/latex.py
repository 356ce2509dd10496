"""Convert between the LaTeX of a BibTeX field and plain text.

Only accents, symbols and font styles are translated. An unescaped `%` or `&`, a URL, a formula and an unknown command
are preserved, which a parser of whole LaTeX documents would not allow.
"""

import html
import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

from claimbook.bibliography.latex_macros import expand_macros
from claimbook.bibliography.rich_text import ENTITY, SUBSCRIPTS, SUPERSCRIPTS, convert_tags

MATH = r"\$(?!\s)(?:[^$\\]|\\.)+(?<!\s)\$(?!\d)"
_TAG = r"""</?(?:i|b|em|strong|sub|sup|sc|scp|span|p|(?:jats|mml):[\w-]+)(?:\ [\w:-]+="[^"<>]*")*>"""
_GROUP = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_TOKEN = re.compile(
    rf"""(?P<math>{MATH})
    | \\\((?P<formula>(?:[^\\]|\\[^()])*)\\\)
    | \\ensuremath(?P<ensured>{_GROUP})
    | \\(?:url|path)\{{(?P<link>[^{{}}]*)\}}
    | \\href\{{(?P<target>[^{{}}]*)\}}\{{(?P<label>[^{{}}]*)\}}
    | (?:\\(?=&))?(?P<html>{_TAG}|{ENTITY})
    | \\vphantom\{{\\?[{{}}]\}}
    | (?P<url>https?://[^\s{{}}\\$]+)
    | (?P<accent>\\(?:[`'^"~=.]|[bcdHkruv](?![a-zA-Z])))\ ?
      (?:\{{+(?P<inner>\\[a-zA-Z]{{1,2}}|\\[\^u.](?:\ ?\w|\{{\w\}})|[^\W\d])?\ ?\}}
         | (?P<letter>\\[ijoO](?![a-zA-Z])\ ?|[^\W\d]))
    | \\(?P<command>[a-zA-Z]+)(?P<space>\s*)(?=(?P<argument>\{{[^{{}}]*\}})?)
    | \\(?P<escaped>.)
    | ---? | `` | '' | [{{}}~]""",
    re.VERBOSE | re.DOTALL,
)
_MARKUP = re.compile(r"[\\{}$~<&]|--|``|''")
# A tilde between a space and a number means "approximately". Elsewhere it is a non-breaking space.
_APPROXIMATION = re.compile(rf"({MATH})|(?<![^\s(])~(?= ?\d)")
_LIGATURES = {"--": "–", "---": "—", "``": "“", "''": "”", "~": " "}
_SPACING = {"\\": " ", ",": " ", ";": " ", ":": " ", "-": "", "/": "", "!": "", "@": ""}
_STYLE = re.compile(
    r"text(?:it|bf|sc|tt|rm|sf|sl|up|normal|superscript|subscript)?|emph|mkbib(?:emph|italic|bold|quote)|[mh]box"
    r"|em|it|bf|sc|tt|rm|sf|sl|(?:it|sc|up)shape|bfseries|relax|protect|small|NoCaseChange|uppercase|underline"
)
_NAMED = {"\\": "textbackslash", "{": "textbraceleft", "}": "textbraceright", "~": "textasciitilde"}
_NAMED |= {"^": "textasciicircum", "<": "textless", ">": "textgreater", "|": "textbar"}
_SYMBOLS = {name: character for character, name in _NAMED.items()}
_SYMBOLS |= {"TeX": "TeX", "LaTeX": "LaTeX", "BibTeX": "BibTeX", "textquotesingle": "'", "textunderscore": "_"}
_SYMBOLS |= {"par": "\n\n", "copyright": "©"}
# LaTeX's special characters, ligatures, and the characters that pdfLaTeX cannot typeset from UTF-8.
_SPECIAL = re.compile(rf"[\\{{}}~^<>|&%$#_@Α-ω←-⋿]|([-`'])(?=\1)|[{SUPERSCRIPTS}]+|[{SUBSCRIPTS}]+")


def to_text(latex: str) -> str:
    """Convert `latex`, which may also contain HTML, to plain text."""
    if not _MARKUP.search(latex):
        return latex
    if "~" in latex:
        latex = _APPROXIMATION.sub(lambda match: match[1] or r"\textasciitilde{}", latex)
    return translate_tokens(convert_tags(expand_macros(latex)))


def translate_tokens(latex: str) -> str:
    """Translate the accents, symbols and font styles in `latex`. Stored keys and hashes depend on the result."""
    if not _MARKUP.search(latex):
        return latex
    pieces, position = [], 0
    while match := _TOKEN.search(latex, position):
        pieces.append(latex[position : match.start()])
        position = match.end()
        if not match["command"]:
            pieces.append(_translate_token(match))
        elif (symbol := _get_symbol(match["command"])) is not None:
            pieces.append(symbol)
        else:
            pieces.append(match[0] + (match["argument"] or ""))
            position += len(match["argument"] or "")
    return "".join(pieces) + latex[position:]


def _translate_token(match: re.Match[str]) -> str:
    if match["math"] or match["ensured"]:
        return _convert_formula((match["math"] or match["ensured"])[1:-1])
    if match["html"]:
        return html.unescape(match["html"]) if match["html"][0] == "&" else ""
    if match["formula"]:
        return f"${match['formula']}$"
    if match["accent"]:
        letter = match["inner"] or match["letter"]
        return _apply_accent(match["accent"], letter.strip()) if letter else match["accent"][1]
    if match["target"]:
        return f"{translate_tokens(match['label'])} ({match['target']})"
    if match["escaped"]:
        return _SPACING.get(match["escaped"], match["escaped"])
    return match["url"] or unescape_verbatim(match["link"] or "") or _LIGATURES.get(match[0], "")


def _convert_formula(source: str) -> str:
    """Return the formula with its delimiters or, if it is one symbol such as `\\alpha`, that character."""
    command_match = re.fullmatch(r"\\([a-zA-Z]+)", source)
    return (command_match and _get_symbol(command_match[1])) or (source if source in ("<", ">") else f"${source}$")


@cache
def _get_converter() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text

    return LatexNodes2Text()


@lru_cache(maxsize=4096)
def _apply_accent(accent: str, letter: str) -> str:
    base = unicodedata.normalize("NFC", translate_tokens(letter)) if letter not in (r"\i", r"\j") else letter
    return str(_get_converter().latex_to_text(f"{accent}{{{base}}}"))


@lru_cache(maxsize=4096)
def _get_symbol(command: str) -> str | None:
    """Return the text of a `command` without arguments, or None if it is unknown."""
    if command in _SYMBOLS or _STYLE.fullmatch(command):
        return _SYMBOLS.get(command, "")
    text = getattr(_get_converter().latex_context.get_macro_spec(command), "simplify_repl", None)
    return text if isinstance(text, str) and text and "%" not in text else None


def unescape_verbatim(verbatim: str) -> str:
    """Remove the backslashes and braces that some tools add to the URL or DOI `verbatim`."""
    if "\\" not in verbatim:
        return verbatim
    return re.sub(r"\{\\([_%&#$~])\}|\\([_%&#$~])(?:\{\})?", r"\1\2", verbatim).replace("{\\textunderscore}", "_")


def to_latex(text: str) -> str:
    """Return LaTeX that `to_text` converts to `text`."""
    pieces = re.split(rf"(?<!\\)({MATH})", text)
    return "".join(_format_formula(piece) if index % 2 else _escape_text(piece) for index, piece in enumerate(pieces))


def _format_formula(formula: str) -> str:
    if is_balanced(formula) and not re.search(r"[%#@]|\\[()]", formula):
        for latex in formula, rf"\({formula[1:-1]}\)":
            if to_text(latex) == formula:
                return latex
    return _escape_text(formula)


def _escape_text(text: str) -> str:
    return _SPECIAL.sub(_escape_characters, text)


def _escape_characters(match: re.Match[str]) -> str:
    text = match[0]
    if text in _NAMED:
        return f"\\{_NAMED[text]}{{}}"
    if text[0] in SUPERSCRIPTS + SUBSCRIPTS:
        command = "textsuperscript" if text[0] in SUPERSCRIPTS else "textsubscript"
        return f"\\{command}{{{unicodedata.normalize('NFKC', text).replace('−', '-')}}}"
    if not text.isascii():
        return _format_math_symbol(text) if _is_isolated(match) else text
    if text == "&" and re.compile(ENTITY).match(match.string, match.start()):
        return r"\&{}"
    return text + "{}" if text in "-`'@" else "\\" + text


def _is_isolated(match: re.Match[str]) -> bool:
    """Return whether the matched character is a symbol, and not a letter of a Greek word."""
    neighbors = match.string[max(match.start() - 1, 0) : match.start()] + match.string[match.end() : match.end() + 1]
    return not any("Ͱ" <= character <= "Ͽ" for character in neighbors)


@cache
def _format_math_symbol(character: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    latex = str(unicode_to_latex(character, unknown_char_warning=False))
    return latex if to_text(latex) == character else character


def is_balanced(text: str) -> bool:
    """Return whether the braces in `text` are balanced."""
    depth = 0
    for brace in re.findall("[{}]", text):
        depth += 1 if brace == "{" else -1
        if depth < 0:
            return False
    return depth == 0
