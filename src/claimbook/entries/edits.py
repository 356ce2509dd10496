"""Minimal edits to an entry's text, which preserve every other character."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import yaml

from claimbook.entries import frontmatter
from claimbook.entries.frontmatter import Value
from claimbook.entries.model import CLAIM_COLUMNS, ClaimsTable
from claimbook.errors import FormatError

EMPTY_CLAIMS_TABLE = f"| {' | '.join(CLAIM_COLUMNS)} |\n|---|---|---|---|\n"
_CLAIMS_HEADING = re.compile(r"^#{2,6} +Claims[ \t]*\r?\n", re.MULTILINE | re.IGNORECASE)
_NOTE_HEADING = re.compile(r"^## +Note of ", re.MULTILINE)
_LINE_BREAKS = re.compile("[\n\r\x85\u2028\u2029]")
# A fast path that avoids the emitter for most values. YAML's boolean and null literals have at most five characters.
_PLAIN_SCALAR = re.compile(r"[^\W\d_][^:#\[\]{}?]*+(?<! )")
_SIMPLE_TOKEN = re.compile(r"\w[\w./-]*")
_RESOLVER: Any = yaml.resolver.Resolver()


def format_new_entry(fields: Mapping[str, Value], body: str) -> str:
    """Return the text of an entry with the front-matter `fields` and the Markdown `body`."""
    lines = "".join(f"{_format_inline(key)}: {_format_inline(value)}\n" for key, value in fields.items())
    return f"---\n{lines}---\n\n{body.strip()}".rstrip() + "\n"


def _format_inline(value: Value, *, in_list: bool = False) -> str:
    """Format `value` as one line of YAML, quoting any scalar that a typed loader would not read as a string."""
    if isinstance(value, list):
        return f"[{', '.join(_format_inline(item, in_list=True) for item in value)}]"
    if isinstance(value, dict):
        pairs = (
            f"{_format_inline(key, in_list=True)}: {_format_inline(item, in_list=True)}" for key, item in value.items()
        )
        return f"{{{', '.join(pairs)}}}"
    if _PLAIN_SCALAR.fullmatch(value) and value.isprintable() and len(value) > 5 and not (in_list and "," in value):
        return value
    return _emit_scalar(value, in_list)


@lru_cache(maxsize=4096)
def _emit_scalar(value: str, in_list: bool) -> str:
    # Identifiers, numbers and titles with a colon are frequent in an import. These two cases avoid the slow emitter.
    if _SIMPLE_TOKEN.fullmatch(value):
        is_string = _RESOLVER.resolve(yaml.ScalarNode, value, (True, False)) == _RESOLVER.DEFAULT_SCALAR_TAG
        return value if is_string else f"'{value}'"
    if ": " in value and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    style = '"' if _LINE_BREAKS.search(value) else None
    text = yaml.safe_dump([value], default_flow_style=in_list, default_style=style, allow_unicode=True, width=1 << 30)
    return text[1:-2] if in_list else text[2:-1]


class _FrontMatterEditor:
    """The front matter of a text, with the position of each of its top-level keys and values."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.start, self.end, _ = frontmatter.locate_front_matter(text)
        self.source = text[self.start : self.end]
        self.fields = frontmatter.parse_front_matter(self.source, text.count("\n", 0, self.start) + 1).fields
        root = yaml.compose(self.source, yaml.CBaseLoader)
        self.nodes: dict[str, tuple[Any, Any]] = {key.value: (key, value) for key, value in root.value} if root else {}

    def get_end_offset(self, node: Any) -> int:
        """Return the offset after the last character of `node`. A block's end mark includes trailing comments."""
        while not isinstance(node, yaml.ScalarNode) and not node.flow_style:
            node = node.value[-1] if isinstance(node, yaml.SequenceNode) else node.value[-1][1]
        return len(self.source[: node.end_mark.index].rstrip())

    def replace_span(self, start: int, end: int, new_text: str, key: str, expected: Value) -> str:
        source = self.source[:start] + _match_line_endings(self.text, new_text) + self.source[end:]
        try:
            is_valid = frontmatter.parse_front_matter(source).fields == self.fields | {key: expected}
        except FormatError:
            is_valid = False
        if not is_valid:
            raise FormatError(1, f"`{key}` cannot be changed safely in front matter laid out like this. Edit the file.")
        return self.text[: self.start] + source + self.text[self.end :]

    def set_value(self, key: str, value: Value) -> str:
        if key not in self.nodes:
            indent = " " * next((node.start_mark.column for node, _ in self.nodes.values()), 0)
            line = f"{indent}{_format_inline(key)}: {_format_inline(value)}\n"
            return self.replace_span(len(self.source), len(self.source), line, key, value)
        key_node, node = self.nodes[key]
        after_colon = self.source.index(":", key_node.end_mark.index) + 1
        end = max(self.get_end_offset(node), after_colon)
        is_beside_key = node.start_mark.line == key_node.start_mark.line and node.start_mark.index < end
        gap = self.source[after_colon : node.start_mark.index] if is_beside_key else " "
        start, indent = key_node.start_mark.index, " " * key_node.start_mark.column
        comments = "".join(f"{comment}\n{indent}" for comment in self.list_comments(node, after_colon, end))
        return self.replace_span(
            start, end, comments + self.source[start:after_colon] + gap + _format_inline(value), key, value
        )

    def list_comments(self, node: Any, start: int, end: int) -> list[str]:
        """Return the comments inside `node`, which move above its key when the value is replaced."""
        marks = (
            mark.index for scalar in frontmatter.iter_scalars(node) for mark in (scalar.start_mark, scalar.end_mark)
        )
        edges = [start, *marks, end]
        gaps = (self.source[after:before] for after, before in zip(edges[::2], edges[1::2], strict=True))
        return [comment for text in gaps for comment in re.findall(r"#[^\r\n]*", text)]


def read_fields(text: str) -> dict[str, Value]:
    """Return the front-matter fields of an entry's `text`.

    Raises:
        FormatError: The front matter is missing or invalid.
    """
    return _FrontMatterEditor(text).fields


def set_field(text: str, key: str, value: Value) -> str:
    """Return an entry's `text` with the front-matter `key` set to `value`.

    Raises:
        FormatError: The front matter is invalid, or the edit would change another key.
    """
    editor = _FrontMatterEditor(text)
    return text if editor.fields.get(key) == value else editor.set_value(key, value)


def add_to_field(text: str, key: str, item: str) -> str:
    """Return an entry's `text` with `item` appended to the front-matter `key`. A scalar becomes a list.

    Raises:
        FormatError: The front matter is invalid, or `key` holds a mapping.
    """
    editor = _FrontMatterEditor(text)
    old_value = editor.fields.get(key, "")
    if isinstance(old_value, dict):
        raise FormatError(1, f"`{key}` holds a mapping, not a list. Edit the file.")
    if not isinstance(old_value, list) or not old_value:
        items: list[Value] = [*frontmatter.to_string_list(old_value), item]
        return editor.set_value(key, items if len(items) > 1 or old_value == [] else item)
    node = editor.nodes[key][1]
    offset = editor.get_end_offset(node.value[-1])
    if node.flow_style:
        return editor.replace_span(offset, offset, f", {_format_inline(item, in_list=True)}", key, [*old_value, item])
    offset = editor.source.index("\n", offset) + 1
    return editor.replace_span(
        offset, offset, f"{' ' * node.start_mark.column}- {_format_inline(item)}\n", key, [*old_value, item]
    )


def add_section(text: str, heading: str, body: str) -> str:
    """Return `text` with a level-2 `heading` and its `body` appended."""
    ending = text[-4:].replace("\r", "")
    gap = "" if ending.endswith("\n\n") else "\n" if ending.endswith("\n") else "\n\n"
    return text + _match_line_endings(text, f"{gap}## {' '.join(heading.split())}\n\n{body.strip()}\n")


def add_claim_row(text: str, table: ClaimsTable | None, cells: Sequence[str]) -> str:
    """Return an entry's text with a row appended to a claims table.

    Args:
        text: The entry's text.
        table: The table to extend. None creates one.
        cells: The row, in the order of CLAIM_COLUMNS.

    Raises:
        FormatError: `table` has no column for one of the non-empty `cells`.
    """
    cells_by_role = dict(zip(CLAIM_COLUMNS, cells, strict=True))
    for role in table.roles[table.column_count :] if table else ():
        if table and cells_by_role.get(role, "").strip():
            raise FormatError(table.last_line, f"the claims table has no column `{role}`. Add it, or omit that value.")
    ordered_cells = (
        " ".join(cells_by_role.get(role, "").split())
        for role in (table.roles[: table.column_count] if table else CLAIM_COLUMNS)
    )
    row = "| " + " | ".join(re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in ordered_cells) + " |\n"
    if table:
        lines = text.split("\n", table.last_line)
        if len(lines) <= table.last_line:
            return text + _match_line_endings(text, f"\n{row}")
        return _insert_text(text, len(text) - len(lines[-1]), row)
    if heading := _CLAIMS_HEADING.search(text):
        return _insert_text(text, heading.end(), f"\n{EMPTY_CLAIMS_TABLE}{row}\n")
    if note := _NOTE_HEADING.search(text):
        return _insert_text(text, note.start(), f"## Claims\n\n{EMPTY_CLAIMS_TABLE}{row}\n")
    return add_section(text, "Claims", EMPTY_CLAIMS_TABLE + row)


def _insert_text(text: str, offset: int, new_text: str) -> str:
    return text[:offset] + _match_line_endings(text, new_text) + text[offset:]


def _match_line_endings(text: str, new_text: str) -> str:
    """Return `new_text` with the line endings of `text`."""
    ending = "\r\n" if text[: text.find("\n") + 1].endswith("\r\n") else "\n"
    return re.sub(r"\r\n?|\n", ending, new_text)
