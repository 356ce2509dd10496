"""A build replaces and removes only what it wrote."""

import pytest

from claimbook.errors import ClaimbookError, UsageError
from claimbook.site.output import MANIFEST
from scratch import Scratch
from showcase import read_files


@pytest.fixture
def scratch(tmp_path):
    scratch = Scratch(tmp_path / "record")
    scratch.write_entry("CASE-001", "tags: [a]")
    return scratch


@pytest.mark.parametrize("out", [".", "..", "record", "record/site", "checks/out", "templates", "link", "file", "full"])
def test_a_directory_that_holds_the_record_or_other_files_is_refused(scratch, out):
    scratch.write("full/thesis.tex", "Mine.")
    scratch.write("file", "Mine.")
    (scratch.root / "link").symlink_to("record")
    before = read_files(scratch.root.parent)
    with pytest.raises(UsageError, match="Give --out a new or empty directory"):
        scratch.record.build(scratch.root / out)
    assert read_files(scratch.root.parent) == before


def test_only_its_own_files_are_removed(scratch):
    scratch.write("site/.nojekyll", "")
    scratch.record.build()
    user_files = [scratch.write(f"site/{path}", "Mine.") for path in ("CNAME", "entries/mine.html")]
    (scratch.root / "record/cases.d/CASE-001.md").unlink()
    assert scratch.record.build().removed == 5
    assert not (scratch.root / "site/entries/CASE-001.html").exists() and not (scratch.root / "site/tags").exists()
    assert all(file.exists() for file in [*user_files, scratch.root / "site/.nojekyll"])


def test_a_file_of_the_users_is_not_overwritten(scratch):
    scratch.record.build()
    user_files = scratch.write("site/entries/CASE-002.html", "Mine.")
    scratch.write_entry("CASE-002")
    with pytest.raises(ClaimbookError, match=r"CASE-002\.html was not written by claimbook"):
        scratch.record.build()
    assert user_files.read_text() == "Mine."


def test_neither_the_manifest_nor_a_symlink_leads_out_of_the_directory(scratch):
    scratch.record.build()
    external_file = scratch.write("kept/a.html", "Mine.")
    (scratch.root / "site/linked").symlink_to(external_file.parent)
    with open(scratch.root / "site" / MANIFEST, "a") as listed:
        listed.write(f"0 ../kept/a.html\n0 {external_file}\n0 linked/a.html\n")
    scratch.record.build()
    (scratch.root / "site/tags/a.html").unlink()
    (scratch.root / "site/tags").rmdir()
    (scratch.root / "site/tags").symlink_to(external_file.parent)
    with pytest.raises(ClaimbookError, match="is a symlink"):
        scratch.record.build()
    assert external_file.read_text() == "Mine."
