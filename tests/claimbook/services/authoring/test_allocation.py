import pytest

from git_repository import GitRecord
from record_files import PASSING


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("record/CASE-1.md", "---\ntitle: T\nrests_on: claim-2\n---\n"),
        ("record/CASE-1.md", "---\ntitle: T\n---\nAs CLAIM-2 says.\n"),
        ("record/CASE-1.md", "---\ntitle: T\naccepts: {CLAIM-2: fails}\n---\n"),
        ("record/confirmed.tsv", "CLAIM-002\tabc\n"),
        ("checks/a.py", PASSING.format('"claim-2"')),
    ],
)
def test_an_id_that_a_file_names_is_not_allocated(book, path, content):
    book.write_entry("CLAIM-001")
    book.write(path, content)
    assert [book.record.add_claim("New") for _ in range(2)] == ["CLAIM-003", "CLAIM-004"]


def test_ids_that_only_evidence_names_are_not_allocated(book):
    claim_file, note_file = book.write_entry("CLAIM-001"), book.write_reading(rows=2)
    check_file = book.write("checks/a.py", PASSING.format('"CLAIM-1", "NOTE-1#C2"'))
    book.record.verify()
    for path in claim_file, note_file, check_file, book.root / "record/confirmed.tsv":
        path.unlink()
    book.write_reading(rows=1)
    assert (book.record.add_claim("New"), book.record.add_claim("New", to="NOTE-1")) == ("CLAIM-002", "NOTE-001#C3")


def test_a_mention_of_a_large_number_does_not_advance_the_numbering(book):
    book.write_entry("CASE-001", body="See CASE-2024.")
    assert book.record.add_case("New") == "CASE-002"


@pytest.mark.parametrize("subdirectory", ["", "docs/lab [1]"])
def test_ids_on_other_branches_are_skipped(tmp_path, subdirectory):
    book = GitRecord(tmp_path / subdirectory, tmp_path)
    book.commit_all()
    for branch, expected_id in ("first", "CLAIM-001"), ("second", "CLAIM-002"), ("third", "CLAIM-003"):
        book.run_git("switch", "--create", branch, "main")
        assert book.record.add_claim(branch) == expected_id
        book.commit_all()
    assert book.record.add_case("Another kind") == "CASE-001"


def test_ids_on_remote_tracking_branches_are_skipped(tmp_path):
    origin = GitRecord(tmp_path / "origin")
    origin.commit_all()
    clone = origin.make_clone(tmp_path / "clone")
    origin.write("record/elsewhere/CLAIM-1.md", "---\ntitle: T\n---\n")
    origin.commit_all()
    clone.run_git("fetch")
    assert clone.record.add_claim("New") == "CLAIM-002"


def test_adding_works_in_a_repository_without_git_on_the_path(tmp_path, monkeypatch):
    book = GitRecord(tmp_path)
    monkeypatch.setenv("PATH", "")
    assert book.record.add_claim("New") == "CLAIM-001"
