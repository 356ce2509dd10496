import os
import re
import shutil
import subprocess

import pytest

from claimbook.errors import InvalidFileError, StaleEvidenceError, UsageError
from claimbook.manuscripts.figures import convert_figure
from claimbook.manuscripts.formats import format_table, format_value

LATEX = r"""\documentclass{article}
\usepackage{siunitx}
\usepackage{generated/claimbook}
\usepackage{hyperref}
\begin{document}
\listoffigures
\section{Slope \cbvalue[.2f]{fit.slope/shift}\cbclaim{CLAIM-001}}
A(\cbvalue[.3f]{fit.slope/beta}) B($\cbvalue[.2f]{fit.slope/shift}$) C(\num{\cbvalue[.2f]{fit.slope/shift}})
D(\cbvalue[.1\%]{fit.slope/accuracy}) E(\cbvalue[,d]{fit.slope/row_count}) F(\num{\cbvalue[,d]{fit.slope/row_count}})
\cbclaim{CLAIM-001}
G($p \cbvalue[p]{fit.slope/p value}$) H(\SI{\cbquote[\pm0.01]{fit.slope/beta}{0.11}}{\metre}) I(\cbignore{16})
J(\cbvalue[.1e]{fit.slope/p value}) K(\num{\cbvalue[.1e]{fit.slope/p value}})
\input{parts/floats}
\end{document}
"""
FLOATS = r"""
\begin{table}[h]\cbtable[s,.1\%,{,d}]{fit.slope/scores}\end{table}
\begin{tabular}{lS}L & \cbvalue[.2f]{fit.slope/shift}\\
N & {\tablenum{\cbvalue[,d]{fit.slope/row_count}}}\end{tabular}
\begin{figure}[h]\cbfigure[width=.5\linewidth]{fit.slope/line}\caption{M(\cbvalue[.2f]{fit.slope/shift})}\end{figure}
"""
PRINTED_VALUES = [
    *("A(0.110)", "B(−0.25)", "C(−0.25)", "D(87.3%)", "E(10,432)", "F(10432)", "G(p<.001)", "H(0.11m)", "I(16)"),
    *(
        "J(3.1×10−4)",
        "K(3.1×10−4)",
        "L−0.25",
        "N10432",
        "M(−0.25)",
        "ours87.3%1,200",
        "[a]50%&$x",
        r"\input{b}α--<−50.0%",
    ),
]
MARKDOWN = """---
abstract: |
  A([](value:fit.slope/beta ".3f"))
filters: [generated/claimbook.lua]
---

B([](value:fit.slope/shift ".2f")) C([0.11](value:fit.slope/beta)) D([16](value:none))
E([](value:fit.slope/p%20value "p")) [It *holds*](claim:CLAIM-001).

![Scores of [3](value:none) methods](table:fit.slope/scores "top_1=.2f")

![A line](figure:fit.slope/line){width=50%}
"""


def run_tool(directory, *command):
    if not shutil.which(command[0]):
        if os.environ.get("CLAIMBOOK_REQUIRE_TOOLS") == "1":
            pytest.fail(f"{command[0]} is not installed")
        pytest.skip(f"{command[0]} is not installed")
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, errors="replace", timeout=120)
    assert process.returncode == 0, process.stdout[-2000:] + process.stderr[-2000:]
    return process.stdout + process.stderr


def compile_latex(directory, pass_count=1):
    for _ in range(pass_count):
        log = run_tool(directory, "pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "main.tex")
    return log, run_tool(directory, "pdftotext", "-layout", "main.pdf", "-")


def export(book, format_name="latex", directory="paper/generated", **options):
    warnings = []
    return book.record.export_manuscripts(
        format_name, book.root / directory, notify=warnings.append, **options
    ), warnings


def write_latex(book):
    book.write("paper/main.tex", LATEX)
    book.write("paper/parts/floats.tex", FLOATS)


def test_the_latex_export_and_the_flattened_source_print_the_same_values(book):
    write_latex(book)
    assert export(book)[1] == []
    log, text = compile_latex(book.root / "paper", pass_count=2)
    assert "claimbook Warning" not in log
    compact_text = re.sub(r"\s", "", text)
    assert [value for value in PRINTED_VALUES if value not in compact_text] == []
    assert compact_text.count("M(−0.25)") == 2  # In the caption and in the list of figures.
    assert "A(0.110) B(" in text

    export(book, directory="flat", flatten=True)
    assert not re.search(r"\\cb|\\input\{parts|claimbook", (book.root / "flat/main.tex").read_text())
    assert re.sub(r"\s", "", compile_latex(book.root / "flat", pass_count=2)[1]) == compact_text
    assert "A(0.110)" in run_tool(book.root / "flat", "pandoc", "main.tex", "--to=plain")


@pytest.mark.parametrize("options", ["", "round-mode=places"])
def test_an_unknown_key_inside_siunitx_prints_a_mark_and_a_warning(book, options):
    body = r"A(\num{KEY}) B($\SI{KEY}{\metre}$) \begin{tabular}{S}{\tablenum{KEY}}\end{tabular} \section{C(KEY)}"
    body = body.replace("KEY", r"\cbvalue{fit.slope/no_such}")
    preamble = LATEX.partition(r"\listoffigures")[0].replace("{siunitx}", f"{{siunitx}}\\sisetup{{{options}}}")
    book.write("paper/main.tex", preamble + body + r"\end{document}")
    export(book)
    log, text = compile_latex(book.root / "paper")
    assert log.count("claimbook Warning") >= text.count("??") == 4
    assert re.search(r"A\(\[\?\?\][.0]*\)B\(\[\?\?\][.0]*m\)", re.sub(r"\s", "", text))


def test_an_unknown_key_prints_a_mark_and_a_warning(book):
    body = r"$\cbvalue{fit.slope/no_such}$ \cbtable{a/b} \cbfigure{a/c}"
    book.write("paper/main.tex", LATEX.partition(r"\listoffigures")[0] + body + r"\end{document}")
    assert "no such value" in export(book)[1][-1]
    log, text = compile_latex(book.root / "paper")
    assert log.count("claimbook Warning") == text.count("??") == 3
    with pytest.raises(InvalidFileError, match="not flattened"):
        export(book, directory="flat", flatten=True)


def test_the_filter_and_the_flattened_markdown_print_the_same_values(book):
    book.write("paper/main.qmd", MARKDOWN)
    export(book, "quarto")
    export(book, "quarto", "flat", flatten=True)
    assert "claimbook" not in (book.root / "flat/main.qmd").read_text()
    command = "pandoc", "--from=markdown", "main.qmd", "--default-image-extension=png", "--wrap=none"
    filter_option = "--lua-filter=generated/claimbook.lua"
    for directory, options in (book.root / "paper", [filter_option]), (book.root / "flat", []):
        html = run_tool(directory, *command, *options, "--standalone", "--metadata=title:T").replace("\u00a0", " ")
        text = re.sub(r"<[^<>]*>", "", html)
        for expected in "A(0.110)", "B(−0.25) C(0.11) D(16) E(&lt; .001) It holds.", "*none*", r"$x_1$ \input{b} α--":
            assert expected in text
        assert re.search(r"<caption>Scores of 3 methods\s*</caption>.*>0\.87</td>", html, re.DOTALL)
        assert (directory / re.search('<img src="([^"]+)"', html)[1]).is_file()
    body = run_tool(book.root / "paper", *command, filter_option, "--to=latex")
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}\providecommand\pandocbounded{}"
    book.write("paper/main.tex", rf"{preamble}\begin{{document}}{body}\end{{document}}")
    assert "B(−0.25)" in compile_latex(book.root / "paper")[1]


def test_check_reports_what_is_out_of_date_and_only_exported_files_are_removed(book, cli):
    write_latex(book)
    directory = book.root / "paper/generated"
    command = "export", "--format", "latex", "--out", directory
    assert (cli(*command, "--check").code, directory.exists()) == (1, False)
    assert (cli(*command).code, cli(*command, "--check").code) == (0, 0)
    (figure,) = directory.glob("*.pdf")
    figure.write_bytes(b"corrupt")
    assert export(book, check=True)[0].written == [figure.name]
    assert export(book)[0].written == [figure.name]
    book.write("paper/generated/own.pdf", "mine")
    book.write("paper/parts/floats.tex", "")
    assert export(book)[0].removed == [figure.name]
    assert sorted(os.listdir(directory)) == ["claimbook-manifest.json", "claimbook.sty", "own.pdf"]


def test_flattening_never_replaces_the_source_or_an_edited_copy(book):
    write_latex(book)
    export(book, directory="flat", flatten=True)
    book.write("flat/main.tex", "Edited for the journal.")
    for directory in "paper", "flat":
        before = (book.root / directory / "main.tex").read_bytes()
        with pytest.raises(UsageError, match="is not replaced"):
            export(book, directory=directory, flatten=True)
        assert (book.root / directory / "main.tex").read_bytes() == before


def test_lint_warns_while_an_export_has_an_old_result(book):
    write_latex(book)
    book.write("paper/main.qmd", MARKDOWN)
    export(book)
    export(book, "quarto")
    assert book.list_problems() == []
    book.write("checks/fit.py", (book.root / "checks/fit.py").read_text().replace("34000", "35000"))
    assert [str(problem).partition(" is out of date")[0] for problem in book.record.verify(jobs=1).problems] == [
        "paper/main.qmd:4: warning: paper/generated/claimbook.lua",
        "paper/main.tex:3: warning: paper/generated/claimbook.sty",
    ]


def test_stale_evidence_is_not_exported(book):
    write_latex(book)
    book.write("checks/fit.py", (book.root / "checks/fit.py").read_text().replace("0.11042", "0.2"))
    with pytest.raises(StaleEvidenceError, match=r"fit\.slope \(stale\)"):
        export(book)
    assert not (book.root / "paper/generated").exists()


def test_a_figure_keeps_its_size_and_reads_no_other_file():
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="144pt" height="72pt" viewBox="0 0 144 72">{}</svg>'
    assert b"/MediaBox [0 0 144 72]" in convert_figure(svg.format("").encode(), ".pdf")
    with pytest.raises(ValueError, match="external image"):
        convert_figure(svg.format('<image href="photo.png"/>').encode(), ".pdf")


@pytest.mark.parametrize(
    ("value", "specification", "expected"),
    [
        (0.11042, "", "0.110"),
        (0.9996, "", "1.00"),
        (1234.56, "", "1235"),
        (12.0, "d", "12"),
        (10432.0, ",", "10,432"),
        (-0.001, ".2f", "0.00"),
        (-0.456, "apa2", "-.46"),
        (0.0321, "p", ".032"),
        (0.0321, "peq", "= .032"),
        (0.00099, "peq", "< .001"),
        (0.9996, "p", "> .999"),
    ],
)
def test_a_value_is_formatted(value, specification, expected):
    assert format_value(value, specification) == expected


def test_a_decimal_comma_is_written_when_it_is_set():
    assert format_value(1234.5, ",.2f", ",") == "1\u202f234,50"


@pytest.mark.parametrize(("value", "specification"), [(1.5, "d"), (2, "p"), (1, "\\>9"), (1, ".9999999f"), (1, ".2d")])
def test_an_invalid_format_is_refused(value, specification):
    with pytest.raises(ValueError, match="format"):
        format_value(value, specification)


def test_a_column_has_equal_decimals_by_default():
    table = format_table({"columns": ["a", "b"], "rows": [[0.5, 12.34567], [0.25, 0.98765]]}, "")
    assert [[cell.text for cell in row] for row in table.rows] == [["0.50", "12.346"], ["0.25", "0.988"]]
