import json
import sys

import pytest

from record_files import format_entry, write_record_file
from scratch import TABLE

ENTRIES = {
    "LIT-001": "---\ntitle: Erdős on buffets\ntags: priors\nstatus: Rejected\n---\nIn C++, p(x|y) is slow.\n",
    "LIT-002": format_entry("tags: [Priors, b]\n", "Slow is the word on buffets, said Gödel.\n"),
    "NOTE-001": format_entry("paper: LIT-2\n", TABLE + "| C1 | [red]One | | |\n| C2 | Two | | |\n"),
    "CASE-001": format_entry("rests_on: [NOTE-1#C2, LIT-1]\n"),
    "CLAIM-001": format_entry("grounds: CASE-1\n"),
}


@pytest.fixture(autouse=True)
def write_entries(record):
    for name, content in ENTRIES.items():
        write_record_file(record, f"record/{name}.md", content)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["search", "buffets"], ["LIT-001", "LIT-002"]),
        (["search", "erdos"], ["LIT-001"]),
        (["search", "GÓDEL"], ["LIT-002"]),
        (["search", '"is slow"'], ["LIT-001"]),
        (["search", "god*"], ["LIT-002"]),
        (["search", "p(x|y)"], ["LIT-001"]),
        (["search", "C++"], ["LIT-001"]),
        (["search", '"'], []),
        (["search", "NOT AND title:"], []),
        (["list", "--kind", "lit", "--tag", "PRIORS"], ["LIT-001", "LIT-002"]),
        (["list", "--status", "rejected"], ["LIT-001"]),
        (["list", "--verdict", "unchecked"], ["NOTE-001", "CLAIM-001"]),
        (["list", "--at-risk"], ["CLAIM-001", "CASE-001"]),
        (["claims", "--at-risk"], ["CLAIM-001"]),
        (["claims", "--verdict", "holds"], []),
        (["claims", "--unchecked"], ["NOTE-001#C2", "NOTE-001#C1", "CLAIM-001"]),
        (["impact", "note-01#c2"], ["CASE-001", "CLAIM-001"]),
        (["sql", "SELECT id FROM entries WHERE kind = 'CASE'"], ["CASE-001"]),
    ],
)
def test_a_query_returns_the_expected_ids(cli, command, expected):
    assert [item["id"] for item in json.loads(cli(*command, "--json").out)] == expected


def test_show_and_impact_draw_the_links(cli):
    assert "rests_on  CASE-001" in cli("show", "NOTE-1#C2").out.partition("Backlinks")[2]
    assert "\n   └─ CLAIM-001" in cli("impact", "LIT-1").out


@pytest.mark.parametrize(
    ("wrong", "nearest"), [("NOET-1", "NOTE-001"), ("note-1#c3", "NOTE-001#C2"), ("lit2", "LIT-002")]
)
def test_a_wrong_id_suggests_the_nearest(cli, wrong, nearest):
    done = cli("show", wrong)
    assert (done.code, f"Did you mean {nearest}?" in done.err) == (2, True)


def test_colour_is_for_terminals_that_want_it(cli, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("NO_COLOR", raising=False)
    piped = cli("claims").out
    assert "unchecked" in piped and "[red]One" in piped and "\x1b" not in piped
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "munchecked\x1b" in cli("claims").out
    monkeypatch.setenv("NO_COLOR", "1")
    assert cli("claims").out == piped


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("show LI", ["LIT-001", "LIT-002"]),
        ("link CASE-1 rests_on no", ["noTE-001"]),
        ("add check 'NOTE-1#'", ["NOTE-1#C1", "NOTE-1#C2"]),
        ("add reading --paper LIT-002", ["LIT-002"]),
    ],
)
def test_the_shell_completes_ids(cli, record, monkeypatch, typed, offered):
    monkeypatch.setenv("_CLAIMBOOK_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"claimbook -C {record.root} {typed}")
    monkeypatch.setenv("COMP_CWORD", str(2 + len(typed.split())))
    assert cli().out.split() == offered


@pytest.mark.parametrize(
    ("front", "body", "line", "fix"),
    [
        ("", "\nSee LIT-404.\n", 5, "Correct the id"),
        ("rests_on: NOTE-1#C9\n", "", 3, "lists its claims"),
        ("rests_on: CLAIM-1\n", "", 3, "Remove one of its links"),
        ("", TABLE + "| C1 | a | b | c | d |\n", 6, r"as \|"),
        ("", "[1.5](value:no.check/x)\n", 4, "no.check"),
        ("title: Again\n", "", 3, "duplicate key `title`. Keep one"),
    ],
)
def test_lint_gives_the_location_and_the_fix(cli, record, front, body, line, fix):
    write_record_file(record, "record/CASE-001.md", format_entry(front, body))
    (report,) = cli("lint").out.splitlines()
    assert report.startswith(f"record/CASE-001.md:{line}: ")
    assert fix in report


def test_a_very_long_entry_gets_a_snippet_from_where_it_matches(record):
    write_record_file(
        record, "record/CASE-002.md", "---\ntitle: Tome\n---\n" + "filler words " * 20_000 + "said Poincaré at last.\n"
    )
    assert "words said Poincaré" in record.search("poincare filler")[0].snippet
    assert record.search("tome")[0].snippet.startswith("filler words filler")
