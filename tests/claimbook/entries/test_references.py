"""Links, citations, images, callouts and paths in prose."""

import pytest

from claimbook.entries import placeholders
from claimbook.entries.reader import read_entry
from claimbook.settings import KindSettings, RecordRules


def parse_entry(body, front_matter=""):
    rules = RecordRules(kinds={"DP": KindSettings()})
    return read_entry("record/notes.d/NOTE-001.md", f"---\ntitle: T\n{front_matter}---\n{body}".encode(), rules)


@pytest.mark.parametrize(
    ("source", "url", "suffix"),
    [
        ("See https://example.org/a_(b)/LIT-3.", "https://example.org/a_(b)/LIT-3", "."),
        ("(https://example.org/?a=1&b=2)", "https://example.org/?a=1&amp;b=2", ")"),
        ("见https://example.org/a。", "https://example.org/a", "。"),
        ("[the DOI](doi:10.5555/x#1)", "https://doi.org/10.5555/x%231", ""),
        ("doi:10.5555/x,", "https://doi.org/10.5555/x", ","),
        ("[preprint](arXiv:1412.6980)", "https://arxiv.org/abs/1412.6980", ""),
    ],
)
def test_a_web_address_becomes_a_link(source, url, suffix):
    entry = parse_entry(source)
    assert f'<a href="{url}" ' in entry.html and entry.html.endswith(f"</a>{suffix}</p>")
    assert entry.links == []


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("![[NOTE-2]]", [("cites", "NOTE-002", "")]),
        ("[[NOTE-2|the *other* note]] [[CASE-4#C1]]", [("cites", "NOTE-002", ""), ("cites", "CASE-004", "C1")]),
        ("[see @Lee2020, p. 3; -@kim:21] [a@example.org] @bob", [("cites", "@lee2020", ""), ("cites", "@kim:21", "")]),
        ("[DP-3](../../docs/principles.md#anything)", [("cites", "DP-003", "")]),
        ("[the rule](../../docs/principles.md#dp-3) [b](b.md#step-2)", [("cites", "DP-003", "")]),
        ("[then](../../docs/devlog/2026-08.md#20260803211926)", [("cites", "DEVLOG-20260803211926", "")]),
        ("[then](../devlog.d/2026/08/03/211926.md)", [("cites", "DEVLOG-20260803211926", "")]),
        ("[so](claim:NOTE-2#C1)", [("rests_on", "NOTE-002", "C1")]),
    ],
)
def test_citations(source, expected):
    assert [link[:3] for link in parse_entry(source).links] == expected


def test_images_and_files_are_recorded_from_the_root():
    entry = parse_entry("![a](plots/a%20b.png)\n![[c.svg]] [d](../../d.csv)")
    assert entry.file_links == [
        ("record/notes.d/plots/a b.png", True, 4),
        ("record/notes.d/c.svg", True, 5),
        ("d.csv", False, 5),
    ]
    assert len(placeholders.list_payloads(entry.html, placeholders.IMAGE)) == 2


def test_a_dead_anchor_in_the_same_entry_is_reported():
    entry = parse_entry("[a](#the-end) [[#The end]] [b](NOTE-002.md#x)\n[c](#absent) [d](#C4)\n\n## The end\n")
    assert [(problem.line, problem.message.split("`")[1]) for problem in entry.problems] == [(5, "#absent"), (5, "#C4")]
    assert entry.anchor_links == [("NOTE-002", "x", 4)]


def test_callouts_and_highlights():
    assert parse_entry("> [!WARNING]\n> A ==b==, c == d == e.").html == (
        '<blockquote class="callout callout-warning"><p><strong class="callout-title">Warning</strong> '
        "A <mark>b</mark>, c == d == e.</p></blockquote>"
    )


def test_paths_are_published_as_written():
    text = "GET /data/v2/items, sed s/tmp/var/g and /var/log/syslog"
    entry = parse_entry(f"{text} `{text}`", "endpoint: /data/v2/items\n")
    assert entry.html == f"<p>{text} <code>{text}</code></p>"
    assert (entry.fields_html["endpoint"], entry.problems) == ("/data/v2/items", [])


@pytest.mark.parametrize("path", ["/home/ann/a.csv", "/Users/ann/My Data/a.csv", r"C:\Users\ann\a.csv", "file:///a/b"])
def test_a_private_path_is_reported_in_prose_and_omitted_as_a_value(path):
    entry = parse_entry(f"https://example.org/home/ann/\n\nIn `{path}`.", f"pdf: '{path}'\n")
    assert [problem.severity for problem in entry.problems] == ["warning"]
    assert "pdf" not in entry.fields_html and path in entry.text
    assert parse_entry(f"\nIn `{path}`.").problems[0].line == 5
    assert parse_entry(f"In `{path}`.", "draft: true\n").problems == []
