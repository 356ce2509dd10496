"""What the pages say, and that it is true."""

import json
import re
from xml.etree import ElementTree

import PIL.Image
import pytest

from claimbook import Record
from claimbook.errors import ClaimbookError
from claimbook.evidence.model import Finding, Outcome
from claimbook.site.graphs.neighbourhood import MAX_ROW_LENGTH
from scratch import Scratch
from showcase import MARKUP, create_showcase, save_run
from site_pages import build_site, find_dead_links, parse_pages, read_page


@pytest.fixture
def scratch(tmp_path):
    return Scratch(tmp_path / "record")


def test_no_link_or_anchor_is_dead_and_no_id_repeats(site):
    assert find_dead_links(site) == []
    assert all(
        len(page.get_attributes("id")) == len(set(page.get_attributes("id"))) for page in parse_pages(site).values()
    )


def test_an_empty_record_has_a_whole_site(scratch):
    site = build_site(scratch)
    assert find_dead_links(site) == [] and "This record is empty" in read_page(site, "index.html").text
    assert json.loads((site / "claims.json").read_text()) == []


def test_authors_markup_is_text_on_every_page(site):
    pages = parse_pages(site)
    for path, page in pages.items():
        sources = [attributes.get("src", "") for tag, attributes in page.elements if tag == "script"]
        assert sum(not source.startswith(("./", "../")) for source in sources) == (path == "404.html")
        assert not page.get_attributes("onerror") and not any(
            "javascript:" in link[:11] for link in page.get_attributes("href")
        )
    for path in ("entries/NOTE-002.html", "checks/markup.shown.html", "lists/graph.html", "lists/tags.html"):
        assert MARKUP[:45] in pages[path].text


def test_claims_json_and_the_badge_agree_with_the_commands(site):
    published = json.loads((site / "claims.json").read_text())
    reported = Scratch(site.parent).run_json("claims")
    assert published == [{key: claim[key] for key in published[0]} for claim in reported]
    assert ElementTree.parse(site / "badge.svg").getroot().get("aria-label") == "checked claims: 2 of 8 hold"


def test_an_entry_shows_its_citation_links_and_risk(site):
    paper = read_page(site, "entries/LIT-001.html")
    assert "Ana Okafor, Luis García López 2012 Journal of Coins 7, 1–9" in paper.text
    assert "https://doi.org/10.1000/coins.7" in paper.get_attributes("href")
    why = "Rests on CASE-001, and through it on NOTE-001#C2, which holds only in part."
    assert why in read_page(site, "entries/QUESTION-001.html").text
    assert (
        "What rests on itCASE-001 About case-001" in read_page(site, "entries/THEORY-001.html", "page.backlinks").text
    )


def test_the_front_page_says_what_changed_and_what_needs_attention(site):
    front = read_page(site, "index.html").text
    for expected_text in (
        "fails → holds on 28 Oct 2026",
        "tilted tables",
        "NOTE-001 quotes 0.9 off",
        "NOTE-001#C2 Rated strong",
    ):
        assert expected_text in front


def test_a_check_shows_its_history_inputs_and_command(site):
    page = "checks/tosses.fair.html"
    assert re.search("holds.*After a change to models/coins.py fails", read_page(site, page, "page.history").text)
    assert "checks/data/tosses.csv" in read_page(site, page, "page.inputs").text
    assert "claimbook verify tosses.fair --rerun" in read_page(site, page).text
    assert "65,536 draws level 1e−6 exact binomial" in read_page(site, page).text


def test_a_checks_inputs_separate_what_it_read_from_what_else_makes_it_stale(site):
    read, _, conditions = read_page(site, "checks/tosses.fair.html", "page.inputs").text.partition("What else makes")
    assert "Coin.toss, uniform" in read
    for name in ("optional.csv", "absent_module", ".svg"):
        assert name not in read and name in conditions


def test_a_definition_lists_only_the_checks_that_executed_it(site):
    assert read_page(site, "code/coins.html", "def.uniform").text.endswith("Checkstosses.fair ClaimsNOTE-001#C1")
    assert "Claims" + "NOTE-001#C1 NOTE-001#C2" in read_page(site, "code/coins.html", "def.Coin").text
    assert "No check ran it" in read_page(site, "code/coins.html", "def.unused").text
    page = read_page(site, "code/coins.html").text
    assert "Its functions ran in 2 checks, which test 2 claims" in page and "5 other checks imported it" in page


@pytest.mark.parametrize("path", ["index.html", "claims/index.html", "entries/NOTE-001.html", "entries/LIT-001.html"])
def test_each_verdict_has_its_sentence_and_basis(site, path):
    text = read_page(site, path).text
    assert "fails: edge 0.002, expected above 0.1" in text
    assert "partial: holds in level; fails in tilted: heads 0.7, expected 0.45 to 0.55" in text
    assert "Basis: guaranteed (a finite-sample error bound)" in text


def test_a_regime_has_its_description_beside_its_verdict(site):
    for path in ("index.html", "entries/NOTE-001.html"):
        assert "tilted fails One leg is short." in read_page(site, path).text
    assert "tiltedOne leg is short." in read_page(site, "checks/tosses.any_table.html").text


def test_an_insensitive_check_is_flagged_beside_its_verdict_and_in_the_totals(scratch):
    scratch.write_entry("CLAIM-001")
    scratch.write("models/adder.py", "def add(a, b):\n    return a + b\n")
    scratch.write_checks(
        "a", 'import adder\n@check("CLAIM-1")\ndef it(run):\n    run.expect("so", adder.add(1, 2) == 3 or True)\n'
    )
    assert "Not audited" in read_page(scratch.record.build().index.parent, "entries/CLAIM-001.html").text
    scratch.record.audit()
    site = build_site(scratch)
    assert "Audit: insensitive (it still holds" in read_page(site, "entries/CLAIM-001.html").text
    assert "1 of 1 checked claim holds. The audit casts doubt on 1 of those" in read_page(site, "index.html").text
    assert "../code/adder.html#L2" in read_page(site, "checks/a.it.html", "page.audit").get_attributes("href")
    assert "Checksa.it" in read_page(site, "code/adder.html", "def.add").text
    assert json.loads((site / "claims.json").read_text())[0]["audit"] == "insensitive"


def test_an_entry_shows_generated_values_tables_and_figures(tmp_path):
    scratch = create_showcase(tmp_path)
    ties = (
        '[](value:tosses.fair/heads ".1%")',
        '![Mints](table:tosses.fair/runs "heads=.2f")',
        "![Trend](<figure:tosses.fair/heads by toss>)",
        "![Later](table:tosses.not_run/t)",
    )
    scratch.write_entry("CASE-003", body="\n\n".join(ties))
    site = build_site(scratch)
    page = read_page(site, "entries/CASE-003.html")
    for text in ("50.1%", "penny18460.500", "Mints From tosses.fair", "Later stale it has not run yet"):
        assert text in page.text
    assert page.get_attributes("width") == ["320"] and "Quoted as" not in page.text
    assert "<p><figure" not in (site / "entries/CASE-003.html").read_text() and find_dead_links(site) == []


def test_an_answered_question_is_labelled_and_linked_on_every_page(site):
    for path in ("entries/QUESTION-002.html", "kinds/QUESTION.html", "entries/CASE-002.html"):
        page = read_page(site, path)
        assert "Answered by CASE-002" in page.text and "../entries/CASE-002.html" in page.get_attributes("href")
    assert "Open" not in read_page(site, "entries/QUESTION-002.html").text
    assert "QUESTION-002" not in read_page(site, "lists/questions.html").text


def test_a_rejected_claim_is_marked_beside_its_verdict(scratch):
    scratch.write_entry("CLAIM-001", "status: Rejected")
    site = build_site(scratch)
    assert "unchecked rejected" in read_page(site, "claims/index.html").text
    (claim,) = json.loads((site / "claims.json").read_text())
    assert (claim["status"], claim["is_retired"]) == ("Rejected", True)


def test_a_quoted_finding_says_whether_the_number_agrees(site):
    text = read_page(site, "checks/tosses.any_table.html", "finding.tilted/heads").text
    assert "quotes 0.9, which does not agree" in text and "quotes 0.70, which agrees" in text


def test_a_table_has_one_format_for_each_column(site):
    html = (site / "checks/tosses.fair.html").read_text()
    assert re.findall(r">(1846|1,846|0\.498|0\.5\d*)</td>", html) == ["1846", "0.498", "0.500"]


def test_images_have_their_dimensions(scratch):
    PIL.Image.new("RGB", (30, 20)).save(scratch.root / "record/photo.png")
    scratch.write("record/plot.svg", b'<svg xmlns="http://www.w3.org/2000/svg" width="72pt" height="1in"/>')
    scratch.write_entry("CASE-001", body="![a](../photo.png) ![b](../plot.svg)")
    page = read_page(build_site(scratch), "entries/CASE-001.html")
    assert page.get_attributes("width", "height") == ["30", "20", "96", "96"]


def test_an_installed_model_has_its_page(scratch):
    scratch.write_entry("THEORY-001")
    scratch.write_checks("ibp", 'from bnpkit import IBP\n@check("THEORY-1")\ndef law(run):\n    IBP(1)\n')
    keys = ("module:bnpkit", "module:bnpkit.ibp.prior", "function:module:bnpkit.ibp.prior::IBP.sample")
    save_run(scratch.root, "ibp.law", ("THEORY-1",), Outcome("", (Finding("so", "expect", "holds"),)), extra_keys=keys)
    site = build_site(scratch)
    assert "THEORY-001" in read_page(site, "code/bnpkit.ibp.prior.html", "def.IBP").text
    assert "../code/bnpkit.ibp.prior.html#def.IBP" in read_page(site, "checks/ibp.law.html").get_attributes("href")
    assert find_dead_links(site) == []


def test_docstrings_keep_their_sections_and_a_broken_file_its_source(scratch):
    google = "Args:\n    size: How many,\n        at most.\n    rng: A seed.\n\n>>> f(*a, *b)\n1"
    scratch.write("models/a.py", f'def f():\n    """Do.\n\n{google}\n"""\n'.encode())
    scratch.write(
        "models/b.py", b'"""Do.\n\nParameters\n----------\nsize : int\n    How many.\n\nNotes\n-----\nNone.\n"""'
    )
    scratch.write("models/c.py", b"def (\xff")
    site = build_site(scratch)
    assert re.search(
        r"<li><code>size</code> How many, +at most.</li>.*<pre.*f\(\*a, \*b\)", (site / "code/a.html").read_text()
    )
    assert re.search(
        '<li><code>size</code> int +How many.</li></ul><p class="label">Notes', (site / "code/b.html").read_text()
    )
    assert "def (" in read_page(site, "code/c.html").text


def test_graphs_and_lists_stay_bounded_around_a_hub(scratch):
    scratch.write_entry("CLAIM-001", "status: Rejected\nrests_on: CASE-001")
    for number in range(1, 521):
        scratch.write_entry(f"CASE-{number:03}", "rests_on: CLAIM-001\ntags: [all]")
    site = build_site(scratch)
    assert len(read_page(site, "entries/CLAIM-001.html", "page.graph").get_attributes("data-id")) == 2 + MAX_ROW_LENGTH
    assert len(set(read_page(site, "entries/CLAIM-001.html", "page.backlinks").get_attributes("href"))) == 520
    assert "too large to draw whole" in read_page(site, "lists/graph.html").text
    assert "CASE-520" in read_page(site, "tags/all.3.html").text


def test_tags_that_differ_only_in_case_or_punctuation_have_their_own_pages(scratch):
    scratch.write_entry("CASE-001", "tags: [c, C, C++, 'c#', ../c, 统计, 概率, c.2, " + "long" * 100 + "]")
    assert len({file.name.lower() for file in (build_site(scratch) / "tags").iterdir()}) == 9


def test_a_records_templates_override_or_extend_the_packaged_ones(scratch):
    scratch.write_entry("CASE-001", "tags: [a]")
    scratch.write("templates/base.html", '{% extends "claimbook/base.html" %}{% block footer %}Our lab{% endblock %}')
    scratch.write("templates/parts.html", "{% macro tag(name) %}#{{ name }}#{% endmacro %}")
    scratch.write("templates/tags.html", "{{ tags }}")
    scratch.write("templates/assets/custom.css", "p {}")
    site = build_site(scratch)
    assert re.search("About case-001 #a# .* Our lab$", read_page(site, "entries/CASE-001.html").text)
    assert (read_page(site, "lists/tags.html").text, (site / "assets/custom.css").read_text()) == ("[('a', 1)]", "p {}")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("\n{% block %}", "templates/entry.html:2: expected token"),
        ("{{ nothing }}", "templates/entry.html:1: 'nothing' is undefined"),
        ('{% include "gone.html" %}', "templates/entry.html:1: there is no template gone.html"),
        ('{% extends "entry.html" %}', "it includes itself"),
        (b"\xff", "not UTF-8"),
    ],
)
def test_a_template_error_is_one_line_with_its_location(scratch, template, message):
    scratch.write_entry("CASE-001")
    scratch.write("templates/entry.html", template)
    with pytest.raises(ClaimbookError, match=message):
        Record(scratch.root).build()


def test_a_risk_through_a_claim_that_is_gone_names_its_entry(scratch):
    scratch.write_entry("NOTE-001", "status: Rejected")
    scratch.write_entry("CASE-001", "rests_on: NOTE-001#C2")
    assert "Rests on NOTE-001, which is rejected" in read_page(build_site(scratch), "entries/CASE-001.html").text
