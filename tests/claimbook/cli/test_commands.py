"""What the command line promises: ids on stdout, JSON shapes, exit codes, and no traceback."""

import pytest

from claimbook import Record
from claimbook.errors import UsageError
from claimbook.utils.version import __version__


def test_each_add_prints_the_new_id_alone(book):
    calls = {
        "LIT-001": ["paper", "--title", "Kettles: [a] study", "--author", "Kettle Society", "--year", "2010"],
        "NOTE-001": ["reading", "--paper", "lit-1"],
        "NOTE-001#C1": ["claim", "p(x|y) | z", "--to", "note-1", "--strength", "weak"],
        "CLAIM-001": ["claim", "Lids help"],
        "THEORY-001": ["theory", "Heat is kept"],
        "CASE-001": ["case", "One litre"],
        "QUESTION-001": ["question", "Why?"],
        "note_001_c1.as_stated": ["check", "note-1#c1"],
    }
    for new, arguments in calls.items():
        assert book.run("add", *arguments).stdout == f"{new}\n"
    assert book.run("link", "case-1", "rests_on", "note-1#c1").returncode == 0
    assert book.run_json("add", "note", "case-1", "Seen again.") == {"id": "CASE-001"}
    assert {"id": "LIT-001", "kind": "LIT", "title": "Kettles: [a] study"}.items() <= book.run_json("list")[0].items()
    claim = {"id": "NOTE-001#C1", "text": "p(x|y) | z", "strength": "weak", "support": "", "verdict": "stale"}
    claim |= {"regimes": {}, "checks": ["note_001_c1.as_stated"], "at_risk": False}
    assert claim.items() <= book.run_json("claims")[0].items()
    assert book.run_json("show", "case-1")["fields"]["rests_on"] == "NOTE-001#C1"
    assert "Seen again." in book.run("show", "case-1").stdout
    assert book.run_json("lint") == []


@pytest.mark.parametrize(
    "arguments",
    [["show", "NOTE-9"], ["add", "reading", "--paper", "NOTE-1"], ["verify", "no.such"], ["add", "case", " "]],
)
def test_a_wrong_call_gets_one_line_and_exit_2(book, arguments):
    book.write_reading()
    done = book.run(*arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)


def test_lint_fails_on_errors_but_not_on_warnings(book):
    book.write_entry("CASE-001", body="As LIT-1 says.")
    assert book.run("lint").returncode == 0
    book.write_entry("CASE-002", "rests_on: LIT-1")
    assert book.run("lint").returncode == 1
    assert set(book.run_json("lint")[1]) == {"path", "line", "severity", "message"}


def test_users_text_cannot_steer_the_terminal(book):
    book.write("record/LIT-001.md", b'---\ntitle: "[red]\\e[2Jx"\n---\n')
    assert book.run("list").stdout == "LIT-001  [red]\ufffd[2Jx\n"


def test_version(book):
    assert book.run("--version").stdout == f"claimbook {__version__}\n"


def test_the_root_is_found_from_below(book, tmp_path):
    assert Record(book.root / "record/notes.d").root == book.root
    with pytest.raises(UsageError, match="claimbook init"):
        Record(tmp_path)


def test_init_changes_no_file_that_is_there(tmp_path):
    mine = {"pyproject.toml": "[project]\n", ".gitignore": "mine\n", "site/index.html": "mine"}
    (tmp_path / "site").mkdir()
    for path, text in mine.items():
        (tmp_path / path).write_text(text)
    Record.init(tmp_path).add_case("Mine")
    with pytest.raises(UsageError, match="conflicts with the example"):
        Record.init(tmp_path, example=True)
    assert {path: (tmp_path / path).read_text() for path in mine} == mine
    assert [path.name for path in (tmp_path / "site").iterdir()] == ["index.html"]


def test_a_script_outside_the_check_paths_is_explained(cli, record):
    (record.root / "analysis").mkdir()
    (record.root / "analysis/fit.py").write_text(f"# claimbook: {record.add_claim('It fits')}\n")
    results = [cli("verify"), cli("verify", "analysis/fit.py"), cli("debug", "analysis/fit.py")]
    assert all("`check_paths`" in result.err for result in results)
    assert [bool(result.code) for result in results] == [False, True, True]
