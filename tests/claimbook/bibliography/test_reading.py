from pathlib import Path

import pytest

from claimbook.bibliography.dates import parse_partial_date
from claimbook.bibliography.formats import read_bibliography
from claimbook.bibliography.latex import to_text
from claimbook.bibliography.names import Name, format_display_name, parse_name, serialize_name
from claimbook.bibliography.reference import read_reference
from claimbook.errors import FormatError

SAMPLES = Path(__file__).parent / "samples"
VALID_ITEM = "@misc{good, title = {Good}}\n"


def read_sample(name):
    return read_bibliography((SAMPLES / name).read_text(encoding="utf-8"))


def read_single_reference(text):
    (item,) = read_bibliography(text)
    return item.reference


def test_bibtex_accents_strings_names_and_months():
    assert read_sample("library.bib")[0].reference == {
        "title": "Buffets for Bayesians: 50% more α-stable dishes & $O(n^2)$ tables",
        "authors": ["Jörg Müller", "Ludwig van der Waal", "World Tea Organization", "María Peña Jr."],
        "year": "2011",
        "published": "2011-04",
        "type": "article-journal",
        "venue": "Journal of Invented Studies, Series B",
        "volume": "12",
        "pages": "1185-1224",
        "doi": "10.5555/ab_cd",
        "url": "https://example.org/~m/a_b?x=1%20y--z",
        "citekey": "muller_buffets_2011",
        "tags": ["priors", "latent features"],
        "bib_protected": ["Bayesians"],
        "bib_file": r"Full Text:C\:\\papers\\a.pdf:application/pdf",
    }


def test_crossref_gives_the_venue_and_date_but_not_the_doi():
    assert read_sample("library.bib")[1].reference == {
        "title": 'A "quoted" Erdős walk',
        "authors": ["García López, Ana", "et al."],
        "editors": ["Åse Østby"],
        "year": "2019",
        "published": "2019-06-09",
        "type": "paper-conference",
        "venue": "Proceedings of the Invented Workshop",
        "citekey": "child",
    }


@pytest.mark.parametrize(
    ("name", "lines"), [("library.bib", [6, 20, 28, 35]), ("library.ris", [3, 20]), ("library.json", [2, 16])]
)
def test_items_have_their_lines_with_any_line_ending(name, lines):
    items = read_sample(name)
    assert [item.line for item in items] == lines
    assert read_bibliography((SAMPLES / name).read_text(encoding="utf-8").replace("\n", "\r\n")) == items


@pytest.mark.parametrize(
    "fields",
    [
        "journal={arXiv preprint arXiv:1412.6980}",
        "eprint={1412.6980v9}, archivePrefix={arXiv}",
        "journal={CoRR}, volume={abs/1412.6980}",
        "url={https://arxiv.org/pdf/1412.6980v2.pdf}",
        "doi={10.48550/arXiv.1412.6980}",
    ],
)
def test_an_arxiv_id_is_found_wherever_tools_put_it(fields):
    assert read_single_reference(f"@article{{k, title={{T}}, {fields}}}")["arxiv"] == "1412.6980"


@pytest.mark.parametrize(
    ("invalid", "reason"),
    [
        ("@article{bad, title = {Open {brace},\n year = 2001\n}\n", "never closed"),
        ('@article{bad, title = "Open quote,\n}\n', "title is never closed"),
        ("@article{bad, title = {Shut}},\n year = 2001}\n", "a brace too many"),
        ("@article{bad, title {No sign}}\n", "name = {value}"),
        ("@article bad, title = {No brace}}\n", "not followed by {"),
        ("@article{bad, year = 2001}\n", "no title"),
        ("@string{bad = {open}\n", "never closed"),
    ],
)
def test_an_invalid_bibtex_item_does_not_affect_others(invalid, reason):
    first, bad, last = read_bibliography(VALID_ITEM + invalid + VALID_ITEM)
    assert first.reference == last.reference == {"title": "Good", "citekey": "good"}
    assert (bad.line, bad.reference) == (2, {})
    assert reason in bad.error


@pytest.mark.parametrize(
    "text",
    [
        "@article{\n   title = {T},\n   year = {2001}\n}",
        "@ARTICLE (k, TITLE = {T}, YEAR = 2001)",
        "@article{k, title = {T} year = {2001},, note = ,}",
        "%@misc{old,\n% title = {Old}}\n@comment{\n@misc{older, title={Older}}\n}\n@misc{k, title={T}, year=2001}",
        "@xdata{shared, year = 2001} @misc{k, title = {T}, xdata = {shared}}",
        "Ask a@example.org (the owner).\n@misc{k, title = {T}, year = 2001}",
    ],
)
def test_nonstandard_bibtex_is_read(text):
    assert read_single_reference(text).items() >= {("title", "T"), ("year", "2001")}


def test_ambiguous_fields_give_warnings():
    (item,) = read_bibliography("@article{k, title={A}, title={B}, journal=jmlr, crossref={gone}}")
    assert (item.reference["title"], item.reference["venue"]) == ("A", "jmlr")
    assert all(word in remark for word, remark in zip(("twice", "jmlr", "gone"), item.remarks, strict=True))


def test_strings_that_double_are_refused_before_they_fill_memory():
    doubling = "@string{a = {xx}}\n" + "@string{a = a # a}\n" * 60
    *refused, good = read_bibliography(doubling + VALID_ITEM)
    assert "longer than 1,000,000" in refused[0].error
    assert good.reference["title"] == "Good"


def test_ris_tags_are_mapped():
    article, chapter = (item.reference for item in read_sample("library.ris"))
    assert article == {
        "title": "Buffets for Bayesians",
        "authors": ["Jörg Müller", "{Tea Tasters United}"],
        "year": "2011",
        "published": "2011-04-09",
        "type": "article-journal",
        "venue": "Journal of Invented Studies",
        "pages": "1185-1224",
        "doi": "10.5555/ab_cd",
        "tags": ["priors", "latent features"],
        "abstract": "A first line and a second.",
        "ris_db": "Somewhere",
    }
    assert (chapter["venue"], chapter["year"], chapter["isbn"]) == ("The Book of Chains", "2014", "978-0-00-000000-2")


def test_a_missing_ris_delimiter_does_not_affect_other_items():
    items = read_bibliography("TY  - JOUR\nTI  - A\nTY  - JOUR\nTI  - B\nER  -\nTI  - C\nER  -\nTY  - BOOK\nBT  - D")
    assert [(item.line, item.reference.get("title")) for item in items] == [(1, "A"), (3, "B"), (6, None), (8, "D")]
    assert "no ER" in items[0].remarks[0]


def test_csl_variables_are_mapped():
    article, preprint = (item.reference for item in read_sample("library.json"))
    assert article["title"] == "Buffets for Bayesians & friends"
    assert article["authors"] == ["Ludwig van der Waal", "{Deep Thought}"]
    assert (article["published"], article["volume"], article.get("citekey")) == ("2011-04", "12", None)
    assert (preprint["arxiv"], preprint["year"], preprint["citekey"]) == ("1412.6980", "2014", "okafor2014")


@pytest.mark.parametrize("separator", [",\n  ", ","])
@pytest.mark.parametrize("invalid", ['{"id": "b", "title": "B" "x": 1}', '{"id": "b", "title": "B"', "7", '{"id": []}'])
def test_an_invalid_csl_item_does_not_affect_others(invalid, separator):
    text = "[" + separator.join(['{"id": "a", "title": "A"}', invalid, '{"id": "c", "title": "C"}']) + "]"
    assert [item.reference.get("title") for item in read_bibliography(text)] == ["A", None, "C"]


@pytest.mark.parametrize(
    "text",
    [
        '```json\n[{"title": "T", "volume": 12.0, "issue": NaN}]\n```',
        '// exported\n{"title": "T", "volume": "12"}',
        '{"items": [{"title": ["T"], "volume": 12}]}',
        "TY\xa0\xa0- GEN\nTI  – T\nVL - 12\nER  -",
    ],
)
def test_pasted_json_and_ris_are_read(text):
    assert read_single_reference(text) == {"title": "T", "volume": "12"}


@pytest.mark.parametrize("field", ['"' + "word " * 9000 + '"', "[" + "null, " * 9000 + "1]"], ids=["text", "list"])
def test_a_long_csl_item_is_read_whole(field):
    items = read_bibliography(f'[{{"long": {field}, "title": "A"}}, {{"title": "B"}}]')
    assert [item.reference["title"] for item in items] == ["A", "B"]


def test_an_unknown_format_is_rejected():
    with pytest.raises(FormatError, match="not BibTeX, RIS or CSL-JSON"):
        read_bibliography("Title,Author\nA title,Okafor\n")


@pytest.mark.parametrize(
    ("latex", "text"),
    [
        (r"\c{C}a\u{g}lar {\v S}ediv\'y Stra\ss e \L{}ukasz", "Çağlar Šedivý Straße Łukasz"),
        (r"\emph{in vivo} and {\it in vitro}---``so''", "in vivo and in vitro—“so”"),
        (r"from \$5 to $6 and $7", "from $5 to $6 and $7"),
        (r"<i>E. coli</i> \&amp; $a<b$ &lt; c", "E. coli & $a<b$ < c"),
        (r"Nguy\~{\^e}n \'{\^{o}}", "Nguyễn ố"),
        (r"\mymacro{x} stays", r"\mymacro{x} stays"),
        (r"see \url{http://a.example/~b\_c}", "see http://a.example/~b_c"),
    ],
)
def test_latex_is_converted_to_text(latex, text):
    assert to_text(latex) == text


@pytest.mark.parametrize(
    ("text", "date"),
    [
        ("2011/4/9", "2011-04-09"),
        ("9th April 2011", "2011-04-09"),
        ("Apr. 9, 2011", "2011-04-09"),
        ("25.04.2011", "2011-04-25"),
        ("2011-04-09T10:00:00Z", "2011-04-09"),
        ("April 2011", "2011-04"),
        ("04/09/2011", ""),
        ("2011/2012", ""),
        ("Spring 2011", ""),
    ],
)
def test_only_unambiguous_dates_are_parsed(text, date):
    assert parse_partial_date(text) == date


@pytest.mark.parametrize(
    "name", [Name("Press", "William H."), Name("Council", "Ann"), Name("Brinch Hansen", "Per"), Name("Barnes, Noble")]
)
def test_a_name_keeps_its_parts(name):
    assert parse_name(serialize_name(name)) == name
    assert format_display_name(serialize_name(name)) == f"{name.given} {name.family}".strip()


def test_capitals_at_the_end_are_initials_or_a_family_name():
    assert [parse_name(text).family for text in ("Okafor TL", "Wei LI")] == ["Okafor", "LI"]


def test_an_older_record_s_keys_make_a_reference():
    fields = {"title": "T", "first_author": "Okafor", "published": "2014-01-01", "tags": "a", "keywords": ["b"]}
    assert read_reference(fields | {"status": "Active", "number": "7", "history": [{"version": "1"}]}) == {
        "title": "T",
        "authors": ["Okafor"],
        "year": "2014",
        "published": "2014-01-01",
        "tags": ["a", "b"],
    }
