import pytest


def lint_manuscript(book, text, path="paper/main.tex"):
    book.write(path, text.encode())
    return [problem for problem in book.list_problems() if problem.startswith("paper/")]


def test_a_number_that_is_off_is_reported_at_its_line_in_an_included_file(book):
    book.write("paper/parts/a.tex", "\n\\subfile{b}\\cbquote{fit.slope/row\\_count}{10\\,432}\n")
    book.write("paper/parts/b.tex", "\n\n$\\cbquote{fit.slope/beta}{0.120}$\n")
    (problem,) = lint_manuscript(book, "\\cbquote{fit.slope/p value}{< .001}\n\\include{parts/a}\n")
    assert problem.startswith("paper/parts/b.tex:3: error: the quote 0.120 is off: fit.slope/beta is 0.11042.")
    book.write("paper/parts/b.tex", "$\\cbquote{fit.slope/beta}{0.110}$\n")
    assert book.list_problems() == []


def test_a_changed_result_is_reported_without_an_edit_to_the_manuscript(book):
    assert lint_manuscript(book, "\\cbquote{fit.slope/beta}{0.110}") == []
    book.write("checks/fit.py", 'from claimbook import check\n@check()\ndef slope(run):\n    run.value("beta", 0.3)\n')
    assert [problem.path for problem in book.record.verify(jobs=1).problems] == ["paper/main.tex"]


def test_ties_to_a_check_without_current_results_get_one_warning_for_each_check(book):
    text = "\\cbclaim{CLAIM-001}\n\\cbquote{fit.slope/beta}{0.110}\n\\cbvalue{fit.slope/shift}"
    assert lint_manuscript(book, text) == []
    book.write_checks("fit", '@check("CLAIM-001")\ndef slope(run):\n    run.value("beta", 0.3)\n')
    book.write_checks("new", '@check()\ndef total(run):\n    run.value("n", 3)\n')
    assert [problem.partition(". Run")[0] for problem in lint_manuscript(book, text + "\n\\cbvalue{new.total/n}")] == [
        "paper/main.tex:1: warning: this text depends on CLAIM-001, which is stale",
        "paper/main.tex:2: warning: 2 ties in this file cannot be checked, since fit.slope is stale",
        "paper/main.tex:4: warning: 1 tie in this file cannot be checked, since new.total is stale",
    ]


@pytest.mark.parametrize(
    "wrapper",
    [
        "% TIE",
        "a\\\\% TIE",
        "\\verb|TIE|",
        "\\begin{lstlisting}\n{ TIE\n\\end{lstlisting}",
        "\\iffalse \\ifx a b\\fi TIE \\fi",
        "\\end{document}\nTIE",
        "<<a>>=\nTIE\n@",
    ],
)
def test_inactive_source_is_not_checked(book, wrapper):
    assert lint_manuscript(book, wrapper.replace("TIE", "\\cbquote{fit.slope/beta}{9}")) == []


@pytest.mark.parametrize(
    "wrapper",
    [
        "5\\% TIE",
        "\\url{a%20b} TIE",
        "\\iffalse a\\else TIE\\fi",
        "\\let\\ifdraft\\iffalse TIE \\ifdraft a\\fi",
        "\\newcommand{\\slope}{TIE}",
        "\\providecommand{\\cbquote}[2]{#2} TIE",
        "\ufeff\r\nTIE\r\n",
    ],
)
def test_active_source_is_checked(book, wrapper):
    (problem,) = lint_manuscript(book, wrapper.replace("TIE", "\\cbquote {fit.slope/beta}%\n {9}"))
    assert "the quote 9 is off" in problem


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\n\\textbf{b \\emph{c}\n\n{d}", ":2: error: unbalanced brace: this `{` is never closed"),
        ("\\{\n\n a}", ":3: error: unbalanced brace: this `}`"),
        ("\n\\input{absent}", ":2: error: the included file `absent` does not exist"),
        ("\n\\input main", ":2: error: include cycle: paper/main.tex → paper/main.tex"),
        ("\\cbvalue{fit.slope/gamma}", "fit.slope records no such value. It has: beta, shift"),
        ("\\cbvalue[.3q]{fit.slope/beta}", "`.3q` is not a format"),
        ("\\cbvalue{fit.slope/scores/theirs/n}", "no number in that cell. Rows: ours"),
        ("\\cbtable[s,.2f]{fit.slope/scores}", "2 formats for 3 columns"),
        ("\\cbfigure{fit.slope/scores}", "no such figure. It has: line"),
        ("\\cbquote{fit.slope/beta} 0.11", "incomplete arguments"),
        ("\\cbquote{fit.slope/accuracy}{87}\\%", "put the percent sign inside"),
        ("\\def\\q#1{\\cbvalue{fit.slope/#1}}", "warning: \\cbvalue has a macro parameter"),
        ("\\cbclaim{CLAIM-9}", "error: `CLAIM-9` is not a claim"),
        ("\n\\cbclaim{claim-2}", ":2: error: this text depends on CLAIM-002, whose verdict is `fails`"),
        ("\\cbclaim{CLAIM-003}", "warning: this text depends on CLAIM-003, which is at risk from CLAIM-002"),
    ],
)
def test_an_error_is_reported_with_its_cause(book, text, message):
    (problem,) = lint_manuscript(book, text)
    assert message in problem


def test_cells_interval_ends_and_tolerances_resolve(book):
    low, high = book.record.sql("SELECT low, high FROM findings WHERE name = 'coin'").rows[0]
    text = (
        f"$[\\cbquote{{fit.slope/coin:low}}{{{low:.4f}}}, \\cbquote{{fit.slope/coin:high}}{{{high:.4f}}}]$"
        r"\cbquote[\pm0.03]{fit.slope/coin}{0.50} \cbquote{fit.slope/scores/ours/top_1}{\textbf{87.3\%}}"
        r"\cbquote{fit.slope/scores/row2/n}{34{,}000}"
    )
    assert lint_manuscript(book, text) == []
    assert [row[0] for row in book.record.sql("SELECT status FROM manuscript_ties").rows] == ["agrees"] * 5


def test_quarto_ties_are_checked_in_the_abstract_includes_and_html_blocks(book):
    book.write("paper/parts/_a.qmd", "é\n[**0.3**](value:fit.slope/beta)\n")
    text = (
        "---\nabstract: |\n    é [0.1](value:fit.slope/beta)\n\n    [0.2](value:fit.slope/beta)\n---\n"
        "{{< include parts/_a.qmd >}}\n\n`[9](value:fit.slope/beta)` <!-- [9](value:fit.slope/beta) -->\n\n"
        "<div>\n[0.4](value:fit.slope/beta) [16](value:none)\n</div>\n\n[0.5](value:fit.slope/p value)\n"
    )
    problems = lint_manuscript(book, text, "paper/main.qmd")
    assert [problem.split(" is ")[0] for problem in problems] == [
        "paper/main.qmd:5: error: the quote 0.2",
        "paper/main.qmd:12: error: the quote 0.4",
        "paper/main.qmd:15: error: `](value:`",
        "paper/parts/_a.qmd:2: error: the quote **0.3**",
    ]


def test_entries_share_the_notations_and_schemes(book):
    body = '[$3.1\\times10^{-4}$](value:fit.slope/p%20value) [](value:fit.slope/shift ".2f") [16](value:none)\n\n'
    book.write_entry("CASE-001", body=body + "![Scores](table:fit.slope/scores)\n")
    book.write("paper/main.tex", "")
    assert book.list_problems() == []
    rows = book.record.sql("SELECT kind, text, status FROM quotes").rows
    assert [tuple(row) for row in rows[1:]] == [("value", "−0.25", "generated"), ("table", "Scores", "generated")]
    assert rows[0][2] == "agrees"


def test_the_decimal_separator_is_a_setting(book):
    assert "decimal_separator" in lint_manuscript(book, "\\cbquote{fit.slope/beta}{0{,}11}")[0]
    book.write("pyproject.toml", '[tool.claimbook]\nmanuscripts = ["paper/*.tex"]\ndecimal_separator = ","\n')
    assert book.list_problems() == []


def test_impact_lists_the_lines_that_depend_on_a_claim(book):
    lint_manuscript(book, "It is false.\\cbclaim{CLAIM-002}\nSo is this.\\cbclaim{CLAIM-003}\n\\cbclaim{CLAIM-001}")
    assert [(item.id, item.title, item.depth) for item in book.record.impact("CLAIM-002")][1:] == [
        ("paper/main.tex:1", "It is false.", 1),
        ("paper/main.tex:2", "So is this.", 2),
    ]


def test_a_removed_manuscript_leaves_no_problem(book):
    assert lint_manuscript(book, "{")
    (book.root / "paper/main.tex").rename(book.root / "paper/main.txt")
    assert [problem.path for problem in book.record.lint()] == ["pyproject.toml"]


def test_a_manuscript_and_its_problems_are_not_published(book):
    assert lint_manuscript(book, "\\cbquote{fit.slope/beta}{7654321} Embargoed\\cbclaim{CLAIM-002}")
    book.record.build(verify=False)
    site = b"".join(path.read_bytes() for path in (book.root / "site").rglob("*") if path.is_file())
    assert b"CLAIM-002" in site
    assert [word for word in (b"7654321", b"Embargoed", b"main.tex") if word in site] == []
