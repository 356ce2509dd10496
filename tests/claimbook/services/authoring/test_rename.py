import pytest

from claimbook.errors import ClaimbookError, UsageError
from record_files import PASSING, format_entry, read_record_file, read_snapshot, write_record_file
from scratch import TABLE

NOTE, CASE = "record/notes.d/NOTE-002.md", "record/cases.d/CASE-001.md"
REFERENCES = format_entry(
    "rests_on: [{any}#C1, CASE-9]  # why\naccepts: {{{id}#C1: partial}}\nsummary: é, see {short}.\ntags: [NOTE-2]\n",
    "See {id}, [[{any}]], {short}#C1 and [{id}](../notes.d/{id}.md#c1). <!-- {short} -->\n\n"
    "Not NOTE-20, NOTE-2.1, ANTH-NOTE-2, note-2, `NOTE-2`, ![a](img/NOTE-002.png), NOTE-002.pdf\n"
    "or [this](https://example.org/NOTE-002.md), https://example.org/NOTE-2.\n\n```\nNOTE-2\n```\n\n"
    "[ref]: ../notes.d/{id}.md\n",
)
CHECK = PASSING.format('"{any}#C1"') + "\n\nNOTE = 3\nONE = NOTE-2  # from {short}\n"
OLD = {"id": "NOTE-002", "short": "NOTE-2", "any": "note-2"}
NEW = dict.fromkeys(OLD, "NOTE-007")


@pytest.fixture(autouse=True)
def write_note(record):
    write_record_file(
        record,
        NOTE,
        format_entry("number: 2\n", f"# NOTE-002: A title\n\n{TABLE}| C1 | As NOTE-2#C2 says | | |\n| C2 | B | | |\n"),
    )


@pytest.mark.parametrize(("bom", "ending"), [("", "\n"), ("\ufeff", "\r\n")])
def test_every_reference_is_rewritten_and_nothing_else(record, bom, ending):
    for path, template in (CASE, REFERENCES), ("checks/a.py", CHECK):
        write_record_file(record, path, bom + template.format(**OLD).replace("\n", ending))
    assert record.rename("note-2", "note-7").rewritten == [CASE, "checks/a.py"]
    for path, template in (CASE, REFERENCES), ("checks/a.py", CHECK):
        assert read_record_file(record, path) == bom + template.format(**NEW).replace("\n", ending)
    assert not (record.root / NOTE).exists()
    assert read_record_file(record, "record/notes.d/NOTE-007.md").startswith(
        format_entry("number: '7'\nformerly: [NOTE-002]\n", "# NOTE-007:")
    )
    assert record.show("NOTE-2").id == "NOTE-007"


def test_confirmations_follow_but_a_rewording_is_not_confirmed(record):
    write_record_file(record, "record/THEORY-1.md", format_entry("statement: NOTE-2 is right\n"))
    write_record_file(record, "record/THEORY-2.md", format_entry("statement: NOTE-2 is right\n"))
    write_record_file(record, "checks/a.py", PASSING.format('"NOTE-2#C1", "NOTE-2#C2", "THEORY-1", "THEORY-2"'))
    record.verify()
    record.set("THEORY-2", "statement", "NOTE-2 is wrong")
    record.rename("NOTE-2", "NOTE-7")
    verdicts = {claim.id: claim.verdict for claim in record.verify().claims}
    assert verdicts == {"NOTE-007#C1": "holds", "NOTE-007#C2": "holds", "THEORY-001": "holds", "THEORY-002": "stale"}
    assert [line.split()[0] for line in read_record_file(record, "record/confirmed.tsv").splitlines()] == list(verdicts)


def test_another_kind_moves_to_its_directory_with_links_both_ways(record):
    write_record_file(record, "record/claims.d/plot.svg", "")
    write_record_file(
        record, "record/claims.d/CLAIM-1.md", format_entry(body="![a](plot.svg) [b](CLAIM-2.md) [me](CLAIM-1.md)\n")
    )
    write_record_file(record, "record/claims.d/CLAIM-2.md", format_entry(body="[a](CLAIM-1.md)\n"))
    path = record.rename("CLAIM-1", "THEORY-1").path
    assert read_record_file(record, path).endswith(
        "![a](../claims.d/plot.svg) [b](../claims.d/CLAIM-2.md) [me](THEORY-001.md)\n"
    )
    assert read_record_file(record, "record/claims.d/CLAIM-2.md").endswith("[a](../theory.d/THEORY-001.md)\n")


def test_a_former_id_is_never_allocated_but_can_be_restored(record):
    record.rename("NOTE-2", "NOTE-1")
    assert record.add_reading(record.add_paper("P")) == "NOTE-003"
    with pytest.raises(UsageError, match="NOTE-002 is taken"):
        record.rename("NOTE-3", "NOTE-2")
    record.rename("NOTE-1", "NOTE-2")
    assert record.show("NOTE-1").fields["formerly"] == ["NOTE-001"]


@pytest.mark.parametrize("new", ["NOTE-2", "CASE-1", "NOTE-3#C1", "../x"])
def test_an_invalid_new_id_changes_nothing(cli, record, new):
    write_record_file(record, CASE, format_entry())
    before = read_snapshot(record.root)
    assert (cli("rename", "NOTE-2", new).code, read_snapshot(record.root)) == (2, before)


def test_a_file_that_cannot_be_rewritten_stops_it_before_any_change(record):
    write_record_file(record, CASE, format_entry(body="NOTE-2, café").encode("latin-1"))
    before = read_snapshot(record.root)
    with pytest.raises(ClaimbookError, match=f"{CASE}:4: this is not UTF-8"):
        record.rename("NOTE-2", "NOTE-7")
    assert read_snapshot(record.root) == before


@pytest.mark.parametrize("path", [NOTE, "record/notes.d/NOTE-2.md"])
def test_two_files_with_one_id_are_separated_without_rewriting(cli, record, path):
    write_record_file(record, "record/notes.d/NOTE-2.md", format_entry())
    write_record_file(record, CASE, format_entry("rests_on: NOTE-2\n"))
    assert all(name in cli("lint").out for name in (NOTE, "record/notes.d/NOTE-2.md"))
    assert "by its path" in cli("rename", "NOTE-2", "NOTE-3").err
    result = cli("rename", path, "NOTE-3")
    assert f"{CASE}:3: names NOTE-002" in result.out
    assert read_record_file(record, CASE) == format_entry("rests_on: NOTE-2\n")
    assert "formerly" not in record.show("NOTE-3").fields
    assert cli("lint").code == 0
    assert cli("rename", path, "NOTE-4").code == 2
