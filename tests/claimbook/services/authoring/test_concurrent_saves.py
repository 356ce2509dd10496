import os
import sys

import pytest

from claimbook.errors import ConcurrentEditError
from claimbook.utils import atomic_rename, files

SAVED_TEXT = "\nSaved in the editor.\n"
COMMANDS = {
    "set": (lambda record: record.set("CASE-1", "status", "Done"), "status: Done"),
    "link": (lambda record: record.link("CASE-1", "extends", "NOTE-1"), "extends: NOTE-001"),
    "note": (lambda record: record.add_note("CASE-1", "Noted"), "Noted"),
    "claim": (lambda record: record.add_claim("Claimed", to="CASE-1"), "Claimed"),
    "rename a target": (lambda record: record.rename("NOTE-1", "NOTE-5"), "See NOTE-005"),
    "rename": (lambda record: record.rename("CASE-1", "CASE-5"), "formerly: [CASE-001]"),
}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs renameat2")


def save_in_place(path):
    with path.open("a") as stream:
        stream.write(SAVED_TEXT)


def save_by_rename(path):
    path.with_suffix(".swp").write_text(path.read_text() + SAVED_TEXT)
    os.rename(path.with_suffix(".swp"), path)


@pytest.fixture
def case_file(book, monkeypatch):
    monkeypatch.setattr(files, "_RETRY_DELAYS", (0, 0))
    book.write_reading()
    return book.write_entry("CASE-001", body="See NOTE-1.\n")


def call_before(monkeypatch, name, path, action, count=1):
    """Call `action` before the first `count` calls of the function `name` of atomic_rename that target `path`."""
    original, remaining = getattr(atomic_rename, name), iter(range(count))

    def wrapper(source, target, *arguments):
        if target == str(path) and next(remaining, None) is not None:
            action(path)
        return original(source, target, *arguments)

    monkeypatch.setattr(atomic_rename, name, wrapper)


@pytest.mark.parametrize("name", COMMANDS)
def test_an_edit_is_redone_on_top_of_a_save(book, case_file, monkeypatch, name):
    command, expected_text = COMMANDS[name]
    call_before(monkeypatch, "replace_if_unchanged", case_file, save_in_place)
    command(book.record)
    text = (book.root / book.record.show("CASE-1").path).read_text()
    assert (text.count(SAVED_TEXT), text.count(expected_text)) == (1, 1)
    assert not list(book.root.rglob("*.tmp"))


@linux_only
@pytest.mark.parametrize("save", [save_in_place, save_by_rename])
def test_a_save_between_the_comparison_and_the_rename_survives(book, case_file, monkeypatch, save):
    call_before(monkeypatch, "_rename_with_flag", case_file, save)
    book.record.set("CASE-1", "status", "Done")
    assert case_file.read_text().endswith("status: Done\n---\nSee NOTE-1.\n" + SAVED_TEXT)


@linux_only
def test_a_file_that_an_editor_has_open_for_writing_is_not_replaced(book, case_file):
    with case_file.open("a") as stream:
        with pytest.raises(ConcurrentEditError, match=r"CASE-001\.md"):
            book.record.set("CASE-1", "status", "Done")
        stream.write(SAVED_TEXT)
    assert case_file.read_text().endswith(SAVED_TEXT)


def test_repeated_saves_stop_the_command_without_renameat2_too(book, case_file, monkeypatch):
    monkeypatch.setattr(atomic_rename, "_load_renameat2", lambda: None)
    original_text = case_file.read_text()
    call_before(monkeypatch, "replace_if_unchanged", case_file, save_in_place, count=3)
    with pytest.raises(ConcurrentEditError):
        book.record.set("CASE-1", "status", "Done")
    assert case_file.read_text() == original_text + 3 * SAVED_TEXT
    assert book.record.show(book.record.set("CASE-1", "status", "Done")).fields["status"] == "Done"


def test_a_file_created_meanwhile_is_not_overwritten(book, monkeypatch):
    path = book.root / "record/cases.d/CASE-001.md"
    call_before(monkeypatch, "_rename_with_flag", path, save_in_place)
    with pytest.raises(FileExistsError):
        book.record.add_case("New")
    assert path.read_text() == SAVED_TEXT
