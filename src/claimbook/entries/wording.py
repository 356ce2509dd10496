"""Hash the wording of an entry that is a claim itself: its title, its statement, and every formula outside notes."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from claimbook.entries import formulas, ids
from claimbook.entries.claims import hash_claim_text
from claimbook.entries.markup import Document, Section

# Distinguishes these hashes from those of `wording_v1`, which do not cover formulas outside the statement.
_VERSION = "wording 2"
_STATEMENT_HEADING = re.compile(
    r"(?:(?:the|main|formal) )?(?:statement|theorem|proposition|lemma|corollary|conjecture|claim|result)\b",
    re.IGNORECASE,
)
_OPERATORS = "-=<>+^*/×÷±·−≤≥≠≈∼~∝∈∉⊂⊆→⇒⇔≡"
_MATH_CHARACTER = re.compile(rf"[0-9{re.escape(_OPERATORS[1:])}_|\\²³¹½Α-ω⁰-ₜℂ-ℤ∀-⋿]|\w\(")
_FUNCTION_NAMES = frozenset(("log", "ln", "exp", "sqrt", "sin", "cos", "tan", "max", "min", "mod"))
_NON_FORMULA = re.compile(rf"(?:{ids.MENTION.pattern}|(?:19|20)[0-9]{{2}}(?:-[0-9-]+|[a-z])?)(?:['’]s)?|§.*|.*://.*")
_DIFFERENCE = re.compile(r"(?<![^\W_])[A-Za-z]-[A-Za-z](?![^\W_])|^-[A-Za-z]$")
# Each matches to the end of a word that may be part of a formula. Separate patterns are faster than one.
_FORMULA_HINTS = (
    re.compile(r"""[^A-Za-z .,;:'’"“”()][^ ]*"""),
    re.compile(r"\((?:(?<=\w\()|(?=[A-Za-z][ .,;:)]))[^ ]*"),
    re.compile(r" [A-Za-z][.,;:)]*+(?= )"),
)
_NEXT_WORD = re.compile(" +([^ ]+)")
_NO_LEVEL = 7
_PUNCTUATION = ',;:?"“”.'


class _Segment(NamedTuple):
    """The part of a body from one heading to the next, as Markdown and as plain text."""

    source: str
    text: str
    is_statement: bool


def hash_entry_wording(title: str, statement_field: str, body: Document, note_headings: Container[str]) -> str:
    """Return the hash of what an entry asserts.

    The statement counts word for word. Of the other sections, only formulas and code count, and not their quoted
    values or claims tables. Dated notes never count.

    Args:
        title: The entry's title.
        statement_field: The value of the front-matter key `statement`.
        body: The entry's body.
        note_headings: The heading texts of its dated notes.
    """
    segments = list(_iter_segments(body, note_headings))
    if not statement_field and not any(segment.is_statement and segment.source.strip() for segment in segments):
        first_index = next((index for index, segment in enumerate(segments) if segment.source.strip()), 0)
        segments[first_index] = segments[first_index]._replace(is_statement=True)
    parts = [_VERSION, title, statement_field]
    for segment in segments:
        parts += [segment.source] if segment.is_statement else _list_formula_words(segment.text)
    return hash_claim_text(*parts)


def _iter_segments(body: Document, note_headings: Container[str]) -> Iterator[_Segment]:
    """Yield the text before the first section, and then each section that is not part of a dated note."""
    fragments = _mark_fragments(body)
    has_statement_section = any(section.text.casefold() == "statement" for section in body.sections)
    sections = body.sections if body.title else [Section(1, "", 0, 0, 0), *body.sections]
    note_level = statement_level = _NO_LEVEL
    for index, (section, next_section) in enumerate(zip(sections, [*sections[1:], None], strict=True)):
        note_level = _NO_LEVEL if section.level <= note_level else note_level
        statement_level = _NO_LEVEL if section.level <= statement_level else statement_level
        if index and section.text in note_headings:
            note_level = min(note_level, section.level)
        elif index and _STATEMENT_HEADING.match(section.text):
            statement_level = min(statement_level, section.level)
        if note_level == _NO_LEVEL:
            is_statement = statement_level != _NO_LEVEL if index else not has_statement_section
            # A heading can hold a formula, or in a statement a part of it.
            is_plain_heading = not index or section.text.isalpha()
            source = body.get_source(
                section.end if is_plain_heading else section.start, next_section and next_section.start
            )
            text = "".join(fragments[section.fragment_index : next_section and next_section.fragment_index])
            yield _Segment(source, text, is_statement)


def _mark_fragments(body: Document) -> list[str]:
    """Return the fragments of `body` without quoted values and claims tables, and with code and LaTeX as one word."""
    fragments = body.fragments.copy()
    if body.formulas:
        words = [_join_words(formula.latex) for formula in body.formulas]
        words_by_index = {str(index): word for index, word in enumerate(words)}
        fragments = [formulas.TOKEN.sub(lambda token: words_by_index.get(token[1], ""), text) for text in fragments]
    for index in body.code_indices:
        fragments[index] = _join_words(fragments[index])
    for indices in body.reference_indices:
        fragments[indices.start : indices.stop] = [""] * len(indices)
    return fragments


def _join_words(text: str) -> str:
    return f" _{'_'.join(text.split())}_ "


def _list_formula_words(text: str) -> list[str]:
    """Return the words of `text` that look like parts of formulas, with the operands of each operator."""
    text = text.replace("\n", " ").replace("\t", " ").replace("\xa0", " ")
    text = f" {text} "
    word_starts = set()
    for match in chain.from_iterable(hint.finditer(text) for hint in _FORMULA_HINTS):
        start = text.rfind(" ", 0, match.start() + 1) + 1
        word = _strip_punctuation(text[start : match.end()])
        if not _is_formula_word(word):
            continue
        word_starts.add(start)
        if word[0] in _OPERATORS:
            word_starts.add(_find_previous_word(text, start))
        next_word = _NEXT_WORD.match(text, match.end())
        if next_word and (word[-1] in _OPERATORS or next_word[1] in _FUNCTION_NAMES):
            word_starts.add(next_word.start(1))
    return [_strip_punctuation(text[start : text.find(" ", start)]) for start in sorted(word_starts)]


def _find_previous_word(text: str, offset: int) -> int:
    while offset and text[offset - 1] == " ":
        offset -= 1
    return text.rfind(" ", 0, offset) + 1


@lru_cache(maxsize=1 << 12)
def _is_formula_word(word: str) -> bool:
    """Return whether `word` is a number, a symbol, an operator or an expression."""
    core = word.strip("()[]" + _PUNCTUATION)
    if len(core) == 1:
        return core not in "aAI–—•&"
    is_formula = _MATH_CHARACTER.search(core) or _DIFFERENCE.search(core)
    return bool(is_formula) and (word[0] == "_" or not _NON_FORMULA.fullmatch(core))


def _strip_punctuation(word: str) -> str:
    return word.rstrip(_PUNCTUATION).lstrip('"“')
