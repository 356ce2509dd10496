"""What is at risk, and which questions are open."""

import pytest

from claimbook.errors import SettingsError

CHECK = "import kettle\n@check('{}')\ndef it(run):\n    run.expect('x', kettle.BOILS)\n"


def get_risk_causes(book):
    return dict(book.record.sql("SELECT entry, cause FROM risks").rows)


@pytest.mark.parametrize(("first", "second", "expected"), [(True, False, {}), (False, True, {"CASE-001": "fails"})])
def test_risk_follows_an_undone_edit_through_a_syntax_error(book, first, second, expected):
    book.write_entry("THEORY-001")
    book.write_entry("CASE-001", "rests_on: THEORY-1")
    book.write_checks("boil", CHECK.format("THEORY-1"))
    for value in first, second, first:
        book.write("models/kettle.py", f"BOILS = {value}")
        book.record.verify()
    book.write_checks("boil", CHECK.format("THEORY-1") + "def (")
    assert book.get_verdicts() == {"THEORY-001": "error"}
    assert get_risk_causes(book) == expected
    (book.root / ".claimbook/record.db").unlink()
    assert get_risk_causes(book) == expected


def test_what_rests_on_a_paper_is_at_risk_when_a_claim_in_its_reading_fails(book):
    book.write_entry("LIT-001")
    book.write_reading(rows=2)
    book.record.link("NOTE-1", "paper", "LIT-1")
    book.record.link("NOTE-1", "draws_on", "LIT-1")
    book.write_entry("CASE-001", "rests_on: LIT-1")
    book.write_entry("CASE-002", "rests_on: LIT-1\naccepts: {LIT-1: fails}")
    book.write("models/kettle.py", "BOILS = False")
    book.write_checks("boil", CHECK.format("NOTE-1#C2"))
    assert get_risk_causes(book) == {}
    book.record.verify()
    assert get_risk_causes(book) == {"CASE-001": "fails"}
    assert [dependent.id for dependent in book.record.impact("NOTE-1#C2")] == ["CASE-001", "CASE-002"]


def test_what_rests_on_a_retracted_paper_is_at_risk(book):
    book.write_entry("LIT-001", "retracted: 2024-03-01")
    book.write_entry("LIT-002", "retracted: false")
    book.write_entry("CASE-001", "rests_on: LIT-1")
    book.write_entry("CASE-002", "rests_on: LIT-2")
    assert get_risk_causes(book) == {"CASE-001": "retracted"}


def test_rewording_a_claim_without_a_check_flags_its_dependents_until_it_is_confirmed(book):
    book.write_entry("THEORY-001")
    book.write_entry("CASE-001", "rests_on: THEORY-1")
    book.record.verify()
    book.record.set("THEORY-1", "title", "The opposite")
    book.record.verify()
    assert get_risk_causes(book) == {"CASE-001": "reworded"}
    assert "CASE-001" in book.list_problems()[0]
    book.record.confirm("THEORY-1")
    assert (get_risk_causes(book), book.list_problems()) == ({}, [])


def test_a_retired_claim_is_marked_in_the_list_of_claims(book):
    book.write_entry("CLAIM-001", "status: Superseded")
    assert "Superseded" in book.run("claims").stdout
    assert book.run_json("claims")[0]["is_retired"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("pyproject.toml", '[tool.claimbook]\ndependency_fields = ["uses"]'),
        ("luria.yaml", "reliance: [uses]"),
    ],
)
def test_a_dependency_field_from_the_settings_takes_effect_at_the_next_command(book, path, text):
    book.write_entry("TERM-001", "status: Rejected")
    book.write_entry("CASE-001", "uses: TERM-1")
    assert get_risk_causes(book) == {}
    book.write(path, text)
    assert get_risk_causes(book) == {"CASE-001": "rejected"}


def test_a_retired_status_applies_to_its_own_kind_only(book):
    book.write("pyproject.toml", '[tool.claimbook.kinds.EXP]\nretired_statuses = ["Failed"]')
    book.write_entry("EXP-001", "status: failed")
    book.write_entry("CASE-001", "status: Failed\nrests_on: EXP-1")
    book.write_entry("CASE-002", "rests_on: CASE-1")
    assert get_risk_causes(book) == {"CASE-001": "failed", "CASE-002": "failed"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("titel = 'x'", "`titel` is not a setting"),
        ("title = 3", "got `int` - at `title`"),
        ("decimal_separator = ';'", "decimal_separator"),
        ("kinds.exp.is_claim = true", "got 'exp'"),
        ("kinds.EXP.folder = 'x'", "`kinds.EXP.folder` is not a setting"),
        ("kinds.EXP.directory = '../x'", "must lie under record/"),
    ],
)
def test_an_invalid_setting_is_named(book, text, expected):
    book.write("pyproject.toml", f"[tool.claimbook]\n{text}")
    with pytest.raises(SettingsError, match=expected):
        book.record.lint()
