import pytest

from claimbook.bibliography.duplicates import Match, WorkIdentity, WorkIndex
from claimbook.bibliography.reference import normalize_reference

PAPER = {"title": "Über C++ & α-stable priors", "authors": ["Jörg van der Müller"], "year": "2011"}


def build_identity(**changes):
    return WorkIdentity.from_reference(normalize_reference(PAPER | changes))


def find_match(existing, new):
    work_index = WorkIndex()
    work_index.add_work("LIT-001", build_identity(**existing))
    return work_index.find_match(build_identity(**new))


@pytest.mark.parametrize(
    ("existing", "new"),
    [
        ({}, {"title": r"UBER {C++} and $\alpha$–Stable Priors."}),
        ({}, {"authors": ["Mueller, J.", "Ana Okafor"]}),
        ({}, {"authors": ["Muller JV"], "year": "", "published": "2011-05-01"}),
        ({}, {"doi": "10.5555/a"}),
        ({"doi": "10.5555/ABC"}, {"doi": "https://dx.doi.org/10.5555%2Fabc", "title": "Retitled", "year": "2012"}),
        ({"doi": "10.5555/a", "pages": "1"}, {"doi": "10.5555/a", "pages": "1", "title": PAPER["title"] + ": a tour"}),
        ({"doi": "10.5555/a", "pages": "1-9"}, {"doi": "10.5555/a", "pages": "101-109"}),
        ({"arxiv": "1412.6980v1"}, {"doi": "10.48550/arXiv.1412.6980", "title": "Retitled"}),
        ({"doi": "10.48550/arXiv.1412.6980"}, {"doi": "10.5555/published"}),
    ],
)
def test_spelling_variants_match(existing, new):
    assert find_match(existing, new).id == "LIT-001"


@pytest.mark.parametrize(
    ("existing", "new"),
    [
        ({}, {"title": "Über C & α-stable priors"}),
        ({}, {"title": "Über C++ & β-stable priors"}),
        ({}, {"year": "2012"}),
        ({}, {"authors": ["Ana Müller"]}),
        ({"title": "中文"}, {"title": "日本"}),
        ({"doi": "10.5555/a"}, {"doi": "10.5555/b"}),
        ({"doi": "n/a"}, {"doi": "n/a", "title": "Another"}),
        ({"arxiv": "1412.6980"}, {"arxiv": "1412.6981"}),
        ({"title": "Editorial", "issue": "1"}, {"title": "Editorial", "issue": "2"}),
        ({"citekey": "muller2011"}, {"citekey": "muller2011", "title": "Another"}),
        ({"authors": [], "url": "https://a.example"}, {"authors": [], "url": "https://b.example"}),
        ({"doi": "10.5555/s", "pages": "12"}, {"doi": "10.5555/s", "title": "Another", "pages": "97"}),
        ({"doi": "10.5555/s"}, {"doi": "10.5555/s", "title": "Another", "authors": ["Bo Kim"]}),
        ({"doi": "10.5555/s", "pages": "S1"}, {"doi": "10.5555/s", "title": "Another", "pages": "S9"}),
        ({"doi": "10.5555/s", "pages": "12"}, {"doi": "10.5555/s", "title": "Another", "pages": "12"}),
        ({"bib_chapter": "1"}, {"bib_chapter": "2"}),
        ({"bib_chapter": "1", "doi": "10.5555/book"}, {"bib_chapter": "2", "doi": "10.5555/book"}),
        ({"doi": "10.5555/book"}, {"doi": "10.5555/book", "type": "chapter", "title": "One", "pages": "1-9"}),
    ],
)
def test_different_works_do_not_match(existing, new):
    assert find_match(existing, new) is None


def test_an_entry_without_a_doi_does_not_match_two_dois():
    work_index = WorkIndex()
    work_index.add_work("LIT-001", build_identity())
    work_index.add_work("LIT-001", build_identity(doi="10.5555/a"))
    assert work_index.find_match(build_identity(doi="10.5555/b")) is None


def test_an_item_is_known_after_its_entry_was_corrected():
    work_index = WorkIndex()
    work_index.add_work(
        "LIT-001", build_identity(title="Corrected", year="2010"), build_identity().compute_fingerprint()
    )
    assert work_index.find_match(build_identity()) == Match("LIT-001", "item, imported before")
