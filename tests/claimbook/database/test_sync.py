"""The database follows the files, and can always be made again."""

import os
import shutil
import sqlite3

import pytest
from sqlmodel import select

from claimbook.database import tables
from claimbook.database.access import run_query
from claimbook.database.connection import compute_schema_version
from claimbook.errors import DatabaseError, UsageError
from claimbook.utils import files, resources


def get_body_numbers(book):
    return dict(book.record.sql("SELECT entry, number FROM bodies").rows)


def test_only_changed_files_are_read_again(book):
    first, _ = book.write_entry("LIT-001"), book.write_entry("LIT-002")
    before = get_body_numbers(book)
    os.utime(first)
    book.write_entry("LIT-002", body="More.")
    after = get_body_numbers(book)
    assert after["LIT-001"] == before["LIT-001"]
    assert after["LIT-002"] > before["LIT-002"]


def test_an_edit_that_keeps_size_and_time_is_seen(book, monkeypatch):
    monkeypatch.setattr(files, "_TIMESTAMP_RESOLUTION_NS", 0)
    file = book.write_entry("LIT-001", "status: Aaa")
    assert book.record.entries()[0].status == "Aaa"
    times = file.stat()
    book.write_entry("LIT-001", "status: Bbb")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert book.record.entries()[0].status == "Bbb"


def test_a_deleted_entry_leaves_nothing_behind(book):
    file = book.write_reading(body="Kettles, as in LIT-1.")
    assert book.record.search("kettles")
    file.unlink()
    assert (book.record.entries(), book.record.claims(), book.record.search("kettles"), book.list_problems()) == (
        [],
    ) * 4


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:40_000])


def overwrite_pages(path):
    data = path.read_bytes()
    path.write_bytes(data[:50_000] + b"\xff" * (len(data) - 50_000))


def change_version(path):
    db = sqlite3.connect(path)
    db.executescript("DELETE FROM claims; PRAGMA user_version = 1")
    db.close()


@pytest.mark.parametrize(
    "corrupt",
    [os.unlink, truncate_file, overwrite_pages, change_version, lambda path: path.write_text("not a database")],
)
def test_a_missing_corrupt_or_foreign_database_is_rebuilt(book, corrupt):
    book.write_reading()
    before = book.record.claims()
    corrupt(book.root / ".claimbook/record.db")
    assert book.record.claims() == before != []


def test_a_former_id_resolves_until_an_entry_takes_it(book):
    book.write_entry("CASE-001", "rests_on: NOTE-tmpab12c\ngrounds: NOTE-5")
    book.write_entry("NOTE-001", "formerly: [NOTE-tmpab12c, NOTE-005]")
    assert {link.id for link in book.record.show("CASE-1").links} == {"NOTE-001"}
    assert book.record.show("note-TMPab12c").id == "NOTE-001"
    assert book.record.add_reading(book.record.add_paper("T")) == "NOTE-006"
    book.write_entry("NOTE-005")
    assert {link.id for link in book.record.show("CASE-1").links} == {"NOTE-001", "NOTE-005"}


def test_only_known_prefixes_are_references(book):
    book.write_entry("CASE-001", "model: GPT-4", "SHA-256, ADR-2 and LIT-9.")
    assert [link.id for link in book.record.show("CASE-1").links] == ["LIT-009"]
    book.write_entry("ADR-001")
    assert [(problem.severity, problem.message[:18]) for problem in book.record.lint()] == [
        ("warning", "this cites ADR-002"),
        ("warning", "this cites LIT-009"),
    ]


def test_two_files_with_one_id_are_named_until_one_goes(book):
    first, _ = book.write_entry("NOTE-001", "status: First"), book.write_entry("NOTE-1", "status: Second")
    (problem,) = book.list_problems()
    assert "error" in problem and "NOTE-001.md" in problem and "NOTE-1.md" in problem
    first.unlink()
    assert ([entry.status for entry in book.record.entries()], book.list_problems()) == (["Second"], [])
    book.write_entry("NOTE-001", "status: Back")
    assert [entry.status for entry in book.record.entries()] == ["Back"]


def test_one_broken_entry_does_not_stop_the_rest(book):
    book.write("record/LIT-001.md", b"\xff\xfe")
    (book.root / "record/LIT-002.md").symlink_to("nowhere")
    book.write_reading()
    assert len(book.record.claims()) == 3
    assert [problem.path for problem in book.record.lint()] == ["record/LIT-001.md", "record/LIT-002.md"]


def test_dependencies_on_nothing_are_errors_and_cycles_are_named(book):
    book.write_reading()
    book.write_entry("CASE-001", "rests_on: [NOTE-1#C9, CASE-2]\ngrounds: FOO-1")
    book.write_entry("CASE-002", "presupposes: CASE-1")
    problems = [(problem.line, problem.severity, problem.message) for problem in book.record.lint()]
    assert [problem[:2] for problem in problems] == [(3, "error"), (3, "warning"), (4, "error")]
    assert "CASE-001, CASE-002" in problems[1][2]


def test_a_question_is_open_until_an_entry_that_is_not_retired_answers_it(book):
    book.write_entry("QUESTION-001", "status: Open")
    book.write_entry("QUESTION-002")
    book.write_entry("QUESTION-003", "status: Deferred")
    book.write_entry("THEORY-001", "answers: QUESTION-1\nstatus: Superseded")
    book.write_entry("THEORY-002", "answers: QUESTION-2")
    assert [entry.status for entry in book.record.entries(kind="question")] == ["Open", "Answered", "Deferred"]
    assert [entry.id for entry in book.record.entries(status="open")] == ["QUESTION-001"]
    assert book.record.sql("SELECT id FROM open_questions").rows == [("QUESTION-001",)]
    assert [entry.id for entry in book.record.entries(at_risk=True)] == ["QUESTION-001"]


def test_a_syntax_error_in_a_query_is_not_taken_for_corruption(book):
    book.write_entry("LIT-001")
    book.record.lint()
    query = "SELECT value FROM meta WHERE key = 'revision'"
    revision = book.record.sql(query)
    with pytest.raises(DatabaseError, match="syntax error"):
        run_query(book.root, lambda db: db.execute("SELEC 1"))
    assert book.record.sql(query) == revision


@pytest.mark.parametrize(
    "path", ["entries/reader.py", "verdicts/rules.py", "checks/collectors/python.py", "settings.py"]
)
def test_an_edit_to_the_code_that_fills_the_database_changes_its_version(tmp_path, monkeypatch, path):
    package = shutil.copytree(
        resources.PACKAGE_DIRECTORY, tmp_path / "claimbook", ignore=shutil.ignore_patterns("*.pyc")
    )
    monkeypatch.setattr(resources, "PACKAGE_DIRECTORY", package)
    assert compute_schema_version.__wrapped__() == compute_schema_version()
    (package / path).write_text("X = 1")
    assert compute_schema_version.__wrapped__() != compute_schema_version()
    shutil.rmtree(package / "verdicts")
    with pytest.raises(FileNotFoundError, match="verdicts"):
        compute_schema_version.__wrapped__()


def test_the_session_links_claims_to_checks_code_and_findings(book):
    book.write_reading()
    book.write("models/kettle.py", "MINUTES = 3\n")
    book.write_checks(
        "boil", "import kettle\n@check('NOTE-1#C1')\ndef quick(run):\n    run.value('t', kettle.MINUTES, below=4)"
    )
    book.record.verify()
    with book.record.session() as session:
        (check,) = session.get(tables.Entry, "NOTE-001").claims[0].checks
        (finding,) = session.exec(select(tables.Run).where(tables.Run.path == check.run)).one().findings
        assert [code.code for code in check.code] == ["code:models/kettle.py"]
        assert (check.id, finding.name, finding.estimate, finding.verdict) == ("boil.quick", "t", 3, "holds")


@pytest.mark.parametrize("query", ["DELETE FROM entries", "ATTACH 'x.db' AS x", "PRAGMA user_version = 3", "SELEC"])
def test_sql_only_reads(book, query):
    with pytest.raises(UsageError):
        book.record.sql(query)
