import json

import pytest

from claimbook.errors import NotFoundError, StaleEvidenceError
from claimbook.manuscripts.latex_numbers import find_latex_numbers
from claimbook.manuscripts.latex_scanner import scan_latex
from claimbook.manuscripts.markdown_numbers import find_markdown_numbers
from claimbook.manuscripts.markdown_scanner import MarkdownDocument


def list_latex_numbers(source):
    return [token.text for token in find_latex_numbers(source, scan_latex("a.tex", source), ".")]


def list_markdown_numbers(source):
    return [token.text for token in find_markdown_numbers(MarkdownDocument("a.qmd", source), ".")]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"of 10\,000 rows, 15\% had .05 and {-}0.25.", [r"10\,000", r"15\%", ".05", "{-}0.25"]),
        (r"$3\times10^{-4}$ or $\sim 10^5$, $p < .001$", [r"3\times10^{-4}", r"\sim 10^5", "< .001"]),
        (r"$1.2 \pm 0.3$, $1.2^{+0.3}_{-0.1}$", ["1.2", "0.3", "1.2", "+0.3", "-0.1"]),
        (r"$12^{+3}_{-2}$", ["12", "+3", "-2"]),
        (r"$[0.1, 0.4]$, 3--5 and 7-9 runs", ["0.1", "0.4", "3", "5", "7", "9"]),
        (r"\num{1e3} and \SI{3.2}{\metre^2}", [r"\num{1e3}", r"\SI{3.2}{\metre^2}"]),
        (r"\begin{tabular}{p{3cm}r}\multicolumn{2}{c}{7.5} & \textbf{93.4}\\[2mm]\end{tabular}", ["7.5", "93.4"]),
        (r"\caption{With $n = 2000$ and 1950 samples, at~5 mm}", ["2000", "1950", "5"]),
        (r"\setlength{\a}{3}\abstract{Up 4\%}\def\x{9}\begin{document}$K = 3$", [r"4\%", "3"]),
        (r"\textcolor{red!50}{0.7} \resizebox{0.9\textwidth}{!}{0.8} a 95\% CI", ["0.7", "0.8"]),
        ("In Table 2, 45 of them, for example 25 runs at step 5000", ["45", "25", "5000"]),
        (r"$\sim -19^\circ$, $5''$, $(10\pm1)$, $t(28) = 12$", [r"\sim -19", "5", "10", "1", "12"]),
        ("2048 units of 32x32", ["2048", "32", "32"]),
    ],
)
def test_results_in_latex_are_listed(source, expected):
    assert list_latex_numbers(source) == expected


@pytest.mark.parametrize(
    "source",
    [
        "% 0.5\n",
        r"\documentclass[12pt]{article}\geometry{margin=2.5cm}\begin{document}",
        r"\citep[p.~12]{smith99} \ref{fig:2} Figure~3, Sections 2.1 and 4, Eq.~(5)",
        r"\url{https://a.org/12} \href{https://a.org/3}{here} doi:10.1000/182",
        r"\vspace{-3mm} \includegraphics[scale=0.5]{a-1.pdf} \vskip 0.2in \hspace*{1em} 0.5\linewidth",
        r"\cmidrule(lr){2-3} \multirow{4}{*}{a} \cline{1-2}",
        r"\begin{tikzpicture}\draw (0.5,1);\end{tikzpicture}",
        r"\[ x = 0.5 \] $$ y = 2.5 $$ \begin{align*} z = 3.5 \end{align*}",
        r"$x_1 + y^2 - z_{i,12}$, $1 - p$, $2\pi$, $\frac{3}{4}$, $N(0, 5)$, cm$^{-3}$",
        "on 12 March 2021, 2020-01-05, in 1998, 2019--2021, the 1990s, at 12:30",
        "version 2.1, v3.2, Python 3.11, 1.2.3, Appendix B.1.3, 0x7f, 2I/Borisov",
        r"GPT-4, CIFAR-10, ResNet50, COVID-19, GPT-3.5, 3D, the 2nd, 21$^{\text{st}}$",
        r"\texttt{seed=42} \verb|x = 3| \begin{verbatim}5\end{verbatim}",
        r"\cbignore{16} \cbquote{a/b}{0.5} \cbvalue[.3f]{a/b}",
        r"\newcommand{\half}[1]{0.5#1}",
    ],
)
def test_other_numerals_in_latex_are_skipped(source):
    assert list_latex_numbers(source) == []


def test_markdown_keeps_prose_captions_tables_and_the_abstract():
    source = (
        "---\nfontsize: 11\nabstract: |\n    We gain 4.5%.\nfig-width: 6\n---\n\n## 2. Results {#sec-2}\n\n"
        "1. It is 3.1 × 10⁻⁴ [@a2020, p. 3; @b], with $r = -0.4$ and `x = 5`. <!-- 6 -->\n\n$$y = 7.5$$\n\n"
        "```{r}\n#| fig-cap: Over 80 runs\nx <- 9\n```\n\n![At 0.25](a-1.png){width=50%}\n\n"
        "| a |\n|--:|\n| **12.5** |\n\n> 30 cases, [see](https://a.org/8), `r round(x, 2)`\n"
    )
    expected = ["4.5%", "3.1 × 10⁻⁴", "-0.4", "80", "0.25", "12.5", "30", "`r round(x, 2)`"]
    assert list_markdown_numbers(source) == expected


def test_every_number_has_a_status_and_untied_ones_have_candidates(book, cli):
    book.write(
        "paper/main.tex",
        "\\cbquote{fit.slope/beta}{0.11} \\cbquote{fit.slope/beta}{0.2} \\cbvalue[.1f]{fit.slope/shift}\n"
        "\\variable{output/a.txt} 87.3\\% and 7\n87.3\\%",
    )
    book.write_entry("CASE-001", body="It has 10,432 rows. %% 77 %%")
    numbers = json.loads(cli("numbers", "--json").out)
    accuracies = ["fit.slope/accuracy", "fit.slope/scores/ours/top_1"]
    assert [(item["line"], item["text"], item["status"], item["target"], item["candidates"]) for item in numbers] == [
        (1, "0.11", "agrees", "fit.slope/beta", []),
        (1, "0.2", "off", "fit.slope/beta", []),
        (1, "-0.3", "generated", "fit.slope/shift", []),
        (2, "\\variable{output/a.txt}", "generated", None, []),
        (2, "87.3\\%", "untied", None, accuracies),
        (2, "7", "untied", None, []),
        (3, "87.3\\%", "untied", None, accuracies),
        (4, "10,432", "untied", None, ["fit.slope/row_count"]),
    ]
    assert "Manuscripts: 7 numbers: 1 agrees, 2 generated, 1 off, 3 untied." in cli("numbers").out
    output = cli("numbers", "--untied", "paper").out
    assert (output.count("87.3"), "(2 times, also at :3)" in output, "10,432" in output) == (1, True, False)
    with pytest.raises(NotFoundError, match="no manuscript or entry at thesis"):
        book.record.numbers("thesis")


def test_update_changes_only_the_digits_of_numbers_that_are_off(book, cli):
    latex = (
        "\ufeffé \\cbquote{fit.slope/accuracy}{\\textbf{%s\\%%}}\r\n%% \\cbquote{fit.slope/beta}{9}\r\n"
        "$\\cbquote{fit.slope/shift}{%s}$ \\cbquote{fit.slope/shift}{%s} \\cbquote{fit.slope/beta}{.11}"
    )
    entry = '---\ntitle: T\n---\né [**%s**](value:fit.slope/row_count "±5") `[1](value:fit.slope/beta)`'
    manuscript_path = book.write("paper/main.tex", (latex % ("85.0", "0.30", "0.3")).encode())
    entry_path = book.write("record/cases.d/CASE-001.md", (entry % "9,000").encode())
    process = cli("numbers", "--update")
    assert (process.code, "paper/main.tex:3: 0.30 → -0.25 (fit.slope/shift)" in process.out) == (0, True)
    assert manuscript_path.read_bytes().decode() == latex % ("87.3", "-0.25", "\\ensuremath{-}0.3")
    assert entry_path.read_bytes().decode() == entry % "10,432"
    assert book.list_problems() == []


@pytest.mark.parametrize(
    "source",
    [
        r"\cbquote{fit.slope/beta}{< .05}",
        r"$p < \cbquote{fit.slope/beta}{.50}$",
        r"\cbquote{fit.slope/accuracy}{85}\%",
        r"$-\cbquote{fit.slope/shift}{0.30}$",
    ],
)
def test_update_leaves_a_number_whose_rewriting_would_mislead(book, cli, source):
    path = book.write("paper/main.tex", source)
    process = cli("numbers", "--update")
    assert (process.code, "is still off" in process.err, path.read_text()) == (1, True, source)


def test_update_refuses_while_the_evidence_is_stale(book):
    path = book.write("paper/main.tex", source := r"\cbquote{fit.slope/beta}{0.5}")
    book.write("checks/fit.py", (book.root / "checks/fit.py").read_text().replace("0.11042", "0.2"))
    with pytest.raises(StaleEvidenceError, match="claimbook verify"):
        book.record.update_numbers()
    assert (path.read_text(), book.record.numbers("paper")[0].status) == (source, "stale")
