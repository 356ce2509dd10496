"""Entries whose `import_key` has format 1. claimbook 0.1 wrote those in `format_1/` from the libraries there."""

import re
import shutil
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent / "format_1"


@pytest.fixture
def stored_record(record):
    for path in FIXTURES.glob("LIT-*.md"):
        shutil.copy(path, record.root / "record" / "literature.d")
    return record


def import_libraries(record):
    texts = [(FIXTURES / name).read_text(encoding="utf-8") for name in ("library.bib", "library.ris")]
    return {result.label: result for text in texts for result in record.import_bibliography(text)}


def test_only_the_items_that_were_dropped_are_added(stored_record):
    results = import_libraries(stored_record)
    assert [label for label, result in results.items() if result.outcome != "present"] == ["dropped", "second"]
    present_ids = [result.id for result in results.values() if result.outcome == "present"]
    assert present_ids == sorted(path.stem for path in FIXTURES.glob("LIT-*.md"))


@pytest.mark.parametrize(("entry_id", "label"), [("LIT-005", "braced"), ("LIT-007", "first"), ("LIT-010", "Vendor")])
def test_an_item_is_present_after_its_title_was_edited(stored_record, entry_id, label):
    stored_record.set(entry_id, "title", "Corrected")
    assert import_libraries(stored_record)[label].id == entry_id


def test_keys_and_case_protection_are_as_that_version_exported_them(stored_record):
    bibtex = stored_record.export("bibtex")
    assert re.findall(r"@\w+\{(.*),", bibtex)[-3:] == ["ito2014edited", "ken2015twice", "ito2016vendor"]
    assert "{Steps of a {Markov} chain}" in bibtex
