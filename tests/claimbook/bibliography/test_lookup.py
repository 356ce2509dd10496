import json

import pytest

from claimbook.bibliography import lookup
from claimbook.bibliography.lookup import MetadataClient
from claimbook.errors import MetadataLookupError, UsageError
from lookup_server import ATOM, CSL, FEED, reserve_closed_port, serve_responses


@pytest.fixture(autouse=True)
def delays(monkeypatch):
    recorded_delays = []
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(lookup.time, "sleep", recorded_delays.append)
    return recorded_delays


def create_client(address, **settings):
    return MetadataClient(address, f"{address}/api/query", **settings)


def test_a_doi_is_negotiated_through_the_redirect():
    with serve_responses((302, "", {"Location": "/agency"}), (200, CSL)) as (address, requests):
        reference = create_client(address).fetch_doi("https://doi.org/10.5555/a%3Cb%3E%23c")
    assert [path for path, _ in requests] == ["/10.5555/a%3Cb%3E%23c", "/agency"]
    assert requests[1][1]["Accept"] == "application/vnd.citationstyles.csl+json"
    assert reference == {
        "title": "Buffets for Bayesians",
        "authors": ["Jörg Müller", "The Tea Consortium"],
        "year": "2011",
        "published": "2011-04",
        "type": "article-journal",
        "venue": "Journal of Invented Studies",
        "doi": "10.5555/a<b>#c",
        "abstract": "Dishes.",
    }


@pytest.mark.parametrize("text", ["1412.6980", "arXiv:1412.6980v2", "https://arxiv.org/pdf/1412.6980v2.pdf"])
def test_an_arxiv_id_is_queried(text):
    with serve_responses((200, ATOM)) as (address, requests):
        reference = create_client(address).fetch_arxiv(text)
    assert requests[0][0] == "/api/query?id_list=1412.6980"
    assert (reference["title"], reference["authors"]) == ("Steps of a chain", ["Ngozi Okafor"])
    assert (reference["year"], reference["doi"], reference["abstract"]) == ("2014", "10.5555/steps", "5% faster.")


@pytest.mark.parametrize(
    ("response", "message"),
    [((404, ""), "does not exist"), ((204, ""), "no details"), ((406, ""), "no details"), ((200, "<p>"), "no details")],
)
def test_a_doi_without_details(response, message):
    with serve_responses(response) as (address, _), pytest.raises(MetadataLookupError, match=message):
        create_client(address).fetch_doi("10.5555/a")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (FEED.format(""), "no paper"),
        (FEED.format("<entry><id>x/api/errors#a</id><title>Error</title><summary>bad id</summary></entry>"), "bad id"),
        ("Sign in", "no Atom feed"),
    ],
)
def test_an_arxiv_error_is_not_taken_for_a_paper(body, message):
    with serve_responses((200, body)) as (address, _), pytest.raises(MetadataLookupError, match=message):
        create_client(address).fetch_arxiv("1412.6980")


def test_retry_after_is_honoured(delays):
    with serve_responses((429, "", {"Retry-After": "7"}), (503, ""), (200, CSL)) as (address, _):
        assert create_client(address).fetch_doi("10.5555/a")["year"] == "2011"
    assert delays == [7, 6]


def test_a_long_retry_after_is_not_retried(delays):
    with (
        serve_responses((429, "", {"Retry-After": "3600"})) as (address, _),
        pytest.raises(MetadataLookupError, match="busy"),
    ):
        create_client(address).fetch_doi("10.5555/a")
    assert delays == []


def test_an_unresponsive_service_times_out(delays):
    with (
        serve_responses(None, None, None) as (address, _),
        pytest.raises(MetadataLookupError, match="no answer within"),
    ):
        create_client(address, timeout=0.2).fetch_doi("10.5555/a")
    assert delays == [3, 6]


def test_a_connection_error_is_not_retried(delays):
    with reserve_closed_port() as address, pytest.raises(MetadataLookupError, match="offline"):
        create_client(address).fetch_arxiv("1412.6980")
    assert delays == []


def build_date(*parts):
    return {"date-parts": [list(parts)]}


def fetch_crossref_item(item):
    item = {"title": "T", "type": "journal-article", "DOI": "10.5555/a", "issued": build_date(2019, 12)} | item
    with serve_responses((200, json.dumps(item))) as (address, _):
        return create_client(address).fetch_doi("10.5555/a")


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ({"published-print": build_date(2020, 3)}, {"year": "2020", "published": "2020-03"}),
        ({"issued": build_date(None), "created": build_date(2005)}, {"year": None}),
        (
            {"type": "dissertation", "issued": build_date(None), "approved": build_date(2016), "degree": ["MSc"]},
            {"type": "thesis", "year": "2016", "genre": "MSc"},
        ),
        ({"type": "dissertation", "publisher": "Library", "institution": [{"name": "U"}]}, {"publisher": "U"}),
        ({"type": "posted-content", "institution": [{"name": "bioRxiv"}]}, {"type": "article", "venue": "bioRxiv"}),
        ({"type": "book-chapter", "container-title": ["Notes", "Book"]}, {"venue": "Book", "series": "Notes"}),
        ({"container-title": ["Journal", "J."]}, {"venue": "Journal", "series": None}),
        ({"type": "edited-book", "publisher-location": "Oslo"}, {"type": "book", "place": "Oslo"}),
        ({"type": "reference-entry"}, {"type": "entry-encyclopedia"}),
        ({"article-number": "77", "ISSN": ["1111-1111", "2222-2222"]}, {"pages": "77", "issn": "1111-1111; 2222-2222"}),
        ({"author": [{"literal": "Okafor, Ana"}, {"literal": "Tea Club"}]}, {"authors": ["Ana Okafor", "{Tea Club}"]}),
    ],
)
def test_crossref_variables_are_mapped(item, expected):
    reference = fetch_crossref_item(item)
    assert {key: reference.get(key) for key in expected} == expected


RETRACTION = {"type": "retraction", "DOI": "10.5555/notice", "updated": build_date(2021, 3, 4)}


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ({"updated-by": [RETRACTION | {"updated": build_date(2022)}, RETRACTION]}, "2021-03-04"),
        ({"updated-by": [{"type": "withdrawal"}]}, "true"),
        ({"update-to": [RETRACTION | {"DOI": "10.5555/A"}]}, "2021-03-04"),
        ({"title": "RETRACTED ARTICLE: T"}, "true"),
        ({"update-to": [RETRACTION]}, None),
        ({"updated-by": [RETRACTION | {"type": "correction"}]}, None),
        ({"updated-by": [RETRACTION, {"type": "reinstatement", "updated": build_date(2023)}]}, None),
        ({"title": "Retracted papers in biology"}, None),
    ],
)
def test_a_retraction_is_recorded(item, expected):
    assert fetch_crossref_item(item).get("retracted") == expected


@pytest.mark.parametrize(
    ("comment", "expected"),
    [("This paper has been withdrawn by the author", "2015-01-02"), ("Replaces a withdrawn paper", None)],
)
def test_arxiv_latex_names_and_withdrawal_are_read(comment, expected):
    authors = "".join(f"<author><name>{name}</name></author>" for name in ("Tea Collaboration", " :", "Ana TU"))
    entry = rf"""<entry><title>G\"odel -- a \emph{{short}} $O(n)$ tour</title><summary>5\% of it</summary>{authors}
        <updated>2015-01-02T10:00:00Z</updated><arxiv:comment>{comment}</arxiv:comment></entry>"""
    with serve_responses((200, FEED.format(entry))) as (address, _):
        reference = create_client(address).fetch_arxiv("1412.6980")
    assert (reference["title"], reference["abstract"]) == ("Gödel – a short $O(n)$ tour", "5% of it")
    assert (reference["authors"], reference.get("retracted")) == (["Tea Collaboration", "TU, Ana"], expected)


def test_an_invalid_identifier_is_never_sent():
    with serve_responses() as (address, requests):
        for fetch in (create_client(address).fetch_doi, create_client(address).fetch_arxiv):
            with pytest.raises(UsageError, match="is not a"):
                fetch("a paper")
    assert requests == []
