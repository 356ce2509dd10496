"""A record's own kinds, from its settings or from luria.yaml, and the problems that need several files."""

import pytest

SETTINGS = """
[tool.claimbook]
dependency_fields = ["uses"]

[tool.claimbook.kinds.EXP]
statuses = ["Planned", "Done", "Failed"]
retired_statuses = ["Failed"]
required = ["title", "paper"]
links = { paper = ["LIT"] }
is_claim = true

[tool.claimbook.kinds.THEORY]
is_claim = false
"""
LURIA_CONFIG = """
vocabularies:
  states: {Proposed: {}, Active: {}, Superseded: {}}
  sizes: {terms: {small: {}, large: {}, huge: {}}}
journals:
  lab: {dir: record/lab.d}
schemes:
  ADR:
    dir: record/other
    successor: superseded_by
    fields:
      status: {vocabulary: states}
      size: {vocabulary: sizes, many: true, groups: {scale: {tags: [small, large], require: at-most-one}}}
      doi: {unique: true}
      year: {derive: "{date}"}
    field_groups:
      origin: {fields: [url, isbn], require: at-most-one}
    references:
      paper: {scheme: [LIT, CASE]}
      extends: {scheme: ADR, required: false, converse: extended_by}
      superseded_by:
        {scheme: ADR, required: false, required_when: {status: [Superseded]}, forbidden_when: {status: [Active]}}
"""
VALID = "status: Active\npaper: LIT-1\n"


def list_problems(book):
    return [(problem.severity, problem.message) for problem in book.record.lint()]


@pytest.fixture
def own_book(book):
    book.write("pyproject.toml", SETTINGS)
    book.write_entry("LIT-001")
    return book


@pytest.fixture
def luria_book(book):
    book.write("luria.yaml", LURIA_CONFIG)
    book.write("record/other/_template.md", "---\nsummary: Say what was decided.\n---\n")
    book.write_entry("LIT-001")
    book.write_entry("ADR-001", f"{VALID}doi: 10.1/a\nsize: [small, huge]\nnumber: 1", "# ADR-001: About *adr-001*\n")
    book.write_entry("ADR-003", "status: Superseded\npaper: LIT-1\nsuperseded_by: ADR-1\ndoi: 10.1/a")
    return book


def test_settings_decide_which_kinds_are_claims(own_book):
    own_book.write_entry("EXP-001", "paper: LIT-1\nstatus: done")
    own_book.write_entry("THEORY-001")
    assert (own_book.get_verdicts(), own_book.list_problems()) == ({"EXP-001": "unchecked"}, [])


@pytest.mark.parametrize(
    ("front_matter", "expected"),
    [
        ("paper:", "`paper` is required in EXP entries. Add it."),
        ("paper: LIT-1\nstatus: Dnoe", "`status` must be one of Planned, Done, Failed, got `Dnoe`."),
        ("paper: EXP-1", "`paper` must name LIT entries, got `EXP-1`."),
        ("paper: Lee 2020", "`paper` must name LIT entries, got `Lee 2020`."),
        ("paper: LIT-1\nuses: LIT1", "`uses` holds `LIT1`, which is not an id. List ids alone, such as NOTE-002#C2."),
    ],
)
def test_a_violation_of_a_kinds_settings_is_an_error(own_book, front_matter, expected):
    own_book.write_entry("EXP-001", front_matter)
    assert list_problems(own_book) == [("error", expected)]


@pytest.mark.parametrize("status", ["Superseded — by LIT-1", "superseded by [LIT-1](LIT-001.md)", "Failed: too slow"])
def test_a_status_with_a_note_still_retires_the_entry(own_book, status):
    own_book.write_entry("CASE-001" if "by" in status else "EXP-001", f"paper: LIT-1\nstatus: '{status}'")
    target, cause = ("CASE-001", "superseded") if "by" in status else ("EXP-001", "failed")
    own_book.write_entry("CLAIM-001", f"uses: {target}")
    own_book.write_entry("CLAIM-002", f"uses: {target}\naccepts: {{{target}: {cause}}}")
    assert own_book.record.sql("SELECT entry, cause FROM risks").rows == [("CLAIM-001", cause)]
    successors = own_book.record.sql("SELECT target FROM links WHERE field = 'superseded_by'").rows
    assert (successors, own_book.list_problems()) == ([("LIT-001",)] if "by" in status else [], [])


@pytest.mark.parametrize(
    ("front_matter", "body", "severity", "cause"),
    [
        ("paper: LIT-1", "", "error", "`status` is required"),
        ("status: Active", "", "error", "`paper` is required"),
        ("status: Accepted\npaper: LIT-1", "", "error", "one of Active, Proposed, Superseded"),
        ("status: Active\npaper: [LIT-1, LIT-001]", "", "error", "must have one value"),
        ("status: Superseded\npaper: LIT-1", "", "error", "`superseded_by` is required when `status` is Superseded"),
        ("status: Superseded — by ADR-1\npaper: LIT-1", "", "warning", "`status` has a note"),
        (VALID + "superseded_by: ADR-1", "", "error", "not allowed when `status` is Active"),
        (VALID + "extends: ADR-9", "", "error", "ADR-009, which is not in the record"),
        (VALID + "extends: ADR-1", "", "warning", "whose `extended_by` does not name ADR-002"),
        (VALID + "size: tiny", "", "error", "one of small, large, huge, got `tiny`"),
        (VALID + "size: [small, large]", "", "error", "at most one of small, large"),
        (VALID + "url: a\nisbn: b", "", "error", "at most one of url, isbn"),
        (VALID + "doi: 10.1/A", "", "error", "ADR-001 also has"),
        (VALID + "year: 2020", "", "error", "derived"),
        (VALID + "number: 7", "", "error", "`number` is `7`"),
        (VALID + "version: 2", "", "error", "no `history`"),
        (VALID + "version: 2\nhistory:\n- version: 1", "", "error", "last item of `history`"),
        (VALID + "summary: Say what was decided.", "", "error", "text of _template.md"),
        (VALID, "# ADR-002: Another title", "error", "first heading differ"),
        (VALID, "See ADR-1.", "warning", "expects ADR-001 to be a Markdown link"),
        (VALID, "See [[ADR-1]].", "warning", "to be a Markdown link"),
        (VALID, "[Old](ADR-003.md)", "warning", "ADR-003, which is Superseded"),
    ],
)
def test_what_luria_reports_is_reported(luria_book, front_matter, body, severity, cause):
    luria_book.write_entry("ADR-002", front_matter, body)
    ((actual_severity, message),) = list_problems(luria_book)
    assert actual_severity == severity and cause in message


def test_a_valid_luria_record_has_no_problem(luria_book):
    luria_book.write_entry("ADR-002", VALID, "<!-- inactive-ok: ADR-3 — history -->\n[Old](ADR-003.md)")
    assert luria_book.list_problems() == []


def test_journal_entries_are_read_searched_and_checked(luria_book):
    path = "record/lab.d/2026/08/03/211926.md"
    luria_book.write(path, "---\ntitle: A leak\ncreated: '2026-08-03T21:19:26'\n---\nThe kettle broke ADR-1.\n")
    assert [hit.id for hit in luria_book.record.search("kettle")] == ["LAB-20260803211926"]
    assert luria_book.record.sql("SELECT date FROM entries WHERE kind = 'LAB'").rows == [("2026-08-03",)]
    assert luria_book.list_problems() == []
    luria_book.write(path, "---\ncreated: '2026-08-04T21:19:26'\n---\n")
    luria_book.write("record/lab.d/2026-08-05.md", "Misfiled.")
    assert [problem.severity for problem in luria_book.record.lint()].count("error") == 2
    assert any("not read as an entry" in problem for problem in luria_book.list_problems())


def test_a_missing_image_is_reported_until_the_file_exists(book):
    book.write_entry("CASE-001", body="![Trace](trace.png)")
    assert book.list_problems()[0].startswith(
        "record/cases.d/CASE-001.md:4: warning: the image `record/cases.d/trace.png`"
    )
    book.write("record/cases.d/trace.png", b"image")
    assert book.list_problems() == []


def test_a_warning_names_no_directory_outside_the_record(book):
    book.write_entry("CASE-001", body="[a](/home/ann/a.pdf) [b](../../../ann/b.pdf) [c](~ann/c.pdf)")
    assert len(book.list_problems()) == 3 and "ann" not in str(book.list_problems())


def test_an_anchor_in_another_entry_is_checked_when_that_entry_changes(book):
    book.write_entry("CASE-001", body="[a](CASE-009.md#set-up)")
    book.write_entry("CASE-002", "formerly: CASE-9", "## Set-up")
    assert book.list_problems() == []
    book.write_entry("CASE-002", "formerly: CASE-9", "## Method")
    assert "`#set-up`, which is not a heading of CASE-002" in book.list_problems()[0]


def test_a_citation_key_resolves_to_its_paper(book):
    book.write_entry("CASE-001", body="[@Lee2020, p. 3]")
    assert "`@lee2020`, which is not the `citekey` of any paper" in book.list_problems()[0]
    book.write_entry("LIT-004", "citekey: lee2020")
    assert (book.record.sql("SELECT target FROM links").rows, book.list_problems()) == ([("LIT-004",)], [])


@pytest.mark.parametrize("query", ["贝叶斯", "流量 方法", "MCMC", "ベイズ", "推定*", "笔记"])
def test_search_finds_a_word_inside_a_chinese_or_japanese_sentence(book, query):
    book.write_entry("CASE-001", body="叶贝斯。")
    book.write("record/CASE-002.md", "---\ntitle: 河流笔记\n---\n使用贝叶斯方法和MCMC估计流量。これはベイズ推定です。")
    assert [(hit.title, hit.snippet[:7]) for hit in book.record.search(query)] == [("河流笔记", "使用贝叶斯方法")]
    (book.root / "record/CASE-002.md").unlink()
    assert book.record.search(query) == []
