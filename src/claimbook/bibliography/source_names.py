"""Parse author names as other tools write them, into the stored form of `names`."""

import re
from collections.abc import Sequence
from functools import lru_cache

from claimbook.bibliography.names import INITIALS, OTHERS, SUFFIX, Name, parse_name, serialize_name

_OTHERS = re.compile(r"et\.? al\.?|others")
_DETACHED_PARTICLE = re.compile(r"\b((?:d|l|dell|dall|de l)['’]|(?:al|el)-) (?=\w)")
_ENDS_IN_CAPITALS = re.compile(r"[^,a-z]*+[a-z][^,]* [A-Z]{1,3}")
_ENDS_IN_INITIALS = re.compile(r"(?![A-Z]\.).+ (?:[A-Z]{1,3}|(?:[^\W\da-z]\.-?){1,4})")
_ONLY_INITIALS = re.compile(r"(?:[^\W\da-z]\.[- ]?){1,4}")
_PARTICLES = ("van", "von", "de", "der", "den", "du", "da", "di", "del", "la", "le", "ten", "ter", "al", "el", "bin")
# Two capitals that are more probably a family name than initials, in addition to those that `names` excludes.
_SHORT_FAMILY_NAMES = ("BA", "BO", "DO", "GE", "GO", "JI", "KO", "OH", "XI", "YI", "YO")


def split_name_list(text: str) -> list[str]:
    """Split `text` if it lists several names: `Lee A., Kim B.`, `Lee, A., Kim, B.` or `Lee, Ann; Kim, Bo`."""
    if ";" in text and not re.search(r"&#?\w+;|\\;|^\{", text):
        return [name.strip() for name in text.split(";") if name.strip()]
    if "," not in text or not (text[-1] == "." or text[-1].isupper()):
        return [text]
    parts: list[str] = []
    for part in filter(None, map(str.strip, text.split(","))):
        if parts and (SUFFIX.fullmatch(part) or _ONLY_INITIALS.fullmatch(part)):
            parts[-1] += f", {part}"
        else:
            parts.append(part)
    is_list = all(map(_has_trailing_initials, parts)) and len(parts) > 1
    return parts if is_list else [text]


def parse_name_list(texts: Sequence[str]) -> list[str]:
    """Return the stored form of each name in one author list, dropping items without a letter, such as arXiv's `:`.

    `Okafor BA` and `Jimmy BA` have the same shape. The capitals are initials only if no other name in the list is
    in given-first order.
    """
    names = [text for text in texts if any(map(str.isalpha, text))]
    ambiguous_names = {text for text in names if text[-1].isupper() and _ENDS_IN_CAPITALS.fullmatch(text)}
    if not ambiguous_names:
        return list(map(normalize_name, names))
    if any(_is_given_first(text) for text in names):
        has_initials = False
    else:
        endings = [text.rpartition(" ")[2] for text in ambiguous_names]
        has_initials = any(_is_initials(ending) for ending in endings)
    return [_parse_capitals(text, has_initials) if text in ambiguous_names else normalize_name(text) for text in names]


def parse_given_first_name(text: str) -> str:
    """Return the stored form of the name `text`, from a source that always puts the family name last."""
    return _parse_capitals(text, has_initials=False) if _ENDS_IN_CAPITALS.fullmatch(text) else normalize_name(text)


@lru_cache(maxsize=4096)
def normalize_name(text: str) -> str:
    """Return the stored form of the name `text`."""
    if _OTHERS.fullmatch(text):
        return OTHERS
    name = parse_name(attach_particle(text))
    words = name.family.split()
    if not name.given and len(words) > 1 and text.islower() and text[0] != "{" and not {"and", "of", "&"} & {*words}:
        name = name if words[0] in _PARTICLES else Name(" ".join(words[1:]), words[0])
    return serialize_name(name)


def attach_particle(text: str) -> str:
    """Remove the space after a particle that ends in an apostrophe or a hyphen: `d' Alembert`, `al- Hakim`."""
    return _DETACHED_PARTICLE.sub(r"\1", text) if "' " in text or "’ " in text or "- " in text else text


def _has_trailing_initials(text: str) -> bool:
    name, _, last_part = text.rpartition(", ")
    return bool(_OTHERS.fullmatch(text) or _ENDS_IN_INITIALS.fullmatch(name if SUFFIX.fullmatch(last_part) else text))


def _is_initials(capitals: str) -> bool:
    if len(capitals) == 3:
        return not set(capitals[1:]) & set("AEIOU")
    return bool(INITIALS.fullmatch(capitals)) and capitals not in _SHORT_FAMILY_NAMES


def _is_given_first(text: str) -> bool:
    is_candidate = "," not in text and not text.startswith("{") and not _has_trailing_initials(text)
    return is_candidate and bool(parse_name(text).given)


def _parse_capitals(text: str, has_initials: bool) -> str:
    """Return the stored form of a name whose last word is in capitals."""
    if not (name := parse_name(text)).given or name.suffix:
        return normalize_name(text)
    head, _, capitals = text.rpartition(" ")
    return serialize_name(Name(head, capitals) if has_initials else Name(capitals, head))
