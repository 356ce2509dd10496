"""A record that version 0.1.0 wrote and verified, in stored/, opens whole."""

import shutil
from pathlib import Path

import pytest

from claimbook import Record


@pytest.fixture
def record(tmp_path):
    return Record(shutil.copytree(Path(__file__).parent / "stored", tmp_path / "stored"))


def test_entries_confirmations_and_evidence_are_all_read(record):
    assert [entry.id for entry in record.entries()] == ["LIT-001", "NOTE-001", "THEORY-001", "CASE-002", "QUESTION-001"]
    assert record.lint() == []
    assert record.show("CASE-1").id == "CASE-002"
    assert record.sql("SELECT count(*) FROM confirmations").rows == [(4,)]
    assert record.sql("SELECT name, verdict FROM findings ORDER BY run, regime, number").rows == [
        ("minutes", "holds"),
        ("heads", "holds"),
        ("times", None),
        ("blank", None),
        ("faster", "holds"),
        ("faster", "fails"),
    ]


def test_old_evidence_is_stale_but_keeps_its_risk_and_publishes_no_error_text(record):
    assert {claim.verdict for claim in record.claims()} == {"stale"}
    assert [entry.id for entry in record.entries(at_risk=True)] == ["CASE-002"]
    site = record.build(verify=False).index.parent
    content = b"".join(path.read_bytes() for path in site.rglob("*") if path.is_file())
    assert b"A lid saves" in content
    assert b"private message" not in content and b"private output" not in content


def test_a_rerun_gives_the_stored_verdicts_without_a_new_confirmation(record):
    verification = record.verify()
    assert [claim.verdict for claim in verification.claims] == ["holds", "partial", "error", "holds"]
    assert [quote.status for quote in verification.quotes] == ["agrees"]
    assert record.sql("SELECT count(*) FROM runs WHERE check_id != 'boil.copper'").rows == [(4,)]
