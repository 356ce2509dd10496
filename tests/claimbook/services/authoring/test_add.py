import pytest

from record_files import format_entry, read_record_file, read_snapshot, write_record_file

SETTINGS = """
[tool.claimbook.kinds.EXP]
directory = "experiments.d"
statuses = ["Planned", "Done"]
required = ["title", "paper"]
"""


@pytest.fixture(autouse=True)
def declare_kind(record, monkeypatch):
    monkeypatch.setattr("claimbook.services.authoring.add.get_current_date", lambda: "today")
    write_record_file(record, "pyproject.toml", SETTINGS)


def test_an_entry_of_a_declared_kind_follows_its_settings(cli, record):
    assert cli("add", "exp", "A trial").out == "EXP-001\n"
    expected_text = "---\ntitle: A trial\nstatus: Planned\ndate: today\npaper: ''\n---\n"
    assert read_record_file(record, "record/experiments.d/EXP-001.md") == expected_text
    options = "--set", "paper=LIT-1", "--set", "tags=a=b", "--set", "tags=c", "--set", "status=Done"
    fields = record.show(cli("add", "entry", "EXP", "Second", *options).out.strip()).fields
    assert (fields["paper"], fields["tags"], fields["status"]) == ("LIT-1", ["a=b", "c"], "Done")


def test_a_kind_that_has_entries_needs_no_settings(record):
    write_record_file(record, "record/glossary/TERM-4.md", format_entry())
    assert record.show(record.add_entry("term", "Buffet")).path == "record/glossary/TERM-005.md"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["theroy", "T"], "Choose from CASE, CLAIM, DEVLOG, EXP"),
        (["devlog", "T"], "is a journal"),
        (["claim", "T", "--to", "NOTE-1", "--strength", "weak"], "no column `strength`"),
        (["lit", "T"], "add paper"),
        (["exp", "T", "--set", "paper"], "KEY=VALUE"),
    ],
)
def test_an_invalid_request_adds_nothing(cli, record, arguments, message):
    write_record_file(record, "record/devlog.d/2026/08/03/211926.md", format_entry())
    write_record_file(record, "record/NOTE-1.md", format_entry(body="| id | claim |\n|---|---|\n| C1 | A |\n"))
    before = read_snapshot(record.root)
    result = cli("add", *arguments)
    assert (result.code, message in result.err, read_snapshot(record.root)) == (
        1 if "--to" in arguments else 2,
        True,
        before,
    )
