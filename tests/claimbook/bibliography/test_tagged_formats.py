from pathlib import Path

import pytest

from claimbook.bibliography.formats import read_bibliography

SAMPLES = Path(__file__).parent / "samples"
ARTICLE = {"type": "article-journal", "published": "2011-04-09", "volume": "12", "pages": "1185-1224"}
ARTICLE |= {"doi": "10.5555/ab_cd"}


def assert_has_fields(reference, expected):
    assert {key: reference.get(key) for key in expected} == expected


def read_sample(name):
    return read_bibliography((SAMPLES / name).read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("ris_type", "lines", "expected"),
    [
        ("JOUR", "L3  - 10.5555/a", {"doi": "10.5555/a"}),
        ("JOUR", "L3  - https://a.example/related", {"doi": None, "ris_l3": "https://a.example/related"}),
        ("JOUR", "M3  - doi: 10.5555/a", {"doi": "10.5555/a", "genre": None}),
        ("JOUR", "DO  - 10.5555/a  LK  - https://a.example", {"doi": "10.5555/a"}),
        ("JOUR", "TI  - T\nT2  - J\nT2  - J\nVL  - 1\nVL  - 2", {"title": "T", "venue": "J", "ris_vl": "2"}),
        ("JOUR", "AU  - Ito, Ken\nA1  - Ito, Ken", {"authors": ["Ken Ito"]}),
        ("JOUR", "A2  - Ito, K., Okafor, N.\nM3  - Teas [1234]", {"editors": None, "genre": None}),
        ("JOUR", "C7  - 77\nSN  - 1111222X (ISSN)", {"pages": "77", "issn": "1111-222X"}),
        ("JOUR", "PY  - 2010\nDA  - FEB 2\nET  - 2009/12/01", {"published": "2010-02-02", "edition": None}),
        ("CONF", "T2  - Meeting\nC3  - Proceedings", {"venue": "Proceedings"}),
        ("CONF", "SN  - 11112222 (ISSN); 978-000000000-2 (ISBN)", {"isbn": "978-000000000-2", "issn": "1111-2222"}),
        ("BOOK", "A2  - Ito, Ken\nA3  - Okafor, Ana", {"editors": ["Ana Okafor"]}),
        ("BOOK", "T2  - Notes\nSP  - 350", {"series": "Notes", "venue": None, "pages": None}),
        ("EDBOOK", "AU  - Ito, Ken", {"authors": None, "editors": ["Ken Ito"]}),
        ("CHAP", "A2  - Ito, Ken\nA3  - Okafor, Ana\nSP  - 3", {"editors": ["Ken Ito"], "pages": "3"}),
        ("JOUR", "\x1b[1mT2  - J\x1b[0m", {"title": "T", "venue": "J"}),
        ("RPRT", "SN  - R-7", {"issue": "R-7", "issn": None}),
    ],
)
def test_a_ris_tag_depends_on_the_type(ris_type, lines, expected):
    (item,) = read_bibliography(f"TY  - {ris_type}\nTI  - T\n{lines}\nER  -")
    assert_has_fields(item.reference, expected)


def test_pubmed_tags_are_mapped():
    article, chapter = read_sample("library.nbib")
    assert (article.line, chapter.line) == (2, 22)
    assert_has_fields(article.reference, ARTICLE | {"title": "Buffets for Bayesians: a trial in two parts"})
    assert_has_fields(article.reference, {"issn": "1111-1111", "tags": ["priors"], "retracted": None})
    assert article.reference["authors"] == ["Jörg Müller", "Ludwig B van der Waal", "{Tea Tasters United}"]
    assert_has_fields(chapter.reference, {"title": "Steps in the U.S.", "venue": "The Book of Chains"})
    assert_has_fields(chapter.reference, {"type": "chapter", "authors": ["MA Ito"], "retracted": "true"})


def test_endnote_tags_are_mapped():
    article, chapter = read_sample("library.enw")
    assert_has_fields(article.reference, ARTICLE | {"authors": ["Jörg Müller", "{Tea Tasters United}"]})
    assert_has_fields(article.reference, {"issn": "1111-1111", "tags": ["priors", "latent features"]})
    assert_has_fields(chapter.reference, {"type": "chapter", "editors": ["Ken Ito"], "venue": "The Book of Chains"})


def test_web_of_science_tags_are_mapped():
    article, paper = read_sample("library.txt")
    assert_has_fields(article.reference, ARTICLE | {"authors": ["Jorg Muller", "Ludwig B. van der Waal"]})
    assert_has_fields(article.reference, {"title": "Buffets for Bayesians: a trial in two parts"})
    assert_has_fields(paper.reference, {"type": "paper-conference", "pages": "77", "retracted": "true"})


@pytest.mark.parametrize("name", ["library.nbib", "library.enw", "library.txt"])
def test_concatenated_files_give_the_items_of_both(name):
    text = (SAMPLES / name).read_text(encoding="utf-8")
    references = [item.reference for item in read_bibliography(f"{text}\ufeff{text}")]
    assert references == 2 * [item.reference for item in read_sample(name)]


@pytest.mark.parametrize("text", ["PMID- 1\nTI  - A\n\nTI  - B\n", "%0 Book\n%T A\n\n%T B\n"])
def test_items_without_a_start_tag_are_reported_and_not_merged(text):
    (item,) = read_bibliography(text)
    assert "several" in item.error
