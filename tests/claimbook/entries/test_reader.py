"""Reading one entry: front matter, references, tables and safe HTML."""

import pytest

from claimbook.entries import ids
from claimbook.entries.reader import read_entry
from scratch import TABLE


def parse_entry(body="", front="title: T\n", name="NOTE-001"):
    return read_entry(f"record/notes.d/{name}.md", f"---\n{front}---\n{body}".encode())


def list_links(entry):
    return [(link.field, str(ids.Address(link.target, link.row)), link.line) for link in entry.links]


@pytest.mark.parametrize("name", ["NOTE-23.md", "NOTE-023.md", "NOTE-0023.md"])
def test_padding_does_not_change_an_id(name):
    assert ids.parse_file_id(name) == "NOTE-023"


@pytest.mark.parametrize("name", ["README.md", "_template.md", "NOTE-1.txt", "ANTH-LIT-5.md"])
def test_other_files_are_not_entries(name):
    assert not ids.parse_file_id(name)


def test_scalars_stay_text():
    assert parse_entry(front="arxiv: 1412.6980\nseen: no\nyear: 02010\n").fields == {
        "arxiv": "1412.6980",
        "seen": "no",
        "year": "02010",
    }


def test_the_three_forms_of_citation_are_found_with_their_lines():
    entry = parse_entry("See LIT-4,\n[a case](../cases.d/CASE-07.md) and\n[[note-2#c3]] or NOTE-tmpab12c.\n")
    assert list_links(entry) == [
        ("cites", "LIT-004", 4),
        ("cites", "CASE-007", 5),
        ("cites", "NOTE-002#C3", 6),
        ("cites", "NOTE-tmpab12c", 6),
    ]


def test_code_comments_and_other_records_cite_nothing():
    assert not parse_entry("`LIT-1` <!-- LIT-2 --> ANTH-LIT-5 https://x.org/a-LIT-3\n\n```\nLIT-4\n```\n").links


def test_a_key_whose_values_are_ids_is_a_typed_link():
    entry = parse_entry(
        front="paper: LIT-1\nrests_on:\n- NOTE-2#C2\n- case-3\nsummary: Unlike LIT-9.\nformerly: NOTE-7\n"
    )
    assert list_links(entry) == [
        ("paper", "LIT-001", 2),
        ("rests_on", "NOTE-002#C2", 4),
        ("rests_on", "CASE-003", 5),
        ("cites", "LIT-009", 6),
    ]
    assert entry.formerly == ["NOTE-007"]


@pytest.mark.parametrize("value", ["NOTE2", "NOTE-2 and NOTE-3"])
def test_a_mistyped_dependency_is_an_error(value):
    assert [problem.severity for problem in parse_entry(front=f"rests_on: {value}\n").problems] == ["error"]


@pytest.mark.parametrize(
    "cell",
    [
        "p(x|y) is small",
        "F(b | 0, 1) is small",
        "|x| is small",
        "`a | b` holds",
        "$a | b$ holds",
        "{x | x > 0} is open",
    ],
)
@pytest.mark.parametrize("column", [0, 2])
def test_a_pipe_typed_in_a_cell_stays_there(cell, column):
    cells = ["plain", "weak (a); moderate (b)", "§3"]
    cells[column] = cell
    entry = parse_entry(f"{TABLE}| C1 | {' | '.join(cells)} |\n")
    assert [[claim.text, claim.strength, claim.support] for claim in entry.claims] == [cells]
    assert not entry.problems


def test_a_pipe_in_a_short_row_does_not_fill_the_missing_cell():
    (claim,) = parse_entry(f"{TABLE}| C1 | p(x|y) is small | weak |\n").claims
    assert (claim.text, claim.strength, claim.support) == ("p(x|y) is small", "weak", "")


def test_an_ambiguous_row_is_an_error_and_keeps_its_text():
    entry = parse_entry(f"{TABLE}| C1 | a | b | c |\n| C2 | one | two | three | four |\n")
    assert [(problem.line, problem.severity) for problem in entry.problems] == [(7, "error")]
    assert entry.claims[1].text == "one | two | three | four"


def test_text_directly_under_a_table_is_not_a_row():
    entry = parse_entry(f"{TABLE}| C1 | a | b | c |\nHere p(x|y) is from LIT-2.\n")
    assert [claim.row for claim in entry.claims] == ["C1"]
    assert "<p>Here p(x|y)" in entry.html
    assert list_links(entry) == [("cites", "LIT-002", 7)]


def test_a_table_in_a_code_block_holds_no_claims():
    assert not parse_entry(f"```\n{TABLE}| C1 | a | b | c |\n```\n").claims


def test_a_repeated_or_unreadable_row_id_is_an_error():
    entry = parse_entry(f"{TABLE}| C1 | a | b | c |\n| c1 | d | e | f |\n| first | g | h | i |\n")
    assert [problem.line for problem in entry.problems] == [7, 8]
    assert len(entry.tables[0].rows) == 3


def test_dated_notes_are_found():
    entry = parse_entry("## Note of 2026-10-27: now held\n\nText.\n\n## Note of thanks\n")
    assert [note[:2] for note in entry.notes] == [("2026-10-27", "now held")]


@pytest.mark.parametrize(
    "source",
    [
        "<script>alert(1)</script>",
        "a <img src=x onerror=alert(1)> b",
        "[x](javascript:alert(1))",
        "[x](java&#9;script:alert(1))",
        "<javascript:alert(1)>",
        "![x](data:text/html,alert(1))",
        '[x](https://a.org/"onclick="alert(1))',
        r"$\text{<script>alert(1)</script>}$",
        "# <script>\n\n## <script>\n",
        "```<script>\n<script>\n```",
        f"{TABLE}| C1 | <script> | <img src=x> | c |\n",
    ],
)
def test_users_text_stays_text(source):
    entry = parse_entry(source)
    html = entry.html + str(entry.tables)
    assert not any(danger in html for danger in ("<script", "<img", 'href="java', '"onclick', 'src="data'))


def test_text_cannot_forge_a_placeholder():
    assert "\x1f" not in parse_entry("&#31;q0&#31; \x1ft0\x1f `\x1f` $\\text{\x1f}$").html


def test_comments_are_dropped_from_html_and_text():
    entry = parse_entry("<!-- secret -->\n\nSeen <!-- secret --> here.\n", front="summary: A <!-- secret --> b\n")
    assert "secret" not in f"{entry.html}{entry.text}{entry.fields_html}"


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (b"# Only a heading\n", 1, "no front matter"),
        (b"---\ntitle: T\n", 1, "never ends"),
        (b"---\ntitle: T\nsummary: a: b\n---\n", 3, "bad YAML"),
        (b"---\ntitle: T\ntitle: U\n---\n", 3, "duplicate key"),
        (b"---\ntitle: T\n---\ncaf\xe9\n", 4, "not UTF-8"),
        (b"---\n- a\n---\n", 2, "key: value"),
    ],
)
def test_an_unreadable_entry_names_its_line_and_cause(data, line, cause):
    (problem,) = read_entry("record/NOTE-1.md", data).problems
    assert (problem.line, problem.severity) == (line, "error")
    assert cause in problem.message


def test_a_results_wording_is_its_title_and_statement():
    def hash_wording(title="T", statement="It is so.", scope="Wide."):
        body = f"# THEORY-001: {title}\n\n## Statement\n\n{statement}\n\n## Scope\n\n{scope}\n"
        return parse_entry(body, f"title: {title}\n", "THEORY-001").claims[0].wording

    assert hash_wording() == hash_wording(scope="Narrow.") == hash_wording(statement="It  is\nso. <!-- check -->")
    assert len({hash_wording(), hash_wording(title="U"), hash_wording(statement="It is not so.")}) == 3
