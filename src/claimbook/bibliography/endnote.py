"""Read EndNote's tagged format (`.enw`), whose fields are those of RIS under other tags."""

import re
from collections.abc import Iterator

from claimbook.bibliography.reference import Item, build_item, collapse_whitespace
from claimbook.bibliography.ris import parse_ris_item
from claimbook.bibliography.tagged import TaggedItem, split_items

_TAG_LINE = re.compile(r"\s*%([^\sa-z%])(?:\s+|$)(.*)")
_RIS_TAGS = {
    "A": "AU",
    "E": "A2",
    "Y": "A3",
    "T": "TI",
    "J": "JF",
    "B": "T2",
    "S": "T3",
    "D": "PY",
    "8": "DA",
    "V": "VL",
    "N": "IS",
    "P": "SP",
    "I": "PB",
    "C": "CY",
    "7": "ET",
    "9": "M3",
    "@": "SN",
    "R": "DO",
    "U": "UR",
    "K": "KW",
    "X": "AB",
    "Z": "N1",
    "G": "LA",
    "F": "ID",
    ">": "L1",
    "<": "RN",
    "M": "AN",
    "+": "AD",
    "!": "ST",
    "~": "DB",
}
_RIS_TYPES = {
    **dict.fromkeys(("journal article", "electronic article"), "JOUR"),
    **dict.fromkeys(("conference paper", "conference proceedings"), "CONF"),
    **dict.fromkeys(("book", "electronic book"), "BOOK"),
    **dict.fromkeys(("book section", "electronic book section"), "CHAP"),
    **dict.fromkeys(("manuscript", "unpublished work"), "UNPB"),
    "edited book": "EDBOOK",
    "thesis": "THES",
    "report": "RPRT",
    "web page": "ELEC",
    "computer program": "COMP",
    "dataset": "DATA",
    "patent": "PAT",
    "magazine article": "MGZN",
    "newspaper article": "NEWS",
    "blog": "BLOG",
    "encyclopedia": "ENCYC",
}


def read_endnote(text: str) -> Iterator[Item]:
    """Yield every item of the EndNote file `text`."""
    for item in split_items(text, _TAG_LINE, "0"):
        if "0" not in item.values:
            yield Item(item.line, "", {}, "these tags are outside any item. Put `%0 Journal Article` above them.")
        elif len(set(item.values.get("T", ()))) > 1:
            yield Item(item.line, "", {}, "it has several %T lines. Start each item with a %0 line.")
        else:
            ris_type = _RIS_TYPES.get(collapse_whitespace(item.pop_text("0")).lower(), "GEN")
            values = {_get_ris_tag(tag): values for tag, values in item.values.items()}
            yield build_item(item.line, parse_ris_item(TaggedItem(item.line, values | {"TY": [ris_type]})))


def _get_ris_tag(tag: str) -> str:
    return _RIS_TAGS.get(tag) or f"endnote_{tag if tag.isalnum() else ord(tag)}"
