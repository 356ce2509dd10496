import json
from dataclasses import replace

import pyromark
import pytest

from claimbook.errors import NotFoundError, UsageError
from claimbook.evidence import store
from claimbook.services.diff.markdown import format_markdown
from claimbook.services.diff.model import Change
from git_repository import GitRecord
from record_files import read_snapshot

CHECK = """
from kettle import SLOPE

@check("NOTE-1#C1")
def slope(run):
    run.value("slope", SLOPE, equals=2, within={within})
"""


def summarize(changes):
    return [(change.id, change.change, change.before, change.after) for change in changes]


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    book = GitRecord(tmp_path_factory.mktemp("origin"))
    book.write_reading()
    book.write_entry("CLAIM-001", "rests_on: NOTE-1#C1", "## Statement\n\nIt boils.\n")
    book.write_entry("CASE-001", body='The slope is [2.0](value:fit.slope/slope "±0.1").\n')
    book.write("models/kettle.py", "SLOPE = 2.0\n")
    book.write_checks("fit", CHECK.format(within=0.1))
    book.record.verify()
    book.commit_all()
    return book


@pytest.fixture
def clone(origin, tmp_path):
    return origin.make_clone(tmp_path / "clone")


def replace_text(book, path, old, new):
    book.write(path, (book.root / path).read_text().replace(old, new).encode())


def test_claims_added_removed_and_reworded(clone):
    assert clone.record.diff() == []
    replace_text(clone, "record/notes.d/NOTE-001.md", "| C3 | Claim number 3", "| C4 | A new claim")
    replace_text(clone, "record/notes.d/NOTE-001.md", "Claim number 2", "Other words")
    replace_text(clone, "record/claims.d/CLAIM-001.md", "It boils.", "It freezes.")
    assert summarize(clone.record.diff()) == [
        ("NOTE-001#C4", "added", None, "A new claim"),
        ("NOTE-001#C3", "removed", "Claim number 3", None),
        ("NOTE-001#C2", "reworded", "Claim number 2", "Other words"),
        ("CLAIM-001", "reworded", "About claim-001\nIt boils.", "About claim-001\nIt freezes."),
    ]


def test_values_that_manuscripts_quote_are_compared(clone):
    clone.write("pyproject.toml", '[tool.claimbook]\nmanuscripts = ["paper/main.tex", "paper/*.qmd"]\n')
    clone.write("paper/main.tex", r"\input{results}")
    clone.write("paper/results.tex", r"\cbquote{fit.slope/slope}{2.0}")
    clone.write("paper/talk.qmd", '[](value:fit.slope/slope ".2f")')
    (clone.root / "record/cases.d/CASE-001.md").unlink()
    clone.commit_all()
    assert clone.record.diff() == []
    clone.write("models/kettle.py", "SLOPE = 2.08\n")
    clone.record.verify()
    clone.commit_all()
    clone.write("paper/results.tex", r"\cbquote[\pm0.1]{fit.slope/slope}{2.0}")
    changes = [change for change in clone.record.diff("HEAD^", "HEAD") if change.change == "value"]
    assert summarize(changes) == [("fit.slope/slope", "value", 2.0, 2.08)] * 2
    assert [change.detail for change in changes] == [
        "paper/results.tex quotes 2.0 (off)",
        "paper/talk.qmd quotes 2.08 (generated)",
    ]
    assert [(change.detail, change.loosened) for change in clone.record.diff()] == [
        ("tolerance loosened in paper/results.tex (agrees)", True)
    ]


def test_a_quote_with_a_decimal_comma_is_loosened_by_dropping_a_digit(clone):
    clone.write("pyproject.toml", '[tool.claimbook]\nmanuscripts = ["paper.tex"]\ndecimal_separator = ","\n')
    clone.write("paper.tex", r"\cbquote{fit.slope/slope}{2,000}")
    clone.commit_all()
    clone.write("paper.tex", r"\cbquote{fit.slope/slope}{2,0}")
    assert [(change.after, change.loosened) for change in clone.record.diff()] == [("2,0", True)]


def test_a_changed_model_is_stale_until_it_runs_and_then_moves_verdict_value_and_risk(clone, tmp_path):
    clone.write("models/kettle.py", "SLOPE = 3.0\n")
    assert summarize(clone.record.diff()) == [
        ("NOTE-001#C1", "verdict", "holds", "stale"),
        ("fit.slope/slope", "value", 2.0, "stale"),
        ("fit.slope", "check", "current", "stale"),
    ]
    clone.record.verify()
    clone.commit_all()
    expected = [
        ("NOTE-001#C1", "verdict", "holds", "fails"),
        ("fit.slope/slope", "value", 2.0, 3.0),
        ("CLAIM-001", "risk", None, "NOTE-001#C1 fails"),
        ("fit.slope", "check", "current", "current"),
    ]
    reviewer = clone.make_clone(tmp_path / "reviewer")
    reviewer.write("models/kettle.py", "raise SystemExit('uncommitted')\n")
    before = read_snapshot(reviewer.root, "record", "checks", "models", ".git"), reviewer.get_verdicts()
    assert summarize(reviewer.record.diff("HEAD~1", "HEAD")) == expected
    assert (read_snapshot(reviewer.root, "record", "checks", "models", ".git"), reviewer.get_verdicts()) == before
    assert summarize(clone.record.diff("HEAD~1")) == expected
    assert summarize(clone.record.diff("HEAD..HEAD~1"))[2] == ("CLAIM-001", "risk", "NOTE-001#C1 fails", None)


def test_a_loosened_tolerance_is_called_out_with_or_without_new_evidence(clone):
    clone.write_checks("fit", CHECK.format(within=0.5))
    replace_text(clone, "record/cases.d/CASE-001.md", "±0.1", "±1")
    expected = [("fit.slope/slope", "value", "2.0 ±0.1", "2.0 ±1"), ("fit.slope", "check", "1.9 to 2.1", "1.5 to 2.5")]
    assert summarize(change for change in clone.record.diff() if change.loosened) == expected
    clone.record.verify()
    assert summarize(change for change in clone.record.diff() if change.loosened) == expected
    assert clone.run("diff").stdout.startswith("Loosened tolerances\n")
    clone.commit_all()
    assert not any(change.loosened for change in clone.record.diff("HEAD", "HEAD~1"))


def rewrite_evidence(book, edit):
    for path in list((book.root / store.EVIDENCE_DIRECTORY).rglob("*.json")):
        run = store.load_evidence(path.read_bytes())
        path.unlink()
        store.save_evidence(book.root, edit(run))


def test_a_reviewer_with_other_packages_sees_the_verdicts_of_the_author(clone):
    clone.write("models/kettle.py", "SLOPE = 3.0\n")
    clone.record.verify()
    rewrite_evidence(clone, lambda run: replace(run, inputs=run.inputs | {"python": "3.0.0", "package:gone": "1"}))
    clone.commit_all()
    assert clone.get_verdicts()["NOTE-001#C1"] == "stale"
    clone.write("models/kettle.py", "SLOPE = 2.0\n")
    assert summarize(clone.record.diff())[0] == ("NOTE-001#C1", "verdict", "fails", "holds")


def test_a_failure_after_an_upgrade_is_not_hidden_by_the_packages_of_the_reviewer(clone):
    (path,) = (clone.root / store.EVIDENCE_DIRECTORY).rglob("*.json")
    run = store.load_evidence(path.read_bytes())
    failure = replace(run.outcomes[0], findings=(replace(run.outcomes[0].findings[0], verdict="fails"),))
    inputs = run.inputs | {"python": "9.0.0"}
    store.save_evidence(clone.root, replace(run, started="2999-01-01T00:00:00", inputs=inputs, outcomes=(failure,)))
    changes = summarize(clone.record.diff())
    assert (changes[0], changes[-1][3]) == (("NOTE-001#C1", "verdict", "holds", "fails"), "Python 9.0.0")


def test_a_change_of_basis(clone):
    def set_basis(basis):
        def edit(run):
            findings = tuple(replace(finding, basis=basis) for finding in run.outcomes[0].findings)
            return replace(run, outcomes=(replace(run.outcomes[0], findings=findings),))

        rewrite_evidence(clone, edit)

    set_basis("exact")
    clone.commit_all()
    set_basis("single-run")
    assert summarize(clone.record.diff()) == [("NOTE-001#C1", "basis", "exact", "single-run")]


def test_ignored_data_and_ignored_evidence(tmp_path):
    book = GitRecord(tmp_path / "top/lab", tmp_path / "top")
    book.write_reading()
    book.write(".gitignore", "private/\n__pycache__/\n")
    book.write("private/x.txt", "1")
    book.write_checks(
        "a", '@check("NOTE-1#C1")\ndef it(run):\n    run.expect("one", open("private/x.txt").read() == "1")\n'
    )
    book.commit_all()
    book.record.verify()
    assert summarize(book.record.diff()) == [("NOTE-001#C1", "verdict", "stale", "holds")]
    book.commit_all()
    book.write("private/x.txt", "2")
    assert summarize(book.record.diff())[0] == ("NOTE-001#C1", "verdict", "holds", "stale")
    (book.root / "private/x.txt").unlink()
    assert book.record.diff() == []
    book.run_git("rm", "-r", "--cached", store.EVIDENCE_DIRECTORY)
    book.write("record/.gitignore", "evidence/\n")
    book.commit_all()
    assert summarize(book.record.diff()) == [("NOTE-001#C1", "verdict", "stale", "holds")]


def test_each_side_has_its_own_settings(clone):
    clone.write_entry("CASE-002", "status: Rejected")
    clone.write_entry("CASE-003", "uses: CASE-2")
    clone.commit_all()
    clone.write("pyproject.toml", '[tool.claimbook]\ndependency_fields = ["uses"]\n')
    assert summarize(clone.record.diff()) == [("CASE-003", "risk", None, "CASE-002 rejected")]


def test_a_rename_is_not_a_removal(clone):
    clone.record.rename("CLAIM-1", "THEORY-9")
    assert clone.record.diff() == []


def test_three_dots_compare_with_the_merge_base(clone):
    clone.run_git("branch", "topic")
    clone.record.add_claim("On main")
    clone.commit_all()
    clone.run_git("switch", "topic")
    clone.record.add_claim("On the branch")
    assert summarize(clone.record.diff("main...")) == [("CLAIM-003", "added", None, "On the branch")]
    assert [change["change"] for change in json.loads(clone.run("diff", "main", "--json").stdout)] == [
        "added",
        "removed",
    ]


def test_invalid_revisions_and_a_missing_repository(clone, book):
    for revision in "nothing", "--output=x", "HEAD:record":
        with pytest.raises(NotFoundError, match="is not a commit"):
            clone.record.diff(revision)
    with pytest.raises(UsageError, match="not in a git repository"):
        book.record.diff()


@pytest.mark.parametrize("text", ["a|b", r"a\|b", "`x` ``y``", "<img src=x> @name #1", "[a](b) *c* $d$", "a\\", "`"])
def test_markdown_shows_text_literally(text):
    markdown = format_markdown([Change("CLAIM-001", "reworded", text, f"{text}\n# second line")])
    events = [event for event in pyromark.events(markdown, options=pyromark.Options.ENABLE_TABLES) if "Code" in event]
    assert [event["Code"] for event in events] == ["CLAIM-001", text, text, "# second line"]


def test_markdown_fits_in_a_pull_request_comment():
    kinds = ["added", "removed", "reworded", "verdict", "basis", "value", "risk", "check"]
    changes = [Change("CLAIM-001", kind, "a" * 900, "b" * 900, loosened=n == 0) for kind in kinds for n in range(500)]
    markdown = format_markdown(changes)
    assert len(markdown) < 65_536
    assert "lists 495 more changes" in markdown
