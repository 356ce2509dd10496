"""Queries on entries, their tags and their problems."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

from claimbook.database.connection import Database, to_json
from claimbook.database.site_queries.snapshot import fetch_column


class EntryBody(NamedTuple):
    path: str
    fields: dict[str, Any]
    fields_html: dict[str, Any]
    headings: list[Any]
    tables: list[Any]
    html: str


class SearchFields(NamedTuple):
    text: str
    html: str
    """The first 1,000 characters."""
    summary_html: str
    authors_html: str
    former_ids: list[str]


def get_entry_digests(db: Database) -> dict[str, str]:
    """Return each entry's content hash and path as one string, in record order."""
    return dict(db.execute("SELECT id, digest || path FROM entries ORDER BY position"))


def list_entry_summaries(db: Database, entry_ids: list[str]) -> Iterable[tuple[str, str, str, str, str]]:
    """Return the id and the serialised header, claims, links and table rows of each of `entry_ids`.

    Links are separated by commas. Each is an address and, unless it is a citation, a space and its field in hex. Each
    row id follows a space.
    """
    query = """SELECT id, json_array(title, status, date, retired),
        (SELECT coalesce(group_concat(
                json_array(row, text, text_html, strength, strength_html, support, support_html), ''), '')
            FROM (SELECT * FROM claims WHERE entry = entries.id ORDER BY line)),
        (SELECT coalesce(group_concat(
                target || iif(row = '', '', '#' || row) || iif(field = 'cites', '', ' ' || hex(field))), '')
            FROM links WHERE source = entries.id),
        (SELECT coalesce(group_concat(' ' || row, ''), '')
            FROM (SELECT row FROM claims WHERE entry = entries.id AND row != '' ORDER BY line))
        FROM entries WHERE id IN (SELECT value FROM json_each(?))"""
    return db.execute(query, (to_json(entry_ids),))


def get_entry_header(db: Database, entry_id: str) -> tuple[str, str, str, str, str, bool]:
    """Return the kind, title, status, date and cause of retirement of `entry_id`, and whether it is a claim itself."""
    query = """SELECT kind, title, status, date, retired, EXISTS (SELECT 1 FROM claims WHERE id = ?1)
        FROM entries WHERE id = ?1"""
    header: tuple[str, str, str, str, str, bool] = db.execute(query, (entry_id,)).fetchone()
    return header


def get_entry_body(db: Database, entry_id: str) -> EntryBody:
    """Return the front matter and the HTML of `entry_id`."""
    query = """SELECT path, fields, fields_html, headings, tables, html
        FROM bodies JOIN entries ON id = entry WHERE entry = ?"""
    path, fields, fields_html, headings, tables, html = db.execute(query, (entry_id,)).fetchone()
    loads = orjson.loads
    return EntryBody(path, loads(fields), loads(fields_html), loads(headings), loads(tables), html)


def get_entry_fields(db: Database, entry_id: str) -> dict[str, Any]:
    """Return the front matter of `entry_id`, which is empty if there is no such entry."""
    row = db.execute("SELECT fields FROM bodies WHERE entry = ?", (entry_id,)).fetchone()
    return orjson.loads(row[0]) if row else {}


def list_heading_anchors(db: Database, entry_id: str) -> list[str]:
    """Return the anchor of each heading of `entry_id`."""
    (headings,) = db.execute("SELECT headings FROM bodies WHERE entry = ?", (entry_id,)).fetchone()
    return [heading[1] for heading in orjson.loads(headings)]


def get_search_fields(db: Database, entry_id: str) -> SearchFields:
    """Return what the search index needs of `entry_id`."""
    query = """SELECT text, substr(html, 1, 1000),
        iif(json_type(fields_html, '$.summary') = 'text', json_extract(fields_html, '$.summary'), ''),
        iif(entry GLOB 'LIT-*', coalesce(json_extract(fields_html, '$.authors'), json_extract(fields_html, '$.author'),
            json_extract(fields_html, '$.first_author'), ''), ''),
        (SELECT group_concat(name) FROM aliases WHERE entry = ?1) FROM bodies WHERE entry = ?1"""
    text, html, summary_html, authors_html, former_ids = db.execute(query, (entry_id,)).fetchone()
    return SearchFields(text, html, summary_html, str(authors_html), former_ids.split(",") if former_ids else [])


def get_answered_questions(db: Database) -> dict[str, tuple[str, list[str]]]:
    """Return the state and the answers of each question that has an answer."""
    questions: dict[str, tuple[str, list[str]]] = {}
    query = "SELECT DISTINCT id, state, answer FROM questions CROSS JOIN answers ON question = id ORDER BY 1, 3"
    for question_id, state, answer_id in db.execute(query):
        questions.setdefault(question_id, (state, []))[1].append(answer_id)
    return questions


def list_entry_tags(db: Database, entry_id: str) -> list[str]:
    """Return the tags of `entry_id`."""
    return fetch_column(db, "SELECT tag FROM tags WHERE entry = ?", entry_id)


def group_entries_by_tag(db: Database) -> dict[str, list[str]]:
    """Return the ids of the entries with each tag, in no particular order."""
    rows = db.execute("SELECT tag, group_concat(entry) FROM tags GROUP BY tag")
    return {tag: entry_ids.split(",") for tag, entry_ids in rows}


def count_entries_by_kind(db: Database) -> dict[str, int]:
    """Return the number of entries of each kind."""
    return dict(db.execute("SELECT kind, count(*) FROM entries GROUP BY kind"))


def list_open_questions(db: Database) -> list[str]:
    """Return the ids of the open questions, in record order."""
    return fetch_column(db, "SELECT id FROM open_questions ORDER BY position")


def list_recent_notes(db: Database, limit: int) -> list[tuple[str, str, str, str]]:
    """Return the date, entry, title and anchor of the `limit` newest dated notes."""
    query = "SELECT date, entry, title, anchor FROM notes ORDER BY date DESC, entry, anchor LIMIT ?"
    return db.execute(query, (limit,)).fetchall()


def list_recent_entries(db: Database, limit: int) -> list[tuple[str, str]]:
    """Return the date and id of the `limit` newest entries."""
    query = "SELECT date, id FROM entries WHERE date != '' ORDER BY date DESC, position DESC LIMIT ?"
    return db.execute(query, (limit,)).fetchall()


def list_problems(db: Database) -> list[tuple[str, str, int, str, str | None]]:
    """Return the severity, path, line, message and entry (None for other files) of each problem, errors first."""
    query = """SELECT severity, problems.path, line, message,
        (SELECT id FROM entries WHERE entries.path = problems.path) FROM problems ORDER BY 1, 2, 3, 4"""
    return db.execute(query).fetchall()


def list_entry_problems(db: Database) -> list[tuple[str, int, str, str]]:
    """Return the entry, line, severity and message of each problem in an entry's file."""
    query = "SELECT id, line, severity, message FROM problems CROSS JOIN entries USING (path) ORDER BY 1, 2, 3, 4"
    return db.execute(query).fetchall()


def count_problems_by_severity(db: Database) -> dict[str, int]:
    """Return the number of errors and of warnings. A severity with none has no key."""
    return dict(db.execute("SELECT severity, count(*) FROM problems GROUP BY severity"))
