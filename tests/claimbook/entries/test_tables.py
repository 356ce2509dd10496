"""A claims table in any common form is read, or its line is reported."""

import pytest

from claimbook.entries.reader import read_entry

HEADER, RULER = "| id | claim | strength | support |\n", "|---|---|---|---|\n"
ROW_1, ROW_2 = "| C1 | a | strong | b |\n", "| C2 | c | weak | d |\n"
ROWS = ROW_1 + ROW_2


def parse_entry(body):
    return read_entry("record/NOTE-001.md", f"---\ntitle: T\n---\n{body}".encode())


@pytest.mark.parametrize(
    "table",
    [
        "| # | Claim | Strength | Evidence |\n" + RULER + ROWS,
        "| No. | Statement | Confidence | Source |\n" + RULER + ROWS,
        "| id: | claim: | strength: | support: |\n" + RULER + ROWS,
        "| **Claim ID** | Claim | Strength (1-5) | Support |\n" + RULER + ROWS,
        HEADER + "|---|---|---|\n" + ROWS,
        HEADER + "|---|---|---|---|---|\n" + ROWS,
        HEADER + "|—|—|—|—|\n" + ROWS,
        HEADER + "|---+---+---+---|\n" + ROW_1 + "|---+---+---+---|\n" + ROW_2,
        "+---+---+\n" + HEADER + "+===+===+\n" + ROW_1 + "+---+---+\n" + ROW_2 + "+---+---+\n",
        HEADER + ROWS,
        HEADER + RULER + "\n" + ROW_1 + "\n\n" + ROW_2,
        HEADER + RULER + ROW_1 + "<!-- a\nremark -->\n" + ROW_2,
        HEADER + RULER + ROW_1 + "%% remark %%\n" + ROW_2,
        "Text.\nid | claim | strength | support\n-|-|-|-\nC1 | a | strong | b\nC2 | c | weak | d\nText.\n",
        "".join(f"> {line}\n" for line in (HEADER + RULER + ROW_1 + "\n" + ROW_2).splitlines()),
        "- Item\n\n" + "".join(f"  {line}\n" for line in (HEADER + ROWS).splitlines()),
    ],
)
def test_each_form_gives_the_same_claims_at_their_own_lines(table):
    entry = parse_entry(f"{table}\nLIT-1\n")
    lines = f"\n\n\n\n{table}\nLIT-1".split("\n")
    assert [(claim.row, claim.text, claim.strength, claim.support) for claim in entry.claims] == [
        ("C1", "a", "strong", "b"),
        ("C2", "c", "weak", "d"),
    ]
    assert all(claim.row in lines[claim.line] for claim in entry.claims)
    assert lines[entry.links[0].line] == "LIT-1"
    assert entry.problems == []


def test_strength_and_support_are_optional():
    entry = parse_entry("| id | claim |\n|---|---|\n| C1 | a |\n")
    assert [(claim.text, claim.strength, claim.support) for claim in entry.claims] == [("a", "", "")]
    assert entry.tables[0].column_count == 2


@pytest.mark.parametrize(
    ("body", "expected_line"),
    [
        (HEADER + RULER + ROW_1 + "Some text.\n" + ROW_2, 8),
        (HEADER + RULER + ROW_1 + "\n### More\n\n" + ROW_2, 10),
        ("| Nr | Aussage |\n|---|---|\n| C1 | a |\n", 4),
        ("| # | Claim | Evidence |\n|---|---|---|\n| 1 | a | b |\n", 4),
        ("Text.\n\n" + "".join(f"    {line}" for line in (HEADER, RULER, ROW_1)), 6),
        ("id\tclaim\nC1\ta\n", 5),
        ("<table>\n<tr><td>C1</td><td>a</td></tr>\n</table>\n", 5),
    ],
)
def test_rows_that_cannot_be_read_are_reported(body, expected_line):
    assert [(problem.line, problem.severity) for problem in parse_entry(body).problems] == [(expected_line, "warning")]


def test_a_summary_that_repeats_ids_is_an_ordinary_table():
    entry = parse_entry("| id | claim | result |\n|---|---|---|\n| C1 | short | holds |\n\n" + HEADER + RULER + ROWS)
    assert [claim.text for claim in entry.claims] == ["a", "c"]
    assert "<td>holds</td>" in entry.html and entry.problems == []


def test_an_unrelated_table_defines_no_claims():
    entry = parse_entry(HEADER + RULER + ROW_1 + "\n| # | statement |\n|---|---|\n| 1 | x = 2 |\n")
    assert (len(entry.claims), entry.problems) == (1, [])


def test_a_formula_does_not_span_cells():
    entry = parse_entry(HEADER + RULER + "| C1 | $\\|x\\|$a | a$\\|x\\|$ | US$5 |\n| C2 | ($y$) | | |\n")
    assert [(claim.text, claim.strength, claim.support) for claim in entry.claims] == [
        ("$|x|$a", "a$|x|$", "US$5"),
        ("($y$)", "", ""),
    ]
    assert "<mi>y</mi>" in entry.claims[1].text_html
