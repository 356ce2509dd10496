"""Search postings, drawn intervals and printed numbers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimbook.entries.reader import read_entry
from claimbook.site import filters, intervals
from claimbook.site.search import postings
from claimbook.site.search.layout import BASE, LEVELS
from claimbook.site.search.words import tokenize_text

WORDS = ["a", "eightful", "eightfull", "sixteen_letters", "sixteenletterlon", "sixteenletterlong", "x" * 65, "Ünï", "—"]
texts = st.lists(st.sampled_from(WORDS) | st.text(max_size=12), max_size=12).map(" ".join)
floats = st.floats(allow_nan=False, allow_infinity=False)


def build_index(documents):
    index = postings.PostingsBuilder()
    for rank, (title, text) in enumerate(documents):
        index.add_document(rank, tokenize_text(title), LEVELS - 1, tokenize_text(text))
    return {
        term: [divmod(ord(item) - BASE, LEVELS) for item in matches] for term, matches in index.get_postings().items()
    }


@given(documents=st.lists(st.tuples(texts, texts), max_size=6), batch_bytes=st.sampled_from([0, 250, 10**6]))
def test_postings_are_those_that_a_dictionary_would_give(documents, batch_bytes):
    expected = {}
    for rank, document in enumerate(documents):
        for term in {term for text in document for term in tokenize_text(text).split(b" ") if 0 < len(term) <= 64}:
            expected.setdefault(term.decode(), []).append(rank)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(postings, "_BATCH_BYTES", batch_bytes)
        assert {term: [rank for rank, _ in matches] for term, matches in build_index(documents).items()} == expected


def test_a_title_outweighs_repeats_and_a_short_text_a_long_one():
    matches = build_index([("tree", "tree"), ("", "tree " * 30), ("", "tree"), ("", "tree" + " leaf" * 9000)])["tree"]
    assert matches[0][1] > matches[1][1] > matches[2][1] > matches[3][1]


@given(
    ends=st.lists(floats, min_size=3, max_size=3).map(sorted),
    target=st.lists(floats, min_size=2, max_size=2).map(sorted),
)
def test_a_drawing_keeps_the_order_of_any_numbers(ends, target):
    finding = dict(zip(["low", "estimate", "high", "target_low", "target_high"], ends + target, strict=True))
    drawing = intervals.lay_out_interval(finding)
    positions = [getattr(drawing, key) for key in sorted(finding, key=finding.get)]
    assert positions == sorted(positions) and 0 < positions[0] <= positions[-1] < 100
    assert intervals.format_target(finding) and intervals.format_estimate(ends[1], ends[0], ends[2])


@pytest.mark.parametrize(
    ("value", "interval_width", "text"),
    [
        *((7.04712, 0.03, "7.047"), (3.0, 0.03, "3.000"), (-0.0004, 0.03, "−0.0004"), (123456.7, 900, "123,457")),
        *((1e-6, 0, "1e−6"), (9.309632, 0, "9.30963"), (65536, 0, "65,536"), (2.5e20, 0, "2.5e20"), (0, 0, "0")),
    ],
)
def test_numbers_have_the_figures_that_their_interval_justifies(value, interval_width, text):
    assert filters.format_number(value, interval_width) == text


def test_a_formula_on_one_line_keeps_its_meaning():
    entry = read_entry("record/CASE-1.md", rb"It is $b_k = \frac{a+1}{x^2}$ in LIT-1.")
    assert filters.convert_to_text(entry.html) == "It is b_k=(a+1)/(x^2) in LIT-1."


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1846, 20000, None], ["1846", "20000", "–"]),
        ([1846.0, 2002.0], ["1846", "2002"]),
        ([0.5, 0.25, 1, True, "n/a"], ["0.50", "0.25", "1.00", "yes", "n/a"]),
        ([1 / 3, -12.5, 0.0123456], ["0.3333", "−12.5000", "0.0123"]),
        ([1e-9, 0.5], ["1.00e−9", "5.00e−1"]),
    ],
)
def test_a_column_has_one_number_format(values, expected):
    assert filters.format_column(values) == expected
