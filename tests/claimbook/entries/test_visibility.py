"""Which entries are private."""

import pytest

from claimbook.entries.reader import read_entry


def parse_entry(front_matter):
    return read_entry("record/NOTE-001.md", f"---\ntitle: T\n{front_matter}\n---\nText.\n".encode())


@pytest.mark.parametrize(
    "line",
    [
        *("draft: true", "Draft: Yes", "private: 'true'", "publish: false", "publish: NO", "published: false"),
        *("status: Draft", "status: draft (second)", "Status: [DRAFT]", "draft: false\nprivate: true"),
    ],
)
def test_a_marked_entry_is_private(line):
    assert parse_entry(line).is_private


@pytest.mark.parametrize(
    "line", ["draft: false", "private:", "publish: true", "published: 2020-01-01", "status: Drafted by hand"]
)
def test_other_entries_are_public(line):
    entry = parse_entry(line)
    assert (entry.is_private, entry.problems) == (False, [])


def test_a_value_that_is_not_a_boolean_is_private_and_reported():
    entry = parse_entry("publish: after review")
    assert entry.is_private
    assert [(problem.line, problem.severity) for problem in entry.problems] == [(3, "warning")]


def test_invalid_front_matter_does_not_publish_a_draft():
    assert parse_entry("draft: true\nsummary: a: b").is_private
    assert not parse_entry("summary: a: b").is_private
