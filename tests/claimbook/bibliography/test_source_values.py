"""Names, identifiers and dates, as each tool writes them."""

import pytest

from claimbook.bibliography.formats import read_bibliography
from claimbook.bibliography.names import parse_name


def read_bibtex_fields(fields, entry_type="article"):
    return read_bibliography(f"@{entry_type}{{k, title={{T}}, {fields}}}")[0].reference


@pytest.mark.parametrize(
    ("authors", "expected"),
    [
        ("given=Ana, prefix=van der, family=Waal, useprefix=true", ["van der Waal|Ana"]),
        ("Okafor N., van der Waal L.B., Ito K.-J.", ["Okafor|N.", "van der Waal|L.B.", "Ito|K.-J."]),
        ("Okafor, N., Ito, K.J.", ["Okafor|N.", "Ito|K.J."]),
        ("Okafor, Ngozi; Ito, Ken", ["Okafor|Ngozi", "Ito|Ken"]),
        ("van der Waal, L. B. and Okafor, Jr., N.", ["van der Waal|L. B.", "Okafor|N."]),
        ("Ana d' Arc and d' Arc, Bo", ["d'Arc|Ana", "d'Arc|Bo"]),
        ("Ana Okafor and Ken TU", ["Okafor|Ana", "TU|Ken"]),
        ("Okafor TL and Ito BA and Waal MA", ["Okafor|TL", "Ito|BA", "Waal|MA"]),
        ("Ken BA", ["BA|Ken"]),
        ("{Tea Club} and : and ana okafor", ["Tea Club|", "okafor|ana"]),
        ("{Tea Club UK} and {IBM Research} and Ito, Ken", ["Tea Club UK|", "IBM Research|", "Ito|Ken"]),
        (r"{\noopsort{waal}}van der Waal, Ana", ["van der Waal|Ana"]),
    ],
)
def test_names_are_split_into_family_and_given(authors, expected):
    names = map(parse_name, read_bibtex_fields(f"author={{{authors}}}")["authors"])
    assert [f"{name.family}|{name.given}" for name in names] == expected


@pytest.mark.parametrize(
    ("fields", "key", "expected"),
    [
        (r"doi={{10.5555/a\_b}}", "doi", "10.5555/a_b"),
        ("doi={10.5555/a, accessed today}", "doi", "10.5555/a"),
        ("doi={10.5555/(SICI)1<3::AID>3.0.CO; 2-E}", "doi", "10.5555/(SICI)1<3::AID>3.0.CO;2-E"),
        ("doi={10.5555/978-3-\n  540}", "doi", "10.5555/978-3-540"),
        ("url={https://a.example/x https://b.example/y}", "url", "https://a.example/x"),
        ("year={{2008}}, month={{FEB 15}}", "published", "2008-02-15"),
        ("keywords={{one, two; three}}", "tags", ["one, two", "three"]),
        ("note={arXiv: 1412.6980 [cs]}", "arxiv", "1412.6980"),
        ("type={{Article; Retracted Publication}}", "retracted", "true"),
    ],
)
def test_bibtex_values_are_normalized(fields, key, expected):
    assert read_bibtex_fields(fields)[key] == expected


@pytest.mark.parametrize(
    ("chapter", "expected"), [("Steps", ("Steps", "T")), ("3.1", ("T", None)), ("IV", ("T", None))]
)
def test_a_named_chapter_is_the_title_of_an_inbook(chapter, expected):
    reference = read_bibtex_fields(f"chapter={{{chapter}}}", "inbook")
    assert (reference["title"], reference.get("venue")) == expected


def test_a_csl_particle_with_an_apostrophe_or_hyphen_is_attached():
    names = '{"family": "Arc", "given": "Ana", "non-dropping-particle": "d\'"}'
    names += ', {"family": "Amin", "given": "Bo", "non-dropping-particle": "al-"}'
    (item,) = read_bibliography(f'{{"title": "T", "author": [{names}]}}')
    assert item.reference["authors"] == ["Ana d'Arc", "Bo al-Amin"]
