import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claimbook.manuscripts.notation import parse_number, rewrite_number
from claimbook.verdicts.quotes import evaluate_quote, parse_quote_range

NOTATIONS = [
    (r"15\%", 0.15, 0.005),
    (r"15\,\%", 0.15, 0.005),
    (r"10\,000", 10_000, 0.5),
    ("10{,}000", 10_000, 0.5),
    ("1 234 567.5", 1_234_567.5, 0.05),
    (".05", 0.05, 0.005),
    ("{-}0.25", -0.25, 0.005),
    ("$-$0.25", -0.25, 0.005),
    ("$-0.25$", -0.25, 0.005),
    ("--0.25", -0.25, 0.005),
    (r"3\times10^{-4}", 3e-4, 5e-5),
    (r"$3.0 \cdot 10^{4}$", 3e4, 500),
    ("3.1 × 10⁻⁴", 3.1e-4, 5e-6),
    ("3×10^-4^", 3e-4, 5e-5),
    ("1.50e-03", 1.5e-3, 5e-6),
    (r"\num{1.2e3}", 1200, 50),
    (r"\num{1,234}", 1.234, 0.0005),
    (r"\SI{3.2}{\metre\per\second^{2}}", 3.2, 0.05),
    (r"\SI[mode=text]{15}{\percent}", 0.15, 0.005),
    (r"\textbf{93.4}", 93.4, 0.05),
    (r"$\mathbf{-93.4}$", -93.4, 0.05),
    (r"{\bf 93.4}\%", 0.934, 0.0005),
    ("**93.4**", 93.4, 0.05),
    ("0.42^{**}", 0.42, 0.005),
    (r"\sim 1200", 1200, 50),
    (r"0\farcs25", 0.25, 0.005),
    ("≈3.1", 3.1, 0.05),
    (r"\approx 100\%", 1, 0.05),
    ("~100", 100, 25),
]


@pytest.mark.parametrize(("text", "value", "half_unit"), [*NOTATIONS, ("10^5", 1e5, 5e4), ("10⁻⁵", 1e-5, 5e-6)])
def test_a_printed_number_has_its_value_and_precision(text, value, half_unit):
    number = parse_number(text)
    assert (float(number.value), float(number.half_unit)) == (value, half_unit)


@pytest.mark.parametrize(("text", "value"), [("0,25", 0.25), ("0{,}25", 0.25), ("1.234,5", 1234.5), ("0.250", 0.25)])
def test_a_decimal_comma_is_read_when_it_is_set(text, value):
    assert float(parse_number(text, ",").value) == value


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (r"1.2 \pm 0.3", "each part"),
        ("3--5", "each part"),
        ("[0.1, 0.4]", "each part"),
        ("1.2^{+0.3}_{-0.1}", "each part"),
        ("0,25", "decimal_separator"),
        ("1,23,456", "Write one"),
        ("2^5", "Write one"),
        ("1 2", "Write one"),
        ("9" * 5000, "Write one"),
        ("{" * 190 + "x", "Write one"),
    ],
)
def test_anything_but_one_number_is_refused_with_advice(text, advice):
    with pytest.raises(ValueError, match=advice):
        parse_number(text)


@pytest.mark.parametrize(
    ("text", "low", "high", "status"),
    [
        ("< .001", 0.0003, 0.0003, "agrees"),
        ("< .001", 0.001, 0.001, "off"),
        (r"\le 0.05", 0.05, 0.05, "agrees"),
        (r"\leq 0.05", 0.0504, 0.0504, "off"),
        ("< 0", 0, 0, "off"),
        (r"> 90\%", 0.89, 0.95, "inconclusive"),
        (r"$\geq 10^{3}$", 2000, None, "agrees"),
        (r"\sim 10^5", 2.9e5, 2.9e5, "agrees"),
        (r"\sim 10^5", 4e5, 4e5, "off"),
        (r"\frac{1}{3}", 1 / 3, 1 / 3, "agrees"),
    ],
)
def test_an_inequality_or_approximation_is_evaluated(text, low, high, status):
    assert evaluate_quote(parse_quote_range(text, ""), low, high) == status


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("0.120", 0.11042, "0.110"),
        (".05", 0.031, ".03"),
        (".05", 1.5, "1.50"),
        (r"\textbf{85.0}\,\%", 0.8731, r"\textbf{87.3}\,\%"),
        ("10{,}000", 1_234_567.4, "1{,}234{,}567"),
        (r"10\,000", 950, "950"),
        ("{-}0.25", -0.31, "{-}0.31"),
        ("$-$0.25", 0.31, "0.31"),
        ("$0.25$", -0.31, "$-0.31$"),
        (r"3.0\times10^{-4}", 9.97e-6, r"1.0\times10^{-5}"),
        (r"3\times10^4", 2e12, r"2\times10^{12}"),
        ("3.1 × 10⁻⁴", 4.26e12, "4.3 × 10¹²"),
        ("1.5e-03", 0.021, "2.1e-02"),
        (r"\sim 10^5", 8e6, r"\sim 10^7"),
        (r"\sim 1200", 3456, r"\sim 3500"),
        (r"\SI{3.2}{\metre^2}", 14.26, r"\SI{14.3}{\metre^2}"),
    ],
)
def test_a_rewritten_number_keeps_its_notation(text, value, expected):
    assert rewrite_number(text, value) == expected


@pytest.mark.parametrize(("text", "value"), [("< .001", 0.03), ("4/105", 0.5), ("0.01", 1e-5), ("10^5", 4e5)])
def test_a_number_is_not_rewritten_if_its_notation_cannot_express_the_value(text, value):
    with pytest.raises(ValueError, match=r"inequality|fraction|zero|power of ten"):
        rewrite_number(text, value)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from(NOTATIONS), st.floats(1e4, 1e12), st.sampled_from([1, -1]))
def test_a_rewritten_number_agrees_with_the_value(notation, magnitude, sign):
    value = sign * magnitude
    assert evaluate_quote(parse_quote_range(rewrite_number(notation[0], value), ""), value, value) == "agrees"
