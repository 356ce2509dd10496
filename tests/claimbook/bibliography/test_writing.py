import json
from pathlib import Path

import bibtexparser
import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimbook.bibliography.formats import format_bibtex, format_csl_json, read_bibliography
from claimbook.bibliography.names import Name, serialize_name
from claimbook.bibliography.reference import normalize_reference

SAMPLES = sorted((Path(__file__).parent / "samples").iterdir())
SPECIAL_TOKENS = [
    *"²₂α≥",
    "<sup>",
    *"\\{}$%&#_~^@\"'`<>,;=- \nAbé中",
    "--",
    " and ",
    "$x^2$",
    r"$\alpha$",
    "<i>",
    "&amp;",
    "http://a.b/",
    "@a{",
]

texts = st.lists(st.sampled_from(SPECIAL_TOKENS), max_size=10).map("".join)
words = st.sampled_from(["Ana", "van der Waal", "Ó Sé", "J.-P.", "Team", "d'Arc", "R&D", "X and Y", "李", "TL"])
names = st.builds(Name, words, words | st.just(""), st.sampled_from(["", "", "Jr."])).filter(
    lambda name: name.given or not name.suffix
)
references = st.fixed_dictionaries(
    {
        "title": texts.map("T{}".format),
        "citekey": st.just("key"),
        "type": st.sampled_from(["article-journal", "chapter", "thesis", "report", "article", "song"]),
    },
    optional={
        **dict.fromkeys(["venue", "publisher", "pages", "abstract", "genre", "bib_annote", "ris_db"], texts),
        "authors": st.lists(names.map(serialize_name), max_size=3),
        "tags": st.lists(texts, max_size=3),
        "year": st.sampled_from(["1999", "2011", "in press"]),
        "published": st.sampled_from(["2011-04", "2011-04-09", "2011/2012"]),
        "doi": st.just("10.5555/a_b<c>%"),
        "arxiv": st.sampled_from(["1412.6980", "math/0309136"]),
        "url": st.just("https://example.org/~a_b?c=1%20#d"),
    },
).map(normalize_reference)


def read_references(text):
    return [item.reference for item in read_bibliography(text)]


@pytest.mark.parametrize("write", [format_bibtex, format_csl_json])
@given(references)
def test_any_reference_round_trips(write, reference):
    assert read_references(write([reference])) == [reference]


@pytest.mark.parametrize("write", [format_bibtex, format_csl_json])
@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_samples_round_trip_through_each_format(write, path):
    before = [{"citekey": "key"} | reference for reference in read_references(path.read_text(encoding="utf-8"))]
    assert read_references(write(before)) == before


@given(references)
def test_another_parser_accepts_the_bibtex(reference):
    library = bibtexparser.parse_string(format_bibtex([reference]))
    assert (len(library.entries), library.failed_blocks) == (1, [])


def test_bibtex_is_what_latex_needs():
    reference = {"title": "On Bayes & 50% of $x^2$", "authors": ["Ludwig van der Waal", "R Core Team"]}
    reference |= {"citekey": "vanderwaal2011bayes", "bib_protected": ["Bayes"]}
    assert format_bibtex([reference | {"year": "2011", "published": "2011-04", "pages": "1-9"}]) == (
        "@misc{vanderwaal2011bayes,\n"
        "  author = {van der Waal, Ludwig and {R Core Team}},\n"
        "  title = {On {Bayes} \\& 50\\% of $x^2$},\n"
        "  pages = {1--9},\n"
        "  year = {2011},\n"
        "  month = apr,\n"
        "}\n"
    )


def test_an_ordinary_reference_needs_only_csl_s_own_variables():
    (item,) = json.loads(format_csl_json([{"title": "T", "authors": ["Ana Okafor"], "year": "2011", "citekey": "k"}]))
    assert item == {
        "id": "k",
        "citation-key": "k",
        "type": "document",
        "title": "T",
        "author": [{"family": "Okafor", "given": "Ana"}],
        "issued": {"date-parts": [[2011]]},
    }


def convert_to_bibtex(text):
    return format_bibtex([{"citekey": "k"} | reference for reference in read_references(text)])


def convert_to_csl(text):
    return json.loads(format_csl_json(read_references(text)))[0]


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Slow Chains for {Gaussian} Random Fields", None),
        ("Unprotected MCMC Stays So", None),
        ("{Whole Title Here}", None),
        ("{COVID}-19 and {de novo} {$O(n)$} Bounds", None),
        (r"On {M}arkov and {\"U}ber Chains", "On {Markov} and Über Chains"),
        (r"In \emph{Drosophila} Only", "In {Drosophila} Only"),
        (r"10\textsuperscript{6} Stars, $\alpha$ Decay", r"10\textsuperscript{6} Stars, \ensuremath{\alpha} Decay"),
        (r"The {$\Lambda$CDM} Model", r"The {{\ensuremath{\Lambda}CDM}} Model"),
    ],
)
def test_only_what_the_input_protected_is_braced(title, expected):
    assert f"  title = {{{expected or title}}},\n" in convert_to_bibtex(f"@misc{{k, title = {{{title}}}}}")


def test_a_format_without_braces_protects_acronyms_and_nocase_spans():
    assert "{Fast {MCMC} For {mRNA} Data}" in convert_to_bibtex("TY  - JOUR\nTI  - Fast MCMC For mRNA Data\nER  -")
    assert "{On {Paris} Maps}" in convert_to_bibtex('{"title": "On <span class=\\"nocase\\">Paris</span> Maps"}')


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@mastersthesis{k, title={T}, school={U}}", "@mastersthesis{k,\n  title = {T},\n  school = {U},\n}"),
        ("@thesis{k, title={T}, type={mathesis}}", "@mastersthesis{k,\n  title = {T},\n}"),
        ("@mastersthesis{k, title={T}, type={Project}}", "@mastersthesis{k,\n  title = {T},\n  type = {Project},\n}"),
        ("TY  - THES\nTI  - T\nM3  - M.Sc.\nER  -", "@mastersthesis{k,\n  title = {T},\n  type = {M.Sc.},\n}"),
        ("@thesis{k, title={T}, type={phdthesis}}", "@phdthesis{k,\n  title = {T},\n  type = {PhD thesis},\n}"),
        ("@manual{k, title={T}, organization={O}}", "@manual{k,\n  title = {T},\n  organization = {O},\n}"),
        ("@proceedings{k, title={T}}", "@proceedings{k,\n  title = {T},\n}"),
        ("@inbook{k, title={T}, chapter={3}}", "@inbook{k,\n  title = {T},\n  chapter = {3},\n}"),
        ('{"title": "T", "type": "report", "number": "R-7"}', "@techreport{k,\n  title = {T},\n  number = {R-7},\n}"),
    ],
)
def test_the_entry_type_is_preserved(text, expected):
    assert convert_to_bibtex(text) == expected + "\n"


def test_a_report_has_a_number_and_no_issue_in_csl():
    item = convert_to_csl("@techreport{k, title={T}, number={R-7}}")
    assert (item["number"], item.keys() & {"issue", "custom"}) == ("R-7", set())


def test_a_preprint_has_its_id_in_standard_csl_variables():
    item = convert_to_csl("@misc{k, title={T}, eprint={1412.6980}}")
    assert [item[name] for name in ("type", "number", "URL")] == [
        "article",
        "arXiv:1412.6980",
        "https://arxiv.org/abs/1412.6980",
    ]


def test_a_date_range_is_written_as_date_parts():
    assert convert_to_csl("@misc{k, title={T}, date={2010-03/2011}}")["issued"] == {"date-parts": [[2010, 3], [2011]]}
