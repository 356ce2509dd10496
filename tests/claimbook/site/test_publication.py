"""What a site must never contain."""

import json
import subprocess
from xml.etree import ElementTree

import pytest

from claimbook.evidence.model import Finding, Outcome
from claimbook.settings import Settings
from claimbook.site.publisher import publish_preview
from claimbook.site.svg import sanitize_svg
from scratch import TABLE, Scratch
from showcase import PLOT, read_files, save_run
from site_pages import build_site, find_dead_links, read_page

SVG = '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink">{}</svg>'


@pytest.fixture
def scratch(tmp_path):
    return Scratch(tmp_path / "record")


def find_text(site, text="secret"):
    return [path for path, data in read_files(site).items() if text.lower().encode() in data.lower() + path.encode()]


def run_git(directory, *arguments):
    subprocess.run(["git", *arguments], cwd=directory, check=True, capture_output=True)


def write_private_reading(scratch, marker):
    front = f"title: Secret title\n{marker}\ntags: [secret]\npaper: LIT-001\nanswers: QUESTION-001\nformerly: SECRET-1"
    body = f"{TABLE}| C1 | Secret claim | strong | secret |\n\nLIT-001 [1](value:pair.hidden/secret) `x`\n\n"
    scratch.write(
        "record/secret/NOTE-001.md", f"---\n{front}\n---\n{body}## Note of 2026-11-01: secret\n\nLIT-099".encode()
    )


@pytest.fixture
def linked_record(scratch):
    """A record in which everything that can refer to NOTE-001 does."""
    scratch.write_entry("LIT-001")
    scratch.write_entry("QUESTION-001")
    scratch.write_entry("CLAIM-001", "rests_on: NOTE-001#C1", "See NOTE-001, [this](NOTE-001.md) and [[NOTE-001#C1]].")
    hidden = '@check("NOTE-001#C1")\ndef hidden(run):\n    """Secret method."""\n'
    scratch.write_checks("pair", f'{hidden}@check("CLAIM-001")\ndef shown(run):\n    """Public method."""\n')
    scratch.write_checks("secret", f'"""Secret module."""\n{hidden}')
    for check in ("pair.hidden", "secret.hidden"):
        save_run(scratch.root, check, ("NOTE-001#C1",), Outcome("", (Finding("secret", "value", "fails", 1, 1, 1, 2),)))
    return scratch


@pytest.mark.parametrize("marker", ["draft: true", "private: true", "publish: false", "status: Draft"])
def test_a_private_entry_and_its_checks_are_on_no_page(linked_record, marker):
    write_private_reading(linked_record, marker)
    site = build_site(linked_record)
    assert find_text(site) == [] and find_dead_links(site) == []
    assert [claim["id"] for claim in json.loads((site / "claims.json").read_text())] == ["CLAIM-001"]
    assert "0 of 1 hold" in (site / "badge.svg").read_text()
    assert "Rests on an entry that is not on this site." in read_page(site, "entries/CLAIM-001.html").text
    assert "QUESTION-001" in read_page(site, "lists/questions.html").text
    assert "Public method" in read_page(site, "checks/pair.shown.html", "page.source").text


def test_an_entry_that_becomes_private_is_removed_and_stays_in_the_preview(linked_record):
    write_private_reading(linked_record, "draft: false")
    site = build_site(linked_record)
    assert "entries/NOTE-001.html" in find_text(site)
    write_private_reading(linked_record, "draft: true")
    assert linked_record.record.build(verify=False).unpublished_count == 1
    preview = publish_preview(linked_record.root, site, Settings()).index.parent
    assert find_text(site) == [] and not preview.is_relative_to(site)
    assert "not published Only claimbook serve shows" in read_page(preview, "entries/NOTE-001.html").text
    assert "not published" in read_page(preview, "checks/pair.hidden.html").text


SHARED_CHECK = """
@check("CLAIM-001", "claim-2", regimes={"common": True, "secret_regime": False})
def both(run, is_common):
    "Secret method."
    if is_common:
        run.value("public_gain", 3, above=0, claim="CLAIM-001")
        run.value("row_count", 12, below=987, claim="claim-2")
    run.value("secret_gain", 1, below=0, claim="claim-2")
    run.table("secret_table", [{"secret": 1}], claim="claim-2")

@check("CLAIM-001")
def other(run):
    run.expect("public_fact", True)
"""


def test_a_check_of_a_public_and_a_private_claim_shows_only_what_counts_for_the_public_one(scratch):
    scratch.write_entry("CLAIM-001", body="Of [12](value:pair.both/common/row_count) rows.")
    scratch.write_entry("CLAIM-002")
    scratch.write_checks("pair", SHARED_CHECK)
    scratch.record.verify(jobs=1)
    assert "checks/pair.both.html" in find_text(build_site(scratch))
    scratch.write_entry("CLAIM-002", "draft: true")
    site = build_site(scratch)
    assert find_text(site) == [] and find_dead_links(site) == []
    page = read_page(site, "checks/pair.both.html").text
    assert "public_gain" in page and "row_count" in page and "The source of this check is not published" in page
    assert [word for word in ("fails", "987", "claim-2", "CLAIM-002") if word in page.partition("The shaded")[0]] == []
    assert "fails" not in read_page(site, "checks/pair.both.html", "page.history").text
    assert "public_fact" in read_page(site, "code/checks.pair.html").text

    scratch.write_checks("pair", '@check("CLAIM-001")\ndef both(run):\n    run.expect("public_fact", True)\n')
    assert find_text(build_site(scratch)) == []


def test_a_quote_publishes_only_its_own_finding_of_a_private_claims_script(scratch):
    scratch.write_entry("CASE-001", body="Of [12](value:count/rows) rows.")
    scratch.write_entry("CLAIM-001", "draft: true")
    source = "# claimbook: CLAIM-001\nimport claimbook\nrun = claimbook.get_run()\nrun.value('rows', 12)\n"
    scratch.write("checks/count.py", source + "run.expect('secret', False)\n")
    scratch.record.verify(jobs=1)
    site = build_site(scratch)
    assert find_text(site) == [] and find_dead_links(site) == []
    page = read_page(site, "checks/count.html").text
    assert "rows" in page and "fails" not in page and "holds" not in page


@pytest.mark.parametrize("repository", ["none", "root", "parent", "ignoring parent"])
def test_ignored_files_are_not_published(scratch, repository):
    if repository != "none":
        run_git(scratch.root if repository == "root" else scratch.root.parent, "init")
    if repository == "ignoring parent":
        (scratch.root.parent / ".gitignore").write_text("*\n")
    scratch.write("models/kept.py", "KEPT = 1")
    scratch.write("models/local.py", "KEY = 'secret'")
    scratch.write("models/deep/er/local_too.py", "KEY = 'secret'")
    scratch.write("record/drafts/more/CASE-002.md", "---\ntitle: Secret\n---\n")
    scratch.write("templates/assets/local_keys.py", "KEY = 'secret'")
    scratch.write("record/figures/a.svg", SVG.format("<text>secret</text>"))
    scratch.write_checks("local", '@check("CLAIM-001")\ndef it(run):\n    """Secret."""\n')
    scratch.write_entry("CLAIM-001", body="![](../figures/a.svg) [code](../../models/local.py)")
    assert len(find_text(build_site(scratch))) > 5
    scratch.write(".gitignore", "local*.py\ndrafts/\n")
    scratch.write("record/figures/.gitignore", "*.svg\n")
    site = build_site(scratch)
    assert find_text(site) == [] and find_dead_links(site) == []
    assert (site / "code/kept.html").exists() and (site / "entries/CLAIM-001.html").exists()


def test_a_file_that_git_tracks_is_published_despite_a_pattern(scratch):
    run_git(scratch.root, "init")
    scratch.write(".gitignore", "*.py\n")
    scratch.write("models/forced.py", "A = 1")
    run_git(scratch.root, "add", "--force", "models/forced.py")
    assert (build_site(scratch) / "code/forced.html").exists()


def test_files_reached_by_a_symlink_out_of_the_record_are_not_published(scratch, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    for name in ("CASE-002.md", "CASE-003.md"):
        (outside / name).write_text("---\ntitle: Secret\n---\n")
    (outside / "module.py").write_text("KEY = 'secret'")
    scratch.write("checks/data/rows.py", "ROWS = 'secret'")
    scratch.write("notes/CASE-004.md", "---\ntitle: Inside\n---\n")
    for path, target in {
        "record/CASE-002.md": outside / "CASE-002.md",
        "record/more": outside,
        "record/CASE-004.md": "../notes/CASE-004.md",
        "models/linked.py": outside / "module.py",
        "models/package": outside,
        "models/rows.py": "../checks/data/rows.py",
    }.items():
        (scratch.root / path).symlink_to(target)
    site = build_site(scratch)
    assert find_text(site) == [] and (site / "entries/CASE-004.html").exists()


def test_images_are_copied_from_inside_the_record_only(scratch, tmp_path):
    (tmp_path / "outside.svg").write_text(SVG.format("<text>outside</text>"))
    for path in ("record/a b.svg", ".hidden/plot.svg", "checks/data/plot.svg"):
        scratch.write(path, SVG.format(f"<text>{path}</text>"))
    (scratch.root / "record/link.svg").symlink_to(tmp_path / "outside.svg")
    paths = "../a%20b.svg ../../.hidden/plot.svg ../../checks/data/plot.svg ../link.svg ../../../outside.svg gone.png"
    scratch.write_entry(
        "CASE-001", body=" ".join(f"![]({path})" for path in [*paths.split(), tmp_path / "outside.svg"])
    )
    site = build_site(scratch)
    assert list(read_files(site / "images").values()) == [SVG.format("<text>record/a b.svg</text>").encode()]
    assert find_dead_links(site) == []


@pytest.mark.parametrize(
    "content",
    [
        "<script>secret()</script>",
        '<g onload="secret()"/>',
        '<a xlink:href="javascript:secret()"/>',
        '<a><set attributeName="href" to="javascript:secret()"/></a>',
        '<foreignObject><iframe xmlns="http://www.w3.org/1999/xhtml" srcdoc="secret"/></foreignObject>',
        '<image href="https://secret.invalid/a.png"/><style>@import "https://secret.invalid/a.css";</style>',
        "<!-- secret --><metadata>secret</metadata>",
    ],
)
def test_an_svg_loses_its_active_content_and_keeps_its_drawing(content):
    drawing = '<use xlink:href="#a" style="fill:url(#b)"></use><text>a &lt; b</text>'
    data, _ = sanitize_svg(SVG.format(content + drawing).encode())
    assert b"secret" not in data and drawing.encode() in data and ElementTree.fromstring(data) is not None


def test_an_invalid_svg_is_not_published(scratch):
    scratch.write("record/a.svg", PLOT + b"<script>secret()</script>")
    scratch.write_entry("CASE-001", body="[figure](../a.svg)")
    assert find_text(build_site(scratch)) == []


def test_comments_data_error_output_and_the_root_are_not_published(site):
    for text in ("private remark", "unpublished,measurements", "unpublished output", site.parent.name):
        assert find_text(site, text) == []


def test_known_local_paths_are_removed_and_other_text_is_unchanged(scratch, monkeypatch):
    monkeypatch.setenv("HOME", "/home/secret user")
    text = f"/home/secret user/a.pdf and {scratch.root}/b.csv but GET /data/v2/items"
    body = f"## From {text}\n\nSee {text}.\n\n```\n{text}\n```\n\n{TABLE}| C1 | In {text} | weak | `{text}` |"
    scratch.write("record/CLAIM-1.md", f"---\ntitle: On {text}\nsummary: At {text}\n---\n{body}")
    scratch.write_checks("a", f'@check("CLAIM-1")\ndef one(run, data="{text}"):\n    """Of {text}"""\n')
    site = build_site(scratch)
    assert find_text(site) == find_text(site, scratch.root.parent.name) == []
    for path in ("entries/CLAIM-001.html", "code/checks.a.html", "claims/index.html"):
        assert "~/a.pdf and ./b.csv but GET /data/v2/items" in read_page(site, path).text


def test_scripts_and_notebooks_show_their_source_but_no_stored_output(scratch):
    scratch.write_entry("CLAIM-001")
    scratch.write("checks/slope.R", "# claimbook: CLAIM-001\nfit <- lm(y ~ x)\n")
    code = {"cell_type": "code", "source": ["# claimbook: CLAIM-001\n", "a = 1"], "outputs": [{"text": "secret"}]}
    cells = [{"cell_type": "markdown", "source": "A *fit*. <!-- secret -->"}, code]
    scratch.write("checks/fit.ipynb", json.dumps({"cells": cells, "metadata": {"author": "secret"}, "nbformat": 4}))
    site = build_site(scratch)
    assert find_text(site) == [] and find_dead_links(site) == []
    assert "A fit.# claimbook: CLAIM-001 a = 1" in read_page(site, "checks/fit.html", "page.source").text
    assert "fit <- lm(y ~ x)" in read_page(site, "checks/slope.html", "page.source").text
