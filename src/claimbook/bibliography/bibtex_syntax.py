"""Parse a BibTeX file into blocks and fields, evaluating `@string` and `#`.

A block ends at the start of the next at the latest, so a missing brace affects only its own block.

bibtexparser 2.1 cannot account for every item: it takes an item without its opening brace for a comment, drops the
fields after a surplus brace, and loses what follows an invalid item on the same line. It also refuses EndNote's items
without a key and `%` comments with a comma, reads commented-out items, and leaves `#` to its caller.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from claimbook.bibliography.dates import MONTHS
from claimbook.errors import FormatError

MAX_FIELD_LENGTH = 1_000_000

_HEAD = re.compile(r"(?m)^[ \t]*%.*|(?<![\w\\])@[ \t]*(?P<type>\w+)\s*(?P<open>[{(])|^[ \t]*@(?P<bare>\w+).*")
_NEXT_ITEM = re.compile(r"[\n})][ \t]*(?=@[ \t]*\w+\s*[{(])")
_WHITESPACE_AND_COMMENTS = re.compile(r"(?:\s+|%.*)*+")
_KEY = re.compile(r"\s*+([^,={}\n]*+)\s*+(?:,|(?=\}))")
_FIELD = re.compile(r"([^\s=,{}\"#%]++)\s*=")
_WORD = re.compile(r"[^\s,#{}\"()=]+")
_DELIMITER = re.compile(r'[{}]|(?<!\\)"')


@dataclass
class Block:
    """One `@type{...}` block. If it is invalid, `error` has the reason."""

    line: int
    type: str
    key: str = ""
    fields: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    error: str = ""


def iter_blocks(text: str) -> Iterator[Block]:
    """Yield every item of `text`, including the invalid ones, and each invalid `@string`."""
    strings = {month: month for month in MONTHS}
    position, counted_position, line, limit, comments_are_balanced = 0, 0, 1, 0, True
    while head := _HEAD.search(text, position):
        position = head.end()
        line, counted_position = line + text.count("\n", counted_position, head.start()), head.start()
        block = Block(line, (head["type"] or head["bare"] or "").lower())
        if block.type == "comment" and head["open"] == "{" and comments_are_balanced:
            end = _find_closing_delimiter(text, position - 1, len(text))
            position, comments_are_balanced = max(position, end), end > 0
        if block.type in ("", "comment", "preamble"):
            continue
        if limit < position:
            next_item = _NEXT_ITEM.search(text, position)
            limit = next_item.end() if next_item else len(text)
        try:
            position = _Scanner(text, position, limit, strings, block).read_block(head["open"])
        except FormatError as error:
            block.error, position = error.message, limit
        if block.type == "string" and not block.error:
            strings.update(block.fields)
        else:
            yield block


def _find_closing_delimiter(text: str, start: int, limit: int) -> int:
    """Return the position after the brace or quote that closes the one at `start`, or -1."""
    is_quoted, depth = text[start] == '"', 0
    for delimiter in _DELIMITER.finditer(text, start + 1, limit):
        if depth == 0 and delimiter[0] != "{" and (is_quoted or delimiter[0] == "}"):
            return delimiter.end() if is_quoted == (delimiter[0] == '"') else -1
        depth += (delimiter[0] == "{") - (delimiter[0] == "}")
    return -1


@dataclass
class _Scanner:
    text: str
    position: int
    limit: int
    strings: dict[str, str]
    block: Block

    def read_block(self, opener: str | None) -> int:
        """Parse the fields into `self.block`, and return the position after it."""
        if not opener:
            raise self._build_error(f"@{self.block.type} is not followed by {{. Add the brace.")
        if key := self._accept_pattern(_KEY):
            self.block.key = key[1].strip()
        closer, name = "}" if opener == "{" else ")", ""
        while not self._accept_character(closer):
            match = self._accept_pattern(_FIELD)
            if not match:
                raise self._build_missing_field_error(name, closer)
            name = match[1].lower()
            self._store_field(name, self._read_value(name))
            while self._accept_character(","):
                pass
        end = self.position
        if self._accept_character(",") and self._peek_character() and self._accept_pattern(_FIELD):
            raise self._build_error(f"a brace too many closes it after the field {name}. Remove that brace.")
        return end

    def _build_missing_field_error(self, previous: str, closer: str) -> FormatError:
        text_at_position = self.text[self.position : min(self.limit, self.position + 30)].partition("\n")[0].strip()
        if not text_at_position:
            return self._build_error(f"it is never closed. Look for a missing {closer} or an extra {{.")
        location = f"after the field {previous}" if previous else "at its start"
        return self._build_error(f"expected `name = {{value}}` {location}, got {text_at_position!r}.")

    def _store_field(self, name: str, value: str) -> None:
        fields = self.block.fields
        if not fields.get(name):
            fields[name] = value
        elif name in ("keywords", "keyword"):
            fields[name] += "," + value
        elif value != fields[name]:
            self.block.remarks.append(f"{name} is given twice; the first is kept")

    def _read_value(self, name: str) -> str:
        if self._peek_character() in (",", "}"):
            return ""
        operands = [self._read_operand(name)]
        while self._accept_character("#"):
            operands.append(self._read_operand(name))
        if sum(map(len, operands)) > MAX_FIELD_LENGTH:
            raise self._build_error(f"the field {name} is longer than {MAX_FIELD_LENGTH:,} characters. Shorten it.")
        return "".join(operands)

    def _read_operand(self, name: str) -> str:
        if self._peek_character() in ("{", '"'):
            start, end = self.position, _find_closing_delimiter(self.text, self.position, self.limit)
            if end < 0:
                raise self._build_error(f"the field {name} is never closed. Balance its braces and quotes.")
            self.position = end
            return self.text[start + 1 : end - 1]
        word = self._accept_pattern(_WORD)
        if not word:
            raise self._build_error(f"the field {name} has no value. Give it one, in braces.")
        if word[0].lower() not in self.strings and word[0][0].isalpha() and name != "month":
            self.block.remarks.append(f"no @string defines {word[0]}; {name} keeps the abbreviation")
        return self.strings.get(word[0].lower(), word[0])

    def _peek_character(self) -> str:
        """Skip whitespace and comments, and return the character there."""
        self._accept_pattern(_WHITESPACE_AND_COMMENTS)
        return self.text[self.position] if self.position < self.limit else ""

    def _accept_character(self, character: str) -> bool:
        is_match = self._peek_character() == character
        self.position += is_match
        return is_match

    def _accept_pattern(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position, self.limit):
            self.position = match.end()
        return match

    def _build_error(self, message: str) -> FormatError:
        return FormatError(self.block.line, message)
