"""Ranked full-text search.

SQLite's tokenizer splits text at spaces and punctuation, so a Chinese or Japanese sentence is one token. Entries that
contain such text are therefore also in a second index, in which each character is a token and a word is a phrase.
"""

import re
import sqlite3
from contextlib import closing

from claimbook.database.connection import Database, get_meta, set_meta
from claimbook.database.schema import TOKENIZER
from claimbook.database.views import SearchHit
from claimbook.entries.ids import Address

_TERM = re.compile(r'"([^"]*)"(\*?)|([^\s"]+)')
_CJK_RUN = re.compile(
    r"[\u3005-\u3007\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003134f]+"
)
_TOKEN_SEPARATOR = "\u200b"
_WORD_INDEX, _CHARACTER_INDEX = "full_text", "cjk_text"
_SNIPPET_TOKEN_COUNTS = {_WORD_INDEX: 24, _CHARACTER_INDEX: 48}
_MAX_SNIPPET_INPUT = 50_000


def update_index(db: Database) -> None:
    """Index the entries read since the last search. Only `search` needs this, the slowest part of reading."""
    indexed_number = int(get_meta(db, "indexed") or 0)
    (newest_number,) = db.execute("SELECT coalesce(max(number), 0) FROM bodies").fetchone()
    _create_index(db, _CHARACTER_INDEX)
    if newest_number > indexed_number:
        query = "SELECT number, entry, title, text FROM bodies WHERE number > ?"
        db.execute(f"INSERT INTO {_WORD_INDEX} (rowid, entry, title, text) {query}", (indexed_number,))
        db.execute(f"DELETE FROM {_CHARACTER_INDEX} WHERE rowid NOT IN (SELECT number FROM bodies)")
        db.executemany(
            f"INSERT INTO {_CHARACTER_INDEX} (rowid, entry, title, text) VALUES (?, ?, ?, ?)",
            (
                (number, entry, _separate_characters(title), _separate_characters(text))
                for number, entry, title, text in db.execute(query, (indexed_number,))
                if _has_cjk(title) or _has_cjk(text)
            ),
        )
        set_meta(db, "indexed", str(newest_number))


def search_entries(db: Database, words: str, limit: int) -> list[SearchHit]:
    """Return the entries that contain all of `words`, best first.

    Args:
        words: The user's query. Double quotes make a phrase, and a final `*` a prefix.
        limit: The maximum number of hits.
    """
    if not (terms := _parse_terms(words.replace("\0", " "))):
        return []
    hits = [] if _has_cjk(words) else _search_index(db, _WORD_INDEX, terms, limit)
    if len(hits) != limit:  # A Latin word between Chinese characters is a token only in the character index.
        entry_ids = {hit.id for hit in hits}
        hits += [hit for hit in _search_index(db, _CHARACTER_INDEX, terms, limit) if hit.id not in entry_ids]
    return hits if limit < 0 else hits[:limit]


def _has_cjk(text: str) -> bool:
    return not text.isascii() and bool(_CJK_RUN.search(text))


def _separate_characters(text: str) -> str:
    return _CJK_RUN.sub(lambda run: _TOKEN_SEPARATOR.join(["", *run[0], ""]), text)


def _create_index(db: Database, table: str) -> None:
    db.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS {table} USING fts5(entry, title, text, tokenize='{TOKENIZER}')")


def _parse_terms(words: str) -> list[str]:
    """Return each term of `words` as a quoted FTS5 phrase, so that FTS5's operators have no effect."""
    terms = (
        (phrase or word.rstrip("*"), bool(star) or word.endswith("*")) for phrase, star, word in _TERM.findall(words)
    )
    return [
        f'"{_separate_characters(text)}"{"*" * is_prefix}' for text, is_prefix in terms if any(map(str.isalnum, text))
    ]


def _format_snippet_call(table: str) -> str:
    return f"snippet({table}, 2, '', '', '…', {_SNIPPET_TOKEN_COUNTS[table]})"


def _search_index(db: Database, table: str, terms: list[str], limit: int) -> list[SearchHit]:
    snippet_call = _format_snippet_call(table)
    query = f"""SELECT rowid, entry, title, iif(length(text) <= {_MAX_SNIPPET_INPUT}, {snippet_call}, NULL)
        FROM {table} WHERE {table} MATCH ? AND rank MATCH 'bm25(20, 8, 1)'
        AND EXISTS (SELECT 1 FROM bodies WHERE number = {table}.rowid) ORDER BY rank LIMIT ?"""
    hits = []
    for number, entry, title, snippet in db.execute(query, (" ".join(terms), limit)).fetchall():
        text = _get_long_text_snippet(db, table, number, terms) if snippet is None else snippet
        text = " ".join(text.replace(_TOKEN_SEPARATOR, "").split())
        hits.append(SearchHit(entry, Address(entry).kind, title.replace(_TOKEN_SEPARATOR, ""), text))
    return hits


def _get_long_text_snippet(db: Database, table: str, number: int, terms: list[str]) -> str:
    """Return a snippet from the text's best chunk. SQLite's time is quadratic in the number of matches in a text."""
    (text,) = db.execute(f"SELECT text FROM {table} WHERE rowid = ?", (number,)).fetchone()
    chunks = re.findall(rf"(?s).{{1,{_MAX_SNIPPET_INPUT}}}\S{{0,100}}", text)
    with closing(sqlite3.connect(":memory:")) as chunk_db:
        _create_index(chunk_db, table)
        chunk_db.executemany(f"INSERT INTO {table} (text) VALUES (?)", zip(chunks))
        query = f"SELECT {_format_snippet_call(table)} FROM {table} WHERE {table} MATCH ? ORDER BY rank LIMIT 1"
        best_row = chunk_db.execute(query, (" OR ".join(terms),)).fetchone()
    return str(best_row[0]) if best_row else " ".join(chunks[0][:400].split()[: _SNIPPET_TOKEN_COUNTS[table]]) + "…"
