"""Read YAML front matter, with every scalar as text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import yaml

from claimbook.errors import FormatError

MAX_DEPTH = 32
Value: TypeAlias = "str | list[Value] | dict[str, Value]"

_OPENING = re.compile(r"\s*?^---[ \t]*(?:\r\n?|\n)", re.MULTILINE)
_CLOSING = re.compile(r"\n(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)")
_DEPTH_MESSAGE = f"front matter nested beyond {MAX_DEPTH} levels is refused."
_NULL_VALUES = ("", "~", "null")


@dataclass
class FrontMatter:
    """Parsed front matter, with line numbers."""

    fields: dict[str, Value] = field(default_factory=dict)
    lines: dict[tuple[str, str], int] = field(default_factory=dict)
    """Maps a top-level key and a scalar under it to a line of the file. With the scalar "", it is the key's line."""

    def get_text(self, key: str) -> str:
        """Return the scalar under `key` with whitespace collapsed, or "" if it is missing, null or not a scalar."""
        value = self.fields.get(key)
        return " ".join(value.split()) if isinstance(value, str) and value not in _NULL_VALUES else ""

    def get_texts(self, key: str) -> list[str]:
        """Return the scalars under `key` as a list."""
        return to_string_list(self.fields.get(key, ""))

    def get_line(self, key: str, text: str = "") -> int:
        """Return the line number of the scalar `text` under `key`, or else of `key`, or else 1."""
        return self.lines.get((key, text)) or self.lines.get((key, ""), 1)


def to_string_list(value: Value) -> list[str]:
    """Flatten `value`, a list or a single scalar, to its non-null scalars. A mapping gives none."""
    if isinstance(value, list):
        return [text for item in value for text in to_string_list(item)]
    return [value] if isinstance(value, str) and value not in _NULL_VALUES else []


def iter_scalars(node: Any) -> Iterator[Any]:
    """Yield the scalar nodes in the YAML `node`, including keys, in source order."""
    if isinstance(node, yaml.ScalarNode):
        yield node
        return
    for item in node.value:
        for part in item if isinstance(item, tuple) else [item]:
            yield from iter_scalars(part)


def locate_front_matter(text: str) -> tuple[int, int, int]:
    """Return the offsets in the entry `text` at which the YAML starts and ends, and at which the body starts.

    Raises:
        FormatError: The opening or closing delimiter is missing.
    """
    opening = _OPENING.match(text)
    if not opening:
        raise FormatError(1, "there is no front matter. Start the file with ---, then a line `title: …`, then ---.")
    closing = _CLOSING.search(text, opening.end() - 1)
    if not closing:
        raise FormatError(1, "the front matter never ends. Close it with a line of ---.")
    return opening.end(), closing.start() + 1, closing.end()


def parse_front_matter(source: str, first_line: int = 2) -> FrontMatter:
    """Parse YAML front matter.

    Args:
        source: The YAML, without delimiters.
        first_line: The line number of `source` in its file.

    Raises:
        FormatError: The YAML is invalid, is not a mapping, exceeds MAX_DEPTH, or has an alias or a duplicate key.
    """
    try:
        return _build_from_events(yaml.CBaseLoader(source), first_line)
    except yaml.MarkedYAMLError as error:
        mark = (error.context_mark if "scanning" in (error.context or "") else None) or error.problem_mark
        line = first_line + (mark.line if mark else 0)
        if "nesting depth" in (error.problem or ""):  # The scanner reads ahead, and may meet its own limit first.
            raise FormatError(line, f"{_DEPTH_MESSAGE} Flatten it.") from None
        advice = "Check its indentation, and put quotes around a value that holds a colon or starts with a symbol."
        raise FormatError(line, f"bad YAML: {error.problem}. {advice}") from None
    except yaml.reader.ReaderError as error:
        line = first_line + source.encode().count(b"\n", 0, error.position)
        raise FormatError(line, "the front matter contains a control character. Delete it.") from None


def _build_from_events(parser: Any, first_line: int) -> FrontMatter:
    """Consume `parser`'s events. A loader would recurse without limit, expand aliases and accept duplicate keys."""
    front = FrontMatter()
    stack: list[Any] = []
    key: str | None = None
    top_level_key = ""
    while event := parser.get_event():
        kind, line = type(event), first_line + event.start_mark.line
        if kind is yaml.ScalarEvent:
            value = event.value
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            value = {} if kind is yaml.MappingStartEvent else []
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            stack.pop()
            continue
        elif kind is yaml.AliasEvent:
            raise FormatError(
                line, f"YAML aliases such as *{event.anchor} are refused. Write the value out, or quote it."
            )
        else:
            continue

        if not stack:
            if not isinstance(value, dict) or front.fields:
                raise FormatError(line, "the front matter must be lines of `key: value`.")
            value = front.fields
        elif isinstance(stack[-1], list):
            stack[-1].append(value)
        elif key is not None:
            stack[-1][key], key = value, None
        else:
            key = _validate_new_key(stack[-1], value, line)
            if len(stack) == 1:
                top_level_key, value = key, ""

        if kind is yaml.ScalarEvent:
            front.lines.setdefault((top_level_key, value), line)
        elif len(stack) < MAX_DEPTH:
            stack.append(value)
        else:
            raise FormatError(line, f"{_DEPTH_MESSAGE} Flatten `{top_level_key}`.")
    return front


def _validate_new_key(mapping: dict[str, Value], key: Value, line: int) -> str:
    if not isinstance(key, str):
        raise FormatError(line, "a key must be plain text. Put quotes around a value that starts with { or [.")
    if key in mapping:
        raise FormatError(line, f"duplicate key `{key}`. Keep one, or join their values in a list.")
    return key
