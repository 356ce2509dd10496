import pytest

from claimbook.errors import UsageError
from claimbook.services.authoring.confirmed_files import read_confirmed
from git_repository import GitRecord


def list_at_risk(book):
    return [view.id for view in book.record.entries(at_risk=True)]


@pytest.mark.parametrize(
    "add_dependency",
    [
        lambda record: record.link(record.add_case("T"), "rests_on", "THEORY-1"),
        lambda record: record.set(record.add_case("T"), "grounds", ["THEORY-1"]),
        lambda record: record.add_entry("CASE", "T", {"rests_on": "THEORY-1"}),
    ],
)
def test_rewording_a_premise_without_a_check_flags_its_dependents_until_confirmed(book, add_dependency):
    book.write_entry("THEORY-001")
    add_dependency(book.record)
    book.record.set("THEORY-1", "title", "The opposite")
    assert list_at_risk(book) == ["CASE-001"]
    book.record.link(book.record.add_case("Second"), "rests_on", "THEORY-1")
    assert list_at_risk(book) == ["CASE-001", "CASE-002"]
    assert (book.record.confirm("THEORY-1"), list_at_risk(book)) == (["THEORY-001"], [])


def test_an_entry_stands_for_the_claims_that_something_rests_on(book):
    book.write_reading()
    with pytest.raises(UsageError, match="nothing to confirm"):
        book.record.confirm("NOTE-1")
    book.write_entry("CASE-001", "rests_on: NOTE-1#C2")
    assert book.record.confirm("NOTE-1") == ["NOTE-001#C2"]


def test_branches_merge_without_a_conflict_or_a_merge_driver(tmp_path):
    book = GitRecord(tmp_path)
    (book.root / "record/.gitattributes").unlink()
    for number in 1, 2:
        book.record.link(book.record.add_case("T"), "rests_on", book.record.add_theory(f"Old {number}"))
    book.commit_all()
    book.run_git("branch", "other")
    for number, branch in enumerate(["other", "main"], 1):
        book.run_git("switch", branch)
        book.record.set(f"THEORY-{number}", "title", "New")
        book.record.confirm(f"THEORY-{number}")
        book.record.confirm(book.record.add_theory("Added"))
        book.commit_all()
    book.run_git("merge", "other")
    pairs = sorted(read_confirmed(book.root))
    assert ([claim for claim, _ in pairs], list_at_risk(book)) == ([f"THEORY-00{n}" for n in range(1, 5)], [])
    book.record.set("THEORY-1", "title", "Old 1")
    assert list_at_risk(book) == ["CASE-001"]
    assert len(book.record.gc().confirmations) == 4
    assert (book.root / "record/confirmed.tsv").read_text() == "".join("\t".join(pair) + "\n" for pair in pairs)
    assert list_at_risk(book) == ["CASE-001"]


def test_a_rename_on_a_branch_moves_the_confirmation(tmp_path):
    book = GitRecord(tmp_path)
    book.record.confirm(book.record.add_theory("T"))
    ((_, wording),) = read_confirmed(book.root)
    book.commit_all()
    book.run_git("branch", "other")
    book.record.rename("THEORY-1", "THEORY-5")
    book.run_git("switch", "other")
    assert book.record.gc().confirmations == []
    assert read_confirmed(book.root) == [("THEORY-005", wording)]
