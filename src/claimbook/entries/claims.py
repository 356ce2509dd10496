"""Recognize claims tables, and read their rows as claims."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from claimbook.entries import ids, placeholders
from claimbook.entries.model import CLAIM_COLUMNS, Cell, Claim, ClaimsTable, Entry, Row
from claimbook.utils.files import hash_bytes

# For each role, the header texts that name it, best first.
_COLUMN_NAMES = {
    "id": ("id", "claim id", "#", "claim #", "no", "claim no", "nr", "number", "label", "key", "ref", ""),
    "claim": ("claim", "claims", "claim text", "statement", "assertion", "proposition", "hypothesis"),
    "strength": ("strength", "confidence", "certainty", "rating", "evidence strength", "strength of evidence"),
    "support": ("support", "evidence", "supported by", "supporting evidence", "source", "basis", "where", "location"),
}
_HEADER_DECORATION = re.compile(r"\([^()]*\)|[*_`:.>]")
_EMPTY_CELL = Cell("", "", "")


def hash_claim_text(*texts: str) -> str:
    """Return a hash of `texts` that ignores whitespace and Unicode normalization."""
    return hash_bytes(unicodedata.normalize("NFC", " ".join(" ".join(texts).split())).encode())[:16]


@lru_cache(maxsize=256)
def _find_columns(header: tuple[str, ...]) -> dict[str, int]:
    """Return the column index for each role of CLAIM_COLUMNS that the texts in `header` name."""
    names = [" ".join(_HEADER_DECORATION.sub(" ", text).casefold().split()) for text in header]
    columns = {}
    for role, synonyms in _COLUMN_NAMES.items():
        if (name := next((name for name in synonyms if name in names), None)) is not None:
            columns[role] = names.index(name)
    return columns


def is_claims_header(line: str) -> bool:
    """Return whether the Markdown table row `line` names an id column and a claim column."""
    return {"id", "claim"} <= _find_columns(tuple(line.strip(" \t>").strip("|").split("|"))).keys()


def parse_row_id(cell_text: str) -> str:
    """Return the canonical row id in `cell_text`, or "" if it has none."""
    return ids.normalize_row_id(cell_text.rstrip(".:"))


def read_claims_tables(entry: Entry, tables: Sequence[list[Row]]) -> dict[int, str]:
    """Add the claims in `tables` to `entry`. Return the placeholder for the index of each claims table.

    Tables with the four standard columns are read first. Any other table that only repeats ids which are already
    defined, such as a summary of results, is an ordinary table.
    """
    is_standard = [set(CLAIM_COLUMNS) <= {cell.text.casefold() for cell in rows[0].cells} for rows in tables]
    claims_tables = {}
    for index in sorted(range(len(tables)), key=lambda index: not is_standard[index]):
        header, *body = tables[index]
        columns = _find_columns(tuple(cell.text for cell in header.cells))
        if is_standard[index] or _defines_claims(entry, header, body, columns):
            claims_tables[index] = _read_table(entry, header, body, columns)
    entry.claims.sort(key=lambda claim: claim.line)
    table_placeholders = {}
    for index in sorted(claims_tables):
        table_placeholders[index] = placeholders.make_placeholder(placeholders.TABLE, len(entry.tables))
        entry.tables.append(claims_tables[index])
    return table_placeholders


def _defines_claims(entry: Entry, header: Row, body: list[Row], columns: dict[str, int]) -> bool:
    """Return whether a table without the standard header defines claims. Warn if it only appears to."""
    row_ids = {parse_row_id(row.cells[columns.get("id", 0)].text) for row in body} - {""}
    new_ids = sorted(row_ids - entry.rows)
    if "id" in columns and "claim" in columns and new_ids:
        return True
    claim_header = header.cells[columns["claim"]].text.casefold() if "claim" in columns else ""
    if new_ids and (claim_header or new_ids[0].startswith("C")):
        message = f"this table has a row {new_ids[0]} but defines no claims, because its header is not recognized."
        entry.add_warning(header.line, f"{message} Name the columns `id` and `claim` if the rows are claims.")
    elif body and not row_ids and "claim" in claim_header and len(columns) > 1:
        message = "this table defines no claims, because no row has an id."
        entry.add_warning(header.line, f"{message} Number the rows C1, C2 and so on, in a column `id`.")
    return False


def _read_table(entry: Entry, header: Row, body: list[Row], columns: dict[str, int]) -> ClaimsTable:
    missing_roles = [role for role in CLAIM_COLUMNS if role not in columns]
    roles_by_index = {index: role for role, index in columns.items()}
    roles = [roles_by_index.get(index, "") for index in range(len(header.cells))] + missing_roles
    last_line = body[-1].line if body else header.line + 1
    table = ClaimsTable(roles, [cell.html for cell in header.cells] + missing_roles, last_line, len(header.cells))
    indices = [roles.index(role) for role in CLAIM_COLUMNS]
    for line, source_cells in body:
        if not any(cell.source for cell in source_cells):
            continue
        cells = source_cells + [_EMPTY_CELL] * len(missing_roles)
        label, text, strength, support = (cells[index] for index in indices)
        row_id = parse_row_id(label.text)
        if not row_id:
            entry.add_error(line, f"`{label.text[:40]}` is not a claim's id. Number the rows C1, C2 and so on.")
        elif row_id in entry.rows:
            entry.add_error(line, f"duplicate claim {entry.id}#{row_id}. Give this row a number of its own.")
            row_id = ""
        else:
            entry.rows.add(row_id)
            sources = text.source, strength.source, support.source
            wording = hash_claim_text(text.source)
            entry.claims.append(Claim(row_id, line, *sources, wording, text.html, strength.html, support.html))
        table.rows.append((row_id, [cell.html for cell in cells]))
    return table
