"""The stored form of an author's name: one string from which its parts can be parsed again.

That string is "Ludwig van Beethoven" if given-first order is unambiguous, "García Márquez, Gabriel" if it is not, and
"{Deep Thought}" for an organization that would otherwise parse as a person. Entries and citation keys depend on how
it is parsed; the conventions of other tools belong in `source_names`.
"""

import re
from functools import lru_cache
from typing import NamedTuple

OTHERS = "et al."

SUFFIX = re.compile(r"[JS]r\.?|II|III|IV")
# Two capitals are initials, unless they are a common family name written in capitals, as in "Wei LI".
INITIALS = re.compile(r"(?!L[IEOU]|NG|[WXYHSDGF]U|[HY]E|MA|HO|QI)[A-Z]{1,2}|(?:[A-Z]\.-?){1,3}")
_ORGANIZATION = re.compile(
    r"\b(?:Academy|Agency|Association|Bureau|Cent(?:er|re)|Collaboration|Commission|Committee|Company|Consortium"
    r"|Corporation|Council|Department|Foundation|Group|Inc|Institute|Laboratory|Ltd|Ministry|Office|Organi[sz]ation"
    r"|Project|Society|Team|University|AI|and|for|of)\b|&"
)


class Name(NamedTuple):
    """An organization, or a person with one name, has only `family`. Particles such as "van" are part of it."""

    family: str
    given: str = ""
    suffix: str = ""


@lru_cache(maxsize=4096)
def parse_name(text: str) -> Name:
    """Parse the stored name `text` into its parts."""
    if text.startswith("{") and text.endswith("}"):
        return Name(text[1:-1])
    parts = [part.strip() for part in text.split(",") if part.strip()]
    if not parts or len(parts) > 3 or text == OTHERS or _ORGANIZATION.search(parts[-1]):
        return Name(text)
    suffix = next((part for part in parts[1:] if SUFFIX.fullmatch(part)), "")
    if suffix:
        parts.remove(suffix)
    if len(parts) == 1:
        return _parse_given_first(parts[0].split(), suffix)
    return Name(parts[0], parts[-1], suffix) if len(parts) == 2 else Name(parts[0], parts[2], parts[1])


def _parse_given_first(words: list[str], suffix: str) -> Name:
    if len(words) > 2 and not suffix and SUFFIX.fullmatch(words[-1]):
        suffix = words.pop()
    if len(words) > 1 and INITIALS.fullmatch(words[-1]) and not INITIALS.fullmatch(words[0]):
        return Name(" ".join(words[:-1]), words[-1], suffix)  # PubMed's "Griffiths TL"
    start = next((index for index, word in enumerate(words) if word[0].islower()), len(words) - 1)
    return Name(" ".join(words[start:]), " ".join(words[:start]), suffix)


@lru_cache(maxsize=4096)
def serialize_name(name: Name) -> str:
    """Return the simplest string that `parse_name` parses as `name`."""
    if not name.family:
        name = Name(name.given)
    plain = _join_nonempty(" ", name.given, name.family, name.suffix)
    for text in (plain, _join_nonempty(", ", name.family, name.suffix, name.given)):
        if parse_name(text) == name:
            return text
    return plain if parse_name(plain) == Name(plain) else f"{{{plain}}}"


def format_display_name(text: str) -> str:
    """Return the stored name `text` for display: given names first, and without braces."""
    name = parse_name(text)
    return _join_nonempty(" ", name.given, name.family, name.suffix)


def _join_nonempty(separator: str, *parts: str) -> str:
    return separator.join(part for part in parts if part)
