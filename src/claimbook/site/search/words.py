"""Split text into search terms. templates/assets/search-index.js splits a query by the same rules."""

import codecs
import re
import unicodedata
from functools import lru_cache

_ASCII_TABLE = bytes(ord(chr(code).lower()) if chr(code).isalnum() else 32 for code in range(128)) + bytes(
    [*range(128, 255), ord(".")]
)
# The byte 0xFF never occurs in UTF-8. It stands for a decimal point until the table above restores it.
_DECIMAL_POINT = re.compile(rb"\.(?<=[0-9]\.)(?=[0-9])")
# Chinese and Japanese put no spaces between words, so each character is a term.
_CJK_CHARACTER = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]")


def tokenize_text(text: str) -> bytes:
    """Return the terms of `text` in UTF-8, without case or accents, and with nothing but spaces between them.

    A decimal number such as 7.06 is one term.

    Most text is ASCII, which the encoder copies directly. It calls an error handler for the rest.
    """
    return _DECIMAL_POINT.sub(b"\xff", text.encode("ascii", "claimbook.terms")).translate(_ASCII_TABLE)


@lru_cache(maxsize=1 << 14)
def _fold_characters(run: str) -> bytes:
    lower = unicodedata.normalize("NFKD", run).lower().replace("ς", "σ")
    unaccented = "".join(character for character in lower if unicodedata.category(character)[0] != "M")
    return _CJK_CHARACTER.sub(r" \g<0> ", re.sub(r"\W", " ", unaccented)).encode()


def _encode_non_ascii(error: UnicodeError) -> tuple[bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    return _fold_characters(error.object[error.start : error.end]), error.end


codecs.register_error("claimbook.terms", _encode_non_ascii)
