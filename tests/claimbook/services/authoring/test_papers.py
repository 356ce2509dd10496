import csv
import io
import json
from pathlib import Path

import pytest
import yaml

from claimbook import Record
from lookup_server import ATOM, CSL, reserve_closed_port, serve_responses
from record_files import format_entry, read_record_file, read_snapshot, write_record_file

SAMPLES = Path(__file__).parents[2] / "bibliography" / "samples"
LIBRARY = SAMPLES / "library.bib"


def get_outcomes(result):
    return [(item["line"], item["outcome"], item["id"]) for item in json.loads(result.out)]


def test_every_item_has_an_outcome(cli, tmp_path):
    source = tmp_path / "mixed.bib"
    source.write_bytes(
        b"\xef\xbb\xbf@misc{a, title={One}, doi={10.5555/a}}\r\n@misc{b, title={Open\r\n"
        b"@misc{c, title={Uno}, doi={10.5555/A}}\r\n@misc{d, title={Two}}\r\n"
    )
    result = cli("import", source, "--json")
    assert get_outcomes(result) == [
        (1, "added", "LIT-001"),
        (2, "skipped", None),
        (3, "present", "LIT-001"),
        (4, "added", "LIT-002"),
    ]
    assert result.code == 1
    assert f"{source}:2: error: skipped b: the field title is never closed" in result.err


def test_a_dry_run_tells_what_will_happen_and_writes_nothing(cli, record):
    before = read_snapshot(record.root)
    preview = cli("import", LIBRARY, "--dry-run", "--json")
    assert read_snapshot(record.root) == before
    assert preview.out == cli("import", LIBRARY, "--json").out
    assert len(record.entries()) == 4
    assert record.lint() == []


def test_importing_again_keeps_ids_and_edits(cli, record):
    cli("import", LIBRARY)
    record.set("LIT-2", "title", "A better title")
    record.add_note("LIT-1", "Mine.")
    record.rename("LIT-3", "LIT-30")
    before = read_snapshot(record.root)
    result = cli("import", LIBRARY)
    assert (result.code, read_snapshot(record.root)) == (0, before)
    assert result.out.endswith("0 added, 4 already present, 0 skipped.\n")


def test_a_work_is_known_in_another_format_and_in_an_older_entry(cli, record):
    write_record_file(
        record,
        "record/papers/LIT-7.md",
        "---\ntitle: STEPS OF A CHAIN.\nfirst_author: Okafor\npublished: 2014-01-01\n---\n",
    )
    assert get_outcomes(cli("import", SAMPLES / "library.ris", "--json")) == [
        (3, "added", "LIT-008"),
        (20, "present", "LIT-007"),
    ]
    assert [outcome[1:] for outcome in get_outcomes(cli("import", SAMPLES / "library.json", "--json"))] == [
        ("present", "LIT-008"),
        ("present", "LIT-007"),
    ]
    assert record.show("LIT-8").path == "record/papers/LIT-008.md"


def test_imported_values_stay_text_for_any_yaml_reader(record):
    record.import_bibliography("@misc{k, title={No}, eprint={1412.6980}, volume={010}, status={x}, number={1e3}}")
    front = yaml.safe_load(read_record_file(record, "record/literature.d/LIT-001.md").split("---")[1])
    assert front.items() >= {"title": "No", "arxiv": "1412.6980", "volume": "010", "status": "Active"}.items()


@pytest.mark.parametrize(
    ("content", "message"), [("@misc{k,\ntitle={Café}}".encode("latin-1"), ":2: this is not UTF-8"), (b"", "is empty")]
)
def test_a_file_that_cannot_be_read_is_named(cli, tmp_path, content, message):
    (tmp_path / "old.bib").write_bytes(content)
    result = cli("import", tmp_path / "old.bib")
    assert (result.code, "old.bib" in result.err, message in result.err) == (1, True, True)


@pytest.mark.parametrize("name", ["bibtex", "csl-json"])
def test_export_and_import_again_loses_nothing(cli, record, tmp_path, name):
    cli("import", LIBRARY)
    other = Record.init(tmp_path / "other")
    other.import_bibliography(cli("export", "--format", name, "--private").out)
    other.export(name)
    assert read_snapshot(other.root) == read_snapshot(record.root)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_selects_the_encoding(cli, record, tmp_path, encoding):
    (tmp_path / "a.ris").write_bytes("\ufeffTY  - JOUR\r\nTI  - Über\r\nER  - \r\n".encode(encoding))
    assert cli("import", tmp_path / "a.ris").code == 0
    assert record.show("LIT-1").title == "Über"


def test_another_title_under_the_same_doi_is_reported(record):
    results = record.import_bibliography("@misc{a,title={One},doi={10.5555/a}}@misc{b,title={Uno},doi={10.5555/a}}")
    assert (results[1].outcome, "another title" in results[1].remarks[0]) == ("present", True)


def test_a_retraction_reaches_a_present_paper_and_puts_its_dependents_at_risk(record):
    item = "PMID- 7\nTI  - Steps.\nLID - 10.5555/a [doi]\n"
    record.import_bibliography(item)
    write_record_file(record, "record/THEORY-1.md", format_entry("rests_on: LIT-001\n"))
    retracted_item = item + "RIN - J Invented Stud. 2021 Mar 4;1(2):3. PMID: 8\n"
    record.import_bibliography(retracted_item, dry_run=True)
    assert record.entries(at_risk=True) == []
    record.import_bibliography(retracted_item)
    assert record.show("LIT-1").fields["retracted"] == "2021-03-04"
    assert [view.id for view in record.entries(at_risk=True)] == ["THEORY-001"]
    record.set("LIT-1", "retracted", "false")
    record.import_bibliography(retracted_item)
    assert record.entries(at_risk=True) == []


def test_claims_are_exported_as_text(cli, record):
    write_record_file(record, "record/NOTE-1.md", format_entry())
    record.add_claim("=SUM(A1), p(x|y) <b>", to="NOTE-1", strength="-", support='"§3" `<i>`')
    header, row = csv.reader(io.StringIO(cli("export", "--format", "csv").out))
    assert row[:5] == ["NOTE-001#C1", "'=SUM(A1), p(x|y) <b>", "'-", '"§3" `<i>`', "unchecked"]
    assert header[:5] == ["id", "claim", "strength", "support", "verdict"]
    assert r'| =SUM(A1), p(x\|y) &lt;b> | - | "§3" `<i>` |' in cli("export", "--format", "markdown").out
    assert cli("export", "--format", "json").out == cli("claims", "--json").out
    assert cli("export", "--format", "xls").code == 2


@pytest.fixture
def set_service_url(record, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda url: write_record_file(
        record, "pyproject.toml", f'[tool.claimbook]\ndoi_url = "{url}"\narxiv_url = "{url}/q"\n'
    )


def test_a_fetched_paper_is_added_once(cli, record, set_service_url):
    with serve_responses((200, CSL), (200, ATOM), (200, CSL)) as (address, requests):
        set_service_url(address)
        assert cli("add", "paper", "--doi", "https://doi.org/10.5555/ab").out == "LIT-001\n"
        assert cli("add", "paper", "--arxiv", "arxiv.org/abs/1412.6980v2", "--title", "Mine").out == "LIT-002\n"
        again = cli("add", "paper", "--doi", "10.5555/AB")
    assert (again.out, len(requests)) == ("LIT-001\n", 3)
    assert "nothing was added" in again.err
    assert record.show("LIT-1").fields["authors"] == ["Jörg Müller", "The Tea Consortium"]
    assert record.show("LIT-2").fields.items() >= {"title": "Mine", "arxiv": "1412.6980", "year": "2014"}.items()


def test_a_paper_that_is_present_gets_a_later_retraction(cli, record, set_service_url):
    retracted = json.dumps(json.loads(CSL) | {"title": "Another title", "updated-by": [{"type": "retraction"}]})
    with serve_responses((200, CSL), (404, ""), (200, retracted), (200, retracted)) as (address, _):
        set_service_url(address)
        record.link(record.add_case("A use"), "rests_on", record.add_paper(doi="10.5555/ab"))
        failed = cli("add", "paper", "--doi", "10.5555/ab")
        assert (failed.code, failed.out) == (0, "LIT-001\n") and "not checked for a retraction" in failed.err
        assert "it is retracted" in cli("add", "paper", "--doi", "10.5555/ab").err
        assert [entry.id for entry in record.entries(at_risk=True)] == ["CASE-001"]
        assert record.show("LIT-1").fields["title"] == "Buffets for Bayesians"
        cli("set", "LIT-1", "retracted", "false")
        assert "it is retracted" not in cli("add", "paper", "--doi", "10.5555/ab").err
    assert record.entries(at_risk=True) == []


def test_given_metadata_is_used_when_offline(cli, record, set_service_url):
    with reserve_closed_port() as address:
        set_service_url(address)
        refused = cli("add", "paper", "--doi", "10.5555/a")
        manual = cli("add", "paper", "--doi", "10.5555/a", "--title", "By hand")
    assert (refused.code, refused.out, "offline" in refused.err, "--title" in refused.err) == (1, "", True, True)
    assert (manual.code, manual.out, "offline" in manual.err) == (0, "LIT-001\n", True)
    assert record.show("LIT-1").fields["doi"] == "10.5555/a"


def test_import_and_complete_metadata_send_no_request(cli, set_service_url):
    with serve_responses() as (address, requests):
        set_service_url(address)
        cli("import", LIBRARY)
        assert cli("add", "paper", "--doi", "10.5555/z", "--title", "T", "--author", "A", "--year", 2001).code == 0
        assert cli("add", "paper", "--doi", "not one").code == cli("add", "paper").code == 2
    assert requests == []


def test_a_title_alone_does_not_make_two_papers_one(record):
    messages = []
    assert [record.add_paper("Notes") for _ in range(2)] == ["LIT-001", "LIT-002"]
    again = [record.add_paper(title, authors=["A. Bee"], year=2001, notify=messages.append) for title in ("Él", "EL.")]
    assert (again, len(messages)) == (["LIT-003", "LIT-003"], 1)
