"""Expand the LaTeX macros that only bibliographies use: scripts, quotations, sort keys and journal names."""

import re

from claimbook.bibliography.rich_text import format_script

_MAX_NESTING = 4
_SCRIPT_OPERATORS = {"textsuperscript": "^", "mkbibsuperscript": "^", "textsubscript": "_"}
# The replacement of each macro with one argument, as a format string.
_TEMPLATES = {
    **dict.fromkeys(("enquote", "mkbibquote", "textquote"), "“{}”"),
    **dict.fromkeys(("noopsort", "noop", "SortNoop", "sortnoop", "NOOPSORT"), ""),
    **dict.fromkeys(("mkbibacro", "acro", "autocap", "MakeUppercase", "MakeLowercase", "textnhtt"), "{}"),
    "mkbibparens": "({})",
    "mkbibbrackets": "[{}]",
}
# NASA ADS writes journal names as the macros of the AAS journals' style files.
_CONSTANTS = {
    "aap": "Astronomy and Astrophysics",
    "aaps": "Astronomy and Astrophysics Supplement Series",
    "aj": "The Astronomical Journal",
    "apj": "The Astrophysical Journal",
    "apjl": "The Astrophysical Journal Letters",
    "apjs": "The Astrophysical Journal Supplement Series",
    "araa": "Annual Review of Astronomy and Astrophysics",
    "grl": "Geophysical Research Letters",
    "icarus": "Icarus",
    "jcap": "Journal of Cosmology and Astroparticle Physics",
    "jcp": "The Journal of Chemical Physics",
    "jgr": "Journal of Geophysical Research",
    "mnras": "Monthly Notices of the Royal Astronomical Society",
    "nat": "Nature",
    "pasj": "Publications of the Astronomical Society of Japan",
    "pasp": "Publications of the Astronomical Society of the Pacific",
    "physrep": "Physics Reports",
    "prl": "Physical Review Letters",
    "solphys": "Solar Physics",
    "ssr": "Space Science Reviews",
    **{f"pr{letter}": f"Physical Review {letter.upper()}" for letter in "abcde"},
}
_MACRO = re.compile(
    rf"""\\(?P<name>{"|".join([*_SCRIPT_OPERATORS, *_TEMPLATES])})\*?\ ?
        \{{(?P<argument>(?:[^{{}}]|\{{(?:[^{{}}]|\{{[^{{}}]*+\}})*+\}})*+)\}}
    | \\(?:textcolor|foreignlanguage)\{{[^{{}}]*+\}}
    | \A\{{*\\(?P<constant>{"|".join(_CONSTANTS)})\}}*\Z""",
    re.VERBOSE,
)
# Zotero and Mendeley escape the brackets of HTML tags, and Google Scholar escapes case-protecting braces.
_ESCAPED_TAG = re.compile(r"\{\\textless\}(/?(?:i|b|em|su[bp]|scp?|p|span|jats:\w+)(?: [^{}]*)?)\{\\textgreater\}")
_ESCAPED_GROUP = re.compile(r"\$\\\{\$([^$]*+)\$\\\}\$")


def expand_macros(latex: str) -> str:
    """Return `latex` with this module's macros expanded. The result is still LaTeX."""
    if "\\" not in latex:
        return latex
    if "{\\textless}" in latex:
        latex = _ESCAPED_TAG.sub(r"<\1>", latex)
    if "$\\{$" in latex:
        latex = _ESCAPED_GROUP.sub(r"{\1}", latex)
    for _ in range(_MAX_NESTING):
        latex, expansion_count = _MACRO.subn(_expand_macro, latex)
        if not expansion_count:
            break
    return latex


def _expand_macro(match: re.Match[str]) -> str:
    if not match["name"]:
        return _CONSTANTS.get(match["constant"], "")
    if operator := _SCRIPT_OPERATORS.get(match["name"]):
        # Reduce the argument to its characters: `$-$1`, `{{2}}` and `\textregistered` are all common.
        text = re.sub(r"[{}$]", "", match["argument"]).replace("--", "-").replace(r"\textregistered", "®")
        return format_script(text.replace(r"\textminus", "-"), operator)
    return _TEMPLATES[match["name"]].format(match["argument"])
