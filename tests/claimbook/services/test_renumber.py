import pytest

from claimbook.errors import ConcurrentEditError, UsageError
from claimbook.services.renumber import remerge
from git_repository import GitRecord
from record_files import read_snapshot

CHECK = """from claimbook import check


@check("CLAIM-001")
def as_stated(run):
    run.value("x", {value}, above=0)
"""
SHARED_BODY = "First.\n\n" + "Middle.\n\n" * 4 + "Last.\n"


@pytest.fixture
def clones(tmp_path):
    ours = GitRecord(tmp_path / "ours")
    ours.write_entry("CASE-001", body=SHARED_BODY)
    ours.commit_all()
    return ours, ours.make_clone(tmp_path / "theirs")


def merge_clones(ours, theirs):
    ours.commit_all()
    theirs.commit_all()
    ours.run_git("pull", "--no-rebase", "--no-commit", str(theirs.root), "main", check=False)


def add_colliding_claims(ours, theirs):
    ours.record.add_claim("Ours")
    theirs.record.add_claim("Theirs")
    ours.write_entry("CASE-001", body=SHARED_BODY.replace("First.", "First: CLAIM-001."))
    theirs.write_entry("CASE-001", body=SHARED_BODY.replace("Last.", "Last: [it](../claims.d/CLAIM-001.md)."))


def read_case(book):
    return (book.root / "record/cases.d/CASE-001.md").read_text()


def test_references_checks_confirmations_and_evidence_follow_their_own_entry(clones):
    ours, theirs = clones
    add_colliding_claims(ours, theirs)
    for book, value, name in (ours, 1, "THEORY-001"), (theirs, -1, "THEORY-002"):
        book.write("checks/claim_001.py", CHECK.format(value=value))
        book.write_entry(
            name, "rests_on: claim-1", f"On CLAIM-1.\n\n## Value\n\n[{value}](value:claim_001.as_stated/x)\n"
        )
        book.record.confirm(name)
        book.record.verify()
    merge_clones(ours, theirs)
    assert ours.run_json("renumber") == [
        {"before": "CLAIM-001", "after": "CLAIM-002", "path": "record/claims.d/CLAIM-002.md"}
    ]
    assert (ours.list_conflicts(), ours.run_git("diff"), ours.record.renumber()) == ([], "", [])
    assert "First: CLAIM-001." in read_case(ours)
    assert "Last: [it](../claims.d/CLAIM-002.md)." in read_case(ours)
    assert [view.id for view in ours.record.entries(at_risk=True)] == ["THEORY-002"]
    runs = ours.record.sql("SELECT check_id, claims FROM runs ORDER BY 1").rows
    assert list(map(tuple, runs)) == [
        ("claim_001.as_stated", '["CLAIM-001"]'),
        ("claim_002.as_stated", '["CLAIM-002"]'),
    ]
    result = ours.record.verify()
    assert [(claim.text, claim.verdict) for claim in result.claims if claim.checks] == [
        ("Ours", "holds"),
        ("Theirs", "fails"),
    ]
    assert [quote.status for quote in result.quotes] == ["agrees", "agrees"]
    assert not [problem for problem in result.problems if "reworded" in problem.message]
    ours.commit_all()
    assert len(ours.run_git("log", "-1", "--format=%p").split()) == 2


def test_several_ids_in_a_subdirectory_with_a_real_conflict_left(tmp_path):
    book = GitRecord(tmp_path / "lab", tmp_path)
    book.write_entry("CASE-001", body="Text.\n")
    book.commit_all()
    book.run_git("branch", "other")
    for branch, padded_id in ("other", "CLAIM-2"), ("main", "CLAIM-002"):
        book.run_git("switch", branch)
        book.write_entry("CLAIM-001", f"branch: {branch}")
        book.write_entry(padded_id, f"branch: {branch}\nrests_on: CLAIM-1")
        book.write_entry("QUESTION-001")
        book.write_entry("CASE-001", body=f"On {branch}, CLAIM-2.\n")
        book.commit_all()
    book.run_git("merge", "other", check=False)
    assert [(result.before, result.after) for result in book.record.renumber()] == [
        ("CLAIM-001", "CLAIM-003"),
        ("CLAIM-002", "CLAIM-004"),
    ]
    assert book.list_conflicts() == ["lab/record/cases.d/CASE-001.md"]
    assert "On main, CLAIM-2.\n=======\nOn other, CLAIM-004.\n>>>>>>> MERGE_HEAD\n" in read_case(book)
    assert book.run_git("show", ":3:./record/cases.d/CASE-001.md").endswith("On other, CLAIM-004.\n")
    assert book.record.show("CLAIM-4").fields["rests_on"] == "CLAIM-003"
    assert len(list((book.root / "record/claims.d").glob("*.md"))) == 4


def test_an_edit_made_during_the_merge_is_kept(clones):
    ours, theirs = clones
    add_colliding_claims(ours, theirs)
    merge_clones(ours, theirs)
    ours.record.set("CASE-1", "status", "Edited")
    ours.record.renumber()
    assert all(text in read_case(ours) for text in ("status: Edited", "First: CLAIM-001", "CLAIM-002.md"))


def test_an_edit_to_a_line_that_must_change_stops_it_before_any_change(clones):
    ours, theirs = clones
    add_colliding_claims(ours, theirs)
    merge_clones(ours, theirs)
    ours.write("record/cases.d/CASE-001.md", read_case(ours).replace("Last", "Finally"))
    before = read_snapshot(ours.root)
    with pytest.raises(ConcurrentEditError, match=r"CASE-001\.md was edited"):
        ours.record.renumber()
    assert read_snapshot(ours.root) == before


def test_an_interrupted_run_resumes_with_the_same_ids(clones, monkeypatch):
    ours, theirs = clones
    add_colliding_claims(ours, theirs)
    merge_clones(ours, theirs)
    with monkeypatch.context() as patch:
        patch.setattr(remerge, "_update_index", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            ours.record.renumber()
    assert [result.after for result in ours.record.renumber()] == ["CLAIM-002"]
    assert ([claim.text for claim in ours.record.claims()], ours.list_conflicts()) == (["Ours", "Theirs"], [])


def test_manuscripts_follow_but_data_files_are_not_rewritten(clones):
    ours, theirs = clones
    add_colliding_claims(ours, theirs)
    theirs.write("checks/data/ids.csv", "CLAIM-001\n")
    theirs.write("paper/part.tex", r"\cbclaim{CLAIM-001} of patient CLAIM-001")
    merge_clones(ours, theirs)
    ours.record.renumber()
    assert (ours.root / "checks/data/ids.csv").read_text() == "CLAIM-001\n"
    assert (ours.root / "paper/part.tex").read_text() == r"\cbclaim{CLAIM-002} of patient CLAIM-001"


def test_it_says_why_it_cannot_run(clones, book):
    with pytest.raises(UsageError, match="none is in progress"):
        clones[0].record.renumber()
    with pytest.raises(UsageError, match="not in a git repository"):
        book.record.renumber()
