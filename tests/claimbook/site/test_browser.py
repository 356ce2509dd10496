"""The site in Chromium, from disk and from a server under a subpath."""

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from claimbook.site.pages import claims
from claimbook.site.search import layout
from claimbook.site.server import run_server
from scratch import Scratch
from showcase import MARKUP

PAGE_PATHS = [
    *("index", "claims/index", "entries/NOTE-001", "entries/LIT-001", "entries/CASE-001", "checks/tosses.fair"),
    *("code/coins", "lists/graph", "lists/index", "lists/problems", "lists/models", "lists/checks", "404"),
]


@pytest.fixture(scope="module", params=["disk", "subpath"])
def base_url(request, site):
    if request.param == "disk":
        yield f"{site.as_uri()}/"
    else:
        with run_server(site.parent, 0) as server:
            yield f"{server.url}{site.name}/"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A record whose claims and search index are spread over many files."""
    scratch = Scratch(tmp_path_factory.mktemp("large"))
    for number in range(1, 41):
        scratch.write_reading(
            f"NOTE-{number:03}", rows=6, body=f"Common words, and {'rare ' * (number % 20 == 0) * number}."
        )
    scratch.write("record/CASE-001.md", "---\ntitle: A rare case\n---\nCommon.")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(claims, "MAX_PAGE_SIZE", 60)
        patch.setattr(layout, "SEGMENT_SIZE", 100)
        patch.setattr(layout, "CHUNK_SIZE", 4)
        return f"{scratch.record.build().index.parent.as_uri()}/"


def search_labels(tab, query):
    tab.fill(".search input", "")
    tab.fill(".search input", query)
    tab.wait_for_selector(".results:visible")
    return [text.split(" · ")[1] for text in tab.locator(".results .result-id").all_inner_texts()]


def test_from_the_front_page_to_a_claim_its_evidence_and_the_code(tab, base_url):
    requested = []
    tab.on("request", lambda request: requested.append(request.url))
    tab.goto(base_url + "index.html")
    expect(tab.locator(".counts .holds b")).to_have_text("2")
    tab.click(".refuted >> text=NOTE-001#C2")
    expect(tab.locator("tr:target .regimes li")).to_have_text(["level holds", "tilted fails One leg is short."])
    tab.click("tr:target >> text=tosses.any_table")
    expect(tab.locator(".finding.fails")).to_contain_text("0.700 in 0.690 to 0.710 target 0.5 ± 0.05")
    band, dot = (tab.locator(f".finding.fails {shape}").bounding_box() for shape in (".target", "circle"))
    assert band["x"] + band["width"] < dot["x"]
    tab.click(".uses >> text=Coin")
    expect(tab.locator(".definition:target .usage")).to_contain_text("NOTE-001#C2")
    tab.click(".definition:target >> text=line 6")
    expect(tab.locator(".source :target")).to_have_text("class Coin:")
    assert all(url.startswith((base_url, "data:")) or "/.claimbook/" in url for url in requested)


def test_search_by_keyboard(tab, base_url):
    tab.goto(base_url + "entries/LIT-001.html")
    tab.keyboard.press("/")
    tab.keyboard.type("wag shi")
    tab.keyboard.press("Enter")
    expect(tab.locator("h1")).to_have_text("About case-001")
    tab.wait_for_load_state()
    tab.keyboard.press("/")
    tab.keyboard.type("tilted")
    second = tab.locator(".results a").nth(1)
    expect(tab.locator(".result-id")).to_contain_text(["tosses.any_table", "checks.tosses", "NOTE-001"])
    tab.keyboard.press("ArrowDown")
    expect(second).to_have_attribute("aria-selected", "true")
    tab.keyboard.press("Escape")
    expect(tab.locator(".results")).to_be_hidden()


def test_search_ignores_case_and_accents_and_finds_ids_and_code(tab, site):
    tab.goto(f"{site.as_uri()}/index.html")
    for query in ("SCHRODINGER", "schrö", "硬币", "贝叶斯", "7.06", '"buffet cost"', "thirty degrees"):
        assert search_labels(tab, query) == ["NOTE-001"]
    assert search_labels(tab, "theory-1")[0] == "THEORY-001"
    assert search_labels(tab, "tosses.fair")[0] == "tosses.fair"
    assert search_labels(tab, "uniform") == ["coins"]
    for query in ("private remark", "constructor", "?!", "thirty zebra", '"degrees thirty"'):
        assert search_labels(tab, query) == []


def test_search_ranks_over_all_segments_and_shows_more(tab, large):
    tab.goto(large + "index.html")
    first, *rest = search_labels(tab, "rare")
    assert (first, sorted(rest)) == ("CASE-001", ["NOTE-020", "NOTE-040"])
    assert len(search_labels(tab, "comm")) == 10
    expect(tab.locator(".results > p")).to_have_text("41 results")
    tab.click("text=More results")
    expect(tab.locator(".results a")).to_have_count(20)


@pytest.mark.parametrize(
    ("queries", "expected"),
    [
        (("note 2", "NOTE002", "note-2", "NOTE-2#C9"), "NOTE-002"),
        (("NOTE-001#C2", "note 1 c2", "so on any table", '"on any table"'), "NOTE-001#C2"),
        (("okafor", "garcia lopez"), "LIT-001"),
        (("THEORY-tmpab12c",), "THEORY-001"),
        (("schrodniger", "shrodinger"), "NOTE-001"),
    ],
)
def test_search_puts_the_expected_result_first(tab, site, queries, expected):
    tab.goto(f"{site.as_uri()}/index.html")
    assert [search_labels(tab, query)[0] for query in queries] == [expected] * len(queries)


def test_a_claim_is_a_result_with_its_verdict_and_a_typo_is_corrected(tab, site):
    tab.goto(f"{site.as_uri()}/index.html")
    assert sorted(search_labels(tab, "bufet")) == ["NOTE-001", "QUESTION-002"]
    expect(tab.locator(".results > p")).to_have_text("2 results, with “buffet” in place of “bufet”")
    assert search_labels(tab, "often lands on its edge")[0] == "NOTE-001#C3"
    expect(tab.locator(".results a").first).to_contain_text("fails")
    tab.keyboard.press("Enter")
    expect(tab.locator("tr:target")).to_contain_text("A coin often lands")


def test_a_phrase_is_matched_lazily_among_many_candidates(tab, large):
    tab.goto(large + "index.html")
    assert len(search_labels(tab, '"claim number"')) == 10
    expect(tab.locator(".results > p")).to_contain_text("At least")
    assert search_labels(tab, '"number claim"') == []


def test_the_filter_matches_what_rows_show_and_counts_follow_it(tab, site):
    tab.goto(f"{site.as_uri()}/claims/index.html")
    for query, expected in {
        "fails": ["NOTE-001#C2", "NOTE-001#C3"],
        "partial": ["NOTE-001#C2"],
        "unchecked": ["NOTE-001#C7"],
        "note 1 c4": ["NOTE-001#C4"],
        "note-2": ["NOTE-002#C1"],
    }.items():
        tab.fill("[name=q]", query)
        expect(tab.locator("tbody th")).to_have_text(expected)
    expect(tab.locator(".filters label small")).to_have_text(list("0000010"))


def test_a_regime_links_to_its_findings(tab, site):
    tab.goto(f"{site.as_uri()}/entries/NOTE-001.html")
    tab.click("#C2 .regimes >> text=tilted")
    expect(tab.locator(".regime:target > header")).to_contain_text("tilted")
    expect(tab.locator(".regime:target > .explanation")).to_have_text("fails: heads 0.7, expected 0.45 to 0.55")


def test_a_former_id_redirects_with_its_fragment(tab, base_url):
    tab.goto(base_url + "entries/THEORY-tmpab12c.html#scope")
    tab.wait_for_url(base_url + "entries/THEORY-001.html#scope")


def test_the_404_page_finds_its_assets_at_any_depth_on_a_static_host(open_tab, site):
    def respond(route):
        file = site / route.request.url.removeprefix("http://127.0.0.1/project/")
        route.fulfill(path=file) if file.is_file() else route.fulfill(status=404, path=site / "404.html")

    open_tab.ignored_errors.extend(["404", "MIME type"])
    tab = open_tab()
    tab.route("**/*", respond)
    tab.goto("http://127.0.0.1/project/old/notes/note-1.html")
    expect(tab.locator(".results a").first).to_have_attribute("href", "./entries/NOTE-001.html")
    expect(tab.locator(".top")).to_have_css("position", "sticky")
    tab.keyboard.press("Enter")
    tab.wait_for_url("http://127.0.0.1/project/entries/NOTE-001.html")


def test_on_a_phone_refuted_claims_tables_figures_and_graphs_are_usable(open_tab, site):
    tab = open_tab(has_touch=True, viewport={"width": 320, "height": 568})
    tab.goto(f"{site.as_uri()}/index.html")
    for claim in ("NOTE-001#C3", "NOTE-001#C2"):
        expect(tab.locator(f".overview >> text={claim}")).to_be_in_viewport(ratio=1)
    tab.goto(f"{site.as_uri()}/checks/tosses.fair.html")
    expect(tab.locator(".scroll-hint")).to_contain_text("more columns")
    tab.tap(".plot")
    tab.tap("[aria-label='Zoom in']")
    assert tab.locator(".viewer img").bounding_box()["width"] == 600
    tab.goto(f"{site.as_uri()}/lists/graph.html")
    tab.tap("[data-id='THEORY-001']")
    expect(tab.locator(".slot.traced[data-id='QUESTION-001']")).to_have_count(1)
    expect(tab.locator(".tracing [data-id='NOTE-001#C3']")).to_have_css("opacity", "0.22")
    tab.tap("[data-id='THEORY-001']")
    tab.wait_for_url("**/THEORY-001.html")


def test_filters_keep_their_state_in_the_address(tab, base_url):
    ids = tab.locator("tbody th")
    tab.goto(base_url + "index.html")
    tab.click(".counts li.holds a")
    expect(ids).to_have_text(["NOTE-001#C1", "THEORY-001"])
    tab.check("[value=fails]")
    tab.fill("[name=q]", "COIN lands")
    tab.select_option("[name=sort]", "verdict")
    expect(ids).to_have_text(["NOTE-001#C3", "NOTE-001#C1"])
    assert tab.url.endswith("?q=COIN+lands&verdict=holds,fails&sort=verdict")
    tab.reload()
    expect(ids).to_have_text(["NOTE-001#C3", "NOTE-001#C1"])
    tab.goto(base_url + "claims/index.html?only=overrated")
    expect(ids).to_have_text(["NOTE-001#C2"])
    tab.select_option("[name=only]", "")
    expect(ids).to_have_count(9)


def test_filters_reach_the_claims_of_every_page(tab, large):
    tab.goto(large + "claims/index.html")
    expect(tab.locator("tbody th")).to_have_count(60)
    tab.fill("[name=q]", "number")
    expect(tab.locator("output")).to_have_text("240 of 240")
    for _ in range(2):
        tab.click("button:text('Next')")
    expect(tab.locator("tbody th").last).to_have_text("NOTE-040#C6")
    assert tab.url.endswith("page=3")


def test_a_quote_shows_its_value_by_pointer_keyboard_and_touch(open_tab, site):
    page = f"{site.as_uri()}/entries/NOTE-001.html"
    uses = [
        ({}, lambda quote: quote.hover()),
        ({}, lambda quote: quote.press("Enter")),
        ({"has_touch": True, "viewport": {"width": 360, "height": 700}}, lambda quote: quote.tap()),
        ({"java_script_enabled": False}, lambda quote: quote.click()),
    ]
    for options, use in uses:
        tab = open_tab(**options)
        tab.goto(page)
        value = tab.locator(".quote.off + .value")
        expect(value).to_be_hidden()
        use(tab.locator(".quote.off"))
        expect(value).to_be_in_viewport(ratio=1)
        expect(value).to_contain_text("Computed 0.700, in 0.690 to 0.710")


def test_without_scripts_all_but_search_and_filters_works(open_tab, large, site):
    tab = open_tab(java_script_enabled=False)
    tab.goto(large + "claims/index.html")
    expect(tab.locator("input:visible")).to_have_count(0)
    tab.click("a[rel=next]")
    expect(tab.locator("tbody th").first).to_have_text("NOTE-011#C1")
    tab.goto(f"{site.as_uri()}/lists/graph.html")
    tab.click(".node.partial >> text=NOTE-001#C2")
    expect(tab.locator("tr:target")).to_contain_text("any table")


def test_authors_markup_stays_text_in_search_and_filters(tab, site):
    tab.goto(f"{site.as_uri()}/claims/index.html?q=onerror")
    expect(tab.locator("output")).to_have_text("1 of 9")
    assert search_labels(tab, "zebra <img src=x") == ["NOTE-002"]
    expect(tab.locator(".results b")).to_have_text(f"zebra {MARKUP}")
    assert tab.evaluate("[window.injected, document.images.length]") == [None, 0]


def test_the_theme_can_be_switched_and_is_remembered(open_tab, base_url):
    tab = open_tab(color_scheme="light")
    tab.goto(base_url + "index.html")
    tab.click(".theme")
    tab.reload()
    expect(tab.locator("body")).to_have_css("background-color", "rgb(21, 23, 27)")
    tab.emulate_media(media="print")
    expect(tab.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


@pytest.mark.parametrize(
    ("theme", "width", "audited_paths"), [("light", 1280, PAGE_PATHS[1::2]), ("dark", 320, PAGE_PATHS[::2])]
)
def test_every_kind_of_page_is_accessible_and_fits(open_tab, site, theme, width, audited_paths):
    tab = open_tab(color_scheme=theme, viewport={"width": width, "height": 800})
    errors = []
    for page in PAGE_PATHS:
        tab.goto(f"{site.as_uri()}/{page}.html")
        if tab.evaluate("document.documentElement.scrollWidth") > width:
            errors.append((page, "scrolls sideways"))
        if page not in audited_paths:
            continue
        if page == "lists/index":
            search_labels(tab, "coin")
        tab.evaluate(AXE_SCRIPT)
        matches = tab.evaluate("axe.run({preload: false, resultTypes: ['violations']}).then((all) => all.violations)")
        serious = (item for item in matches if item["impact"] in ("serious", "critical"))
        errors += [(page, item["id"], item["nodes"][0]["html"], item["nodes"][0]["failureSummary"]) for item in serious]
    assert errors == []
