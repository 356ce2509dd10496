"""Comments of every form stay out of everything that is read from an entry."""

import pytest

from claimbook.entries.reader import read_entry
from scratch import TABLE


def parse_entry(body, front_matter="title: T\n"):
    return read_entry("record/CLAIM-001.md", f"---\n{front_matter}---\n{body}".encode())


@pytest.mark.parametrize(
    "body",
    [
        "before <!-- secret\n\nsecret --> after",
        "before\n\n<!-- secret\n\n```\nsecret\n-->\n\n<!-- secret -->\nafter",
        "before %%secret%% after",
        "before\n\n%%\nsecret\n\n# secret\n%%\n\nafter",
        "before 5%%secret%% {>> secret <<} <!— secret —> after",
        "before\n[//]: # (secret (nested))\n[comment]: <> (secret)\nafter",
        "# before <!-- secret -->\n\n## after %%secret%%",
        "before ![a <!-- secret -->](a.png) [b %%secret%%](https://example.org) after",
        "- before `\n- %%secret%%\n- ` after",
        "- before\n\n    <!-- secret -->\n    %%secret%% after",
        "> before <!-- secret\n> secret --> after",
        "before $a <!-- secret --> b$ after",
        "before\n$$\na % secret\n<!-- secret -->\n%% secret\n+ b %% secret\n$$\nafter",
        f"{TABLE}| C1 | before <!-- secret | secret --> | %%secret%% | after |\n<!-- | C2 | secret | | | -->",
    ],
)
def test_a_comment_in_the_body_is_removed(body):
    entry = parse_entry(body, "status: Active\n")
    assert "secret" not in repr(entry)
    assert "before" in entry.text + entry.title and "after" in entry.text
    assert entry.problems == []


def test_a_comment_in_the_front_matter_is_removed():
    entry = parse_entry(
        "",
        "title: A claim <!-- secret -->\nstatus: Rejected %%secret%%\ntags: [a <!-- secret -->]\n"
        "strength: weak <!-- secret -->\nhistory:\n- note: b %%secret%%\nrests_on: CASE-1 <!-- secret -->\n",
    )
    assert "secret" not in repr(entry)
    assert (entry.title, entry.status, entry.tags, entry.claims[0].strength) == ("A claim", "Rejected", ["a"], "weak")
    assert entry.links == [("rests_on", "CASE-001", "", 8)]


@pytest.mark.parametrize(
    "body", ["`a %% b %% <!-- c -->`", "~~~\na %% b %% <!-- c -->\n~~~", "é\n\n    a %% b %% <!-- c -->"]
)
def test_delimiters_in_code_are_text(body):
    assert "a %% b %% <!-- c -->" in parse_entry(body).text


@pytest.mark.parametrize(
    ("body", "expected_words"),
    [
        ("a\n\n<!-- secret\n\nsecret", ["a"]),
        ("a\n\nb <!-- secret\nsecret\n\nc", ["a", "b", "c"]),
        ("a\n\nb %% secret\n\nsecret %% c", ["a", "b", "c"]),
    ],
)
def test_a_comment_of_doubtful_extent_is_hidden_and_reported(body, expected_words):
    entry = parse_entry(body)
    assert entry.text.split() == expected_words
    assert [(problem.line, problem.severity) for problem in entry.problems] == [(6, "warning")]


def test_line_numbers_count_the_removed_lines():
    entry = parse_entry("a <!-- b\n\nc --> LIT-1\n\n<!--\n-->\nLIT-2 $$\nx\n$$ LIT-3\n")
    assert [link.line for link in entry.links] == [6, 10, 12]
