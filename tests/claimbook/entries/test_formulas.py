"""Which text is a formula, and how formulas are rendered."""

import html
import re

import pytest

from claimbook.entries.mathml import MAX_BRACE_DEPTH, MAX_FORMULA_LENGTH
from claimbook.entries.reader import read_entry


def parse_entry(body, front_matter=""):
    return read_entry("record/NOTE-001.md", f"---\ntitle: T\n{front_matter}---\n{body}".encode())


def get_visible_text(markup):
    """Return the text of `markup` without whitespace, and with each formula in angle brackets."""
    markup = re.sub("<math[^>]*>", "⟨", markup).replace("</math>", "⟩")
    return "".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"$95% \pm 2$", "⟨95%±2⟩"),
        ("$$\n95% + 2 % a remark\n$$", "⟨95%+2⟩"),
        ("$5-$10, or US$5 to US$10", "$5-$10,orUS$5toUS$10"),
        (r"$5 and $x$, \$y$, $ z$", "$5and⟨x⟩,$y$,$z$"),
        ("$5 for `$x` and https://a.org/?$a=1&$b", "$5for$xandhttps://a.org/?$a=1&$b"),
        ("[[1, 0], [0, 1]] x[[1]] [[[a]]]", "[[1,0],[0,1]]x[[1]][[[a]]]"),
        (r"\(a*b*c\) \[ \{a\} \] \[x_1\]", "⟨a∗b∗c⟩⟨{a}⟩⟨x1⟩"),
        (r"\[sic\] \[12, 13\] \(see above\) \\(a\\)", r"[sic][12,13](seeabove)\(a\)"),
        ("a\n$$\nb\n=\nc\n+ d\n- e\n$$\nf", "a⟨b=c+d−e⟩f"),
        ("> $$\n> a\n> + b\n> $$", "⟨a+b⟩"),
        ("1. a\n\n    $$\n    b\n    + c\n    $$", "a⟨b+c⟩"),
        ("$a_1$ and $b_2$ **$c$**", "⟨a1⟩and⟨b2⟩⟨c⟩"),
        ("    $a$\n\n```\n$b$\n```", "$a$$b$"),
        (r"$$x \tag{A}$$", "⟨x(A)⟩"),
        (r"$$a &= b \tag{1} \\ c &= d \tag{2}$$", "⟨a=b(1)c=d(2)⟩"),
        (r"$\widetilde{x} \mathbbm{1} \text{if $y$} \sum_{\substack{i\\j}}$", "⟨x\u02dc𝟙ify∑ij⟩"),
        (r"$$\begin{split}a&=b\end{split}$$", "⟨a=b⟩"),
        ("\\begin{eqnarray}\na &=& b\n\\end{eqnarray}", "⟨a=b(1)⟩"),
        (r"$\newcommand{\R}{\mathbb{Q}}\def\p#1{(#1)}$ $\R\p x$", "⟨⟩⟨ℚ(x)⟩"),
        (r"$\newcommand{\f}[2][a]{#1\cdot#2}\DeclareMathOperator{\tr}{tr}\f{b}\f[c]d\tr$", "⟨a⋅bc⋅dtr⟩"),
        (r"\eqref{b} $$x\label{a}$$ \begin{equation}y\label{b}\end{equation} $\eqref{a}$", "⟨(2)⟩⟨x(1)⟩⟨y(2)⟩⟨(1)⟩"),
    ],
)
def test_rendered_text(source, expected):
    entry = parse_entry(source)
    assert get_visible_text(entry.html) == expected
    assert (entry.problems, entry.links, entry.file_links) == ([], [], [])


def test_a_line_break_in_a_display_formula_makes_rows():
    assert parse_entry(r"$$a \\ b$$").html.count("<mtr>") == 2


def test_macros_apply_to_the_front_matter_but_not_to_another_entry():
    entry = parse_entry(r"$\newcommand{\mine}{y}$", "summary: $\\mine$\n")
    assert get_visible_text(entry.fields_html["summary"]) == "⟨y⟩"
    assert len(parse_entry(r"$\mine$").problems) == 1


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (r"$\unknown <b$", r'Unknown command "\unknown"'),
        (r"$\frac{a}{$", "cannot be rendered"),
        (r"$\newcommand{\a}$", "lacks an argument"),
        (r"$\eqref{absent}$", r"\label{absent}"),
        ("$$\na\n\nb", "not closed"),
    ],
)
def test_a_formula_that_cannot_be_rendered_is_reported(source, cause):
    entry = parse_entry(f"$x$\n\n{source}")
    (problem,) = entry.problems
    assert (problem.line, problem.severity) == (6, "warning") and cause in problem.message
    assert "<mi>x</mi>" in entry.html and "<b" not in entry.html


@pytest.mark.parametrize(
    "latex",
    [
        "{" * 20_000 + "x" + "}" * 20_000,
        "{" * (MAX_BRACE_DEPTH + 1) + "x" + "}" * (MAX_BRACE_DEPTH + 1),
        r"\def\a{{{{{\a}}}}}\a",
        r"\def\a#1{\a{#1#1}}\a x",
    ],
    ids=["length", "depth", "recursion", "doubling"],
)
def test_a_formula_past_a_limit_is_an_error(latex):
    (problem,) = parse_entry(f"${latex}$").problems
    assert problem.severity == "error" and "refused" in problem.message


@pytest.mark.parametrize("unit", [r"\sqrt", r"\left(", r"\hat", r"\frac1", r"\not", r"\rm", r"a\over "])
def test_nesting_without_braces_does_not_overflow_the_stack(unit):
    entry = parse_entry("$" + unit * (MAX_FORMULA_LENGTH // len(unit) - 1) + " x$")
    assert "<math" in entry.html or len(entry.problems) == 1
