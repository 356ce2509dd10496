"""Record which phrases of a title BibTeX must not change to lower case, and brace them again on export."""

import re
from collections.abc import Sequence

from claimbook.bibliography.latex import MATH, to_latex, to_text
from claimbook.bibliography.latex_macros import expand_macros

# Private-use characters that delimit a protected phrase while the title is converted to text.
_START, _END = "\ue000", "\ue001"
_MARKED_PHRASE = re.compile(rf"(?<![^\W_])[^\W_]*+(?:{_START}[^{_START}{_END}]*+{_END}[^\W_]*+)+")
_TOKEN = re.compile(rf"""{MATH}|(?P<command>\\(?:[a-zA-Z]+|[`'^"~=.]) ?)?(?P<opening>\{{)|\\.|(?P<closing>\}})""")
_FONT_COMMAND = re.compile(r"\\(?:emph|text(?:it|bf|sc|tt|rm|sf|sl|up)|mkbib(?:emph|italic|bold)|mbox|NoCaseChange) ?")
_WORD = re.compile(rf"(?:{MATH}|[^\W_]++)+")
_NOCASE_SPAN = re.compile(r'<span class="nocase">([^<]*)</span>')


def find_braced_phrases(latex: str) -> list[str]:
    """Return the phrases that braces protect in the title `latex`, each extended to whole words."""
    if "{" not in latex and "<" not in latex:
        return []
    latex = _NOCASE_SPAN.sub(r"{\1}", expand_macros(latex))
    pieces, position, depth, start = [], 0, 0, -1
    for token in _TOKEN.finditer(latex):
        if token["opening"] and depth == 0:
            # BibTeX reads a group that starts with a command, such as {\"U}, as one unprotected character.
            command = token["command"]
            protects_case = _FONT_COMMAND.fullmatch(command) if command else not latex.startswith("\\", token.end())
            start = token.end() if protects_case else -1
        depth += bool(token["opening"]) - bool(token["closing"])
        if token["closing"] and depth == 0 and start >= 0:
            if any(map(str.isalpha, content := latex[start : token.start()])):
                pieces += [latex[position:start], _START, content, _END]
                position = token.start()
            start = -1
    marked_phrases = _MARKED_PHRASE.findall(to_text("".join(pieces) + latex[position:])) if pieces else []
    return [phrase.replace(_START, "").replace(_END, "") for phrase in marked_phrases]


def find_nocase_phrases(rich_text: str) -> list[str]:
    """Return the phrases of a CSL title that are marked `<span class="nocase">`."""
    return _NOCASE_SPAN.findall(rich_text)


def find_acronyms(title: str) -> list[str]:
    """Return the words and formulas of `title` that have a capital after their first character."""
    if (tail := title[1:]) == tail.lower():
        return []
    return list(dict.fromkeys(word for word in _WORD.findall(title) if word[1:] != word[1:].lower()))


def find_capitalized_words(title: str) -> list[str]:
    """Return the words of `title` that have a capital anywhere but at the start of the title."""
    return find_acronyms(title) + [word for word in _WORD.findall(title)[1:] if word != word.lower()]


def format_title(title: str, protected_phrases: Sequence[str]) -> str:
    """Return `title` as LaTeX, with braces around each whole-word occurrence of `protected_phrases`."""
    if not protected_phrases:
        return to_latex(title)
    alternatives = "|".join(map(re.escape, sorted(protected_phrases, key=len, reverse=True)))
    pieces, position = [], 0
    for match in re.finditer(rf"(?<![^\W_])({alternatives})(?![^\W_])|{MATH}", title):
        if match[1]:
            latex = to_latex(match[1])
            group = f"{{{{{latex}}}}}" if latex.startswith("\\") else f"{{{latex}}}"
            pieces += [to_latex(title[position : match.start()]), group]
            position = match.end()
    return "".join(pieces) + to_latex(title[position:])
