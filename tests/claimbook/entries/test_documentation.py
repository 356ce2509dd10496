"""The examples in the reference pages about entries."""

import re
from pathlib import Path

from claimbook.entries.reader import read_entry
from claimbook.settings import parse_settings

REFERENCE_DIRECTORY = Path(__file__).parents[3] / "docs/reference"


def read_example(page_name):
    return re.search(r"```\w+\n(.*?)```", (REFERENCE_DIRECTORY / page_name).read_text("utf-8"), re.DOTALL)[1]


def test_the_markdown_example():
    entry = read_entry("record/NOTE-001.md", f"---\ntitle: T\n---\n{read_example('markdown.md')}".encode())
    assert (entry.problems, [link.target for link in entry.links]) == ([], ["@lee2020", "NOTE-002"])
    assert entry.html.count("<math") == 4 and entry.html.count("(1)") == 2
    assert "$5-$10" in entry.text and "Ann" not in entry.text


def test_the_settings_example():
    rules = parse_settings(read_example("kinds.md").encode())
    entry = read_entry("record/EXP-001.md", b"---\ntitle: T\nstatus: Done\n---\n", rules)
    assert [claim.text for claim in entry.claims] == ["T"]
    assert [problem.message for problem in entry.problems] == ["`paper` is required in EXP entries. Add it."]
