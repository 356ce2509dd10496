"""The SQL that creates the tables.

Importing SQLModel takes longer than reading a small record, so the statements are kept compiled in schema.sql. After a
change to tables.py, run `python -m claimbook.database.schema` to rewrite that file.
"""

from pathlib import Path
from typing import Any

from claimbook.utils import files

TOKENIZER = "unicode61 remove_diacritics 2"
SCHEMA_PATH = Path(__file__).with_suffix(".sql")


def _format_header() -> str:
    source_hash = files.hash_bytes(SCHEMA_PATH.with_name("tables.py").read_bytes() + TOKENIZER.encode())
    return f"-- Generated from tables.py ({source_hash}) by `python -m claimbook.database.schema`.\n"


def compile_schema() -> str:
    """Return the script that creates the tables of tables.py, with their indexes and views."""
    from sqlalchemy.dialects.sqlite import dialect
    from sqlalchemy.schema import CreateIndex, CreateTable

    from claimbook.database.tables import EXTRA_SCHEMA, Table

    tables = Table.metadata.sorted_tables
    indexes = sorted((index for table in tables for index in table.indexes), key=lambda index: str(index.name))
    statements: list[Any] = [*map(CreateTable, tables), *map(CreateIndex, indexes)]
    script = "".join(f"{' '.join(str(statement.compile(dialect=dialect())).split())};\n" for statement in statements)
    return f"{_format_header()}BEGIN;\n{script}{EXTRA_SCHEMA.format(tokenizer=TOKENIZER)}COMMIT;\n"


def load_schema() -> str:
    """Return the script in schema.sql, or a newly compiled one if tables.py has changed since it was written."""
    script = SCHEMA_PATH.read_text(encoding="utf-8")
    return script if script.startswith(_format_header()) else compile_schema()


if __name__ == "__main__":
    files.write_file(SCHEMA_PATH, compile_schema())
