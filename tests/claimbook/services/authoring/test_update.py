import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from claimbook.entries import edits
from claimbook.entries.model import CLAIM_COLUMNS
from claimbook.entries.reader import read_entry
from record_files import format_entry, read_record_file, write_record_file
from scratch import TABLE

PATH = "record/NOTE-001.md"
ORIGINAL_TEXT = (
    "\ufeff---\n# über\ntitle:   'Old'  # why\ntags:\n  - a  # first\n\nrests_on:\n- CASE-1\nz: 1.50\n---\n\n"
    + TABLE
    + "\nEnd"
)

texts = st.text(max_size=12) | st.lists(st.sampled_from([*":#-'\"[]{},&*!|>? \né", "null", "1.10", "Words"])).map(
    "".join
)
values = texts | st.lists(texts, max_size=3)
layouts = st.sampled_from(
    [
        " a",
        " 'é 😀'  # c",
        "",
        " [a,\n  b] # c",
        "  # c\n- a # c\n# c\n- b",
        " >-\n  a\n  b",
        "\n  x: [1]\n  y: |\n    z",
        " a\n  b",
    ]
)
endings = st.sampled_from(["\n", "\r\n"])


@given(st.lists(layouts, min_size=3, max_size=3), values, endings)
def test_setting_a_key_leaves_every_other_byte_and_every_comment(layout, value, ending):
    head, middle, tail = f"---\na:{layout[0]}\n# kept\n", f"b:{layout[1]}", f"\n\nc:{layout[2]}\n---\nBody\n"
    head, middle, tail = (part.replace("\n", ending) for part in (head, middle, tail))
    changed = edits.set_field(head + middle + tail, "b", value)
    assert changed.startswith(head)
    assert changed.endswith(tail)
    assert changed.count("# c") == (head + middle + tail).count("# c")
    assert edits.read_fields(changed) == edits.read_fields(head + middle + tail) | {"b": value}


@given(st.dictionaries(st.sampled_from(["title", "a b", "no"]), values, min_size=1))
def test_a_new_entry_reads_back_in_a_typed_loader_too(fields):
    entry_text = edits.format_new_entry(fields, "")
    assert edits.read_fields(entry_text) == next(yaml.safe_load_all(entry_text)) == fields


cells = st.lists(st.sampled_from(["a", "é", " ", "|", "p(x|y)", "`a|b`", "$|x|$", "*", "[", "-"]), max_size=6).map(
    "".join
)


@given(st.lists(st.tuples(cells, cells, cells), max_size=4), st.permutations([*CLAIM_COLUMNS, "extra"]), endings)
def test_claims_read_back_as_they_were_added(rows, columns, ending):
    entry_text = format_entry(body=f"| {' | '.join(columns)} |\n|{'---|' * 5}\n\nAfter.\n").replace("\n", ending)
    for number, row in enumerate(rows, 1):
        entry_text = edits.add_claim_row(
            entry_text, read_entry(PATH, entry_text.encode()).tables[0], (f"C{number}", *row)
        )
    parsed = read_entry(PATH, entry_text.encode())
    assert [claim[2:5] for claim in parsed.claims] == [tuple(" ".join(cell.split()) for cell in row) for row in rows]
    assert parsed.problems == []


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("command", "old", "new"),
    [
        (("set", "note-1", "title", "New: yes"), "'Old'", "'New: yes'"),
        (("set", "note-1", "status", "Read"), "1.50\n", "1.50\nstatus: Read\n"),
        (("link", "note-1", "rests_on", "case-2"), "- CASE-1\n", "- CASE-1\n- CASE-002\n"),
        (("link", "note-1", "rests_on", "case-001"), "", ""),
        (("add", "claim", "p(x|y)", "--to", "note-1"), TABLE, TABLE + "| C1 | p(x\\|y) |  |  |\n"),
        (("add", "note", "note-1", "Two\nlines"), "End", "End\n\n## Note of 2030-01-02\n\nTwo\nlines\n"),
    ],
)
def test_a_command_changes_only_its_own_bytes(cli, record, monkeypatch, command, old, new, ending):
    monkeypatch.setattr("claimbook.services.authoring.add.get_current_date", lambda: "2030-01-02")
    for path, content in {
        PATH: ORIGINAL_TEXT,
        "record/CASE-1.md": format_entry(),
        "record/CASE-2.md": format_entry(),
    }.items():
        write_record_file(record, path, content.replace("\n", ending))
    assert cli(*command).code == 0
    assert read_record_file(record, PATH) == ORIGINAL_TEXT.replace(old, new).replace("\n", ending)


@pytest.fixture
def set_editor(record, monkeypatch):
    write_record_file(record, PATH, format_entry(body=TABLE + "| C1 | A | | |\n"))
    write_record_file(record, "record/CASE-1.md", format_entry("rests_on: NOTE-1#C1\ngrounds: CASE-404\n"))
    monkeypatch.delenv("VISUAL", raising=False)
    return lambda command: monkeypatch.setenv("EDITOR", command)


def test_edit_is_silent_about_older_errors_elsewhere(cli, record, set_editor):
    set_editor("sed -i.bak 's/A title/Better/'")
    result = cli("edit", "note-1")
    assert (result.code, result.err, record.show("NOTE-1").title) == (0, "", "Better")


@pytest.mark.parametrize(
    ("change", "location"),
    [("s/A title/[open/", f"{PATH}:3: error: bad YAML"), ("s/C1/C2/", "record/CASE-1.md:3: error")],
)
def test_edit_reports_what_it_broke_and_keeps_the_text(cli, record, set_editor, change, location):
    before = read_record_file(record, PATH)
    set_editor(f"sed -i.bak '{change}'")
    result = cli("edit", "NOTE-1")
    assert (result.code, location in result.err) == (1, True)
    assert read_record_file(record, PATH) != before


@pytest.mark.parametrize(("command", "message"), [("", "Set EDITOR"), ("false", "ended with status 1")])
def test_edit_without_a_working_editor(cli, set_editor, command, message):
    set_editor(command)
    assert message in cli("edit", "NOTE-1").err
