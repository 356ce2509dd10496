import json

import pytest

from record_files import format_entry, read_snapshot, write_record_file


def get_keys(record, **selection):
    """Return the exported citation key of each paper, by the last word of its title."""
    items = json.loads(record.export("csl-json", notify=print, **selection))
    return {item["title"].split()[-1]: item["id"] for item in items}


def write_paper(record, number, word, front_matter=""):
    content = f"---\ntitle: Steps in {word}\nauthors: [Ana Ito]\nyear: 2019\n{front_matter}---\n"
    write_record_file(record, f"record/LIT-{number:03d}.md", content)


def test_keys_are_unique_and_declared_keys_have_priority(record):
    write_paper(record, 1, "a")
    write_paper(record, 2, "b", "citekey: ito2019steps\n")
    write_paper(record, 3, "c", "citekey: Ito2019steps\n")
    assert get_keys(record) == {"a": "ito2019steps-2", "b": "ito2019steps", "c": "Ito2019steps-3"}


def test_a_new_paper_does_not_take_a_key_that_was_never_recorded(record):
    write_paper(record, 1, "a")
    write_paper(record, 2, "b")
    record.add_paper("Steps in c", authors=["Ana Ito"], year=2019)
    (result,) = record.import_bibliography("@misc{ito2019steps, title={Steps in d}}")
    assert "its key is ito2019steps-4" in result.remarks[0]
    assert list(get_keys(record).values()) == ["ito2019steps", "ito2019steps-2", "ito2019steps-3", "ito2019steps-4"]


def test_a_filter_does_not_change_a_key(record):
    write_paper(record, 1, "a", "draft: true\n")
    write_paper(record, 2, "b", "tags: [t]\n")
    assert get_keys(record, tag="t") == {"b": "ito2019steps-2"}


def test_an_exported_key_survives_edits_renames_and_deletions(record):
    for number, word in (2, "a"), (3, "b"), (4, "c"):
        write_paper(record, number, word)
    expected = get_keys(record)
    record.set("LIT-3", "year", "2020")
    record.rename("LIT-4", "LIT-9")
    record.set("LIT-9", "title", "Leaps in c")
    write_paper(record, 1, "d", "citekey: ito2019steps-2\n")
    assert get_keys(record) == expected | {"d": "ito2019steps-2-2"}
    (record.root / "record/LIT-002.md").unlink()
    record.add_paper("Steps in e", authors=["Ana Ito"], year=2019)
    keys = get_keys(record)
    assert (keys["b"], keys["c"]) == (expected["b"], expected["c"])
    assert keys["e"] not in expected.values()


def test_a_deleted_paper_gets_its_key_back(record):
    record.import_bibliography("@misc{k, title={One}}")
    get_keys(record)
    (record.root / "record/literature.d/LIT-001.md").unlink()
    record.import_bibliography("@misc{k, title={Two}}\n@misc{k, title={One}}")
    assert get_keys(record) == {"Two": "k-2", "One": "k"}


def test_keys_follow_papers_that_a_merge_renumbered(record):
    write_paper(record, 1, "a")
    write_paper(record, 2, "b")
    write_record_file(record, "record/citekeys.tsv", "ours\tLIT-001\tSteps in a\r\ntheirs\tLIT-001\tSteps in b\r\n")
    assert get_keys(record) == {"a": "ours", "b": "theirs"}


def test_the_author_can_change_a_key(record):
    write_paper(record, 1, "a")
    for key in "mine", "ito2019steps":
        get_keys(record)
        record.set("LIT-1", "citekey", key)
        assert get_keys(record) == {"a": key}


def test_export_changes_no_entry_and_is_idempotent(record):
    write_paper(record, 1, "a")
    before = read_snapshot(record.root)
    get_keys(record)
    after = read_snapshot(record.root)
    get_keys(record)
    assert read_snapshot(record.root) == after
    assert after.keys() - before.keys() == {"record/citekeys.tsv"} and before.items() < after.items()


def test_an_invalid_key_file_is_reported_with_its_line(cli, record):
    write_record_file(record, "record/citekeys.tsv", "# Header\nkey\n")
    result = cli("export", "--format", "bibtex")
    assert (result.code, "record/citekeys.tsv:2:" in result.err) == (1, True)


@pytest.mark.parametrize("format_name", ["bibtex", "csl-json"])
@pytest.mark.parametrize(
    "source",
    [
        "@book{k, title={T}, pagetotal={350}, note={secret}, annote={secret}, file={:secret.pdf:PDF}, own={secret}}",
        "@book{k, title={T}, pagetotal={350}, url={file:///home/a/secret.pdf}, howpublished={/home/a/secret.pdf}}",
        "TY  - BOOK\nTI  - T\nSP  - 350\nN1  - secret\nL1  - secret.pdf\nRN  - secret\nUR  - C:\\secret.pdf\nER  -",
        '{"title": "T", "number-of-pages": 350, "note": "secret", "annote": "secret", "custom": {"a": "secret"}}',
    ],
)
def test_notes_and_paths_are_exported_only_on_request(cli, record, source, format_name):
    record.import_bibliography(source)
    default, complete = (cli("export", "--format", format_name, *options).out for options in ((), ("--private",)))
    assert ("350" in default, "secret" in default) == (True, False)
    assert complete.count("secret") == source.count("secret")


@pytest.mark.parametrize("format_name", ["bibtex", "csl-json", "json", "csv", "markdown"])
def test_private_entries_are_exported_only_on_request(cli, record, format_name):
    write_paper(record, 1, "secret", "private: true\n")
    write_record_file(record, "record/CLAIM-1.md", format_entry("status: Draft\n").replace("A title", "A secret"))
    result = cli("export", "--format", format_name)
    assert ("secret" in result.out, "Omitted 1 private" in result.err) == (False, True)
    assert "secret" in cli("export", "--format", format_name, "--private").out
