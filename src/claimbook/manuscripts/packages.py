"""Write the LaTeX package and the Pandoc filter that hold a manuscript's generated content."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from claimbook.manuscripts.formats import FormattedCell, FormattedTable, convert_to_unicode
from claimbook.manuscripts.latex_output import (
    escape_text,
    format_siunitx_number,
    remove_unicode_wrappers,
    typeset_number,
    typeset_table,
)
from claimbook.manuscripts.model import Tie

_LUA_SPECIAL = re.compile(r'["\\\x00-\x1f]')


class GeneratedItem(NamedTuple):
    """The content of a tie: a value from `format_value`, a table, or a figure's file name without its suffix."""

    tie: Tie
    content: str | FormattedTable


def _read_template(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def build_latex_package(items: Iterable[GeneratedItem], content_hash: str, decimal_separator: str) -> str:
    """Return claimbook.sty with a definition for each of `items`, and the `content_hash` that `lint` compares."""
    definitions = set()
    for tie, content in items:
        if isinstance(content, FormattedTable):
            body = typeset_table(content)
        elif tie.kind == "figure":
            body = f"\\cb@graphic{{{content}.pdf}}"
        else:
            plain, body = format_siunitx_number(content, decimal_separator), typeset_number(content)
            body = body if plain == body else f"\\cb@number{{{plain}}}{{{body}}}"
        # LaTeX removes the braces of an optional argument that is one group.
        option = "" if tie.kind == "figure" else re.sub(r"\A\{([^{}]*)\}\Z", r"\1", tie.option)
        key = re.sub(r"\s+", " ", f"{{{option}}}{{{tie.source_target}}}")
        definitions.add(f"\\cb@define{{{tie.kind}}}{key}{{{body}}}\n")
    return _read_template("claimbook.sty") + f"% Content: {content_hash}\n" + "".join(sorted(definitions))


def build_pandoc_filter(items: Iterable[GeneratedItem], content_hash: str) -> str:
    """Return claimbook.lua with the data of each of `items`, and the `content_hash` that `lint` compares."""
    assignments = set()
    for tie, content in items:
        key = _quote_lua(f"{tie.option}\n{tie.target}")
        if isinstance(content, FormattedTable):
            assignments.add(f"tables[{key}] = {_format_lua_table(content)}\n")
        elif tie.kind == "figure":
            assignments.add(f"figures[{_quote_lua(tie.target)}] = {_quote_lua(content)}\n")
        else:
            assignments.add(f"values[{key}] = {_format_lua_cell(FormattedCell(content, True))}\n")
    data = f"-- Content: {content_hash}\n" + "".join(sorted(assignments))
    return _read_template("claimbook.lua").replace("-- DATA\n", data)


def _quote_lua(text: str) -> str:
    return '"' + _LUA_SPECIAL.sub(lambda match: f"\\{ord(match[0]):03}", text).replace("\\092", "\\\\") + '"'


def _format_lua_list(items: Iterable[str]) -> str:
    return f"{{ {', '.join(items)} }}"


def _format_lua_cell(cell: FormattedCell) -> str:
    if cell.is_number:
        return _format_lua_list(map(_quote_lua, (convert_to_unicode(cell.text), typeset_number(cell.text))))
    return _format_lua_list(map(_quote_lua, (cell.text, remove_unicode_wrappers(escape_text(cell.text)))))


def _format_lua_table(table: FormattedTable) -> str:
    def format_row(cells: Sequence[FormattedCell]) -> str:
        return _format_lua_list(map(_format_lua_cell, cells))

    alignments = _format_lua_list('"AlignRight"' if flag else '"AlignLeft"' for flag in table.numeric_columns)
    columns = format_row([FormattedCell(name, False) for name in table.columns])
    rows = "".join(f"    {format_row(row)},\n" for row in table.rows)
    return f"{{\n  alignments = {alignments},\n  columns = {columns},\n  rows = {{\n{rows}  }},\n}}"
