"""Invariants of the renderer on random mixtures of its syntax."""

import random
import re

from claimbook.entries import placeholders
from claimbook.entries.reader import read_entry
from scratch import TABLE

FRAGMENTS = [
    *("$", "$$", "$x$", r"\(", r"\)", r"\[", r"\]", r"\begin{align}", r"\end{align}", r"\text{", "{", "}", "\\", "&"),
    *("[[", "]]", "[", "]", "](", ")", "![", "[[NOTE-2]]", "[@key]", "==", "https://example.org/", "value:a", '"'),
    *("`", "```", "*", "|", " | ", "| C1 |", "|---|", TABLE, "<!--", "-->", "%%", "<script>", "&#2;0&#3;", "&#31;"),
    *(
        "\n",
        "\n",
        "\n\n",
        "\n> ",
        "\n- ",
        "\n    ",
        "\n# ",
        "[!NOTE]",
        " ",
        " ",
        "word",
        "é",
        "LIT-1",
        "[^a]",
        "[^a]: ",
    ),
]


def test_any_source_gives_safe_html_and_correct_line_numbers():
    rng = random.Random(0)
    for _ in range(1500):
        body = "".join(rng.choices(FRAGMENTS, k=rng.randint(1, 25)))
        entry = read_entry("record/CLAIM-001.md", f"---\ntitle: T\n---\n{body}\n\nCASE-9".encode())
        cells = [cell for table in entry.tables for _, row in table.rows for cell in row]
        for markup in entry.html, *cells:
            html = placeholders.fill_placeholders(markup, lambda kind, payload: "")
            assert not re.search(r'<script|="[^"<>]*<|\x1d|\x1e', re.sub("<math.*?</math>", "", html)), body
        lines = [link.line for link in entry.links if link.target == "CASE-009"]
        assert lines in ([], [body.count("\n") + 6]), body
