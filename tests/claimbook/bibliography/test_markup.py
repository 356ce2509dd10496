import pytest

from claimbook.bibliography.latex import to_text
from claimbook.bibliography.rich_text import strip_markup


@pytest.mark.parametrize(
    ("latex", "expected"),
    [
        (r"10\textsuperscript{-3} mol H\textsubscript{2}O", "10⁻³ mol H₂O"),
        (r"the 19\textsuperscript{th} V\textsubscript{max}", "the 19th V$_{max}$"),
        (r"\enquote{a \mkbibquote{\emph{b}}} \mkbibparens{c}", "“a “b”” (c)"),
        (r"{\noopsort{1973b}}1981", "1981"),
        (r"10{\textless}sup{\textgreater}9{\textless}/sup{\textgreater} and 10<sup>9</sup>", "10⁹ and 10⁹"),
        (r"a $\{$GAN$\}$ in \textcolor{red}{colour}", "a GAN in colour"),
        (r"R\&amp;amp;D of \&lt;i\&gt;E. coli\&lt;/i\&gt;", "R&D of E. coli"),
        ("Figure~2 has ~40 of $a ~1$", "Figure 2 has ~40 of $a ~1$"),
        (r"\mnras", "Monthly Notices of the Royal Astronomical Society"),
    ],
)
def test_macros_are_expanded(latex, expected):
    assert to_text(latex) == expected


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("10<SUP>9</SUP> and CO<inf>2</inf> in <u>a</u><br/><tt>b</tt>", "10⁹ and CO₂ in a b"),
        ("&lt;i&gt;E. coli&lt;/i&gt; R&amp;amp;D, p &lt; 5", "E. coli R&D, p < 5"),
        ("List<T>, a<b, c>d and the <title> tag", "List<T>, a<b, c>d and the <title> tag"),
        ("In\n  <i>yeast</i>\n  : H\n  <sub>2</sub>\n  O and\n  <sup>13</sup>\n  C", "In yeast: H₂O and ¹³C"),
        ("<math> <msubsup> <mi>x</mi> <mn>1</mn> <mn>2</mn> </msubsup> </math>", "x₁²"),
        ("<mml:mfrac><mml:mn>1</mml:mn><mml:mrow><mml:mi>a+b</mml:mi></mml:mrow></mml:mfrac>", "1/(a+b)"),
        ("<math><mmultiscripts><mi>C</mi><mprescripts/><none/><mn>14</mn></mmultiscripts></math>", "¹⁴C"),
        ("<math><semantics><msqrt><mi>s</mi></msqrt><annotation>\\sqrt s</annotation></semantics></math>", "√s"),
        ("<inline-formula> <tex-math notation='LaTeX'>$L_1$ </tex-math></inline-formula> norm", "$L_1$ norm"),
        ("<alternatives> <tex-math>x^2</tex-math> <mml:math><mml:mi>x</mml:mi></mml:math></alternatives>", "$x^2$"),
        ("<jats:sec><jats:title>Aims</jats:title><jats:p>One.<jats:break/></jats:p></jats:sec>", "Aims: One."),
        ("<i>" * 500 + "deep", "deep"),
    ],
    ids=lambda text: text[:20],
)
def test_tags_are_converted(markup, expected):
    assert " ".join(strip_markup(markup).split()) == expected
